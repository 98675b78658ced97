package plan

import (
	"sync/atomic"
	"time"

	"github.com/freshsql/freshsql/internal/footprint"
	"github.com/freshsql/freshsql/internal/tuning"
)

// A History is what running a plan has shown. It is safe for concurrent use.
type History struct {
	// Shape finds the plan's statistics. It is zero until its first query.
	Shape atomic.Uint64
	// VerifyNext is set if the driver asked to have a verified hit sent again.
	VerifyNext atomic.Bool
	// Stepping is what is known of the cost of asking for one more row.
	Stepping atomic.Uint32
	// Overflowed is set once a result was too large to store.
	Overflowed atomic.Bool

	took      atomic.Int64
	fruitless atomic.Bool
	template  atomic.Pointer[*footprint.Template] // nil until it is needed
	scan      *scanHistory                        // nil unless the plan is a ClockScan's
}

// The values of History.Stepping.
const (
	StepsUnknown = iota
	// StepsPutOff is for a plan that has been used once, and not been looked into.
	StepsPutOff
	StepsCheap
	StepsUnbounded
)

// StepsCheaply reports whether asking for one more row is known to cost next to nothing.
func (h *History) StepsCheaply() bool { return h.Stepping.Load() == StepsCheap }

// Ran notes a run that came to its end. It was fruitless if it failed, or gave a
// result that cannot be stored.
func (h *History) Ran(took time.Duration, fruitless bool) {
	h.took.Store(int64(took))
	h.fruitless.Store(fruitless)
}

// Cancelled notes a run that would have taken longer.
func (h *History) Cancelled(after time.Duration) { h.took.Store(int64(max(after, h.Cost()))) }

// Cost returns how long the last run took, or 0.
func (h *History) Cost() time.Duration { return time.Duration(h.took.Load()) }

// Fruitless reports whether the last run was.
func (h *History) Fruitless() bool { return h.fruitless.Load() }

// Patience is how long a run may take before its connection is suspected of being silent.
func (h *History) Patience() time.Duration {
	if cost := h.Cost(); cost > 0 {
		return 2*cost + 100*time.Millisecond
	}
	return tuning.ColdPatience
}
