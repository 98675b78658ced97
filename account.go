package freshsql

import (
	"time"

	"github.com/freshsql/freshsql/internal/account"
	"github.com/freshsql/freshsql/internal/clock"
	"github.com/freshsql/freshsql/internal/plan"
	"github.com/freshsql/freshsql/internal/reason"
	"github.com/freshsql/freshsql/internal/session"
)

// refillCost is about what it takes to record and store a result again. A first fill is
// not charged, or a cache that is warming up would give up before its first hit.
const refillCost = 10 * time.Microsecond

// stepsAside says why the read's statement is paused, if it is. It asks the database nothing.
func (r *read) stepsAside() reason.Reason {
	accounts := &r.cache.accounts
	if !accounts.AnyPaused(r.Start) || r.Bypass {
		return reason.None
	}
	st := r.session.Statement(r.Text, r.Scope != "")
	// The caller of a read under MaxAge counts on the database being spared.
	if r.Plan = st.Plan; !st.Query || r.MaxAge > 0 || st.MaxAge > 0 {
		return reason.None
	}
	return accounts.Pause(r.session.Shape(r.Plan, r.Text), r.Start)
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
	if why == reason.Remeasured || why == reason.Unprofitable {
		c.accounts.Bypassed(p.History.Shape.Load(), query)
		return
	}
	// A paused statement is sent without a catalog, so it must be known to write nothing.
	if p.Catalog == 0 || p.Change.Any() || !c.accounts.Enter(p.History.Shape.Load(), call) {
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
