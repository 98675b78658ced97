package sessions

import (
	"context"
	"database/sql/driver"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/freshsql/freshsql"
	"github.com/freshsql/freshsql/internal/rig"
	"github.com/freshsql/freshsql/internal/testdb"
)

var errStagedRefusal = errors.New("staged refusal")

func refuseStatement(func() error) error { return errStagedRefusal }

// Taken for a transaction, the connection would never hit again, and its writes
// would wait for a COMMIT that never comes.
func TestFailedProbeIsNoTransaction(t *testing.T) {
	probes := map[string]string{"postgres": "pg_catalog.now()", "mysql": "savepoint freshsql_probe", "sqlite": "begin"}
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		r, stage := rig.NewStaged(t, target, "cache_watch=self")
		r.Warm(sumT)
		doubted := r.Pin(r.App)
		stage.On("commit", refuseStatement)
		if _, err := doubted.ExecContext(t.Context(), "commit"); err == nil {
			t.Fatal("the commit went through")
		}
		stage.On(probes[target.Engine], refuseStatement)
		r.Agree(doubted, r.Out, sumT)
		r.Warm(sumT)
		r.Exec(doubted, "update t set v = v + 1")
		r.Fresh(sumT)
		r.Agree(doubted, r.Out, sumT)
		if !r.Agree(doubted, r.Out, sumT) {
			t.Error("the connection no longer hits")
		}
	})
}

// modernc's driver reports a context that ended while the statement succeeded.
func TestBeginThatFailsAfterItRan(t *testing.T) {
	r, stage := rig.NewStaged(t, testdb.SQLite(t), "cache_watch=self")
	r.Warm(sumT)
	writer := r.Pin(r.App)
	stage.On("begin", func(send func() error) error { return errors.Join(send(), context.Canceled) })
	if _, err := writer.ExecContext(t.Context(), "begin"); err == nil {
		t.Fatal("no error was staged")
	}
	r.Exec(writer, "update t set v = v + 1")
	r.Live(writer, sumT)
	r.Fresh(sumT)
	r.Exec(writer, "rollback")
	r.Warm(sumT)
}

// statement_timeout can strike the statement that ends the cache's own transaction.
func TestOwnRollbackThatFails(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		r, stage := rig.NewStaged(t, target, "")
		conn := r.Pin(r.App)
		var refuseTheEnd func(send func() error) error
		refuseTheEnd = func(send func() error) error {
			if stage.Count("rollback") > stage.Count("rollback to") {
				return errStagedRefusal
			}
			stage.On("rollback", refuseTheEnd)
			return send()
		}
		stage.On("rollback", refuseTheEnd)
		r.Agree(conn, r.Out, sumT)
		r.Exec(conn, "update t set v = v + 1")
		var sum int
		if r.Check(r.Out.QueryRowContext(t.Context(), sumT).Scan(&sum)); sum != 32 {
			t.Fatalf("the write was not committed: the sum is %d", sum)
		}
	}, "postgres")
}

func TestCancelledWhileIdentifying(t *testing.T) {
	r, stage := rig.NewStaged(t, testdb.PGX(t), "")
	ctx, cancel := context.WithCancel(t.Context())
	stage.On("pg_settings", func(send func() error) error {
		cancel()
		return send()
	})
	conn, err := r.App.Conn(ctx)
	r.Check(err)
	r.Agree(conn, r.Out, sumT) // the cancellation has not broken it
	r.Check(conn.Close())
	r.Warm(sumT)
}

// Sent with a context that has ended, the query would fail as a bad connection.
func TestCancelledDuringAQuestion(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		r, stage := rig.NewStaged(t, target, "")
		conn := r.Pin(r.App)
		r.Warm(sumT)
		r.Agree(conn, r.Out, sumT)
		ctx, cancel := context.WithCancel(t.Context())
		stage.On("snapshot", func(func() error) error {
			cancel()
			return ctx.Err()
		})
		if _, err := testdb.Render(conn.QueryContext(ctx, sumT)); !errors.Is(err, context.Canceled) {
			t.Fatalf("got %v", err)
		}
		r.Agree(conn, r.Out, sumT)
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
		rig.New(t, target, "")
		server := &fullServer{}
		r := rig.Open(t, target, "cache_watch=self", func(wrapped driver.Connector, _ *freshsql.Config) driver.Connector {
			server.Connector = wrapped
			return server
		})
		r.Warm(sumT)
		server.full.Store(true)
		if x, err := r.Cache.Explain(t.Context(), sumT); err != nil || !x.Cacheable {
			t.Fatalf("Explain: %v, %v", x, err)
		}
		r.Exec(r.Out, "create table later (id int)")
		r.Check(r.Cache.PurgeTables(t.Context(), "later"))
		r.Warm(sumT)

		r.Pin(r.App)
		if _, err := r.Cache.Explain(t.Context(), sumT); !errors.Is(err, errStagedRefusal) {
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
		r := rig.New(t, target, "")
		r.Warm(sumT)
		writer := r.Pin(r.App)
		watchdog := time.AfterFunc(30*time.Second, func() { panic("deadlock: " + statements[0]) })
		r.Exec(writer, statements...)
		watchdog.Stop()
		r.Warm(sumT)
	}
}
