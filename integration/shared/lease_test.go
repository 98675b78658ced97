package shared

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/freshsql/freshsql/internal/rig"
	"github.com/freshsql/freshsql/internal/shared"
	"github.com/freshsql/freshsql/internal/testdb"
)

// leaseLife is how long a server that dies holds up the others.
const leaseLife = time.Second

// polls returns how often servers have found a key taken.
func (f *farm) polls() string {
	_, after, _ := strings.Cut(f.redis.Client.Info(f.t.Context(), "commandstats").Val(), "cmdstat_strlen:")
	calls, _, _ := strings.Cut(after, ",")
	return calls
}

func TestLeases(t *testing.T) {
	errFailed := errors.New("failed")
	for name, c := range map[string]struct {
		params string
		// end is what happens to the holder while the other waits.
		end  func() error
		runs int
	}{
		"a slow holder renews":  {end: func() error { time.Sleep(leaseLife * 3 / 2); return nil }},
		"a holder fails":        {end: func() error { return errFailed }, runs: 1},
		"the result is too big": {params: "&cache_max_result=1KiB", end: func() error { return nil }, runs: 1},
	} {
		t.Run(name, func(t *testing.T) {
			const report = "select v, zeroblob(2000) from t"
			f := newFarm(t, testdb.SQLite(t), "cache_watch=self"+c.params)
			holder, holding := f.staged()
			waiter, waiting := f.staged()
			reached, proceed := make(chan struct{}), make(chan error)
			holding.On(report, func(send func() error) error {
				close(reached)
				if err := <-proceed; err != nil {
					return err
				}
				return send()
			})
			held := holder.Background(func() error {
				if err := rig.ErrorOf(testdb.Render(holder.App.Query(report))); !errors.Is(err, errFailed) {
					return err
				}
				return nil
			})
			<-reached
			waited := waiter.ReadLater(report)
			waiter.Until("it waits", func() bool { return f.polls() != "" })
			proceed <- c.end()
			held()
			waited()
			if n := waiting.Count(report); n != c.runs {
				t.Errorf("the waiter ran the query %d times, want %d", n, c.runs)
			}
			// What stays is a result or a refusal, which nobody waits for.
			if left := f.redis.Client.PTTL(t.Context(), f.resultKeys()[0]).Val(); left <= leaseLife {
				t.Errorf("the key has %v left", left)
			}
		})
	}
}

func TestNobodyWaitsForASlowReaderOrAnOldLease(t *testing.T) {
	f := newFarm(t, testdb.Postgres(t), "cache_watch=self")
	a, stage := f.staged()
	b, _ := f.staged()
	rows, err := a.App.Query("select v from t")
	a.Check(err)
	b.Miss("select v from t")
	a.Check(rows.Close())

	reached, release := stage.HoldAfter(sumT)
	defer release()
	wait := a.ReadLater(sumT)
	<-reached
	b.Exec(b.App, "update t set v = 0")
	b.Miss(sumT)
	release()
	wait()
	c, _ := f.staged()
	adopts(c, sumT) // the old rows did not replace the new
}

func TestNobodyWaitsForAStuckHolder(t *testing.T) {
	f := newFarm(t, testdb.SQLite(t), "cache_watch=self")
	a, b := f.server(), f.server()
	a.Miss(sumT)
	key := f.resultKeys()[0]
	hash := strings.TrimPrefix(key, "freshsql:result:")
	stuck, err := shared.Decode(hash, []byte(f.redis.Client.Get(t.Context(), key).Val()))
	a.Check(err)
	stuck.Kind, stuck.Span, stuck.Created = shared.Lease, 0, time.Now().Add(-time.Minute).UnixNano()
	f.redis.Do(t, "set", key, stuck.Encode(hash), "px", leaseLife.Milliseconds())
	f.redis.Do(t, "config", "resetstat")
	b.Miss(sumT)
	if polls := f.polls(); polls != "" && polls != "calls=1" {
		t.Errorf("it polled: %s", polls)
	}
}
