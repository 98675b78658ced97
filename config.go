package freshsql

import (
	"database/sql/driver"
	"log/slog"
	"slices"
	"time"

	"github.com/freshsql/freshsql/internal/age"
	"github.com/freshsql/freshsql/invalidate/watch"
)

// Config holds the settings of a cache. Its zero value is ready to use. Each
// field but the last two is also a parameter of the DSN. A setting that is
// malformed, contradicts another or would have no effect is an error.
//
// Tables are named as in SQL: sales, public.sales or "Order Details".
type Config struct {
	// Driver (cache_driver) is the registered driver to wrap. By default the
	// form of the DSN picks it.
	Driver string
	// Dialect (cache_dialect) is postgres, mysql, sqlite or generic. By default
	// it is detected.
	Dialect string

	// TrustDriver (cache_trust_driver) vouches that the driver, with its wrappers
	// and hooks, takes no role, tenant or setting from a call's context. By default
	// only well-known drivers are trusted so.
	TrustDriver bool

	// Watch (cache_watch) lists how the cache learns of writes from elsewhere:
	// database, etl, events, triggers or self. The default is database, which
	// only PostgreSQL and SQLite have.
	Watch []string
	// MaxStaleness (cache_max_staleness) is how long such a write may go
	// unseen. The default, 0, asks the watches before every hit.
	MaxStaleness time.Duration

	// Size (cache_size) is all the memory that the cache may hold, in bytes.
	// The default is 64 MiB, and the minimum 1 MiB.
	Size int64
	// MaxResult (cache_max_result) is the largest result to cache, in bytes.
	// The default is an eighth of Size, and the maximum half of it.
	MaxResult int64

	// TTL (cache_ttl) limits the life of an entry, from its creation. By
	// default there is no limit.
	TTL time.Duration
	// TableTTL (cache_ttl.TABLE) limits the life of entries that read a table.
	// The shortest limit that applies wins.
	TableTTL map[string]time.Duration

	// Tables (cache_tables) restricts caching to results that read only these
	// tables. The default is all tables.
	Tables []string
	// SkipTables (cache_skip_tables) keeps results that read any of these out
	// of the cache. The default is none.
	SkipTables []string
	// Functions (cache_functions) declares that these functions depend on their
	// arguments alone; "*" stands for all but known clocks and the like. The
	// default is none.
	Functions []string

	// ETLQuery (cache_etl_query) reads the timestamp of the etl watch. The
	// default is "select etl_timestamp from etl_timestamp".
	ETLQuery string
	// ETLTables (cache_etl_tables) are the tables that the timestamp governs.
	// The default is all tables.
	ETLTables []string
	// EventTable (cache_event_table) is the table that the events watch polls.
	// The default is uet.
	EventTable string

	// Tiering (cache_tiering) says how to date a result's data: time_range,
	// column:NAME, provider:NAME, or the default, off.
	Tiering string
	// TableTiering (cache_tiering.TABLE) replaces Tiering for a table.
	TableTiering map[string]string
	// HotAge (cache_hot_age) is the age past which data is cold. The default is 7 days.
	HotAge time.Duration
	// TableHotAge (cache_hot_age.TABLE) replaces HotAge for a table.
	TableHotAge map[string]time.Duration
	// Cold (cache_cold) is what becomes of cold results: evict_first, the
	// default, or refuse, which never stores them.
	Cold string

	// Verify (cache_verify) is the share of hits, from 0 to 1, that are also run
	// on the database and compared. The default is 0.
	Verify float64
	// Redis (cache_redis) is the URL of a tier shared between servers. It needs
	// an import of github.com/freshsql/freshsql/redis. The default is none.
	Redis string

	// Logger receives the cache's warnings. The default is slog.Default().
	Logger *slog.Logger
	// Providers holds the functions that provider:NAME refers to.
	Providers map[string]AgeProvider
}

// An AgeProvider returns the date of a result's data, or the zero time if it
// has none. It is called once for each result that is about to be stored, perhaps
// from several goroutines at once, and is given a copy of its own. If it panics,
// the result has no date.
type AgeProvider func(Result) time.Time

// A Result is a query and its answer, as an [AgeProvider] sees them.
type Result struct {
	Query string
	// Args are converted to the standard driver.Value types where they can be.
	Args    []driver.NamedValue
	Columns []string
	Rows    [][]driver.Value
}

const (
	coldEvictFirst = "evict_first"
	coldRefuse     = "refuse"

	allFunctions = "*"
)

const (
	defaultSize       = 64 << 20
	minSize           = 1 << 20
	defaultETLQuery   = "select etl_timestamp from etl_timestamp"
	defaultEventTable = "uet"
	defaultHotAge     = 7 * 24 * time.Hour
)

// watches reports whether a resolved Config uses the watch.
func (c Config) watches(name string) bool {
	if len(c.Watch) == 0 {
		return name == watch.Database
	}
	return slices.Contains(c.Watch, name)
}

// tiers reports whether a resolved Config dates the results of any table.
func (c Config) tiers() bool {
	for _, tiering := range c.TableTiering {
		if tiering != age.Off {
			return true
		}
	}
	return c.Tiering != age.Off
}
