package main

import (
	"database/sql"
	"encoding/csv"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/freshsql/freshsql"
	"github.com/freshsql/freshsql/internal/testdb"
)

// A shop's statements each have a name in a comment, and take at most one key.
type shop struct {
	engine                string
	schema, reads, writes []string
}

func newShop(engine string) shop {
	key := map[string]string{"postgres": "serial", "mysql": "int auto_increment", "sqlite": "integer"}[engine]
	s := shop{engine: engine, schema: []string{
		"create table accounts (id int primary key, name varchar(20), balance int)",
		"create table orders (id " + key + " primary key, account int, total int, placed date)",
		"create table notes (id int, body text)",
		"create view big as select id, total from orders where total > 5",
		"insert into accounts values (1, 'a', 0), (2, 'b', 0)",
		"insert into orders (account, total) values (1, 10), (2, 20)",
	}, reads: []string{
		"select /*name*/ name from accounts where id = $1",
		"select /*balance*/ balance\nfrom accounts where id in ($1)",
		"select /*sum*/ sum(balance) from accounts",
		"select /*all*/ * from accounts",
		"select /*order*/ total from orders where id = $1",
		"select /*join*/ a.name, o.total from accounts a join orders o on o.account = a.id where a.id = $1",
		"select /*view*/ total from big where id = $1",
		"select /*notes*/ body, 'a, \"b\"' from notes where id = $1",
		"select /*aged*/ name from accounts /* freshsql:max_age=1h */ where id > 0",
	}, writes: []string{
		"update /*pay*/ accounts set balance = balance + 1 where id = $1",
		"update /*rename*/ accounts set name = lower(name)",
		"update /*discount*/ orders set total = total - 1 where account = $1",
		"insert /*new*/ into orders (account, total) values ($1, 7)",
		"delete /*tidy*/ from notes where body like 'x%'",
		"create /*ddl*/ table if not exists other (n int)",
	}}
	if engine != "postgres" {
		return s
	}
	s.schema = append(s.schema, "create procedure note() language sql as 'insert into notes values (9)'",
		"create function careful() returns int language plpgsql as $$ begin insert into notes values (9); return 1; exception when others then return 0; end $$")
	s.reads = append(s.reads, "select /*day*/ count(*) from orders where placed = date '2020-01-01'")
	s.writes = append(s.writes, "insert /*newkey*/ into orders (account, placed) values ($1, date '2021-01-01') returning id",
		"with /*cte*/ gone as (delete from notes where id = $1 returning id) select count(*) from gone",
		"call /*call*/ note()", "select /*careful*/ careful()", "truncate /*truncate*/ notes")
	return s
}

func nameOf(statement string) string {
	if match := regexp.MustCompile(`/\*(\w+)\*/`).FindStringSubmatch(statement); match != nil {
		return match[1]
	}
	return ""
}

func (s shop) spell(statement string) string {
	if s.engine == "postgres" {
		return statement
	}
	return strings.ReplaceAll(statement, "$1", "?")
}

func (s shop) send(t *testing.T, db *sql.DB, statement string, key int) {
	t.Helper()
	args := slices.Repeat([]any{key}, strings.Count(statement, "$1"))
	var err error
	if strings.Contains(statement, "select") || strings.Contains(statement, "returning") {
		_, err = testdb.Render(db.Query(s.spell(statement), args...))
	} else {
		_, err = db.Exec(s.spell(statement), args...)
	}
	if err != nil {
		t.Fatal(statement, err)
	}
}

// forecastOf returns the grain for each "write read" that is not spared.
func forecastOf(trials []*trial) map[string]string {
	names, grains := map[int]string{}, map[string]string{}
	for _, t := range trials {
		names[t.Line] = nameOf(t.Statement)
	}
	for _, t := range trials {
		for _, d := range t.Drops {
			for _, line := range d.Lines {
				grains[nameOf(t.Statement)+" "+names[line]] = d.By
			}
		}
	}
	return grains
}

