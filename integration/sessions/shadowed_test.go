package sessions

import (
	"testing"

	"github.com/freshsql/freshsql/internal/rig"
	"github.com/freshsql/freshsql/internal/testdb"
)

// PostgreSQL does not parse a prepared statement again when a new table or function
// would be found before its own, and pgx prepares every statement.
func TestPreparedBeforeItsNameWasShadowed(t *testing.T) {
	target := testdb.PGX(t)
	target.DSN += "&search_path=first,public"
	testdb.Exec(t, target.Open(t), "create function f(numeric) returns int immutable language sql as 'select 1'")
	r := rig.New(t, target, "", "create schema first")
	for query, shadow := range map[string]string{
		sumT:                       "create table first.t as select 7 as v",
		"select f(w) from u":       "create function public.f(int) returns int immutable language sql as 'select 2'",
		"select sum(w) + 1 from u": "create view first.u as select 8 as w",
	} {
		early, late := r.Pin(r.App), r.Pin(r.App)
		r.Read(early, query)
		r.Exec(r.Out, shadow)
		r.Read(early, query)
		r.Read(early, query)
		oracle := target.Open(t)
		if r.Agree(late, oracle, query); !r.Agree(late, oracle, query) {
			t.Errorf("no hit: %s", query)
		}
	}
}

func TestPreparedWriteKeepsItsShadowedTable(t *testing.T) {
	const write, read = "update t set v = v + $1", "select sum(v) from public.t"
	target := testdb.PGX(t)
	target.DSN += "&search_path=first,public"
	r := rig.New(t, target, "cache_watch=self", "create schema first")
	writer := r.Pin(r.App)
	for range 2 {
		r.Warm(read)
		r.Read(writer, read)
		_, err := writer.ExecContext(t.Context(), write, 1)
		r.Check(err)
		r.Fresh(read)
		r.Exec(r.App, "create table if not exists first.t (v int)")
	}
}
