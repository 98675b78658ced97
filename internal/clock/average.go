package clock

import (
	"sync/atomic"
	"time"
)

// An Average follows the last few dozen durations. It is safe for concurrent use, though
// a race may lose one. Its zero value has seen none.
type Average struct{ value atomic.Int64 }

// Load returns 0 before the first duration.
func (a *Average) Load() time.Duration { return time.Duration(a.value.Load()) }

// Add returns the part of d that it left out: a stall says little about the next duration.
func (a *Average) Add(d time.Duration) (excess time.Duration) {
	old := a.Load()
	if old > 0 {
		excess = max(d-8*old, 0)
	}
	a.value.Store(int64(old + (d-excess-old)/16))
	return excess
}
