package session

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"math"
	"sync/atomic"
	"time"

	"github.com/freshsql/freshsql/internal/account"
	"github.com/freshsql/freshsql/internal/clock"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/dialect/known"
	"github.com/freshsql/freshsql/internal/memo"
	"github.com/freshsql/freshsql/internal/plan"
	"github.com/freshsql/freshsql/internal/stats"
	"github.com/freshsql/freshsql/internal/warn"
	"github.com/freshsql/freshsql/invalidate"
)

// Settings are what one cache's sessions have in common.
type Settings struct {
	Connector driver.Connector
	// Dialect names the kind of database, or is "" to have it detected.
	Dialect     string
	TrustDriver bool
	// Watches returns those to use on a kind of database, or why it lacks one.
	Watches      func(dialect.Dialect) ([]invalidate.Kind, error)
	Self         bool
	MaxStaleness time.Duration

	Counters *invalidate.Counters
	Planner  *plan.Planner
	Accounts *account.Book
	Stats    *stats.Recorder
	Log      *warn.Log
	// Budget bounds the bytes that are kept about identities, and MaxScratch those of
	// a session's buffer.
	Budget, MaxScratch int
	// Owner is the cache, for those who find it through a session.
	Owner io.Closer
}

// A Source opens the sessions of one cache. It is safe for concurrent use.
type Source struct {
	Settings
	// Pool lends connections where a new one would not see the same database.
	Pool atomic.Pointer[sql.DB]

	// monitor is nil until a connection has shown the dialect. Until then undetected
	// stands in, under which nothing is cached and every write reaches everything.
	monitor    atomic.Pointer[invalidate.Monitor]
	undetected *invalidate.Monitor
	spare      spare
	uncertain  invalidate.UncertainWrites
	histories  *memo.Table[pastSession]
	// file is the path of an embedded database, once it is known.
	file   atomic.Pointer[string]
	serial atomic.Uint64
	closed atomic.Bool
	// questionCost is how long an identity last took to read, and measureAt when the
	// spare connection may next find that out.
	questionCost, measureAt atomic.Int64
	// clearAt is when the spare connection may next check the schema for a write.
	clearAt clock.Latest
}

// NewSource connects to nothing yet.
func NewSource(settings Settings) *Source {
	src := &Source{Settings: settings, histories: memo.New[pastSession](settings.Budget / 2)}
	src.spare.source, src.spare.turn = src, make(chan struct{}, 1)
	src.undetected = invalidate.NewMonitor(invalidate.Options{
		Counters: src.Counters, Dialect: known.Generic, Self: true, Log: src.Log.Logger,
	})
	return src
}

// Monitor returns nil before the kind of database is known.
func (src *Source) Monitor() *invalidate.Monitor { return src.monitor.Load() }

var errClosed = errors.New("freshsql: the database is closed")

// Open makes a connection for the application's pool.
func (src *Source) Open(ctx context.Context) (*Session, error) { return src.open(ctx, false) }

func (src *Source) open(ctx context.Context, own bool) (*Session, error) {
	if src.closed.Load() {
		return nil, errClosed
	}
	s := &Session{source: src, Serial: src.serial.Add(1), pooled: !own, identity: identityState{changed: true}}
	if file := src.file.Load(); file != nil {
		s.identity.fileBefore = dialect.FileID(*file)
	}
	connect, start := src.spare.connectPool, clock.Now()
	if own {
		connect = src.Connector.Connect
	}
	wrapped, err := connect(ctx)
	if err != nil {
		return nil, err
	}
	s.Conn.DB, s.Conn.Own, s.connecting = dialect.NewConn(wrapped), own, clock.Now()-start
	s.trusted, s.tx.writes = s.Conn.DB.Known || src.TrustDriver, src.Counters.NewWrites()
	s.use(src.undetected)
	s.allow(ctx, start+s.connecting, 0)
	if src.evidentDialect() != nil || src.Monitor() != nil {
		err = s.detect(ctx)
	} else {
		s.Briefly(ctx, func(ctx context.Context) { err = s.detect(ctx) })
	}
	if err == nil && s.pooled && s.monitor.Unvetted() {
		s.Briefly(ctx, func(ctx context.Context) { err = s.monitor.Vet(ctx, s.Conn.DB) })
	}
	if err != nil {
		_ = wrapped.Close() // the first error is the cause
		return nil, err
	}
	if s.pooled {
		src.spare.count(1)
	}
	src.restoreHistory(s)
	// While statements step aside, the connection may be closed before anything needs its identity.
	if s.pooled && !s.traits.Embedded && src.Accounts.AnyPaused(clock.Now()) {
		return s, nil
	}
	if !s.identify(ctx) && ctx.Err() != nil {
		_ = s.Close() // drivers give up a connection whose statement was cancelled
		return nil, ctx.Err()
	}
	return s, nil
}

func (s *Session) use(m *invalidate.Monitor) {
	s.monitor, s.traits = m, m.Dialect.Traits()
	s.Conn.Identity.Syntax.Dialect = s.traits.Syntax
}

// evidentDialect returns nil if the database must be asked what it is.
func (src *Source) evidentDialect() dialect.Dialect {
	d, evident := known.Named(src.Dialect)
	if !evident {
		d, evident = known.Evident(src.Connector.Driver())
	}
	if !evident {
		return nil
	}
	return d
}

func (src *Source) monitorFor(ctx context.Context, first dialect.Conn) (*invalidate.Monitor, error) {
	if m := src.Monitor(); m != nil {
		return m, nil
	}
	d := src.evidentDialect()
	if d == nil {
		var err error
		if d, err = known.Detect(ctx, first, src.Connector.Driver()); err != nil {
			return nil, err
		}
	}
	watches, err := src.Watches(d)
	if err != nil {
		return nil, err
	}
	src.monitor.CompareAndSwap(nil, invalidate.NewMonitor(invalidate.Options{
		Counters: src.Counters, Dialect: d, Watches: watches, Self: src.Self, MaxStaleness: src.MaxStaleness,
		Connect: src.Connector.Connect, Aside: src.spare.runForWatch, Log: src.Log.Logger, Budget: src.Budget / 2,
	}))
	m := src.Monitor()
	if src.closed.Load() {
		m.Close() // the cache closed while this connected, and found no monitor
	}
	return m, nil
}

// measureQuestions is called when a caller had no time for a question of this cost.
// The figure may be a guess or an outlier, so the spare connection takes it anew.
func (src *Source) measureQuestions(ctx context.Context, cost time.Duration) {
	if at := src.measureAt.Load(); int64(clock.Now()) >= at && src.measureAt.CompareAndSwap(at, math.MaxInt64) {
		src.spare.run(ctx, func(*Session) bool { return true }, func(context.Context, *Session) {
			src.measureAt.Store(int64(clock.Now() + min(10*cost, time.Second)))
		})
	}
}

// Close stops the cache's own work. It reports whether this was the first call.
func (src *Source) Close() bool {
	if src.closed.Swap(true) {
		return false
	}
	src.spare.close()
	src.histories.Clear()
	src.uncertain.Close()
	if m := src.Monitor(); m != nil {
		m.Close()
	}
	return true
}
