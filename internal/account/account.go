// Package account keeps, for each statement, what its hits have saved less what the
// cache's questions and wasted fills have cost. A statement that loses steps aside.
package account

import (
	"cmp"
	"sync/atomic"
	"time"

	"github.com/freshsql/freshsql/internal/clock"
	"github.com/freshsql/freshsql/internal/reason"
	"github.com/freshsql/freshsql/internal/tuning"
)

const (
	// A statement is judged after firstTrial calls. Its first warmUp are free, since they open
	// connections and fill the cache.
	warmUp, firstTrial = 100, 200
	// After a pause, catchUp calls are free. Its results and questions are cold then, so the trial
	// goes on from minRetrial calls to a hundredth of those that the pause had, while it loses
	// less than half of its query's time on each.
	catchUp, minRetrial, maxRetrial = 6, 26, 500
	// It may lose tolerance, and save up credit. Both grow with its slowest call, since a
	// few of those are chance on a busy machine.
	tolerance, credit = 2 * time.Millisecond, 50 * time.Millisecond
	// A pause lasts pauseFactor times the loss, so that the trials cost at most a hundredth of the time.
	// The first is short all the same, and each in a row is two to eight times the last.
	pauseFactor        = 100
	minPause, maxPause = 500 * time.Millisecond, 30 * time.Second
	// One outlier in each of these periods is nobody's fault: the regular check of the schema, say.
	outlierPeriod = 4 * time.Second
	// A call is narrow if its query takes less than so many times its questions.
	narrow = 32
	// After each period of narrow calls, a run of calls bypasses the cache to time their queries:
	// a query that runs only now and then takes up to three times as long as it would without the cache.
	period, runLength, longestRun = 4800, 12, time.Second
	// memory is about how many queries the typical time is the mean of.
	memory = 32
)

// A Book holds one cache's accounts. It is safe for concurrent use. Its zero value is empty.
type Book struct {
	Counting Counting
	// Each statement has two slots that it may take. Losing one only starts its account anew.
	accounts [512]account
	// pausedUntil is when the last pause or run ends, and forgiven when an outlier last was.
	pausedUntil, forgiven clock.Latest
}

type account struct {
	statement atomic.Uint64
	// balance and calls stop at their limits, so that profitable hits write nothing.
	balance, calls atomic.Int64
	// typical is how long its query takes without the cache, or 0. timed counts the queries that
	// have shown that since its last pause began, and run those that are still to.
	typical, timed, run   atomic.Int64
	narrowCalls           atomic.Int64
	slowest               clock.Latest
	lastPause             atomic.Int64
	pausedUntil, runUntil clock.Latest
}

func (b *Book) slots(statement uint64) (first, second *account) {
	n := uint64(len(b.accounts))
	return &b.accounts[statement%n], &b.accounts[statement/n%n]
}

func (b *Book) find(statement uint64) *account {
	switch first, second := b.slots(statement); statement {
	case first.statement.Load():
		return first
	case second.statement.Load():
		return second
	}
	return nil
}

// open takes the slot whose statement loses less by starting anew.
func (b *Book) open(statement uint64) *account {
	a, other := b.slots(statement)
	if cmp.Or(cmp.Compare(other.pausedUntil.Load(), a.pausedUntil.Load()), cmp.Compare(other.calls.Load(), a.calls.Load())) < 0 {
		a = other
	}
	a.statement.Store(statement)
	a.balance.Store(0)
	a.calls.Store(0)
	a.lastPause.Store(0)
	a.narrowCalls.Store(0)
	a.typical.Store(0)
	a.timed.Store(0)
	a.run.Store(0)
	a.pausedUntil.Reset()
	a.slowest.Reset()
	return a
}

// AnyPaused is false if Pause has no reason for any statement.
func (b *Book) AnyPaused(now clock.Time) bool { return now < b.pausedUntil.Load() }

// Pause says why a statement bypasses the cache for now, if it does.
func (b *Book) Pause(statement uint64, now clock.Time) reason.Reason {
	switch a := b.find(statement); {
	case a != nil && now < a.pausedUntil.Load():
		return reason.Unprofitable
	case a != nil && a.run.Load() > 0 && now < a.runUntil.Load():
		return reason.Remeasured
	}
	return reason.None
}

