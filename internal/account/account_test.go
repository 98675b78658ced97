package account

import (
	"slices"
	"testing"
	"time"

	"github.com/freshsql/freshsql/internal/clock"
	"github.com/freshsql/freshsql/internal/reason"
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

// afterPause returns a book whose statement has lost, and whose pause is over.
func afterPause() *Book {
	b := new(Book)
	callsUntilPause(b, losing)
	b.find(1).pausedUntil.Reset()
	return b
}

var losing = Call{Query: 100 * us, Spent: 100 * us}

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
		if now := clock.Now(); (n > 0) != c.loses || c.loses && n < firstTrial || (b.Pause(1, now) == reason.Unprofitable) != c.loses || c.loses && !b.AnyPaused(now) || b.Pause(2, now) != reason.None {
			t.Errorf("%s: paused after %d calls", name, n)
		}
	}
}

func TestPauseEndsAndTheNextTrialIsShort(t *testing.T) {
	var b Book
	callsUntilPause(&b, losing)
	if later := clock.Now() + maxPause; b.Pause(1, later) != reason.None || b.AnyPaused(later) {
		t.Error("the pause does not end")
	}
	if n := callsUntilPause(afterPause(), losing); n != minRetrial {
		t.Errorf("the second trial took %d calls", n)
	}
}

func TestPausesInARowGrow(t *testing.T) {
	var b Book
	for least := minPause; least <= 2*maxPause; least *= 2 {
		start := clock.Now()
		callsUntilPause(&b, losing)
		if b.Pause(1, start+min(least, maxPause)) != reason.Unprofitable || b.AnyPaused(clock.Now()+maxPause) {
			t.Fatalf("a pause was not between %v and %v", least, maxPause)
		}
		b.find(1).pausedUntil.Reset()
	}
}

func TestCallsUnderWayAreNoRetrial(t *testing.T) {
	var b Book
	callsUntilPause(&b, losing)
	b.find(1).pausedUntil.Raise(clock.Now() + time.Hour)
	if n := callsUntilPause(&b, losing); n != 0 {
		t.Errorf("%d calls that ended during the pause began another", n)
	}
}

func TestRunEndsThoughItHadFewCalls(t *testing.T) {
	var b Book
	for range firstTrial {
		b.Enter(1, Call{Query: 100 * us, Hit: true, Spent: 50 * us})
	}
	if b.Bypassed(1, time.Minute); b.find(1).typical.Load() > int64(time.Millisecond) {
		t.Error("one wait for a lock has become the typical time")
	}
	if b.Pause(1, 1) != reason.Remeasured || b.Pause(1, clock.Now()+longestRun) != reason.None {
		t.Error("the run does not begin, or does not end")
	}
}

// The first questions after a pause fetch all that has happened during it.
func TestCatchingUpIsForgiven(t *testing.T) {
	b := afterPause()
	for range 4 {
		b.Enter(1, Call{Query: 100 * us, Spent: 1500 * us})
	}
	if n := callsUntilPause(b, Call{Query: 100 * us, Spent: 50 * us}, Call{Query: 200 * us, Hit: true, Spent: 50 * us}); n != 0 {
		t.Errorf("paused again after %d calls", n)
	}
}

func TestALongPauseEarnsALongerTrial(t *testing.T) {
	for bypassed, recovers := range map[int]bool{100: false, 10_000: true} {
		b := afterPause()
		for range bypassed {
			b.Bypassed(1, 100*us)
		}
		paused := false
		for range 80 { // until its results have been filled again
			paused = paused || b.Enter(1, Call{Query: 100 * us, Spent: 40 * us})
		}
		if paused == recovers {
			t.Errorf("after %d calls without the cache, paused is %v", bypassed, paused)
		}
	}
}

// Beside the cache's questions, a query takes longer than it would without them.
func TestHitsAreWorthWhatPausedQueriesTook(t *testing.T) {
	b := afterPause()
	for range 100 {
		b.Bypassed(1, 100*us)
	}
	if callsUntilPause(b, Call{Query: 600 * us, Hit: true, Spent: 400 * us}) == 0 {
		t.Error("hits were credited with the time of a query that waited behind questions")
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
	b.Enter(1, Call{Query: 100 * us, Spent: us})
	callsUntilPause(&b, Call{Query: 100 * us}) // first fills
	for range 50 {
		b.Enter(1, Call{Query: 100 * us, Spent: 20_000 * us})
	}
	if n := callsUntilPause(&b, Call{Query: 100 * us, Spent: 1 * us}); n != 0 {
		t.Errorf("paused after %d calls", n)
	}
}

// A query that runs only now and then is slow, and makes each hit look like a gain.
func TestHitsAreWorthWhatARunOfQueriesTakes(t *testing.T) {
	for warm, loses := range map[time.Duration]bool{80 * us: true, 280 * us: false} {
		var b Book
		hit, inRun, paused := Call{Query: 300 * us, Hit: true, Spent: 200 * us}, 0, false
		for n := 0; n < 2000 && !paused; n++ {
			if b.Pause(1, clock.Now()) != reason.Remeasured {
				paused, inRun = b.Enter(1, hit), 0
			} else if inRun++; inRun == 1 {
				b.Bypassed(1, hit.Query)
			} else {
				b.Bypassed(1, warm)
			}
		}
		if paused != loses {
			t.Errorf("with a query of %v, paused is %v", warm, paused)
		}
	}
}

// While the machine stands still, every call under way seems slow: the fills as well as the checks.
func TestAStallExcusesNoLastingLoss(t *testing.T) {
	hit := Call{Query: 100 * us, Hit: true, Spent: 50 * us}
	for name, stalled := range map[string]Call{
		"a check": {Query: 100 * us, Spent: 2 * time.Second},
		"a fill":  {Query: 2 * time.Second, Hit: true, Spent: 50 * us},
	} {
		var b Book
		callsUntilPause(&b, hit)
		for range 3 {
			b.Enter(1, stalled)
		}
		if callsUntilPause(&b, slices.Repeat([]Call{losing}, 5)...) == 0 {
			t.Errorf("after %s had stalled, 5,000 losing calls began no pause", name)
		}
	}
}
