package session

import (
	"context"
	"time"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/clock"
	"github.com/freshsql/freshsql/internal/plan"
	"github.com/freshsql/freshsql/internal/reason"
	"github.com/freshsql/freshsql/keying"
)

// Basis returns what the session's plans are made from. A loose one assumes nothing
// of the search path.
func (s *Session) Basis(loose bool) plan.Basis { return s.lastBasis(loose || s.identity.switched) }

// lastBasis overlooks a switch that has yet to be probed.
func (s *Session) lastBasis(loose bool) plan.Basis {
	c, id := &s.Conn, &s.identity
	b := plan.Basis{
		Identity: id.digests.plans, Traits: s.traits, Catalog: c.Catalog(), Watches: c, Coverage: c.CoverageNumber(), Scratch: &s.scratch,
		Options: catalog.Options{
			Syntax: c.Identity.Syntax, Path: c.Identity.Path, Role: c.Identity.Role,
			Application: c.Identity.Application, Functions: s.source.Planner.Functions,
		},
	}
	if loose || id.changed || id.changedUnseen || c.Outdated() {
		b.Options.Path, b.Options.Role, b.Options.Syntax.Unsure = nil, "", true
	}
	return b
}

// Statement returns the plan of a text, as far as the session is known.
func (s *Session) Statement(text string, loose bool) *plan.Statement {
	return s.statement(s.Basis(loose), text)
}

func (s *Session) statement(b plan.Basis, text string) *plan.Statement {
	st := s.source.Planner.Statement(&b, text)
	if cap(s.scratch) > s.source.MaxScratch {
		s.scratch = nil
	}
	return st
}

// PlanIsCurrent reports whether the session can be relied on, and p was made for it as it is.
func (s *Session) PlanIsCurrent(p *plan.Plan) bool {
	if s.identity.changed || s.identity.switched || s.Conn.Outdated() {
		return false
	}
	in := s.Conn.Catalog()
	return in != nil && in.Number == p.Catalog && s.Conn.CoverageNumber() == p.Coverage
}

// A Read is one query, with the options of its context and comments.
type Read struct {
	plan.Call
	Options
	Start clock.Time
	Plan  *plan.Plan
	// Private is set if the result is this connection's alone.
	Private bool
}

// PlanRead gives a read its plan, and says why it bypasses the cache, if it does. It
// asks the database for whatever the plan is waiting for.
func (s *Session) PlanRead(ctx context.Context, r *Read) reason.Reason {
	// A hook or wrapper may have chosen a tenant. A scope says which, without asking.
	if id := &s.identity; id.changedUnseen && (r.Scope == "" || s.Conn.Identity.Borrowed) && !id.changed && !s.traits.Mute {
		s.noteChange(plan.Anything)
	}
	// After a switch this is a guess, which costs less than a plan for every search path.
	st := s.statement(s.lastBasis(r.Scope != ""), r.Text)
	if r.Plan = st.Plan; st.BadHint {
		s.source.Log.Once("hint", "a statement is not cached because of a comment that is neither freshsql:bypass nor like freshsql:max_age=30s")
	}
	switch {
	case !st.Query:
		return reason.NotARead
	case r.Bypass || st.Bypass:
		return reason.Requested
	case ctx.Err() != nil:
		return reason.Cancelled
	case st.Refusal == reason.Unstable && (!st.Secured || s.current()):
		return reason.Unstable // and a question would change what the likes of found_rows() return
	}
	r.MaxAge, s.Conn.Since = plan.Shortest(r.MaxAge, st.MaxAge), r.since(s.monitor.MaxStaleness)
	if s.Conn.Allowance != (clock.Allowance{}) {
		s.allow(ctx, r.Start, st.History.Cost())
	}
	if s.Conn.Reading = r.Plan.Tables; s.CanHit() && s.current() {
		s.Conn.SyncCoverage(ctx, r.Start)
	}
	if s.lacksSettings(r) || !s.CanAsk() || !s.PlanIsCurrent(r.Plan) || r.Plan.Unknown {
		if why := s.replan(ctx, r); why != reason.None {
			return why
		}
	}
	if r.Private = s.parsedEarlier(r.Call, r.Plan); r.Private {
		r.Plan = s.Statement(r.Text, true).Plan
	}
	s.Conn.Reading = r.Plan.Tables
	why := s.refusal(ctx, r)
	if why == reason.None && s.Conn.DB.InTransaction && !s.suitsTransaction(r.Plan) {
		return reason.InTransaction
	}
	return why
}