// A Call is what one read cost and saved.
type Call struct {
	// Query is how long its query takes on the database, and Hit is set if that was spared.
	Query time.Duration
	Hit   bool
	// Spent is the time of the cache's own work.
	Spent time.Duration
}

func (c Call) isNarrow() bool { return c.Query < narrow*c.Spent }

// Enter adds a call to its statement's account, and reports whether that began a pause.
func (b *Book) Enter(statement uint64, c Call) (paused bool) {
	if c.Spent == 0 && !c.Hit { // a first fill says nothing yet
		return false
	}
	a := b.find(statement)
	if a == nil {
		if c.Spent == 0 || tuning.NoAccounts.Load() {
			return false
		}
		a = b.open(statement)
	}
	if a.calls.Load() == 0 && clock.Now() < a.pausedUntil.Load() { // it was under way when the pause began
		return false
	}
	if c.Spent > max(tolerance, 10*c.Query) {
		if now := clock.Now(); b.forgiven.Load() == 0 || now-b.forgiven.Load() > outlierPeriod {
			b.forgiven.Raise(now)
			c.Spent = 0
		}
	}
	gain := -c.Spent
	if c.Hit && c.isNarrow() {
		gain += cmp.Or(time.Duration(a.typical.Load()), c.Query)
	} else if c.Hit {
		gain += c.Query
	}
	if c.isNarrow() && a.narrowCalls.Add(1)%period == firstTrial {
		b.pausedUntil.Raise(a.beginPeriod(c))
	}
	if paused = a.add(gain, c); paused {
		b.pausedUntil.Raise(a.pausedUntil.Load())
	}
	return paused
}

// beginPeriod starts a run, and returns when that ends. It forgets the slowest call, and any
// credit beyond the usual, or one stall of the machine would excuse a loss for long.
func (a *account) beginPeriod(c Call) clock.Time {
	a.slowest.Reset()
	a.balance.Store(min(a.balance.Load(), int64(credit)))
	a.typical.CompareAndSwap(0, int64(c.Query)) // which bounds the first of the run
	a.run.Store(runLength)
	a.runUntil.Raise(clock.Now() + longestRun)
	return a.runUntil.Load()
}

// add reports whether the call began a pause.
func (a *account) add(gain time.Duration, c Call) bool {
	calls, last := a.calls.Load(), time.Duration(a.lastPause.Load())
	if calls < maxRetrial {
		calls = a.calls.Add(1)
	}
	free, least := int64(warmUp), int64(firstTrial)
	if last != 0 {
		free, least = catchUp, minRetrial
	}
	if calls <= free {
		return false
	}
	a.slowest.Raise(c.Spent)
	chance := max(4*a.slowest.Load(), c.Query)
	if last != 0 { // it has lost before
		chance /= 2
	}
	if gain >= 0 && a.balance.Load() >= int64(max(credit, 4*chance)) {
		if last != 0 {
			a.lastPause.Store(0)
		}
		return false
	}
	loss, allowed := -time.Duration(a.balance.Add(int64(gain))), max(tolerance, chance)
	if calls < min(a.timed.Load()/100, maxRetrial) {
		allowed = max(allowed, time.Duration(calls*a.typical.Load()/2))
	}
	if gain >= 0 || loss < allowed || calls < least || !a.calls.CompareAndSwap(calls, 0) {
		return false
	}
	pause := min(max(min(pauseFactor*loss, 8*last), 2*last, minPause), maxPause)
	a.lastPause.Store(int64(pause))
	a.balance.Store(0)
	a.slowest.Reset()
	a.timed.Store(0)
	a.run.Store(0)
	a.narrowCalls.Store(firstTrial) // the pause takes the place of a run
	a.pausedUntil.Raise(clock.Now() + pause)
	return true
}

// Bypassed is told how long the query took of a call that Pause had a reason for.
func (b *Book) Bypassed(statement uint64, query time.Duration) {
	a := b.find(statement)
	if a == nil || query == 0 {
		return
	}
	if a.run.Load() > 0 {
		a.run.Add(-1)
	}
	mean := cmp.Or(a.typical.Load(), int64(query))
	a.typical.Store(mean + (min(int64(query), 4*mean)-mean)/min(a.timed.Add(1), memory))
}
