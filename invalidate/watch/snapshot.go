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

const (
	// An answer that overlaps an own commit is asked for again, so often and for so long.
	maxAttempts = 4
	overlapWait = 10 * time.Millisecond
	// overlapPatience is how long answers are discarded, since under constant writes no
	// better one may come.
	overlapPatience = 250 * time.Millisecond
	// Counting stops costing writers a question after so many answers in a row that found
	// outside commits.
	maxOutsideRun = 8
)

// snapshotWatch is the database watch of PostgreSQL. It gets the answers that its ledger judges.
type snapshotWatch struct {
	*invalidate.Base
	read func(*invalidate.Conn, context.Context) (dialect.Snapshot, error)
	// unexplained is when an own commit last ended that the next answer may take for another's.
	unexplained clock.Latest

	mu         sync.Mutex
	ledger     commitLedger
	discarding clock.Time    // since when answers have been discarded
	nextEnd    chan struct{} // made by the first that waits for an own commit

	outsideRun int
}

func newSnapshotWatch(_ *invalidate.Conn, b *invalidate.Base) invalidate.Watch {
	return &snapshotWatch{Base: b, read: (*invalidate.Conn).ObservedSnapshot}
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

func (w *snapshotWatch) Ask(ctx context.Context, c *invalidate.Conn, asked clock.Time) (err error) {
	for attempt := 1; ; attempt++ {
		w.mu.Lock()
		a := answer{asked: asked, before: w.ledger.own}
		w.mu.Unlock()
		if a.Snapshot, err = w.read(c, ctx); err != nil {
			return err
		}
		v, ids, usable := w.judge(&a)
		if v == needsStatuses {
			if a.statuses, err = statusesOf(ctx, c, ids, asked); err != nil {
				return err
			}
			v, _, usable = w.judge(&a)
		}
		if v == overlapped {
			if attempt < maxAttempts && w.awaitOwnCommit(ctx, c, &a) {
				asked = clock.Now()
				continue
			}
			if a.final = w.outOfPatience(); a.final {
				_, _, usable = w.judge(&a)
			}
		}
		if !usable {
			return invalidate.ErrInconclusive
		}
		return nil
	}
}

// statusesOf finds out nothing if the caller lacks the time, or the server refuses.
func statusesOf(ctx context.Context, c *invalidate.Conn, ids []uint64, asked clock.Time) (map[uint64]dialect.Status, error) {
	statuses := make(map[uint64]dialect.Status, len(ids))
	if len(ids) == 0 || c.Allowance.Left() < clock.Now()-asked {
		return statuses, nil
	}
	list, err := c.Server.Monitor().Dialect.(dialect.Snapshotter).Statuses(ctx, c.DB, ids)
	if dialect.Interrupted(err) {
		return nil, err
	}
	for i, status := range list {
		statuses[ids[i]] = status
	}
	return statuses, nil
}

// judge acts on the ledger's verdict. It returns the ids whose statuses are needed, and
// whether hits may rest on the answer.
func (w *snapshotWatch) judge(a *answer) (v verdict, ids []uint64, usable bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	now, last := clock.Now(), w.ledger.base.Progress
	switch v = w.ledger.judge(a, now); v {
	case superseded:
		return v, nil, !a.Lagging && !w.ledger.base.Lagging
	case needsStatuses:
		return v, w.ledger.unsettled(a.Snapshot), false
	case overlapped:
		if w.discarding == 0 {
			w.discarding = now
		}
		return v, nil, false
	case explained:
		w.outsideRun = 0
	case othersWrote:
		w.outsideRun++
		w.DropAll()
	case unexplained:
		w.DropAllInDoubt()
	}
	if a.Progress != last {
		w.Health.Describe(strconv.FormatUint(a.Progress, 10))
	}
	w.discarding = 0
	return v, nil, !a.Lagging
}

// awaitOwnCommit reports whether one has ended since the answer was asked for, and there
// is time to ask again. That commit cannot explain this answer: it may have landed later.
func (w *snapshotWatch) awaitOwnCommit(ctx context.Context, c *invalidate.Conn, a *answer) bool {
	took := clock.Now() - a.asked
	w.mu.Lock()
	if w.nextEnd == nil {
		w.nextEnd = make(chan struct{})
	}
	ended, nextEnd := w.ledger.own.ended != a.before.ended || w.discarding == 0, w.nextEnd
	wait := min(w.discarding+overlapWait-clock.Now(), c.Allowance.Left()-took)
	w.mu.Unlock()
	return (ended || wait > 0 && c.Allowance.Wait(ctx, nextEnd, wait)) && c.Allowance.Left() > took
}

func (w *snapshotWatch) outOfPatience() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.discarding != 0 && clock.Now()-w.discarding >= overlapPatience
}

func (w *snapshotWatch) WorthCounting() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.ledger.baseKnown != 0 && !w.ledger.base.Standby && w.outsideRun < maxOutsideRun
}

type snapshotCommit struct {
	watch *snapshotWatch
	entry entry
}

func (w *snapshotWatch) Committing(_ context.Context, _ *invalidate.Conn, inTransaction bool) invalidate.Commit {
	w.mu.Lock()
	defer w.mu.Unlock()
	return &snapshotCommit{w, w.ledger.begin(inTransaction)}
}

func (c *snapshotCommit) Done(_ context.Context, _ *invalidate.Conn, o invalidate.Outcome) {
	w := c.watch
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.ledger.end(c.entry, o, clock.Now()) {
		w.unexplained.Touch()
	}
	if w.nextEnd != nil {
		close(w.nextEnd)
		w.nextEnd = nil
	}
}

func (*snapshotWatch) Release() {}

func (w *snapshotWatch) Position(*invalidate.Conn, invalidate.Subject) (invalidate.Position, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	base := w.ledger.base
	return invalidate.Position{Answers: [][]string{{Database, strconv.FormatBool(base.Standby)}}, Progress: base.Progress}, true
}
