package account

import (
	"testing"
	"time"

	"github.com/freshsql/freshsql/internal/clock"
)

const us = time.Microsecond

// callsUntilPause returns 0 if a thousand rounds of the calls begin none.
func callsUntilPause(b *Book, calls ...Call) int {
	for n := range 1000 * len(calls) {
		if b.Enter(1, calls[n%len(calls)]) {
			return n + 1
		}
	}
	return 0
}

func TestWhoStepsAside(t *testing.T) {
	hit, wasted := Call{Query: 100 * us, Hit: true, Spent: 50 * us}, Call{Query: 100 * us, Spent: 50 * us}
	for name, c := range map[string]struct {
		calls []Call
		loses bool
	}{
		"hits that cost half their query":      {[]Call{hit}, false},
		"misses that ask nothing":              {[]Call{{Query: 100 * us}}, false},
		"two hits to each wasted check":        {[]Call{hit, hit, wasted}, false},
		"one hit to two wasted checks":         {[]Call{hit, wasted, wasted}, true},
		"hits that cost more than their query": {[]Call{{Query: 50 * us, Hit: true, Spent: 200 * us}}, true},
		"a schema check every few hits":        {[]Call{hit, hit, hit, {Query: 100 * us, Hit: true, Spent: 40_000 * us}}, true},
	} {
		var b Book
		n := callsUntilPause(&b, c.calls...)
		if now := clock.Now(); (n > 0) != c.loses || c.loses && n < firstTrial || b.Paused(1, now) != c.loses || b.AnyPaused(now) != c.loses || b.Paused(2, now) {
			t.Errorf("%s: paused after %d calls", name, n)
		}
	}
}

func TestPauseEndsAndTheNextTrialIsShort(t *testing.T) {
	var b Book
	losing := Call{Query: 100 * us, Spent: 100 * us}
	callsUntilPause(&b, losing)
	if b.Paused(1, clock.Now()+maxPause) {
		t.Error("the pause does not end")
	}
	if n := callsUntilPause(&b, losing); n != retrial {
		t.Errorf("the second trial took %d calls", n)
	}
}

func TestOneSlowCheckIsForgiven(t *testing.T) {
	var b Book
	hit := Call{Query: 100 * us, Hit: true, Spent: 50 * us}
	callsUntilPause(&b, hit)
	slow := Call{Query: 100 * us, Hit: true, Spent: time.Second}
	if b.Enter(1, slow) || callsUntilPause(&b, hit) != 0 {
		t.Error("one slow check began a pause")
	}
	if n := callsUntilPause(&b, slow); n == 0 || n > 10 {
		t.Errorf("it took %d slow checks to begin a pause", n)
	}
}

func TestColdStartIsForgiven(t *testing.T) {
	var b Book
	for range 50 {
		b.Enter(1, Call{Query: 100 * us, Spent: 20_000 * us})
	}
	if n := callsUntilPause(&b, Call{Query: 100 * us}, Call{Query: 100 * us, Spent: 1 * us}); n != 0 {
		t.Errorf("paused after %d calls", n)
	}
}

// A query that runs only now and then is slow, and makes each hit look like a gain.
func TestHitsAreWorthWhatARunOfQueriesTakes(t *testing.T) {
	for warm, loses := range map[time.Duration]bool{80 * us: true, 280 * us: false} {
		var b Book
		hit, inRun, paused := Call{Query: 300 * us, Hit: true, Spent: 200 * us}, 0, false
		for n := 0; n < 2000 && !paused; n++ {
			if !b.Remeasure(1, hit) {
				paused, inRun = b.Enter(1, hit), 0
			} else if inRun++; inRun == 1 {
				b.Remeasured(1, hit.Query)
			} else {
				b.Remeasured(1, warm)
			}
		}
		if paused != loses {
			t.Errorf("with a query of %v, paused is %v", warm, paused)
		}
	}
}
