package shared

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/freshsql/freshsql/internal/rig"
	"github.com/freshsql/freshsql/internal/shared"
	"github.com/freshsql/freshsql/internal/testdb"
	"github.com/freshsql/freshsql/internal/tuning"
)

// A tether is one server's way to a real Redis, which a test can cut or hold.
type tether struct {
	shared.Store
	cut     atomic.Bool
	raising atomic.Pointer[func()] // called once, before marks are sent
}

var errCut = errors.New("the way to Redis is cut")

func (s *tether) Exchange(board string, known shared.Version, raise []string) (shared.News, error) {
	if s.cut.Load() {
		return shared.News{}, errCut
	}
	if len(raise) > 0 {
		if hold := s.raising.Swap(nil); hold != nil {
			(*hold)()
		}
	}
	return s.Store.Exchange(board, known, raise)
}

func (f *farm) tethered() (*rig.Rig, *tether) {
	f.t.Helper()
	s, open := &tether{}, shared.Open
	defer func() { shared.Open = open }()
	shared.Open = func(url string) (shared.Remote, error) {
		tier, err := open(url)
		s.Store, tier.Store = tier.Store, s
		return tier, err
	}
	return f.server(), s
}

func TestRedisOutages(t *testing.T) {
	for name, fault := range map[string]struct{ begin, end func(*testdb.Redis) error }{
		"stopped": {(*testdb.Redis).Stop, (*testdb.Redis).Start},
		"restored": {func(r *testdb.Redis) error {
			return errors.Join(r.Client.Save(context.Background()).Err(), r.Stop())
		}, (*testdb.Redis).Start},
		"paused": {
			func(r *testdb.Redis) error { return r.Signal(syscall.SIGSTOP) },
			func(r *testdb.Redis) error { return r.Signal(syscall.SIGCONT) },
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFarm(t, testdb.SQLite(t), "cache_watch=self")
			f.url = f.redis.URL() + "?timeout=400ms"
			a, b := f.server(), f.server()
			a.Warm(sumT)
			adopts(b, sumT)
			a.Check(fault.begin(f.redis))
			// If each of these waited out the timeout, the context would end.
			ctx, cancel := context.WithTimeout(t.Context(), 15*time.Second)
			defer cancel()
			for range 50 {
				_, err := a.App.ExecContext(ctx, "update t set v = v + 1")
				a.Check(err)
				b.Miss(sumT)
			}
			if err := a.Cache.PurgeAll(ctx); err == nil || !strings.Contains(err.Error(), "not been told") || redisStatus(b).Error == "" {
				t.Errorf("the purge gave %v, and the status is %+v", err, redisStatus(b))
			}
			a.Check(fault.end(f.redis))
			b.Until("hits resume", func() bool { return b.Fresh(sumT) })
			a.Until("the writer's hits resume", func() bool { return a.Fresh(sumT) })
			f.server().Fresh(sumT)
		})
	}
}

func TestRedisLosesKeys(t *testing.T) {
	f := newFarm(t, testdb.SQLite(t), "cache_watch=self")
	a, b := f.server(), f.server()
	for name, lose := range map[string]func(){
		"flushed": func() { f.redis.Do(t, "flushall") },
		"evicting": func() {
			f.redis.Do(t, "config", "set", "maxmemory-policy", "allkeys-random", "maxmemory", "1")
			f.redis.Await(t, "dbsize: 0", "dbsize")
			f.redis.Do(t, "config", "set", "maxmemory", "0")
		},
		"only the board": func() { f.redis.Do(t, "del", "freshsql:board:sqlite:test.db") },
	} {
		t.Log(name)
		a.Warm(sumT)
		b.Warm(sumT)
		a.Exec(a.App, "update t set v = v + 1")
		lose()
		b.Miss(sumT)
		adopts(a, sumT)
	}
}

// The replica takes over without the last write's mark, but with the old result.
func TestRedisFailsOver(t *testing.T) {
	f := newFarm(t, testdb.SQLite(t), "cache_watch=self")
	replica := f.redis.StartReplica(t, testdb.RedisOptions{})
	sentinel := f.redis.StartSentinel(t, testdb.RedisOptions{})
	f.url = sentinel.URL() + "?master_name=main&timeout=2s"
	a, b := f.server(), f.server()
	a.Warm(sumT)
	adopts(b, sumT)
	replica.Await(t, "freshsql:result:", "keys", "*")
	sentinel.Await(t, "master-link-status ok", "sentinel", "replicas", "main")
	replica.Do(t, "config", "set", "masterauth", "wrong")
	f.redis.Do(t, "client", "kill", "type", "replica")
	a.Exec(a.App, "update t set v = 0")
	a.Check(f.redis.Stop())
	sentinel.Await(t, replica.Port, "sentinel", "get-master-addr-by-name", "main")
	b.Until("hits resume", func() bool { return b.Fresh(sumT) })
	adopts(f.server(), sumT)
}

func TestOnlyTheWriterLosesRedis(t *testing.T) {
	for _, closes := range []bool{false, true} {
		f := newFarm(t, testdb.SQLite(t), "cache_watch=self&cache_max_staleness=1h")
		writer, way := f.tethered()
		f.params = "cache_watch=self"
		reader := f.server()
		reader.Warm(sumT)
		reader.Warm(sumU)
		adopts(writer, sumT)
		way.cut.Store(true)
		writer.Exec(writer.App, "update t set v = 0")
		writer.Miss(sumT)
		writer.Miss(sumU)
		way.cut.Store(false)
		if closes {
			writer.Check(writer.App.Close())
			reader.Miss(sumT)
		}
		want, _ := reader.Read(reader.Out, sumT)
		reader.Until("the idle writer has sent its mark", func() bool {
			got, _ := reader.Read(reader.App, sumT)
			return got == want
		})
		reader.Hit(sumU)
	}
}

