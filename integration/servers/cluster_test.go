package servers

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/dialect/known"
	"github.com/freshsql/freshsql/internal/rig"
	"github.com/freshsql/freshsql/internal/testdb"
)

// schemaInterval is how long the cache goes without checking the schema.
const schemaInterval = 5 * time.Second

// awaitTrue waits for a server to reach a state.
func awaitTrue(t *testing.T, db *sql.DB, query string, args ...any) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(5 * time.Millisecond) {
		var reached bool
		err := db.QueryRowContext(t.Context(), query, args...).Scan(&reached)
		if reached {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("%s never held: %v", query, err)
		}
	}
}

func eachPostgresDriver(t *testing.T, body func(t *testing.T, name string)) {
	for _, name := range []string{"pq", "pgx"} {
		t.Run(name, func(t *testing.T) { body(t, name) })
	}
}

func TestStandbyAndPromotion(t *testing.T) {
	primary := testdb.StartPostgres(t)
	source := rig.New(t, primary.Target("pq", "postgres"), "")
	standby := testdb.StartStandby(t, primary)
	rigs := []*rig.Rig{rig.Open(t, standby.Target("pq", "postgres"), "", nil), rig.Open(t, standby.Target("pgx", "postgres"), "", nil)}
	replica := rigs[0].Out
	write := func(statement, stage string) {
		source.Exec(source.Out, statement)
		var position string
		source.Check(source.Out.QueryRow("select pg_current_wal_flush_lsn()").Scan(&position))
		awaitTrue(t, replica, "select pg_last_wal_"+stage+"_lsn() >= $1::pg_lsn", position)
	}
	caches := func() {
		for _, r := range rigs {
			r.RegainsHits(allOfT)
		}
	}
	for range 3 {
		write("update t set v = v + 1", "replay")
		caches()
	}

	source.Exec(replica, "select pg_wal_replay_pause()")
	awaitTrue(t, replica, testdb.ReplayPaused(t))
	write("update t set v = 0", "receive")
	for _, r := range rigs {
		r.Live(r.App, allOfT)
	}
	source.Exec(replica, "select pg_wal_replay_resume()")
	write("alter table t add column z int", "replay")
	rigs[1] = rig.Open(t, rigs[1].Target, "", nil) // pgx's own statements fail once when their columns change
	caches()

	source.Exec(replica, "select pg_promote()")
	for range 3 {
		source.Exec(replica, "update t set v = v + 1")
		caches()
	}
}

func TestServerUpsets(t *testing.T) {
	server := testdb.StartPostgres(t)
	t.Run("crash recovery", func(t *testing.T) { crashRecoveryDropsResults(t, server) })
	t.Run("lost writer", func(t *testing.T) { hitsReturnOnceTheWriterIsGone(t, server) })
	t.Run("reloaded settings", func(t *testing.T) { reloadedSettingsShow(t, server) })
}

// Recovery empties an unlogged table without any transaction.
func crashRecoveryDropsResults(t *testing.T, server *testdb.Server) {
	eachPostgresDriver(t, func(t *testing.T, name string) {
		r := rig.New(t, server.NewDatabase(t, name), "", "create unlogged table scratch as select 1 n")
		r.Warm("select * from scratch")
		var pid int
		r.Check(r.Out.QueryRow("select pid from pg_stat_activity where backend_type = 'checkpointer'").Scan(&pid))
		checkpointer, err := os.FindProcess(pid)
		r.Check(err)
		r.Check(checkpointer.Kill())
		awaitTrue(t, r.Out, "select not exists (select from scratch)")
		_ = r.App.Ping() // pgx finds its connection dead only by using it
		r.RegainsHits("select * from scratch")
	})
}

func reloadedSettingsShow(t *testing.T, server *testdb.Server) {
	const query = "select to_timestamp(0)::text from u"
	zones := 0
	eachPostgresDriver(t, func(t *testing.T, name string) {
		for _, watch := range []string{"database", "self"} {
			r := rig.New(t, server.NewDatabase(t, name), "cache_watch="+watch)
			r.Warm(query)
			zones++
			zone := fmt.Sprint("Etc/GMT+", zones)
			r.Exec(r.Out, "alter system set timezone = '"+zone+"'", "select pg_reload_conf()")
			awaitTrue(t, r.Out, "select current_setting('timezone') = $1", zone)
			awaitTrue(t, r.App, "select current_setting('timezone') = $1", zone)
			if watch == "self" {
				rig.Skip(schemaInterval)
			}
			r.RegainsHits(query)
		}
	})
}

