package tiered

import (
	"encoding/binary"
	"maps"
	"sync"
)

const (
	stripes = 32
	// emptyIndexBytes is the stripes with the smallest map in each, and the Store.
	emptyIndexBytes = 12 << 10
)

// A location says where an entry is, and whether it was used since it was
// stored or last survived an eviction.
type location struct {
	generation uint32
	entry      uint16
	used       bool
}

// An index finds entries by the first 8 bytes of their keys. Keys that share
// those replace each other. It is safe for concurrent use, and its maps have
// no pointers.
type index [stripes]stripe

type stripe struct {
	mu        sync.Mutex
	locations map[uint64]location
	deletions int      // since locations was made
	_         [40]byte // fills the cache line
}

// lock returns the key's stripe, locked, and the key's name in its map.
func (x *index) lock(key *Key) (*stripe, uint64) {
	s := &x[key[0]%stripes]
	s.mu.Lock()
	return s, binary.LittleEndian.Uint64(key[:])
}

func (x *index) get(key *Key) (location, bool) {
	s, hash := x.lock(key)
	defer s.mu.Unlock()
	at, ok := s.locations[hash]
	return at, ok
}

// put adds an entry, or moves one and keeps its used flag.
func (x *index) put(key *Key, at location) {
	s, hash := x.lock(key)
	defer s.mu.Unlock()
	if s.locations == nil {
		s.locations = map[uint64]location{}
	}
	at.used = s.locations[hash].used
	s.locations[hash] = at
}

// setUsed sets an entry's used flag, and returns what it was.
func (x *index) setUsed(key *Key, used bool) bool {
	s, hash := x.lock(key)
	defer s.mu.Unlock()
	at, ok := s.locations[hash]
	if ok && at.used != used {
		s.locations[hash] = location{at.generation, at.entry, used}
	}
	return at.used
}

func (x *index) delete(key *Key) {
	s, hash := x.lock(key)
	defer s.mu.Unlock()
	delete(s.locations, hash)
	// A Go map never shrinks, and neither does its clone.
	if s.deletions++; s.deletions > 8+len(s.locations)/3 {
		smaller := make(map[uint64]location, len(s.locations))
		maps.Copy(smaller, s.locations)
		s.locations, s.deletions = smaller, 0
	}
}

func (x *index) clear() {
	for i := range x {
		x[i].mu.Lock()
		x[i].locations = nil
		x[i].mu.Unlock()
	}
}
