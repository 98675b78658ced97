package freshsql

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/freshsql/freshsql/internal/tuning"
	"github.com/freshsql/freshsql/invalidate"
	"github.com/freshsql/freshsql/tiered"
)

const (
	// maxWaits is how often a read may start again for the sake of an identical miss.
	maxWaits = 3
	// A waiter looks at its flight this often. It stops relying on a leader whose rows
	// have spent slowReader in its caller's hands.
	glance     = 10 * time.Millisecond
	slowReader = 100 * time.Millisecond
)

// A timing is how a statement's last run on the database went.
type timing struct {
	took atomic.Int64
	// fruitless is set if it failed, or gave a result that cannot be stored.
	fruitless atomic.Bool
}

func (t *timing) cost() time.Duration { return time.Duration(t.took.Load()) }

// patience is how long a run may take before its connection is suspected of being silent.
func (t *timing) patience() time.Duration {
	if cost := t.cost(); cost > 0 {
		return 2*cost + slowReader
	}
	return tuning.ColdPatience
}

// A flight is the runs of one query that identical misses wait for. A waiter has
// found, by a check of its own, that nothing changed since the first run's tick. So
// it may take the result of any run, whatever is written meanwhile: a run that read
// before that check read what still held at it, and a later one read during the
// waiter's call.
type flight struct {
	leader *fill
	// Guarded by flights.mu, and settled once done is closed.
	next             *flight
	done             chan struct{} // made by the first waiter
	entry            *entry
	runners, waiters int
	ended            bool
	// nextRun is when one waiter sends the query too. The patience then grows fourfold.
	nextRun  invalidate.Time
	patience time.Duration
}

// flights lets identical misses run their query once.
type flights struct {
	mu sync.Mutex
	// These are chained by a byte of their key, which costs a miss less than a map.
	chains [256]*flight
}

// placeLocked returns the link to the flight of a key, or the end of its chain.
func (fs *flights) placeLocked(key *tiered.Key) **flight {
	place := &fs.chains[key[0]]
	for *place != nil && (*place).leader.key != *key {
		place = &(*place).next
	}
	return place
}

// join returns the flight to wait for, or nil if f now leads one.
func (fs *flights) join(f *fill) *flight {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	place := fs.placeLocked(&f.key)
	old := *place
	if old != nil && old.leader.alive() {
		return old
	}
	patience := f.plan.timing.patience()
	f.led = flight{leader: f, runners: 1, patience: patience, nextRun: invalidate.Time(f.meta.Created) + patience}
	if f.flight, *place = &f.led, &f.led; old != nil {
		f.led.next, old.next = old.next, nil
	}
	return nil
}

// leave takes f out of its flight. If its query ran to a verdict, the waiters get
// what result returns, or go to the database. Otherwise one of them takes over.
func (fs *flights) leave(f *fill, verdict bool, result func() *entry) {
	fl := f.flight
	if fl == nil {
		return
	}
	f.flight = nil
	fs.mu.Lock()
	fl.runners--
	ends := !fl.ended && (verdict || fl.runners+fl.waiters == 0)
	if ends {
		fs.endLocked(fl)
	} else if fl.runners == 0 {
		fl.nextRun = 0
	}
	done := fl.done
	fs.mu.Unlock()
	if ends && done != nil {
		defer close(done)
		if result != nil {
			fl.entry = result()
		}
	}
}

func (fs *flights) endLocked(fl *flight) {
	if place := fs.placeLocked(&fl.leader.key); *place == fl {
		*place, fl.next = fl.next, nil
	}
	fl.ended = true
}

// wait returns the flight's result. Without one, runner is set if the caller should
// now send the query for the other waiters too.
func (fs *flights) wait(ctx context.Context, fl *flight, allowance invalidate.Allowance) (e *entry, runner bool) {
	fs.mu.Lock()
	if fl.ended {
		fs.mu.Unlock()
		return nil, false
	}
	if fl.waiters++; fl.done == nil {
		fl.done = make(chan struct{})
	}
	fs.mu.Unlock()
	defer fs.stopWaiting(fl)

	var withCaller time.Duration
	for ctx.Err() == nil && allowance.Left() > 0 && !fl.leader.plan.timing.fruitless.Load() {
		if allowance.Wait(ctx, fl.done, glance) {
			return fl.entry, false
		}
		if fl.leader.withCaller.Load() {
			withCaller += glance
		}
		if ctx.Err() == nil && fs.takeTurn(fl, withCaller >= slowReader) {
			return nil, true
		}
	}
	return nil, false
}

func (fs *flights) takeTurn(fl *flight, slowLeader bool) bool {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	now := invalidate.Now()
	if fl.ended || now < fl.nextRun && (!slowLeader || fl.runners > 1) {
		return false
	}
	fl.runners++
	fl.patience *= 4
	fl.nextRun = now + fl.patience
	return true
}

func (fs *flights) stopWaiting(fl *flight) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if fl.waiters--; !fl.ended && fl.runners+fl.waiters == 0 {
		fs.endLocked(fl)
	}
}
