package admin

import (
	"math/rand/v2"
	"sync"
	"testing"
	"time"
)

func sum(list []period) (total period) {
	for _, p := range list {
		total.Hits, total.Misses, total.Bypasses = total.Hits+p.Hits, total.Misses+p.Misses, total.Bypasses+p.Bypasses
	}
	return total
}

func TestEachPeriodHoldsItsOwnQueries(t *testing.T) {
	for seed := range uint64(40) {
		random, now := rand.New(rand.NewPCG(seed, 0)), time.Now()
		h, times := newHistory(now), []time.Time{}
		longestGap := 100 * time.Millisecond << (seed / 2) // up to 14 hours
		for range 100 {
			now = now.Add(time.Duration(random.Int64N(int64(longestGap))))
			h.count(now, "hit")
			times = append(times, now)
		}
		now = now.Add(longestGap / 2)
		list, step := h.list(now)
		if last := list[len(list)-1].Start; len(list) > periods || last.After(now) || now.Sub(last) >= step {
			t.Fatalf("seed %d: %d periods of %s, the last %s ago", seed, len(list), step, now.Sub(last))
		}
		for _, p := range list {
			var want int64
			for _, at := range times {
				if !at.Before(p.Start) && at.Sub(p.Start) < step {
					want++
				}
			}
			if p.Hits != want {
				t.Fatalf("seed %d: %+v, want %d hits", seed, p, want)
			}
		}
	}
}

// The test deadlocks if count waits for the lock.
func TestCountingWaitsForNoLock(t *testing.T) {
	now := time.Now()
	h := newHistory(now)
	h.mu.Lock()
	h.count(now, "hit")
	h.count(now.Add(time.Second), "miss") // in a new period
	h.mu.Unlock()
	if list, _ := h.list(now.Add(time.Second)); sum(list) != (period{Hits: 1, Misses: 1}) {
		t.Errorf("counted %+v", sum(list))
	}
}

func TestConcurrentQueriesAreAllCounted(t *testing.T) {
	began := time.Now()
	h := newHistory(began)
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			for i := range 2000 {
				h.count(began.Add(time.Duration(i)*time.Second), "hit")
			}
		})
	}
	group.Wait()
	if list, _ := h.list(began.Add(2000 * time.Second)); sum(list).Hits != 8000 {
		t.Errorf("counted %d of 8000", sum(list).Hits)
	}
}

func TestFormats(t *testing.T) {
	for _, c := range [][2]string{
		{percent(0, 0), "–"}, {percent(99_999, 100_000), "99.9%"}, {percent(29, 100), "29%"},
		{count(999), "999"}, {count(1_234_567), "1,234,567"},
		{size(0), "0 B"}, {size(1536), "1.5 KiB"}, {size(256 << 20), "256 MiB"},
		{duration(250 * time.Microsecond), "250 µs"}, {duration(90 * time.Second), "1.5 min"}, {duration(72 * time.Hour), "3 days"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %s, want %s", c[0], c[1])
		}
	}
}
