package freshsql

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/freshsql/freshsql/internal/codec"
	"github.com/freshsql/freshsql/internal/memo"
	"github.com/freshsql/freshsql/invalidate"
	"github.com/freshsql/freshsql/keying"
	"github.com/freshsql/freshsql/parser"
	"github.com/freshsql/freshsql/tiered"
)

// touchInterval is how often hits in the front tier tell the store of their use.
const touchInterval = 5 * time.Millisecond

// postgresCatalogSize is the heap that PostgreSQL's 3,000 built-in functions take.
const postgresCatalogSize = 640 << 10

// agedGroup marks, in Meta.Group, an entry that only purges invalidate.
const agedGroup = 1 << 31

// firstRowGroup marks, likewise, an entry that may lack all but its first row.
const firstRowGroup = 1 << 30

// largeGroup marks one whose replay draws on the workspace.
const largeGroup = 1 << 29

// results holds every result as bytes, and those in use decoded as well.
type results struct {
	cache    *Cache
	counters *invalidate.Counters
	store    *tiered.Store
	// front is keyed by the key's material, which spares a hit the hashing.
	front *memo.Table[entry]
	limit int
	work  *workspace
	audit audit
	paid  sync.Once
	past  pastEntries
}

// An entry is a decoded result.
type entry struct {
	tiered.Meta
	key     tiered.Key
	result  *codec.Result
	touched atomic.Int64
}

func newResults(c *Cache) *results {
	rs := &results{cache: c, audit: audit{cache: c}, counters: c.counters}
	// In the smallest caches the store borrows from the front tier, to fit the largest result.
	for borrowed := 0; borrowed < frontShare && int64(rs.limit) < c.config.MaxResult; borrowed++ {
		rs.front = memo.New[entry](c.share(frontShare - borrowed))
		rs.store = tiered.New(tiered.Options{
			Budget:     int64(c.share(storeShare + borrowed)),
			RefuseCold: c.config.Cold == coldRefuse,
			Now:        func() int64 { return int64(invalidate.Now()) },
			Dead: func(m tiered.Meta) bool {
				return !rs.alive(c.counters.GroupByID(m.Group&^(agedGroup|firstRowGroup|largeGroup)), &m)
			},
			Changes: c.counters.Tick,
		})
		rs.limit = min(int(c.config.MaxResult), rs.store.MaxValue())
	}
	rs.work = newWorkspace(int(c.config.Size), rs.limit)
	return rs
}

// payForCatalog takes the room of a database's built-in names out of the store's.
func (rs *results) payForCatalog(dialect parser.Dialect) {
	if dialect == parser.Postgres {
		rs.paid.Do(func() { rs.store.Reserve(postgresCatalogSize, rs.limit) })
	}
}

func (rs *results) alive(g *invalidate.Group, m *tiered.Meta) bool {
	if rs.counters.StatementPurged(m.Statement, m.Tick) {
		return false
	}
	if m.Group&agedGroup != 0 {
		return g.Unpurged(m.Tick)
	}
	return g.Unchanged(m.Tick)
}

// judge goes by the reader's plan, not the one that stored the entry.
func (rs *results) judge(r *read, m *tiered.Meta) reason {
	switch {
	case !rs.alive(r.plan.group, m):
		return invalidated
	case m.Expires != 0 && int64(r.start) >= m.Expires, r.maxAge > 0 && r.start-time.Duration(m.Created) > r.maxAge:
		return expired
	}
	return none
}

func suitsCaller(m *tiered.Meta) bool { return m.Group&firstRowGroup == 0 || withinQueryRow() }

// find returns an entry that is valid as far as the counters know.
func (rs *results) find(r *read) (*entry, reason) {
	if e := rs.front.GetBytes(r.material); e != nil {
		if rs.judge(r, &e.Meta) == none && suitsCaller(&e.Meta) {
			r.key = e.key
			if now := int64(r.start); now-e.touched.Load() > int64(touchInterval) {
				e.touched.Store(now)
				rs.store.Touch(e.key)
			}
			return e, none
		}
		rs.front.Delete(string(r.material))
	}
	return rs.decode(r)
}

func (rs *results) decode(r *read) (*entry, reason) {
	key := tiered.Key(keying.Sum(r.material))
	r.key = key
	meta, ok := rs.store.Peek(key)
	if !ok {
		return nil, rs.past.fate(&key, r)
	}
	if why := rs.judge(r, &meta); why != none {
		return nil, why
	}
	if meta.Group&largeGroup != 0 && rs.work.replaying.Left() <= 0 {
		return nil, memoryBusy // before its bytes are copied
	}
	data, meta, ok := rs.store.Get(key)
	if !ok || !suitsCaller(&meta) {
		return nil, notStored
	}
	result, err := codec.DecodeWithin(data, rs.work.replaying, rs.work.freeReplay)
	if errors.Is(err, codec.ErrBusy) {
		return nil, memoryBusy
	} else if err != nil {
		rs.store.Delete(key)
		return nil, notStored
	}
	e := &entry{Meta: meta, key: key, result: result}
	e.touched.Store(int64(r.start))
	rs.front.Put(string(r.material), e, 96+result.Size())
	return e, none
}

func (rs *results) close() {
	rs.store.Close()
	rs.front.Clear()
}

// A fill is the place for a result whose query is on its way.
type fill struct {
	results *results
	plan    *plan
	key     tiered.Key
	meta    tiered.Meta
	dating  *dating // nil unless a table is tiered
	lease   *lease  // nil unless the result is to be shared

	// withCaller is set while the rows wait for the caller, not for the database.
	withCaller atomic.Bool
	// flight is nil unless others may be waiting for the result. It is led if the fill began it.
	flight *flight
	led    flight
	// discard is set if the result may not be stored, and keep if put must leave it in kept.
	discard, keep bool
	kept          *entry
}

// newFill takes the tick before the query is sent. Taking it afterwards allows:
//
//  1. reader: misses, and gets the old row from the database
//  2. writer: commits, and moves the table's counter
//  3. reader: stores the old row as of after the write
//
// TestWriteDuringFill holds the reader after step 1.
func (rs *results) newFill(r *read) *fill {
	now := invalidate.Now()
	f := &fill{results: rs, plan: r.plan, key: r.key, meta: tiered.Meta{
		Tick:      rs.counters.Tick(),
		Group:     r.plan.group.ID,
		Statement: r.plan.hash,
		Created:   int64(now),
		Expires:   r.expiry(now),
	}}
	if r.maxAge > 0 {
		f.meta.Group |= agedGroup
	}
	if r.plan.ages != nil {
		f.dating = newDating(rs.cache, r)
	}
	return f
}

func (f *fill) alive() bool { return f.results.alive(f.plan.group, &f.meta) }

// put completes meta and stores the result, unless a write has overtaken it. Those
// who wait for it get it either way.
func (f *fill) put(data []byte, meta *tiered.Meta) {
	if f.discard {
		return
	}
	if f.alive() {
		if f.dating != nil {
			meta.ColdAt = f.dating.coldAt(data)
		}
		if len(data) > f.results.work.freeReplay {
			meta.Group |= largeGroup
		}
		f.results.store.Set(f.key, data, *meta)
	}
	f.results.past.note(&f.key, meta)
	decode := func() *entry {
		if result, err := codec.Decode(data); err == nil {
			return &entry{Meta: *meta, key: f.key, result: result}
		}
		return nil
	}
	if f.keep {
		f.kept = decode()
	}
	f.results.cache.flights.leave(f, true, decode)
}
