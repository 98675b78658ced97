package session

import (
	"context"
	"database/sql"
	"time"

	"github.com/freshsql/freshsql/internal/clock"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/plan"
	"github.com/freshsql/freshsql/internal/reason"
	"github.com/freshsql/freshsql/parser"
)

// Under read committed, a statement sees what it would on any other connection, until its
// transaction writes. Such a transaction may hit and fill. The server says whether it is
// one: what statements say of it only saves the question.
//
// Each question is asked for a read, which would have taken the transaction's first
// snapshot too, and each hit follows one. So a later SET TRANSACTION fails or succeeds as
// it would without the cache.

const (
	// leastTimeout is the shortest statement timeout under which a question is risked.
	leastTimeout = 100 * time.Millisecond
	// forbiddenPause follows a question that a role had no right to ask.
	forbiddenPause = 10 * time.Second
)

// A reading is a transaction's standing with the cache.
type reading struct {
	// checked is set if only reads that may be cached have been sent since the last probe.
	checked bool
	// isolated is set if it seems not to be read committed, and closed if a question has ruled out hits.
	isolated, closed bool

	// These two outlast the transaction. unused is set while no read in one has wanted
	// what prepareToBegin last read.
	unused  bool
	retryAt clock.Time
}

// prepareToBegin reads the identity and the catalog if they are out of date, since a
// transaction has no way to.
func (s *Session) prepareToBegin(ctx context.Context) {
	t, id := &s.reading, &s.identity
	if stale := id.changed || id.changedUnseen || s.Conn.Outdated() || s.Conn.Catalog() == nil; stale && !t.unused && s.CanAsk() && s.servesTransactions() {
		if t.unused = true; id.changedUnseen {
			s.noteChange(plan.Anything)
		}
		s.Refresh(ctx)
	}
	t.isolated, t.closed = s.Conn.Identity.Isolated, false
}

// Isolate is called when a transaction has begun at a level that the caller chose.
func (s *Session) Isolate(level sql.IsolationLevel) {
	if level != sql.LevelDefault {
		s.reading.isolated = level != sql.LevelReadCommitted
	}
}

// noteReading is called before each statement.
func (s *Session) noteReading(ctx context.Context, p *plan.Plan) {
	if p.Query && p.Refusal == reason.None {
		return
	}
	if p.Has(parser.Begin) {
		s.prepareToBegin(ctx)
	}
	// It may roll a change back.
	s.reading.checked, s.identity.switched = false, s.identity.switched || s.switching.active
}

// servesTransactions leaves out a driver that may change the session with each call.
func (s *Session) servesTransactions() bool {
	id := &s.Conn.Identity
	return id.Prober != nil && s.trusted && !id.Borrowed && s.monitor.ServesTransactions()
}

// sharesView reports whether the transaction may see what others would, and can be asked.
func (s *Session) sharesView() bool {
	t, timeout := &s.reading, s.Conn.Identity.Timeout
	return s.tx.state == open && !s.tx.writes.Any() && !s.tx.ids.touched && !s.tx.ids.failed &&
		!t.isolated && !t.closed && !s.switching.unknown && (timeout == 0 || timeout >= leastTimeout)
}

// planInTransaction is replan for a session that may be in one.
func (s *Session) planInTransaction(ctx context.Context, r *Read) reason.Reason {
	c, t := &s.Conn, &s.reading
	if r.MaxAge > 0 || !s.servesTransactions() || !s.sharesView() || r.Start < t.retryAt {
		return reason.InTransaction
	}
	if t.unused = false; s.identity.changed || s.identity.changedUnseen || c.Outdated() || c.Catalog() == nil {
		return reason.InTransaction
	}
	c.DB.InTransaction, c.Since, c.Probe = true, r.Start, s.check
	// The plan may be of the identity before a switch. It still shows most reads that are worth no question.
	if why := s.refusal(ctx, r); why != reason.None && why != reason.UnknownName && why != reason.Unwatched && !r.Plan.Secured {
		return why
	} else if why == reason.None && r.Plan.ReadsClock() {
		return reason.InTransaction
	}
	for range 2 {
		if !t.checked || s.identity.switched {
			if t.checked = s.probe(ctx); !t.checked || !s.sharesView() {
				return reason.InTransaction
			}
		}
		if !s.current() {
			break
		}
		c.SyncCoverage(ctx, r.Start)
		if r.Plan = s.Statement(r.Text, r.Scope != "").Plan; !s.lacksSettings(r) {
			return reason.None
		}
	}
	return reason.NoCatalog
}

// suitsTransaction reports whether a read that may be cached may also be so in a
// transaction. The clock stands still there, and a scan for its words could fail.
func (s *Session) suitsTransaction(p *plan.Plan) bool {
	return !p.ReadsClock() && p.ClockScans == nil && s.monitor.SeesWrites(p.Watches)
}

func (s *Session) check(ctx context.Context) (dialect.Snapshot, error) {
	snapshot, err := s.Conn.Identity.Prober.Check(ctx, s.Conn.DB, &s.Conn.Identity)
	return snapshot, s.probeError(err)
}
