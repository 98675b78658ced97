package freshsql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/freshsql/freshsql/internal/dsn"
	"github.com/freshsql/freshsql/internal/testdb"
	"github.com/freshsql/freshsql/internal/tuning"
)

func TestMain(m *testing.M) {
	tuning.ColdPatience = time.Minute // tests hold queries for as long as they like
	testdb.Main(m)
}

// A rig is one database, reached through the cache and, as the oracle, without it.
type rig struct {
	t      *testing.T
	target testdb.Target
	// app is the cached pool, and out the bare one.
	app, out *sql.DB
	cache    *Cache
	log      *logBook
}

// newRig makes the tables t(id, v) and u(id, w), runs the statements, and opens a
// cached pool with the given parameters.
func newRig(t *testing.T, target testdb.Target, params string, statements ...string) *rig {
	t.Helper()
	testdb.Exec(t, target.Open(t), append([]string{
		"create table t (id int primary key, v int)",
		"insert into t values (1, 10), (2, 20)",
		"create table u (id int primary key, w int)",
		"insert into u values (1, 100)",
	}, statements...)...)
	return openRig(t, target, params, nil)
}

// openRig opens a cached pool on a database as it is. If adjust is not nil, it may
// change the settings and wrap the real connector.
func openRig(t *testing.T, target testdb.Target, params string, adjust func(driver.Connector, *Config) driver.Connector) *rig {
	t.Helper()
	r := &rig{t: t, target: target, out: target.Open(t), log: &logBook{}}
	rest, config, err := parseDSN(target.With(params))
	r.check(err)
	wrapped, _, err := dsn.Open(config.Driver, rest)
	r.check(err)
	config.Driver, config.Logger = "", slog.New(slog.NewTextHandler(r.log, nil))
	if adjust != nil {
		wrapped = adjust(wrapped, &config)
		_, config.TrustDriver = wrapped.(*stage)
	}
	connector, err := NewConnector(wrapped, config)
	r.check(err)
	r.app = sql.OpenDB(connector)
	t.Cleanup(func() { r.check(r.app.Close()) })
	r.cache, err = From(r.app)
	r.check(err)
	return r
}

func (r *rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// pin takes a connection from a pool until the test ends.
func (r *rig) pin(db *sql.DB) *sql.Conn {
	r.t.Helper()
	conn, err := db.Conn(r.t.Context())
	r.check(err)
	r.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func (r *rig) exec(db testdb.Execer, statements ...string) {
	r.t.Helper()
	testdb.Exec(r.t, db, statements...)
}

// A querier is a *sql.DB, *sql.Conn or *sql.Tx.
type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// read returns a query's rendered result, and whether it was a hit.
func (r *rig) read(db querier, query string, args ...any) (result string, hit bool) {
	r.t.Helper()
	before := r.cache.Stats().Hits
	result, err := testdb.Render(db.QueryContext(r.t.Context(), query, args...))
	r.check(err)
	return result, r.cache.Stats().Hits > before
}

// agree requires that cached answers as bare does, and returns whether it hit.
func (r *rig) agree(cached, bare querier, query string, args ...any) (hit bool) {
	r.t.Helper()
	got, hit := r.read(cached, query, args...)
	if want, _ := r.read(bare, query, args...); got != want {
		r.t.Fatalf("%.200s (hit: %t)\n got %.400s\nwant %.400s", query, hit, got, want)
	}
	return hit
}

// fresh requires the bare driver's answer from the cached pool.
func (r *rig) fresh(query string, args ...any) (hit bool) {
	r.t.Helper()
	return r.agree(r.app, r.out, query, args...)
}

// hit requires a right answer from the cache.
func (r *rig) hit(query string, args ...any) {
	r.t.Helper()
	if !r.fresh(query, args...) {
		stats := r.cache.Stats()
		r.t.Fatalf("no hit: %.200s\nmisses %v, bypasses %v\n%s", query, stats.MissesByReason, stats.BypassesByReason, r.log)
	}
}

// miss requires a right answer from the database.
func (r *rig) miss(query string, args ...any) {
	r.t.Helper()
	if r.fresh(query, args...) {
		r.t.Fatalf("unexpected hit: %.200s", query)
	}
}

// warm requires right answers that end in a hit.
func (r *rig) warm(query string, args ...any) {
	r.t.Helper()
	r.fresh(query, args...)
	r.fresh(query, args...)
	r.hit(query, args...)
}

// live requires that a query keeps going to the database.
func (r *rig) live(db querier, query string) {
	r.t.Helper()
	for range 3 {
		if _, hit := r.read(db, query); hit {
			r.t.Fatalf("unexpected hit: %.200s", query)
		}
	}
}

// A logBook collects what a cache logs.
type logBook struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logBook) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logBook) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}
