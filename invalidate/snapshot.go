package invalidate

import (
	"context"
	"strconv"
	"sync"
	"time"

	"github.com/freshsql/freshsql/internal/dialect"
)

// snapshotWatch is the database watch of PostgreSQL. Each transaction that wrote
// raises the snapshot's Progress by at least one. If it rose by exactly the
// number of own commits that certainly wrote, nobody else did.
type snapshotWatch struct {
	question
	server *Server

	mu  sync.Mutex
	own ownCommits
	// base is the answer that the next is compared with. It includes no more
	// than baseWrote of the own commits that certainly wrote.
	base                 dialect.Snapshot
	baseWrote            uint64
	baseAsked, baseKnown Time
	discarding           Time // since when answers have been discarded
}

type ownCommits struct{ begun, ended, wrote uint64 }

func newSnapshotWatch(s *Server) *snapshotWatch {
	w := &snapshotWatch{server: s}
	w.init(s.m, Database, s.Key, concurrentQuestions)
	return w
}

func (w *snapshotWatch) ask(ctx context.Context, l *Link, asked Time) error {
	w.mu.Lock()
	before := w.own
	w.mu.Unlock()
	snapshot, err := l.snapshot(ctx)
	if err != nil {
		return err
	}
	if !w.server.observe(snapshot) || !w.judge(snapshot, before, asked) {
		return errInconclusive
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
func (w *snapshotWatch) judge(s dialect.Snapshot, before ownCommits, asked Time) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := Now()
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
		w.outsideWrite(w.server)
	}
	if s.Progress != w.base.Progress {
		w.health.describe(strconv.FormatUint(s.Progress, 10))
	}
	w.base, w.baseAsked, w.baseKnown, w.discarding = s, asked, now, 0
	return !s.Lagging
}

// discardLocked reports whether to wait for an answer that overlaps no own
// commit. Under constant writes none may come.
func (w *snapshotWatch) discardLocked(now Time) bool {
	if w.discarding == 0 {
		w.discarding = now
	}
	return now-w.discarding < 250*time.Millisecond
}

func (w *snapshotWatch) committing(context.Context, *Link, bool) Commit {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.own.begun++
	return Commit{by: w}
}

func (w *snapshotWatch) committed(_ context.Context, _ *Link, c Commit) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.own.ended++
	if c.Wrote {
		w.own.wrote++
	} else {
		raise(&w.unexplained, Now())
	}
}

func (w *snapshotWatch) release() {}
