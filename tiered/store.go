// Package tiered keeps byte strings in bigcache under a memory budget, and
// chooses what to evict by the age of the data and by use.
//
// Values are appended to generations, which are small bigcaches, and memory is
// freed a generation at a time. Dead and expired entries give their room back
// first. Cold entries go next, and never displace a hot one. Hot entries go
// last. Within a tier, an entry that was used outlasts one that was not.
package tiered

import (
	"math"
	"runtime"
	"sync"
	"time"
)

// Key names a value. It must already be a uniform hash.
type Key [32]byte

// Meta is kept beside a value, and can be read without it.
type Meta struct {
	// The store only hands these back.
	Tick             uint64
	Group, Statement uint32
	Created, Cost    int64

	// Expires and ColdAt are when the entry ends and when it turns cold, on
	// the clock of Options.Now. Zero means never.
	Expires, ColdAt int64
}

func due(deadline, now int64) bool { return deadline != 0 && deadline <= now }

// Options configures a Store. Its functions must not call the store.
type Options struct {
	// Budget bounds all the memory that the store holds, in bytes.
	Budget int64
	// RefuseCold keeps out entries that are cold when they arrive.
	RefuseCold bool
	// Now reads a clock in nanoseconds. The default is Unix time.
	Now func() int64
	// Dead reports whether an entry is invalid for good. It is called often,
	// under the store's lock. By default no entry is.
	Dead func(Meta) bool
	// Changes returns a number that grows after more entries have become dead.
	Changes func() uint64
	// Gone is told, under the store's lock, of each entry that is refused or removed: for
	// room, or else as dead or expired. It does not hear of one that is replaced or deleted.
	Gone func(key Key, m Meta, forRoom bool)
}

// Stats describes a Store. The bytes include each entry's bookkeeping. Dead
// and expired entries do not count.
type Stats struct {
	HotBytes, ColdBytes     int64
	HotEntries, ColdEntries int64
	// Evictions counts live entries that were removed to make room.
	Evictions int64
	// Refusals counts calls of Set that stored nothing.
	Refusals int64
}

// A Store is safe for concurrent use, and runs no goroutine.
type Store struct {
	options     Options
	maxCapacity int   // of a generation
	maxLimit    int64 // the limit before any Reserve
	index       index // has its own locks, for Touch

	mu          sync.Mutex
	closed      bool
	generations []*generation        // by id, nil where an id is free
	open        [classes]*generation // where each class appends, or nil
	used, limit int64                // the generations' memory
	clock       int64                // counts the Sets, to tell how idle a generation is
	ghosts      ghosts
	sweepCursor int // the id at which the next sweep starts
	sweepCredit int // how many entries it may check
	stats       Stats
}

// New returns an empty store. It allocates memory as it fills.
func New(options Options) *Store {
	if options.Now == nil {
		options.Now = func() int64 { return time.Now().UnixNano() }
	}
	if options.Dead == nil {
		options.Dead = func(Meta) bool { return false }
	}
	if options.Changes == nil {
		options.Changes = func() uint64 { return 0 }
	}
	if options.Gone == nil {
		options.Gone = func(Key, Meta, bool) {}
	}
	capacity := roundCapacity(options.Budget / generationsPerBudget)
	// Compaction fills up to two new generations before it frees the old one.
	limit := max(options.Budget-2*int64(capacity)-emptyIndexBytes, 0)
	return &Store{options: options, maxCapacity: capacity, maxLimit: limit, limit: limit}
}

// MaxValue returns the length of the longest value that Set accepts.
func (s *Store) MaxValue() int {
	if s.maxLimit < 2*int64(s.maxCapacity) {
		return 0
	}
	return int(min(s.maxLimit-largeValueMemory(0)-pageSize, math.MaxInt32-pageSize))
}

// Reserve sets aside bytes of the budget for the caller's own use, in place of
// any earlier reserve, but leaves room for a value of length keep. Entries make
// way at the next Set.
func (s *Store) Reserve(bytes int64, keep int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.limit = min(s.maxLimit, max(s.maxLimit-bytes, largeValueMemory(keep), 2*int64(s.maxCapacity)))
}

