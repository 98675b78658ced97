package main

import (
	"database/sql"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/freshsql/freshsql/internal/testdb"
)

// runMainVariable makes the test binary act as the command, which saves building that.
const runMainVariable = "FRESHSQL_TEST_RUN_MAIN"

func TestMain(m *testing.M) {
	if os.Getenv(runMainVariable) != "" {
		main()
	}
	testdb.Main(m)
}

func invoke(t *testing.T, wantCode int, want string, args ...string) string {
	t.Helper()
	var output strings.Builder
	if code := run(t.Context(), args, &output, &output); code != wantCode || !strings.Contains(output.String(), want) {
		t.Fatalf("%q exited with %d and said %q, want %d and %q", args, code, output.String(), wantCode, want)
	}
	return output.String()
}

func succeeds(t *testing.T, want string, args ...string) string {
	t.Helper()
	return invoke(t, 0, want, args...)
}

func fails(t *testing.T, want string, args ...string) string {
	t.Helper()
	return invoke(t, 1, want, args...)
}

func valueOf(t *testing.T, db *sql.DB, query string) (value string) {
	t.Helper()
	if err := db.QueryRow(query).Scan(&value); err != nil {
		t.Fatal(err)
	}
	return value
}

func eachDatabase(t *testing.T, params string, body func(t *testing.T, target testdb.Target, db *sql.DB)) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		t.Setenv(dsnVariable, target.With(params))
		db := target.Open(t)
		testdb.Exec(t, db, "create table sales (n int)")
		body(t, target, db)
	})
}

func TestStamp(t *testing.T) {
	eachDatabase(t, "cache_watch=etl&cache_size=1GiB", func(t *testing.T, target testdb.Target, db *sql.DB) {
		fails(t, "freshsql install etl", "stamp")
		succeeds(t, "installed", "install", "etl")
		succeeds(t, "nothing to change", "install", "etl")
		succeeds(t, "stamped", "stamp")
		first := valueOf(t, db, "select etl_timestamp from etl_timestamp")
		succeeds(t, "stamped", "stamp", target.With("cache_dialect=generic"))
		if valueOf(t, db, "select etl_timestamp from etl_timestamp") == first {
			t.Error("the second stamp changed nothing")
		}
		fails(t, "--etl-table", "stamp", target.With("cache_etl_query=select+max(run)+from+loads"))
		fails(t, `"loads" does not exist`, "stamp", target.With("cache_etl_query=select+etl_timestamp+from+loads"))
		succeeds(t, "dropped", "uninstall", "etl")
		succeeds(t, "nothing to change", "uninstall", "etl")
	})
}

func TestPurgeAndPrune(t *testing.T) {
	eachDatabase(t, "cache_watch=events&cache_event_table=changes", func(t *testing.T, _ testdb.Target, db *sql.DB) {
		fails(t, "freshsql install events", "purge", "sales")
		succeeds(t, "installed", "install", "events")
		succeeds(t, "nothing to change", "install", "events")
		fails(t, `"sails" does not exist`, "purge", "sales", "sails")
		succeeds(t, ".sales", "purge", " SALES")
		succeeds(t, ".sales", "purge", `"sales"`)
		succeeds(t, "*", "purge", "--all")
		succeeds(t, "rows deleted: 1", "prune")
		succeeds(t, "rows deleted: 0", "prune")
		if n := valueOf(t, db, "select count(distinct TableName) from changes where TableName in ('sales', '*')"); n != "2" {
			t.Errorf("%s names are left, want 2", n)
		}
		succeeds(t, "dropped", "uninstall", "events")
	})
}

func TestUninstallKeepsTheUsersTable(t *testing.T) {
	eachDatabase(t, "", func(t *testing.T, _ testdb.Target, db *sql.DB) {
		testdb.Exec(t, db, "create table etl_timestamp (etl_timestamp date)")
		succeeds(t, "nothing to change", "install", "etl")
		fails(t, "--force", "uninstall", "etl")
		fails(t, "not installed by freshsql", "uninstall", "events", "--event-table", "sales")
		valueOf(t, db, "select count(*) from sales, etl_timestamp")
		succeeds(t, "dropped", "uninstall", "etl", "--force")
	})
}

func TestTriggers(t *testing.T) {
	eachDatabase(t, "", func(t *testing.T, _ testdb.Target, db *sql.DB) {
		testdb.Exec(t, db, "create view report as select * from sales")
		fails(t, "no table can have triggers", "install", "triggers", "report")
		succeeds(t, "nothing to change", "uninstall", "triggers")
		succeeds(t, ".report: it is not an ordinary", "install", "triggers", "Sales", "report")
		succeeds(t, "nothing to change", "install", "triggers", "sales")
		succeeds(t, "removed", "uninstall", "triggers", "sales")
		succeeds(t, "nothing to change", "uninstall", "triggers", "sales")
		succeeds(t, "removed", "uninstall", "triggers")
		testdb.Exec(t, db, "insert into sales values (1)")
	})
}

func TestTriggersOnAllTables(t *testing.T) {
	eachDatabase(t, "", func(t *testing.T, target testdb.Target, db *sql.DB) {
		testdb.Exec(t, db, "create table stock (n int)", map[string]string{"postgres": "create unlogged table notes (n int)",
			"mysql": "create table notes (n int) engine = MyISAM", "sqlite": "create virtual table notes using fts5(n)"}[target.Engine])
		if out := succeeds(t, ".notes: it is", "install", "triggers", "--all"); strings.Count(out, "skipped") != 1 {
			t.Errorf("more was skipped than notes: %s", out)
		}
		succeeds(t, "nothing to change", "install", "triggers", "sales", "stock")
		succeeds(t, "nothing to change", "install", "triggers", "--all")
		testdb.Exec(t, db, "insert into notes values (1)", "drop table sales", "drop table stock")
		fails(t, "no table can have triggers", "install", "triggers", "--all")
	})
}