// check has each write, with key 1, come between two rounds of all reads with keys 1 and 2.
func (s shop) check(t *testing.T, source string, grains map[string]string) {
	t.Helper()
	db, err := sql.Open("freshsql", source)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	cache, err := freshsql.From(db)
	if err != nil {
		t.Fatal(err)
	}
	hits := func(read string, key int) bool {
		before := cache.Stats().Hits
		s.send(t, db, read, key)
		return cache.Stats().Hits > before
	}
	for _, write := range s.writes {
		for _, read := range s.reads {
			s.send(t, db, read, 1)
			if s.send(t, db, read, 2); !hits(read, 2) {
				t.Fatalf("%s does not hit", read)
			}
		}
		s.send(t, db, write, 1)
		for _, read := range s.reads {
			pair := nameOf(write) + " " + nameOf(read)
			other := hits(read, 2)
			same := other
			if strings.Contains(read, "$1") {
				same = hits(read, 1)
			}
			// A new row may be unlike both keys.
			right := map[string]bool{"": same && other, "row": other && (!same || strings.HasPrefix(write, "insert"))}
			if ok, fine := right[grains[pair]]; fine && !ok || !fine && (same || other) {
				t.Errorf("%s: the forecast is %q, but the same key hit: %t, and another: %t", pair, grains[pair], same, other)
			}
		}
	}
}

func TestTryForecastsFromPgStatStatements(t *testing.T) {
	target := testdb.StartPostgres(t, "shared_preload_libraries=pg_stat_statements").NewDatabase(t, "pgx")
	db, s := target.Open(t), newShop("postgres")
	testdb.Exec(t, db, append(s.schema, "create extension pg_stat_statements", "select pg_stat_statements_reset()")...)
	for i, statement := range slices.Concat(s.writes, s.reads) {
		for range i + 1 {
			s.send(t, db, statement, 1)
		}
	}
	psql, err := testdb.Program("psql")
	if err != nil {
		t.Fatal(err)
	}
	export, err := exec.CommandContext(t.Context(), psql, "-X", "--csv", "-c", "select * from pg_stat_statements", target.DSN).Output()
	if err != nil {
		t.Fatal(err)
	}
	const state = "select (select sum(balance) from accounts) || ' ' || (select count(*) || ' ' || sum(total) from orders)"
	before, file := valueOf(t, db, state), tempFile(t, "statements.csv", string(export))
	trials := tryJSON(t, target.With(""), file)
	if after := valueOf(t, db, state); after != before {
		t.Errorf("try turned %s into %s", before, after)
	}
	if i := slices.IndexFunc(trials, func(t *trial) bool { return nameOf(t.Statement) == "discount" }); i < 0 || trials[i].Calls != 3 {
		t.Errorf("the third write lacks its calls:\n%s", export)
	}
	succeeds(t, "cannot count the writes of an EXCEPTION block", "try", target.With(""), file)
	grains := forecastOf(trials)
	s.check(t, target.With(""), grains)
	for pair, want := range map[string]string{
		"pay name": "", "pay balance": "row", "pay sum": "column", "pay all": "table", "pay notes": "", "pay aged": "", "new join": "row",
		"newkey day": "row", "discount view": "table", "call name": "everything", "call aged": "", "ddl aged": "everything",
	} {
		if grains[pair] != want {
			t.Errorf("%s: the forecast is %q, want %q", pair, grains[pair], want)
		}
	}
}

func TestTryForecastsFromOtherFiles(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		s := newShop(target.Engine)
		testdb.Exec(t, target.Open(t), s.schema...)
		var script, export strings.Builder
		rows := [][]string{{"Query"}}
		for _, statement := range slices.Concat(s.reads, s.writes) {
			rows = append(rows, []string{s.spell(statement)})
			fmt.Fprintln(&script, s.spell(statement)+";")
		}
		if err := csv.NewWriter(&export).WriteAll(rows); err != nil {
			t.Fatal(err)
		}
		under := func(watch, text string) {
			t.Run(watch, func(t *testing.T) {
				source := target.With("cache_watch=" + watch)
				s.check(t, source, forecastOf(tryJSON(t, source, tempFile(t, "shop.txt", text))))
			})
		}
		if under("self", export.String()); target.Engine == "sqlite" {
			under("database", script.String())
		}
		succeeds(t, "installed", "install", "triggers", target.With(""), "--all")
		under("triggers", script.String())
	}, "pq", "mysql", "sqlite")
}

