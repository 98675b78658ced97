package freshsql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"github.com/freshsql/freshsql/internal/account"
	"github.com/freshsql/freshsql/internal/age"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/memo"
	"github.com/freshsql/freshsql/internal/plan"
	"github.com/freshsql/freshsql/internal/purge"
	"github.com/freshsql/freshsql/internal/results"
	"github.com/freshsql/freshsql/internal/session"
	"github.com/freshsql/freshsql/internal/shared"
	"github.com/freshsql/freshsql/internal/stats"
	"github.com/freshsql/freshsql/internal/warn"
	"github.com/freshsql/freshsql/invalidate"
	"github.com/freshsql/freshsql/invalidate/watch"
)

// How cache_size is shared out, in 64ths.
const (
	storeShare    = 50
	frontShare    = 8
	planShare     = 2
	counterShare  = 2
	identityShare = 1
	statsShare    = 1
)

// A Cache is the handle of one pool's cache. It is safe for concurrent use.
type Cache struct {
	config    Config
	log       *warn.Log
	counters  *invalidate.Counters
	source    *session.Source
	planner   *plan.Planner
	results   *results.Cache
	purger    *purge.Purger
	shared    *shared.Tier // nil without cache_redis
	stats     *stats.Recorder
	accounts  account.Book
	observers observers

	// audited is the number of the last catalog that the settings were checked against.
	audited atomic.Uint64
	// plainRows is set if the driver is too old to scan its own rows, or a wrapper hides that it does.
	plainRows atomic.Bool //nolint:unused // before Go 1.27
}

// From returns the cache of a pool that was opened through this package. If a
// tracer such as otelsql is stacked on top, From finds the cache through one of the
// pool's connections, and waits up to ten seconds for it.
func From(db *sql.DB) (*Cache, error) {
	if db == nil {
		return nil, errors.New("freshsql: From needs a database")
	}
	c, direct := db.Driver().(connector)
	if !direct {
		owner, err := session.OwnerBehind(db)
		if err != nil {
			return nil, fmt.Errorf("freshsql: this database uses %T, and no cache was found behind that: %w", db.Driver(), err)
		}
		c = owner.(connector)
	}
	c.cache.source.Pool.Store(db)
	return c.cache, nil
}

// newCache takes a resolved Config, and connects to nothing yet.
func newCache(wrapped driver.Connector, config Config) (_ *Cache, err error) {
	size := int(config.Size)
	c := &Cache{config: config, log: &warn.Log{Logger: config.Logger}, stats: stats.New(size / 64 * statsShare)}
	c.counters = invalidate.NewCounters(size / 64 * counterShare)
	watches := config.watchSettings()
	if config.Redis != "" {
		c.shared, err = shared.New(config.Redis, shared.Options{
			Connector: wrapped, Counters: c.counters, Log: c.log,
			Watches:    []string{fmt.Sprint(slices.Sorted(slices.Values(config.Watch)), slices.Sorted(slices.Values(config.ETLTables))), config.ETLQuery, config.EventTable},
			RefuseCold: config.Cold == coldRefuse,
		})
		if err != nil {
			return nil, fmt.Errorf("freshsql: cache_redis: %w", err)
		}
	}
	c.results = results.New(results.Options{
		Counters: c.counters, Size: size, StoreShare: storeShare, FrontShare: frontShare,
		MaxResult: int(config.MaxResult), RefuseCold: config.Cold == coldRefuse,
	})
	c.planner = &plan.Planner{
		Counters: c.counters, Memo: memo.New[plan.Statement](size / 64 * planShare),
		Memory: c.results.Memory, Longest: size / 8 / plan.ParseCost,
		Tables: config.Tables, SkipTables: config.SkipTables, Functions: config.Functions,
		TTL: config.TTL, TableTTL: config.TableTTL, Ages: config.agePolicy(c.log),
	}
	c.source = session.NewSource(session.Settings{
		Connector: wrapped, Dialect: config.Dialect, TrustDriver: config.TrustDriver,
		Watches: func(d dialect.Dialect) ([]invalidate.Kind, error) {
			kinds, err := watch.Kinds(watches, d)
			if err != nil {
				return nil, fmt.Errorf("freshsql: %w", err)
			}
			if c.shared != nil {
				kinds = slices.Insert(kinds, 0, c.shared.Watch())
			}
			return kinds, nil
		},
		Self: config.watches(watch.Self), MaxStaleness: config.MaxStaleness,
		Counters: c.counters, Planner: c.planner, Accounts: &c.accounts, Stats: c.stats, Log: c.log,
		Budget: size / 64 * identityShare, MaxScratch: max(4<<10, size>>10), Owner: connector{c},
	})
	c.purger = &purge.Purger{Source: c.source, EventTable: config.EventTable}
	return c, nil
}

func (c Config) watchSettings() watch.Settings {
	s := watch.Settings{Names: c.Watch, ETLQuery: c.ETLQuery, ETLTables: c.ETLTables, EventTable: c.EventTable}
	if len(s.Names) == 0 {
		s.Names = []string{watch.Database}
	}
	return s
}

func (c Config) agePolicy(log *warn.Log) *age.Policy {
	providers := map[string]func(age.Result) time.Time{}
	for name, provider := range c.Providers {
		providers[name] = func(r age.Result) time.Time { return provider(Result(r)) }
	}
	return &age.Policy{Tiering: c.Tiering, TableTiering: c.TableTiering, HotAge: c.HotAge, TableHotAge: c.TableHotAge, Providers: providers, Log: log}
}

func (c *Cache) close() (err error) {
	if c.shared != nil && c.shared.Stranded() {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		c.source.Pool.Store(nil)
		_ = c.source.Lend(ctx, func(*session.Session) error { return nil }) // identifying it shows where they go
	}
	if !c.source.Close() {
		return nil
	}
	c.results.Close()
	c.planner.Memo.Clear()
	if c.shared != nil {
		err = c.shared.Close()
	}
	if closer, ok := c.source.Connector.(io.Closer); ok {
		return errors.Join(closer.Close(), err)
	}
	return err
}
