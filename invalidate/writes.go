package invalidate

import (
	"slices"

	"github.com/freshsql/freshsql/internal/clock"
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
	of          *Counters
	tables      []*Counter
	held        int // how many of tables are in flight
	ddl, opaque bool
	schemas     uint64 // of.schemas from before the first write was planned

	widened bool // guarded by of.mu
}

// NewWrites returns an empty set.
func (c *Counters) NewWrites() *Writes { return &Writes{of: c} }

// Schemas returns what Add needs. Call it before planning the write.
func (c *Counters) Schemas() uint64 { return c.schemas.Load() }

// Add notes a statement's writes.
func (w *Writes) Add(change *Change, schemas uint64) {
	if len(w.tables) == 0 {
		w.schemas = schemas
	}
	w.ddl, w.opaque = w.ddl || change.DDL, w.opaque || change.Opaque
	// Past this many, searching for duplicates would take quadratic time.
	const limit = 2048
	if change.All || len(w.tables)+len(change.Tables) > limit {
		w.AddAll()
		return
	}
	for _, table := range change.Tables {
		w.add(table)
	}
}

// AddAll notes that any table may have been written.
func (w *Writes) AddAll() { w.add(w.of.epoch) }

func (w *Writes) add(counter *Counter) {
	if !slices.Contains(w.tables, counter) {
		w.tables = append(w.tables, counter)
	}
}

// Any reports whether there are writes.
func (w *Writes) Any() bool { return len(w.tables) > 0 }

// All reports whether any table may have been written.
func (w *Writes) All() bool { return slices.Contains(w.tables, w.of.epoch) }

// Held reports whether the writes are in flight.
func (w *Writes) Held() bool { return w.held > 0 }

// Hold stops hits and fills on the tables added so far, until Release.
func (w *Writes) Hold() {
	c := w.of
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, counter := range w.tables[w.held:] {
		counter.holdLocked()
	}
	w.held = len(w.tables)
	c.held[w] = struct{}{}
	if w.schemas != c.schemas.Load() {
		w.widenLocked()
	}
}

// widenLocked is for a write that was planned under an older catalog: it may
// fire a trigger that it knew nothing of.
func (w *Writes) widenLocked() {
	if !w.widened {
		w.widened = true
		w.of.epoch.holdLocked()
	}
}

// Release moves the counters, other servers' too, and ends the hold. The writes stay noted.
func (w *Writes) Release(sending clock.Allowance) {
	c := w.of
	if c.Peers != nil {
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
		c.moveLocked(Schema, c.epoch)
	case w.widened:
		c.moveLocked(Write, c.epoch)
	default:
		c.moveLocked(Write, w.tables...)
	}
	w.endLocked()
}

// Outdated reports whether a catalog has been read since the first write was planned.
func (w *Writes) Outdated() bool { return w.schemas != w.of.schemas.Load() }

// Report returns the writes as peers hear of them.
func (w *Writes) Report() Report {
	if w.ddl || w.Outdated() {
		return Report{All: true, Purge: w.ddl}
	}
	return reportOf(w.tables, false)
}

// Cancel ends the hold of a statement that was never sent.
func (w *Writes) Cancel() {
	w.of.mu.Lock()
	defer w.of.mu.Unlock()
	w.endLocked()
}

func (w *Writes) endLocked() {
	for _, counter := range w.tables[:w.held] {
		counter.releaseLocked()
	}
	if w.widened {
		w.of.epoch.releaseLocked()
	}
	w.held, w.widened = 0, false
	delete(w.of.held, w)
}

// Clone returns the same writes, not held.
func (w *Writes) Clone() *Writes {
	return &Writes{of: w.of, tables: slices.Clone(w.tables), ddl: w.ddl, opaque: w.opaque, schemas: w.schemas}
}

// Reset forgets writes that are not held.
func (w *Writes) Reset() { w.tables, w.ddl, w.opaque = w.tables[:0], false, false }

func (c *Counter) holdLocked() {
	c.holds++
	c.changed.Store(inFlight)
}

func (c *Counter) releaseLocked() {
	if c.holds--; c.holds == 0 {
		c.changed.Store(c.settled)
	}
}

// install makes a new catalog current through swap, which gets a number for it.
func (c *Counters) install(swap func(number uint64)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// No entry may be judged by the new catalog before the epoch has moved.
	c.epoch.holdLocked()
	defer c.epoch.releaseLocked()
	swap(c.schemas.Load() + 1)
	c.schemas.Add(1)
	for w := range c.held {
		w.widenLocked()
	}
	c.moveLocked(Schema, c.epoch)
}
