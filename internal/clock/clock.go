// Package clock holds the cache's monotonic time, and the share of a call's time
// that the cache may spend.
package clock

import (
	"sync/atomic"
	"time"

	"github.com/freshsql/freshsql/internal/tuning"
)

// Time is a reading of the monotonic clock, always above zero. Two events can
// share a reading, so "after" always means strictly greater.
type Time = time.Duration

var started = time.Now().Add(-time.Nanosecond)

// Now reads the clock.
func Now() Time {
	if shift := tuning.Clock.Load(); shift != nil {
		return (*shift)(time.Since(started))
	}
	return time.Since(started)
}

// Latest holds the latest time at which something happened, or zero. It is safe
// for concurrent use.
type Latest struct{ at atomic.Int64 }

// Load returns the time.
func (l *Latest) Load() Time { return Time(l.at.Load()) }

// Raise sets the time, unless it is later already.
func (l *Latest) Raise(to Time) {
	for old := l.at.Load(); int64(to) > old && !l.at.CompareAndSwap(old, int64(to)); {
		old = l.at.Load()
	}
}

// Touch raises the time to now.
func (l *Latest) Touch() { l.Raise(Now()) }

// Reset sets the time back to zero.
func (l *Latest) Reset() { l.at.Store(0) }
