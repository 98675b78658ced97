package harm

import (
	"context"
	"database/sql"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/freshsql/freshsql"
	"github.com/freshsql/freshsql/internal/testdb"
)

// Parallel tests do without the database watch, which any test's write disturbs.

func TestCatalogReadOutlivesItsCallers(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		bare := seed(t, target)
		a, spy := spyOn(t, target, self())
		conn := a.pin(background)
		readWhileHeld := func(text string) {
			t.Helper()
			spy.take()
			gate := spy.hold(t, 1, readsCatalog)
			eventually(t, "the catalog is asked for", func() bool {
				ctx, giveUp := context.WithCancel(brisk)
				defer giveUp()
				start(ctx, conn, text).expect(t, "1")
				return gate.arrived.Load() > 0
			})
			start(brisk, conn, text).expect(t, "1")
			gate.release()
			a.awaitHit(brisk, conn, "1", text)
			if n := spy.count(func(st statement) bool { return st.conn == 1 && readsCatalog(st) }); n > 0 {
				t.Errorf("%d questions about the catalog ran on the caller's connection", n)
			}
		}
		readWhileHeld(read)
		testdb.Exec(t, bare, "create table added as select * from t")
		readWhileHeld("select v from added")
	})
}

func TestColdPoolReadsTheCatalogOnce(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		seed(t, target)
		a, spy := spyOn(t, target, self())
		a.SetMaxOpenConns(4)
		a.SetMaxIdleConns(4)
		gate := spy.hold(t, 100, readsCatalog)
		eventually(t, "the catalog is asked for", func() bool {
			var calls []call
			for range 20 {
				calls = append(calls, start(brisk, a, read))
			}
			for _, c := range calls {
				c.expect(t, "1")
			}
			return gate.arrived.Load() > 0
		})
		if n := gate.arrived.Load(); n != 1 {
			t.Errorf("the catalog is being read %d times", n)
		}
		gate.release()
		a.awaitHit(brisk, a, "1", read)
	}, "pq", "mysql")
}

// Drivers close a connection whose statement is cancelled.
func TestCancellingDuringAQuestionKeepsTheSession(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		seed(t, target)
		giveUp := make(chan context.CancelFunc, 1)
		s := &spy{Connector: connectorOf(t, target)}
		s.onStatement = func(context.Context, execer) error {
			select {
			case cancel := <-giveUp:
				cancel()
			default:
			}
			return nil
		}
		a := wrap(t, s, freshsql.Config{TrustDriver: true})
		conn := a.pin(background)
		testdb.Exec(t, conn, "select pg_advisory_lock(1)")
		a.awaitHit(background, conn, "1", read)
		ctx, cancel := context.WithCancel(background)
		giveUp <- cancel
		_, _ = value(ctx, conn, read) // it may fail or not
		if ctx.Err() == nil {
			t.Fatal("the hit asked no question")
		}
		a.expect(background, conn, "true", "select pg_advisory_unlock(1)")
	}, "postgres")
}

func TestHurriedCallSendsOnlyItsStatement(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		bare := seed(t, target)
		a, spy := spyOn(t, target, usual(target))
		const write = "update t set v = 1"
		check := func(when string) {
			t.Helper()
			a.expect(hurried, a, "1", read)
			_, err := a.ExecContext(hurried, write)
			must(t, err)
			a.expect(hurried, a, "1", read)
			var sent []string
			for _, st := range spy.take() {
				if st.conn == 1 {
					sent = append(sent, st.text)
				}
			}
			if got := strings.Join(sent, "; "); !strings.HasSuffix(got, write+"; "+read) || len(sent) > 3 || len(sent) == 3 && sent[0] != read {
				t.Errorf("%s it sent: %.300s", when, got)
			}
		}
		check("on the first connection")
		a.awaitHit(background, a, "1", read)
		testdb.Exec(t, bare, "create table outside (v int)")
		testdb.Exec(t, a, "create table inside (v int)")
		spy.take()
		check("after DDL")
	}, "postgres", "mysql")
}

func TestHurriedFirstWriteReachesOtherServers(t *testing.T) {
	redis := testdb.StartRedis(t, testdb.RedisOptions{})
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		seed(t, target)
		config := self()
		config.Redis = redis.URL()
		reader := open(t, target, config)
		reader.awaitHit(background, reader, "1", read)
		writer, _ := spyOn(t, target, config)
		_, err := writer.ExecContext(hurried, "update t set v = 2")
		must(t, err)
		must(t, writer.Close())
		reader.expect(background, reader, "2", read)
	}, "pq", "mysql")
}

func etlApp(t *testing.T, target testdb.Target) (a *app, s *spy, bare *sql.DB) {
	t.Helper()
	bare = seed(t, target, "create table etl_timestamp (etl_timestamp int)", "insert into etl_timestamp values (1)")
	a, s = spyOn(t, target, freshsql.Config{Watch: []string{"etl"}})
	return a, s, bare
}

func asksETL(st statement) bool { return strings.Contains(st.text, " etl_timestamp from") }

func TestSlowETLQueryCostsNoDeadline(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		a, spy, _ := etlApp(t, target)
		gate := spy.hold(t, 100, asksETL)
		eventually(t, "the ETL query is sent", func() bool {
			start(brisk, a, read).expect(t, "1")
			return gate.arrived.Load() > 0
		})
		start(brisk, a, read).expect(t, "1")
		gate.release()
		a.awaitHit(brisk, a, "1", read)
	}, "pq", "mysql")
}

