package dialect

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/parser"
)

// Signals reads and writes what load jobs and triggers leave for the cache: the
// ETL timestamp, the event table and the triggers' log. One value serves any
// number of goroutines on one database.
//
// Each method needs a connection that is in no transaction, and leaves its
// session as it was. The Read methods give up quickly behind a lock. Where a
// table is a string, it is a name as the user typed it.
type Signals struct {
	sql SignalSQL
	// installer is sql as an Installer, or nil.
	installer Installer
	// eventQueries holds the query for each event table whose layout is known.
	eventQueries *sync.Map
}

// NewSignals returns the signals of one database. Unless sql is an Installer, it
// has no triggers and can create nothing.
func NewSignals(sql SignalSQL) Signals {
	installer, _ := sql.(Installer)
	return Signals{sql: sql, installer: installer, eventQueries: new(sync.Map)}
}

// SignalSQL is what a database implements so that the ETL timestamp and the event
// table can be read and written.
type SignalSQL interface {
	// Query runs a query that gives up quickly behind a lock.
	Query(ctx context.Context, c Conn, text string) ([][]string, error)
	// Quote makes one part of a name safe to stand in SQL.
	Quote(part parser.Part) string
	// Columns returns the name and the type of each column of a quoted table.
	Columns(ctx context.Context, c Conn, table string) ([][]string, error)
	// Exact is a text column's value in a form that equals only the same characters.
	Exact(column string) string
	// Summarize returns an event's time in a form that no session's time zone changes, and
	// an aggregate that tells one set of event rows from another of the same size.
	Summarize(e EventColumns) (instant, checksum string)
	// Bind returns the SQL that stands for the values, and its arguments. A
	// value that the database cannot be sent has "" for its SQL.
	Bind(values ...string) (sql, args []string)
	// Now is the SQL for the present time.
	Now() string
}

// An Installer is a SignalSQL that can also create and prune those tables, and has triggers.
type Installer interface {
	// WithLongWait runs f so that its statements wait some seconds for a lock.
	WithLongWait(ctx context.Context, c Conn, f func() error) error
	// Begin opens a transaction. Within WithLongWait, it excludes other installers.
	Begin() string
	// Find lists the relations whose names match in any letter case, best first.
	Find(ctx context.Context, c Conn, name catalog.Name) ([][]string, error)
	// Stored is the spelling under which the database looks a part up.
	Stored(part parser.Part) string
	// Definition returns one row if the table exists. It holds FormatMark if freshsql made the table.
	Definition(ctx context.Context, c Conn, name catalog.Name) ([][]string, error)
	// CreateTable returns the statement for a table that bears FormatMark.
	CreateTable(table, columns string) string
	// TimeType is the type of a column that holds Now.
	TimeType() string
	// Newest is a clause that makes an UPDATE touch only the latest row that matches.
	Newest(table, match, time string) string
	// Reclaim frees the room of deleted rows, where scans would go on paying for it.
	Reclaim(ctx context.Context, c Conn, table string) error

	// ReadTriggers reads the log. It returns ErrNoTriggers if there is none.
	ReadTriggers(ctx context.Context, c Conn) (TriggerLog, error)
	// Tables lists all the tables of users, whether or not triggers can cover them.
	Tables(ctx context.Context, c Conn) ([][]string, error)
	// PlanInstall and PlanUninstall are PlanTriggers and PlanDropTriggers for stored names.
	PlanInstall(ctx context.Context, c Conn, tables []catalog.Name) (Change, error)
	PlanUninstall(ctx context.Context, c Conn, tables []catalog.Name) (Change, error)
}

// Resolve returns the stored name of the table or view that typed stands for.
func (s Signals) Resolve(ctx context.Context, c Conn, typed string) (catalog.Name, error) {
	parts, err := parser.SplitName(typed)
	if err != nil {
		return catalog.Name{}, err
	}
	if s.installer == nil {
		return NameOf(parts, func(part parser.Part) string { return part.Text }), nil
	}
	return s.resolve(ctx, c, NameOf(parts, s.installer.Stored))
}

// resolve prefers the exact spelling, and otherwise takes any letter case.
func (s Signals) resolve(ctx context.Context, c Conn, name catalog.Name) (catalog.Name, error) {
	rows, err := s.installer.Find(ctx, c, name)
	if err != nil {
		return name, err
	}
	if len(rows) == 0 {
		return name, missingTableError(name.String())
	}
	best := max(0, slices.IndexFunc(rows, func(row []string) bool {
		return row[1] == name.Name && (name.Schema == "" || row[0] == name.Schema)
	}))
	return catalog.Name{Schema: rows[best][0], Name: rows[best][1]}, nil
}

type missingTableError string

func (e missingTableError) Error() string { return fmt.Sprintf("table %q does not exist", string(e)) }

// quoteTyped turns a typed name into SQL.
func (s Signals) quoteTyped(typed string) (string, error) {
	parts, err := parser.SplitName(typed)
	if err != nil {
		return "", err
	}
	quoted := make([]string, len(parts))
	for i, part := range parts {
		quoted[i] = s.sql.Quote(part)
	}
	return strings.Join(quoted, "."), nil
}

// NameOf returns the name that a typed name's last two parts spell.
func NameOf(parts []parser.Part, spell func(parser.Part) string) catalog.Name {
	name := catalog.Name{Name: spell(parts[len(parts)-1])}
	if len(parts) > 1 {
		name.Schema = spell(parts[len(parts)-2])
	}
	return name
}

// IsPlainWord reports whether text is a name in every database without quotes.
func IsPlainWord(text string) bool {
	for i, r := range text {
		letter := r == '_' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
		if !letter && (i == 0 || r < '0' || r > '9') {
			return false
		}
	}
	return text != ""
}

// Digest condenses values whose order does not matter.
func Digest(values []string) string {
	hash := sha256.New()
	for _, value := range slices.Sorted(slices.Values(values)) {
		hash.Write([]byte(strconv.Itoa(len(value)) + ":" + value))
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}

// DigestRows condenses rows whose order does not matter.
func DigestRows(rows [][]string) string {
	lines := make([]string, len(rows))
	for i, row := range rows {
		lines[i] = strings.Join(row, "\x00")
	}
	return Digest(lines)
}
