package invalidate

import (
	"slices"

	"github.com/freshsql/freshsql/internal/clock"
	"github.com/freshsql/freshsql/internal/footprint"
)

// A Change is what one statement may write.
type Change struct {
	Tables []*Counter
	All    bool
	// DDL changes the schema, and Opaque may.
	DDL, Opaque bool
}

// Any reports whether the statement may write at all.
func (c *Change) Any() bool { return c.All || len(c.Tables) > 0 }

// Writes are one connection's writes that others may not have been told of.
//
// They are held in flight from before they can commit. Moving the counters only
// afterwards would allow:
//
//  1. writer: commits, and the reply is on its way
//  2. first reader: misses, and gets the new row from the database
//  3. second reader: starts later, and hits the old row
//
// TestWriteInFlight holds the writer after step 1.
type Writes struct {
	of *Counters
	// written has what the statements before the latest wrote, once for each table.
	written []hold
	// The latest statement's footprints are kept apart, since they may yet be narrowed.
	latest      []*Counter
	footprints  []footprint.Footprint
	writer      Writer
	held        []hold
	ddl, opaque bool
	schemas     uint64 // of.schemas from before the first write was planned

	widened *hold // of the epoch; guarded by of.mu
}

// NewWrites returns an empty set.
func (c *Counters) NewWrites() *Writes { return &Writes{of: c} }

// Schemas returns what Add needs. Call it before planning the write.
func (c *Counters) Schemas() uint64 { return c.schemas.Load() }

// Add notes a statement's writes. A table without a footprint counts whole.
func (w *Writes) Add(change *Change, footprints []footprint.Footprint, writer Writer, schemas uint64) {
	if !w.Any() {
		w.schemas = schemas
	}
	w.ddl, w.opaque = w.ddl || change.DDL, w.opaque || change.Opaque
	w.settleLatest()
	w.writer = writer
	// Past this many, searching for duplicates would take quadratic time.
	const limit = 2048
	if change.All || len(w.written)+len(change.Tables) > limit {
		w.AddAll()
	} else {
		w.latest, w.footprints = change.Tables, footprints
	}
}

// AddAll notes that any table may have been written.
func (w *Writes) AddAll() { w.written = add(w.written, hold{counter: w.of.epoch, writer: w.writer}) }

// Narrow replaces the footprints of the latest statement, once that has told more.
func (w *Writes) Narrow(narrow func([]footprint.Footprint) []footprint.Footprint) {
	w.footprints = narrow(w.footprints)
}

func (w *Writes) settleLatest() {
	w.written, w.latest, w.footprints = w.withLatest(w.written), nil, nil
}

func (w *Writes) withLatest(written []hold) []hold {
	for _, counter := range w.latest {
		written = add(written, holdOf(counter, w.footprints, w.writer))
	}
	return written
}

// add changes no slice of parts, since readers may be looking at it.
func add(written []hold, more hold) []hold {
	// Past this many parts of one table, a long transaction's are joined.
	const maxParts = 16
	i := slices.IndexFunc(written, func(h hold) bool { return h.counter == more.counter })
	if i < 0 {
		return append(written, more)
	}
	if written[i].parts == nil {
		return written
	}
	if more.parts == nil {
		written[i] = more
		return written
	}
	parts := slices.Concat(written[i].parts, more.parts)
	for ; len(parts) > maxParts; parts = parts[:len(parts)-1] {
		last := len(parts) - 1
		parts[last-1].Part = footprint.Union(parts[last-1].Part, parts[last].Part)
	}
	written[i].parts = parts
	return written
}

// Any reports whether there are writes.
func (w *Writes) Any() bool { return len(w.written)+len(w.latest) > 0 }

// All reports whether any table may have been written.
func (w *Writes) All() bool {
	return slices.ContainsFunc(w.written, func(h hold) bool { return h.counter == w.of.epoch })
}

// Held reports whether the writes are in flight.
func (w *Writes) Held() bool { return w.held != nil }

// Hold stops the hits on all that has been added so far, until Release.
func (w *Writes) Hold() {
	c, earlier := w.of, w.held
	w.held = w.withLatest(slices.Clone(w.written))
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := range w.held {
		w.held[i].beginLocked()
	}
	for i := range earlier {
		earlier[i].endLocked()
	}
	c.held[w] = struct{}{}
	if w.Outdated() {
		w.widenLocked()
	}
}

// widenLocked is for a write that was planned under an older catalog: it may
// fire a trigger that it knew nothing of.
func (w *Writes) widenLocked() {
	if w.widened == nil {
		w.widened = &hold{counter: w.of.epoch}
		w.widened.beginLocked()
	}
}

// Release moves the counters, other servers' too, and ends the hold. The writes stay noted.
func (w *Writes) Release(sending clock.Allowance) {
	c := w.of
	if w.settleLatest(); c.Peers != nil {
		c.Peers.Note(w.Report())
		defer func() { _ = c.Peers.Send(sending) }() // the write has succeeded whatever that does
	}
	if w.ddl {
		c.altered.Touch()
	} else if w.opaque {
		c.Suspect()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case w.ddl:
		c.moveLocked(Schema, w.broadestWriter(), c.epoch)
	case w.widened != nil:
		c.moveLocked(Write, w.broadestWriter(), c.epoch)
	default:
		c.movePartsLocked(Write, w.written)
	}
	w.endLocked()
}

// broadestWriter returns the statement that may have written any table, or else the latest.
func (w *Writes) broadestWriter() Writer {
	if i := slices.IndexFunc(w.written, func(h hold) bool { return h.counter == w.of.epoch }); i >= 0 {
		return w.written[i].writer
	}
	return w.writer
}

// Outdated reports whether a catalog has been read since the first write was planned.
func (w *Writes) Outdated() bool { return w.schemas != w.of.schemas.Load() }

// Report returns the writes as peers hear of them.
func (w *Writes) Report() Report {
	if w.ddl || w.Outdated() {
		return Report{All: true, Purge: w.ddl}
	}
	counters := slices.Clone(w.latest)
	for _, h := range w.written {
		counters = append(counters, h.counter)
	}
	return reportOf(counters, false)
}

// Cancel ends the hold of a statement that was never sent.
func (w *Writes) Cancel() {
	w.of.mu.Lock()
	defer w.of.mu.Unlock()
	w.endLocked()
}

func (w *Writes) endLocked() {
	for i := range w.held {
		w.held[i].endLocked()
	}
	if w.widened != nil {
		w.widened.endLocked()
	}
	w.held, w.widened = nil, nil
	delete(w.of.held, w)
}

// Clone returns the same writes, not held.
func (w *Writes) Clone() *Writes {
	return &Writes{of: w.of, written: w.withLatest(slices.Clone(w.written)), writer: w.writer, ddl: w.ddl, opaque: w.opaque, schemas: w.schemas}
}

// Reset forgets writes that are not held.
func (w *Writes) Reset() {
	clear(w.written)
	w.written, w.latest, w.footprints, w.ddl, w.opaque = w.written[:0], nil, nil, false, false
}

// install makes a new catalog current through swap, which gets a number for it.
func (c *Counters) install(swap func(number uint64)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// No entry may be judged by the new catalog before the epoch has moved.
	all := hold{counter: c.epoch}
	all.beginLocked()
	defer all.endLocked()
	swap(c.schemas.Load() + 1)
	c.schemas.Add(1)
	for w := range c.held {
		w.widenLocked()
	}
	c.moveLocked(Schema, 0, c.epoch)
}
