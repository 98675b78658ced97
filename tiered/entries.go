package tiered

import "slices"

// This file adds and removes entries, and keeps the generations and the totals in step.

// isLarge reports whether a value gets a generation of its own. Others are
// small enough to leave little unused at a generation's end.
func (s *Store) isLarge(size int) bool { return size > s.maxCapacity/8 }

// needsGenerationLocked reports whether appending a value would start a generation.
func (s *Store) needsGenerationLocked(class class, size int) bool {
	return s.isLarge(size) || s.open[class] == nil || !s.open[class].fits(size)
}

// nextCapacityLocked lets generations grow with the store, so that a nearly empty one is small.
func (s *Store) nextCapacityLocked(size int) int {
	return min(roundCapacity(max(s.used/16, 8*int64(size))), s.maxCapacity)
}

// costLocked returns about how much memory appending a value would add.
func (s *Store) costLocked(class class, size int) int64 {
	const bookkeeping = int64(entryBytes + lookupBytes)
	switch {
	case s.isLarge(size):
		return largeValueMemory(size)
	case s.needsGenerationLocked(class, size):
		return emptyMemory(s.nextCapacityLocked(size), recordHeader+size) + bookkeeping
	}
	return bookkeeping
}

// appendLocked adds an entry, without regard to the limit. The caller puts it in the index.
func (s *Store) appendLocked(class class, key *Key, value []byte, m Meta) location {
	g := s.open[class]
	switch {
	case s.isLarge(len(value)):
		g = s.addGenerationLocked(class, 0)
	case s.needsGenerationLocked(class, len(value)):
		full := g
		g = s.addGenerationLocked(class, s.nextCapacityLocked(len(value)))
		s.open[class] = g
		if full != nil {
			s.freeIfEmptyLocked(full)
		}
	}
	before := g.memory()
	s.countLocked(g, g.append(key, value, m), 1)
	s.used += g.memory() - before
	g.activeAt = s.clock
	return location{generation: g.id, entry: uint16(len(g.entries) - 1)}
}

func (s *Store) addGenerationLocked(class class, capacity int) *generation {
	id := slices.Index(s.generations, nil)
	if id < 0 {
		id, s.generations = len(s.generations), append(s.generations, nil)
	}
	g := newGeneration(class, capacity)
	g.id, s.generations[id] = uint32(id), g
	s.used += g.memory()
	return g
}

// removeLocked takes an entry out of the store, and remembers the key of a hot one.
func (s *Store) removeLocked(g *generation, e *entry) {
	if !e.cold {
		s.ghosts.add(&e.key)
	}
	s.index.delete(&e.key)
	s.markGarbageLocked(g, e)
}

// discardLocked removes an entry of the store's own accord.
func (s *Store) discardLocked(g *generation, e *entry, forRoom bool) {
	s.options.Gone(e.key, e.meta, forRoom)
	s.removeLocked(g, e)
}

func (s *Store) markGarbageLocked(g *generation, e *entry) {
	e.removed = true
	s.countLocked(g, e, -1)
	s.freeIfEmptyLocked(g)
}

// sealLocked ends the appends to an open generation. Its free room becomes garbage.
func (s *Store) sealLocked(g *generation) {
	if s.open[g.class] == g {
		s.open[g.class], g.written = nil, g.capacity
		s.freeIfEmptyLocked(g)
	}
}

// freeIfEmptyLocked spares an open generation, or replacing a store's only
// entry would allocate a new one each time.
func (s *Store) freeIfEmptyLocked(g *generation) {
	if g.hotBytes+g.coldBytes == 0 && s.open[g.class] != g {
		s.generations[g.id] = nil
		s.used -= g.memory()
	}
}

// countLocked adds an entry to the totals of its tier, or with -1 takes it away.
func (s *Store) countLocked(g *generation, e *entry, sign int) {
	record := recordHeader + int(e.size)
	bytes := int64(sign * (record + entryBytes + lookupBytes))
	if e.cold {
		g.coldBytes += sign * record
		s.stats.ColdEntries += int64(sign)
		s.stats.ColdBytes += bytes
	} else {
		g.hotBytes += sign * record
		s.stats.HotEntries += int64(sign)
		s.stats.HotBytes += bytes
	}
}
