package dialect_test

import (
	"fmt"
	"reflect"
	"slices"
	"testing"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/testdb"
)

const postgresSample = `
create schema "Other";
create table t (id serial primary key, v int);
create function note(n int) returns int language sql as 'update t set v = n returning v';
create function pure(n int) returns int immutable language sql as 'select n';
create function fire() returns trigger language plpgsql as $$begin return new; end$$;
create function standard() returns bigint immutable language sql begin atomic select sum(v) from t; end;
create function outside(at timestamptz default now()) returns text immutable language internal as 'timeofday';
create function plus(a int, b int) returns int language sql as 'select a + b';
create aggregate total(int) (sfunc = plus, stype = int);
create operator <+> (function = plus, leftarg = int, rightarg = int);
create domain noted as int default note(1) check (note(value) > 0);
create domain narrower as noted;
create type pair as (a narrower[], b int);
create type mood as enum ('sad');
create function mood_rank(mood) returns int language sql as 'select v from t';
create cast (mood as int) with function mood_rank as implicit;
create table typed (p pair, m mood);
create table computed (a int default note(2) check (note(a) > 3), b int generated always as (pure(a)) stored);
create table "Other".child (id int references t on delete cascade on update set null, plain int references t);
create table heir () inherits (t);
create table p (k int references t on delete set default) partition by list (k);
create table p1 partition of p for values in (1);
create trigger stamp after update on p for each row when (note(new.k) > 4) execute function fire();
create trigger wipe after insert or truncate on heir execute function fire();
create trigger off after insert on t execute function fire();
alter table t disable trigger off;
create trigger freshsql_log after insert on t execute function fire();
create view v as select v from t;
create view apart as select * from typed;
create materialized view m as select v from t;
create table ruled (n int);
create rule copy as on delete to ruled do also insert into t (v) values (1);
create table secret (n int);
alter table secret enable row level security;
create policy mine on secret using (n in (select v from t)) with check (note(n) > 5);
create foreign data wrapper wrapper;
create server far foreign data wrapper wrapper;
create foreign table remote (n int) server far`

func TestPostgresCatalog(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		s := inspect(t, target, postgresSample).load()
		wantSame(t, "partial", s.Partial, false)
		s.wantKinds(map[string]catalog.Kind{
			"t": catalog.Table, "p": catalog.Table, "v": catalog.View, "m": catalog.MaterializedView,
			"t_id_seq": catalog.Sequence, "remote": catalog.Foreign,
			"pg_catalog.pg_locks": catalog.System, "information_schema.tables": catalog.System,
		})
		wantMention(t, "FROM public.t", s.relation("v").Query)
		wantMention(t, "FROM public.t", s.relation("m").Query)
		wantSame(t, "heir's parents", s.relation("heir").Parents, []catalog.Name{s.name("t")})
		wantSame(t, "p1's parents", s.relation("p1").Parents, []catalog.Name{s.name("p")})
		wantSame(t, "child's keys", s.relation("Other.child").Keys,
			[]catalog.ForeignKey{{Parent: s.name("t"), OnDelete: catalog.Delete, OnUpdate: catalog.Update}})
		wantSame(t, "p1's keys", s.relation("p1").Keys, []catalog.ForeignKey{{Parent: s.name("t"), OnDelete: catalog.Update}})
		wantMention(t, "FROM public.t", s.relation("secret").Policies...)
		wantMention(t, "public.note(n) > 5", s.relation("secret").Policies...)
		wantSame(t, "expressions", s.relation("computed").Expressions,
			[]string{"public.note(2)", "(public.note(a) > 3)", "public.pure(a)"})
		checkPostgresTriggers(t, s)
		checkPostgresFunctions(t, s)
		checkPostgresTypes(t, s)
	}, "postgres")
}

func checkPostgresTriggers(t *testing.T, s loadedSchema) {
	wantSame(t, "t's triggers", s.relation("t").Triggers, nil)
	wantSame(t, "heir's triggers", s.relation("heir").Triggers,
		[]catalog.Trigger{{On: catalog.Insert | catalog.Truncate, Function: s.name("fire")}})
	wantSame(t, "p1's triggers", s.relation("p1").Triggers, []catalog.Trigger{
		{On: catalog.Update, Function: s.name("fire")}, {On: catalog.Update, Body: "select (public.note(new.k) > 4)"}})
	rule := s.relation("ruled").Triggers[0]
	wantSame(t, "the rule", rule, catalog.Trigger{On: catalog.Delete, Rule: true, Body: rule.Body})
	wantMention(t, "INSERT INTO public.t", rule.Body)
}

