package watch

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/clock"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/invalidate"
)

const (
	// auditInterval is how old the last look for unlogged writes may be at a question.
	auditInterval = invalidate.SchemaInterval - time.Second
	// After a drop, a new audit keeps the same writes from costing a second one. So many
	// may follow each other quickly, and then one each auditPause.
	auditBurst, auditPause = 8, 250 * time.Millisecond
)

// logWatch is the database watch of MySQL. It judges the binary log's progress as
// snapshotWatch does PostgreSQL's, and audits InnoDB's counters for what the log lacks.
type logWatch struct {
	*invalidate.Base
	db dialect.CommitLogger
	// run is nil until the server's settings have been checked.
	run atomic.Pointer[logRun]
}

// A logRun lasts until the server is restarted or its log is reset.
type logRun struct {
	*snapshotWatch
	log dialect.CommitLog

	auditMu sync.Mutex
	audited audit
	// extraAudits is when those that followed drops will have been paid for.
	extraAudits clock.Time
}

type audit struct {
	dialect.Activity
	asked clock.Time
	// own is the most commits of the pool's that Activity may include.
	own uint64
}

func newLogWatch(_ *invalidate.Conn, b *invalidate.Base) invalidate.Watch {
	return &logWatch{Base: b, db: b.Server.Monitor().Dialect.(dialect.CommitLogger)}
}

func (*logWatch) Covers(in *catalog.Catalog, read catalog.Read) invalidate.Coverage {
	return localRows(in, read)
}

func (w *logWatch) Sync(ctx context.Context, c *invalidate.Conn, need invalidate.Need) bool {
	if run := w.run.Load(); run != nil && need.Stage == invalidate.BeforeFill {
		need.NotBefore = run.unexplained.Load()
	}
	return w.Confirm(ctx, c, need.NotBefore, w)
}

func (w *logWatch) Ask(ctx context.Context, c *invalidate.Conn, asked clock.Time) error {
	if run := w.run.Load(); run != nil {
		err := run.ask(ctx, c, asked)
		if !errors.Is(err, dialect.ErrOtherLog) {
			return err
		}
		w.run.CompareAndSwap(run, nil)
	}
	log, err := w.db.CommitLog(ctx, c.DB)
	if err != nil {
		return err
	}
	run := &logRun{log: log, snapshotWatch: &snapshotWatch{Base: w.Base, ledger: commitLedger{step: log.Step()}}}
	run.read = func(c *invalidate.Conn, ctx context.Context) (dialect.Snapshot, error) {
		return log.Snapshot(ctx, c.DB)
	}
	if !w.run.CompareAndSwap(nil, run) {
		if run = w.run.Load(); run == nil {
			return invalidate.ErrInconclusive
		}
	}
	return run.ask(ctx, c, asked)
}

func (r *logRun) ask(ctx context.Context, c *invalidate.Conn, asked clock.Time) error {
	before := r.copyOfLedger()
	if err := r.Ask(ctx, c, asked); err != nil {
		return err
	}
	if !r.auditIsDue(asked, r.copyOfLedger().era != before.era) {
		return nil
	}
	now, before := audit{asked: clock.Now()}, r.copyOfLedger()
	var err error
	if now.Activity, err = r.log.Activity(ctx, c.DB); err != nil {
		return err
	}
	after := r.copyOfLedger().own
	now.own = after.ids + after.begun - after.ended
	r.judgeAudit(now, before.own.ids)
	return nil
}

func (r *logRun) copyOfLedger() commitLedger {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.ledger
}

func (r *logRun) auditIsDue(now clock.Time, dropped bool) bool {
	r.auditMu.Lock()
	defer r.auditMu.Unlock()
	if dropped && r.extraAudits < now+auditBurst*auditPause {
		r.extraAudits = max(r.extraAudits, now) + auditPause
		return true
	}
	return r.audited.asked == 0 || now-r.audited.asked > auditInterval
}

// explains reports whether each row that was written since is the one that an own commit
// must have. Rows count when they are written, so the commit of earlier ones shows only in
// Redo, or comes just after that was read.
func (last audit) explains(now dialect.Activity, ownCommits uint64) bool {
	own := ownCommits - min(ownCommits, last.own)
	return last.asked != 0 && now.Writes == last.Writes+own && (!last.Pending || now.Pending && now.Redo == last.Redo)
}

func (r *logRun) judgeAudit(now audit, ownCommits uint64) {
	r.auditMu.Lock()
	defer r.auditMu.Unlock()
	if now.asked < r.audited.asked {
		return
	}
	if !r.audited.explains(now.Activity, ownCommits) {
		r.DropAllInDoubt()
	}
	r.Server.Suspect() // DDL and grants can be unlogged too
	r.audited = now
}

type logCommit struct {
	invalidate.Commit
	countable bool
}

func (w *logWatch) Committing(ctx context.Context, c *invalidate.Conn, _ bool) invalidate.Commit {
	run := w.run.Load()
	if run == nil {
		return nil
	}
	return logCommit{run.Committing(ctx, c, false), run.log.Step() > 0}
}

// Done counts no transaction with a savepoint, which may have undone all of its writes.
func (l logCommit) Done(ctx context.Context, c *invalidate.Conn, o invalidate.Outcome) {
	if o.IDs > 0 && (!l.countable || o.FirstSavepoint != 0) {
		o = invalidate.Outcome{Ended: o.Ended}
	}
	l.Commit.Done(ctx, c, o)
}

func (*logWatch) Release() {}

func (w *logWatch) Position(*invalidate.Conn, invalidate.Subject) (invalidate.Position, bool) {
	run := w.run.Load()
	if run == nil {
		return invalidate.Position{}, false
	}
	run.auditMu.Lock()
	defer run.auditMu.Unlock()
	// An unlogged write does not move the log, so a result is shared only between equal audits.
	name := []string{Database, run.log.Name(), strconv.FormatUint(run.audited.Writes, 10)}
	if run.audited.Pending {
		name = append(name, run.audited.Redo)
	}
	return invalidate.Position{Answers: [][]string{name}, Progress: run.copyOfLedger().base.Progress}, run.audited.asked != 0
}
