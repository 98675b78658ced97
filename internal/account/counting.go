package account

import (
	"sync/atomic"
	"time"
)

// Writers may be overdraft round trips ahead of what reads have earned. Their debt grows
// somewhat further, so that a pool which keeps asking for more than it earns gets none.
const overdraft, maxDebt = 768, 960

// Counting is the account of the round trips that writers spend on telling their commits
// from others'. The reads that this can keep alive pay for them. It is safe for concurrent use.
type Counting struct {
	debt atomic.Int64
	// roundTrip is about the least time that one has taken lately.
	roundTrip atomic.Int64
}

// Afford reports whether a commit may be counted. It charges for one that may not too,
// since a single uncounted commit wastes the counting of all since the last read.
func (c *Counting) Afford(roundTrips int64) bool {
	debt := min(c.debt.Load()+roundTrips, maxDebt)
	c.debt.Store(debt) // an update that is lost to a race costs little
	return debt <= overdraft
}

// Measure is told how long one of the round trips took.
func (c *Counting) Measure(took time.Duration) {
	if last := time.Duration(c.roundTrip.Load()); last > 0 {
		took = min(took, 2*last)
	}
	c.roundTrip.Store(int64(took))
}

// Earn is told how long the query takes of a read that hit, or would have but for a write.
func (c *Counting) Earn(query time.Duration) {
	debt := c.debt.Load()
	if debt == 0 {
		return
	}
	earned := int64(1)
	if roundTrip := c.roundTrip.Load(); roundTrip > 0 {
		earned = max(earned, int64(query)/roundTrip)
	}
	c.debt.Store(max(debt-earned, 0))
}
