package rig

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/freshsql/freshsql/internal/testdb"
	"github.com/freshsql/freshsql/internal/tuning"
)

// All caches share one clock, so a test that calls Skip or Bubble must not be parallel.

var (
	usualPatience = tuning.ColdPatience
	skipped       atomic.Int64
)

// Main is a package's TestMain. Outside a Bubble, its tests may hold a query for as
// long as they like without an identical miss sending it again.
func Main(m *testing.M) {
	tuning.ColdPatience = time.Minute
	testdb.Main(m)
}

// Skip moves the caches' clock forward. It fires no timer.
func Skip(d time.Duration) {
	skipped.Add(int64(d))
	tuning.Clock.Store(new(func(elapsed time.Duration) time.Duration { return elapsed + time.Duration(skipped.Load()) }))
}

// Bubble runs body under testing/synctest, where time passes only while every
// goroutine waits for another. Make the target outside it, and its pools inside.
// Real databases work, since time stands still while they answer. Redis does not.
func Bubble(t *testing.T, body func(t *testing.T)) {
	t.Helper()
	clock, patience := tuning.Clock.Load(), tuning.ColdPatience
	defer func() {
		tuning.Clock.Store(clock)
		tuning.ColdPatience = patience
	}()
	tuning.ColdPatience = usualPatience
	synctest.Test(t, func(t *testing.T) {
		// The cache orders events by their times, so no two readings may be equal.
		var readings atomic.Int64
		start := time.Now()
		tuning.Clock.Store(new(func(time.Duration) time.Duration { return time.Since(start) + time.Duration(readings.Add(1)) }))
		body(t)
	})
}
