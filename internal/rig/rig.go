// Package rig runs a cached pool beside a bare one, for tests that use only the
// public API and take the bare driver as their oracle.
package rig

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"log/slog"
	"strings"
	"sync"
	"testing"

	"github.com/freshsql/freshsql"
	"github.com/freshsql/freshsql/internal/dsn"
	"github.com/freshsql/freshsql/internal/testdb"
)

// A Rig is one database, reached through the cache and, as the oracle, without it.
type Rig struct {
	T      *testing.T
	Target testdb.Target
	// App is the cached pool, and Out the bare one.
	App, Out *sql.DB
	Cache    *freshsql.Cache
	Log      *LogBook
}

// New seeds a database, and opens a cached pool with the given DSN parameters.
func New(t *testing.T, target testdb.Target, params string, statements ...string) *Rig {
	t.Helper()
	Seed(t, target, statements...)
	return Open(t, target, params, nil)
}

// Seed makes the tables t(id, v) and u(id, w), and runs the statements.
func Seed(t *testing.T, target testdb.Target, statements ...string) {
	t.Helper()
	testdb.Exec(t, target.Open(t), append([]string{
		"create table t (id int primary key, v int)",
		"insert into t values (1, 10), (2, 20)",
		"create table u (id int primary key, w int)",
		"insert into u values (1, 100)",
	}, statements...)...)
}

// Open opens a cached pool on a database as it is. If adjust is not nil, it may
// change the settings and wrap the real connector.
func Open(t *testing.T, target testdb.Target, params string, adjust func(driver.Connector, *freshsql.Config) driver.Connector) *Rig {
	t.Helper()
	r := &Rig{T: t, Target: target, Out: target.Open(t), Log: &LogBook{}}
	rest, config, err := parseDSN(target.With(params))
	r.Check(err)
	wrapped, _, err := dsn.Open(config.Driver, rest)
	r.Check(err)
	config.Driver, config.Logger = "", slog.New(slog.NewTextHandler(r.Log, nil))
	if adjust != nil {
		wrapped = adjust(wrapped, &config)
		_, config.TrustDriver = wrapped.(*Stage)
	}
	connector, err := freshsql.NewConnector(wrapped, config)
	r.Check(err)
	r.App = sql.OpenDB(connector)
	t.Cleanup(func() { r.Check(r.App.Close()) })
	r.Cache, err = freshsql.From(r.App)
	r.Check(err)
	return r
}

// Check ends the test if err is not nil.
func (r *Rig) Check(err error) {
	r.T.Helper()
	if err != nil {
		r.T.Fatal(err)
	}
}

// Pin takes a connection from a pool until the test ends.
func (r *Rig) Pin(db *sql.DB) *sql.Conn {
	r.T.Helper()
	conn, err := db.Conn(r.T.Context())
	r.Check(err)
	r.T.Cleanup(func() { _ = conn.Close() })
	return conn
}

// Exec runs the statements in turn, and ends the test at the first error.
func (r *Rig) Exec(db testdb.Execer, statements ...string) {
	r.T.Helper()
	testdb.Exec(r.T, db, statements...)
}

// A Querier is a *sql.DB, *sql.Conn or *sql.Tx.
type Querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// Read returns a query's rendered result, and whether it was a hit.
func (r *Rig) Read(db Querier, query string, args ...any) (result string, hit bool) {
	r.T.Helper()
	before := r.Cache.Stats().Hits
	result, err := testdb.Render(db.QueryContext(r.T.Context(), query, args...))
	r.Check(err)
	return result, r.Cache.Stats().Hits > before
}

// Agree requires that cached answers as bare does, and returns whether it hit.
func (r *Rig) Agree(cached, bare Querier, query string, args ...any) (hit bool) {
	r.T.Helper()
	got, hit := r.Read(cached, query, args...)
	if want, _ := r.Read(bare, query, args...); got != want {
		r.T.Fatalf("%.200s (hit: %t)\n got %.400s\nwant %.400s", query, hit, got, want)
	}
	return hit
}

// Fresh requires the bare driver's answer from the cached pool.
func (r *Rig) Fresh(query string, args ...any) (hit bool) {
	r.T.Helper()
	return r.Agree(r.App, r.Out, query, args...)
}

// Hit requires a right answer from the cache.
func (r *Rig) Hit(query string, args ...any) {
	r.T.Helper()
	if !r.Fresh(query, args...) {
		stats := r.Cache.Stats()
		r.T.Fatalf("no hit: %.200s\nmisses %v, bypasses %v\n%s", query, stats.MissesByReason, stats.BypassesByReason, r.Log)
	}
}

// Miss requires a right answer from the database.
func (r *Rig) Miss(query string, args ...any) {
	r.T.Helper()
	if r.Fresh(query, args...) {
		r.T.Fatalf("unexpected hit: %.200s", query)
	}
}

// Warm requires right answers that end in a hit.
func (r *Rig) Warm(query string, args ...any) {
	r.T.Helper()
	r.Fresh(query, args...)
	r.Fresh(query, args...)
	r.Hit(query, args...)
}

// Live requires that a query keeps going to the database.
func (r *Rig) Live(db Querier, query string) {
	r.T.Helper()
	for range 3 {
		if _, hit := r.Read(db, query); hit {
			r.T.Fatalf("unexpected hit: %.200s", query)
		}
	}
}

// Background runs f on another goroutine, and returns a function that waits for it.
func (r *Rig) Background(f func() error) (wait func()) {
	done := make(chan error, 1)
	go func() { done <- f() }()
	return func() {
		r.T.Helper()
		r.Check(<-done)
	}
}

// A LogBook collects what a cache logs.
type LogBook struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *LogBook) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *LogBook) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}
