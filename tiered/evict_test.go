package tiered

import (
	"math/rand/v2"
	"testing"
)

func TestHotEntriesSurviveAColdFlood(t *testing.T) {
	w, s := newWorld(4 << 20)
	n := capacity(s, 1000) * 9 / 10
	fill(s, 0, n, 1000, Meta{})
	for i := n; i < 10*n; i++ {
		w.kill(1)
		fill(s, i, i+1, 1000, Meta{ColdAt: -1})
	}
	if hot, cold := held(s, 0, n), held(s, 10*n-100, 10*n); hot != n || cold != 100 {
		t.Errorf("kept %d of %d hot entries, and %d of the last 100 cold ones", hot, n, cold)
	}
}

func TestReusedEntriesSurviveAScan(t *testing.T) {
	_, s := newWorld(4 << 20)
	n := capacity(s, 1000)
	fill(s, 0, n/2, 1000, Meta{})
	for i := range n / 2 {
		s.Touch(keyOf(i))
	}
	fill(s, n, 4*n, 1000, Meta{})
	if got := held(s, 0, n/2); got != n/2 {
		t.Errorf("kept %d of %d", got, n/2)
	}
}

func TestNewWorkingSetGetsIn(t *testing.T) {
	_, s := newWorld(4 << 20)
	n := capacity(s, 1000) * 9 / 10
	for first := 0; first < 3*n; first += n {
		for range 3 {
			for i := first; i < first+n; i++ {
				if _, _, ok := s.Get(keyOf(i)); !ok {
					fill(s, i, i+1, 1000, Meta{})
				}
			}
		}
		if got := held(s, first, first+n); got < n*95/100 {
			t.Errorf("set at %d: holds %d of %d after three passes", first, got, n)
		}
	}
}

func TestDeadAndExpiredEntriesGoFirst(t *testing.T) {
	for _, budget := range []int64{1 << 20, 8 << 20} {
		w, s := newWorld(budget)
		n := capacity(s, 10) / 10 * 10
		// Every generation holds entries that will die, expire and live on.
		metas := []Meta{{Group: 1}, {Expires: 5}, {}, {}, {}}
		for i := range n {
			fill(s, i, i+1, 10, metas[i%5])
		}
		w.kill(1)
		w.now = 5
		fill(s, n, n+n/4, 10, Meta{})
		if got, want := held(s, 0, 2*n), n*3/5+n/4; got < want || s.Stats().Evictions != 0 {
			t.Errorf("budget %d: kept %d of %d live entries, with %+v", budget, got, want, s.Stats())
		}
	}
}

func TestEntriesThatTurnColdGoBeforeOlderHotOnes(t *testing.T) {
	for _, size := range []int{1000, 20_000} {
		w, s := newWorld(4 << 20)
		n := capacity(s, size) / 2 * 2
		for i := range n {
			fill(s, i, i+1, size, Meta{ColdAt: int64(i % 2 * 5)})
		}
		w.now = 5
		fill(s, n, n+n/3, size, Meta{})
		if got := s.Stats(); got.HotEntries != int64(n/2+n/3) || got.ColdEntries == 0 || got.Evictions == 0 {
			t.Errorf("size %d: want %d hot entries, got %+v", size, n/2+n/3, got)
		}
	}
}

func TestUsedColdEntriesOutlastOthers(t *testing.T) {
	_, s := newWorld(1 << 20)
	for i := range 3 * capacity(s, 1000) {
		fill(s, i, i+1, 1000, Meta{ColdAt: -1})
		s.Touch(keyOf(0))
	}
	if held(s, 0, 1) != 1 || held(s, 1, 10) != 0 {
		t.Errorf("kept %d of the first 10", held(s, 0, 10))
	}
}

func TestDeadEntriesDoNotGrowTheStore(t *testing.T) {
	w, s := newWorld(64 << 20)
	for round := range 200 {
		w.kill(0)
		fill(s, round*100, round*100+100, 4000, Meta{Tick: w.tick})
	}
	if got := s.used; got > 3<<20 {
		t.Errorf("holds %d bytes for 400 KB of live values", got)
	}
}

func TestChecksAreBoundedWhileChangesNeverStop(t *testing.T) {
	const size = 8
	w, s := newWorld(32 << 20)
	n := capacity(s, size)
	fill(s, 0, n, size, Meta{})
	for _, coldAt := range []int64{0, -1} {
		w.checks = 0
		for i := n; i < n+n/4; i++ {
			w.kill(1)
			before := w.checks
			fill(s, i, i+1, size, Meta{ColdAt: coldAt})
			if checks := w.checks - before; checks > maxChecks*5/4 {
				t.Fatalf("%d checks in one Set, with %d entries", checks, n)
			}
		}
		if perSet := w.checks / (n / 4); perSet > 40 {
			t.Errorf("ColdAt %d: %d checks for each Set", coldAt, perSet)
		}
	}
}

func TestCompactionCopiesLittle(t *testing.T) {
	_, s := newWorld(4 << 20)
	random := rand.New(rand.NewPCG(1, 0))
	const size, sets = 500, 30_000
	n, seen := capacity(s, size), map[*generation]bool{}
	for range sets {
		s.Set(keyOf(random.IntN(n)), valueOf(0, size), Meta{})
		for _, g := range s.generations {
			if g != nil && g.activeAt >= s.clock-1 {
				seen[g] = true
			}
		}
	}
	copies := -sets
	for g := range seen {
		copies += len(g.entries)
	}
	if copies <= 0 || copies > 7*sets {
		t.Errorf("compaction copied %d values for %d that were set", copies, sets)
	}
}
