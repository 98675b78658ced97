// Package memo remembers values under string keys, within a budget of bytes.
// It evicts by the CLOCK algorithm.
package memo

import (
	"hash/maphash"
	"iter"
	"strings"
	"sync"
	"sync/atomic"
)

const (
	// maxSlotsPerEntry is how sparse the slots get before they shrink.
	maxSlotsPerEntry = 8
	// overhead is the bytes of an entry and of its share of the slots.
	overhead = 64 + 8*maxSlotsPerEntry
)

// A Table is safe for concurrent use. Reads take no lock, so the values that
// they return are shared.
type Table[V any] struct {
	seed   maphash.Seed
	slots  atomic.Pointer[slots[V]] // nil while empty
	budget int
	_      [64]byte // keeps writers off the readers' cache line

	mu        sync.Mutex
	hand      *entry[V] // the next candidate for eviction
	tombstone *entry[V] // fills a deleted slot, so that a search goes on past it
	occupied  int       // slots that are not nil
	count     int
	bytes     int
}

// slots is a hash table with linear probing, never more than half occupied.
type slots[V any] []atomic.Pointer[entry[V]]

type entry[V any] struct {
	hash  uint64
	key   string
	value *V
	used  atomic.Bool // read since the hand last passed

	size       int
	prev, next *entry[V] // the clock's ring, guarded by Table.mu
}

// New returns an empty table that holds at most budget bytes.
func New[V any](budget int) *Table[V] {
	return &Table[V]{seed: maphash.MakeSeed(), budget: budget, tombstone: new(entry[V])}
}

// Get returns the value under key, or nil.
func (t *Table[V]) Get(key string) *V {
	_, e := find(t, maphash.String(t.seed, key), key)
	return e.use()
}

// GetBytes is Get for a key that is held in a buffer.
func (t *Table[V]) GetBytes(key []byte) *V {
	_, e := find(t, maphash.Bytes(t.seed, key), key)
	return e.use()
}

func (e *entry[V]) use() *V {
	if e == nil {
		return nil
	}
	if !e.used.Load() {
		e.used.Store(true)
	}
	return e.value
}

func find[V any, K string | []byte](t *Table[V], hash uint64, key K) (*atomic.Pointer[entry[V]], *entry[V]) {
	s := t.slots.Load()
	if s == nil {
		return nil, nil
	}
	for i := hash; ; i++ {
		slot := s.at(i)
		e := slot.Load()
		if e == nil || e.hash == hash && e.key == string(key) && e.value != nil {
			return slot, e
		}
	}
}

func (s slots[V]) at(i uint64) *atomic.Pointer[entry[V]] {
	return &s[i&uint64(len(s)-1)]
}

// Put stores v, which holds size bytes, in place of any value under key. A
// value that would take over half the budget only removes the old one.
func (t *Table[V]) Put(key string, v *V, size int) {
	// The allocator rounds the key up, by an eighth or so.
	own := overhead + len(key) + len(key)/8
	if v == nil || size > t.budget/2-own {
		t.Delete(key)
		return
	}
	// A key that is part of a longer string would keep all of it alive.
	e := &entry[V]{hash: maphash.String(t.seed, key), key: strings.Clone(key), value: v, size: max(size, 0) + own}

	t.mu.Lock()
	defer t.mu.Unlock()
	if slot, old := find(t, e.hash, key); old != nil {
		e.used.Store(true)
		slot.Store(e)
		t.unlinkLocked(old)
		t.linkLocked(e)
		t.evictLocked(0, e)
	} else {
		t.evictLocked(e.size, nil)
		t.insertLocked(e)
	}
}

// evictLocked makes room for need more bytes, and spares keep.
func (t *Table[V]) evictLocked(need int, keep *entry[V]) {
	// Second chances are limited, or readers that mark entries as fast as the
	// hand clears them would keep this loop going.
	chances := t.count
	for t.bytes > t.budget-need {
		if e := t.hand; e == keep || chances > 0 && e.used.Swap(false) {
			t.hand = e.next
			chances--
		} else {
			t.deleteLocked(e.hash, e.key)
		}
	}
}

func (t *Table[V]) insertLocked(e *entry[V]) {
	t.linkLocked(e)
	if s := t.slots.Load(); s != nil && 2*t.occupied < len(*s) {
		t.placeLocked(*s, e)
	} else {
		t.rebuildLocked()
	}
}

func (t *Table[V]) placeLocked(s slots[V], e *entry[V]) {
	for i := e.hash; ; i++ {
		switch s.at(i).Load() {
		case nil:
			t.occupied++
			fallthrough
		case t.tombstone:
			s.at(i).Store(e)
			return
		}
	}
}

// rebuildLocked publishes slots that suit the number of entries. A search
// that has begun finishes in the old slots.
func (t *Table[V]) rebuildLocked() {
	t.occupied = 0
	if t.count == 0 {
		t.slots.Store(nil)
		return
	}
	size := 4
	for size < 3*t.count {
		size *= 2
	}
	s := make(slots[V], size)
	for e, left := t.hand, t.count; left > 0; e, left = e.next, left-1 {
		t.placeLocked(s, e)
	}
	t.slots.Store(&s)
}

// linkLocked puts e where the hand will reach it last.
func (t *Table[V]) linkLocked(e *entry[V]) {
	if t.hand == nil {
		t.hand, e.prev = e, e
	}
	e.prev, e.next = t.hand.prev, t.hand
	e.prev.next, e.next.prev = e, e
	t.count++
	t.bytes += e.size
}

func (t *Table[V]) unlinkLocked(e *entry[V]) {
	e.prev.next, e.next.prev = e.next, e.prev
	t.count--
	t.bytes -= e.size
	if t.count == 0 {
		t.hand = nil
	} else if t.hand == e {
		t.hand = e.next
	}
}

// Delete removes the value under key, if there is one.
func (t *Table[V]) Delete(key string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.deleteLocked(maphash.String(t.seed, key), key)
}

func (t *Table[V]) deleteLocked(hash uint64, key string) {
	slot, e := find(t, hash, key)
	if e == nil {
		return
	}
	slot.Store(t.tombstone)
	t.unlinkLocked(e)
	if len(*t.slots.Load()) > maxSlotsPerEntry*t.count {
		t.rebuildLocked()
	}
}

// Clear removes every value.
func (t *Table[V]) Clear() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.hand, t.count, t.bytes = nil, 0, 0
	t.rebuildLocked()
}

// Bytes returns how much of the budget is in use.
func (t *Table[V]) Bytes() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.bytes
}

// Len returns the number of values.
func (t *Table[V]) Len() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.count
}

// All yields the values in no order, and does not count as a use. The table
// may change meanwhile, also from the loop's body.
func (t *Table[V]) All() iter.Seq2[string, *V] {
	return func(yield func(string, *V) bool) {
		s := t.slots.Load()
		if s == nil {
			return
		}
		for i := range *s {
			if e := (*s)[i].Load(); e != nil && e.value != nil && !yield(e.key, e.value) {
				return
			}
		}
	}
}