func (s *Session) replan(ctx context.Context, r *Read) reason.Reason {
	if s.ResolveTransaction(ctx); s.openResults > 0 {
		return reason.OpenRows
	} else if !s.CanAsk() {
		return s.planInTransaction(ctx, r)
	}
	for range 3 {
		current := s.Refresh(ctx)
		switch {
		case !s.CanAsk():
			return reason.InTransaction
		case !s.identity.changed && s.hasUntrackedState():
			return reason.UntrackedState
		case !current:
			return reason.NoCatalog
		}
		s.Conn.SyncCoverage(ctx, r.Start)
		if r.Plan = s.Statement(r.Text, r.Scope != "").Plan; !s.lacksSettings(r) && (!r.Plan.Unknown || !s.lookAgain(ctx, r.Plan, r.Start)) {
			return reason.None
		}
	}
	return reason.NoCatalog
}

func (s *Session) refusal(ctx context.Context, r *Read) reason.Reason {
	p, unscoped := r.Plan, r.Scope == ""
	switch {
	case s.hasUntrackedState():
		return reason.UntrackedState
	case r.MaxAge > 0 && p.AgedRefusal != reason.None:
		return p.AgedRefusal
	case r.MaxAge == 0 && p.Refusal != reason.None:
		return p.Refusal
	case unscoped && !s.trusted && s.traits.Mute:
		return reason.UntrustedDriver
	case unscoped && p.Extension && (s.named.unnamed || !s.trusted || s.hasResetHook()):
		return reason.UntrackedState
	case len(r.Args) < p.Placeholders:
		return reason.UnboundPlaceholder
	case s.mayHoldLock(ctx, r):
		return reason.HoldsLock
	}
	return reason.None
}

// lookAgain is for a plan with a name that the catalog lacks. It reports whether
// the catalog has been read anew.
func (s *Session) lookAgain(ctx context.Context, p *plan.Plan, start clock.Time) bool {
	if p.Catalog == 0 || p.Diagnostic || !s.CanHit() {
		return false
	}
	s.Conn.CheckSchema(ctx, max(p.Made, start-time.Second))
	in := s.Conn.Catalog()
	return in == nil || in.Number != p.Catalog
}

// PlanToSend plans a statement that goes to the database whatever it is. It does
// without a catalog that is missing: nothing is cached until one is read, so the
// write may as well invalidate everything.
func (s *Session) PlanToSend(ctx context.Context, c plan.Call) Sending {
	if s.traits.ReusesParse && !s.Conn.DB.PQ && keying.Rewrites(c.Args) {
		return Sending{Call: c, Plan: plan.Anything, schemas: s.source.Counters.Schemas()}
	}
	sending := s.planAsKnown(ctx, c)
	p := sending.Plan
	if unidentified := s.Conn.Server == nil; p.Change.Any() && (!p.Session || unidentified && !s.traits.Autocommit) && !p.Diagnostic {
		if s.learnAutocommit(ctx); unidentified {
			sending = s.planAsKnown(ctx, c)
			p = sending.Plan
		}
	}
	if s.checkSchemaForPeers(ctx, p) {
		sending = s.planAsKnown(ctx, c)
	}
	if sending.Plan.Unknown && s.lookAgain(ctx, sending.Plan, clock.Now()) {
		sending = s.planAsKnown(ctx, c)
	}
	return sending
}

func (s *Session) planAsKnown(ctx context.Context, c plan.Call) Sending {
	sending := Sending{Call: c, schemas: s.source.Counters.Schemas()}
	// A scope says that the driver changes the session unseen. The statement may undo a switch.
	if sending.Plan = s.Statement(c.Text, OptionsOf(ctx).Scope != "" || s.switching.active).Plan; s.parsedEarlier(c, sending.Plan) {
		sending.Plan = s.Statement(c.Text, true).Plan
	}
	return sending
}
