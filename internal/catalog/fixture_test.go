package catalog

import (
	"strings"

	"github.com/freshsql/freshsql/parser"
)

// A fixture is a catalog, and the session in which the cases of one file run.
type fixture struct {
	catalog *Catalog
	options Options
}

func fixtures() map[string]fixture {
	postgres := parser.Syntax{Dialect: parser.Postgres}
	mysql := parser.Syntax{Dialect: parser.MySQL, BackslashEscapes: true}
	sqlite := parser.Syntax{Dialect: parser.SQLite}
	return map[string]fixture{
		"postgres": {New(postgresDefinition(postgres)), Options{Syntax: postgres, Path: []string{"main"}, Functions: []string{" Vouched() "}}},
		"mysql":    {New(mysqlDefinition(mysql)), Options{Syntax: mysql, Path: []string{"main"}}},
		"sqlite":   {New(sqliteDefinition(sqlite)), Options{Syntax: sqlite, Functions: []string{"vouched"}}},
		"generic":  {Generic(), Options{Functions: []string{"vouched"}}},
		"trusting": {Generic(), Options{Functions: []string{"*"}}},
		"unloaded": {Unloaded(), Options{Syntax: postgres}},
		"unsure":   {New(mysqlDefinition(mysql)), Options{Syntax: parser.Syntax{Dialect: parser.MySQL, Unsure: true}}},
	}
}

func named(name string) Name {
	if schema, name, ok := strings.Cut(name, "."); ok {
		return Name{schema, name}
	}
	return Name{"main", name}
}

func view(name, query string) Relation { return Relation{Name: named(name), Kind: View, Query: query} }

func triggered(name string, t Trigger) Relation {
	return Relation{Name: named(name), Triggers: []Trigger{t}}
}

func routine(name, body string) Function { return Function{Name: named(name), Body: body} }

func commonRelations(more ...Relation) []Relation {
	for name := range strings.FieldsSeq("t u city shop date audit head other.t") {
		more = append(more, Relation{Name: named(name), Columns: []Column{{Name: "x", Type: Timestamp}, {Name: "sold", Type: Text}}})
	}
	return append(more,
		view("tv", "select v from main.t"),
		view("tvv", "select sum(v) from tv"),
		view("recent", "select current_timestamp"),
		view("secret", ""),
		view("ping", "select * from pong"),
		view("pong", "select * from ping"),
		Relation{Name: named("remote"), Kind: Foreign},
		Relation{Name: named("freshsql_log")},
		Relation{Name: named("line"), Keys: []ForeignKey{{Parent: named("head"), OnDelete: Delete}}},
		Relation{Name: named("part"), Keys: []ForeignKey{{Parent: named("line"), OnDelete: Update}}},
	)
}

