package freshsql

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/tuning"
	"github.com/freshsql/freshsql/invalidate"
)

// probeInterval paces the questions about those processes.
const probeInterval = 250 * time.Millisecond

// lingers are the writes that are waiting out tuning.LingerTime.
type lingers struct {
	// probeAt is when to ask next, or 0 if there is nothing to ask.
	probeAt atomic.Int64

	mu     sync.Mutex
	writes map[*invalidate.Writes]linger
}

type linger struct {
	timer   *time.Timer
	backend *dialect.Backend // nil if it is not known
}

func (l *lingers) add(w *invalidate.Writes, backend *dialect.Backend) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.writes == nil {
		l.writes = map[*invalidate.Writes]linger{}
	}
	l.writes[w] = linger{time.AfterFunc(tuning.LingerTime, func() { l.end(w) }), backend}
	if backend != nil {
		l.probeAt.Store(int64(invalidate.Now()))
	}
}

func (l *lingers) end(w *invalidate.Writes) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if waiting, ok := l.writes[w]; ok {
		waiting.timer.Stop()
		w.Release()
		delete(l.writes, w)
	}
	if len(l.writes) == 0 {
		l.probeAt.Store(0)
	}
}

// due reports whether it is the caller's turn to probe.
func (l *lingers) due() bool {
	at := l.probeAt.Load()
	return at != 0 && int64(invalidate.Now()) >= at && l.probeAt.CompareAndSwap(at, int64(invalidate.Now()+probeInterval))
}

// probe ends the wait of each write that can no longer commit.
func (l *lingers) probe(ctx context.Context, c dialect.Conn) {
	l.mu.Lock()
	writes := maps.Clone(l.writes)
	l.mu.Unlock()
	for w, waiting := range writes {
		if waiting.backend != nil && waiting.backend.Gone(ctx, c) {
			l.end(w)
		}
	}
}

func (l *lingers) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, waiting := range l.writes {
		waiting.timer.Stop()
	}
	clear(l.writes)
}
