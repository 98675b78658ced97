package dialect

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/parser"
)

type postgresSignals struct{}

func (postgresSignals) ask(ctx context.Context, c Conn, text string) ([][]string, error) {
	// lib/pq sends a text without arguments as it is, and the server runs its
	// statements in one transaction. A serializable read could abort a writer.
	if c.PQ && c.Known {
		return c.Query(ctx, "set transaction isolation level read committed; set local lock_timeout = "+lockPatience+"; "+text)
	}
	return queryWithin(ctx, c, postgresImpatient, text)
}

// stored folds ASCII only, as the server does.
func (postgresSignals) stored(part parser.Part) string {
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

func (p postgresSignals) quote(part parser.Part) string { return parser.Quote(p.stored(part)) }

func (postgresSignals) columns(ctx context.Context, c Conn, table string) ([][]string, error) {
	return c.Query(ctx, `select attname, pg_catalog.format_type(atttypid, atttypmod) from pg_catalog.pg_attribute
		where attrelid = pg_catalog.to_regclass($1) and not attisdropped
		and (attnum > 0 or attname = 'xmin' and pg_catalog.has_table_privilege(attrelid, 'select')
			and (select relkind from pg_catalog.pg_class where oid = attrelid) in ('r', 'p'))`, table)
}

func (postgresSignals) checksum(t eventTable) string {
	if t.versioned {
		return "sum(xmin::text::bigint)"
	}
	return "0"
}

func (postgresSignals) exact(column string) string { return "coalesce(" + column + "::text, '')" }

func (postgresSignals) bind(values ...string) (sql, args []string) {
	for i := range values {
		sql = append(sql, "$"+strconv.Itoa(i+1))
	}
	return sql, values
}

func (postgresSignals) now() string      { return "clock_timestamp()" }
func (postgresSignals) timeType() string { return "timestamptz" }

// patiently leaves all to begin: behind a pooler, only a transaction can hold a setting or a lock.
func (postgresSignals) patiently(_ context.Context, _ Conn, f func() error) error { return f() }

// begin takes the lock whose key spells "freshsql".
func (postgresSignals) begin() string {
	return "begin isolation level read committed; " +
		"select pg_catalog.pg_advisory_xact_lock(x'667265736873716c'::bigint); set local lock_timeout = '5s'"
}

const postgresRelationsByName = `from pg_catalog.pg_class c
	join pg_catalog.pg_namespace n on n.oid = c.relnamespace
	where c.relkind in ('r', 'p', 'v', 'm', 'f')`

func (postgresSignals) find(ctx context.Context, c Conn, name catalog.Name) ([][]string, error) {
	return c.Query(ctx, `select n.nspname, c.relname `+postgresRelationsByName+` and lower(c.relname::text) = lower($2::text collate "C")
		and case $1::text when '' then n.nspname = any (current_schemas(false))
			else lower(n.nspname::text) = lower($1::text collate "C") end
		order by array_position(current_schemas(false), n.nspname), 1, 2`, name.Schema, name.Name)
}

func (postgresSignals) definition(ctx context.Context, c Conn, name catalog.Name) ([][]string, error) {
	return c.Query(ctx, `select (select string_agg(conname, ' ') from pg_catalog.pg_constraint where conrelid = c.oid) `+
		postgresRelationsByName+` and c.relname = $2::text
		and case $1::text when '' then pg_catalog.pg_table_is_visible(c.oid) else n.nspname = $1::text end`,
		name.Schema, name.Name)
}

func (postgresSignals) createTable(table, columns string) string {
	return createConstrained(table, columns)
}

// createConstrained names a constraint formatMark. Unlike a comment, that
// cannot land on a table that was there before.
func createConstrained(table, columns string) string {
	return fmt.Sprintf("create table if not exists %s (\n  %s,\n  constraint %s check (1 = 1)\n)", table, columns, formatMark)
}

func (postgresSignals) newest(table, match, time string) string {
	return fmt.Sprintf("where (tableoid, ctid) = (select tableoid, ctid from %s where %s order by %s desc nulls last limit 1)",
		table, match, time)
}

// reclaim rewrites the table: the kept rows are on its last pages, so a plain
// vacuum would leave every scan the empty ones before them.
func (postgresSignals) reclaim(ctx context.Context, c Conn, table string) error {
	return c.Exec(ctx, "vacuum (full, analyze, skip_locked) "+table)
}
