package session

import (
	"context"
	"errors"
	"slices"

	"github.com/freshsql/freshsql/internal/clock"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/plan"
	"github.com/freshsql/freshsql/invalidate"
	"github.com/freshsql/freshsql/parser"
)

// An idCount follows how many ids a transaction has taken, on a database that counts
// commits by them. It may count too few, which drops results. One too many would hide
// an outside commit.
type idCount struct {
	top        level
	savepoints []level
	// firstSavepoint is from before any savepoint took an id.
	firstSavepoint clock.Time
	// touched is set once a statement may have taken an id, and notifies if the commit may.
	touched, notifies bool
	// inexact is set if there may be ids that no question would find.
	inexact bool
	// failed is set until an error has been rolled back, and aborted if the server sent it.
	failed, aborted bool
}

// A level is the transaction or one of its savepoints. It takes an id with its first
// write, and so do all the levels around it.
type level struct {
	name        string
	has, unsure bool
	// released counts the ids of the savepoints that were released into it.
	released uint64
}

func (c *idCount) depth() int { return 1 + len(c.savepoints) }

func (c *idCount) level(i int) *level {
	if i == 0 {
		return &c.top
	}
	return &c.savepoints[i-1]
}

// find returns the level of the latest savepoint of this name, or 0.
func (c *idCount) find(name string) int {
	for i, l := range slices.Backward(c.savepoints) {
		if l.name == name {
			return i + 1
		}
	}
	return 0
}

// from sums up a level and those inside it.
func (c *idCount) from(outermost int) (ids uint64, unsure bool) {
	for i := outermost; i < c.depth(); i++ {
		l := c.level(i)
		if ids, unsure = ids+l.released, unsure || l.unsure; l.has {
			ids++
		}
	}
	return ids, unsure
}

// learn is told how many of the outermost levels have an id. The others have none.
func (c *idCount) learn(held int) {
	for i := range c.depth() {
		l := c.level(i)
		l.has, l.unsure = i < held, false
	}
}

// expect is called before a statement that may take an id.
func (c *idCount) expect(p *plan.Plan) {
	c.touched, c.notifies, c.inexact = true, c.notifies || p.IDs.Notifies, c.inexact || p.IDs.Catches
	if !p.IDs.Reported {
		c.doubt()
	}
}

func (c *idCount) doubt() {
	for i := range c.depth() {
		c.level(i).unsure = !c.level(i).has
	}
}

// follow is called after each statement. It reports whether the levels are still known.
func (c *idCount) follow(p *plan.Plan, o Outcome) bool {
	switch {
	case o.Err != nil || o.Unseen:
		c.failed, c.aborted = true, c.aborted || dialect.SQLState(o.Err) != ""
		if p.Plain {
			c.doubt()
		}
	case p.IDs.Overstates:
	case p.Plain && o.Rows:
		c.learn(c.depth())
	case p.Plain && o.Columnless:
		c.doubt()
	case p.IDs.Reported: // it seldom takes an id without reporting a row, so that is worth no question
		c.inexact = c.inexact || !c.level(c.depth()-1).has
	case len(p.Control) == 1:
		return c.control(p.Control[0])
	}
	return true
}

func (c *idCount) control(step parser.Control) bool {
	i := c.find(step.Name)
	switch {
	case step.Op == parser.Savepoint:
		if c.savepoints = append(c.savepoints, level{name: step.Name}); c.firstSavepoint == 0 {
			c.firstSavepoint = clock.Now()
		}
	case step.Op != parser.Release && step.Op != parser.RollbackTo:
	case i == 0:
		return false
	case step.Op == parser.Release:
		ids, unsure := c.from(i)
		c.level(i - 1).released += ids
		c.savepoints, c.inexact = c.savepoints[:i-1], c.inexact || unsure
	default:
		c.savepoints = append(c.savepoints[:i-1], level{name: step.Name})
		c.failed, c.aborted = false, false
	}
	return true
}

func takesID(p *plan.Plan) bool { return p.IDs.Takes || p.Change.Any() }

// expectIDs is called before each statement. A level's id can be asked for only while
// the level lasts, so it asks before one that is unsure is released or committed.
func (s *Session) expectIDs(ctx context.Context, p *plan.Plan) {
	t := &s.tx
	if takesID(p) {
		t.ids.expect(p)
		// A write to every table leaves no result that counting could save.
		t.uncounted = t.uncounted || p.Change.All && !p.Plain
	}
	t.uncounted = t.uncounted || s.openResults > 0
	if t.state != open || t.uncounted || t.ids.failed || len(p.Control) != 1 || p.Several {
		return
	}
	step := p.Control[0]
	if step.Op != parser.Commit && step.Op != parser.Release {
		return
	}
	if _, unsure := t.ids.from(t.ids.find(step.Name)); unsure && s.trusted && s.worthCounting(1) {
		_ = s.askIDs(ctx) // the statement itself reports an aborted transaction
	}
}

func (s *Session) worthCounting(roundTrips int64) bool {
	return s.Conn.WorthCounting() && s.source.Accounts.Counting.Afford(roundTrips)
}

// countBriefly is Briefly for a round trip that belongs on no statement's account.
func (s *Session) countBriefly(ctx context.Context, ask func(context.Context)) {
	if spent := s.Conn.Spent; s.Briefly(ctx, ask) {
		s.source.Accounts.Counting.Measure(s.Conn.Spent - spent)
		s.Conn.Spent = spent
	}
}

// askIDs returns an error only if the transaction can no longer commit.
func (s *Session) askIDs(ctx context.Context) (fatal error) {
	c := &s.tx.ids
	s.countBriefly(ctx, func(ctx context.Context) {
		// A notification takes its id too late to be asked about, so one is taken for it.
		q := dialect.IDQuestion{Savepoints: c.depth() > 1, Take: c.notifies}
		switch held, err := s.monitor.Dialect.(dialect.Snapshotter).HeldIDs(ctx, s.Conn.DB, q); {
		case errors.Is(err, dialect.ErrAborted):
			c.failed, fatal = true, err
		case err == nil && held <= c.depth():
			c.learn(held)
		}
	})
	return fatal
}

// announceCommit tells the watch of a commit that may take an id, though it writes no table.
func (s *Session) announceCommit(ctx context.Context, p *plan.Plan) {
	if t := &s.tx; t.commit == nil && t.ids.touched && !t.writes.Any() && (p.Ends() || t.state != open && takesID(p)) {
		t.commit = s.Conn.Committing(ctx, t.state != idle)
	}
}

// outcome returns what is certain of the commit that p may have been.
func (t *transaction) outcome(p *plan.Plan) invalidate.Outcome {
	c, o := &t.ids, invalidate.Outcome{Ended: t.state == idle}
	switch {
	case !o.Ended:
	case len(p.Control) == 1 && !p.Several && p.Has(parser.Rollback):
		o.Exact = true
	case t.uncounted:
	case c.failed:
		o.Exact = c.aborted
	default:
		ids, unsure := c.from(0)
		o.IDs, o.Exact, o.FirstSavepoint = ids, !unsure && !c.inexact, c.firstSavepoint
	}
	return o
}
