package freshsql

import (
	"context"
	"database/sql/driver"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/freshsql/freshsql/internal/testdb"
)

var errStagedRefusal = errors.New("staged refusal")

func refuseStatement(func() error) error { return errStagedRefusal }

// Taken for a transaction, the connection would never hit again, and its writes
// would wait for a COMMIT that never comes.
func TestFailedProbeIsNoTransaction(t *testing.T) {
	probes := map[string]string{"postgres": "pg_catalog.now()", "mysql": "savepoint freshsql_probe", "sqlite": "begin"}
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		r, stage := newStagedRig(t, target, "cache_watch=self")
		r.warm(sumT)
		doubted := r.pin(r.app)
		stage.on("commit", refuseStatement)
		if _, err := doubted.ExecContext(t.Context(), "commit"); err == nil {
			t.Fatal("the commit went through")
		}
		stage.on(probes[target.Engine], refuseStatement)
		r.agree(doubted, r.out, sumT)
		r.warm(sumT)
		r.exec(doubted, "update t set v = v + 1")
		r.fresh(sumT)
		r.agree(doubted, r.out, sumT)
		if !r.agree(doubted, r.out, sumT) {
			t.Error("the connection no longer hits")
		}
	})
}

// modernc's driver reports a context that ended while the statement succeeded.
func TestBeginThatFailsAfterItRan(t *testing.T) {
	r, stage := newStagedRig(t, testdb.SQLite(t), "cache_watch=self")
	r.warm(sumT)
	writer := r.pin(r.app)
	stage.on("begin", func(send func() error) error { return errors.Join(send(), context.Canceled) })
	if _, err := writer.ExecContext(t.Context(), "begin"); err == nil {
		t.Fatal("no error was staged")
	}
	r.exec(writer, "update t set v = v + 1")
	r.live(writer, sumT)
	r.fresh(sumT)
	r.exec(writer, "rollback")
	r.warm(sumT)
}

// statement_timeout can strike the statement that ends the cache's own transaction.
func TestOwnRollbackThatFails(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		r, stage := newStagedRig(t, target, "")
		conn := r.pin(r.app)
		var refuseTheEnd func(send func() error) error
		refuseTheEnd = func(send func() error) error {
			if stage.count("rollback") > stage.count("rollback to") {
				return errStagedRefusal
			}
			stage.on("rollback", refuseTheEnd)
			return send()
		}
		stage.on("rollback", refuseTheEnd)
		r.agree(conn, r.out, sumT)
		r.exec(conn, "update t set v = v + 1")
		var sum int
		if r.check(r.out.QueryRowContext(t.Context(), sumT).Scan(&sum)); sum != 32 {
			t.Fatalf("the write was not committed: the sum is %d", sum)
		}
	}, "postgres")
}

func TestCancelledWhileIdentifying(t *testing.T) {
	r, stage := newStagedRig(t, testdb.PGX(t), "")
	ctx, cancel := context.WithCancel(t.Context())
	stage.on("pg_settings", func(send func() error) error {
		cancel()
		return send()
	})
	conn, err := r.app.Conn(ctx)
	r.check(err)
	r.agree(conn, r.out, sumT) // the cancellation has not broken it
	r.check(conn.Close())
	r.warm(sumT)
}

// Sent with a context that has ended, the query would fail as a bad connection.
func TestCancelledDuringAQuestion(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		r, stage := newStagedRig(t, target, "")
		conn := r.pin(r.app)
		r.warm(sumT)
		r.agree(conn, r.out, sumT)
		ctx, cancel := context.WithCancel(t.Context())
		stage.on("snapshot", func(func() error) error {
			cancel()
			return ctx.Err()
		})
		if _, err := testdb.Render(conn.QueryContext(ctx, sumT)); !errors.Is(err, context.Canceled) {
			t.Fatalf("got %v", err)
		}
		r.agree(conn, r.out, sumT)
	}, "postgres")
}

// A fullServer refuses connections once it is told to.
type fullServer struct {
	driver.Connector
	full atomic.Bool
}

func (s *fullServer) Connect(ctx context.Context) (driver.Conn, error) {
	if s.full.Load() {
		return nil, errStagedRefusal
	}
	return s.Connector.Connect(ctx)
}

func TestOwnWorkAtTheConnectionLimit(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		newRig(t, target, "")
		server := &fullServer{}
		r := openRig(t, target, "cache_watch=self", func(wrapped driver.Connector, _ *Config) driver.Connector {
			server.Connector = wrapped
			return server
		})
		r.warm(sumT)
		server.full.Store(true)
		if x, err := r.cache.Explain(t.Context(), sumT); err != nil || !x.Cacheable {
			t.Fatalf("Explain: %v, %v", x, err)
		}
		r.exec(r.out, "create table later (id int)")
		r.check(r.cache.PurgeTables(t.Context(), "later"))
		r.warm(sumT)

		r.pin(r.app)
		if _, err := r.cache.Explain(t.Context(), sumT); !errors.Is(err, errStagedRefusal) {
			t.Fatalf("with no connection to be had: %v", err)
		}
	})
}

// With a shared cache, modernc's driver makes every other connection wait for
// these transactions, whatever its busy_timeout. So does the private one.
func TestCommitUnderASharedCache(t *testing.T) {
	for _, statements := range [][]string{
		{"begin", "create table later (id int)", "update t set v = v + 1", "commit"},
		{"begin exclusive", "update t set v = v + 1", "commit"},
		{"begin", "update t set v = v + 1", "commit"},
	} {
		target := testdb.SQLite(t)
		target.DSN = "file:" + strings.TrimPrefix(target.DSN, "file:") + "&cache=shared"
		r := newRig(t, target, "")
		r.warm(sumT)
		writer := r.pin(r.app)
		watchdog := time.AfterFunc(30*time.Second, func() { panic("deadlock: " + statements[0]) })
		r.exec(writer, statements...)
		watchdog.Stop()
		r.warm(sumT)
	}
}