// Set stores a copy of value, and reports whether it did. Either way, the
// key's earlier value is gone.
func (s *Store) Set(key Key, value []byte, m Meta) bool {
	now := s.options.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return false
	}
	class := probation
	if at, ok := s.index.get(&key); ok {
		s.removeLocked(s.entryLocked(at))
		class = protected
	} else if s.ghosts.has(&key) {
		class = protected
	}
	if due(m.ColdAt, now) {
		class = cold
	}
	ended := due(m.Expires, now) || s.options.Dead(m)
	if ended || len(value) > s.MaxValue() || class == cold && s.options.RefuseCold || !s.makeRoomLocked(class, len(value), now) {
		s.options.Gone(key, m, !ended)
		s.stats.Refusals++
		return false
	}
	s.clock++
	s.index.put(&key, s.appendLocked(class, &key, value, m))
	s.ghosts.resize(s.stats.HotEntries + s.stats.ColdEntries)
	return true
}

func (s *Store) entryLocked(at location) (*generation, *entry) {
	g := s.generations[at.generation]
	return g, &g.entries[at.entry]
}

// findLocked returns the entry under key, or nil if there is none or it has expired.
func (s *Store) findLocked(key *Key) (*generation, *entry) {
	at, ok := s.index.get(key)
	if !ok {
		return nil, nil
	}
	g, e := s.entryLocked(at)
	if e.key != *key {
		return nil, nil
	}
	if e.meta.Expires != 0 && e.meta.Expires <= s.options.Now() {
		s.discardLocked(g, e, false)
		return nil, nil
	}
	return g, e
}

// Peek returns what Get would, less the value. It does not count as a use.
func (s *Store) Peek(key Key) (Meta, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, e := s.findLocked(&key); e != nil {
		return e.meta, true
	}
	return Meta{}, false
}

// Get returns a copy of the value under key, and counts as a use. It never
// returns an expired entry, but whether one is dead is the caller's to judge.
func (s *Store) Get(key Key) ([]byte, Meta, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	g, e := s.findLocked(&key)
	if e == nil {
		return nil, Meta{}, false
	}
	value, ok := g.value(&key)
	if !ok {
		s.removeLocked(g, e)
		return nil, Meta{}, false
	}
	s.index.setUsed(&key, true)
	return value, e.meta, true
}

// Touch counts a use of the entry under key, if there is one. It locks one
// stripe of the index, and never the store.
func (s *Store) Touch(key Key) { s.index.setUsed(&key, true) }

// Advance raises the Tick of the entry under key, and reports whether it did.
// The entry must still have the Meta that the caller checked: one that has
// replaced it since may be invalid at tick.
func (s *Store) Advance(key Key, checked Meta, tick uint64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, e := s.findLocked(&key)
	if e == nil || e.meta != checked || tick <= checked.Tick {
		return false
	}
	e.meta.Tick = tick
	return true
}

// Delete removes the entry under key, if there is one.
func (s *Store) Delete(key Key) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if g, e := s.findLocked(&key); e != nil {
		s.removeLocked(g, e)
	}
}

// Stats returns the store's figures, after it has removed what is dead or expired. It
// lets go of the lock after each generation, so that a large store does not pause.
func (s *Store) Stats() Stats {
	now, changes := s.options.Now(), s.options.Changes()
	s.mu.Lock()
	defer s.mu.Unlock()
	for id := 0; id < len(s.generations); id++ {
		if g := s.generations[id]; g != nil && s.sweepGenerationLocked(g, changes, now) > 0 {
			s.mu.Unlock()
			runtime.Gosched()
			s.mu.Lock()
		}
	}
	return s.stats
}

// Close frees the memory. After it every read misses and every Set is refused.
func (s *Store) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.index.clear()
	s.closed, s.generations, s.open, s.ghosts, s.stats = true, nil, [classes]*generation{}, nil, Stats{}
}
