package admin

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"
)

// periods is how many periods a history keeps.
const periods = 60

// steps are the lengths that a period takes as a history grows. Each divides the next.
var steps = []time.Duration{time.Second, 5 * time.Second, 15 * time.Second, time.Minute}

// A period counts the queries of one step of time.
type period struct {
	Start    time.Time `json:"start"`
	Hits     int64     `json:"hits"`
	Misses   int64     `json:"misses"`
	Bypasses int64     `json:"bypasses"`
}

func (p period) queries() int64 { return p.Hits + p.Misses + p.Bypasses }

// A history covers up to an hour. Queries start each new period, so it needs no
// goroutine, and is complete whether or not anybody has the page open.
type history struct {
	began     time.Time
	periodEnd atomic.Int64 // of the latest period, in nanoseconds since began
	// pending counts queries of the latest period that are not yet in the ring.
	// It is striped, so that cores seldom write to the same cache line.
	pending [16]struct {
		_                      [40]byte
		hits, misses, bypasses atomic.Int64
	}

	mu    sync.Mutex
	steps []time.Duration // the current one, then the longer ones
	last  int64           // the number of the latest period, counted from began
	ring  [periods]period
}

func newHistory(now time.Time) *history { return &history{began: now, steps: steps} }

// count never waits for the lock. If a period ends while another goroutine
// holds it, the query may count towards the period that ended.
func (h *history) count(now time.Time, kind string) {
	if int64(now.Sub(h.began)) >= h.periodEnd.Load() && h.mu.TryLock() {
		h.advanceLocked(now)
		h.mu.Unlock()
	}
	switch stripe := &h.pending[rand.IntN(len(h.pending))]; kind {
	case "hit":
		stripe.hits.Add(1)
	case "miss":
		stripe.misses.Add(1)
	default:
		stripe.bypasses.Add(1)
	}
}

// advanceLocked moves the pending counts into the ring, and then makes the
// period that holds now the latest.
func (h *history) advanceLocked(now time.Time) {
	latest := &h.ring[h.last%periods]
	for i := range h.pending {
		latest.Hits += h.pending[i].hits.Swap(0)
		latest.Misses += h.pending[i].misses.Swap(0)
		latest.Bypasses += h.pending[i].bypasses.Swap(0)
	}
	age := now.Sub(h.began)
	for len(h.steps) > 1 && age >= periods*h.steps[0] {
		h.coarsenLocked()
	}
	current := int64(age / h.steps[0])
	for n := max(h.last, current-periods) + 1; n <= current; n++ {
		h.ring[n%periods] = period{}
	}
	h.last = max(h.last, current)
	h.periodEnd.Store((h.last + 1) * int64(h.steps[0]))
}

// coarsenLocked merges the periods into ones of the next length. The ring wraps
// only at the longest length, so here it still starts at index 0.
func (h *history) coarsenLocked() {
	merged, fine := int(h.steps[1]/h.steps[0]), h.ring
	h.steps, h.last, h.ring = h.steps[1:], h.last/int64(merged), [periods]period{}
	for i, p := range fine {
		into := &h.ring[i/merged]
		into.Hits += p.Hits
		into.Misses += p.Misses
		into.Bypasses += p.Bypasses
	}
}

// list returns the periods up to now, oldest first, and their length.
func (h *history) list(now time.Time) (list []period, step time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.advanceLocked(now)
	for n := max(0, h.last-periods+1); n <= h.last; n++ {
		p := h.ring[n%periods]
		p.Start = h.began.Add(time.Duration(n) * h.steps[0])
		list = append(list, p)
	}
	return list, h.steps[0]
}
