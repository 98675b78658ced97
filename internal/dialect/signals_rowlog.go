package dialect

import (
	"context"
	"slices"

	"github.com/freshsql/freshsql/internal/catalog"
)

// A RowLog is a log of triggers that says which rows and columns each transaction
// changed. Its methods return ErrNoTriggers once it is gone.
type RowLog interface {
	// LoggedTables lists the tables that are covered. Its cost grows with their number.
	LoggedTables(ctx context.Context, c Conn) (map[catalog.Name]LoggedTable, error)
	// Reader spells out a question once, since a quiet server is asked the same at each hit.
	Reader(q LogQuestion) LogReader
}

// A LogReader returns what was committed since its question's cursor. It is safe for concurrent use.
type LogReader func(context.Context, Conn, LogCheck) (LogAnswer, error)

// RowLog returns the reader of a log whose TriggerLog has NamesRows.
func (s Signals) RowLog() RowLog {
	log, _ := s.installer.(RowLog)
	return log
}

// A LoggedTable is a table whose every write reaches a RowLog.
type LoggedTable struct {
	// Sources are the tables that a statement can name to change this one, itself included.
	Sources []*LogSource
	// HasChildren is set if it has or had child tables. It can then gain a child and
	// lose it again with no change to any stamp.
	HasChildren bool
}

// A LogSource is a table that has triggers.
type LogSource struct {
	ID   string
	Name catalog.Name
	// Stamp changes with whatever can change the table's rows or triggers without a
	// write, and never comes back.
	Stamp string
	// Keys are the columns whose values its triggers log, and Compared those of which
	// they say whether an update changed them.
	Keys, Compared []string
}

// A LogCursor is the set of transactions that had ended at some moment.
type LogCursor struct {
	// Log tells one server and log from another, whose transactions do not compare.
	Log string
	// Next is above them all, and Open lists the others below it, in ascending order.
	Next int64
	Open []int64
}

// Has reports whether a transaction had ended.
func (c LogCursor) Has(transaction int64) bool {
	_, open := slices.BinarySearch(c.Open, transaction)
	return transaction < c.Next && !open
}

// Ended counts the transactions.
func (c LogCursor) Ended() int64 { return c.Next - int64(len(c.Open)) }

// Union returns the cursor that has the transactions of both.
func (c LogCursor) Union(other LogCursor) LogCursor {
	if c.Next < other.Next {
		c, other = other, c
	}
	c.Open = slices.DeleteFunc(slices.Clone(c.Open), other.Has)
	return c
}

// A LogQuestion asks what has happened since a cursor, which is zero at first.
type LogQuestion struct {
	Since LogCursor
	// Server is the connection's Identity.Server, or "" if a pooler may have changed that.
	Server string
	// SameServer is set if Since is certainly of that server.
	SameServer bool
	// Check lists the sources whose stamps are wanted, and Date those whose newest write is.
	Check, Date []string
	// Marked lists the sources that the answer's Mark follows.
	Marked []string
}

// A LogCheck says when an answer may do without the stamps.
type LogCheck struct {
	// Unless Recheck is set, they are left out if no transaction has ended since the cursor.
	Recheck bool
	// They are also left out if the answer has this Mark, unless it is "".
	Mark string
}

// A LogAnswer has every write of the transactions that Cursor has and the question's
// lacked, and perhaps later ones.
type LogAnswer struct {
	Cursor LogCursor
	// Lost is set if the writes cannot be told.
	Lost   bool
	Writes []LoggedWrite
	// Mark is "", or differs from the connection's last if DDL on a Marked source has returned since that.
	Mark string
	// Stamps has "" for a source that is gone.
	Stamps map[string]string
	// Newest has a transaction that is no lower than any that has written to the source.
	Newest map[string]int64
}

// A LoggedWrite is what one transaction did through one source.
type LoggedWrite struct {
	Source string
	// Transaction is 0 if the write stands for several, of which Newest is the highest.
	Transaction, Newest int64
	// Evicted is the transaction whose place in the log it took, or 0.
	Evicted int64
	// Statements is nil if anything may have happened to the table.
	Statements []LoggedStatement
}

// A LoggedStatement is one insert, update or delete.
type LoggedStatement struct {
	Event catalog.Events
	// Changed has a '0' for each of the source's Compared that an update left as it was.
	Changed string
	// Rows has the source's Keys for each row, both before and after an update. A value
	// is "" for NULL, and nil if it is not known. Rows is nil if none are.
	Rows [][]*string
	// Ranges is set if Rows holds pairs instead: the least and the greatest of each key.
	Ranges bool
}
