package watches

import (
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/freshsql/freshsql"
	"github.com/freshsql/freshsql/internal/rig"
	"github.com/freshsql/freshsql/internal/testdb"
	"github.com/freshsql/freshsql/internal/tuning"
)

// eachLog runs body on a server of its own, with GTIDs and, on MySQL, without.
func eachLog(t *testing.T, body func(t *testing.T, server *testdb.Server, counts bool)) {
	t.Run("gtids", func(t *testing.T) { body(t, testdb.StartMySQL(t, testdb.GTIDs()...), true) })
	if !testdb.IsMariaDB() {
		t.Run("offsets", func(t *testing.T) { body(t, testdb.StartMySQL(t), false) })
	}
}

// skipAhead lets the test move the cache's clock.
func skipAhead(t *testing.T) func(time.Duration) {
	var skipped atomic.Int64
	before := tuning.Clock.Swap(new(func(elapsed time.Duration) time.Duration { return elapsed + time.Duration(skipped.Load()) }))
	t.Cleanup(func() { tuning.Clock.Store(before) })
	return func(d time.Duration) { skipped.Add(int64(d)) }
}

func TestBinaryLog(t *testing.T) {
	eachLog(t, func(t *testing.T, server *testdb.Server, counts bool) {
		for name, test := range map[string]func(*testing.T, testdb.Target, bool){
			"outside writes": logShowsOutsideWrites, "own writes": logSparesOwnWrites, "own writes that are not logged": logCountsOnlyLoggedWrites,
			"stalled commits": logWaitsForStalledCommits, "unlogged writes": logAuditsUnloggedWrites, "rights": logNeedsARight,
			"reset": logSurvivesAReset, "restart": logSurvivesARestart,
		} {
			t.Run(name, func(t *testing.T) { test(t, server.NewDatabase(t, "mysql"), counts) })
		}
	})
}

func logShowsOutsideWrites(t *testing.T, target testdb.Target, _ bool) {
	r := rig.New(t, target, "", "create table loose (n int) engine myisam", "create table n like t")
	other := r.Pin(r.Out)
	for _, steps := range [][]string{
		{"update t set v = v + 1"}, {"begin", "update t set v = v + 1", "commit"},
		{"xa start 'x'", "update t set v = v + 1", "xa end 'x'", "xa prepare 'x'", "xa commit 'x'"},
		{"flush binary logs", "delete from t where id = 1"}, {"rename table t to o, n to t"}, {"insert into t values (5, 5)"}, {"truncate t"},
	} {
		r.Warm(sumT)
		for _, step := range steps {
			r.Exec(other, step)
			r.Fresh(sumT)
			r.Fresh(sumT)
		}
	}
	r.Live(r.App, "select count(*) from loose")
}

func logSparesOwnWrites(t *testing.T, target testdb.Target, counts bool) {
	skip := skipAhead(t)
	r := rig.New(t, target, "")
	app := r.Pin(r.App)
	for _, steps := range [][]string{
		{"update u set w = w + 1"}, {"insert into u values (2, 0)"}, {"begin", "delete from u where id = 2", "commit"},
	} {
		r.Warm(sumT)
		r.Exec(app, steps...)
		if hit := r.Fresh(sumT); counts && !hit {
			t.Errorf("%q dropped another table's result", steps)
		}
	}
	// Nor does the audit mind an own write of one row, or a server that is only cleaning up.
	skip(5 * time.Second)
	r.Warm(sumT)
	r.Exec(app, "update u set w = w + 1")
	r.Warm(sumT)
	r.Until("a result outlives an audit", func() bool {
		r.Warm(sumT)
		time.Sleep(110 * time.Millisecond) // InnoDB keeps its list of transactions for so long
		if counts {
			r.Exec(app, "update u set w = w + 1")
		}
		skip(5 * time.Second)
		return r.Fresh(sumT)
	})
}

