package window

import (
	"hash/maphash"
	"sync/atomic"
	"time"
)

const (
	// freeStrikes is how many questions in a row may be in vain.
	freeStrikes = 8
	// maxPause is the most calls that pass without one.
	maxPause = 128
)

// A Pace stops a statement's questions while they fail, or while its rows are so dense
// that no two get the same answer. It is safe for concurrent use.
type Pace struct {
	last           atomic.Uint64
	strikes, pause atomic.Int32
	cost           atomic.Int64
}

// Skip reports whether this call is to do without a question.
func (p *Pace) Skip() bool { return p.pause.Load() > 0 && p.pause.Add(-1) >= 0 }

// Stalled reports whether the latest questions were all in vain.
func (p *Pace) Stalled() bool { return p.strikes.Load() >= freeStrikes }

// Cost returns about how long a question takes. It halves each time, so that one slow question is not the last.
func (p *Pace) Cost() time.Duration {
	cost := p.cost.Load()
	p.cost.Store(cost / 2)
	return time.Duration(cost)
}

// Asked notes a question, and its answer or nil.
func (p *Pace) Asked(a *Answer, took time.Duration) {
	p.cost.Store(int64(took))
	if a != nil && (a.Until == 0 || a.Seconds > 0) {
		if hash := maphash.Bytes(seed, a.Key); p.last.Swap(hash) == hash {
			p.Hit()
			return
		}
	}
	// After a pause it takes two questions to find that the answer repeats.
	if strikes := p.strikes.Add(1) - freeStrikes; strikes >= 0 && strikes%2 == 0 {
		p.pause.Store(min(int32(8)<<min(strikes/2, 8), maxPause))
	}
}

// Hit forgives the strikes so far.
func (p *Pace) Hit() {
	if p.strikes.Load() != 0 {
		p.strikes.Store(0)
		p.pause.Store(0)
	}
}
