package shared

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/freshsql/freshsql/internal/results"
	"github.com/freshsql/freshsql/internal/session"
	"github.com/freshsql/freshsql/invalidate"
)

const (
	// maxRestarts is how often the tier may make a read start again.
	maxRestarts = 2
	// maxEntries is how many other processes' entries a read follows or replaces
	// before it goes alone.
	maxEntries = 32
)

// A Miss is one read's state in the tier.
type Miss struct {
	// key is "" if the read does not use the tier.
	key      string
	board    *board
	restarts int
	reasked  bool
}

// Prepare syncs the watches as a hit would. It comes before the read takes its tick,
// since their answers may move counters.
func (t *Tier) Prepare(ctx context.Context, m *Miss, s *session.Session, r *session.Read, request *results.Request) {
	c := &s.Conn
	if m.key, m.board = "", t.boardOf(c); m.board == nil || t.resting() || m.restarts == maxRestarts {
		return
	}
	key := t.keyOf(ctx, s, r, request.Material)
	if key != "" && c.Sync(ctx, s.WatchesOf(r), invalidate.BeforeHit, r.Start) && c.ConfirmSchema(ctx, r.Start) &&
		m.board.current(c.NotBefore(r.Start), r.Start) {
		m.key = key
	}
}

// Fetch returns another process's result, or else tries to give the fill a lease. If
// it sets again, counters have moved and the read must start anew.
func (t *Tier) Fetch(ctx context.Context, m *Miss, s *session.Session, r *session.Read, request *results.Request, f *results.Fill) (hit *results.Entry, again bool) {
	if m.key == "" || !f.Alive() {
		return nil, false
	}
	awaited := false
	if p := t.proofOf(s, r, m.board); p != nil {
		l := &lease{tier: t, session: s, key: m.key, fill: f, allowance: s.WaitAllowance(r), header: Header{Token: rand.Uint64(), Evidence: p.Evidence}}
		if s.Conn.DB.InTransaction { // it may talk to the store, but waits for no lease
			l.allowance, l.waits = s.Conn.Allowance, maxWaits
		}
		hit, awaited = l.fetch(ctx, p, m, r, request)
	}
	if f.Lease == nil && !awaited && (!f.Alive() || !s.PlanIsCurrent(r.Plan)) {
		m.restarts++
		return nil, true
	}
	if hit != nil {
		t.Hits.Add(1)
	}
	return hit, false
}

// fetch sets awaited if the result is that of a lease which the read waited for. As
// with an identical miss in one process, later writes do not spoil that.
func (l *lease) fetch(ctx context.Context, p *proof, m *Miss, r *session.Read, request *results.Request) (_ *results.Entry, awaited bool) {
	var followed uint64
	held := l.take(nil)
	for entries := 0; held != nil && entries < maxEntries; entries++ {
		theirs, err := Decode(l.key, held.Value)
		if err != nil {
			held = l.take(held.Value)
			continue
		}
		awaited := theirs.Token == followed && theirs.Kind == Result
		switch age, life := theirs.Age(held.Left), r.Plan.Lifetime(r.MaxAge); {
		case life > 0 && age >= life:
		case !awaited && !p.accepts(&theirs.Evidence):
			if !p.compares(&theirs.Evidence) {
				l.reask(ctx, m, r, age)
			}
			if !l.fill.Alive() {
				return nil, false
			}
		case theirs.Kind == Refusal:
			l.follow(held.Value)
			return nil, false
		case theirs.Kind == Result:
			if e := l.fill.Adopt(request, theirs.Rows, theirs.Cost, age); e != nil {
				return e, awaited
			}
		case !l.fill.Alive():
			return nil, false
		case held.Left >= 0 && held.Left <= leaseLife:
			if next := l.await(ctx, held, age); next != held {
				held, followed = next, theirs.Token
				continue
			}
		}
		held = l.take(held.Value)
	}
	return nil, false
}

// reask brings the answers up to date, in case they are merely older than an entry's.
// When that does not help it pauses, or busy tables would be polled on every miss.
func (l *lease) reask(ctx context.Context, m *Miss, r *session.Read, age time.Duration) {
	s, staleness := l.session, l.session.Monitor().MaxStaleness
	if age > max(staleness, invalidate.SchemaInterval) || r.Start < l.tier.calmUntil.Load() {
		return
	}
	if !m.reasked {
		m.reasked = true
		if s.Conn.SyncAfter(ctx, s.WatchesOf(r), r.Start) && s.Conn.CheckSchema(ctx, r.Start) && !l.fill.Alive() {
			return
		}
	}
	l.tier.calmUntil.Raise(r.Start + max(staleness, time.Second))
}
