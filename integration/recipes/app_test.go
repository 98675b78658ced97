package recipes

import (
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/freshsql/freshsql"
	"github.com/freshsql/freshsql/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

// A read returns what a library made of a query's rows.
type read[L any] func(L) (any, error)

// A write must change the result of some read.
type write[L any] struct {
	name string
	run  func(L) error
	// dropsAll is set where the results of other tables need not survive.
	dropsAll bool
}

// An app is one library on two pools of one database: the cached pool, and the
// bare one that says what is right.
type app[L any] struct {
	cached, bare L
	db           *sql.DB // the cached pool
	reads        map[string]read[L]
	// other reads a table that no write touches.
	other read[L]
}

// newApp puts a library on the cached pool and on the bare one.
func newApp[L any](t *testing.T, target testdb.Target, open func(*sql.DB) L) app[L] {
	t.Helper()
	params := ""
	if target.Engine == "mysql" {
		params = "cache_watch=self"
	}
	db, err := sql.Open("freshsql", target.With(params))
	check(t, err)
	closeWithTest(t, db)
	return app[L]{cached: open(db), bare: open(target.Open(t)), db: db}
}

// connectorApp opens a connector twice: wrapped, and as it is.
func connectorApp(t *testing.T, wrapped driver.Connector) app[*sql.DB] {
	t.Helper()
	connector, err := freshsql.NewConnector(wrapped, freshsql.Config{})
	check(t, err)
	db, bare := sql.OpenDB(connector), sql.OpenDB(wrapped)
	closeWithTest(t, db)
	closeWithTest(t, bare)
	return app[*sql.DB]{cached: db, bare: bare, db: db}
}

// run shows, for each write in turn, that every read is a hit before it and fresh
// after it, and that the other table's result is kept.
func (a app[L]) run(t *testing.T, writes []write[L]) {
	t.Helper()
	before := a.fill(t)
	for _, w := range writes {
		t.Run(w.name, func(t *testing.T) {
			a.equal(t, "the other table", a.other)
			check(t, w.run(a.cached))
			if w.dropsAll {
				a.settle(t)
			} else {
				a.hit(t, "the other table", a.other)
			}
			after := a.fill(t)
			if maps.Equal(before, after) {
				t.Error("the write changed no result")
			}
			before = after
		})
	}
}

// settle checks the first reads after a change that the watch has yet to explain.
// Their results may be dropped once more when it does.
func (a app[L]) settle(t *testing.T) {
	t.Helper()
	for name, r := range a.reads {
		a.equal(t, name, r)
		a.equal(t, name, r)
	}
}

// fill runs each read twice, and returns the results. The second must be a hit.
func (a app[L]) fill(t *testing.T) map[string]string {
	t.Helper()
	results := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(a.reads)) {
		results[name] = a.equal(t, name, a.reads[name])
		a.hit(t, name, a.reads[name])
	}
	return results
}

// equal returns the result of a read, which both pools must agree on.
func (a app[L]) equal(t *testing.T, name string, r read[L]) string {
	t.Helper()
	got, want := r.spell(t, name, a.cached), r.spell(t, name, a.bare)
	if got != want {
		t.Errorf("%s:\ncached %s\n  bare %s", name, got, want)
	}
	return got
}

// hit is equal for a read whose every query the cache must answer.
func (a app[L]) hit(t *testing.T, name string, r read[L]) {
	t.Helper()
	before := a.stats(t)
	a.equal(t, name, r)
	after := a.stats(t)
	if after.Hits == before.Hits || after.Misses+after.Bypasses != before.Misses+before.Bypasses {
		t.Errorf("%s: want only hits, got %d, misses %v and bypasses %v", name, after.Hits-before.Hits,
			risen(before.MissesByReason, after.MissesByReason), risen(before.BypassesByReason, after.BypassesByReason))
	}
}

// neverHit is equal for a read that must reach the database each time.
func (a app[L]) neverHit(t *testing.T, name string, r read[L]) {
	t.Helper()
	before := a.stats(t).Hits
	a.equal(t, name, r)
	a.equal(t, name, r)
	if a.stats(t).Hits != before {
		t.Errorf("%s was a hit", name)
	}
}

func (a app[L]) stats(t *testing.T) freshsql.Stats {
	t.Helper()
	cache, err := freshsql.From(a.db)
	check(t, err)
	return cache.Stats()
}

func (r read[L]) spell(t *testing.T, name string, library L) string {
	t.Helper()
	result, err := r(library)
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	text, err := json.Marshal(result)
	check(t, err)
	return string(text)
}

func risen(before, after map[string]int64) []string {
	var reasons []string
	for reason, count := range after {
		if count > before[reason] {
			reasons = append(reasons, reason)
		}
	}
	return reasons
}

// into makes a read of a call that fills in a T.
func into[T, L any](fill func(L, *T) error) read[L] {
	return func(library L) (any, error) {
		result := new(T)
		return result, fill(library, result)
	}
}

// rendered makes a read of a query, with its Go types and column metadata.
func rendered(query string) read[*sql.DB] {
	return func(db *sql.DB) (any, error) { return testdb.Render(db.Query(query)) }
}

// createShop makes the tables of the recipes whose library does not make its own.
func createShop(t *testing.T, target testdb.Target) {
	t.Helper()
	key := map[string]string{"postgres": "serial", "mysql": "integer auto_increment", "sqlite": "integer"}[target.Engine]
	testdb.Exec(t, target.Open(t),
		fmt.Sprintf("create table authors (id %s primary key, name varchar(50) not null unique, bio text)", key),
		fmt.Sprintf(`create table books (id %s primary key, author_id integer not null, title varchar(50) not null,
			foreign key (author_id) references authors (id) on delete cascade)`, key),
		"create table countries (code varchar(2) primary key)",
		"insert into authors (name) values ('Austen'), ('Borges')",
		"insert into books (author_id, title) values (1, 'Emma'), (2, 'Ficciones')",
		"insert into countries values ('AR'), ('GB')")
}

func closeWithTest(t *testing.T, db *sql.DB) {
	t.Cleanup(func() { check(t, db.Close()) })
}

var check = testdb.Check

func errOf[T any](_ T, err error) error { return err }
