// Package results keeps query results: every one as bytes in the store, and those in
// use decoded as well. It also lets identical misses share one query.
package results

import (
	"database/sql/driver"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/freshsql/freshsql/internal/clock"
	"github.com/freshsql/freshsql/internal/codec"
	"github.com/freshsql/freshsql/internal/footprint"
	"github.com/freshsql/freshsql/internal/memo"
	"github.com/freshsql/freshsql/internal/plan"
	"github.com/freshsql/freshsql/internal/reason"
	"github.com/freshsql/freshsql/invalidate"
	"github.com/freshsql/freshsql/keying"
	"github.com/freshsql/freshsql/tiered"
)

// touchInterval is how often hits in the front tier tell the store of their use.
const touchInterval = 5 * time.Millisecond

// The top bits of Meta.Group are flags.
const (
	// aged marks an entry that only purges invalidate.
	aged = 1 << (31 - iota)
	// firstRowOnly marks one that may lack all but its first row.
	firstRowOnly
	// large marks one whose replay draws on Cache.replaying.
	large

	groupMask = large - 1
)

// Options configure a Cache.
type Options struct {
	Counters *invalidate.Counters
	// Size is the whole budget. The store and the front tier have so many 64ths of it.
	Size, StoreShare, FrontShare int
	MaxResult                    int
	RefuseCold                   bool
}

// A Cache is safe for concurrent use.
type Cache struct {
	// Memory bounds what all calls together take to record results and to parse texts.
	Memory *codec.Allowance

	counters *invalidate.Counters
	store    *tiered.Store
	// front is keyed by the key's material, which spares a hit the hashing.
	front     *memo.Table[Entry]
	maxResult int
	// replaying bounds the decoded results of more than freeReplay bytes. It is larger
	// than the front tier, where one may wait for its first replay.
	replaying  *codec.Allowance
	freeReplay int
	reserved   sync.Once
	flights    flights
	past       past
	// frontSwept is the tick at which Stats last swept the front tier, and expiring is set
	// once that has held an entry which expires.
	frontSwept atomic.Uint64
	expiring   atomic.Bool
}

// An Entry is a decoded result.
type Entry struct {
	tiered.Meta
	Result  *codec.Result
	key     tiered.Key
	touched atomic.Int64
	// Decoded is a time by which its query had ended, or zero if that is still running.
	Decoded clock.Time
	// checked is the latest tick at which it was found spared, and stored the one that
	// the store has for it. Both are zero at first.
	checked, stored atomic.Uint64
}

// A Request is one read's search for a result.
type Request struct {
	plan.Call
	Plan *plan.Plan
	// Session finds the read's footprints, when a write makes that necessary. Loose is as for its plan.
	Session interface {
		Footprints(c plan.Call, p *plan.Plan, loose bool) []footprint.Footprint
	}
	// Window is nil unless the key stands for the read's times. If they slide, Call is the widened one.
	Window *plan.Window
	Loose  bool
	Start  clock.Time
	MaxAge time.Duration
	// Material is what the key is made of, and key its hash once Find has been called.
	Material []byte
	key      tiered.Key
	// Drop is the change to blame, once a result has been found invalidated.
	Drop invalidate.Drop
	// waits counts how often it has started again for an identical miss.
	waits int
}

// Slides reports whether the result may be that of a call with other bounds.
func (r *Request) Slides() bool { return r.Window != nil && r.Window.Slides }

// New returns an empty cache.
func New(o Options) *Cache {
	c := &Cache{counters: o.Counters, replaying: codec.NewAllowance(o.Size / 4), freeReplay: o.Size / 64}
	c.past.bytes = o.Size / 128 // of the store's share
	// In the smallest caches the store borrows from the front tier, to fit the largest result.
	for borrowed := 0; borrowed < o.FrontShare && c.maxResult < o.MaxResult; borrowed++ {
		c.front = memo.New[Entry](o.Size / 64 * (o.FrontShare - borrowed))
		c.store = tiered.New(tiered.Options{
			Budget:     int64(o.Size/64*(o.StoreShare+borrowed) - c.past.bytes),
			RefuseCold: o.RefuseCold,
			Now:        func() int64 { return int64(clock.Now()) },
			Dead:       func(m tiered.Meta) bool { return !c.mayBeValid(o.Counters.GroupByID(m.Group&groupMask), &m) },
			Changes:    o.Counters.Tick,
			Gone:       c.noteGone,
		})
		c.maxResult = min(o.MaxResult, c.store.MaxValue())
	}
	c.Memory = codec.NewAllowance(max(o.Size/8, c.maxResult))
	return c
}

// ReserveOnce takes the room of a database's built-in names out of the store's.
func (c *Cache) ReserveOnce(bytes int) {
	if bytes > 0 {
		c.reserved.Do(func() { c.store.Reserve(int64(bytes), c.maxResult) })
	}
}

// unchanged reports whether nothing that a result depends on has moved since tick.
func (c *Cache) unchanged(g *invalidate.Group, m *tiered.Meta, tick invalidate.Tick) bool {
	if c.counters.StatementPurged(m.Statement, tick) {
		return false
	}
	if m.Group&aged != 0 {
		return g.Unpurged(tick)
	}
	return g.Unchanged(tick)
}

// mayBeValid reports whether a result is unchanged, or its footprints may yet spare it.
func (c *Cache) mayBeValid(g *invalidate.Group, m *tiered.Meta) bool {
	return c.unchanged(g, m, m.Tick) || c.mayBeSpared(g, m, m.Tick)
}