func checkPostgresFunctions(t *testing.T, s loadedSchema) {
	wantSame(t, "note", s.overloads("note"), []catalog.Function{{Name: s.name("note"), Body: "update t set v = n returning v"}})
	wantMention(t, "FROM public.t", s.overloads("standard")[0].Body)
	wantSame(t, "a function in C", s.overloads("outside"), []catalog.Function{
		{Name: s.name("outside"), Volatility: catalog.Immutable},
		{Name: s.name("outside"), Volatility: catalog.Stable, Body: "select now()"}})
	wantSame(t, "an aggregate", s.overloads("total")[0].Calls, []catalog.Name{s.name("plus")})
	wantSame(t, "operators", s.Operators, []catalog.Operator{{Symbol: "<+>", Function: s.name("plus")}})
	for name, volatility := range map[string]catalog.Volatility{
		"pg_catalog.abs": catalog.Immutable, "pg_catalog.now": catalog.Stable, "pg_catalog.random": catalog.Volatile,
	} {
		wantSame(t, name, s.overloads(name), []catalog.Function{{Name: s.name(name), Volatility: volatility, BuiltIn: true}})
	}
}

func checkPostgresTypes(t *testing.T, s loadedSchema) {
	types := map[string]catalog.Type{}
	for _, typ := range s.Types {
		types[typ.Name.Name] = typ
	}
	const check = "(public.note(VALUE) > 0)"
	wantSame(t, "a field's domain", types["pair"].Expressions, []string{check})
	wantSame(t, "a column's domain", s.relation("typed").Expressions, []string{"public.note(1)", check})
	wantSame(t, "a cast", types["mood"].Calls, []catalog.Name{s.name("mood_rank")})
	wantSame(t, "a column's cast", s.relation("typed").Policies, []string{`"public"."mood_rank"()`})
}

func TestPostgresCodeThatNoStatementNames(t *testing.T) {
	s := inspect(t, testdb.Postgres(t), `
		create table t (v int);
		create materialized view m as select 1;
		create function today(int) returns date stable language sql as 'select current_date';
		create cast (int as date) with function today as implicit;
		create function audit() returns event_trigger language plpgsql as $$begin insert into t values (1); end$$;
		create event trigger audit on ddl_command_end execute function audit()`).load()
	wantSame(t, "a cast of built-in types", s.Casts, []catalog.Name{s.name("today")})
	wantSame(t, "REFRESH's trigger", s.relation("m").Triggers[0].Function, s.name("audit"))
}

func TestPostgresSchemaIsTheSameInEverySession(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		role := target.Database + "_nobody"
		owner := inspect(t, target, postgresSample, "create role "+role+" login", `
			create schema odd; grant usage on schema odd to public;
			create table odd.pg_class (oid int);
			create function odd.never(oid, oid) returns bool language sql as 'select false';
			create operator odd.= (function = odd.never, leftarg = oid, rightarg = oid);
			create function odd.current_database() returns name language sql as $$select 'x'::name$$`)
		fingerprint, definition := owner.fingerprint(), owner.load().Definition
		odd := inspect(t, target.As(role), `create temp table pg_proc (id serial, t text default 'x');
			set search_path = odd, pg_catalog; set quote_all_identifiers = on; set work_mem = 64;
			set lock_timeout = 7000; set default_transaction_read_only = on`)
		const state = `select name, setting from pg_catalog.pg_settings
			union all select 'snapshot', pg_catalog.txid_current_snapshot()::text`
		before := odd.render(state)
		wantSame(t, "the fingerprint", odd.fingerprint(), fingerprint)
		if !reflect.DeepEqual(odd.load().Definition, definition) {
			t.Error("the definition depends on the session")
		}
		if odd.render(state) != before {
			t.Error("reading the schema changed a setting, or took a transaction id")
		}
	}, "postgres")
}

func TestPostgresLockHidesOnlyWhatNeedsIt(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		in := inspect(t, target, postgresSample)
		fingerprint := in.fingerprint()
		locker := inspect(t, target, "begin", "lock table t, computed, p, ruled")
		wantSame(t, "the fingerprint", in.fingerprint(), fingerprint)
		s := in.load()
		wantSame(t, "partial", s.Partial, true)
		wantSame(t, "a view of a locked table", s.relation("v").Query, "")
		wantMention(t, "public.typed", s.relation("apart").Query)
		wantSame(t, "a locked table with a default", s.relation("t").Hidden, false)
		wantSame(t, "a locked table with a check", s.relation("computed").Hidden, true)
		wantSame(t, "a policy", s.relation("secret").Kind, catalog.Foreign)
		wantSame(t, "a WHEN clause", s.relation("p1").Triggers[1], catalog.Trigger{On: catalog.Update})
		wantSame(t, "a rule", s.relation("ruled").Triggers, []catalog.Trigger{{On: catalog.Delete, Rule: true}})
		wantSame(t, "a body", s.overloads("standard"), []catalog.Function{{Name: s.name("standard"), NoField: true}})
		locker.exec("rollback")
		wantSame(t, "partial afterwards", in.load().Partial, false)
	}, "postgres")
}

