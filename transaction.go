package freshsql

import (
	"context"

	"github.com/freshsql/freshsql/invalidate"
	"github.com/freshsql/freshsql/parser"
)

type txState uint8

const (
	idle txState = iota
	open
	// unsure is either: its reads are not cached, and its writes count as
	// committing both now and later.
	unsure
)

// A transaction is a session's state, and what it has written since it was last
// idle. A statement that commits by itself is a transaction too.
type transaction struct {
	state  txState
	writes *invalidate.Writes
	commit invalidate.Commit
	// bySavepoint is set if a savepoint began it, so that a release may end it.
	bySavepoint bool
	// strayed is set if a statement may have changed settings until the end.
	strayed bool
	// wrote is set once a statement certainly wrote, and spoiled if that may have
	// been undone.
	wrote, spoiled bool
	// raw is set while the caller has the wrapped connection.
	raw bool
}

func (t *transaction) failed() { t.spoiled = t.spoiled || t.state != idle }

// takeCommit makes sure that the watch hears of each commit's end only once.
func (t *transaction) takeCommit() (c invalidate.Commit) {
	c, t.commit = t.commit, c
	return c
}

// commitsUnannounced reports whether a write can show with no COMMIT in sight:
// MySQL commits implicitly, and has tables without transactions.
func (s *session) commitsUnannounced() bool {
	return s.dialect() == parser.MySQL || s.dialect() == parser.Generic
}

// mayCommit reports whether p can make the session's writes visible to others.
func (s *session) mayCommit(p *plan) bool {
	switch {
	case p.query && !p.change.Any():
		return false
	case s.tx.state != open || s.tx.writes.Held() || s.commitsUnannounced():
		return true
	}
	return p.ends() || s.tx.bySavepoint && p.has(parser.Release)
}

// advance follows the transaction through p. If trusted is false, p failed or
// may have.
func (s *session) advance(p *plan, trusted bool) {
	t := &s.tx
	t.spoiled = t.spoiled || !trusted || t.state == unsure || p.undoes()
	switch {
	case trusted:
		for _, c := range p.control {
			s.apply(c.Op)
		}
	case p.several && len(p.control) > 0, p.ends():
		t.state = unsure
	case s.dialect() == parser.SQLite && t.state == open:
		t.state = unsure // some errors roll the transaction back
	case t.state == idle && len(p.control) > 0 && s.dialect() != parser.Generic:
		t.state = unsure // a driver may report a cancellation that came after the BEGIN
	}
	if s.dialect() == parser.MySQL && t.state == open && (p.commits || p.session || !trusted) {
		t.state = unsure // it may have ended implicitly
	}
	t.strayed = t.strayed || p.local
	if s.dialect() == parser.MySQL {
		s.primed = p.local || s.primed && (!trusted || !p.has(parser.Begin, parser.Commit, parser.Rollback))
	}
}

func (s *session) apply(op parser.ControlOp) {
	t := &s.tx
	switch op {
	case parser.Begin:
		t.state, t.bySavepoint, s.locked = open, false, false
	case parser.Commit, parser.Rollback:
		t.state, t.bySavepoint = idle, false
	case parser.Savepoint:
		if t.state == idle && s.dialect() == parser.SQLite {
			t.state, t.bySavepoint = open, true
		} else if t.state == idle && s.dialect() == parser.Generic {
			t.state = unsure
		}
	case parser.Release:
		if t.bySavepoint {
			t.state = unsure
		}
	case parser.Indefinite:
		t.state = unsure
	case parser.LockTables, parser.UnlockTables:
		s.locked = op == parser.LockTables
	}
}

// resolveTransaction asks the database, if the state is in doubt.
func (s *session) resolveTransaction(ctx context.Context) {
	t := &s.tx
	if s.changed && s.Identity.ManualCommit && s.streams == 0 && !s.primed {
		s.identify(ctx) // autocommit may be on again
	}
	if t.state != unsure || s.streams > 0 || s.Identity.ManualCommit {
		return
	}
	var inside bool
	var err error
	switch asked := s.briefly(ctx, func(ctx context.Context) { inside, err = s.monitor.Asker.InTransaction(ctx, s.Conn) }); {
	case !asked, err != nil:
	case inside:
		t.state, t.bySavepoint = open, s.dialect() == parser.SQLite
	default:
		t.state = idle
		s.forgetIfOver(false)
	}
}

// forgetIfOver starts afresh once nothing can be left uncommitted. Without
// autocommit that takes a statement that ends the transaction.
func (s *session) forgetIfOver(ended bool) {
	t := &s.tx
	manual := s.Identity.ManualCommit || s.changed && s.dialect() == parser.MySQL
	if t.state == idle && s.streams == 0 && (ended || !manual) {
		t.writes.Reset()
		*t = transaction{writes: t.writes}
	}
}

// endTransaction is for a connection that has closed. Its writes were rolled back,
// but a write that fails still refreshes its tables.
func (s *session) endTransaction() {
	if t := &s.tx; t.writes.Any() {
		t.writes.Hold()
		s.release(context.Background(), false, false)
	}
}
