package main

import (
	"database/sql"
	"os"
	"os/exec"
	"regexp"
	"testing"

	"github.com/freshsql/freshsql"
	"github.com/freshsql/freshsql/internal/testdb"
)

const salesTotal = "select sum(n) from sales"

// A fleet is two caches, and the load job's connection to their database.
type fleet struct {
	t       *testing.T
	job     *sql.DB
	servers [2]*sql.DB
}

func newFleet(t *testing.T, target testdb.Target, params string) *fleet {
	f := &fleet{t: t, job: target.Open(t)}
	cached := testdb.Target{Driver: "freshsql", DSN: target.With(params)}
	for i := range f.servers {
		f.servers[i] = cached.Open(t)
	}
	return f
}

// expect requires a total from both caches, the second time as a hit.
func (f *fleet) expect(want string) {
	f.t.Helper()
	for _, db := range f.servers {
		cache, err := freshsql.From(db)
		if err != nil {
			f.t.Fatal(err)
		}
		first := valueOf(f.t, db, salesTotal)
		hits := cache.Stats().Hits
		if second := valueOf(f.t, db, salesTotal); first != want || second != want || cache.Stats().Hits == hits {
			f.t.Fatalf("got %s and %s, want %s and a hit: %+v", first, second, want, cache.Stats())
		}
	}
}

// load requires that a write shows after the signal and, if there is one, not before.
func (f *fleet) load(signal func()) {
	f.t.Helper()
	old := valueOf(f.t, f.job, salesTotal)
	f.expect(old)
	testdb.Exec(f.t, f.job, "insert into sales values (1)")
	if signal != nil {
		f.expect(old)
		signal()
	}
	f.expect(valueOf(f.t, f.job, salesTotal))
}

func TestCommandProcessInvalidatesTwoCaches(t *testing.T) {
	binary, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv(runMainVariable, "1")
	t.Setenv("GORACE", "atexit_sleep_ms=0") // or each process waits a second at its end
	eachDatabase(t, "", func(t *testing.T, target testdb.Target, db *sql.DB) {
		command := func(args ...string) func() {
			return func() {
				if output, err := exec.CommandContext(t.Context(), binary, args...).CombinedOutput(); err != nil {
					t.Fatalf("%q: %v: %s", args, err, output)
				}
			}
		}
		testdb.Exec(t, db, "insert into sales values (1)")
		command("install", "etl")()
		command("stamp")()
		newFleet(t, target, "cache_watch=etl").load(command("stamp"))

		command("install", "events")()
		f := newFleet(t, target, "cache_watch=events")
		f.load(command("purge", "SALES"))
		f.load(command("purge", "--all"))

		command("install", "triggers", "sales")()
		newFleet(t, target, "cache_watch=triggers").load(nil)
	})
}

func TestDocumentedSignals(t *testing.T) {
	page, err := os.ReadFile("../../docs/guide.md")
	if err != nil {
		t.Fatal(err)
	}
	eachDatabase(t, "", func(t *testing.T, target testdb.Target, db *sql.DB) {
		testdb.Exec(t, db, "insert into sales values (1)")
		succeeds(t, "installed", "install", "etl")
		succeeds(t, "stamped", "stamp")
		succeeds(t, "installed", "install", "events")
		for watch, pattern := range map[string]string{
			"etl":    `(?im)^(update etl_timestamp .*); +-- ` + target.Engine,
			"events": `(?m)^(insert into uet .*);`,
		} {
			statements := regexp.MustCompile(pattern).FindAllStringSubmatch(string(page), -1)
			if len(statements) == 0 {
				t.Fatalf("the page has no SQL for %s", watch)
			}
			f := newFleet(t, target, "cache_watch="+watch)
			for _, statement := range statements {
				f.load(func() { testdb.Exec(t, db, statement[1]) })
			}
		}
	})
}
