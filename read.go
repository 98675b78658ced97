package freshsql

import (
	"context"
	"database/sql/driver"

	"github.com/freshsql/freshsql/internal/clock"
	"github.com/freshsql/freshsql/internal/plan"
	"github.com/freshsql/freshsql/internal/reason"
	"github.com/freshsql/freshsql/internal/results"
	"github.com/freshsql/freshsql/internal/session"
	"github.com/freshsql/freshsql/internal/shared"
	"github.com/freshsql/freshsql/invalidate"
)

// maxStarts bounds how often a read starts again, after a change of catalog or
// identity, or a wait for another's result.
const maxStarts = 10

// A read is one query on its way through the cache: plan, key, look up, confirm, then
// replay or record.
type read struct {
	session.Read
	cache   *Cache
	session *session.Session
	request results.Request
	window  session.Window
	sharing shared.Miss
}

// A sender sends a query to the database, with its stream as the context.
type sender func(context.Context) (driver.Rows, error)

func (c *Cache) newRead(ctx context.Context, s *session.Session, call plan.Call) read {
	r := read{cache: c, session: s, Read: session.Read{Call: call, Options: session.OptionsOf(ctx), Start: clock.Now()}}
	r.request = results.Request{Call: call, Session: s, Start: r.Start}
	s.Begin(ctx, r.Start)
	return r
}

// query answers from the cache, or else through send.
func (c *conn) query(ctx context.Context, call plan.Call, send sender) (driver.Rows, error) {
	r := c.cache.newRead(ctx, c.session, call)
	if r.Borrow != nil {
		r.Borrow(c.session)
		return &fixedRows{}, nil
	}
	r.request.Material = c.material
	hit, fill, why := r.lookUp(ctx)
	if c.material = r.request.Material; cap(c.material) > c.cache.source.MaxScratch {
		c.material = nil
	}
	var check *verification
	if hit != nil {
		if check = r.verification(hit); check == nil {
			c.session.Hit(call)
			c.cache.countHit(ctx, &r, hit)
			return c.replay.start(hit.Result), nil
		}
	}
	if r.Plan.Purge != nil {
		return purgeRows(c.cache.purger.Call(ctx, c.session, r.Plan.Purge, call.Args)), nil
	}
	st := &stream{Context: ctx, conn: c, call: call, fill: fill, check: check, why: why, drop: r.request.Drop, counted: r.Plan}
	rows, err := st.run(send)
	if !session.Skips(err) {
		c.cache.observers.tell(ctx, why, 0)
	} else if check != nil {
		r.Plan.History.VerifyNext.Store(true)
	}
	return rows, err
}

// lookUp returns an entry to replay, or why there is none and perhaps a place for
// the result.
func (r *read) lookUp(ctx context.Context) (*results.Entry, *results.Fill, reason.Reason) {
	if why := r.stepsAside(); why != reason.None {
		return nil, nil, why
	}
	for range maxStarts {
		if why := r.planAndKey(ctx); why != reason.None {
			return nil, nil, why
		}
		e, why := r.cache.results.Find(&r.request)
		if e != nil {
			if why = r.confirm(ctx, e); why == reason.None {
				return e, nil, why
			}
		}
		if !r.session.PlanIsCurrent(r.Plan) {
			continue
		}
		if why == reason.WatchFailed {
			return nil, nil, why
		}
		e, fill, refusal := r.miss(ctx)
		switch {
		case refusal != reason.None:
			return nil, nil, refusal
		case e != nil && (!r.request.Slides() || r.confirm(ctx, e) == reason.None):
			return e, nil, reason.None
		case fill != nil:
			return nil, fill, why
		}
	}
	return nil, nil, reason.NoCatalog
}

// planAndKey prepares the request, or says why the read bypasses the cache.
func (r *read) planAndKey(ctx context.Context) (why reason.Reason) {
	r.request.Material, why = r.session.PlanAndKey(ctx, r.request.Material[:0], &r.Read, &r.window)
	r.request.Plan, r.request.MaxAge, r.request.Loose = r.Plan, r.MaxAge, r.Private || r.Scope != ""
	if r.request.Call, r.request.Window = r.Call, r.window.Found; r.request.Slides() {
		r.request.Call = r.window.Found.Widened
	}
	return why
}

// confirm brings the counters and the catalog up to date, and judges a result again.
func (r *read) confirm(ctx context.Context, result *results.Entry) reason.Reason {
	s := r.session
	watches := s.WatchesOf(&r.Read)
	// A result for other bounds is this call's only if no row came between them before its query ended.
	if r.request.Slides() && !s.Conn.SyncAfter(ctx, watches, result.Decoded) || !s.Conn.Sync(ctx, watches, invalidate.BeforeHit, r.Start) {
		return reason.WatchFailed
	}
	if why := r.cache.results.Judge(&r.request, result); why != reason.None {
		return why
	}
	if !s.Conn.ConfirmSchema(ctx, r.Start) {
		return reason.WatchFailed
	}
	// A catalog that was read meanwhile has moved the epoch.
	if !s.PlanIsCurrent(r.Plan) || r.cache.results.Judge(&r.request, result) != reason.None {
		return reason.Invalidated
	}
	r.Plan.Pace.Hit()
	return reason.None
}

// miss returns the result that another caller or process got for the same read, or the
// place for its own, or why that may not be stored. With none, the read starts again.
func (r *read) miss(ctx context.Context) (e *results.Entry, fill *results.Fill, why reason.Reason) {
	s, tier := r.session, r.cache.shared
	if again, why := s.Missed(ctx, &r.Read, &r.window); again || why != reason.None {
		return nil, nil, why
	}
	if why := s.PrepareFill(ctx, &r.Read); why != reason.None {
		return nil, nil, why
	}
	if tier != nil {
		tier.Prepare(ctx, &r.sharing, s, &r.Read, &r.request)
	}
	if !s.PlanIsCurrent(r.Plan) {
		return nil, nil, reason.None
	}
	r.cache.results.ReserveOnce(s.Traits().BuiltinSize)
	e, claimed := r.cache.results.Claim(ctx, &r.request, s.WaitAllowance(&r.Read), func(leader *results.Entry) bool {
		return r.confirm(ctx, leader) == reason.None
	})
	if claimed == nil {
		return e, nil, reason.None
	}
	defer func() {
		if fill == nil { // also if a driver panics
			claimed.Drop(why != reason.None)
		}
	}()
	if s.MayReadStoredClock(ctx, &r.Read) {
		return nil, nil, reason.ReadsClock
	}
	if tier != nil {
		if e, again := tier.Fetch(ctx, &r.sharing, s, &r.Read, &r.request, claimed); e != nil || again {
			return e, nil, reason.None
		}
	}
	return nil, claimed, reason.None
}
