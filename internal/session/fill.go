package session

import (
	"context"

	"github.com/freshsql/freshsql/internal/clock"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/plan"
	"github.com/freshsql/freshsql/internal/reason"
	"github.com/freshsql/freshsql/invalidate"
)

// WatchesOf returns those that a read depends on. Under MaxAge only purges count.
func (s *Session) WatchesOf(r *Read) invalidate.Set {
	if r.MaxAge > 0 {
		return s.monitor.Purging()
	}
	return r.Plan.Watches
}

// PrepareFill makes the checks that only a miss needs, since what is never stored cannot hit.
func (s *Session) PrepareFill(ctx context.Context, r *Read) reason.Reason {
	if r.MaxAge == 0 && s.argumentNamesClock(r) {
		return reason.ReadsClock
	}
	if !s.Conn.Sync(ctx, s.WatchesOf(r), invalidate.BeforeFill, r.Start) {
		return reason.WatchFailed
	}
	return reason.None
}

// WaitAllowance bounds the wait for another's run of the query. The server's own
// timeout counts as a deadline, since a run that meets it leaves the waiter with nothing.
// A transaction never waits, since that run may be queued behind its locks.
func (s *Session) WaitAllowance(r *Read) clock.Allowance {
	if s.Conn.DB.InTransaction {
		return clock.Spent
	}
	if timeout := s.Conn.Identity.Timeout; timeout > 0 {
		return s.Conn.Allowance.Within(timeout, r.Start, r.Plan.History.Cost())
	}
	return s.Conn.Allowance
}

// LearnStepping finds out whether asking for one more row of a query costs next to
// nothing. With canWait it does so only on the plan's second use.
func (s *Session) LearnStepping(p *plan.Plan, c plan.Call, canWait bool) (cheap bool) {
	stepper, ok := s.monitor.Dialect.(dialect.Stepper)
	state := &p.History.Stepping
	if !ok || state.Load() == plan.StepsUnbounded || canWait && state.CompareAndSwap(plan.StepsUnknown, plan.StepsPutOff) {
		return false
	}
	if cheap = stepper.StepsCheaply(s.Conn.DB, c.Text, c.Args); cheap {
		state.Store(plan.StepsCheap)
	} else {
		state.Store(plan.StepsUnbounded)
	}
	return cheap
}
