// Package stats counts a cache's queries, in all and by statement.
package stats

import (
	"sync/atomic"
	"time"

	"github.com/freshsql/freshsql/internal/memo"
	"github.com/freshsql/freshsql/internal/reason"
)

// A Recorder is safe for concurrent use. Each session writes to a stripe of its own
// choice, so that hits on different cores share no memory.
type Recorder struct {
	stripes [16]stripe
	shapes  shapes
	writes  *memo.Table[string] // the redacted texts, by Writer
}

type stripe struct {
	saved, verified, mismatches atomic.Int64
	byReason                    [reason.Count]atomic.Int64 // None counts the hits
}

// New returns a recorder that takes about budget bytes at most.
func New(budget int) *Recorder {
	n := maxShapes
	for n > 1 && n<<10 > budget {
		n /= 2
	}
	return &Recorder{
		shapes: shapes{slots: make([]atomic.Pointer[shape], n), room: budget - budget/8 - 8*n},
		writes: memo.New[string](budget / 8),
	}
}

func (r *Recorder) stripe(session uint64) *stripe { return &r.stripes[session%uint64(len(r.stripes))] }

// Hit counts a query that the cache answered. Shape is as ShapeOf returns it.
func (r *Recorder) Hit(session, shape uint64, saved int64) {
	all := r.stripe(session)
	all.byReason[reason.None].Add(1)
	all.saved.Add(saved)
	if sh := r.shapes.find(shape); sh != nil {
		own := &sh.stripes[session%uint64(len(sh.stripes))]
		own.hits.Add(1)
		own.saved.Add(saved)
	}
}

// Sent counts a query that the database answered. It calls redacted for a new shape.
func (r *Recorder) Sent(session, shape uint64, redacted func() string, why reason.Reason, spent time.Duration) {
	r.stripe(session).byReason[why].Add(1)
	sh := r.shapes.find(shape)
	if sh == nil {
		sh = r.shapes.add(shape, redacted())
	}
	sh.spent.Add(int64(spent))
	sh.mu.Lock()
	defer sh.mu.Unlock()
	sh.countLocked(why)
}

// Verified counts a hit that was compared with the database.
func (r *Recorder) Verified(session uint64, wrong bool) {
	all := r.stripe(session)
	if all.verified.Add(1); wrong {
		all.mismatches.Add(1)
	}
}

// Totals are the sums over all queries.
type Totals struct {
	ByReason             [reason.Count]int64
	Saved                time.Duration
	Verified, Mismatches int64
}

// Counts returns how many of the queries were of each kind.
func (t Totals) Counts() (hits, misses, bypasses int64) {
	for why := reason.None + 1; why < reason.Count; why++ {
		if why.IsMiss() {
			misses += t.ByReason[why]
		} else {
			bypasses += t.ByReason[why]
		}
	}
	return t.ByReason[reason.None], misses, bypasses
}

// Totals returns the sums so far.
func (r *Recorder) Totals() (t Totals) {
	for i := range r.stripes {
		s := &r.stripes[i]
		t.Saved += time.Duration(s.saved.Load())
		t.Mismatches += s.mismatches.Load()
		t.Verified += s.verified.Load()
		for why := range reason.Count {
			t.ByReason[why] += s.byReason[why].Load()
		}
	}
	return t
}
