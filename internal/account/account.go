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
	// connections and fill the cache. After a pause, catchUp are free and retrial are judged.
	warmUp, firstTrial, catchUp, retrial = 100, 200, 6, 20
	// It may lose tolerance, and save up credit. Both grow with its slowest call, since a
	// few of those are chance on a busy machine.
	tolerance, credit = 2 * time.Millisecond, 50 * time.Millisecond
	// A pause lasts pauseFactor times the loss, so that the trials cost at most a hundredth of the time.
	// The first is short all the same, and each in a row is two to eight times the last.
	pauseFactor        = 100
	minPause, maxPause = 500 * time.Millisecond, 30 * time.Second
	// One outlier in each of these periods is nobody's fault: the regular check of the schema, say.
	outlierPeriod = 4 * time.Second
	// A hit is narrow if its query takes less than so many times its questions.
	narrow = 32
	// After each period of narrow hits, a run of calls bypasses the cache to time their queries:
	// a query that runs only now and then takes up to three times as long as it would without the cache.
	remeasurePeriod, remeasureRun = 4800, 12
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
	// untried counts down the calls of a trial. It and balance stop at their limits, so that
	// profitable hits write nothing.
	balance, untried atomic.Int64
	// typical is how long its query takes without the cache, or 0. run counts down the calls that find out.
	narrowHits, typical, run atomic.Int64
	slowest                  clock.Latest
	lastPause                atomic.Int64
	pausedUntil              clock.Latest
}

// judged returns how many of the calls of its trial count.
func (a *account) judged() int64 {
	if a.lastPause.Load() != 0 {
		return retrial
	}
	return firstTrial - warmUp
}

// calls returns how far its first trial has come. A free slot has none.
func (a *account) calls() int64 {
	if a.statement.Load() == 0 {
		return 0
	}
	return firstTrial - a.untried.Load()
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
	if cmp.Or(cmp.Compare(other.pausedUntil.Load(), a.pausedUntil.Load()), cmp.Compare(other.calls(), a.calls())) < 0 {
		a = other
	}
	a.statement.Store(statement)
	a.balance.Store(0)
	a.untried.Store(firstTrial)
	a.lastPause.Store(0)
	a.narrowHits.Store(0)
	a.typical.Store(0)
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
	case a != nil && a.run.Load() > 0:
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

func (c Call) isNarrow() bool { return c.Hit && c.Query < narrow*c.Spent }

// Enter adds a call to its statement's account, and reports whether that began a pause.
func (b *Book) Enter(statement uint64, c Call) (paused bool) {
	a := b.find(statement)
	if a == nil {
		if c.Spent == 0 || tuning.NoAccounts.Load() {
			return false
		}
		a = b.open(statement)
	}
	if c.Spent > max(tolerance, 10*c.Query) {
		if now := clock.Now(); b.forgiven.Load() == 0 || now-b.forgiven.Load() > outlierPeriod {
			b.forgiven.Raise(now)
			c.Spent = 0
		}
	}
	gain := -c.Spent
	if c.isNarrow() {
		gain += cmp.Or(time.Duration(a.typical.Load()), c.Query)
		if a.narrowHits.Add(1)%remeasurePeriod == firstTrial {
			a.run.Store(remeasureRun)
			b.pausedUntil.Raise(clock.Now() + time.Second)
		}
	} else if c.Hit {
		gain += c.Query
	}
	if n := a.untried.Load(); n > 0 {
		if a.untried.CompareAndSwap(n, n-1); n > a.judged() {
			return false
		}
	}
	a.slowest.Raise(c.Spent)
	chance := max(4*a.slowest.Load(), c.Query)
	if a.lastPause.Load() != 0 { // it has lost before
		chance /= 2
	}
	if gain >= 0 && a.balance.Load() >= int64(max(credit, 4*chance)) {
		if a.lastPause.Load() != 0 {
			a.lastPause.Store(0)
		}
		return false
	}
	loss := -time.Duration(a.balance.Add(int64(gain)))
	if gain >= 0 || loss < max(tolerance, chance) || !a.untried.CompareAndSwap(0, catchUp+retrial) {
		return false
	}
	last := time.Duration(a.lastPause.Load())
	pause := min(max(min(pauseFactor*loss, 8*last), 2*last, minPause), maxPause)
	until := clock.Now() + pause
	a.lastPause.Store(int64(pause))
	a.balance.Store(0)
	a.slowest.Reset()
	a.pausedUntil.Raise(until)
	b.pausedUntil.Raise(until)
	return true
}

// Bypassed is told how long the query took of a call that Pause had a reason for.
func (b *Book) Bypassed(statement uint64, query time.Duration) {
	a := b.find(statement)
	if a == nil || query == 0 {
		return
	}
	weight := int64(32)
	if a.run.Load() > 0 { // the last of a run must weigh most
		a.run.Add(-1)
		weight = 4
	}
	last := cmp.Or(a.typical.Load(), int64(query))
	a.typical.Store(last + (min(int64(query), 3*last)-last)/weight)
}
