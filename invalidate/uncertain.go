package invalidate

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/freshsql/freshsql/internal/clock"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/tuning"
)

// probeInterval paces the questions about those processes.
const probeInterval = 250 * time.Millisecond

// UncertainWrites are those that timed out or lost their connection, and so may yet commit.
type UncertainWrites struct {
	// probeAt is when to ask next, or 0 if there is nothing to ask.
	probeAt atomic.Int64

	mu     sync.Mutex
	writes map[*Writes]uncertain
}

type uncertain struct {
	timer   *time.Timer
	backend dialect.Backend // nil if it is not known
}

// Add keeps writes in flight, and releases them in the end.
func (u *UncertainWrites) Add(w *Writes, backend dialect.Backend) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.writes == nil {
		u.writes = map[*Writes]uncertain{}
	}
	u.writes[w] = uncertain{time.AfterFunc(tuning.LingerTime, func() { u.end(w) }), backend}
	if backend != nil {
		u.probeAt.Store(int64(clock.Now()))
	}
}

func (u *UncertainWrites) end(w *Writes) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if waiting, ok := u.writes[w]; ok {
		waiting.timer.Stop()
		w.Release(clock.Allowance{})
		delete(u.writes, w)
	}
	if len(u.writes) == 0 {
		u.probeAt.Store(0)
	}
}

// Due reports whether it is the caller's turn to probe.
func (u *UncertainWrites) Due() bool {
	at := u.probeAt.Load()
	return at != 0 && int64(clock.Now()) >= at && u.probeAt.CompareAndSwap(at, int64(clock.Now()+probeInterval))
}

// Probe ends the wait of each write that can no longer commit.
func (u *UncertainWrites) Probe(ctx context.Context, c dialect.Conn) {
	u.mu.Lock()
	writes := maps.Clone(u.writes)
	u.mu.Unlock()
	for w, waiting := range writes {
		if waiting.backend != nil && waiting.backend.Gone(ctx, c) {
			u.end(w)
		}
	}
}

// Close stops the timers.
func (u *UncertainWrites) Close() {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, waiting := range u.writes {
		waiting.timer.Stop()
	}
	clear(u.writes)
}