func TestPgBouncer(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		direct := rig.New(t, target, "")
		elsewhere := rig.New(t, target.Server.NewDatabase(t, target.Name), "", "delete from t")
		pooler := testdb.StartPooler(t, target)
		r := rig.Open(t, pooler.Target(target.Name), "", nil)
		var held []*sql.Tx
		for range 4 { // so that the pooler has several server connections
			tx, err := r.Out.Begin()
			r.Check(err)
			held = append(held, tx)
		}
		for _, tx := range held {
			r.Check(tx.Rollback())
		}
		for i := range 6 {
			r.Warm("select * from t where id = $1", 1)
			r.Warm("select * from u")
			r.Exec(r.App, "update t set v = v + 1")
			r.Hit("select * from u")
			direct.Exec(direct.Out, fmt.Sprint("update u set w = ", i))
			r.Miss("select * from u")
		}
		r.Check(r.Pin(r.Out).Raw(func(c any) error {
			d, _ := known.Named("postgres")
			id, err := d.Identify(t.Context(), dialect.NewConn(c.(driver.Conn)))
			if id.Backend != nil {
				t.Error("a pooled connection claims a process of its own")
			}
			return err
		}))
		r.Warm(allOfT)
		pooler.Point(t, elsewhere.Target)
		r.Agree(r.App, elsewhere.Out, allOfT)
		r.RegainsHits(allOfT)
	}, "postgres")
}

func hitsReturnOnceTheWriterIsGone(t *testing.T, server *testdb.Server) {
	eachPostgresDriver(t, func(t *testing.T, name string) {
		r := rig.New(t, server.NewDatabase(t, name), "cache_watch=self")
		for _, cut := range []func(){
			func() {
				awaitTrue(t, r.Out, "select count(pg_terminate_backend(pid)) = 0 from pg_stat_activity where datname = current_database() and pid <> pg_backend_pid()")
			},
			func() { r.Check(server.Stop()); r.Check(server.Start()) },
		} {
			r.Warm(allOfT)
			writer := r.Pin(r.App)
			cut()
			if _, err := writer.ExecContext(t.Context(), "update t set v = 0"); err == nil {
				t.Fatal("the connection survived")
			}
			_ = writer.Close()
			awaitTrue(t, r.Out, "select true")
			r.RegainsHits(allOfT)
		}
	})
}

// The trigger outlasts the cancellation, so the write commits after its caller has left.
func TestTimedOutWriteThatCommitsLater(t *testing.T) {
	r := rig.New(t, testdb.PGX(t), "cache_watch=self",
		`create function stubborn() returns trigger language plpgsql as $$ begin loop
			begin perform pg_advisory_xact_lock(1); return new; exception when query_canceled then null; end;
		end loop; end $$`,
		"create trigger stubborn before update on t for each row execute function stubborn()")
	r.Warm(allOfT)
	r.Warm("select * from u")
	gate := r.Pin(r.Out)
	r.Exec(gate, "select pg_advisory_lock(1)")
	ctx, cancel := context.WithCancel(t.Context())
	wait := r.Background(func() error {
		if _, err := r.App.ExecContext(ctx, "update t set v = 0"); err == nil {
			return errors.New("the write was not cancelled")
		}
		return nil
	})
	awaitTrue(t, r.Out, "select exists (select from pg_locks where not granted)")
	cancel()
	wait()
	r.Live(r.App, allOfT)
	r.Hit("select * from u")
	r.Exec(gate, "select pg_advisory_unlock(1)")
	awaitTrue(t, r.Out, "select sum(v) = 0 from t")
	r.RegainsHits(allOfT)
}

func TestUnknownOutcomeWaitsOutItsTime(t *testing.T) {
	target := testdb.MySQL(t)
	rig.Bubble(t, func(t *testing.T) {
		r, stage := rig.NewStaged(t, target, "cache_watch=self")
		r.Warm(allOfT)
		stage.On("update t", func(func() error) error { return context.DeadlineExceeded })
		if _, err := r.App.Exec("update t set v = 0"); err == nil {
			t.Fatal("the write did not fail")
		}
		r.Live(r.App, allOfT)
		r.Exec(r.Out, "update t set v = 0")
		r.Miss(allOfT)
		time.Sleep(29 * time.Second)
		r.Live(r.App, allOfT)
		time.Sleep(2 * time.Second)
		r.Warm(allOfT)
	})
}

func TestFingerprintIsSparedWhileNoDDLCanHaveRun(t *testing.T) {
	for watch, ownWriteCosts := range map[string]int{"database": 0, "self": 1} {
		r, stage := rig.NewStaged(t, testdb.Postgres(t), "cache_watch="+watch)
		r.Warm("select * from u")
		fingerprints := func() int {
			before := stage.Count("hash_array_extended")
			rig.Skip(schemaInterval)
			r.Warm("select * from u")
			return stage.Count("hash_array_extended") - before
		}
		quiet := fingerprints()
		r.Exec(r.App, "update t set v = 0")
		own := fingerprints()
		r.Exec(r.Out, "create table x ()")
		if outside := fingerprints(); quiet != 0 || own != ownWriteCosts || outside == 0 {
			t.Errorf("%s: %d fingerprints when quiet, %d after an own write, %d after outside DDL", watch, quiet, own, outside)
		}
	}
}
