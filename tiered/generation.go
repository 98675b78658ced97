package tiered

import (
	"context"
	"math"
	"slices"
	"unsafe"

	"github.com/allegro/bigcache/v3"
)

const (
	pageSize = 8 << 10 // Go rounds large allocations up to this

	// A generation's capacity is a share of the budget, within these bounds.
	generationsPerBudget     = 128
	minCapacity, maxCapacity = 32 << 10, 1 << 20

	// recordHeader is the most that bigcache writes before a value: a length,
	// a timestamp, a hash and the key.
	recordHeader = 5 + 18 + len(Key{})
	// presizedEntries sizes bigcache: its queue holds that many entries of
	// MaxEntrySize, its two maps as many keys, and its write buffer one entry.
	presizedEntries = 56
	// bigcacheBytes is those maps and bigcache's structs.
	bigcacheBytes = 3584
	// generationBytes is a generation's struct and its place in the list.
	generationBytes = 256

	entryBytes = int(unsafe.Sizeof(entry{}))
	// lookupBytes is an entry's share of the index, of bigcache's map and of the ghosts.
	lookupBytes = 96
)

// A class is a generation's place in the order of eviction.
type class uint8

const (
	probation class = iota // hot, and not known to be used again
	protected              // hot, and used again
	cold
	classes
)

// An entry describes a value. It has no pointers, so the garbage collector
// never reads it.
type entry struct {
	key           Key
	meta          Meta
	size          int32 // of the value
	cold, removed bool
}

// A generation is a bigcache that is filled once and freed whole. One large
// bigcache could not keep a budget: Delete frees no bytes, its queue doubles
// by copying and never shrinks, and it evicts only in order of insertion.
//
// bigcache also keeps a buffer as long as its longest value, which would double
// the cost of a large one. So a large value is a generation of its own, in a
// plain slice.
type generation struct {
	id      uint32
	class   class
	cache   *bigcache.BigCache
	large   []byte // the only value, if cache is nil
	entries []entry

	// These count bytes of records. What is written, and neither hot nor cold, is garbage.
	capacity, written   int
	hotBytes, coldBytes int
	longest             int

	activeAt     int64  // Store.clock at the last append or eviction
	sweptAt      uint64 // Options.Changes at the last sweep
	nextDeadline int64  // no entry expires or turns cold before this
}

func roundCapacity(bytes int64) int {
	return int(min(max(bytes, minCapacity), maxCapacity)) / pageSize * pageSize
}

// newGeneration allocates the whole capacity at once, so that bigcache never
// has to grow or evict. Capacity 0 is for a large value.
func newGeneration(class class, capacity int) *generation {
	g := &generation{class: class, nextDeadline: math.MaxInt64}
	if capacity == 0 {
		return g
	}
	// Without a CleanWindow bigcache starts no goroutine, and needs no Close.
	cache, err := bigcache.New(context.Background(), bigcache.Config{
		Shards:             1,
		LifeWindow:         math.MaxInt64,
		MaxEntriesInWindow: presizedEntries,
		MaxEntrySize:       capacity / presizedEntries,
	})
	if err != nil {
		panic(err) // only for a configuration that is invalid
	}
	g.cache, g.capacity = cache, cache.Capacity()-1 // the queue skips its first byte
	return g
}

func (g *generation) fits(size int) bool { return g.written+recordHeader+size <= g.capacity }

// append stores a copy of value, which must fit.
func (g *generation) append(key *Key, value []byte, m Meta) *entry {
	record := recordHeader + len(value)
	if g.cache == nil {
		g.large, g.capacity = slices.Clone(value), record
	} else {
		_ = g.cache.Set(string(key[:]), value) // it fails only under a HardMaxCacheSize
	}
	g.written, g.longest = g.written+record, max(g.longest, record)
	g.entries = append(g.entries, entry{key: *key, meta: m, size: int32(len(value)), cold: g.class == cold})
	e := &g.entries[len(g.entries)-1]
	g.noteDeadlines(e)
	return e
}

// live yields the entries that have not been removed.
func (g *generation) live(yield func(*entry) bool) {
	for i := range g.entries {
		if e := &g.entries[i]; !e.removed && !yield(e) {
			return
		}
	}
}

func (g *generation) noteDeadlines(e *entry) {
	if e.meta.Expires != 0 {
		g.nextDeadline = min(g.nextDeadline, e.meta.Expires)
	}
	if e.meta.ColdAt != 0 && !e.cold {
		g.nextDeadline = min(g.nextDeadline, e.meta.ColdAt)
	}
}

// value returns a copy of an entry's value. bigcache loses a value when a
// later key has the same 64-bit hash.
func (g *generation) value(key *Key) ([]byte, bool) {
	if g.cache == nil {
		return slices.Clone(g.large), true
	}
	value, err := g.cache.Get(string(key[:]))
	return value, err == nil
}

// waste returns the share of the capacity that compaction would clear: garbage,
// and cold entries in a hot generation.
func (g *generation) waste() float64 {
	kept := g.hotBytes
	if g.class == cold {
		kept = g.coldBytes
	}
	return float64(g.written-kept) / float64(g.capacity)
}

// memory returns the most heap that the generation can be holding.
func (g *generation) memory() int64 {
	if g.cache == nil {
		return largeValueMemory(len(g.large))
	}
	return emptyMemory(g.capacity, g.longest) + int64(cap(g.entries)*entryBytes+len(g.entries)*lookupBytes)
}

// emptyMemory is a generation's heap without its entries' bookkeeping.
func emptyMemory(capacity, longest int) int64 {
	buffer := max(longest, capacity/presizedEntries)
	return generationBytes + bigcacheBytes + int64(capacity) + allocated(buffer)
}

func largeValueMemory(size int) int64 {
	return int64(generationBytes+entryBytes+lookupBytes) + allocated(size)
}

// allocated returns the most that Go's allocator takes for size bytes.
func allocated(size int) int64 { return int64(size) + int64(min(size/4, pageSize)) }
