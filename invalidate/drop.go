package invalidate

import (
	"slices"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/footprint"
)

// A Writer stands for the redacted text of an own write. Zero is no text.
type Writer uint64

// Peer is the Writer of what another process has reported.
const Peer Writer = 1

// An Extent is how finely a change told results apart.
type Extent uint8

// The extents.
const (
	Everything Extent = iota
	WholeTable
	// Forgotten is the whole table, for finer changes that there was no more room to list.
	Forgotten
	// Crowded is a whole table that has no counter of its own, and may be another than the read's.
	Crowded
	Columns
	Rows
	// OneStatement is that of a purge by query.
	OneStatement
)

func (e Extent) String() string {
	return [...]string{"everything", "table", "table", "table", "column", "row", "statement"}[e]
}

// A Drop is the change that cost a read its result. Only statistics depend on it.
// It holds no value, and is equal for each repeat of the same write and read.
type Drop struct {
	Cause  *Cause
	Writer Writer
	// Table is nil unless the change was of one table.
	Table *catalog.Name
	// Read and Written are a column by which each side chose its rows, or zero. They
	// are the same one if the two have any in common.
	Read, Written footprint.Column
	Extent        Extent
}

// A stamp is a change of all that a counter stands for.
type stamp struct {
	tick   Tick
	cause  *Cause
	writer Writer
}

// stampLocked keeps own writes apart, or a watch's echo of one would hide its text.
func (ch *changes) stampLocked(s stamp) {
	ch.mu.Lock()
	defer ch.mu.Unlock()
	if s.writer > Peer {
		ch.lastOwn = s
	} else {
		ch.lastOther = s
	}
}

// Blame returns the earliest known change since tick that no footprint could spare a
// result from. With purgesOnly it overlooks writes.
func (g *Group) Blame(tick Tick, purgesOnly bool) (first Drop) {
	firstTick := inFlight
	for _, counter := range g.counters {
		if purgesOnly && counter.purged.Load() <= tick || counter.changes.unlisted.Load() <= tick {
			continue
		}
		if d, at := counter.blameWhole(tick, purgesOnly); first.Cause == nil || at < firstTick {
			first, firstTick = d, at
		}
	}
	return first
}

func (c *Counter) blameWhole(tick Tick, purgesOnly bool) (Drop, Tick) {
	ch := &c.changes
	held := ch.unlisted.Load() == inFlight // first, since a write is stamped before its hold ends
	ch.mu.RLock()
	stamps := [...]stamp{ch.lastOwn, ch.lastOther}
	ch.mu.RUnlock()
	d, at := Drop{Cause: Write}, inFlight
	if c.name != (catalog.Name{}) {
		d.Table, d.Extent = &c.name, WholeTable
	} else if c.crowded {
		d.Extent = Crowded
	}
	for _, s := range stamps {
		if tick < s.tick && s.tick < at && (s.cause.Purges || !purgesOnly) {
			d.Cause, d.Writer, at = s.cause, s.writer, s.tick
		}
	}
	switch {
	case at != inFlight:
	case purgesOnly:
		d.Cause = Purge
	case held:
		d.Writer = Writer(ch.holder.Load())
	case d.Table != nil:
		d.Extent = Forgotten
	}
	return d, at
}

// blamePiece describes a written piece of the table that overlaps a read's.
func (c *Counter) blamePiece(cause *Cause, written *piece, read *footprint.Part) Drop {
	d := Drop{Cause: cause, Writer: written.writer, Table: &c.name, Extent: Columns, Read: choosingColumn(read.Rows), Written: choosingColumn(written.Rows)}
	if len(written.Rows) > 0 {
		d.Extent = Rows
	}
	for _, r := range read.Rows {
		if slices.ContainsFunc(written.Rows, func(w footprint.Condition) bool { return w.Column == r.Column }) {
			d.Read, d.Written = r.Column, r.Column
			break
		}
	}
	return d
}

// choosingColumn prefers an equality to a range.
func choosingColumn(conditions []footprint.Condition) (column footprint.Column) {
	for _, c := range conditions {
		if column = c.Column; len(c.Spans) > 0 && c.Spans[0].Low == c.Spans[0].High {
			break
		}
	}
	return column
}
