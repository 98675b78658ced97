package reads

import (
	"strings"
	"testing"
	"time"

	"github.com/freshsql/freshsql/internal/rig"
	"github.com/freshsql/freshsql/internal/testdb"
)

func TestBackoffPausesAndRecovers(t *testing.T) { rig.Bubble(t, backoffPausesAndRecovers) }

func backoffPausesAndRecovers(t *testing.T) {
	const backoffStrikes, backoffPause = 8, time.Second
	r := rig.New(t, testdb.SQLite(t), "")
	// churn returns how many entries die before a read bypasses the cache.
	churn := func() (dead int) {
		for before := r.Cache.Stats().Bypasses; dead < 100; dead++ {
			r.Exec(r.Out, "update t set v = v + 1")
			if r.Miss(sumT); r.Cache.Stats().Bypasses > before {
				break
			}
		}
		return dead
	}
	r.Warm(sumT)
	for range 2 * backoffStrikes {
		r.Exec(r.Out, "update t set v = v + 1")
		r.Warm(sumT)
	}
	if log := r.Log.String(); log != "" {
		t.Errorf("entries that were used logged %s", log)
	}
	for range 2 {
		if dead := churn(); dead != backoffStrikes {
			t.Errorf("paused after %d dead entries", dead)
		}
		time.Sleep(backoffPause)
		r.Warm(sumT)
	}
	if n := strings.Count(r.Log.String(), "cache_watch=triggers"); n != 1 {
		t.Errorf("logged %d times", n)
	}
}
