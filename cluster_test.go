package freshsql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/freshsql/freshsql/internal/testdb"
	"github.com/freshsql/freshsql/invalidate"
)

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

const allOfT = "select * from t order by id"

func TestStandbyAndPromotion(t *testing.T) {
	primary := testdb.StartPostgres(t)
	source := newRig(t, primary.Target("pq", "postgres"), "")
	standby := testdb.StartStandby(t, primary)
	rigs := []*rig{openRig(t, standby.Target("pq", "postgres"), "", nil), openRig(t, standby.Target("pgx", "postgres"), "", nil)}
	replica := rigs[0].out
	write := func(statement, stage string) {
		source.exec(source.out, statement)
		var position string
		source.check(source.out.QueryRow("select pg_current_wal_flush_lsn()").Scan(&position))
		awaitTrue(t, replica, "select pg_last_wal_"+stage+"_lsn() >= $1::pg_lsn", position)
	}
	caches := func() {
		for _, r := range rigs {
			r.regainsHits(allOfT)
		}
	}
	for range 3 {
		write("update t set v = v + 1", "replay")
		caches()
	}

	source.exec(replica, "select pg_wal_replay_pause()")
	awaitTrue(t, replica, "select pg_get_wal_replay_pause_state() = 'paused'")
	write("update t set v = 0", "receive")
	for _, r := range rigs {
		r.live(r.app, allOfT)
	}
	source.exec(replica, "select pg_wal_replay_resume()")
	write("alter table t add column z int", "replay")
	rigs[1] = openRig(t, rigs[1].target, "", nil) // pgx's own statements fail once when their columns change
	caches()

	source.exec(replica, "select pg_promote()")
	for range 3 {
		source.exec(replica, "update t set v = v + 1")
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
		r := newRig(t, server.NewDatabase(t, name), "", "create unlogged table scratch as select 1 n")
		r.warm("select * from scratch")
		var pid int
		r.check(r.out.QueryRow("select pid from pg_stat_activity where backend_type = 'checkpointer'").Scan(&pid))
		checkpointer, err := os.FindProcess(pid)
		r.check(err)
		r.check(checkpointer.Kill())
		awaitTrue(t, r.out, "select not exists (select from scratch)")
		_ = r.app.Ping() // pgx finds its connection dead only by using it
		r.regainsHits("select * from scratch")
	})
}

func reloadedSettingsShow(t *testing.T, server *testdb.Server) {
	const query = "select to_timestamp(0)::text from u"
	zones := 0
	eachPostgresDriver(t, func(t *testing.T, name string) {
		for _, watch := range []string{"database", "self"} {
			r := newRig(t, server.NewDatabase(t, name), "cache_watch="+watch)
			r.warm(query)
			zones++
			zone := fmt.Sprint("Etc/GMT+", zones)
			r.exec(r.out, "alter system set timezone = '"+zone+"'", "select pg_reload_conf()")
			awaitTrue(t, r.out, "select current_setting('timezone') = $1", zone)
			awaitTrue(t, r.app, "select current_setting('timezone') = $1", zone)
			if watch == "self" {
				r.cache.counters.Suspect() // as five seconds would
			}
			r.regainsHits(query)
		}
	})
}

func TestPgBouncer(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		direct := newRig(t, target, "")
		elsewhere := newRig(t, target.Server.NewDatabase(t, target.Name), "", "delete from t")
		pooler := testdb.StartPooler(t, target)
		r := openRig(t, pooler.Target(target.Name), "", nil)
		var held []*sql.Tx
		for range 4 { // so that the pooler has several server connections
			tx, err := r.out.Begin()
			r.check(err)
			held = append(held, tx)
		}
		for _, tx := range held {
			r.check(tx.Rollback())
		}
		for i := range 6 {
			r.warm("select * from t where id = $1", 1)
			r.warm("select * from u")
			r.exec(r.app, "update t set v = v + 1")
			r.hit("select * from u")
			direct.exec(direct.out, fmt.Sprint("update u set w = ", i))
			r.miss("select * from u")
		}
		r.check(r.pin(r.app).Raw(func(c any) error {
			if c.(*conn).session.Identity.Backend != nil {
				t.Error("a pooled connection claims a process of its own")
			}
			return nil
		}))
		r.warm(allOfT)
		pooler.Point(t, elsewhere.target)
		r.agree(r.app, elsewhere.out, allOfT)
		r.regainsHits(allOfT)
	}, "postgres")
}

