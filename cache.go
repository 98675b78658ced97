package freshsql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/memo"
	"github.com/freshsql/freshsql/invalidate"
	"github.com/freshsql/freshsql/parser"
)

// How cache_size is shared out, in 64ths. The last is left for statistics.
const (
	storeShare    = 51
	frontShare    = 8
	planShare     = 2
	counterShare  = 1
	identityShare = 1
)

// A Cache is the handle of one pool's cache. It is safe for concurrent use.
type Cache struct {
	config    Config
	wrapped   driver.Connector
	counters  *invalidate.Counters
	results   *results
	plans     *memo.Table[statement]
	flights   flights
	tally     tally
	shapes    *shapes
	observers observers
	histories histories
	lingers   lingers
	shared    *sharedTier // nil without cache_redis

	// monitor is nil until the first connection has shown the dialect.
	monitor atomic.Pointer[invalidate.Monitor]
	// undetected stands in for it on a connection whose caller had no time to ask.
	undetected *invalidate.Monitor
	spare      spare
	// questionCost is how long an identity last took to read, and measureAt when
	// the spare connection may next find that out.
	questionCost, measureAt atomic.Int64
	// pool lends connections where a new one would not see the same database.
	pool atomic.Pointer[sql.DB]
	// file is the path of an SQLite database, once it is known.
	file     atomic.Pointer[string]
	sessions atomic.Uint64
	closed   atomic.Bool
	// plainRows is set if pgx is too old to scan its own rows, or a wrapper hides that it does.
	plainRows atomic.Bool
	// warned holds the warnings that are given only once.
	warned sync.Map
}

// From returns the cache of a pool that was opened through this package. If a
// tracer such as otelsql is stacked on top, From finds the cache through one of the
// pool's connections, and waits up to ten seconds for it.
func From(db *sql.DB) (cache *Cache, err error) {
	if db == nil {
		return nil, errors.New("freshsql: From needs a database")
	}
	if c, ok := db.Driver().(connector); ok {
		cache = c.cache
	} else if cache, err = cacheBehind(db); err != nil {
		return nil, err
	}
	cache.pool.Store(db)
	return cache, nil
}

func newCache(wrapped driver.Connector, config Config) *Cache {
	c := &Cache{config: config, wrapped: wrapped}
	c.counters = invalidate.NewCounters(c.share(counterShare))
	c.spare.cache = c
	c.undetected = invalidate.NewMonitor(c.counters, invalidate.Options{Dialect: parser.Generic, Self: true, Log: config.Logger})
	c.results = newResults(c)
	c.histories.byPID = memo.New[pastSession](c.share(identityShare) / 2)
	c.plans = memo.New[statement](c.share(planShare))
	c.shapes = newShapes(c.share(1))
	return c
}

func (c *Cache) share(sixtyFourths int) int { return int(c.config.Size/64) * sixtyFourths }

var errClosed = errors.New("freshsql: the database is closed")

func (c *Cache) connect(ctx context.Context) (*conn, error) {
	s, err := c.open(ctx, false)
	if err != nil {
		return nil, err
	}
	return newConn(s)
}

// open makes a connection for the pool, or one of the cache's own.
func (c *Cache) open(ctx context.Context, own bool) (_ *session, err error) {
	if c.closed.Load() {
		return nil, errClosed
	}
	s := &session{cache: c, serial: c.sessions.Add(1), changed: true, pooled: !own}
	if file := c.file.Load(); file != nil {
		s.fileBefore = dialect.FileID(*file)
	}
	connect, start := c.spare.connectPool, invalidate.Now()
	if own {
		connect = c.wrapped.Connect
	}
	wrapped, err := connect(ctx)
	if err != nil {
		return nil, err
	}
	s.Conn, s.Own, s.connecting = dialect.NewConn(wrapped), own, invalidate.Now()-start
	if c.config.TrustDriver {
		s.Known, s.ResetHook = true, false
	}
	// Until the database is known, nothing is cached and every write reaches everything.
	s.monitor, s.tx.writes = c.undetected, c.counters.NewWrites()
	s.allow(ctx, start+s.connecting, 0)
	if _, evident := c.evidentDialect(); evident || c.monitor.Load() != nil {
		err = s.detect(ctx)
	} else {
		s.briefly(ctx, func(ctx context.Context) { err = s.detect(ctx) })
	}
	if err != nil {
		_ = wrapped.Close() // the first error is the cause
		return nil, err
	}
	if !own {
		c.spare.count(1)
	}
	c.histories.restore(s)
	if !s.identify(ctx) && ctx.Err() != nil {
		_ = s.close() // drivers give up a connection whose statement was cancelled
		return nil, ctx.Err()
	}
	return s, nil
}

