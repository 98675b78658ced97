package postgres_test

import (
	"fmt"
	"reflect"
	"slices"
	"testing"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/dialect/internal/dialecttest"
	"github.com/freshsql/freshsql/internal/testdb"
)

func TestPostgresCatalog(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		s := dialecttest.Inspect(t, target, dialecttest.PostgresSample).Load()
		dialecttest.WantSame(t, "partial", s.Partial, false)
		s.WantKinds(map[string]catalog.Kind{
			"t": catalog.Table, "p": catalog.Table, "v": catalog.View, "m": catalog.MaterializedView,
			"t_id_seq": catalog.Sequence, "remote": catalog.Foreign,
			"pg_catalog.pg_locks": catalog.System, "information_schema.tables": catalog.System,
		})
		dialecttest.WantMention(t, "FROM public.t", s.Relation("v").Query)
		dialecttest.WantMention(t, "FROM public.t", s.Relation("m").Query)
		dialecttest.WantSame(t, "heir's parents", s.Relation("heir").Parents, []catalog.Name{s.Name("t")})
		dialecttest.WantSame(t, "p1's parents", s.Relation("p1").Parents, []catalog.Name{s.Name("p")})
		dialecttest.WantSame(t, "child's keys", s.Relation("Other.child").Keys,
			[]catalog.ForeignKey{{Parent: s.Name("t"), OnDelete: catalog.Delete, OnUpdate: catalog.Update, References: []string{"id"}}})
		dialecttest.WantSame(t, "p1's keys", s.Relation("p1").Keys, []catalog.ForeignKey{{Parent: s.Name("t"), OnDelete: catalog.Update}})
		dialecttest.WantMention(t, "FROM public.t", s.Relation("secret").Policies...)
		dialecttest.WantMention(t, "public.note(n) > 5", s.Relation("secret").Policies...)
		dialecttest.WantSame(t, "expressions", s.Relation("computed").Expressions,
			[]string{"public.note(2)", "(public.note(a) > 3)", "public.pure(a)"})
		checkPostgresTriggers(t, s)
		checkPostgresFunctions(t, s)
		checkPostgresTypes(t, s)
	}, "postgres")
}

func checkPostgresTriggers(t *testing.T, s dialecttest.Schema) {
	dialecttest.WantSame(t, "t's triggers", s.Relation("t").Triggers, nil)
	dialecttest.WantSame(t, "heir's triggers", s.Relation("heir").Triggers,
		[]catalog.Trigger{{On: catalog.Insert | catalog.Truncate, Function: s.Name("fire"), KeepsRow: true}})
	dialecttest.WantSame(t, "p1's triggers", s.Relation("p1").Triggers, []catalog.Trigger{
		{On: catalog.Update, Function: s.Name("fire"), KeepsRow: true}, {On: catalog.Update, Body: "select (public.note(new.k) > 4)", KeepsRow: true}})
	rule := s.Relation("ruled").Triggers[0]
	dialecttest.WantSame(t, "the rule", rule, catalog.Trigger{On: catalog.Delete, Rule: true, Body: rule.Body})
	dialecttest.WantMention(t, "INSERT INTO public.t", rule.Body)
}

func checkPostgresFunctions(t *testing.T, s dialecttest.Schema) {
	dialecttest.WantSame(t, "note", s.Overloads("note"), []catalog.Function{
		{Name: s.Name("note"), Body: "update t set v = n returning v", Parameters: map[string]string{"n": "int4"}, Result: "int4"}})
	dialecttest.WantMention(t, "FROM public.t", s.Overloads("standard")[0].Body)
	dialecttest.WantSame(t, "a function in C", s.Overloads("outside"), []catalog.Function{
		{Name: s.Name("outside"), Volatility: catalog.Immutable, Parameters: map[string]string{"at": "timestamptz"}, Result: "text"},
		{Name: s.Name("outside"), Volatility: catalog.Stable, Body: "select now()", Result: "void"}})
	dialecttest.WantSame(t, "an aggregate", s.Overloads("total")[0].Calls, []catalog.Name{s.Name("plus")})
	dialecttest.WantSame(t, "operators", s.Operators, []catalog.Operator{{Symbol: "<+>", Function: s.Name("plus")}})
	for name, volatility := range map[string]catalog.Volatility{
		"pg_catalog.abs": catalog.Immutable, "pg_catalog.now": catalog.Stable, "pg_catalog.random": catalog.Volatile,
	} {
		dialecttest.WantSame(t, name, s.Overloads(name), []catalog.Function{{Name: s.Name(name), Volatility: volatility, BuiltIn: true}})
	}
}

