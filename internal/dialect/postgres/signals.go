package postgres

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/parser"
)

type signals struct{}

var _ dialect.Installer = signals{}

func (signals) Query(ctx context.Context, c dialect.Conn, text string) ([][]string, error) {
	// lib/pq sends a text without arguments as it is, and the server runs its
	// statements in one transaction. A serializable read could abort a writer.
	if c.PQ && c.Known {
		return c.Query(ctx, "set transaction isolation level read committed; "+timeouts(c)+"; "+text)
	}
	return c.QueryWithin(ctx, WithLockTimeout, text)
}

// Stored folds ASCII only, as the server does.
func (signals) Stored(part parser.Part) string {
	if part.Quoted {
		return part.Text
	}
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, part.Text)
}

func (p signals) Quote(part parser.Part) string { return parser.Quote(p.Stored(part)) }

func quoteName(name catalog.Name) string {
	return parser.Quote(name.Schema) + "." + parser.Quote(name.Name)
}

func (signals) Columns(ctx context.Context, c dialect.Conn, table string) ([][]string, error) {
	return c.Query(ctx, `select attname, pg_catalog.format_type(atttypid, atttypmod) from pg_catalog.pg_attribute
		where attrelid = pg_catalog.to_regclass($1) and not attisdropped
		and (attnum > 0 or attname = 'xmin' and pg_catalog.has_table_privilege(attrelid, 'select')
			and (select relkind from pg_catalog.pg_class where oid = attrelid) in ('r', 'p'))`, table)
}

// Summarize adds up xmin, where the role may read it.
func (signals) Summarize(e dialect.EventColumns) (instant, checksum string) {
	if slices.ContainsFunc(e.All, func(column []string) bool { return column[0] == "xmin" && column[1] == "xid" }) {
		return e.Time, "sum(xmin::text::bigint)"
	}
	return e.Time, "0"
}

func (signals) Exact(column string) string { return "coalesce(" + column + "::text, '')" }

func (signals) Bind(values ...string) (sql, args []string) {
	for i := range values {
		sql = append(sql, "$"+strconv.Itoa(i+1))
	}
	return sql, values
}

func (signals) Now() string      { return "clock_timestamp()" }
func (signals) TimeType() string { return "timestamptz" }

// WithLongWait leaves the work to Begin: behind a pooler, only a transaction can hold a setting or a lock.
func (signals) WithLongWait(_ context.Context, _ dialect.Conn, f func() error) error { return f() }

// Begin takes the lock whose key spells "freshsql".
func (signals) Begin() string {
	return "begin isolation level read committed; " +
		"select pg_catalog.pg_advisory_xact_lock(x'667265736873716c'::bigint); set local lock_timeout = '5s'"
}

const relationsByName = `from pg_catalog.pg_class c
	join pg_catalog.pg_namespace n on n.oid = c.relnamespace
	where c.relkind in ('r', 'p', 'v', 'm', 'f')`

func (signals) Find(ctx context.Context, c dialect.Conn, name catalog.Name) ([][]string, error) {
	return c.Query(ctx, `select n.nspname, c.relname `+relationsByName+` and lower(c.relname::text) = lower($2::text collate "C")
		and case $1::text when '' then n.nspname = any (current_schemas(false))
			else lower(n.nspname::text) = lower($1::text collate "C") end
		order by array_position(current_schemas(false), n.nspname), 1, 2`, name.Schema, name.Name)
}

func (signals) Definition(ctx context.Context, c dialect.Conn, name catalog.Name) ([][]string, error) {
	return c.Query(ctx, `select (select string_agg(conname, ' ') from pg_catalog.pg_constraint where conrelid = c.oid) `+
		relationsByName+` and c.relname = $2::text
		and case $1::text when '' then pg_catalog.pg_table_is_visible(c.oid) else n.nspname = $1::text end`,
		name.Schema, name.Name)
}

func (signals) CreateTable(table, columns string) string {
	return dialect.CreateConstrained(table, columns)
}

func (signals) Newest(table, match, time string) string {
	return fmt.Sprintf("where (tableoid, ctid) = (select tableoid, ctid from %s where %s order by %s desc nulls last limit 1)",
		table, match, time)
}

// Reclaim rewrites the table: the kept rows are on its last pages, so a plain
// vacuum would leave every scan the empty ones before them.
func (signals) Reclaim(ctx context.Context, c dialect.Conn, table string) error {
	return c.Exec(ctx, "vacuum (full, analyze, skip_locked) "+table)
}