func hitsReturnOnceTheWriterIsGone(t *testing.T, server *testdb.Server) {
	eachPostgresDriver(t, func(t *testing.T, name string) {
		r := newRig(t, server.NewDatabase(t, name), "cache_watch=self")
		for _, cut := range []func(){
			func() {
				r.exec(r.out, "select pg_terminate_backend(pid, 10000) from pg_stat_activity where datname = current_database() and pid <> pg_backend_pid()")
			},
			func() { r.check(server.Stop()); r.check(server.Start()) },
		} {
			r.warm(allOfT)
			writer := r.pin(r.app)
			cut()
			if _, err := writer.ExecContext(t.Context(), "update t set v = 0"); err == nil {
				t.Fatal("the connection survived")
			}
			_ = writer.Close()
			awaitTrue(t, r.out, "select true")
			r.regainsHits(allOfT)
		}
	})
}

// The trigger outlasts the cancellation, so the write commits after its caller has left.
func TestTimedOutWriteThatCommitsLater(t *testing.T) {
	r := newRig(t, testdb.PGX(t), "cache_watch=self",
		`create function stubborn() returns trigger language plpgsql as $$ begin loop
			begin perform pg_advisory_xact_lock(1); return new; exception when query_canceled then null; end;
		end loop; end $$`,
		"create trigger stubborn before update on t for each row execute function stubborn()")
	r.warm(allOfT)
	r.warm("select * from u")
	gate := r.pin(r.out)
	r.exec(gate, "select pg_advisory_lock(1)")
	ctx, cancel := context.WithCancel(t.Context())
	wait := r.background(func() error {
		if _, err := r.app.ExecContext(ctx, "update t set v = 0"); err == nil {
			return errors.New("the write was not cancelled")
		}
		return nil
	})
	awaitTrue(t, r.out, "select exists (select from pg_locks where not granted)")
	cancel()
	wait()
	r.live(r.app, allOfT)
	r.hit("select * from u")
	r.exec(gate, "select pg_advisory_unlock(1)")
	awaitTrue(t, r.out, "select sum(v) = 0 from t")
	r.regainsHits(allOfT)
}

func TestUnknownOutcomeWaitsOutItsTime(t *testing.T) {
	r, stage := newStagedRig(t, testdb.MySQL(t), "cache_watch=self")
	r.warm(allOfT)
	stage.on("update t", func(func() error) error { return context.DeadlineExceeded })
	if _, err := r.app.Exec("update t set v = 0"); err == nil {
		t.Fatal("the write did not fail")
	}
	r.live(r.app, allOfT)
	r.exec(r.out, "update t set v = 0")
	r.miss(allOfT)
	r.cache.lingers.mu.Lock()
	for _, waiting := range r.cache.lingers.writes {
		waiting.timer.Reset(0)
	}
	r.cache.lingers.mu.Unlock()
	r.regainsHits(allOfT)
}

func TestFingerprintIsSparedWhileNoDDLCanHaveRun(t *testing.T) {
	for watch, ownWriteCosts := range map[string]int{"database": 0, "self": 1} {
		r, stage := newStagedRig(t, testdb.Postgres(t), "cache_watch="+watch)
		r.warm("select * from u")
		fingerprints := func() int {
			before := stage.count("hash_array_extended")
			c := r.pin(r.app)
			r.check(c.Raw(func(c any) error {
				if !c.(*conn).session.Check(t.Context(), invalidate.Now()) {
					t.Error("the check failed")
				}
				return nil
			}))
			r.check(c.Close())
			return stage.count("hash_array_extended") - before
		}
		quiet := fingerprints()
		r.exec(r.app, "update t set v = 0")
		own := fingerprints()
		r.exec(r.out, "create table x ()")
		if outside := fingerprints(); quiet != 0 || own != ownWriteCosts || outside == 0 {
			t.Errorf("%s: %d fingerprints when quiet, %d after an own write, %d after outside DDL", watch, quiet, own, outside)
		}
	}
}
