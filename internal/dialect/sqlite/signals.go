package sqlite

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/parser"
)

type signals struct{}

var _ dialect.Installer = signals{}

func (signals) Query(ctx context.Context, c dialect.Conn, text string) ([][]string, error) {
	return c.QueryWithin(ctx, WithLockTimeout, text)
}

func (signals) Stored(part parser.Part) string { return part.Text }

// Quote uses backticks, since an unknown name in double quotes is taken for a string.
func (signals) Quote(part parser.Part) string { return parser.Backquote(part.Text) }

// Columns gives no types, since SQLite enforces no width.
func (q signals) Columns(ctx context.Context, c dialect.Conn, table string) ([][]string, error) {
	parts, err := parser.SplitName(table)
	if err != nil {
		return nil, err
	}
	name := dialect.NameOf(parts, q.Stored)
	return c.QueryWithin(ctx, WithLockTimeout, "select name, '' from pragma_table_info(?, ?)", name.Name, cmp.Or(name.Schema, "main"))
}

func (signals) Exact(column string) string { return "coalesce(cast(" + column + " as text), '')" }

// Summarize adds up milliseconds. Modulo a large prime, they cannot overflow.
func (signals) Summarize(e dialect.EventColumns) (instant, checksum string) {
	return e.Time, "sum(cast(julianday(" + e.Time + ") * 86400000 as integer) % 2147483647)"
}

func (signals) Bind(values ...string) (sql, args []string) {
	return slices.Repeat([]string{"?"}, len(values)), values
}

func (signals) Now() string      { return "strftime('%Y-%m-%d %H:%M:%f', 'now')" }
func (signals) TimeType() string { return "timestamp" }

func (signals) WithLongWait(ctx context.Context, c dialect.Conn, f func() error) error {
	return withBusyTimeout(ctx, c, "30000", f)
}

func (signals) Begin() string { return "begin immediate" }

const relationByName = ` from main.sqlite_master
	where type in ('table', 'view') and lower(?) in ('', 'main') and name = ? collate nocase`

func (signals) Find(ctx context.Context, c dialect.Conn, name catalog.Name) ([][]string, error) {
	return c.Query(ctx, "select 'main', name"+relationByName, name.Schema, name.Name)
}

func (signals) Definition(ctx context.Context, c dialect.Conn, name catalog.Name) ([][]string, error) {
	return c.Query(ctx, "select sql"+relationByName, name.Schema, name.Name)
}

func (signals) CreateTable(table, columns string) string {
	return dialect.CreateConstrained(table, columns)
}

func (signals) Newest(table, match, time string) string {
	return fmt.Sprintf("where rowid = (select rowid from %s where %s order by %s desc, rowid desc limit 1)", table, match, time)
}

func (signals) Reclaim(context.Context, dialect.Conn, string) error { return nil }
