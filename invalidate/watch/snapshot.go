package watch

import (
	"context"
	"strconv"
	"sync"
	"time"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/clock"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/invalidate"
)

// snapshotWatch is the database watch of PostgreSQL. Each transaction that wrote
// raises the snapshot's Progress by at least one. If it rose by exactly the
// number of own commits that certainly wrote, nobody else did.
type snapshotWatch struct {
	*invalidate.Base
	// unexplained is when an own commit last ended that the next answer may take for another's.
	unexplained clock.Latest

	mu  sync.Mutex
	own ownCommits
	// base is the answer that the next is compared with. It includes no more
	// than baseWrote of the own commits that certainly wrote.
	base                 dialect.Snapshot
	baseWrote            uint64
	baseAsked, baseKnown clock.Time
	discarding           clock.Time // since when answers have been discarded
}

type ownCommits struct{ begun, ended, wrote uint64 }

func newSnapshotWatch(_ *invalidate.Conn, b *invalidate.Base) invalidate.Watch {
	return &snapshotWatch{Base: b}
}

func (*snapshotWatch) Covers(in *catalog.Catalog, read catalog.Read) invalidate.Coverage {
	return localRows(in, read)
}

func (w *snapshotWatch) Sync(ctx context.Context, c *invalidate.Conn, need invalidate.Need) bool {
	if need.Stage == invalidate.BeforeFill {
		need.NotBefore = w.unexplained.Load()
	}
	return w.Confirm(ctx, c, need.NotBefore, w)
}

func (w *snapshotWatch) Ask(ctx context.Context, c *invalidate.Conn, asked clock.Time) error {
	w.mu.Lock()
	before := w.own
	w.mu.Unlock()
	snapshot, err := c.ObservedSnapshot(ctx)
	if err != nil {
		return err
	}
	if !w.judge(snapshot, before, asked) {
		return invalidate.ErrInconclusive
	}
	return nil
}

// judge reports whether hits may rest on the answer. Only commits that ended
// before it was asked for can explain it. Counting one that overlaps it allows:
//
//  1. own commit: lands, and the reply is on its way
//  2. reader: takes an answer that includes it as the base
//  3. own commit: returns, and is counted
//  4. outside commit: lands, and is taken for the own one
//
// TestAnswerOverlappingOwnCommit forces that order.
func (w *snapshotWatch) judge(s dialect.Snapshot, before ownCommits, asked clock.Time) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := clock.Now()
	known := w.baseKnown != 0 && s.Standby == w.base.Standby
	if known && (asked < w.baseAsked || asked < w.baseKnown && s.Progress < w.base.Progress) {
		return !s.Lagging && !w.base.Lagging // the base is the newer of the two
	}
	expected := w.base.Progress + before.wrote - min(before.wrote, w.baseWrote)
	overlapping := w.own.begun - before.ended
	switch {
	case known && s.Progress == expected:
		w.baseWrote = max(w.baseWrote, before.wrote)
	case known && s.Progress > expected && s.Progress-expected <= overlapping && w.discardLocked(now):
		return false
	default:
		w.baseWrote = w.own.wrote + w.own.begun - w.own.ended
		w.DropAll()
	}
	if s.Progress != w.base.Progress {
		w.Health.Describe(strconv.FormatUint(s.Progress, 10))
	}
	w.base, w.baseAsked, w.baseKnown, w.discarding = s, asked, now, 0
	return !s.Lagging
}

// discardLocked reports whether to wait for an answer that overlaps no own
// commit. Under constant writes none may come.
func (w *snapshotWatch) discardLocked(now clock.Time) bool {
	if w.discarding == 0 {
		w.discarding = now
	}
	return now-w.discarding < 250*time.Millisecond
}

func (w *snapshotWatch) Committing(context.Context, *invalidate.Conn, bool) invalidate.Commit {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.own.begun++
	return w
}

func (w *snapshotWatch) Done(_ context.Context, _ *invalidate.Conn, o invalidate.Outcome) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.own.ended++
	if o.Wrote {
		w.own.wrote++
	} else {
		w.unexplained.Touch()
	}
}

func (*snapshotWatch) Release() {}

func (w *snapshotWatch) Position(*invalidate.Conn, invalidate.Subject) (invalidate.Position, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return invalidate.Position{Answers: [][]string{{Database, strconv.FormatBool(w.base.Standby)}}, Progress: w.base.Progress}, true
}
