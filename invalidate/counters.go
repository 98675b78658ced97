// Package invalidate decides whether a result is still current. It holds the
// counters that writes, purges and watches move, and the watches themselves. It
// serves freshsql, and its API may change in any release.
package invalidate

import (
	"hash/maphash"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/tuning"
)

// Time is a reading of the monotonic clock, always above zero. Two events can
// share a reading, so "after" always means strictly greater.
type Time = time.Duration

var started = time.Now().Add(-time.Nanosecond)

// Now reads the clock.
func Now() Time {
	if clock := tuning.Clock.Load(); clock != nil {
		return (*clock)(time.Since(started))
	}
	return time.Since(started)
}

// A Tick orders changes. A counter holds the tick of its last change, and an
// entry the tick from before its query was sent, so one number records all of
// an entry's counters.
type Tick = uint64

// inFlight is later than every entry.
const inFlight Tick = math.MaxUint64

// A Cause is why a counter moved.
type Cause uint8

// The causes. A watch is known by the Cause that it gives.
const (
	Database Cause = iota
	ETL
	Events
	Triggers
	Write
	Purge
	Schema
	causes
)

func (c Cause) String() string {
	return [causes]string{"database", "etl", "events", "triggers", "write", "purge", "schema"}[c]
}

// A Counter stands for a table, a watch, or everything.
type Counter struct {
	changed, purged atomic.Uint64

	id   uint32
	name catalog.Name // zero unless the counter is one table's

	// Guarded by Counters.mu.
	settled Tick // what changed goes back to when the last hold ends
	holds   int
	moves   [causes]int64
}

// Counters are those of one cache.
type Counters struct {
	clock atomic.Uint64
	epoch *Counter
	// altered and suspected are when own DDL last ran, and when it may have.
	altered, suspected atomic.Int64
	// schemas counts the catalogs that have been installed.
	schemas    atomic.Uint64
	statements atomic.Pointer[map[uint32]Tick]
	groups     atomic.Pointer[[]*Group]
	// fleet is nil unless other servers share the counters.
	fleet *Fleet

	mu              sync.Mutex
	tables, watches registry
	lastID          uint32
	groupIDs        map[string]*Group
	groupRoom       int
	held            map[*Writes]struct{}
}

// NewCounters returns counters that take about budget bytes at most.
func NewCounters(budget int) *Counters {
	const counterSize = 256
	c := &Counters{
		epoch:     &Counter{},
		groupIDs:  map[string]*Group{},
		groupRoom: budget / 4,
		held:      map[*Writes]struct{}{},
	}
	c.tables.limit = budget * 5 / 8 / counterSize
	c.watches.limit = budget / 8 / counterSize
	c.groups.Store(&[]*Group{{counters: []*Counter{c.epoch}}})
	c.statements.Store(&map[uint32]Tick{})
	return c
}

// A registry gives each name a counter. Past its limit new names share a few,
// which costs only misses.
type registry struct {
	limit    int
	own      map[catalog.Name]*Counter
	overflow [32]*Counter
}

var seed = maphash.MakeSeed()

func (r *registry) get(name catalog.Name, create func(own bool) *Counter) *Counter {
	if counter := r.own[name]; counter != nil {
		return counter
	}
	if len(r.own) < r.limit {
		if r.own == nil {
			r.own = map[catalog.Name]*Counter{}
		}
		r.own[name] = create(true)
		return r.own[name]
	}
	shared := &r.overflow[maphash.Comparable(seed, name)%uint64(len(r.overflow))]
	if *shared == nil {
		*shared = create(false)
	}
	return *shared
}

// Tick returns the tick to store with a result whose query is about to be sent.
func (c *Counters) Tick() Tick { return c.clock.Load() }

// Tables returns the counters of the named tables.
func (c *Counters) Tables(names []catalog.Name) []*Counter {
	c.mu.Lock()
	defer c.mu.Unlock()
	counters := make([]*Counter, len(names))
	for i, name := range names {
		counters[i] = c.tables.get(name, func(own bool) *Counter {
			counter := c.newLocked()
			if own {
				counter.name = name
			}
			return counter
		})
	}
	return counters
}

// watch returns the counter of one watch over one server or identity.
func (c *Counters) watch(cause Cause, scope string) *Counter {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.watches.get(catalog.Name{Schema: cause.String(), Name: scope}, func(bool) *Counter { return c.newLocked() })
}

func (c *Counters) newLocked() *Counter {
	c.lastID++
	return &Counter{id: c.lastID}
}

func (c *Counters) move(cause Cause, counters ...*Counter) {
	if cause == Purge && c.fleet != nil {
		c.fleet.note(marksOf(counters, tablePurged, allPurged)...)
	}
	c.moveHere(cause, counters...)
}

func (c *Counters) moveHere(cause Cause, counters ...*Counter) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.moveLocked(cause, counters...)
}

func (c *Counters) moveLocked(cause Cause, counters ...*Counter) {
	tick := c.clock.Load() + 1
	for _, counter := range counters {
		counter.settled = tick
		if counter.holds == 0 {
			counter.changed.Store(tick)
		}
		// A purge on another server arrives as an event.
		if cause == Purge || cause == Events || cause == Schema {
			counter.purged.Store(tick)
		}
		if counter.name == (catalog.Name{}) {
			counter = c.epoch
		}
		counter.moves[cause]++
	}
	// Last, so that whoever sees the new tick also sees what it killed.
	c.clock.Store(tick)
}

// Report moves the counters of all that may have changed with the named tables.
func (c *Counters) Report(cause Cause, in *catalog.Catalog, names []catalog.Name) {
	var changed []catalog.Name
	for _, name := range names {
		tables, all := in.Changed(name)
		if all {
			c.move(cause, c.epoch)
			return
		}
		changed = append(changed, tables...)
	}
	if len(changed) > 0 {
		c.move(cause, c.Tables(changed)...)
	}
}

// PurgeAll drops every result.
func (c *Counters) PurgeAll() { c.move(Purge, c.epoch) }

// Suspect has the catalog checked before the next hit.
func (c *Counters) Suspect() { raise(&c.suspected, Now()) }

// Moves calls f with the number of invalidations for each table and cause. The
// zero name stands for those that were not of one table.
func (c *Counters) Moves(f func(table catalog.Name, cause Cause, count int64)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	report := func(counter *Counter) {
		for cause, count := range counter.moves {
			if count > 0 {
				f(counter.name, Cause(cause), count)
			}
		}
	}
	report(c.epoch)
	for _, counter := range c.tables.own {
		report(counter)
	}
}

func raise(at *atomic.Int64, to Time) {
	for old := at.Load(); int64(to) > old && !at.CompareAndSwap(old, int64(to)); {
		old = at.Load()
	}
}