func TestPrintedSQLInstalls(t *testing.T) {
	eachDatabase(t, "", func(t *testing.T, target testdb.Target, db *sql.DB) {
		for _, what := range [][]string{{"etl"}, {"events"}, {"triggers", "sales"}} {
			args := append([]string{"install", "--print"}, what...)
			script := succeeds(t, "create table", args...)
			if again := succeeds(t, "", args...); again != script {
				t.Fatalf("printing changed the database: %s", again)
			}
			for range 2 {
				runScript(t, target, db, script)
			}
			succeeds(t, "-- nothing to change", args...)
			runScript(t, target, db, succeeds(t, "drop", "uninstall", what[0], "--print"))
			succeeds(t, script, args...)
		}
	})
}

func runScript(t *testing.T, target testdb.Target, db *sql.DB, script string) {
	t.Helper()
	if target.Engine != "mysql" {
		testdb.Exec(t, db, script)
		return
	}
	client := exec.Command(testdb.MySQLClient(), "--no-defaults", "-uroot", "-h127.0.0.1", "-P"+target.Server.Port, target.Database)
	client.Stdin = strings.NewReader(script)
	if output, err := client.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
}

func TestMistypedSQLitePath(t *testing.T) {
	dir := t.TempDir()
	for _, source := range []string{dir + "/shpo.db", "file:" + dir + "/shpo.db?_pragma=journal_mode(wal)", "file://" + dir + "/sh%20op.db"} {
		fails(t, "no SQLite database", "install", "etl", source)
	}
	if files, _ := os.ReadDir(dir); len(files) > 0 {
		t.Errorf("made %v", files)
	}
	if err := os.WriteFile(filepath.Join(dir, "sh op.db"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	succeeds(t, "installed", "install", "etl", "file://"+dir+"/sh%20op.db")
	t.Chdir(dir)
	succeeds(t, "stamped", "stamp", "sh op.db")
}

func TestUsage(t *testing.T) {
	t.Setenv(dsnVariable, "")
	succeeds(t, "Examples:", "help", "install", "triggers")
	fails(t, dsnVariable, "stamp")
	fails(t, "purge", "prge")
	fails(t, "etl, events or triggers", "install", "trigers")
	t.Setenv(dsnVariable, testdb.SQLite(t).DSN)
	fails(t, dsnVariable, "stamp", "--dsn", "")
	fails(t, "either tables or --all", "purge")
	fails(t, "either tables or --all", "purge", "--all", "sales")
	fails(t, "either tables or --all", "install", "triggers")
	fails(t, "either tables or --all", "install", "triggers", "--all", "sales")
	fails(t, "no argument", "prune", "sales")
}

func TestNoPasswordInMessages(t *testing.T) {
	t.Setenv(dsnVariable, testdb.SQLite(t).DSN)
	// This server hangs up on everybody.
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			conn.Close()
		}
	}()
	addr := listener.Addr().String()
	_, port, _ := net.SplitHostPort(addr)
	for _, source := range []string{
		"postgres://app:hunter2@" + addr + "/shop",
		"postgres://app:hunter2%zz@" + addr + "/shop",
		"postgres://app:hunter2%zz@" + addr + "/shop?cache_driver=pgx",
		"postgres://" + addr + "/hunter2?password=hunter2&cache_driver=pgx",
		"host=127.0.0.1 port=" + port + " password=a hunter2 cache_driver=pgx",
		"app:hunter2@tcp(" + addr + ")/shop",
		"app:hunter2@tcp(" + addr + ")/shop?cache_driver=sqlite",
	} {
		for _, args := range [][]string{{"stamp", source}, {"stamp", "--dsn", source}, {source, "stamp"}, {"stamp", "-dsn=" + source},
			{"purge", "sales", source}, {"install", source}, {"help", source}, {"purge", "--all=" + source}} {
			if output := fails(t, "freshsql: ", args...); strings.Contains(output, "hunter2") {
				t.Errorf("%q said %q", args, output)
			}
		}
	}
}

func TestOperatorsMistakes(t *testing.T) {
	eachDatabase(t, "cache_watch=events", func(t *testing.T, target testdb.Target, _ *sql.DB) {
		succeeds(t, "installed", "install", "events")
		succeeds(t, "purged *", "purge", "*")
		succeeds(t, "does not list events", "purge", target.With("cache_watch=etl&cache_etl_tables=sales&cache_tables=sales"), "sales")
		fails(t, "did you mean cache_event_table?", "purge", target.With("cache_event_tabel=changes"), "sales")
		fails(t, "no column etl_timestamp", "install", "etl", "--etl-table", "sales")
		succeeds(t, "nothing to change", "uninstall", "triggers")
	})
	for source, want := range map[string]string{
		"sqlite:shop.db": "file:shop.db", "jdbc:postgresql://db/shop": "JDBC", "'postgres://db/shop'": "space or a quote",
		"app:pw@db:3306/shop": "@tcp(host", "app:pw@tcp(db:3306)": "@tcp(host", "mariadb://db/shop": "takes no URL",
	} {
		fails(t, want, "stamp", "--dsn", source)
	}
}