func TestETLQueryThatTurnsSlowCostsNoDeadline(t *testing.T) {
	target := testdb.Postgres(t)
	bare := seed(t, target, "create table load as select 0 as seconds")
	a, _ := spyOn(t, target, freshsql.Config{Watch: []string{"etl"}, ETLQuery: "select seconds from load where pg_sleep(seconds) is not null"})
	a.awaitHit(brisk, a, "1", read)
	testdb.Exec(t, bare, "update load set seconds = 20")
	start(brisk, a, read).expect(t, "1")
}

func TestLockedETLTableCostsNoDeadline(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		a, _, bare := etlApp(t, target)
		a.awaitHit(brisk, a, "1", read)
		locker, err := bare.Conn(background)
		must(t, err)
		defer locker.Close()
		lock, unlock := []string{"begin", "lock table etl_timestamp"}, "rollback"
		if target.Engine == "mysql" {
			lock, unlock = []string{"lock tables etl_timestamp write"}, "unlock tables"
		}
		testdb.Exec(t, locker, lock...)
		for range 3 {
			start(brisk, a, read).expect(t, "1")
		}
		testdb.Exec(t, locker, unlock)
		a.awaitHit(brisk, a, "1", read)
	}, "pgx", "mysql")
}

func TestSilentRedisCostsNoDeadline(t *testing.T) {
	redis := testdb.StartRedis(t, testdb.RedisOptions{})
	config := self()
	config.Redis = redis.URL() + "?source=test&timeout=1m"
	for name, text := range map[string]string{"hit": read, "miss": "select max(v) from t", "write": "update t set v = 1 returning v"} {
		t.Run(name, func(t *testing.T) {
			target := testdb.Postgres(t)
			seed(t, target)
			a, _ := spyOn(t, target, config)
			a.awaitHit(background, a, "1", read)
			must(t, redis.Signal(syscall.SIGSTOP))
			defer func() { must(t, redis.Signal(syscall.SIGCONT)) }()
			start(brisk, a, text).expect(t, "1")
		})
	}
}

func TestSpareIsClosed(t *testing.T) {
	for name, end := range map[string]func(*app){
		"with the pool's last connection": func(a *app) { a.SetMaxIdleConns(0) },
		"by Close":                        func(a *app) { must(a.t, a.Close()) },
	} {
		t.Run(name, func(t *testing.T) {
			target := testdb.Postgres(t)
			seed(t, target)
			a, spy := spyOn(t, target, self())
			a.awaitHit(brisk, a, "1", read)
			if n := spy.open.Load(); n != 2 {
				t.Fatalf("%d connections are open, want the pool's and the spare", n)
			}
			end(a)
			eventually(t, "all connections are closed", func() bool { return spy.open.Load() == 0 })
		})
	}
}

// holdCatalog reads until the catalog is being read elsewhere, and keeps that from finishing.
func holdCatalog(t *testing.T, s *spy, q querier) *gate {
	t.Helper()
	gate := s.hold(t, 1, readsCatalog)
	eventually(t, "the catalog is asked for", func() bool {
		start(brisk, q, read).expect(t, "1")
		return gate.arrived.Load() > 0
	})
	return gate
}

func TestCloseEndsTheSparesWork(t *testing.T) {
	target := testdb.PGX(t)
	seed(t, target)
	a, spy := spyOn(t, target, self())
	holdCatalog(t, spy, a)
	must(t, a.Close())
	if n := spy.open.Load(); n != 0 {
		t.Errorf("%d connections are open after Close", n)
	}
}

func TestSpareGivesWayAtAConnectionLimit(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		user := "limited_" + target.Database
		create, grant := "create role "+user+" login connection limit 2", "grant select on t to "+user
		if target.Engine == "mysql" {
			create, grant = "create user "+user+" with max_user_connections 2", "grant all on "+target.Database+".* to "+user
		}
		seed(t, target, create, grant)
		a, spy := spyOn(t, target.As(user), self())
		first := a.pin(background)
		holdCatalog(t, spy, first)
		a.expect(background, a.pin(background), "1", read)
		a.awaitHit(background, first, "1", read)
	}, "pq", "mysql")
}

func overPGXPool(t *testing.T, size string) (*app, *spy) {
	t.Helper()
	target := testdb.PGX(t)
	seed(t, target)
	pool, err := pgxpool.New(background, target.DSN+"&pool_max_conns="+size)
	must(t, err)
	t.Cleanup(pool.Close)
	s := &spy{Connector: stdlib.GetPoolConnector(pool)}
	a := wrap(t, s, freshsql.Config{TrustDriver: true})
	a.SetMaxIdleConns(0) // as stdlib.OpenDBFromPool does
	return a, s
}

func TestPGXPoolOfOneConnection(t *testing.T) {
	a, _ := overPGXPool(t, "1")
	a.awaitHit(brisk, a, "1", read)
	testdb.Exec(t, a, "create table added (v int)", "update t set v = 2")
	a.awaitHit(brisk, a, "2", read)
}

// The spare can have no connection until the caller is done, so the caller must not wait for it.
func TestPGXPoolOfOneConnectionWithoutADeadline(t *testing.T) {
	a, _ := overPGXPool(t, "1")
	ctx, cancel := context.WithCancel(background)
	defer cancel()
	defer time.AfterFunc(patience/2, cancel).Stop()
	a.expect(ctx, a, "1", read)
}

func TestSpareGivesWayToAWaiterOfAPGXPool(t *testing.T) {
	a, spy := overPGXPool(t, "2")
	gate := holdCatalog(t, spy, a.pin(background))
	waiter := start(background, a, read)
	eventually(t, "the call waits for a connection", func() bool { return blockedIn("pgxpool.(*Pool).Acquire") || len(waiter) > 0 })
	gate.release()
	waiter.expect(t, "1")
}
