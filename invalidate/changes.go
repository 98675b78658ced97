package invalidate

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/footprint"
)

// changes are the parts of one table that were written lately, or are being written.
// They let a result outlive a move of the table's counter.
type changes struct {
	// unlisted is the tick of the last change that is not in the list: one of the whole
	// table, or one that there was no more room for. It is inFlight while such a one is.
	unlisted atomic.Uint64

	// The slices are replaced or appended to, so a copy of them can be read without mu.
	// Writers hold Counters.mu as well.
	mu       sync.RWMutex
	listed   []change // in the order of their ticks
	inFlight []*hold
	// These say who made the latest changes of the whole table, and who is making one.
	lastOwn, lastOther stamp
	holder             atomic.Uint64

	// Guarded by Counters.mu.
	settled    Tick // what unlisted goes back to when the last whole hold ends
	wholeHolds int
	bytes      int
}

type change struct {
	tick  Tick
	cause *Cause
	piece
}

// A piece is a part of a table, and who wrote it.
type piece struct {
	footprint.Part
	writer Writer
}

// A hold keeps parts of a table in flight, or all of it if there are none.
type hold struct {
	counter *Counter
	parts   []piece
	writer  Writer // of all of it
}

// spare reports whether no change since tick overlaps the footprints that a read has in the table.
// If one does, it may leave that in blame.
func (c *Counter) spare(tick Tick, reads []footprint.Footprint, blame *Drop) bool {
	ch := &c.changes
	ch.mu.RLock()
	listed, inFlight := ch.listed, ch.inFlight
	ch.mu.RUnlock()
	// Only now, since a change counts as unlisted before it leaves the list.
	if ch.unlisted.Load() > tick {
		return false
	}
	first, _ := slices.BinarySearchFunc(listed, tick+1, func(c change, t Tick) int { return cmp.Compare(c.tick, t) })
	overlaps := func(read *footprint.Part) bool {
		for j := first; j < len(listed); j++ {
			if listed[j].Overlaps(read) {
				*blame = c.blamePiece(listed[j].cause, &listed[j].piece, read)
				return true
			}
		}
		for _, h := range inFlight {
			for j := range h.parts {
				if h.parts[j].Overlaps(read) {
					*blame = c.blamePiece(Write, &h.parts[j], read)
					return true
				}
			}
		}
		return false
	}
	named := false
	for i := range reads {
		if reads[i].Table != c.name {
			continue
		}
		if named = true; overlaps(&reads[i].Part) {
			return false
		}
	}
	if !named {
		overlaps(&footprint.Whole) // to find the blame
	}
	return named
}

// MayBeSpared reports whether all changes since tick are listed, so that some results outlive them.
func (g *Group) MayBeSpared(tick Tick) bool {
	return !slices.ContainsFunc(g.counters, func(c *Counter) bool { return c.changes.unlisted.Load() > tick })
}

// Spared reports whether no change since tick, and none in flight, overlaps a read's
// footprints. A table without one counts whole. If a listed change does, it is left in blame.
func (g *Group) Spared(tick Tick, reads []footprint.Footprint, blame *Drop) bool {
	for _, counter := range g.counters {
		if counter.changed.Load() > tick && !counter.spare(tick, reads, blame) {
			return false
		}
	}
	return true
}

func (h *hold) beginLocked() {
	c, ch := h.counter, &h.counter.changes
	if h.parts == nil {
		ch.wholeHolds++
		ch.holder.Store(uint64(h.writer))
		ch.unlisted.Store(inFlight)
	} else {
		ch.mu.Lock()
		ch.inFlight = append(slices.Clip(ch.inFlight), h)
		ch.mu.Unlock()
	}
	// Last, so that whoever sees the table in flight also sees why.
	c.holds++
	c.changed.Store(inFlight)
}

func (h *hold) endLocked() {
	c, ch := h.counter, &h.counter.changes
	if h.parts != nil {
		ch.mu.Lock()
		i := slices.Index(ch.inFlight, h)
		ch.inFlight = slices.Concat(ch.inFlight[:i], ch.inFlight[i+1:])
		ch.mu.Unlock()
	} else if ch.wholeHolds--; ch.wholeHolds == 0 {
		ch.unlisted.Store(ch.settled)
	}
	if c.holds--; c.holds == 0 {
		c.changed.Store(c.settled)
	}
}

// listLocked notes a change of some parts of a table, or of all of it if there are none.
func (c *Counters) listLocked(written hold, tick Tick, cause *Cause) {
	counter, ch := written.counter, &written.counter.changes
	if written.parts == nil {
		ch.stampLocked(stamp{tick, cause, written.writer})
		c.unlistLocked(counter, tick, len(ch.listed))
		return
	}
	if ch.listed == nil {
		c.listing = append(c.listing, counter)
	}
	ch.mu.Lock()
	for _, part := range written.parts {
		ch.listed = append(ch.listed, change{tick, cause, part})
		ch.bytes += sizeOf(&part.Part)
		c.listRoom -= sizeOf(&part.Part)
	}
	ch.mu.Unlock()
	// The busiest table gives way, so that it cannot cost a quiet one its list.
	for c.listRoom < 0 {
		longest := slices.MaxFunc(c.listing, func(a, b *Counter) int { return cmp.Compare(a.changes.bytes, b.changes.bytes) })
		n := (len(longest.changes.listed) + 3) / 4
		c.unlistLocked(longest, longest.changes.listed[n-1].tick, n)
	}
}

// unlistLocked forgets the oldest n changes, and which parts were changed up to tick.
func (c *Counters) unlistLocked(counter *Counter, tick Tick, n int) {
	ch := &counter.changes
	if ch.settled = max(ch.settled, tick); ch.wholeHolds == 0 {
		ch.unlisted.Store(ch.settled)
	}
	if n == 0 {
		return
	}
	for i := range n {
		ch.bytes -= sizeOf(&ch.listed[i].Part)
		c.listRoom += sizeOf(&ch.listed[i].Part)
	}
	ch.mu.Lock()
	defer ch.mu.Unlock()
	if ch.listed = slices.Clone(ch.listed[n:]); len(ch.listed) == 0 {
		ch.listed = nil
		c.listing = slices.DeleteFunc(c.listing, func(other *Counter) bool { return other == counter })
	}
}

// sizeOf allows for the room that appending leaves unused.
func sizeOf(p *footprint.Part) int { return p.Size() + 56 }

// holdOf returns the parts that the footprints have in a counter's table.
func holdOf(counter *Counter, footprints []footprint.Footprint, writer Writer) hold {
	h := hold{counter: counter, writer: writer}
	for i := range footprints {
		if f := &footprints[i]; f.Table == counter.name && f.IsWhole() {
			return hold{counter: counter, writer: writer}
		} else if f.Table == counter.name {
			h.parts = append(h.parts, piece{f.Part, writer})
		}
	}
	return h
}

// ReportParts moves the counters of the footprints' tables, and of no others.
func (c *Counters) ReportParts(cause *Cause, footprints []footprint.Footprint) {
	byTable := map[catalog.Name][]footprint.Footprint{}
	for _, f := range footprints {
		byTable[f.Table] = append(byTable[f.Table], f)
	}
	names := slices.Collect(maps.Keys(byTable))
	written := make([]hold, len(names))
	for i, counter := range c.Tables(names) {
		written[i] = holdOf(counter, byTable[names[i]], 0)
	}
	if len(written) > 0 {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.movePartsLocked(cause, written)
	}
}
