package freshsql

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/plan"
	"github.com/freshsql/freshsql/internal/reason"
	"github.com/freshsql/freshsql/internal/session"
	"github.com/freshsql/freshsql/invalidate/watch"
)

// Explain says what the cache would do with a statement on a new connection,
// outside a transaction, under the options of ctx. It never runs the statement, so
// it cannot tell that a result is too large. The arguments may be left out. Calls under
// one [Request] share their checks of the schema.
func (c *Cache) Explain(ctx context.Context, query string, args ...any) (x Explanation, err error) {
	err = c.source.Lend(ctx, func(s *session.Session) error {
		values, err := driverArgs(s.Conn.DB.Real, args)
		if err != nil {
			return err
		}
		x = c.explain(ctx, s, plan.Call{Text: query, Args: values})
		return ctx.Err()
	})
	if err != nil {
		return Explanation{}, err
	}
	return x, nil
}

// driverArgs converts arguments as database/sql does for a query.
func driverArgs(conn driver.Conn, args []any) (values []driver.NamedValue, _ error) {
	checker, _ := conn.(driver.NamedValueChecker)
	for i, arg := range args {
		value, err := driver.NamedValue{Ordinal: len(values) + 1, Value: arg}, driver.ErrSkip
		if named, ok := arg.(sql.NamedArg); ok {
			value.Name, value.Value = named.Name, named.Value
		}
		if checker != nil {
			err = checker.CheckNamedValue(&value)
		}
		if session.Skips(err) {
			value.Value, err = driver.DefaultParameterConverter.ConvertValue(value.Value)
		}
		switch {
		case err == nil:
			values = append(values, value)
		case errors.Is(err, driver.ErrRemoveArgument):
		default: // its message may quote the value
			return nil, fmt.Errorf("freshsql: the driver does not accept argument %d, a %T", i+1, arg)
		}
	}
	return values, nil
}

func (c *Cache) explain(ctx context.Context, s *session.Session, call plan.Call) Explanation {
	r := c.newRead(ctx, s, call)
	// A read would find a changed schema before its first hit. Those of a request share a check.
	if s.CanAsk() && s.Refresh(ctx) && s.CanHit() {
		s.Conn.CheckSchema(ctx, max(cmp.Or(r.Began, r.Start), r.Start-time.Second))
		s.Refresh(ctx)
	}
	why := r.planAndKey(ctx)
	if why == reason.None {
		why = s.PrepareFill(ctx, &r.Read)
	}
	b := s.Basis(r.Scope != "")
	e := b.Analyze(call.Text)
	x := Explanation{Cacheable: why == reason.None}
	var holds time.Duration
	if holds, x.Window = s.ExplainWindow(ctx, &r.Read, &r.window, why); holds > 0 {
		x.Until = time.Now().Add(holds).Round(time.Second)
	}
	x.ReadOnly = e.Query && (e.Refusal.Cause == catalog.None || e.Refusal.Cause == catalog.Clock)
	if r.Plan.Purge == nil {
		x.Invalidates = invalidatedBy(e)
	}
	if (x.Cacheable || len(e.Writes) > 0 && !e.WritesAll) && r.MaxAge == 0 {
		for _, d := range b.Template(call.Text, e).Describe(call.Args) {
			x.Footprints = append(x.Footprints, Footprint{d.Table.String(), d.Columns, d.Conditions, d.Fallback})
		}
	}
	if why == reason.NotARead && e.Statements > 1 {
		why = reason.SeveralStatements
	}
	var culprits []string
	if e.Query && b.Catalog != nil {
		x.Tables, culprits = c.dependencies(&b, e.Reads, why)
	}
	if why == reason.None {
		x.Lifetime, x.MaxAge, x.Tier = r.Plan.Lifetime(r.MaxAge), r.MaxAge, cmp.Or(r.Plan.Ages.String(), "always hot")
		return x
	}
	switch {
	case r.Plan.Purge != nil:
		culprits = []string{"a purge, which the cache carries out itself"}
	case reason.Of(e.Refusal.Cause) == why && e.Refusal.Subject != "":
		culprits = []string{e.Refusal.Subject}
	case why == reason.WatchFailed || why == reason.NoCatalog:
		culprits = c.failures()
	}
	x.Reason = why.String()
	if x.Why, x.Remedy = reason.Describe(x.Reason); len(culprits) > 0 {
		x.Why += " (" + strings.Join(culprits, ", ") + ")"
	}
	return x
}

func invalidatedBy(e *catalog.Effects) (tables []string) {
	if e.WritesAll {
		return []string{"*"}
	}
	for _, name := range e.Writes {
		tables = append(tables, name.String())
	}
	slices.Sort(tables)
	return tables
}

// dependencies also returns those that are the reason why.
func (c *Cache) dependencies(b *plan.Basis, reads []catalog.Read, why reason.Reason) (tables []Dependency, culprits []string) {
	in, m := b.Catalog.Catalog, b.Watches.Server.Monitor()
	cover := b.Watches.Cover(in, b.Options)
	for _, read := range reads {
		if read.Doubtful {
			continue
		}
		d := Dependency{Name: read.Name.String(), Via: read.Via, View: read.Kind == catalog.View}
		watches, covered := cover.Of(read)
		if covered && (read.Kind == catalog.Table || read.Kind == catalog.MaterializedView) {
			if d.Watches = m.Names(watches); m.Self {
				d.Watches = append(d.Watches, watch.Self)
			}
		}
		if why == reason.Unwatched && !covered || why == reason.Excluded && c.planner.Excludes(in, read) {
			culprits = append(culprits, d.Name)
		}
		tables = append(tables, d)
	}
	return tables, culprits
}

// failures returns the errors of the checks that have not answered since.
func (c *Cache) failures() (failures []string) {
	for _, w := range c.watchStatuses() {
		if w.FailedAt.After(w.AnsweredAt) {
			failures = append(failures, w.Name+": "+w.Error)
		}
	}
	return failures
}
