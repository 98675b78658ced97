// Package invalidate decides whether a result is still current. It holds the
// counters that writes, purges and watches move, each server's catalog, and the
// [Watch] interface. It serves freshsql, and its API may change in any release.
package invalidate

import (
	"hash/maphash"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/clock"
)

// A Tick orders changes. A counter holds the tick of its last change, and an
// entry the tick from before its query was sent, so one number records all of
// an entry's counters.
type Tick = uint64

// inFlight is later than every entry.
const inFlight Tick = math.MaxUint64

// A Cause is why a counter moved. Each watch has its own.
type Cause struct {
	Name string
	// Purges is set if even results under MaxAge must go.
	Purges bool
}

// The causes that are no watch.
var (
	Write  = &Cause{Name: "write"}
	Purge  = &Cause{Name: "purge", Purges: true}
	Schema = &Cause{Name: "schema", Purges: true}
)

// A tally counts the moves of one counter for one cause.
type tally struct {
	cause *Cause
	moves int64
}

// A Counter stands for a table, a watch, or everything.
type Counter struct {
	changed, purged atomic.Uint64

	changes changes

	id      uint32
	crowded bool         // set if tables share it for lack of room
	name    catalog.Name // zero unless the counter is one table's

	// Guarded by Counters.mu.
	settled Tick // what changed goes back to when the last hold ends
	holds   int
	tallies []tally
}

// Counters are those of one cache.
type Counters struct {
	ticks atomic.Uint64
	epoch *Counter
	// altered and suspected are when own DDL last ran, and when it may have.
	altered, suspected clock.Latest
	// schemas counts the catalogs that have been installed.
	schemas    atomic.Uint64
	statements atomic.Pointer[map[uint32]Tick]
	groups     atomic.Pointer[[]*Group]
	// Peers is nil unless other processes share the counters. It is set before their first use.
	Peers Peers

	mu              sync.Mutex
	tables, watches registry
	lastID          uint32
	groupIDs        map[string]*Group
	groupRoom       int
	// listing are the tables whose changes are listed, and listRoom the bytes left for that.
	listing  []*Counter
	listRoom int
	held     map[*Writes]struct{}
}

// NewCounters returns counters that take about budget bytes at most.
func NewCounters(budget int) *Counters {
	const counterSize = 400
	budget /= 2
	c := &Counters{
		epoch:     &Counter{},
		groupIDs:  map[string]*Group{},
		groupRoom: budget / 4,
		listRoom:  budget,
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
func (c *Counters) Tick() Tick { return c.ticks.Load() }

// Tables returns the counters of the named tables.
func (c *Counters) Tables(names []catalog.Name) []*Counter {
	c.mu.Lock()
	defer c.mu.Unlock()
	counters := make([]*Counter, len(names))
	for i, name := range names {
		counters[i] = c.tables.get(name, func(own bool) *Counter {
			counter := c.newLocked()
			if counter.crowded = !own; own {
				counter.name = name
			}
			return counter
		})
	}
	return counters
}

// watch returns the counter of one watch over one server or identity.
func (c *Counters) watch(cause *Cause, scope string) *Counter {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.watches.get(catalog.Name{Schema: cause.Name, Name: scope}, func(bool) *Counter { return c.newLocked() })
}

func (c *Counters) newLocked() *Counter {
	c.lastID++
	return &Counter{id: c.lastID}
}

func (c *Counters) move(cause *Cause, counters ...*Counter) {
	if cause == Purge && c.Peers != nil {
		c.Peers.Note(reportOf(counters, true))
	}
	c.moveHere(cause, 0, counters...)
}

func (c *Counters) moveHere(cause *Cause, writer Writer, counters ...*Counter) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.moveLocked(cause, writer, counters...)
}

func (c *Counters) moveLocked(cause *Cause, writer Writer, counters ...*Counter) {
	written := make([]hold, len(counters))
	for i, counter := range counters {
		written[i] = hold{counter: counter, writer: writer}
	}
	c.movePartsLocked(cause, written)
}

func (c *Counters) movePartsLocked(cause *Cause, written []hold) {
	tick := c.ticks.Load() + 1
	for _, w := range written {
		counter := w.counter
		c.listLocked(w, tick, cause)
		if counter.settled = tick; counter.holds == 0 {
			counter.changed.Store(tick)
		}
		if cause.Purges {
			counter.purged.Store(tick)
		}
		if counter.name == (catalog.Name{}) {
			counter = c.epoch
		}
		counter.countLocked(cause)
	}
	// Last, so that whoever sees the new tick also sees what it killed.
	c.ticks.Store(tick)
}

func (c *Counter) countLocked(cause *Cause) {
	i := slices.IndexFunc(c.tallies, func(t tally) bool { return t.cause == cause })
	if i < 0 {
		i, c.tallies = len(c.tallies), append(c.tallies, tally{cause: cause})
	}
	c.tallies[i].moves++
}

// Report moves the counters of all that may have changed with the named tables. A
// name that the catalog lacks may be any table.
func (c *Counters) Report(cause *Cause, in *catalog.Catalog, names []catalog.Name) {
	if affected := affectedBy(in, names); affected.all {
		c.ReportAll(cause)
	} else if len(affected.tables) > 0 {
		c.move(cause, c.Tables(affected.tables)...)
	}
}

// ReportAll drops every result.
func (c *Counters) ReportAll(cause *Cause) { c.move(cause, c.epoch) }

// Suspect has every server's catalog checked before the next hit.
func (c *Counters) Suspect() { c.suspected.Touch() }

// Suspected returns when Suspect was last called.
func (c *Counters) Suspected() clock.Time { return c.suspected.Load() }

// Altered returns when the cache's own DDL last ran.
func (c *Counters) Altered() clock.Time { return c.altered.Load() }

// Moves calls f with the number of invalidations for each table and cause. The
// zero name stands for those that were not of one table.
func (c *Counters) Moves(f func(table catalog.Name, cause *Cause, count int64)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	report := func(counter *Counter) {
		for _, t := range counter.tallies {
			f(counter.name, t.cause, t.moves)
		}
	}
	report(c.epoch)
	for _, counter := range c.tables.own {
		report(counter)
	}
}