// measureQuestions is called when a caller had no time for a question of this cost.
// The figure may be a guess or an outlier, so the spare connection takes it anew.
func (c *Cache) measureQuestions(ctx context.Context, cost time.Duration) {
	now, at := invalidate.Now(), c.measureAt.Load()
	if int64(now) >= at && c.measureAt.CompareAndSwap(at, math.MaxInt64) {
		c.spare.run(ctx, func(*invalidate.Link) bool { return true }, func(context.Context, *invalidate.Link) {
			c.measureAt.Store(int64(invalidate.Now() + min(10*cost, time.Second)))
		})
	}
}

func (c *Cache) evidentDialect() (parser.Dialect, bool) {
	if kind, named := dialect.Named(c.config.Dialect); named {
		return kind, true
	}
	return dialect.Evident(c.wrapped.Driver())
}

var watchCauses = map[string]invalidate.Cause{
	watchDatabase: invalidate.Database, watchETL: invalidate.ETL,
	watchEvents: invalidate.Events, watchTriggers: invalidate.Triggers,
}

func (c *Cache) monitorFor(ctx context.Context, first dialect.Conn) (_ *invalidate.Monitor, err error) {
	if m := c.monitor.Load(); m != nil {
		return m, nil
	}
	kind, evident := c.evidentDialect()
	if !evident {
		if kind, err = dialect.Detect(ctx, first, c.wrapped.Driver()); err != nil {
			return nil, err
		}
	}
	if err := c.config.suits(kind); err != nil {
		return nil, err
	}
	o := invalidate.Options{
		Dialect:      kind,
		Self:         c.config.watches(watchSelf),
		MaxStaleness: c.config.MaxStaleness,
		ETLQuery:     c.config.ETLQuery,
		ETLTables:    c.config.ETLTables,
		EventTable:   c.config.EventTable,
		Connect:      c.wrapped.Connect,
		Aside:        c.spare.run,
		Log:          c.config.Logger,
		Budget:       c.share(identityShare) / 2,
	}
	for name, cause := range watchCauses {
		if c.config.watches(name) {
			o.Watches = o.Watches.With(cause)
		}
	}
	c.monitor.CompareAndSwap(nil, invalidate.NewMonitor(c.counters, o))
	m := c.monitor.Load()
	if c.closed.Load() {
		m.Close() // the cache closed while this connected, and found no monitor
	}
	return m, nil
}

// warnOnce logs a message about a subject the first time only.
func (c *Cache) warnOnce(subject, message string, attributes ...any) {
	if _, repeated := c.warned.LoadOrStore(subject, true); !repeated {
		c.config.Logger.Warn("freshsql: "+message, attributes...)
	}
}

func (c *Cache) close() error {
	if c.closed.Swap(true) {
		return nil
	}
	c.spare.close()
	c.results.close()
	c.plans.Clear()
	c.histories.byPID.Clear()
	c.lingers.close()
	if m := c.monitor.Load(); m != nil {
		m.Close()
	}
	err := c.shared.close()
	if closer, ok := c.wrapped.(io.Closer); ok {
		return errors.Join(closer.Close(), err)
	}
	return err
}
