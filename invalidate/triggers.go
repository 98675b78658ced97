package invalidate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/parser"
)

// triggerWatch follows the log that installed triggers keep.
type triggerWatch struct {
	question
	// coverage changes when a table gains or loses its triggers.
	coverage atomic.Uint64
	// retried is when the DDL ran that retryAfter last acted on.
	retried atomic.Int64
	// unhelped counts the questions since a snapshot last spared reading the log.
	unhelped atomic.Uint64

	mu        sync.Mutex
	log       dialect.TriggerLog
	before    dialect.Snapshot // taken before the log was read, if at all
	lastAsked Time
}

// coverages numbers every coverage of every watch, so that none is seen twice.
var coverages atomic.Uint64

func newTriggerWatch(m *Monitor, scope string) *triggerWatch {
	w := &triggerWatch{}
	w.init(m, Triggers, scope, concurrentQuestions)
	return w
}

func (w *triggerWatch) ask(ctx context.Context, l *Link, asked Time) error {
	snapshot, err := w.glance(ctx, l)
	if err != nil {
		return err
	}
	log, current := w.asOf(snapshot)
	if !current {
		log, err = l.Server.m.Signals.ReadTriggers(ctx, l.Conn)
	}
	if err != nil {
		snapshot = dialect.Snapshot{}
	}
	// With the log gone no table is covered, and other watches take them over.
	if err == nil || errors.Is(err, dialect.ErrNoTriggers) {
		w.apply(l.Server, log, snapshot, asked)
	}
	return err
}

// glance reads PostgreSQL's snapshot, which costs a fraction of reading the log.
// It returns none where that would not help: on a busy server it tries just two
// questions in sixteen.
func (w *triggerWatch) glance(ctx context.Context, l *Link) (dialect.Snapshot, error) {
	if l.Server.m.Dialect != parser.Postgres {
		return dialect.Snapshot{}, nil
	}
	if n := w.unhelped.Add(1); n > 4 && n%16 > 1 {
		return dialect.Snapshot{}, nil
	}
	snapshot, err := l.snapshot(ctx)
	if err != nil || snapshot.Lagging {
		return dialect.Snapshot{}, err
	}
	snapshot.Reloaded = 0 // it differs between connections, and is no commit
	return snapshot, nil
}

// asOf returns the last log if nothing has committed since before it was read.
func (w *triggerWatch) asOf(snapshot dialect.Snapshot) (log dialect.TriggerLog, current bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if snapshot == (dialect.Snapshot{}) || snapshot != w.before {
		return log, false
	}
	w.unhelped.Store(0)
	return w.log, true
}

func (w *triggerWatch) apply(s *Server, log dialect.TriggerLog, before dialect.Snapshot, asked Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if asked < w.lastAsked {
		return
	}
	var written []catalog.Name
	same := len(log.Tokens) == len(w.log.Tokens) && w.coverage.Load() != 0
	for name, token := range log.Tokens {
		old, known := w.log.Tokens[name]
		same = same && known
		if old != token {
			written = append(written, name)
		}
	}
	w.log, w.before, w.lastAsked = log, before, asked
	c := s.catalog.Load()
	if same && c != nil {
		w.counters.Report(Triggers, c.Catalog, written)
	} else {
		// A table may have been swapped for another, and results change watches.
		w.coverage.Store(coverages.Add(1))
		w.outsideWrite(s)
		w.echo.of = nil
		w.health.describe(fmt.Sprint(len(log.Tokens), " tables"))
	}
	w.echo.settle(w.counters, c, func() []catalog.Name { return slices.Collect(maps.Keys(log.Tokens)) })
}

// retryAfter ends the pause between failures once own DDL may have mended their cause.
func (w *triggerWatch) retryAfter(altered Time) {
	if int64(altered) > w.retried.Load() {
		raise(&w.retried, altered)
		w.poll.mu.Lock()
		defer w.poll.mu.Unlock()
		w.retryAt = 0
	}
}

// asksBeforeMiss reports whether a miss needs a new answer first. Without one:
//
//  1. outside: attaches a partition
//  2. reader: misses, and stores rows that include the partition's
//  3. outside: detaches or drops it
//  4. reader: asks before its hit, and finds the tokens from before step 1
//
// TestTriggersNoticeAChildThatCameAndWent goes through these steps.
func (w *triggerWatch) asksBeforeMiss() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.log.HasParents
}

func (w *triggerWatch) covers(table catalog.Name) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	_, ok := w.log.Tokens[table]
	return ok
}

// Coverage changes whenever Cover may have a new answer under the same catalog.
func (l *Link) Coverage() uint64 {
	if l.Server == nil || !l.Server.m.Watches.Has(Triggers) {
		return 0
	}
	return l.triggers().coverage.Load()
}
