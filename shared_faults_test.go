package freshsql

import (
	"context"
	"errors"
	"io"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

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

func (f *farm) tethered() (*rig, *tether) {
	f.t.Helper()
	s, open := &tether{}, shared.Open
	defer func() { shared.Open = open }()
	shared.Open = func(url string) (shared.Tier, error) {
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
			a.warm(sumOfT)
			b.adopts(sumOfT)
			a.check(fault.begin(f.redis))
			// If each of these waited out the timeout, the context would end.
			ctx, cancel := context.WithTimeout(t.Context(), 15*time.Second)
			defer cancel()
			for range 50 {
				_, err := a.app.ExecContext(ctx, "update t set v = v + 1")
				a.check(err)
				b.miss(sumOfT)
			}
			if err := a.cache.PurgeAll(ctx); err == nil || !strings.Contains(err.Error(), "not been told") || b.redisStatus().Error == "" {
				t.Errorf("the purge gave %v, and the status is %+v", err, b.redisStatus())
			}
			a.check(fault.end(f.redis))
			b.until("hits resume", func() bool { return b.fresh(sumOfT) })
			a.until("the writer's hits resume", func() bool { return a.fresh(sumOfT) })
			f.server().fresh(sumOfT)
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
		a.warm(sumOfT)
		b.warm(sumOfT)
		a.exec(a.app, "update t set v = v + 1")
		lose()
		b.miss(sumOfT)
		a.adopts(sumOfT)
	}
}

// The replica takes over without the last write's mark, but with the old result.
func TestRedisFailsOver(t *testing.T) {
	f := newFarm(t, testdb.SQLite(t), "cache_watch=self")
	replica := f.redis.StartReplica(t, testdb.RedisOptions{})
	sentinel := f.redis.StartSentinel(t, testdb.RedisOptions{})
	f.url = sentinel.URL() + "?master_name=main&timeout=2s"
	a, b := f.server(), f.server()
	a.warm(sumOfT)
	b.adopts(sumOfT)
	replica.Await(t, "freshsql:result:", "keys", "*")
	sentinel.Await(t, "master-link-status ok", "sentinel", "replicas", "main")
	replica.Do(t, "config", "set", "masterauth", "wrong")
	f.redis.Do(t, "client", "kill", "type", "replica")
	a.exec(a.app, "update t set v = 0")
	a.check(f.redis.Stop())
	sentinel.Await(t, replica.Port, "sentinel", "get-master-addr-by-name", "main")
	b.until("hits resume", func() bool { return b.fresh(sumOfT) })
	f.server().adopts(sumOfT)
}

func TestOnlyTheWriterLosesRedis(t *testing.T) {
	for _, closes := range []bool{false, true} {
		f := newFarm(t, testdb.SQLite(t), "cache_watch=self&cache_max_staleness=1h")
		writer, way := f.tethered()
		f.params = "cache_watch=self"
		reader := f.server()
		reader.warm(sumOfT)
		reader.warm(sumOfU)
		writer.adopts(sumOfT)
		way.cut.Store(true)
		writer.exec(writer.app, "update t set v = 0")
		writer.miss(sumOfT)
		writer.miss(sumOfU)
		way.cut.Store(false)
		if closes {
			writer.check(writer.app.Close())
			reader.miss(sumOfT)
		}
		want, _ := reader.read(reader.out, sumOfT)
		reader.until("the idle writer has sent its mark", func() bool {
			got, _ := reader.read(reader.app, sumOfT)
			return got == want
		})
		reader.hit(sumOfU)
	}
}

// The reader is back first, and must leave the writer time to send its mark.
func TestHitsWaitAfterAnOutage(t *testing.T) {
	f := newFarm(t, testdb.SQLite(t), "cache_watch=self")
	writer, writersWay := f.tethered()
	reader, readersWay := f.tethered()
	reader.warm(sumOfT)
	writersWay.cut.Store(true)
	readersWay.cut.Store(true)
	writer.exec(writer.app, "update t set v = 0")
	reader.miss(sumOfT)
	readersWay.cut.Store(false)
	reader.until("the reader is back", func() bool {
		reader.miss(sumOfT)
		status := reader.redisStatus()
		return status.AnsweredAt.After(status.FailedAt)
	})
}

func TestOtherWatchesGoOnWithoutRedis(t *testing.T) {
	f := newFarm(t, testdb.Postgres(t), "")
	a := f.server()
	a.warm(sumOfT)
	a.check(f.redis.Stop())
	a.hit(sumOfT)
	a.exec(a.out, "update t set v = 0")
	a.miss(sumOfT)
	a.hit(sumOfT)
}

func TestNoAdoptionWhileARaiseIsOnItsWay(t *testing.T) {
	f := newFarm(t, testdb.SQLite(t), "cache_watch=self&cache_max_staleness=1h")
	a, way := f.tethered()
	a.warm(sumOfT)
	a.exec(a.out, "update t set v = 0")
	reached, release := make(chan struct{}), make(chan struct{})
	way.raising.Store(new(func() { close(reached); <-release }))
	wait := a.background(func() error { return a.cache.PurgeTables(t.Context(), "t") })
	<-reached
	func() {
		defer close(release)
		a.miss(sumOfT)
	}()
	wait()
	a.hit(sumOfT)
}

func TestSharedWriteThatLandsLate(t *testing.T) {
	defer func(old time.Duration) { tuning.LingerTime = old }(tuning.LingerTime)
	tuning.LingerTime = time.Second
	f := newFarm(t, testdb.MySQL(t), "cache_watch=self")
	writer, stage := f.staged()
	reader := f.server()
	reader.warm(sumOfT)
	stage.on("update t", func(func() error) error { return io.ErrUnexpectedEOF })
	if _, err := writer.app.Exec("update t set v = 0"); err == nil {
		t.Fatal("the write did not fail")
	}
	reader.miss(sumOfT)
	reader.exec(reader.out, "update t set v = 0")
	want, _ := reader.read(reader.out, sumOfT)
	reader.until("the write has stopped lingering", func() bool {
		got, _ := reader.read(reader.app, sumOfT)
		return got == want
	})
}

func TestSharedCommitAfterClose(t *testing.T) {
	f := newFarm(t, testdb.SQLite(t), "cache_watch=self")
	writer, reader := f.server(), f.server()
	reader.warm(sumOfT)
	tx, err := writer.app.Begin()
	writer.check(err)
	writer.exec(tx, "update t set v = 0")
	writer.check(writer.cache.close())
	writer.check(tx.Commit())
	reader.miss(sumOfT)
}

func TestDamagedSharedEntries(t *testing.T) {
	f := newFarm(t, testdb.SQLite(t), "cache_watch=self")
	f.server().warm(sumOfT)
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
		f.server().miss(sumOfT)
		f.server().adopts(sumOfT)
	}
}

func TestSharedTierLeavesNoGoroutine(t *testing.T) {
	f := newFarm(t, testdb.SQLite(t), "cache_watch=self")
	a := f.server()
	a.warm(sumOfT)
	a.check(f.redis.Stop())
	a.exec(a.app, "update t set v = 0")
	a.check(a.app.Close())
	if !strings.Contains(a.log.String(), "closed before Redis took") {
		t.Errorf("the lost mark was not logged: %s", a.log)
	}
	a.until("no goroutine is left", func() bool {
		stacks := make([]byte, 1<<20)
		text := string(stacks[:runtime.Stack(stacks, true)])
		return !strings.Contains(text, "go-redis") && !strings.Contains(text, "invalidate.(*board)")
	})
}