// Each of these reports a row. To count it as a commit would hide the outside one.
func logCountsOnlyLoggedWrites(t *testing.T, target testdb.Target, _ bool) {
	rig.Seed(t, target)
	for _, c := range []struct {
		params string
		steps  []string
	}{
		{"clientFoundRows=true", []string{"update u set w = w"}},
		{"", []string{"replace into u values (1, 100)"}},
		{"", []string{"set sql_log_bin = 0", "insert into u values (2, 0)"}},
		{"", []string{"set autocommit = 0", "insert into u values (3, 0)"}},
		{"", []string{"begin", "savepoint a", "insert into u values (4, 0)", "rollback to a", "commit"}},
		{"", []string{"begin", "insert into u values (5, 0)", "rollback"}},
		{"", []string{"begin", "insert into u values (6, 0)", "begin", "commit"}},
		{"", []string{"create temporary table u (n int)", "select 1", "insert into u values (1)"}},
		{"", []string{"/*M! insert into u values (1, 100) on duplicate key update w = w returning id */"}},
	} {
		t.Run(strings.Join(c.steps, "; "), func(t *testing.T) {
			r := rig.Open(t, target, "binlog_format=ROW&"+c.params, nil) // or a statement is logged whatever it did
			app, last := r.Pin(r.App), len(c.steps)-1
			r.Warm(sumT)
			r.Agree(app, r.Out, sumT) // the connection is now known
			r.Exec(app, c.steps[:last]...)
			r.Warm(sumT)
			if write, isQuery := strings.CutPrefix(c.steps[last], "/*M! "); !isQuery {
				r.Exec(app, write)
			} else if testdb.IsMariaDB() {
				r.Read(app, strings.TrimSuffix(write, " */"))
			}
			r.Exec(r.Out, "update t set v = v + 1")
			r.Fresh(sumT)
		})
	}
}

// The commit waits between the log and InnoDB, for a replica that does not exist.
func logWaitsForStalledCommits(t *testing.T, target testdb.Target, _ bool) {
	r := rig.New(t, target, "")
	prefix := "rpl_semi_sync_master_"
	if !testdb.IsMariaDB() {
		prefix = "rpl_semi_sync_source_"
		r.Exec(r.Out, "install plugin rpl_semi_sync_source soname 'semisync_source.so'")
	}
	for _, point := range []string{"AFTER_SYNC", "AFTER_COMMIT"} {
		r.Warm(sumT)
		r.Exec(r.Out, "set global "+prefix+"wait_point = "+point, "set global "+prefix+"timeout = 600000", "set global "+prefix+"enabled = 1")
		committed := r.Background(func() error { _, err := r.Out.Exec("update t set v = v + 1"); return err })
		r.Until("the commit stalls", func() bool {
			return number(r, r.Out, "select count(*) from information_schema.processlist where state like '%semi-sync%'") > 0
		})
		for range 3 {
			r.Fresh(sumT)
		}
		r.Exec(r.Out, "set global "+prefix+"enabled = 0")
		committed()
		r.Fresh(sumT)
	}
}

func logAuditsUnloggedWrites(t *testing.T, target testdb.Target, _ bool) {
	skip := skipAhead(t)
	rig.Seed(t, target)
	user := target.Database + "_blind"
	testdb.Exec(t, target.Open(t), "create user "+user+"@'127.0.0.1'", "grant all on "+target.Database+".* to "+user+"@'127.0.0.1'",
		"grant replication client on *.* to "+user+"@'127.0.0.1'")
	for _, as := range []testdb.Target{target, target.As(user)} {
		r := rig.Open(t, as, "", nil)
		admin := r.Pin(target.Open(t))
		r.Exec(admin, "set sql_log_bin = 0")
		for _, step := range []string{"update t set v = v + 1 where id = 1", "begin", "update t set v = v + 1", "commit", "truncate t", "insert into t values (1, 1)"} {
			r.Warm(sumT)
			time.Sleep(110 * time.Millisecond) // InnoDB keeps its list of transactions for so long
			number(r, admin, "select count(*) from information_schema.innodb_trx")
			r.Exec(admin, step)
			if strings.HasPrefix(step, "update t set v = v + 1 where") {
				r.Exec(r.App, "update u set w = w + 1")
			}
			skip(5 * time.Second)
			r.Fresh(sumT)
		}
	}
}

// refusal returns the error of a pool's first connection.
func refusal(t *testing.T, target testdb.Target) string {
	t.Helper()
	db, err := sql.Open("freshsql", target.With(""))
	must(t, err)
	defer db.Close()
	message := fmt.Sprint(db.Ping())
	if !strings.Contains(message, "cache_watch=self") || !strings.Contains(message, "cache_watch=triggers") || strings.Contains(message, "cache_watch=database") {
		t.Errorf("the other watches are not offered: %s", message)
	}
	return message
}

