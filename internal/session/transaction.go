package session

import (
	"context"
	"errors"

	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/plan"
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
	ids         idCount
	// uncounted is set if ids cannot be relied on.
	uncounted bool
	// enclosed is set while the cache has a transaction open around a lone statement.
	enclosed bool
	// raw is set while the caller has the wrapped connection.
	raw bool

	// These two outlast the transaction. A SET TRANSACTION may be pending for the next
	// one: a hit would leave it unused, and a question would use it up. While tables
	// are locked, reading another is an error.
	pendingSetTransaction, tablesLocked bool
}

func (t *transaction) isIdle() bool {
	return t.state == idle && !t.pendingSetTransaction && !t.tablesLocked
}

// InTransaction reports whether the session may be in one.
func (s *Session) InTransaction() bool { return s.tx.state != idle }

// Failed is called for an error outside a statement, which may have aborted the transaction.
func (s *Session) Failed() { s.tx.ids.failed = s.tx.ids.failed || s.tx.state != idle }

// mayCommit reports whether p can make the session's writes visible to others.
func (t *transaction) mayCommit(p *plan.Plan, db *dialect.Traits) bool {
	switch {
	case p.Query && !p.Change.Any():
		return false
	case t.state != open || t.writes.Held() || db.CommitsImplicitly:
		return true
	}
	return p.Ends() || t.bySavepoint && p.Has(parser.Release)
}

// advance follows the transaction through p, which may have failed unless it succeeded.
func (t *transaction) advance(p *plan.Plan, o Outcome, db *dialect.Traits) {
	succeeded, wasIdle := o.Err == nil && !o.Unseen, t.state == idle
	t.uncounted = !t.ids.follow(p, o) || t.uncounted || t.state == unsure || p.HidesControl() || p.Plain && o.Queried && db.ReturnsUnchanged
	switch {
	case succeeded:
		for _, c := range p.Control {
			t.apply(c.Op, db)
		}
	case p == plan.Commit && t.ids.aborted && db.RefusedCommitEnds && !dialect.Interrupted(o.Err) && !errors.Is(o.Err, ErrPanicked):
		t.state = idle
	case p.Several && len(p.Control) > 0, p.Ends(), db.ErrorsRollBack && t.state == open:
		t.state = unsure
	case t.state == idle && len(p.Control) > 0 && !db.Mute:
		t.state = unsure // a driver may report a cancellation that came after the BEGIN
	}
	t.uncounted = t.uncounted || t.state == unsure
	if db.Autocommit {
		begins := p.Has(parser.Begin)
		t.uncounted = t.uncounted || begins && !wasIdle // it commits the one before
		if t.state == open && (p.Commits && (!begins || !wasIdle || p.Several) || p.Session || !succeeded) {
			t.state = unsure // it may have ended implicitly
		}
		usedUp := succeeded && p.Has(parser.Begin, parser.Commit, parser.Rollback)
		t.pendingSetTransaction = p.Local || t.pendingSetTransaction && !usedUp
	}
}

func (t *transaction) apply(op parser.ControlOp, db *dialect.Traits) {
	switch op {
	case parser.Begin:
		t.state, t.bySavepoint, t.tablesLocked = open, false, false
	case parser.Commit, parser.Rollback:
		t.state, t.bySavepoint = idle, false
	case parser.Savepoint:
		if t.state == idle && db.SavepointBegins {
			t.state, t.bySavepoint = open, true
		} else if t.state == idle && db.Mute {
			t.state = unsure
		}
	case parser.Release:
		if t.bySavepoint {
			t.state = unsure
		}
	case parser.Indefinite:
		t.state = unsure
	case parser.LockTables, parser.UnlockTables:
		t.tablesLocked = op == parser.LockTables
	}
}

// learnAutocommit finds out, before a write, whether each statement still commits by
// itself. It reads the catalog too, or each write would put that in doubt again.
func (s *Session) learnAutocommit(ctx context.Context) {
	if t := &s.tx; s.identity.changed && s.traits.Autocommit && s.openResults == 0 && t.state == idle && !t.pendingSetTransaction {
		s.Refresh(ctx)
	} else if s.Conn.Server == nil && s.CanAsk() {
		s.identify(ctx) // or the write would reach every table
	}
}

// ResolveTransaction asks the database, if the state is in doubt.
func (s *Session) ResolveTransaction(ctx context.Context) {
	t, id := &s.tx, &s.Conn.Identity
	if s.identity.changed && id.ManualCommit && s.openResults == 0 && !t.pendingSetTransaction {
		s.identify(ctx) // autocommit may be on again
	}
	if t.state != unsure || s.openResults > 0 || id.ManualCommit {
		return
	}
	s.Briefly(ctx, func(ctx context.Context) {
		switch inside, err := s.monitor.Dialect.InTransaction(ctx, s.Conn.DB); {
		case err != nil:
		case inside:
			t.state, t.bySavepoint = open, s.traits.SavepointBegins
		default:
			t.state = idle
			s.forgetIfOver(false)
		}
	})
}

// forgetIfOver starts afresh once nothing can be left uncommitted. Without
// autocommit that takes a statement that ends the transaction.
func (s *Session) forgetIfOver(ended bool) {
	t := &s.tx
	manual := s.Conn.Identity.ManualCommit || s.identity.changed && s.traits.Autocommit
	if t.state == idle && s.openResults == 0 && (ended || !manual) {
		t.writes.Reset()
		*t = transaction{writes: t.writes, pendingSetTransaction: t.pendingSetTransaction, tablesLocked: t.tablesLocked}
	}
}