func checkPostgresTypes(t *testing.T, s dialecttest.Schema) {
	types := map[string]catalog.Type{}
	for _, typ := range s.Types {
		types[typ.Name.Name] = typ
	}
	const check = "(public.note(VALUE) > 0)"
	dialecttest.WantSame(t, "a field's domain", types["pair"].Expressions, []string{check})
	dialecttest.WantSame(t, "a column's domain", s.Relation("typed").Expressions, []string{"public.note(1)", check})
	dialecttest.WantSame(t, "a cast", types["mood"].Calls, []catalog.Name{s.Name("mood_rank")})
	dialecttest.WantSame(t, "a column's cast", s.Relation("typed").Policies, []string{`"public"."mood_rank"()`})
}

func TestPostgresCodeThatNoStatementNames(t *testing.T) {
	s := dialecttest.Inspect(t, testdb.Postgres(t), `
		create table t (v int);
		create materialized view m as select 1;
		create function today(int) returns date stable language sql as 'select current_date';
		create cast (int as date) with function today as implicit;
		create function audit() returns event_trigger language plpgsql as $$begin insert into t values (1); end$$;
		create event trigger audit on ddl_command_end execute function audit()`).Load()
	dialecttest.WantSame(t, "a cast of built-in types", s.Casts, []catalog.Name{s.Name("today")})
	dialecttest.WantSame(t, "REFRESH's trigger", s.Relation("m").Triggers[0].Function, s.Name("audit"))
}

func TestPostgresSchemaIsTheSameInEverySession(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		role := target.Database + "_nobody"
		owner := dialecttest.Inspect(t, target, dialecttest.PostgresSample, "create role "+role+" login", `
			create schema odd; grant usage on schema odd to public;
			create table odd.pg_class (oid int);
			create function odd.never(oid, oid) returns bool language sql as 'select false';
			create operator odd.= (function = odd.never, leftarg = oid, rightarg = oid);
			create function odd.current_database() returns name language sql as $$select 'x'::name$$`)
		fingerprint, definition := owner.Fingerprint(), owner.Load().Definition
		odd := dialecttest.Inspect(t, target.As(role), `create temp table pg_proc (id serial, t text default 'x');
			set search_path = odd, pg_catalog; set quote_all_identifiers = on; set work_mem = 64;
			set lock_timeout = 7000; set default_transaction_read_only = on`)
		const state = `select name, setting from pg_catalog.pg_settings
			union all select 'snapshot', pg_catalog.txid_current_snapshot()::text`
		before := odd.Render(state)
		dialecttest.WantSame(t, "the fingerprint", odd.Fingerprint(), fingerprint)
		if !reflect.DeepEqual(odd.Load().Definition, definition) {
			t.Error("the definition depends on the session")
		}
		if odd.Render(state) != before {
			t.Error("reading the schema changed a setting, or took a transaction id")
		}
	}, "postgres")
}

func TestPostgresLockHidesOnlyWhatNeedsIt(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		in := dialecttest.Inspect(t, target, dialecttest.PostgresSample)
		fingerprint := in.Fingerprint()
		locker := dialecttest.Inspect(t, target, "begin", "lock table t, computed, p, ruled")
		dialecttest.WantSame(t, "the fingerprint", in.Fingerprint(), fingerprint)
		s := in.Load()
		dialecttest.WantSame(t, "partial", s.Partial, true)
		dialecttest.WantSame(t, "a view of a locked table", s.Relation("v").Query, "")
		dialecttest.WantMention(t, "public.typed", s.Relation("apart").Query)
		dialecttest.WantSame(t, "a locked table with a default", s.Relation("t").Hidden, false)
		dialecttest.WantSame(t, "a locked table with a check", s.Relation("computed").Hidden, true)
		dialecttest.WantSame(t, "a policy", s.Relation("secret").Kind, catalog.Foreign)
		dialecttest.WantSame(t, "a WHEN clause", s.Relation("p1").Triggers[1], catalog.Trigger{On: catalog.Update, KeepsRow: true})
		dialecttest.WantSame(t, "a rule", s.Relation("ruled").Triggers, []catalog.Trigger{{On: catalog.Delete, Rule: true}})
		if testdb.PostgresVersion(t) >= 14 {
			dialecttest.WantSame(t, "a body", s.Overloads("standard"), []catalog.Function{{Name: s.Name("standard"), NoField: true, Result: "int8"}})
		}
		locker.Exec("rollback")
		dialecttest.WantSame(t, "partial afterwards", in.Load().Partial, false)
	}, "postgres")
}

