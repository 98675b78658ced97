package generic

import (
	"context"
	"reflect"
	"strings"
	"sync/atomic"
	"time"

	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/dialect/mysql"
	"github.com/freshsql/freshsql/internal/dialect/postgres"
	"github.com/freshsql/freshsql/internal/dialect/sqlite"
	"github.com/freshsql/freshsql/parser"
)

// signals keeps to standard SQL, which has neither placeholders nor a lock timeout.
type signals struct {
	lockTimeout atomic.Pointer[dialect.LockTimeout]
}

// queryTimeout bounds a query where the server has no known lock timeout.
// It is long, since a warehouse may be slow and cancelling may cost the connection.
const queryTimeout = 5 * time.Second

// lockTimeouts are keyed by a word in the driver's import path.
var lockTimeouts = map[string]dialect.LockTimeout{
	"/pq": postgres.WithLockTimeout, "/pgx": postgres.WithLockTimeout, "/mysql": mysql.WithLockTimeout, "sqlite": sqlite.WithLockTimeout,
}

func noLockTimeout(_ context.Context, _ dialect.Conn, f func() error) error { return f() }

// findLockTimeout tries the lock timeout of the driver's usual database, since other
// servers that speak its protocol often have that too.
func (g *signals) findLockTimeout(ctx context.Context, c dialect.Conn) (dialect.LockTimeout, error) {
	if cached := g.lockTimeout.Load(); cached != nil {
		return *cached, nil
	}
	found := dialect.LockTimeout(noLockTimeout)
	for word, candidate := range lockTimeouts {
		if !strings.Contains(reflect.Indirect(reflect.ValueOf(c.Real)).Type().PkgPath(), word) {
			continue
		}
		if err := candidate(ctx, c, func() error { return nil }); err == nil {
			found = candidate
		} else if dialect.Interrupted(err) || ctx.Err() != nil {
			return nil, err
		}
	}
	g.lockTimeout.Store(&found)
	return found, nil
}

// withTimeout runs f so that no lock holds it for long.
func (g *signals) withTimeout(ctx context.Context, c dialect.Conn, f func(context.Context) error) error {
	within, err := g.findLockTimeout(ctx, c)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	return within(ctx, c, func() error { return f(ctx) })
}

func (g *signals) Query(ctx context.Context, c dialect.Conn, text string) (rows [][]string, err error) {
	err = g.withTimeout(ctx, c, func(ctx context.Context) (err error) {
		rows, err = c.Query(ctx, text)
		return err
	})
	return rows, err
}

// Quote leaves a plain word bare, since databases fold its case in different ways.
func (*signals) Quote(part parser.Part) string {
	if !part.Quoted && dialect.IsPlainWord(part.Text) {
		return part.Text
	}
	// Where a backslash escapes, a single one could end the quotes early.
	return parser.Quote(strings.ReplaceAll(part.Text, `\`, `\\`))
}

// Columns assumes the width that Oracle's own event table has.
func (g *signals) Columns(ctx context.Context, c dialect.Conn, table string) (columns [][]string, err error) {
	var names []string
	err = g.withTimeout(ctx, c, func(ctx context.Context) (err error) {
		names, err = c.ColumnNames(ctx, "select * from "+table+" where 1 = 0")
		return err
	})
	for _, name := range names {
		columns = append(columns, []string{name, "varchar(40)"})
	}
	return columns, err
}

func (*signals) Exact(column string) string { return column }

func (*signals) Summarize(e dialect.EventColumns) (instant, checksum string) { return e.Time, "0" }

// Bind writes as literals the values that need no escaping anywhere.
func (*signals) Bind(values ...string) (sql, args []string) {
	sql = make([]string, len(values))
	for i, value := range values {
		if value == "" || value == dialect.EveryTable || dialect.IsPlainWord(value) {
			sql[i] = "'" + value + "'"
		}
	}
	return sql, nil
}

func (*signals) Now() string { return "current_timestamp" }
