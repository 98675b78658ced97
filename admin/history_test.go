package admin

import (
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func sum(list []period) (total counts) {
	for _, p := range list {
		total.add(p.counts)
	}
	return total
}

func TestEachPeriodHoldsItsOwnQueries(t *testing.T) {
	for seed := range uint64(40) {
		random, now := rand.New(rand.NewPCG(seed, 0)), time.Now()
		h, times := newHistory(now, counts{}), []time.Time{}
		longestGap := 100 * time.Millisecond << (seed / 2) // up to 14 hours
		for range 100 {
			now = now.Add(time.Duration(random.Int64N(int64(longestGap))))
			h.sample(now, counts{Hits: int64(len(times))}) // a query follows each sample
			times = append(times, now)
		}
		now = now.Add(longestGap / 2)
		h.sample(now, counts{Hits: int64(len(times))})
		list, step, _ := h.list()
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

func TestLateSampleCountsNothingTwice(t *testing.T) {
	now := time.Now()
	h := newHistory(now, counts{Hits: 5})
	for _, hits := range []int64{9, 7, 10} {
		h.sample(now, counts{Hits: hits})
	}
	if list, _, _ := h.list(); sum(list) != (counts{Hits: 5}) {
		t.Errorf("counted %+v", sum(list))
	}
}

func TestRecentRateForgetsTheHour(t *testing.T) {
	began := time.Now()
	h, totals := newHistory(began, counts{}), counts{}
	for second := range 3600 {
		if h.sample(began.Add(time.Duration(second)*time.Second), totals); second < 3600-recentSeconds {
			totals.Hits++
		} else {
			totals.Misses++
		}
	}
	if _, _, recent := h.list(); recent != (counts{Misses: recentSeconds - 1}) {
		t.Errorf("the last seconds have %+v", recent)
	}
}

func TestHistoryGrowsUnwatched(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var hits atomic.Int64
		h := newHistory(time.Now(), counts{})
		stop := h.follow(func() counts { return counts{Hits: hits.Add(1)} })
		time.Sleep(3500 * time.Millisecond)
		stop()
		time.Sleep(time.Minute)
		if list, _, _ := h.list(); len(list) != 4 || list[2].Hits != 1 || hits.Load() != 3 {
			t.Errorf("%d samples gave %+v", hits.Load(), list)
		}
	})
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
