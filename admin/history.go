package admin

import (
	"sync"
	"time"
)

const (
	// periods is how many periods a history keeps.
	periods = 60
	// recentSeconds is how far back the current hit rate looks.
	recentSeconds = 10
)

// steps are the lengths that a period takes as a history grows. Each divides the next.
var steps = []time.Duration{time.Second, 5 * time.Second, 15 * time.Second, time.Minute}

// counts are a number of queries, by their kind.
type counts struct {
	Hits     int64 `json:"hits"`
	Misses   int64 `json:"misses"`
	Bypasses int64 `json:"bypasses"`
}

func countsOf(hits, misses, bypasses int64) counts { return counts{hits, misses, bypasses} }

// Queries returns their sum.
func (c counts) Queries() int64 { return c.Hits + c.Misses + c.Bypasses }

// Rate returns the share of hits.
func (c counts) Rate() string { return percent(c.Hits, c.Queries()) }

func (c *counts) add(more counts) {
	c.Hits, c.Misses, c.Bypasses = c.Hits+more.Hits, c.Misses+more.Misses, c.Bypasses+more.Bypasses
}

// A period counts the queries of one step of time.
type period struct {
	Start time.Time `json:"start"`
	counts
}

// A history covers up to an hour. It is made of samples of the cache's totals, so it
// agrees with those, and costs a query nothing.
type history struct {
	began time.Time

	mu             sync.Mutex
	sampled        counts
	chart, seconds ring
}

func newHistory(now time.Time, totals counts) *history {
	return &history{began: now, sampled: totals, chart: ring{steps: steps}, seconds: ring{steps: steps[:1]}}
}

// follow samples the totals as each second begins, whether or not anybody has the page open.
func (h *history) follow(totals func() counts) (stop func()) {
	var timer *time.Timer
	untilNext := func() time.Duration { return time.Second - time.Since(h.began)%time.Second }
	h.mu.Lock()
	defer h.mu.Unlock()
	timer = time.AfterFunc(untilNext(), func() {
		h.sample(time.Now(), totals())
		h.mu.Lock()
		defer h.mu.Unlock()
		if timer != nil {
			timer.Reset(untilNext())
		}
	})
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		timer.Stop()
		timer = nil
	}
}

// sample counts what is new towards the period of the sample before. Samples may arrive out of order.
func (h *history) sample(now time.Time, totals counts) {
	h.mu.Lock()
	defer h.mu.Unlock()
	last := h.sampled
	fresh := counts{max(totals.Hits-last.Hits, 0), max(totals.Misses-last.Misses, 0), max(totals.Bypasses-last.Bypasses, 0)}
	h.sampled.add(fresh)
	for _, r := range []*ring{&h.chart, &h.seconds} {
		r.counts[r.last%periods].add(fresh)
		r.advance(now.Sub(h.began))
	}
}

// list returns the periods up to the last sample, oldest first, their length, and the latest seconds' sum.
func (h *history) list() (list []period, step time.Duration, recent counts) {
	h.mu.Lock()
	defer h.mu.Unlock()
	step = h.chart.steps[0]
	for n := max(0, h.chart.last-periods+1); n <= h.chart.last; n++ {
		list = append(list, period{h.began.Add(time.Duration(n) * step), h.chart.counts[n%periods]})
	}
	for n := max(0, h.seconds.last-recentSeconds+1); n <= h.seconds.last; n++ {
		recent.add(h.seconds.counts[n%periods])
	}
	return list, step, recent
}

// A ring holds the latest periods.
type ring struct {
	steps  []time.Duration // the current one, then the longer ones
	last   int64           // the number of the latest period, counted from the history's start
	counts [periods]counts
}

// advance makes the period that holds age the latest.
func (r *ring) advance(age time.Duration) {
	for len(r.steps) > 1 && age >= periods*r.steps[0] {
		r.coarsen()
	}
	current := int64(age / r.steps[0])
	for n := max(r.last, current-periods) + 1; n <= current; n++ {
		r.counts[n%periods] = counts{}
	}
	r.last = max(r.last, current)
}

// coarsen merges the periods into ones of the next length. The ring wraps
// only at the longest length, so here it still starts at index 0.
func (r *ring) coarsen() {
	merged, fine := int(r.steps[1]/r.steps[0]), r.counts
	*r = ring{steps: r.steps[1:], last: r.last / int64(merged)}
	for i, c := range fine {
		r.counts[i/merged].add(c)
	}
}
