package postgres_test

import (
	"testing"

	"github.com/freshsql/freshsql/internal/dialect/internal/dialecttest"
	"github.com/freshsql/freshsql/internal/testdb"
)

func TestPostgresFingerprint(t *testing.T) {
	target := testdb.Postgres(t)
	in, out := dialecttest.Inspect(t, target), dialecttest.Inspect(t, target, dialecttest.PostgresSample)
	a, b := target.Database+"_a", target.Database+"_b"
	in.Moves(out,
		"create table n (a int, b text)", "alter table n add c int", "alter table n rename c to d",
		"alter table n alter d type bigint", "alter table n alter d set not null", "alter table n alter d set default 1",
		"alter table n drop d", "alter table n add check (a > 0)", "alter table n add primary key (a)",
		"create table n2 (like n including all)", `alter table n2 set schema "Other"`, `alter table "Other".n2 set schema public`,
		"alter table n rename to n3; alter table n2 rename to n; alter table n3 rename to n2", "drop table n2",
		"alter table n set unlogged", `alter schema "Other" rename to other`, "alter sequence t_id_seq rename to s",
		"alter table heir no inherit t", "alter table p detach partition p1",
		"create or replace view v as select v from t where v > 0", "alter view v set (security_barrier)",
		"create or replace function pure(n int) returns int immutable language sql as 'select n + 0'",
		"alter function note stable", "alter function note rename to noted", "drop aggregate total(int)",
		"alter table t enable trigger off", "drop trigger off on t", "alter table ruled disable rule copy",
		"alter policy mine on secret using (true)", "alter table secret force row level security",
		"alter table secret disable row level security",
		"alter type mood add value 'glad'", "alter type mood rename value 'sad' to 'low'", "alter type mood rename to humour",
		"alter type pair rename attribute b to c", "alter domain narrower set default 2",
		"drop operator <+> (int, int)", "drop cast (humour as int)", `create collation mine from "C"`,
		"alter text search configuration english alter mapping for asciiword with simple",
		"alter text search dictionary english_stem (stopwords)",
		"create role "+a, "create role "+b, "grant "+a+" to "+b, "revoke "+a+" from "+b,
		"alter role "+a+" bypassrls", "alter role "+a+" superuser", "alter role "+a+" noinherit", "alter role "+b+" rename to "+b+"2",
		"grant select on t to "+a, "revoke select on t from "+a, "grant select (v) on t to "+a, "grant select (ctid) on t to "+a,
		"revoke usage on schema public from public", "revoke execute on function pure from public",
		"revoke execute on function lower(text) from public", "alter table t owner to "+a, "alter function pure owner to "+a,
		"alter database "+target.Database+" owner to "+a,
	)
}

func TestPostgresFingerprintIgnoresWritesAndTemporaryObjects(t *testing.T) {
	target := testdb.Postgres(t)
	out := dialecttest.Inspect(t, target, dialecttest.PostgresSample,
		"create materialized view wide as select v, 'x'::text from t; create unique index on wide (v)")
	dialecttest.Inspect(t, target).Stays(out,
		"insert into t (v) values (1)", "update t set v = 2", "select * from t for update", "analyze", "vacuum freeze",
		"vacuum full t, wide, pg_class, pg_attribute, pg_proc", "reindex table t", "cluster t using t_pkey",
		"refresh materialized view wide with no data", "refresh materialized view wide",
		"refresh materialized view concurrently wide", "truncate t restart identity cascade",
		"begin; create table gone (n int); rollback",
		"create temp table mine (id serial primary key, s text check (s <> ''))", "create temp table kin () inherits (t)",
		"create temp view seen as select * from t", "create trigger g before insert on mine execute function fire()",
		"create policy all_rows on mine using (true)", "create function pg_temp.f() returns int language sql as 'select 1'",
		"create type pg_temp.e as enum ('a')", "create type pg_temp.c as (a int)",
		"create domain pg_temp.d as int check (value > 0)", "discard temp",
	)
}
