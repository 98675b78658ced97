package soak

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/freshsql/freshsql"
	"github.com/freshsql/freshsql/internal/dsn"
	"github.com/freshsql/freshsql/internal/testdb"
	_ "github.com/freshsql/freshsql/redis"
)

// A crowd is three caches on one Redis, which read a rising number while each in
// turn raises it. No read may return less than the floor from before it began.
type crowd struct {
	setup
	t      *testing.T
	pools  []*sql.DB
	caches []*freshsql.Cache
	// replica and sentinel are there only for a failover.
	master, replica, sentinel *testdb.Redis

	floor, writes, reads atomic.Int64
}

// A redisFault's inject returns when it is over.
type redisFault struct {
	name      string
	inject    func(*crowd) error
	failsOver bool
}

var (
	crowdSetups = []setup{
		{"pq", "self", 0}, {"sqlite", "self", 0}, {"mysql", "self", 0}, {"pgx", "database", 0}, {"pgx", "self", 0}, {"mysql", "triggers", 0}, onBinaryLog,
	}
	redisFaults = []redisFault{
		{name: "paused", inject: func(c *crowd) error {
			return errors.Join(c.master.Signal(syscall.SIGSTOP), c.progress(), c.master.Signal(syscall.SIGCONT))
		}},
		{name: "restarted from a snapshot", inject: func(c *crowd) error {
			return errors.Join(c.master.Client.Save(context.Background()).Err(), c.progress(), c.master.Stop(), c.progress(), c.master.Start())
		}},
		{name: "flushed", inject: func(c *crowd) error { return c.master.Client.FlushAll(context.Background()).Err() }},
		{name: "evicting", inject: func(c *crowd) error { return c.starve("allkeys-random") }},
		{name: "full", inject: func(c *crowd) error { return c.starve("noeviction") }},
		{name: "failed over", failsOver: true, inject: func(c *crowd) error {
			c.sentinel.Await(c.t, "master-link-status ok", "sentinel", "replicas", "main")
			err := c.master.Stop()
			c.sentinel.Await(c.t, c.replica.Port, "sentinel", "get-master-addr-by-name", "main")
			return err
		}},
	}
)

func (c *crowd) starve(policy string) error {
	c.master.Do(c.t, "config", "set", "maxmemory-policy", policy, "maxmemory", 1)
	defer c.master.Do(c.t, "config", "set", "maxmemory", 0)
	return c.progress()
}

func newCrowd(t *testing.T, s setup, failsOver bool) *crowd {
	t.Helper()
	target := databases[s.driver](t)
	testdb.Exec(t, target.Open(t), "create table n (v bigint)", "insert into n values (0)", "create table other (v int)")
	c := &crowd{setup: s, t: t, master: testdb.StartRedis(t, testdb.RedisOptions{})}
	config := freshsql.Config{Watch: []string{s.watch}, Redis: c.master.URL(), Logger: slog.New(slog.DiscardHandler)}
	if failsOver {
		c.replica = c.master.StartReplica(t, testdb.RedisOptions{})
		c.sentinel = c.master.StartSentinel(t, testdb.RedisOptions{})
		config.Redis = c.sentinel.URL() + "?master_name=main"
	}
	for range 3 {
		wrapped, _, err := dsn.Open(target.Driver, target.DSN)
		must(t, err)
		connector, err := freshsql.NewConnector(wrapped, config)
		must(t, err)
		db := sql.OpenDB(connector)
		db.SetMaxIdleConns(poolSize)
		t.Cleanup(func() { must(t, db.Close()) })
		cache, err := freshsql.From(db)
		must(t, err)
		c.pools, c.caches = append(c.pools, db), append(c.caches, cache)
	}
	if s.watch == "triggers" {
		must(t, c.caches[0].InstallTriggers(t.Context(), "n"))
	}
	return c
}

func (c *crowd) read(db *sql.DB) error {
	floor, got := c.floor.Load(), int64(0)
	if err := db.QueryRow("select v from n").Scan(&got); err != nil {
		return err
	}
	if c.reads.Add(1); got < floor {
		return fmt.Errorf("read %d after %d was written", got, floor)
	}
	return nil
}

// write raises the floor unless, under self, the writer may not have reached Redis.
func (c *crowd) write() error {
	v := c.writes.Load() + 1
	i := int(v) % len(c.pools)
	if _, err := c.pools[i].Exec(fmt.Sprint("update n set v = ", v)); err != nil {
		return err
	}
	watches := c.caches[i].Stats().Watches
	// A purge succeeds only once all that was kept has been sent too.
	if c.watch != "self" || watches[len(watches)-1].FailedAt.IsZero() || c.caches[i].PurgeTables(context.Background(), "other") == nil {
		c.floor.Store(v)
	}
	c.writes.Store(v)
	time.Sleep(10 * time.Millisecond)
	return nil
}

func awaitMore(what string, more int64, count func() int64) error {
	goal := count() + more
	return eventually("waiting for "+what, func() error {
		if count() < goal {
			return errors.New("too few")
		}
		return nil
	})
}

func (c *crowd) progress() error {
	return errors.Join(awaitMore("writes", 9, c.writes.Load), awaitMore("reads", 50, c.reads.Load))
}

func (c *crowd) shares() error {
	return awaitMore("shared hits", 10, func() (n int64) {
		for _, cache := range c.caches {
			n += cache.Stats().SharedHits
		}
		return n
	})
}

// playRedis requires that calls go on through the fault, and that sharing resumes after it.
func playRedis(t *testing.T, s setup, f redisFault) {
	t.Helper()
	c := newCrowd(t, s, f.failsOver)
	var stopped atomic.Bool
	var clients sync.WaitGroup
	defer c.count()
	defer clients.Wait()
	defer stopped.Store(true)
	repeat := func(call func() error) {
		clients.Go(func() {
			for ; !stopped.Load(); time.Sleep(200 * time.Microsecond) {
				if err := call(); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	repeat(c.write)
	for i := range 2 * len(c.pools) {
		repeat(func() error { return c.read(c.pools[i/2]) })
	}
	must(t, errors.Join(c.shares(), f.inject(c), c.progress(), c.shares()))
}

func (c *crowd) count() {
	totals.faults.Add(1)
	totals.reads.Add(c.reads.Load())
	totals.operations.Add(c.reads.Load() + c.writes.Load())
	for _, cache := range c.caches {
		totals.hits.Add(cache.Stats().Hits)
	}
}

func TestRedisFaults(t *testing.T) {
	for i, f := range redisFaults {
		for j, s := range crowdSetups {
			if *everySetup || i == j {
				t.Run(s.String()+"/"+f.name, func(t *testing.T) { playRedis(t, s, f) })
			}
		}
	}
}
