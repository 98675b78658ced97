package harm

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"log/slog"
	"testing"
	"time"

	"github.com/freshsql/freshsql"
	"github.com/freshsql/freshsql/internal/dsn"
	"github.com/freshsql/freshsql/internal/testdb"
	_ "github.com/freshsql/freshsql/redis" // registers the shared tier
)

func TestMain(m *testing.M) { testdb.Main(m) }

const (
	read = "select v from t"
	// patience is how long anything may take on a busy machine before it counts as a hang.
	patience = 8 * time.Second
)

var background = context.Background()

// seed makes the table t with the value 1, and returns a pool of the bare driver.
func seed(t *testing.T, target testdb.Target, more ...string) *sql.DB {
	t.Helper()
	bare := target.Open(t)
	testdb.Exec(t, bare, append([]string{"create table t (v int)", "insert into t values (1)"}, more...)...)
	return bare
}

// An app is a cached pool.
type app struct {
	*sql.DB
	t     *testing.T
	cache *freshsql.Cache
}

func self() freshsql.Config { return freshsql.Config{Watch: []string{"self"}} }

// usual returns the default watch, or self where there is none.
func usual(target testdb.Target) freshsql.Config {
	if target.Engine == "mysql" {
		return self()
	}
	return freshsql.Config{}
}

func connectorOf(t *testing.T, target testdb.Target) driver.Connector {
	t.Helper()
	connector, _, err := dsn.Open(target.Driver, target.DSN)
	must(t, err)
	return connector
}

func open(t *testing.T, target testdb.Target, config freshsql.Config) *app {
	t.Helper()
	return wrap(t, connectorOf(t, target), config)
}

func wrap(t *testing.T, wrapped driver.Connector, config freshsql.Config) *app {
	t.Helper()
	config.Logger = slog.New(slog.DiscardHandler)
	connector, err := freshsql.NewConnector(wrapped, config)
	must(t, err)
	a := &app{DB: sql.OpenDB(connector), t: t}
	t.Cleanup(func() { _ = a.Close() }) // a test may have cut its connections
	a.cache, err = freshsql.From(a.DB)
	must(t, err)
	return a
}

// pin returns a connection that stays out of the pool until the test ends.
func (a *app) pin(ctx context.Context) *sql.Conn {
	a.t.Helper()
	conn, err := a.Conn(ctx)
	must(a.t, err)
	a.t.Cleanup(func() { _ = conn.Close() }) // the test may have closed it
	return conn
}

// A querier is a *sql.DB, *sql.Conn or *sql.Tx.
type querier interface {
	QueryContext(context.Context, string, ...any) (*sql.Rows, error)
}

// value returns the last row of a query with one column.
func value(ctx context.Context, q querier, text string, args ...any) (string, error) {
	rows, err := q.QueryContext(ctx, text, args...)
	if err != nil {
		return "", err
	}
	defer rows.Close()
	var v sql.NullString
	for rows.Next() {
		if err := rows.Scan(&v); err != nil {
			return "", err
		}
	}
	if !v.Valid {
		return "NULL", rows.Err()
	}
	return v.String, rows.Err()
}

// expect requires a query's value, and reports whether it was a hit.
func (a *app) expect(ctx context.Context, q querier, want, text string, args ...any) (hit bool) {
	a.t.Helper()
	before := a.cache.Stats().Hits
	got, err := value(ctx, q, text, args...)
	if err != nil || got != want {
		a.t.Fatalf("%s: got %q, %v, want %q", text, got, err, want)
	}
	return a.cache.Stats().Hits > before
}

// awaitHit repeats a query, which must give the value each time, until it is a hit.
func (a *app) awaitHit(ctx context.Context, q querier, want, text string, args ...any) {
	a.t.Helper()
	for end := time.Now().Add(patience); !a.expect(ctx, q, want, text, args...); time.Sleep(time.Millisecond) {
		if stats := a.cache.Stats(); time.Now().After(end) {
			a.t.Fatalf("%s: no hit: misses %v, bypasses %v, watches %+v", text, stats.MissesByReason, stats.BypassesByReason, stats.Watches)
		}
	}
}

type answer struct {
	value string
	err   error
}

// A call is a query that runs beside the test.
type call chan answer

func start(ctx context.Context, q querier, text string) call {
	c := make(call, 1)
	go func() {
		v, err := value(ctx, q, text)
		c <- answer{v, err}
	}()
	return c
}

func (c call) expect(t *testing.T, want string) {
	t.Helper()
	select {
	case got := <-c:
		if got.err != nil || got.value != want {
			t.Fatalf("got %q, %v, want %q", got.value, got.err, want)
		}
	case <-time.After(patience):
		t.Fatal("the call hangs")
	}
}

// A nearDeadline always has so much time left, and never ends. The cache plans by
// it, and a busy machine cannot make the call fail.
type nearDeadline struct {
	context.Context
	left time.Duration
}

var never = make(chan struct{})

func (c nearDeadline) Deadline() (time.Time, bool) { return time.Now().Add(c.left), true }
func (nearDeadline) Done() <-chan struct{}         { return never }

var (
	// hurried has no time for any question, and brisk none for one that may be long.
	hurried context.Context = nearDeadline{background, time.Microsecond}
	brisk   context.Context = nearDeadline{background, 600 * time.Millisecond}
)

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for end := time.Now().Add(time.Minute); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}

var must = testdb.Check