func logNeedsARight(t *testing.T, target testdb.Target, _ bool) {
	user := target.Database + "_app"
	testdb.Exec(t, target.Open(t), "create user "+user+"@'127.0.0.1'", "grant all on "+target.Database+".* to "+user+"@'127.0.0.1'")
	if message := refusal(t, target.As(user)); !strings.Contains(message, "REPLICATION CLIENT") {
		t.Error(message)
	}
	// This session cannot list the settings, which is no reason to refuse it.
	rig.New(t, target, "sql_select_limit=1").Fresh(sumT)
}

// The log comes back to the very same position.
func logSurvivesAReset(t *testing.T, target testdb.Target, _ bool) {
	r := rig.New(t, target, "")
	reset := "reset master"
	if _, err := r.Out.Exec(reset); err != nil {
		reset = "reset binary logs and gtids"
	}
	for _, commits := range []int{2, 2, 1, 1} {
		r.Exec(r.Out, reset)
		for range commits {
			r.Exec(r.Out, "update t set v = v + 1")
		}
		r.Warm(sumT)
	}
}

// A server that comes back without its log gives no hits, and no errors either.
func logSurvivesARestart(t *testing.T, target testdb.Target, _ bool) {
	r, server := rig.New(t, target, ""), target.Server
	r.App.SetMaxIdleConns(0)
	r.Out.SetMaxIdleConns(0)
	r.Warm(sumT)
	logged := server.Args
	for _, option := range []string{"--binlog-ignore-db=" + target.Database, "--skip-log-bin"} {
		server.Args = slices.Concat(logged, []string{option})
		r.Check(errors.Join(server.Stop(), server.Start()))
		for range 3 {
			r.Exec(r.Out, "update t set v = v + 1")
			r.Live(r.App, sumT)
		}
		want := map[bool]string{true: "log_bin must be ON", false: "binlog-ignore-db"}[option == "--skip-log-bin"]
		if message := refusal(t, target); !strings.Contains(message, want) {
			t.Error(message)
		}
	}
	server.Args = logged
	r.Check(errors.Join(server.Stop(), server.Start()))
	r.RegainsHits(sumT)
}

func TestReplicaThatDoesNotLog(t *testing.T) {
	source := testdb.StartMySQL(t)
	replica := testdb.StartMySQLReplica(t, source, "--log-slave-updates=0").Target("mysql", "")
	if message := refusal(t, replica); !strings.Contains(message, "_updates must be ON") {
		t.Error(message)
	}
	if !testdb.IsMariaDB() {
		return
	}
	// That setting is MariaDB's default, so a server passes for as long as it is no replica.
	target := source.NewDatabase(t, "mysql")
	rig.Seed(t, target)
	admin := replica.Open(t)
	catchUp := func() {
		var position string
		must(t, target.Open(t).QueryRow("select @@gtid_binlog_pos").Scan(&position))
		testdb.Exec(t, admin, "start replica", "do master_gtid_wait('"+position+"')", "stop replica")
	}
	catchUp()
	r := rig.Open(t, replica.Server.Target("mysql", target.Database), "", nil)
	r.Warm(sumT)
	testdb.Exec(t, target.Open(t), "update t set v = 0")
	catchUp()
	r.Warm(sumT)
	r.Exec(admin, "start replica")
	r.Until("the replica runs", func() bool { return !r.Fresh(sumT) })
	r.Live(r.App, sumT)
}

// BenchmarkBinaryLogQuestion compares a whole hit with "select 1".
func BenchmarkBinaryLogQuestion(b *testing.B) {
	defer tuning.NoAccounts.Store(tuning.NoAccounts.Swap(true))
	for name, options := range map[string][]string{"gtids": testdb.GTIDs(), "default": nil} {
		target := testdb.StartMySQL(b, options...).NewDatabase(b, "mysql")
		out := target.Open(b)
		testdb.Exec(b, out, "create table t (v int)")
		for range 2000 { // a short log costs a second query
			testdb.Exec(b, out, "insert into t values (1)")
		}
		app, err := sql.Open("freshsql", target.With(""))
		must(b, err)
		cache, err := freshsql.From(app)
		must(b, err)
		read := func(db *sql.DB, query string) func() {
			return func() { must(b, db.QueryRow(query).Scan(new(int))) }
		}
		for cache.Stats().Hits == 0 {
			read(app, sumT)()
		}
		versus(b, name, func() {}, read(out, "select 1"), read(app, sumT))
		must(b, app.Close())
	}
}
