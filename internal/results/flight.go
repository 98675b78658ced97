package results

import (
	"context"
	"sync"
	"time"

	"github.com/freshsql/freshsql/internal/clock"
	"github.com/freshsql/freshsql/internal/reason"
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

// A flight is the runs of one query that identical misses wait for. A waiter has
// found, by a check of its own, that nothing changed since the first run's tick. So
// it may take the result of any run, whatever is written meanwhile: a run that read
// before that check read what still held at it, and a later one read during the
// waiter's call.
type flight struct {
	leader *Fill
	// Guarded by flights.mu, and settled once done is closed.
	next             *flight
	done             chan struct{} // made by the first waiter
	entry            *Entry
	runners, waiters int
	ended            bool
	// nextRun is when one waiter sends the query too. The patience then grows fourfold.
	nextRun  clock.Time
	patience time.Duration
}

// flights lets identical misses run their query once.
type flights struct {
	mu sync.Mutex
	// These are chained by a byte of their key, which costs a miss less than a map.
	chains [256]*flight
}

// Claim returns the result of an identical miss, or else the place for the request's
// own. With neither, the read must start again. Before it waits for a result, it calls
// confirm, which checks that nothing has changed since that one's query was sent.
func (c *Cache) Claim(ctx context.Context, r *Request, allowance clock.Allowance, confirm func(*Entry) bool) (*Entry, *Fill) {
	f := c.newFill(r)
	if r.waits == maxWaits {
		return nil, f
	}
	fl := c.flights.join(f, func(leader *Fill) bool { return c.Judge(r, &Entry{Meta: leader.Meta}) == reason.None })
	if fl == nil {
		// The last leader may have come and gone since the read looked.
		if meta, ok := c.store.Peek(f.key); ok && c.Judge(r, &Entry{Meta: meta}) == reason.None {
			f.Drop(false)
			r.waits++
			return nil, nil
		}
		return nil, f
	}
	leader, history := &Entry{Meta: fl.leader.Meta}, &r.Plan.History
	if history.Fruitless() || clock.Time(leader.Created)+history.Cost()-clock.Now() > allowance.Left() {
		return nil, f
	}
	if r.waits++; !confirm(leader) {
		return nil, nil
	}
	e, runner := c.flights.wait(ctx, fl, allowance)
	if runner {
		f.flight = fl
		return nil, f
	}
	if r.waits = maxWaits; e != nil && suitsCaller(&e.Meta) {
		return e, nil
	}
	return nil, nil
}

// placeLocked returns the link to the flight of a key, or the end of its chain.
func (fs *flights) placeLocked(key *tiered.Key) **flight {
	place := &fs.chains[key[0]]
	for *place != nil && (*place).leader.key != *key {
		place = &(*place).next
	}
	return place
}

// join returns the flight to wait for, or nil if f now leads one. It takes the place of
// one whose leader is no longer valid.
func (fs *flights) join(f *Fill, valid func(leader *Fill) bool) *flight {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	place := fs.placeLocked(&f.key)
	old := *place
	if old != nil && !old.leader.Alive() {
		// Judging it by its footprints is too much work to do under the lock.
		fs.mu.Unlock()
		spared := valid(old.leader)
		fs.mu.Lock()
		if spared {
			return old
		}
		if place = fs.placeLocked(&f.key); *place != old && *place != nil {
			return *place
		}
		old = *place
	} else if old != nil {
		return old
	}
	patience := f.Plan.History.Patience()
	f.led = flight{leader: f, runners: 1, patience: patience, nextRun: clock.Time(f.Meta.Created) + patience}
	if f.flight, *place = &f.led, &f.led; old != nil {
		f.led.next, old.next = old.next, nil
	}
	return nil
}

// leave takes f out of its flight. If its query ran to a verdict, the waiters get
// what result returns, or go to the database. Otherwise one of them takes over.
func (fs *flights) leave(f *Fill, verdict bool, result func() *Entry) {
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
func (fs *flights) wait(ctx context.Context, fl *flight, allowance clock.Allowance) (e *Entry, runner bool) {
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
	for ctx.Err() == nil && allowance.Left() > 0 && !fl.leader.Plan.History.Fruitless() {
		if allowance.Wait(ctx, fl.done, glance) {
			return fl.entry, false
		}
		if fl.leader.WithCaller.Load() {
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
	now := clock.Now()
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
