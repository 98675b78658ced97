package plan

import (
	"sync"
	"time"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/clock"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/reason"
	"github.com/freshsql/freshsql/invalidate"
)

// A ClockScan asks whether a column holds a word such as 'now'. A read that takes the
// column's text for a date then reads the clock, and only the data can tell. The scan
// has a plan like any read, which says when its table has changed.
type ClockScan struct {
	Text string
	plan *Plan
}

// A scan gets one part in scanShare of the time, after a first scanCredit.
const (
	scanShare  = 50
	scanCredit = 250 * time.Millisecond
)

// A scanHistory belongs to the plan of a scan.
type scanHistory struct {
	mu           sync.Mutex
	known, found bool
	tick         invalidate.Tick
	asked        clock.Time
	// next is when the scan may run again.
	next clock.Time
}

func (pl *Planner) planClockScans(p *Plan, b *Basis, e *catalog.Effects, text string) {
	if dialect.IsClockWordQuery(text) {
		p.History.scan = &scanHistory{next: -scanShare * scanCredit}
		if e.TextColumns != nil { // a scan must not need another
			p.Refusal = reason.ReadsClock
		}
	}
	if e.TextColumns != nil && b.Traits.ClockWordQuery == nil {
		p.Refusal = reason.ReadsClock
	}
	for _, column := range e.TextColumns {
		if p.Refusal != reason.None {
			return
		}
		scan := ClockScan{Text: b.Traits.ClockWordQuery(column)}
		if scan.plan = pl.Statement(b, scan.Text).Plan; scan.plan.Refusal != reason.None {
			p.Refusal = reason.ReadsClock
		}
		p.ClockScans = append(p.ClockScans, scan)
	}
}

// Cost returns how long the scan last took, or 0.
func (s ClockScan) Cost() time.Duration { return s.plan.History.Cost() }

// Found reports whether the column may hold such a word, as far as is known.
func (s ClockScan) Found() bool {
	h := s.plan.History.scan
	h.mu.Lock()
	defer h.mu.Unlock()
	return !s.knownLocked() || h.found
}

func (s ClockScan) knownLocked() bool {
	h := s.plan.History.scan
	return h.known && s.plan.Group.Unchanged(h.tick) && (s.plan.TTL == 0 || clock.Now()-h.asked < s.plan.TTL)
}

// Begin returns nil unless the scan is due. The caller must then run it, and call done.
func (s ClockScan) Begin(counters *invalidate.Counters) (done func(found bool, err error)) {
	h, start := s.plan.History.scan, clock.Now()
	h.mu.Lock()
	defer h.mu.Unlock()
	earliest, tick := h.next, counters.Tick()
	if s.knownLocked() || start < earliest {
		return nil
	}
	h.next = start + time.Hour
	return func(found bool, err error) {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.known, h.found, h.tick, h.asked = err == nil, found, tick, start
		cost := clock.Now() - start
		if s.plan.History.Ran(cost, false); err != nil { // such as a missing right, which would fail again at once
			cost = max(cost, scanCredit/2)
		}
		h.next = max(earliest, start-scanShare*scanCredit) + scanShare*cost
	}
}