// The reader is back first, and must leave the writer time to send its mark.
func TestHitsWaitAfterAnOutage(t *testing.T) {
	f := newFarm(t, testdb.SQLite(t), "cache_watch=self")
	writer, writersWay := f.tethered()
	reader, readersWay := f.tethered()
	reader.Warm(sumT)
	writersWay.cut.Store(true)
	readersWay.cut.Store(true)
	writer.Exec(writer.App, "update t set v = 0")
	reader.Miss(sumT)
	readersWay.cut.Store(false)
	reader.Until("the reader is back", func() bool {
		reader.Miss(sumT)
		status := redisStatus(reader)
		return status.AnsweredAt.After(status.FailedAt)
	})
}

func TestOtherWatchesGoOnWithoutRedis(t *testing.T) {
	f := newFarm(t, testdb.Postgres(t), "")
	a := f.server()
	a.Warm(sumT)
	a.Check(f.redis.Stop())
	a.Hit(sumT)
	a.Exec(a.Out, "update t set v = 0")
	a.Miss(sumT)
	a.Hit(sumT)
}

func TestNoAdoptionWhileARaiseIsOnItsWay(t *testing.T) {
	f := newFarm(t, testdb.SQLite(t), "cache_watch=self&cache_max_staleness=1h")
	a, way := f.tethered()
	a.Warm(sumT)
	a.Exec(a.Out, "update t set v = 0")
	reached, release := make(chan struct{}), make(chan struct{})
	way.raising.Store(new(func() { close(reached); <-release }))
	wait := a.Background(func() error { return a.Cache.PurgeTables(t.Context(), "t") })
	<-reached
	func() {
		defer close(release)
		a.Miss(sumT)
	}()
	wait()
	a.Hit(sumT)
}

func TestSharedWriteThatLandsLate(t *testing.T) {
	defer func(old time.Duration) { tuning.LingerTime = old }(tuning.LingerTime)
	tuning.LingerTime = time.Second
	f := newFarm(t, testdb.MySQL(t), "cache_watch=self")
	writer, stage := f.staged()
	reader := f.server()
	reader.Warm(sumT)
	stage.On("update t", func(func() error) error { return io.ErrUnexpectedEOF })
	if _, err := writer.App.Exec("update t set v = 0"); err == nil {
		t.Fatal("the write did not fail")
	}
	reader.Miss(sumT)
	reader.Exec(reader.Out, "update t set v = 0")
	want, _ := reader.Read(reader.Out, sumT)
	reader.Until("the write has stopped lingering", func() bool {
		got, _ := reader.Read(reader.App, sumT)
		return got == want
	})
}

func TestSharedCommitAfterClose(t *testing.T) {
	f := newFarm(t, testdb.SQLite(t), "cache_watch=self")
	writer, reader := f.server(), f.server()
	reader.Warm(sumT)
	tx, err := writer.App.Begin()
	writer.Check(err)
	writer.Exec(tx, "update t set v = 0")
	writer.Check(writer.App.Driver().(io.Closer).Close())
	writer.Check(tx.Commit())
	reader.Miss(sumT)
}

func TestDamagedSharedEntries(t *testing.T) {
	f := newFarm(t, testdb.SQLite(t), "cache_watch=self")
	f.server().Warm(sumT)
	key := f.resultKeys()[0]
	good := f.redis.Client.Get(t.Context(), key).Val()
	forge := func(change func(*shared.Entry)) []byte {
		name := strings.TrimPrefix(key, "freshsql:result:")
		e, err := shared.Decode(name, []byte(good))
		if err != nil {
			t.Fatal(err)
		}
		change(e)
		return e.Encode(name)
	}
	for name, command := range map[string][]any{
		"flipped":       {"set", key, good[:len(good)-7] + "\xff" + good[len(good)-6:]},
		"truncated":     {"set", key, good[:len(good)-1]},
		"empty":         {"set", key, ""},
		"other format":  {"set", key, "\x02" + good[1:]},
		"other type":    {"lpush", key, good},
		"bad rows":      {"set", key, forge(func(e *shared.Entry) { e.Rows = []byte("junk") })},
		"endless lease": {"set", key, forge(func(e *shared.Entry) { e.Kind = shared.Lease })},
	} {
		t.Log(name)
		f.redis.Do(t, "del", key)
		f.redis.Do(t, command...)
		f.server().Miss(sumT)
		adopts(f.server(), sumT)
	}
}

func TestSharedTierLeavesNoGoroutine(t *testing.T) {
	f := newFarm(t, testdb.SQLite(t), "cache_watch=self")
	before := goleak.IgnoreCurrent()
	a := f.server()
	a.Warm(sumT)
	a.Check(f.redis.Stop())
	a.Exec(a.App, "update t set v = 0")
	a.Check(a.App.Close())
	if !strings.Contains(a.Log.String(), "closed before Redis took") {
		t.Errorf("the lost mark was not logged: %s", a.Log)
	}
	a.Check(a.Out.Close())
	a.Until("no goroutine is left", func() bool { return goleak.Find(before) == nil })
}
