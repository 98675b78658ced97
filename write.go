package freshsql

import (
	"context"
	"database/sql/driver"

	"github.com/freshsql/freshsql/internal/clock"
	"github.com/freshsql/freshsql/internal/footprint"
	"github.com/freshsql/freshsql/internal/plan"
	"github.com/freshsql/freshsql/internal/session"
)

// exec sends a statement that returns no rows: plan, hold its tables in flight, send,
// then move their counters. One that returns rows takes the same steps in a stream.
func (c *conn) exec(ctx context.Context, call plan.Call, send func() (driver.Result, error)) (driver.Result, error) {
	s := c.session
	s.Begin(ctx, clock.Now())
	sending := s.PlanToSend(ctx, call)
	if purge := sending.Plan.Purge; purge != nil {
		return driver.RowsAffected(0), c.cache.purger.Call(ctx, s, purge, call.Args)
	}
	outcome := session.Outcome{Err: session.ErrPanicked}
	defer func() { s.After(ctx, sending.Plan, outcome) }()
	s.Before(ctx, sending)
	enclosed := s.Enclose(ctx, sending.Plan)
	result, err := send()
	if enclosed && err == nil {
		err = s.Conclude(ctx)
	}
	if outcome.Err = err; err == nil && sending.Plan.Plain {
		n, err := result.RowsAffected()
		outcome.Rows = err == nil && n > 0
		if _, awaited := sending.Plan.Template.Awaits(); awaited && outcome.Rows {
			id, err := result.LastInsertId()
			s.Narrow(sending.Plan, footprint.Returned{InsertID: id, HasInsertID: err == nil})
		}
	}
	return result, err
}
