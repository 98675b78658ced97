package main

import (
	"database/sql"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/freshsql/freshsql/internal/testdb"
)

func tempFile(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func tryJSON(t *testing.T, source, file string) (trials []*trial) {
	t.Helper()
	var stdout, stderr strings.Builder
	code := run(t.Context(), []string{"try", "--json", source, file}, &stdout, &stderr)
	if err := json.Unmarshal([]byte(stdout.String()), &trials); err != nil || code != 0 {
		t.Fatalf("exit code %d, %v\n%s%s", code, err, &stderr, &stdout)
	}
	return trials
}

// tries requires each statement's result to hold the given words, and returns the trials.
func tries(t *testing.T, source, script string, want []string) []*trial {
	t.Helper()
	trials := tryJSON(t, source, tempFile(t, "queries.sql", script))
	if len(trials) != len(want) {
		t.Fatalf("%d trials, want %d", len(trials), len(want))
	}
	for i, got := range trials {
		if !strings.Contains(got.result(), want[i]) || got.Equal == "no" {
			t.Errorf("%s: %q and equal %q, want %q", got.Statement, got.result(), got.Equal, want[i])
		}
	}
	return trials
}

func TestTryMusicStore(t *testing.T) {
	script, err := os.ReadFile("testdata/chinook.sql")
	if err != nil {
		t.Fatal(err)
	}
	want := []string{
		"hit", "hit", "hit", "hit", "hit", "hit", "hit", "hit", "hit", "not cached: it reads the clock",
		"hit", "asked to bypass", "health check", "not run", "placeholders", "not run", "not run", "catalog lacks", "failed: ", "hit",
	}
	testdb.EachMusicStore(t, func(t *testing.T, target testdb.Target) {
		text := "\ufeff" + strings.ReplaceAll(string(script), "\n", "\r\n")
		if target.Engine == "postgres" {
			text = strings.ReplaceAll(regexp.MustCompile(`([a-z])([A-Z])`).ReplaceAllString(text, "${1}_$2"), "?", "$1")
		}
		trials := tries(t, target.With(""), text, want)
		if first := trials[0]; first.Line != 2 || first.Rows != 25 || first.Equal != "yes" || first.Bare <= 0 || first.Cached <= 0 {
			t.Errorf("the first trial is %+v", first)
		}
	})
}

func TestTryNeverWrites(t *testing.T) {
	target := testdb.Postgres(t)
	db := target.Open(t)
	testdb.Exec(t, db, "create table t (v int)", "create sequence s",
		"create function add() returns int language sql as 'insert into t values (1) returning v'",
		"create function sly() returns int language plpgsql as $$ begin execute 'insert into t values (1)'; return 1; end $$")
	tries(t, target.With("cache_functions=sly"), `\timing on
		insert into t values (1); with w as (insert into t values (1) returning v) select * from w; select add();
		select now(), nextval('s'); select pg_advisory_lock(1); select * from t for update; select 1 into u;
		explain analyze insert into t values (1); Call SAPurgeAllCache();; select sly()`,
		[]string{"not run", "not run", "not run", "not run", "not run", "not run", "not run", "not run", "not run", "read-only"})
	tries(t, target.With(""), "query,calls\nselect 1; insert into t values (1),1\ninsert into t values (1),1\nselect add(),1", []string{"not run", "not run", "not run"})
	if got := valueOf(t, db, "select (select count(*) from t) || ' ' || is_called from s"); got != "0 false" {
		t.Errorf("rows and use of the sequence: %s", got)
	}
}

func TestTryGoesOnAndShowsProgress(t *testing.T) {
	defer func(interval time.Duration) { progressInterval = interval }(progressInterval)
	progressInterval = 10 * time.Millisecond
	target := testdb.SQLite(t)
	testdb.Exec(t, target.Open(t), "create table t (v)", "insert into t values (zeroblob(9000))")
	file := tempFile(t, "queries.sql", "with recursive c(x) as (select 1 union all select x from c) select count(*) from c; select v from t")
	output := succeeds(t, "running statement 1 of 2", "try", "--timeout=300ms", target.With("cache_max_result=4KiB"), file)
	for _, want := range []string{"no result within --timeout", "no hit: its result is larger", " raise cache_max_result"} {
		if !strings.Contains(output, want) {
			t.Errorf("no %q in\n%s", want, output)
		}
	}
	tries(t, target.With(""), "-- old line ends\rselect count(*) from t;\rselect\u00a0v from t", []string{"hit", "no-break space"})
	fails(t, "holds no statement", "try", target.With(""), tempFile(t, "queries.sql", "-- nothing"))
}

func TestTryTakesOnlyUTF8(t *testing.T) {
	target := testdb.SQLite(t)
	testdb.Exec(t, target.Open(t), "create table t (city)", "insert into t values ('Zürich')")
	if got := tries(t, target.With(""), "\ufeff-- a\r\nselect * from t where city = 'Zürich'\r\n", []string{"hit"})[0]; got.Rows != 1 || got.Line != 2 {
		t.Errorf("the trial is %+v", got)
	}
	const latin = "select 1;\r\nselect * from t where city = 'Z\xfcrich'"
	fails(t, "a.sql: line 2 is not UTF-8", "try", target.With(""), tempFile(t, "a.sql", latin))
	fails(t, "SQL: line 2 is not UTF-8", "explain", target.With(""), latin)
}

func TestTryTakesEachClientsScripts(t *testing.T) {
	scripts := map[string]string{
		"postgres": "\\timing\nselect n from sales \\gx\nselect count(*) as n from sales \\gset\nselect max(n) from sales",
		"mysql":    "warnings\nselect n from sales\\G\nDELIMITER //\nselect count(*) from sales//\nselect max(n) from sales",
		"sqlite":   ".mode column\nselect n from sales;\n.headers on\nselect count(*) from sales\ngo\nselect max(n) from sales",
	}
	eachDatabase(t, "", func(t *testing.T, target testdb.Target, _ *sql.DB) {
		tries(t, target.With(""), scripts[target.Engine], []string{"hit", "hit", "hit"})
	})
}

func TestExplainSaysWhyTheDefaultWatchCannotWork(t *testing.T) {
	target := testdb.MySQL(t)
	user := target.Database + "_reader"
	testdb.Exec(t, target.Open(t), "create table t (n int)", "create user "+user+"@'127.0.0.1'", "grant all on "+target.Database+".* to "+user+"@'127.0.0.1'")
	succeeds(t, "since the user needs GRANT REPLICATION CLIENT", "explain", target.As(user).With(""), "select n from t")
}

func TestExplainCommand(t *testing.T) {
	eachDatabase(t, "", func(t *testing.T, target testdb.Target, db *sql.DB) {
		output := succeeds(t, "sales, watched by", "explain", "select n / 2 from sales where n = 1")
		if strings.Contains(output, "assuming cache_watch=self") {
			t.Error(output)
		}
		succeeds(t, `"invalidates"`, "explain", target.With(""), "insert into sales values (1)", "--json")
		if valueOf(t, db, "select count(*) from sales") != "0" {
			t.Error("the statement ran")
		}
		alias := map[string]string{"postgres": "postgresql", "mysql": "mariadb", "sqlite": "sqlite3"}[target.Engine]
		succeeds(t, "sales, watched by", "explain", target.With("cache_dialect="+alias), "select n from sales")
		fails(t, "as one argument", "explain", "select", "n", "from", "sales")
	})
}
