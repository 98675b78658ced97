package session

import (
	"context"
	"database/sql/driver"
	"errors"

	"github.com/freshsql/freshsql/internal/clock"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/plan"
	"github.com/freshsql/freshsql/internal/reason"
	"github.com/freshsql/freshsql/invalidate"
)

// A Sending is a call that is about to go to the database, with its plan.
type Sending struct {
	plan.Call
	Plan *plan.Plan
	// schemas is the count of catalogs from before the plan was made.
	schemas uint64
}

// An Outcome is how a statement ended.
type Outcome struct {
	Err error
	// Rows is set if it reported a row.
	Rows bool
	// Queried is set if its rows were returned, and not counted.
	Queried bool
	// Columnless is set for a query that has no columns, and so reports no row that it writes.
	Columnless bool
	// Unseen is set if an error may have gone past the cache.
	Unseen bool
}

// ErrPanicked is the outcome of a call that never returned.
var ErrPanicked = errors.New("the driver panicked")

// Skips reports whether the driver asks to have the statement prepared first. It
// compares as database/sql does.
func Skips(err error) bool { return err == driver.ErrSkip } //nolint:errorlint // a wrapped one is a failure

// Before is called before any statement is sent. It may use the driver, which may
// panic, so its caller defers After first.
func (s *Session) Before(ctx context.Context, sending Sending) {
	p := sending.Plan
	if uncertain := &s.source.uncertain; p.Query && p.Refusal == reason.None && s.CanAsk() && uncertain.Due() {
		s.Briefly(ctx, func(ctx context.Context) { uncertain.Probe(ctx, s.Conn.DB) })
	}
	s.noteState(ctx, p, sending.Args)
	if sending.Text != "" && s.reusesParse(sending.Call) {
		s.noteParse(p)
	}
	if s.traits.Embedded && s.Conn.Server != nil && !s.Conn.Own && (!p.Query || p.Change.Any()) {
		// A write can fail while another connection reads the file, and some settings,
		// such as SQLite's journal_mode, while another has it open.
		if s.source.spare.giveWay(ctx, s.Conn.Allowance); p.Session {
			s.Conn.Server.Release()
		}
	}
	if last := s.lastHit; p.Diagnostic && last.Text != "" && s.openResults == 0 {
		// The statement asks about one that the server never saw. A failure shows in its answer.
		_, _ = s.Conn.DB.QueryValues(ctx, last.Text, last.Args)
	}
	s.lastHit = plan.Call{}
	s.expectIDs(ctx, p)
	s.holdWrites(ctx, sending)
	s.announceCommit(ctx, p)
}

// holdWrites adds the statement's writes to the transaction's, and holds them all in
// flight if it may commit.
func (s *Session) holdWrites(ctx context.Context, sending Sending) {
	t, p := &s.tx, sending.Plan
	if p.Change.Any() {
		s.wroteBesideRows = s.openResults > 0
		t.writes.Add(&p.Change, p.Template.Writes(sending.Args), s.writer(sending), sending.schemas)
		// Where settings decide what commits, they must be known. A temporary table's rows are not logged.
		t.uncounted = t.uncounted || s.Conn.Identity.Uncounted || s.traits.Autocommit && (s.identity.changed || s.hasUntrackedState())
		if s.hasUntrackedState() && s.traits.TemporaryCode { // a temporary view or trigger can lead anywhere
			t.writes.AddAll()
			t.uncounted = true
		}
	}
	if !t.writes.Any() || !t.mayCommit(p, s.traits) {
		return
	}
	// A statement whose rows are still open may have announced a commit already.
	first := !t.writes.Held() && t.commit == nil
	if t.writes.Hold(); first {
		t.commit = s.Conn.Committing(ctx, t.state != idle)
	}
}