func TestPostgresCatalogOfMoreViewsThanTheLockTableHolds(t *testing.T) {
	const views = 4000
	server := testdb.StartPostgres(t, "max_connections=10", "max_prepared_transactions=0")
	in := inspect(t, server.NewDatabase(t, "pq"), fmt.Sprintf(`do $$begin for i in 1..%d loop
		execute format('create view v%%s as select 1', i);
		execute format('create table t%%s (n int check (n > 0))', i); commit; end loop; end$$`, views))
	s := in.load()
	wantSame(t, "a check", s.relation(fmt.Sprint("t", views)).Expressions, []string{"(n > 0)"})
	read := slices.DeleteFunc(s.Relations, func(r catalog.Relation) bool { return r.Query == "" })
	wantSame(t, "views", len(read), views)
}

func TestPostgresFingerprint(t *testing.T) {
	target := testdb.Postgres(t)
	in, out := inspect(t, target), inspect(t, target, postgresSample)
	a, b := target.Database+"_a", target.Database+"_b"
	in.moves(out,
		"create table n (a int, b text)", "alter table n add c int", "alter table n rename c to d",
		"alter table n alter d type bigint", "alter table n alter d set not null", "alter table n alter d set default 1",
		"alter table n drop d", "alter table n add check (a > 0)", "alter table n add primary key (a)",
		"create table n2 (like n including all)", `alter table n2 set schema "Other"`, `alter table "Other".n2 set schema public`,
		"alter table n rename to n3; alter table n2 rename to n; alter table n3 rename to n2", "drop table n2",
		"alter table n set unlogged", `alter schema "Other" rename to other`, "alter sequence t_id_seq rename to s",
		"alter table heir no inherit t", "alter table p detach partition p1",
		"create or replace view v as select v from t where v > 0", "alter view v set (security_invoker)",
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
	out := inspect(t, target, postgresSample,
		"create materialized view wide as select v, 'x'::text from t; create unique index on wide (v)")
	inspect(t, target).stays(out,
		"insert into t (v) values (1)", "update t set v = 2", "select * from t for update", "analyze", "vacuum freeze",
		"vacuum full t, wide, pg_class, pg_attribute, pg_proc", "reindex table t", "cluster t using t_pkey",
		"refresh materialized view wide with no data", "refresh materialized view wide",
		"refresh materialized view concurrently wide", "truncate t restart identity cascade",
		"begin; create table gone (n int); rollback",
		"create temp table mine (id serial primary key, s text check (s <> ''))", "create temp table kin () inherits (t)",
		"create temp view seen as select * from t", "create trigger g before insert on mine execute function fire()",
		"create policy all_rows on mine using (true)", "create function pg_temp.f() returns int return 1",
		"create type pg_temp.e as enum ('a')", "create type pg_temp.c as (a int)",
		"create domain pg_temp.d as int check (value > 0)", "discard temp",
	)
}

func TestPostgresCatalogOfRentalShop(t *testing.T) {
	testdb.EachRentalShop(t, func(t *testing.T, target testdb.Target) {
		s := inspect(t, target).load()
		wantMention(t, "public.film_category", s.relation("film_list").Query)
		wantMention(t, "1901", s.relation("film").Expressions...)
		wantSame(t, "a partition", s.relation("payment_p2022_01").Parents, []catalog.Name{s.name("payment")})
		wantSame(t, "a built-in trigger", s.relation("film").Triggers[0].Function, s.name("pg_catalog.tsvector_update_trigger"))
	})
}

func TestPostgresStorage(t *testing.T) {
	target := testdb.Postgres(t)
	role := target.Database + "_app"
	in := inspect(t, target, "create table t (n int)", "create table u (n int)", "create table local (n int)",
		"create access method other type table handler heap_tableam_handler",
		"create role "+role+" login", "create schema theirs authorization "+role)
	app := inspect(t, target.As(role), "create view theirs.pg_dist_partition as select 'local'::regclass as logicalrelid")
	external := func(in inspector) (tables []string) {
		s := in.load()
		return slices.DeleteFunc([]string{"t", "u", "local"}, func(name string) bool { return !s.relation(name).ExternalStorage })
	}
	in.moves(in, "alter table u set access method other",
		"create table pg_dist_partition (logicalrelid regclass)", "insert into pg_dist_partition values ('t')")
	wantSame(t, "external tables", external(in), []string{"t", "u"})
	wantSame(t, "without the right to read the list", external(app), []string{"t", "u", "local"})
	app.moves(in, "grant select on pg_dist_partition to public", "delete from pg_dist_partition")
	wantSame(t, "once t is local again", external(app), []string{"u"})

	in.exec("begin", "lock table pg_dist_partition")
	_, err := readSchema(app, app.dialect().Fingerprint)
	wantMention(t, "lock timeout", fmt.Sprint(err))
	in.exec("rollback")
}