func TestPostgresCatalogOfMoreViewsThanTheLockTableHolds(t *testing.T) {
	t.Parallel()
	const views = 2000
	server := testdb.StartPostgres(t, "max_connections=10", "max_prepared_transactions=0", "max_locks_per_transaction=32")
	in := dialecttest.Inspect(t, server.NewDatabase(t, "pq"), fmt.Sprintf(`do $$begin for i in 1..%d loop
		execute format('create view v%%s as select 1', i);
		execute format('create table t%%s (n int check (n > 0))', i); commit; end loop; end$$`, views))
	s := in.Load()
	dialecttest.WantSame(t, "a check", s.Relation(fmt.Sprint("t", views)).Expressions, []string{"(n > 0)"})
	read := slices.DeleteFunc(s.Relations, func(r catalog.Relation) bool { return r.Query == "" })
	dialecttest.WantSame(t, "views", len(read), views)
}

func TestPostgresCatalogOfRentalShop(t *testing.T) {
	testdb.EachRentalShop(t, func(t *testing.T, target testdb.Target) {
		s := dialecttest.Inspect(t, target).Load()
		dialecttest.WantMention(t, "public.film_category", s.Relation("film_list").Query)
		dialecttest.WantMention(t, "1901", s.Relation("film").Expressions...)
		dialecttest.WantSame(t, "a partition", s.Relation("payment_p2022_01").Parents, []catalog.Name{s.Name("payment")})
		dialecttest.WantSame(t, "a built-in trigger", s.Relation("film").Triggers[0].Function, s.Name("pg_catalog.tsvector_update_trigger"))
	})
}

func TestPostgresStorage(t *testing.T) {
	target := testdb.Postgres(t)
	role := target.Database + "_app"
	in := dialecttest.Inspect(t, target, "create table t (n int)", "create table u (n int)", "create table local (n int)",
		"create access method other type table handler heap_tableam_handler",
		"create role "+role+" login", "create schema theirs authorization "+role)
	app := dialecttest.Inspect(t, target.As(role), "create view theirs.pg_dist_partition as select 'local'::regclass as logicalrelid")
	external := func(in dialecttest.Inspector) (tables []string) {
		s := in.Load()
		return slices.DeleteFunc([]string{"t", "u", "local"}, func(name string) bool { return !s.Relation(name).ExternalStorage })
	}
	move := "alter table u set access method other"
	if testdb.PostgresVersion(t) < 15 {
		move = "drop table u; create table u (n int) using other"
	}
	in.Moves(in, move, "create table pg_dist_partition (logicalrelid regclass)", "insert into pg_dist_partition values ('t')")
	dialecttest.WantSame(t, "external tables", external(in), []string{"t", "u"})
	dialecttest.WantSame(t, "without the right to read the list", external(app), []string{"t", "u", "local"})
	app.Moves(in, "grant select on pg_dist_partition to public", "delete from pg_dist_partition")
	dialecttest.WantSame(t, "once t is local again", external(app), []string{"u"})

	in.Exec("begin", "lock table pg_dist_partition")
	_, err := dialecttest.ReadSchema(app, app.Dialect().Fingerprint)
	dialecttest.WantMention(t, "lock timeout", fmt.Sprint(err))
	in.Exec("rollback")
}

func TestPostgresCatalogRoundTrips(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		var prepare int64 // for each query that is new to the connection
		if target.Name == "pgx" {
			prepare = 1
		}
		relayed, counter := dialecttest.CountTrips(t, target)
		in := dialecttest.Inspect(t, relayed, dialecttest.PostgresSample)
		counter.AtMost(t, 1+prepare, "the fingerprint", func() { in.Fingerprint() })
		counter.AtMost(t, 4+2*prepare, "a catalog with BEGIN ATOMIC", func() { in.Load() })
		in.Exec("drop function standard")
		counter.AtMost(t, 3, "the catalog", func() { in.Load() })
	}, "postgres")
}