func TestTryForecastsWhatTheBinaryLogCannotCount(t *testing.T) {
	target, s := testdb.MySQL(t), newShop("mysql")
	// Each changes one row, so that no audit drops results by the clock.
	s.writes = []string{s.writes[0], "replace /*replace*/ into notes values ($1, 'a')"}
	testdb.Exec(t, target.Open(t), s.schema...)
	script := s.spell(strings.Join(slices.Concat(s.reads, s.writes), ";\n"))
	grains := forecastOf(tryJSON(t, target.With(""), tempFile(t, "shop.sql", script)))
	if s.check(t, target.With(""), grains); grains["replace name"] != "everything" {
		t.Errorf("the forecast is %v", grains)
	}
}

func TestTryAllowsForTheConstantsThatAnExportLacks(t *testing.T) {
	target := testdb.Postgres(t)
	testdb.Exec(t, target.Open(t), newShop("postgres").schema...)
	trials := tries(t, target.With(""), `query
		select $1
		select total from orders where placed > now() - interval $1
		select total from orders where account = current_setting($1)::int
		<insufficient privilege>`, []string{"health check", "clock", "do not fix", "not a statement"})
	if !strings.Contains(trials[1].Remedy, "with values") || trials[2].Remedy != trials[1].Remedy {
		t.Errorf("the remedies are %q and %q", trials[1].Remedy, trials[2].Remedy)
	}
}

func TestTryWeighsByCalls(t *testing.T) {
	target := testdb.SQLite(t)
	testdb.Exec(t, target.Open(t), newShop("sqlite").schema...)
	output := succeeds(t, "", "try", "--top=3", target.With(""), tempFile(t, "a.csv", `Calls;Query
5;delete from notes
1.000;select name from accounts where id = ?
3.000;select sum(balance) from accounts where balance > ?
1.000;select random(), name from accounts where id = ?
900;update accounts set name = ? where id = ?
20;update accounts set balance = balance * 2
1;<insufficient privilege>
`))
	want := `LINE CALLS STATEMENT TABLES RESULT
4 3,000 select sum(balance) from accounts whe... accounts cacheable; not run: its placeholders have no values
3 1,000 select name from accounts where id = ? accounts cacheable; not run: its placeholders have no values
5 1,000 select random(), name from accounts w... accounts not run or cached: it uses a value that its arguments and tables do not fix (random)
... and 4 more statements: --top 0 lists all.

2 of 3 reads can be cached, with 80% of the reads' calls.

READS CALLS THEIR LINES REMEDY
1 1,000 5 pass the value as an argument; list a function that depends on its arguments alone in cache_functions

2 of 3 writes would drop results, when sent through the same *sql.DB.

LINE CALLS WRITE DROPS BY READS SHARE THEIR LINES
7 20 update accounts set balance = balance * 2 column 1 75% 4
6 900 update accounts set name = ? where id = ? row 1 25% 3
`
	if !strings.HasPrefix(regexp.MustCompile(" +").ReplaceAllString(output, " "), want) {
		t.Error(output)
	}
}

func TestTryStaysShortWithManyStatements(t *testing.T) {
	target := testdb.SQLite(t)
	testdb.Exec(t, target.Open(t), newShop("sqlite").schema...)
	export := []string{"query,calls"}
	for i := range 2500 {
		export = append(export, fmt.Sprintf("select name as n%d from accounts,%[1]d\nupdate accounts set name = '%[1]d',%[1]d", i))
	}
	output := succeeds(t, "2,500 of 2,500 writes", "try", target.With(""), tempFile(t, "a.csv", strings.Join(export, "\n")))
	if strings.Count(output, "\n") > 130 || !strings.Contains(output, "Of the 25 that ran, 25 hit") {
		t.Error(output)
	}
}
