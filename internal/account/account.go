// Package account keeps, for each statement, what its hits have saved less what the
// cache's questions and wasted fills have cost. A statement that loses steps aside.
package account

import (
	"cmp"
	"sync/atomic"
	"time"

	"github.com/freshsql/freshsql/internal/clock"
	"github.com/freshsql/freshsql/internal/tuning"
)

const (
	// A statement is judged after firstTrial calls, and after a pause again after retrial.
	// Its first warmUp calls are free, since they open connections and fill the cache.
	warmUp, firstTrial, retrial = 100, 200, 40
	// It may lose tolerance, and save up credit. Both grow with its slowest call, since a
	// few of those are chance on a busy machine.
	tolerance, credit = 2 * time.Millisecond, 50 * time.Millisecond
	// A pause lasts pauseFactor times the loss, so that the trials cost a hundredth of the time.
	// The first is short all the same, and each in a row at most eight times the last.
	pauseFactor        = 100
	minPause, maxPause = 500 * time.Millisecond, 30 * time.Second
	// One outlier in each of these periods is nobody's fault: the regular check of the schema, say.
	outlierPeriod = 4 * time.Second
	// A hit is narrow if its query takes less than so many times its questions.
	narrow = 32
	// Of each period of narrow hits, a run is given up to time their queries: a query that
	// runs only now and then takes up to three times as long as it would without the cache.
	remeasurePeriod, remeasureRun = 2400, 12
)

// A Book holds one cache's accounts. It is safe for concurrent use. Its zero value is empty.
type Book struct {
	Counting Counting
	// Each statement has two slots that it may take. Losing one only starts its account anew.
	accounts [512]account
	// pausedUntil is when the last pause ends, and forgiven when an outlier last was.
	pausedUntil, forgiven clock.Latest
}

type account struct {
	statement atomic.Uint64
	// balance and calls stop at their limits, so that profitable hits write nothing.
	balance, calls atomic.Int64
	// typical is how long the queries of narrow hits take in a run, or 0.
	narrowHits, typical atomic.Int64
	slowest             clock.Latest
	lastPause           atomic.Int64
	pausedUntil         clock.Latest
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
	if other.pausedUntil.Load() < a.pausedUntil.Load() || other.pausedUntil.Load() == a.pausedUntil.Load() && other.calls.Load() < a.calls.Load() {
		a = other
	}
	a.statement.Store(statement)
	a.balance.Store(0)
	a.calls.Store(0)
	a.lastPause.Store(0)
	a.narrowHits.Store(0)
	a.typical.Store(0)
	a.pausedUntil.Reset()
	a.slowest.Reset()
	return a
}

// AnyPaused is false if Paused is for every statement.
func (b *Book) AnyPaused(now clock.Time) bool { return now < b.pausedUntil.Load() }

// Paused reports whether a statement bypasses the cache for now.
func (b *Book) Paused(statement uint64, now clock.Time) bool {
	a := b.find(statement)
	return a != nil && now < a.pausedUntil.Load()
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
	if typical := time.Duration(a.typical.Load()); c.isNarrow() && typical > 0 {
		gain += typical
	} else if c.Hit {
		gain += c.Query
	}
	if a.calls.Load() < firstTrial && a.calls.Add(1) <= warmUp {
		return false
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
	if gain >= 0 || loss < max(tolerance, chance) || a.calls.Load() < firstTrial {
		return false
	}
	pause := max(min(pauseFactor*loss, 8*time.Duration(a.lastPause.Load()), maxPause), minPause)
	until := clock.Now() + pause
	a.lastPause.Store(int64(pause))
	a.balance.Store(0)
	a.slowest.Reset()
	a.calls.Store(firstTrial - retrial)
	a.narrowHits.Store(firstTrial - 1)
	a.pausedUntil.Raise(until)
	b.pausedUntil.Raise(until)
	return true
}

// Remeasure reports whether a hit should be given up, to time its query again.
func (b *Book) Remeasure(statement uint64, c Call) bool {
	if !c.isNarrow() {
		return false
	}
	a := b.find(statement)
	return a != nil && (a.narrowHits.Add(1)+remeasurePeriod-firstTrial)%remeasurePeriod < remeasureRun
}

// Remeasured is told how long such a query took. The last of a run weigh most.
func (b *Book) Remeasured(statement uint64, query time.Duration) {
	if a := b.find(statement); a != nil {
		last := cmp.Or(a.typical.Load(), int64(query))
		a.typical.Store(last + (min(int64(query), 3*last)-last)/4)
	}
}
