package freshsql

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/invalidate"
	"github.com/freshsql/freshsql/keying"
	"github.com/freshsql/freshsql/parser"
)

// A read that takes a column's text for a date reads the clock if a row holds a
// word such as 'now'. Only the data can tell, so a fill asks.

// The question may scan its table, so it gets one part in scanShare of the time,
// after a first scanAllowance.
const (
	scanShare     = 50
	scanAllowance = 250 * time.Millisecond
)

// storedClocks is the part of a plan that looks for such words.
type storedClocks struct {
	questions []clockQuestion
	// cutArguments is set if a part of an argument may become a date.
	cutArguments bool
	// answer is used if the plan is itself a question's.
	answer *clockAnswer
}

// A clockQuestion has a plan like any read, which says when its table has changed.
type clockQuestion struct {
	text string
	plan *plan
}

type clockAnswer struct {
	mu           sync.Mutex
	known, found bool
	tick         invalidate.Tick
	asked        invalidate.Time
	// nextScan is when the question may be asked again.
	nextScan invalidate.Time
}

func (s *session) planStoredClocks(p *plan, e *catalog.Effects, text string) {
	p.stored.cutArguments = e.CutArguments
	if dialect.IsClockWordQuery(text) {
		p.stored.answer = &clockAnswer{nextScan: -scanShare * scanAllowance}
		if e.TextColumns != nil { // a question must not need another
			p.refusal = readsClock
		}
	}
	for _, column := range e.TextColumns {
		if p.refusal != none {
			return
		}
		q := clockQuestion{text: dialect.ClockWordQuery(s.dialect(), column)}
		if q.plan = s.statement(q.text, false).plan; q.plan.refusal != none {
			p.refusal = readsClock
		}
		p.stored.questions = append(p.stored.questions, q)
	}
}

func (c *storedClocks) size() (size int) {
	for _, q := range c.questions {
		size += 96 + len(q.text)
	}
	return size
}

// dropsForStoredClock gives up a fill whose result may depend on the clock. The
// fill must have taken its tick by now. Otherwise:
//
//  1. reader: learns that the column holds no such word
//  2. writer: stores 'now', and moves the table's counter
//  3. reader: takes its tick, and stores a result that depends on the clock
func (s *session) dropsForStoredClock(ctx context.Context, r *read, f *fill) (dropped bool) {
	dropped = true // stays if a driver panics
	defer func() {
		if dropped {
			s.cache.flights.leave(f, true, nil)
		}
	}()
	return s.mayReadStoredClock(ctx, r)
}

func (s *session) mayReadStoredClock(ctx context.Context, r *read) bool {
	if r.maxAge > 0 {
		return false
	}
	if r.plan.stored.cutArguments {
		for text := range keying.Texts(r.args) {
			if strings.ContainsAny(text, parser.ClockLetters(s.dialect())) {
				return true
			}
		}
	}
	for _, q := range r.plan.stored.questions {
		if s.columnMayNameClock(ctx, q) {
			return true
		}
	}
	return false
}

// columnMayNameClock answers from memory while the table is unchanged. It waits
// for nobody: while another connection asks, the answer is yes.
func (s *session) columnMayNameClock(ctx context.Context, q clockQuestion) bool {
	a, start := q.plan.stored.answer, invalidate.Now()
	a.mu.Lock()
	if a.known && q.plan.group.Unchanged(a.tick) && (q.plan.ttl == 0 || start-a.asked < q.plan.ttl) {
		defer a.mu.Unlock()
		return a.found
	}
	earliest := a.nextScan
	if start >= earliest {
		a.nextScan = start + time.Hour
	}
	a.mu.Unlock()
	if start < earliest {
		return true
	}

	tick := s.cache.counters.Tick()
	found, err := s.askClockQuestion(ctx, q.text)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.known, a.found, a.tick, a.asked = err == nil, found, tick, start
	cost := invalidate.Now() - start
	if err != nil { // such as a missing right, which would fail again at once
		cost = max(cost, scanAllowance/2)
	}
	a.nextScan = max(earliest, start-scanShare*scanAllowance) + scanShare*cost
	return found || err != nil
}

// askClockQuestion is the only place where this file uses the connection.
func (s *session) askClockQuestion(ctx context.Context, text string) (found bool, err error) {
	rows, err := s.Query(ctx, text)
	return len(rows) > 0, err
}