// After is called once for each Before, when the statement is over.
func (s *Session) After(ctx context.Context, p *plan.Plan, o Outcome) {
	t := &s.tx
	// SQLite commits a write only when the last one that returns rows is closed.
	over := s.openResults == 0
	settles := over && t.writes.Held()
	if over && t.enclosed {
		s.abandonEnclosure(ctx)
	}
	if Skips(o.Err) {
		if over {
			s.reportCommit(ctx, invalidate.Outcome{})
		}
		if settles {
			t.writes.Cancel()
		}
		if settles || t.ids.touched && !t.writes.Any() {
			s.forgetIfOver(false)
		}
		return
	}
	if unlisted := p.Session && !p.Switches; unlisted || p.Change.DDL {
		s.noteChange(p)
		s.Conn.DB.Deallocated = s.Conn.DB.Deallocated || unlisted
	}
	if t.advance(p, o, s.traits); settles {
		s.release(ctx, t.outcome(p), p != plan.Rollback && s.mayYetCommit(o.Err))
	} else if over && t.commit != nil {
		s.reportCommit(ctx, t.outcome(p))
	}
	if !t.writes.Held() {
		s.forgetIfOver(o.Err == nil && p.Ends())
	}
	if s.Deferred != nil && s.openResults == 0 && t.state != open && (p.Ends() || s.CanAsk()) {
		s.runDeferred(ctx)
	}
}

// release ends the hold on the session's writes: now or, if they are uncertain, in a while.
func (s *Session) release(ctx context.Context, o invalidate.Outcome, uncertain bool) {
	t := &s.tx
	held := t.writes
	defer func() {
		if uncertain {
			t.writes = held.Clone()
			s.source.uncertain.Add(held, s.Conn.Identity.Backend)
		} else {
			held.Release(s.Conn.Allowance.HalfOfRest())
		}
		s.tellPeers(ctx, t.writes, uncertain)
	}()
	s.reportCommit(ctx, o)
}

// reportCommit makes sure that the watch hears of each commit's end only once.
func (s *Session) reportCommit(ctx context.Context, o invalidate.Outcome) {
	if commit := s.tx.commit; commit != nil {
		s.tx.commit = nil
		commit.Done(ctx, &s.Conn, o)
	}
}

// mayYetCommit reports whether a write that failed with err can still land, with
// no watch to report it.
func (s *Session) mayYetCommit(err error) bool {
	switch {
	case err == nil, s.traits.Embedded, s.monitor.Notices(invalidate.AllWrites):
		return false
	case errors.Is(err, driver.ErrBadConn):
		// It should mean that nothing was sent, but lib/pq also returns it when the
		// connection ends before the reply. A wrapper may hide that driver.
		return s.Conn.DB.PQ || s.traits.ReusesParse && s.Conn.DB.PID == ""
	}
	return errors.Is(err, ErrPanicked) || dialect.Interrupted(err)
}

// Control sends what has a plan but no text, such as the end of a sql.Tx.
func (s *Session) Control(ctx context.Context, p *plan.Plan, send func() error) error {
	if s.Begin(ctx, clock.Now()); p == plan.Begin {
		s.learnAutocommit(ctx)
	}
	o := Outcome{Err: ErrPanicked}
	defer func() {
		// Nothing can be asked of a mute database, and database/sql counts it over.
		if s.After(ctx, p, o); p.Ends() && s.traits.Mute {
			s.tx.state = idle
		}
	}()
	s.Before(ctx, Sending{Plan: p, schemas: s.source.Counters.Schemas()})
	o.Err = send()
	return o.Err
}

// Hit is called in place of Before and After for a query that the cache answers.
func (s *Session) Hit(c plan.Call) {
	if s.traits.Diagnostics {
		s.lastHit = c
	}
}

// ResultOpened and ResultClosed bracket the time for which the driver's rows are open.
func (s *Session) ResultOpened() { s.openResults++ }

// ResultClosed comes before After.
func (s *Session) ResultClosed() { s.openResults-- }

// BeginRaw is called when the caller takes the wrapped connection. That counts as an
// unknown write, until EndRaw.
func (s *Session) BeginRaw() {
	if !s.tx.raw {
		s.Before(context.Background(), Sending{Plan: s.rawPlan(), schemas: s.source.Counters.Schemas()})
		s.tx.raw = true
	}
}

// EndRaw is called before any other use of the connection.
func (s *Session) EndRaw() {
	if s.tx.raw {
		s.tx.raw = false
		s.After(context.Background(), s.rawPlan(), Outcome{})
	}
}

func (s *Session) rawPlan() *plan.Plan {
	if s.traits.Mute {
		return plan.AnyWrite
	}
	return plan.Anything
}