func postgresDefinition(s parser.Syntax) Definition {
	builtIn := func(name string, v Volatility) Function {
		return Function{Name: Name{"pg_catalog", name}, Volatility: v, BuiltIn: true}
	}
	return Definition{
		Syntax: s,
		Relations: commonRelations(
			Relation{Name: named("Mixed")},
			Relation{Name: named(strings.Repeat("n", 63))},
			Relation{Name: named("seq"), Kind: Sequence},
			Relation{Name: named("m"), Kind: MaterializedView, Query: "select now(), v from main.t"},
			Relation{Name: named("pg_catalog.pg_settings"), Kind: System},
			Relation{Name: named("information_schema.shop"), Kind: System},
			Relation{Name: named("p")},
			Relation{Name: named("p1"), Parents: []Name{named("p")}},
			Relation{Name: named("p2"), Parents: []Name{named("p")}, Triggers: []Trigger{{On: Delete, Function: named("note")}}},
			Relation{Name: named("tenant"), Policies: []string{"id = current_setting('app.id')::int"}},
			Relation{Name: named("mine"), Policies: []string{"id in (select id from u where who = current_user)"}},
			Relation{Name: named("serial"), Expressions: []string{"nextval('seq'::regclass)", "uuid_generate_v4()", "now()"}},
			Relation{Name: named("counted"), Expressions: []string{"bump()"}},
			triggered("noted", Trigger{On: Update, Function: named("note")}),
			triggered("stamped", Trigger{On: Update, Function: named("touch")}),
			triggered("switching", Trigger{On: Insert, Function: named("switch")}),
			triggered("ruled", Trigger{On: Update, Rule: true, Body: "CREATE RULE r AS ON UPDATE TO ruled DO INSTEAD (UPDATE u SET w = 1; DELETE FROM city);"}),
		),
		Functions: []Function{
			builtIn("sha256", Immutable), builtIn("has_table_privilege", Stable), builtIn("pg_cancel_backend", Volatile),
			builtIn("now", Stable), builtIn("version", Stable), builtIn("to_char", Stable), builtIn("int4pl", Immutable),
			routine("total", "select sum(v) from main.t"),
			routine("bump", "update main.t set v = v + 1 returning v"),
			{Name: named("note"), NoField: true, Body: "begin insert into audit select * from new_rows; return null; end"},
			{Name: named("touch"), NoField: true, Body: "BEGIN NEW.at = now(); IF (1 = 1) THEN RAISE NOTICE 'x' USING HINT = 'y'; END IF; RETURN NEW; END"},
			routine("switch", "begin if true then set role r; end if; return new; end"),
			routine("dynamic", "begin execute 'x'; end"),
			routine("scratch", "begin create temp table x (n int); end"),
			routine("again", "select again() from u"),
			routine("looped", `declare r record; n numeric(9, 2); begin for r in select * from u loop raise notice '%', n; end loop;
				select w, w into n, n from city; return query (select 1 from shop); end`),
			routine("looped_twice", `begin for r in with city as (select w from u) table city loop perform from city; end loop; end`),
			routine("wipe", "begin if true then truncate u, city; end if; end"),
			{Name: named("summed"), Volatility: Immutable, Calls: []Name{named("total"), {"pg_catalog", "int4pl"}}},
			{Name: named("c_immutable"), Volatility: Immutable},
			{Name: named("c_stable"), Volatility: Stable},
			{Name: named("crosstab"), Volatility: Stable},
			{Name: named("c_volatile")}, {Name: named("vouched")}, {Name: named("uuid_generate_v4")},
		},
		Operators: []Operator{{Symbol: "<+>", Function: named("total")}},
		Types:     []Type{{Name: named("past"), Expressions: []string{"VALUE < now()"}}},
	}
}

func mysqlDefinition(s parser.Syntax) Definition {
	return Definition{
		Syntax: s,
		Relations: commonRelations(
			Relation{Name: named("1st")},
			Relation{Name: named("guarded"), Hidden: true},
			triggered("noted", Trigger{On: Update, Body: "begin set new.a = now(), new.b = 1; update u set w = 1; end"}),
			triggered("veiled", Trigger{On: Insert}),
		),
		Functions: []Function{
			routine("total", `begin declare a, n int; declare c cursor for select w from u;
				declare continue handler for not found set a = 1; open c; fetch next from c into a;
				select sum(v) into n from main.t; set n = n + a; return n; end`),
			routine("zone", "begin declare a int; set a = 1, time_zone = '+01:00'; end"),
			routine("batch", "begin start transaction; delete from u; commit; end"),
			routine("handled", "begin declare exit handler for sqlexception call batch; end"),
			routine("dynamic", "begin prepare s from @q; execute s; end"),
			routine("hidden", ""),
		},
	}
}

func sqliteDefinition(s parser.Syntax) Definition {
	return Definition{Syntax: s, Relations: commonRelations(
		Relation{Name: named("remote_data")},
		Relation{Name: named("Été")},
		Relation{Name: named("unique"), Replaces: true},
		Relation{Name: named("kid"), Keys: []ForeignKey{{Parent: named("UNIQUE"), OnDelete: Delete}}},
		triggered("noted", Trigger{On: Update, Body: `CREATE TRIGGER g AFTER UPDATE OF a, b ON noted WHEN (new.a > 0)
			BEGIN SELECT RAISE(ABORT, 'x') WHERE 0; UPDATE u SET w = CASE WHEN 1 THEN 2 END; DELETE FROM city; END`}),
	)}
}
