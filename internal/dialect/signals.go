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
	engine signaller
	// admin is nil under the generic dialect.
	admin installer
	// eventQuestions holds the query for each event table whose layout is known.
	eventQuestions *sync.Map
}

// A signaller has what the ETL timestamp and the event table need of a database.
type signaller interface {
	// ask runs a query that gives up quickly behind a lock.
	ask(ctx context.Context, c Conn, text string) ([][]string, error)
	// quote makes one part of a name safe to stand in SQL.
	quote(part parser.Part) string
	// columns returns the name and the type of each column of a quoted table.
	columns(ctx context.Context, c Conn, table string) ([][]string, error)
	// exact is a text column's value in a form that equals only the same characters.
	exact(column string) string
	// checksum is an aggregate that tells one set of event rows from another of the same size.
	checksum(t eventTable) string
	// bind returns the SQL that stands for the values, and its arguments. A
	// value that the database cannot be sent has "" for its SQL.
	bind(values ...string) (sql, args []string)
	now() string
}

// An installer has what triggers and the command need besides.
type installer interface {
	// patiently runs f so that its statements wait some seconds for a lock.
	patiently(ctx context.Context, c Conn, f func() error) error
	// begin opens a transaction. Within patiently, it excludes other installers.
	begin() string
	// find lists the relations whose names match in any letter case, best first.
	find(ctx context.Context, c Conn, name catalog.Name) ([][]string, error)
	// stored is the spelling under which the database looks a part up.
	stored(part parser.Part) string
	// definition returns one row if the table exists. It holds formatMark if freshsql made the table.
	definition(ctx context.Context, c Conn, name catalog.Name) ([][]string, error)
	// createTable and timeType spell a table that bears formatMark.
	createTable(table, columns string) string
	timeType() string
	// newest is a clause that makes an UPDATE touch only the latest row that matches.
	newest(table, match, time string) string
	// reclaim frees the room of deleted rows, where scans would go on paying for it.
	reclaim(ctx context.Context, c Conn, table string) error

	readTriggers(ctx context.Context, c Conn) (TriggerLog, error)
	planInstall(ctx context.Context, c Conn, tables []catalog.Name) (Change, error)
	planUninstall(ctx context.Context, c Conn, tables []catalog.Name) (Change, error)
}

// SignalsFor returns the signals of one database.
func SignalsFor(d parser.Dialect) Signals {
	s := Signals{eventQuestions: new(sync.Map)}
	switch d {
	case parser.Postgres:
		s.engine = postgresSignals{}
	case parser.MySQL:
		s.engine = new(mysqlSignals)
	case parser.SQLite:
		s.engine = sqliteSignals{}
	default:
		s.engine = new(genericSignals)
	}
	s.admin, _ = s.engine.(installer)
	return s
}

// Resolve returns the stored name of the table or view that typed stands for.
func (s Signals) Resolve(ctx context.Context, c Conn, typed string) (catalog.Name, error) {
	parts, err := parser.SplitName(typed)
	if err != nil {
		return catalog.Name{}, err
	}
	if s.admin == nil {
		return nameOfParts(parts, func(part parser.Part) string { return part.Text }), nil
	}
	return s.resolve(ctx, c, nameOfParts(parts, s.admin.stored))
}

// resolve prefers the exact spelling, and otherwise takes any letter case.
func (s Signals) resolve(ctx context.Context, c Conn, name catalog.Name) (catalog.Name, error) {
	rows, err := s.admin.find(ctx, c, name)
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
		quoted[i] = s.engine.quote(part)
	}
	return strings.Join(quoted, "."), nil
}

func quoteStored(engine signaller, name catalog.Name) string {
	return engine.quote(parser.Part{Text: name.Schema, Quoted: true}) + "." +
		engine.quote(parser.Part{Text: name.Name, Quoted: true})
}

func nameOfParts(parts []parser.Part, spell func(parser.Part) string) catalog.Name {
	name := catalog.Name{Name: spell(parts[len(parts)-1])}
	if len(parts) > 1 {
		name.Schema = spell(parts[len(parts)-2])
	}
	return name
}

// isPlainWord reports whether text is a name in every database without quotes.
func isPlainWord(text string) bool {
	for i, r := range text {
		letter := r == '_' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
		if !letter && (i == 0 || r < '0' || r > '9') {
			return false
		}
	}
	return text != ""
}

// digestOf condenses values whose order does not matter.
func digestOf(values []string) string {
	hash := sha256.New()
	for _, value := range slices.Sorted(slices.Values(values)) {
		hash.Write([]byte(strconv.Itoa(len(value)) + ":" + value))
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}

// queryWithin runs one query under a function such as sqliteImpatient.
func queryWithin(ctx context.Context, c Conn, within impatience, text string, args ...string) (rows [][]string, err error) {
	err = within(ctx, c, func() (err error) {
		rows, err = c.Query(ctx, text, args...)
		return err
	})
	return rows, err
}
