package mysql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/parser"
)

type signals struct{ version atomic.Pointer[string] }

var _ dialect.Installer = new(signals)

func (m *signals) isMariaDB(ctx context.Context, c dialect.Conn) (bool, error) {
	if m.version.Load() == nil {
		version, err := c.Value(ctx, "select version() limit 1")
		if err != nil {
			return false, err
		}
		m.version.Store(&version)
	}
	return strings.Contains(*m.version.Load(), "MariaDB"), nil
}

const noLimit = "18446744073709551615"

// Query also lifts sql_select_limit, which would hide rows.
func (m *signals) Query(ctx context.Context, c dialect.Conn, text string) (rows [][]string, err error) {
	maria, err := m.isMariaDB(ctx, c)
	if err != nil {
		return nil, err
	}
	if maria {
		settings := "set statement lock_wait_timeout = 0, sql_select_limit = " + noLimit
		if c.Limit > 0 {
			settings += ", max_statement_time = " + c.LimitMillis() + "e-3"
		}
		return c.Query(ctx, settings+" for "+text)
	}
	// MySQL's least timeout is a second. Hints spare three round trips.
	if verb := len("select "); len(text) > verb && strings.EqualFold(text[:verb], "select ") {
		hints := "set_var(lock_wait_timeout = 1) set_var(sql_select_limit = " + noLimit + ")"
		if c.Limit > 0 {
			hints += " max_execution_time(" + c.LimitMillis() + ")"
		}
		rest, hinted := strings.CutPrefix(strings.TrimSpace(text[verb:]), "/*+")
		if !hinted { // the server reads only one list
			hints += " */"
		}
		return c.Query(ctx, "select /*+ "+hints+" "+rest)
	}
	err = withLockWait(ctx, c, "1", func() (err error) {
		rows, err = c.Query(ctx, text)
		return err
	})
	return rows, err
}

// withLockWait runs f with a timeout for locks, in seconds, and no limit on rows.
func withLockWait(ctx context.Context, c dialect.Conn, timeout string, f func() error) error {
	old, err := c.Row(ctx, 2, "select @@session.lock_wait_timeout, @@session.sql_select_limit limit 1")
	if err != nil {
		return err
	}
	const set = "set session lock_wait_timeout = %s, sql_select_limit = %s"
	return c.Between(ctx, fmt.Sprintf(set, timeout, noLimit), fmt.Sprintf(set, old[0], old[1]), f)
}

func (*signals) Stored(part parser.Part) string { return part.Text }
func (*signals) Quote(part parser.Part) string  { return parser.Backquote(part.Text) }

func (m *signals) Columns(ctx context.Context, c dialect.Conn, table string) ([][]string, error) {
	rows, err := m.Query(ctx, c, "show columns from "+table)
	if isError(err, missingTable) {
		return nil, nil
	}
	return rows, err
}

// Exact keeps apart names that the column's collation would merge, such as cafe and café.
func (*signals) Exact(column string) string {
	return "convert(coalesce(" + column + ", '') using utf8mb4) collate utf8mb4_bin"
}

func (*signals) Summarize(e dialect.EventColumns) (instant, checksum string) {
	if instant = e.Time; strings.HasPrefix(e.TimeType, "timestamp") {
		instant = "unix_timestamp(" + instant + ")"
	}
	return instant, "sum(crc32(concat_ws(' ', " + instant + ", " + e.Other + ")))"
}

func (*signals) Bind(values ...string) (sql, args []string) {
	return slices.Repeat([]string{"?"}, len(values)), values
}

func (*signals) Now() string      { return "now(6)" }
func (*signals) TimeType() string { return "datetime(6)" }

// WithLongWait also locks out other installers. A transaction cannot, since DDL commits it.
func (*signals) WithLongWait(ctx context.Context, c dialect.Conn, f func() error) error {
	return withInstallLock(ctx, ctx, c, f)
}

// withInstallLock waits for the lock as long as ctx lasts. A session may take it again.
func withInstallLock(ctx, lasting context.Context, c dialect.Conn, f func() error) (err error) {
	const lock = "left(concat('freshsql ', coalesce(database(), '')), 64)"
	got, err := c.Value(ctx, "select get_lock("+lock+", 600) limit 1")
	if err != nil {
		return err
	}
	if got != "1" {
		return errors.New("another freshsql has been changing this database for ten minutes")
	}
	defer func() { err = errors.Join(err, c.Exec(context.WithoutCancel(ctx), "do release_lock("+lock+")")) }()
	return withLockWait(lasting, c, "5", f)
}

func (*signals) Begin() string { return "start transaction" }

func (*signals) Find(ctx context.Context, c dialect.Conn, name catalog.Name) ([][]string, error) {
	return c.Query(ctx, `select table_schema, table_name from information_schema.tables
		where cast(lower(table_schema) as binary) = cast(lower(convert(if(length(?) > 0, ?, database()) using utf8)) as binary)
		and cast(lower(table_name) as binary) = cast(lower(convert(? using utf8)) as binary)
		and (length(?) > 0 or cast(table_schema as binary) = cast(database() as binary))
		order by 1, 2 limit 100`, name.Schema, name.Schema, name.Name, name.Schema)
}

func (*signals) Definition(ctx context.Context, c dialect.Conn, name catalog.Name) ([][]string, error) {
	if name.Schema == "" {
		return c.Query(ctx, "select table_comment from information_schema.tables where table_schema = database() and table_name = ?", name.Name)
	}
	return c.Query(ctx, "select table_comment from information_schema.tables where table_schema = ? and table_name = ?", name.Schema, name.Name)
}

func (*signals) CreateTable(table, columns string) string {
	return fmt.Sprintf("create table if not exists %s (\n  %s\n) engine = InnoDB, charset = utf8mb4, comment = '%s'",
		table, columns, dialect.FormatMark)
}

func (*signals) Newest(_, match, time string) string {
	return "where " + match + " order by " + time + " desc limit 1"
}

func (*signals) Reclaim(context.Context, dialect.Conn, string) error { return nil }