func (c *Cache) mayBeSpared(g *invalidate.Group, m *tiered.Meta, tick invalidate.Tick) bool {
	return m.Group&aged == 0 && g.MayBeSpared(tick) && !c.counters.StatementPurged(m.Statement, tick)
}

// Judge says why a result will not do, as far as the counters know. It goes by the
// reader's plan, not the one that stored the result.
func (c *Cache) Judge(r *Request, e *Entry) reason.Reason {
	switch tick := e.tick(); {
	case !c.unchanged(r.Plan.Group, &e.Meta, tick) && !c.spare(r, e, tick):
		return reason.Invalidated
	case r.Slides() && c.counters.StatementPurged(r.Window.Hash, e.Tick):
		r.Drop = statementPurge
		return reason.Invalidated
	case e.Expires != 0 && int64(r.Start) >= e.Expires, r.MaxAge > 0 && r.Start-clock.Time(e.Created) > r.MaxAge:
		return reason.Expired
	}
	return reason.None
}

func (e *Entry) tick() invalidate.Tick { return max(e.Tick, e.checked.Load()) }

// spare reports whether the writes since tick have all missed the read's rows or columns.
// If so, later readers need not look at those again. The new tick stands for all of the
// entry's tables, watches and purges, so it is read first. Reading it last allows:
//
//  1. reader: finds that nothing has been purged, and that no change overlaps
//  2. another: purges the statement, or commits a write that does overlap
//  3. reader: advances the entry past that
//
// TestPurgeDuringTheCheckOfFootprints forces that order.
func (c *Cache) spare(r *Request, e *Entry, tick invalidate.Tick) bool {
	now, g := c.counters.Tick(), r.Plan.Group
	if r.Drop.Cause = nil; !c.mayBeSpared(g, &e.Meta, tick) || !g.Spared(tick, r.Session.Footprints(r.Call, r.Plan, r.Loose), &r.Drop) {
		if r.Drop.Cause == nil {
			c.blame(r, &e.Meta, tick)
		}
		return false
	}
	e.checked.Store(now)
	return true
}

// advance tells the store how far an entry has been checked, or the store would
// reclaim it once the changes since its own tick are no longer listed.
func (c *Cache) advance(e *Entry) {
	stored := e.Meta
	stored.Tick = max(e.Tick, e.stored.Load())
	if tick := e.tick(); tick > stored.Tick && c.store.Advance(e.key, stored, tick) {
		e.stored.Store(tick)
	}
}

func suitsCaller(m *tiered.Meta) bool { return m.Group&firstRowOnly == 0 || WithinQueryRow() }

// Find returns an entry that Judge accepts, or why there is none.
func (c *Cache) Find(r *Request) (*Entry, reason.Reason) {
	if e := c.front.GetBytes(r.Material); e != nil {
		if c.Judge(r, e) == reason.None && suitsCaller(&e.Meta) {
			r.key = e.key
			if now := int64(r.Start); now-e.touched.Load() > int64(touchInterval) {
				e.touched.Store(now)
				c.store.Touch(e.key)
				c.advance(e)
			}
			return e, reason.None
		}
		c.front.Delete(string(r.Material))
	}
	return c.decode(r)
}

func (c *Cache) decode(r *Request) (*Entry, reason.Reason) {
	r.key = tiered.Key(keying.Sum(r.Material))
	meta, ok := c.store.Peek(r.key)
	if !ok {
		return nil, c.missReason(r)
	}
	e := &Entry{Meta: meta, key: r.key}
	if why := c.Judge(r, e); why != reason.None {
		return nil, why
	}
	if meta.Group&large != 0 && c.replaying.Left() <= 0 {
		return nil, reason.MemoryBusy // before its bytes are copied
	}
	data, meta, ok := c.store.Get(r.key)
	if !ok || !suitsCaller(&meta) {
		return nil, reason.NotStored
	}
	if meta != e.Meta { // it has been replaced, and its reader judges it again
		e = &Entry{Meta: meta, key: r.key}
	}
	result, err := codec.DecodeWithin(data, c.replaying, c.freeReplay)
	if errors.Is(err, codec.ErrBusy) {
		return nil, reason.MemoryBusy
	} else if err != nil {
		c.store.Delete(r.key)
		return nil, reason.NotStored
	}
	e.Result, e.Decoded = result, clock.Now()
	c.advance(e)
	e.touched.Store(int64(r.Start))
	if e.Expires != 0 {
		c.expiring.Store(true)
	}
	c.front.Put(string(r.Material), e, 120+result.Size())
	return e, reason.None
}

// Delete drops the result that Find has returned for a request.
func (c *Cache) Delete(r *Request) {
	c.store.Delete(r.key)
	c.front.Delete(string(r.Material))
}

// Record starts a recorder on a driver's rows.
func (c *Cache) Record(recorder *codec.Recorder, rows driver.Rows) {
	recorder.Start(rows, c.maxResult, c.Memory)
}

// Stats returns the store's figures, and the bytes of the front tier. It first frees
// the results that are sure to be dead.
func (c *Cache) Stats() (store tiered.Stats, frontBytes int) {
	if tick := c.counters.Tick(); c.frontSwept.Load() != tick || c.expiring.Load() {
		now := int64(clock.Now())
		for material, e := range c.front.All() {
			m := e.Meta
			if m.Tick = e.tick(); m.Expires != 0 && m.Expires <= now || !c.mayBeValid(c.counters.GroupByID(m.Group&groupMask), &m) {
				c.front.Delete(material)
			}
		}
		c.frontSwept.Store(tick)
	}
	return c.store.Stats(), c.front.Bytes()
}

// Close frees the results.
func (c *Cache) Close() {
	c.store.Close()
	c.front.Clear()
}
