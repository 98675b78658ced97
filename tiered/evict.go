package tiered

import "math"

const (
	// maxChecks bounds the entries that one call sweeps, and those that it
	// gives a second chance, so that a large store does not pause.
	maxChecks = 64 << 10
	// A Set earns the sweep one check for each bytesPerCheck that it brings.
	bytesPerCheck = 8

	// A generation is compacted when this share of it is waste. With less, a
	// full store would copy too many bytes for each one that it frees.
	wasteWhenFull, wasteWithRoom = 1.0 / 8, 1.0 / 2

	// protectedIdleFactor is how many times longer a protected generation may
	// stay idle than one on probation.
	protectedIdleFactor = 16
)

// makeRoomLocked frees memory for a value, and reports whether it now fits.
func (s *Store) makeRoomLocked(class class, size int, now int64) bool {
	s.sweepCredit = min(s.sweepCredit+(size+entryBytes+lookupBytes)/bytesPerCheck, maxChecks)
	fits := func() bool { return s.used+s.costLocked(class, size) <= s.limit }
	if !s.needsGenerationLocked(class, size) && fits() {
		return true
	}
	// Sweeping before every new generation keeps dead entries from growing the store.
	changes := s.options.Changes()
	s.sweepCredit -= s.sweepLocked(s.sweepCredit, changes, now)
	s.compactLocked(wasteWithRoom)

	for chances := maxChecks; !fits(); {
		if s.compactLocked(wasteWhenFull) {
			continue
		}
		victim, evictable := s.victimLocked(class)
		if s.used-evictable+s.costLocked(class, size) > s.limit {
			return false
		}
		if s.sweepGenerationLocked(victim, changes, now) == 0 {
			chances -= s.evictLocked(victim, chances > 0)
		}
	}
	return true
}

// victimLocked returns the generation to evict for a value of the given class,
// and the memory of all those that such a value may displace.
func (s *Store) victimLocked(class class) (victim *generation, evictable int64) {
	var highest int64
	for _, g := range s.generations {
		if g == nil || class == cold && g.class != cold {
			continue
		}
		evictable += g.memory()
		rank := s.clock - g.activeAt + 1
		switch g.class {
		case probation:
			rank *= protectedIdleFactor
		case cold:
			rank += math.MaxInt64 / 2
		}
		if rank > highest {
			victim, highest = g, rank
		}
	}
	return victim, evictable
}

// evictLocked removes a generation's entries. With secondChance it keeps those
// that were used, as the CLOCK algorithm does, and returns how many they are.
// Compaction then frees the room around them.
func (s *Store) evictLocked(g *generation, secondChance bool) (kept int) {
	s.sealLocked(g)
	for e := range g.live {
		if secondChance && e.cold == (g.class == cold) && s.index.setUsed(&e.key, false) {
			kept++
		} else {
			s.discardLocked(g, e, true)
			s.stats.Evictions++
		}
	}
	if g.class == probation {
		g.class = protected
	}
	g.activeAt = s.clock
	return kept
}

// compactLocked frees the generation with the most waste, if that is at least
// minWaste, by appending its entries to others. It reports whether it did.
func (s *Store) compactLocked(minWaste float64) bool {
	var worst *generation
	for _, g := range s.generations {
		if g != nil && g.waste() >= minWaste {
			worst, minWaste = g, g.waste()
		}
	}
	if worst == nil {
		return false
	}
	s.sealLocked(worst)
	for e := range worst.live {
		value, ok := worst.value(&e.key)
		if !ok {
			s.removeLocked(worst, e)
			continue
		}
		class := worst.class
		if e.cold {
			class = cold
		}
		s.index.put(&e.key, s.appendLocked(class, &e.key, value, e.meta))
		s.markGarbageLocked(worst, e)
	}
	return true
}

// sweepLocked sweeps the generations in turn, until it has been through all of
// them or has checked limit entries. It returns how many it checked.
func (s *Store) sweepLocked(limit int, changes uint64, now int64) (checked int) {
	for left := len(s.generations); left > 0 && checked < limit; left-- {
		s.sweepCursor = (s.sweepCursor + 1) % len(s.generations)
		if g := s.generations[s.sweepCursor]; g != nil {
			checked += s.sweepGenerationLocked(g, changes, now)
		}
	}
	return checked
}

// sweepGenerationLocked removes dead and expired entries, marks those that
// have turned cold, and returns how many it checked. It checks none if nothing
// can have changed since the last sweep.
func (s *Store) sweepGenerationLocked(g *generation, changes uint64, now int64) (checked int) {
	mayBeDead := g.sweptAt < changes
	if !mayBeDead && now < g.nextDeadline {
		return 0
	}
	g.sweptAt, g.nextDeadline = max(g.sweptAt, changes), math.MaxInt64
	for e := range g.live {
		if due(e.meta.Expires, now) || mayBeDead && s.options.Dead(e.meta) {
			s.discardLocked(g, e, false)
			continue
		}
		if !e.cold && due(e.meta.ColdAt, now) {
			s.countLocked(g, e, -1)
			e.cold = true
			s.countLocked(g, e, 1)
		}
		g.noteDeadlines(e)
	}
	if g.hotBytes == 0 && s.open[g.class] != g {
		g.class = cold // which saves compaction the copying
	}
	return len(g.entries)
}
