package servers

import (
	"fmt"
	"strings"
	"testing"

	"github.com/freshsql/freshsql/internal/rig"
	"github.com/freshsql/freshsql/internal/testdb"
)

func TestPLpgSQLConvertsTextUnasked(t *testing.T) {
	r := rig.New(t, testdb.PGX(t), "", "create domain moment as timestamp", "create type pair as (n int, at timestamp)",
		"create table span (until text, at timestamp)", "insert into span values ('2024-01-05', '2024-01-05')",
		"create table plain (n int, at timestamp)", "insert into plain values (1, '2024-01-05')",
		"create function stamp(int) returns timestamp language plpgsql as 'begin return (select until from span); end'",
		"create operator @@@ (rightarg = int, function = stamp)")
	var n int
	define := func(list string) (queries string) {
		eachQuery(list, func(line string) {
			head, body, _ := strings.Cut(line, ": ")
			n++
			r.Exec(r.App, fmt.Sprintf("create function f%d%s language plpgsql as $$%s; end$$", n, head, body))
			queries += fmt.Sprintf("select f%d() from plain -- %s\n", n, line)
		})
		return queries
	}
	stored := "select @@@ n from plain\n" + define(`
		() returns timestamp: begin return (select until from span)
		() returns moment: begin return (select until from span)
		() returns setof timestamp: begin return next (select until from span)
		(out d timestamp): begin select until into d from span
		(out d timestamp): begin select null into d where false union all select until from span
		(out d moment): begin d = (select until from span)
		(out timestamp): begin $1 := (select until from span)
		(out p pair): begin select 1, until into p from span
		(out p pair): begin select 1, until into p.n, p.at from span
		(out p pair): begin p.at = (select until from span)
		(out d timestamp[]): begin d[1] := (select until from span)
		() returns table (d timestamp): begin for d in select until from span loop return next; end loop
		() returns text: declare d span.at%type; begin d := (select until from span); return d
		() returns timestamp: declare r record; begin select * into r from span; return r.until`)
	untraced := define(`
		() returns timestamp: declare s text; begin select until into s from span; return s
		(s text = '') returns timestamp: begin s := (select until from span); return s
		(out n int, out d timestamp): begin for d, n in select until, 1 from span loop end loop
		(out d timestamp): begin foreach d in array array(select until from span) loop end loop
		(out d timestamp): declare c cursor for select until from span; begin open c; fetch c into d; close c
		(out d timestamp): declare r record; begin select '2024-01-05'::text as x into r; select until as x into r from span; d := r.x`)
	steady := define(`
		(d date = '2024-01-05', s text = 'known') returns date: begin if s = 'new' then return d + 1; end if; return d
		() returns timestamp: declare d timestamp; begin select max(at) into d from span where until <> ''; return d + interval '1 day'
		(out d date, out s text): begin select at, until into d, s from span
		() returns table (d timestamp, s text): begin return query select at, until from span
		() returns setof date: declare r record; begin for r in select at from span loop return next r.at; end loop
		() returns timestamp: declare r plain%rowtype; begin select * into r from plain; return r.at
		() returns text: declare s text; begin select until into s from span; return s || '!'`)
	r.Exec(r.App, "create function parsed(s text) returns timestamp language plpgsql as 'begin return s; end'",
		"create function same(d timestamp) returns timestamp language plpgsql as 'begin return d; end'")
	steady += "select same(at) at time zone 'UTC', same(at)::date, parsed('2024-01-05')::date from plain\n"
	wantCached(r, true, stored+steady)
	r.Exec(r.Out, "update span set until = 'now'")
	wantCached(r, true, steady)
	eachQuery(stored+untraced+"select parsed(until) from span\nselect parsed('no' || 'w') from plain", func(query string) {
		before, _ := r.Read(r.Out, query)
		if after, _ := r.Read(r.Out, query); before == after || caches(r, query) {
			t.Errorf("cached, or the clock does not matter to: %s", query)
		}
	})
	for _, query := range []string{"select parsed($1) from plain", "select same($1) from plain"} {
		if caches(r, query, "now") || !caches(r, query, "2024-01-05") {
			t.Errorf("the argument is misjudged: %s", query)
		}
	}
}

func TestLiteralBecomesTimeTZ(t *testing.T) {
	r := rig.New(t, testdb.PGX(t), "", "create domain zoned as timetz", "create domain nested as zoned", "create domain plain as time",
		"create table shop (opens timetz)",
		"create function shown(z timetz) returns text language sql as 'select z::text'",
		"create function deep(z nested[]) returns text language sql as 'select z::text'",
		"create function widened(s time) returns timetz language sql as 'select s'",
		"create function copied(s text) returns text language plpgsql as 'declare z shop.opens%type := s; begin return z; end'")
	wantCached(r, false, `
		select shown('10:00') from t
		select deep('{10:00}') from t
		select widened('10:00') from t
		select '10:00'::zoned from t
		select nested('10:00') from t
		select '(10:00)'::shop from t
		select copied('10:00') from t`)
	wantCached(r, true, "select '10:00+02'::zoned, '10:00'::plain from t\nselect * from shop")
}

func TestMySQLTimeParameterTakesTodaysDate(t *testing.T) {
	r := rig.New(t, testdb.MySQL(t), "cache_watch=self",
		"create table visit (due datetime)", "insert into visit values ('2020-01-01')",
		"create function widened(at time) returns datetime return at",
		"create function shadow(due time) returns int return (select to_days(due) from visit)",
		"create function same(at datetime) returns int return (select to_days(due) from visit)")
	conn := r.Pin(r.Out)
	for call, daily := range map[string]bool{"widened('10:00')": true, "shadow('10:00')": true, "same('2020-01-01')": false} {
		query := "select " + call + " from t"
		r.Exec(conn, "set timestamp = 1e9")
		before, _ := r.Read(conn, query)
		r.Exec(conn, "set timestamp = 2e9")
		after, _ := r.Read(conn, query)
		if x, err := r.Cache.Explain(t.Context(), query); err != nil || !x.Cacheable || x.Until.IsZero() == daily || (before != after) != daily {
			t.Errorf("%s: got %v, %v; the server says %s and %s", query, x, err, before, after)
		}
	}
}
