package reads

import (
	"strings"
	"testing"
	"time"

	"github.com/freshsql/freshsql/internal/rig"
	"github.com/freshsql/freshsql/internal/testdb"
)

// slow makes each statement that contains text take *cost of the bubble's time.
func slow(stage *rig.Stage, text string, cost *time.Duration) {
	stage.On(text, func(send func() error) error {
		slow(stage, text, cost)
		time.Sleep(*cost)
		return send()
	})
}

// readsUntilPause returns 0 if the query keeps using the cache.
func readsUntilPause(r *rig.Rig, between func()) int {
	before := r.Cache.Stats().BypassesByReason["backoff"]
	for n := range 500 {
		between()
		if r.Fresh(sumT); r.Cache.Stats().BypassesByReason["backoff"] > before {
			return n
		}
	}
	return 0
}

func TestStatementWhoseResultsDieUnusedStepsAside(t *testing.T) {
	testdb.KeepAccounts(t)
	rig.Bubble(t, func(t *testing.T) {
		r, stage := rig.NewStaged(t, testdb.SQLite(t), "")
		query, check := time.Millisecond, 100*time.Microsecond
		slow(stage, sumT, &query)
		slow(stage, "data_version", &check)
		write := func() { r.Exec(r.Out, "update t set v = v + 1") }
		if n := readsUntilPause(r, write); n < 150 {
			t.Fatalf("paused after %d reads", n)
		}
		asked := stage.Count("data_version")
		if r.Live(r.App, sumT); stage.Count("data_version") != asked {
			t.Error("a paused statement asked the watch")
		}
		r.Warm("select * from u")

		time.Sleep(time.Minute)
		turn := 0
		if n := readsUntilPause(r, func() {
			if turn++; turn%2 == 0 {
				write()
			}
		}); n != 0 || r.Cache.Stats().Hits < 200 {
			t.Errorf("with every other read a hit, it paused after %d reads", n)
		}
		if n := strings.Count(r.Log.String(), "others write"); n != 1 {
			t.Errorf("logged %s", r.Log)
		}
	})
}

// Its one slow run would make each hit look like a gain.
func TestCheapQueryUnderADearWatchStepsAside(t *testing.T) {
	testdb.KeepAccounts(t)
	rig.Bubble(t, func(t *testing.T) {
		target := testdb.SQLite(t)
		rig.Seed(t, target, "create table etl_timestamp as select 1 as etl_timestamp")
		r, stage := rig.OpenStaged(t, target, "cache_watch=etl")
		query, check := 2*time.Millisecond, time.Millisecond
		slow(stage, sumT, &query)
		slow(stage, "from etl_timestamp", &check)
		r.Warm(sumT)
		query = 100 * time.Microsecond
		if readsUntilPause(r, func() {}) == 0 {
			t.Errorf("it still loses with every hit: %+v", r.Cache.Stats().Statements)
		}
	})
}

func TestShortLivedConnectionsAreNotIdentifiedInVain(t *testing.T) {
	target := testdb.Postgres(t)
	testdb.KeepAccounts(t)
	rig.Bubble(t, func(t *testing.T) {
		r, stage := rig.NewStaged(t, target, "cache_watch=self")
		r.Warm("select * from u")
		identity := time.Millisecond
		slow(stage, "pg_settings", &identity)
		r.App.SetMaxIdleConns(0)
		if readsUntilPause(r, func() {}) == 0 {
			t.Fatal("it still reads an identity for every hit")
		}
		asked := stage.Count("pg_settings")
		if r.Fresh(sumT); stage.Count("pg_settings") != asked {
			t.Error("a connection was identified for a paused statement")
		}
		r.Exec(r.App, "update t set v = 0")
		r.Hit("select * from u")
	})
}
