package freshsql

import (
	"time"

	"github.com/freshsql/freshsql/internal/account"
	"github.com/freshsql/freshsql/internal/clock"
	"github.com/freshsql/freshsql/internal/plan"
	"github.com/freshsql/freshsql/internal/reason"
	"github.com/freshsql/freshsql/internal/results"
	"github.com/freshsql/freshsql/internal/session"
)

// refillCost is about what it takes to record and store a result again. A first fill is
// not charged, or a cache that is warming up would give up before its first hit.
const refillCost = 5 * time.Microsecond

// stepsAside reports whether the read's statement is paused. It asks the database nothing.
func (r *read) stepsAside() bool {
	accounts := &r.cache.accounts
	if !accounts.AnyPaused(r.Start) || r.Bypass {
		return false
	}
	st := r.session.Statement(r.Text, r.Scope != "")
	r.Plan = st.Plan
	// The caller of a read under MaxAge counts on the database being spared.
	return st.Query && r.MaxAge == 0 && st.MaxAge == 0 && accounts.Paused(r.session.Shape(r.Plan, r.Text), r.Start)
}

// remeasures drops an entry now and then, if its account needs its query timed again.
func (r *read) remeasures(e *results.Entry) bool {
	call := account.Call{Query: time.Duration(e.Cost), Hit: true, Spent: r.session.Conn.Spent}
	if call.Spent == 0 || r.MaxAge > 0 || !r.cache.accounts.Remeasure(r.session.Shape(r.Plan, r.Text), call) {
		return false
	}
	r.cache.results.Delete(&r.request)
	return true
}

// enter charges a read with the questions that its connection has asked since the last.
func (c *Cache) enter(s *session.Session, p *plan.Plan, why reason.Reason, query time.Duration) {
	call := account.Call{Query: query, Hit: why == reason.None, Spent: s.Conn.Spent}
	if s.Conn.Spent = 0; why == reason.Invalidated {
		call.Spent += refillCost
	}
	if call.Hit || why == reason.Invalidated {
		c.accounts.Counting.Earn(query)
	}
	if why == reason.Remeasured {
		c.accounts.Remeasured(p.History.Shape.Load(), query)
		return
	}
	// A paused statement is sent without a catalog, so it must be known to write nothing.
	if p.Catalog == 0 || p.Change.Any() || why == reason.Unprofitable || !c.accounts.Enter(p.History.Shape.Load(), call) {
		return
	}
	if why == reason.Invalidated && s.Monitor().DropsAll(p.Watches) && s.Conn.Server.OthersWroteSince(clock.Now()-time.Second) {
		c.log.Once("others", "others write to this database so often that results die unused, so those are not cached; "+
			"cache_watch=triggers tells their writes apart, and cache_max_staleness asks less often")
	} else {
		c.log.Once("backoff", "a statement is not cached for now, because checking its results has cost more than its hits saved; "+
			"Stats lists it under the reason backoff")
	}
}
