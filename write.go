package freshsql

import (
	"context"
	"database/sql/driver"
	"errors"

	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/invalidate"
	"github.com/freshsql/freshsql/keying"
	"github.com/freshsql/freshsql/parser"
)

// errPanicked is the outcome of a call that never returned.
var errPanicked = errors.New("the driver panicked")

// exec sends a statement that returns no rows.
func (s *session) exec(ctx context.Context, c call, send func() (driver.Result, error)) (result driver.Result, err error) {
	s.begin(ctx, invalidate.Now())
	p, schemas := s.planToSend(ctx, c)
	if p.purge != nil {
		return driver.RowsAffected(0), s.purgeCall(ctx, p.purge, c.args)
	}
	o := outcome{err: errPanicked}
	defer func() { s.after(ctx, p, o) }()
	s.before(ctx, p, schemas)
	result, err = send()
	o.err = err
	if err == nil && p.plain && s.dialect() == parser.Postgres {
		n, err := result.RowsAffected()
		o.rows = err == nil && n > 0
	}
	return result, err
}

// control sends what has a plan but no text, such as the end of a sql.Tx.
func (s *session) control(ctx context.Context, p *plan, send func() error) error {
	s.endRaw()
	s.lastHit = call{}
	o := outcome{err: errPanicked}
	defer func() {
		s.after(ctx, p, o)
		// Nothing can be asked of an unknown database, and database/sql counts it over.
		if p.ends() && s.dialect() == parser.Generic {
			s.tx.state = idle
		}
	}()
	s.before(ctx, p, s.cache.counters.Schemas())
	o.err = send()
	return o.err
}

// prepareToWrite finds out whether MySQL still commits each statement. It reads
// the catalog too, or each write would put that in doubt again.
func (s *session) prepareToWrite(ctx context.Context) {
	if s.changed && s.dialect() == parser.MySQL && s.streams == 0 && s.tx.state == idle && !s.primed {
		s.refresh(ctx)
	}
}

// planToSend plans a statement that goes to the database whatever it is. It does
// without a catalog that is missing: nothing is cached until one is read, so the
// write may as well invalidate everything.
func (s *session) planToSend(ctx context.Context, c call) (p *plan, schemas uint64) {
	schemas = s.cache.counters.Schemas()
	if s.dialect() == parser.Postgres && !s.PQ && keying.Rewrites(c.args) {
		s.named.note(opaquePlan, nil, s.dialect())
		return opaquePlan, schemas
	}
	p = s.planFor(ctx, c).plan
	if s.changed && p.change.Any() && !p.session && !p.diagnostic {
		s.prepareToWrite(ctx)
	}
	if s.cache.shared != nil && s.learnSchema(ctx, p) {
		schemas = s.cache.counters.Schemas()
		p = s.planFor(ctx, c).plan
	}
	if p.unknown && s.lookAgain(ctx, p, invalidate.Now()) {
		schemas = s.cache.counters.Schemas()
		p = s.planFor(ctx, c).plan
	}
	s.noteSending(ctx, c, p)
	return p, schemas
}

// noteSending does what is left once the plan of a call is settled.
func (s *session) noteSending(ctx context.Context, c call, p *plan) {
	if p.query && p.refusal == none && s.free() && s.cache.lingers.due() {
		s.briefly(ctx, func(ctx context.Context) { s.cache.lingers.probe(ctx, s.Conn) })
	}
	s.named.note(p, c.args, s.dialect())
	if p.session && s.dialect() == parser.SQLite && s.Server != nil && !s.Own {
		// journal_mode and locking_mode fail while another connection has the file open.
		s.cache.spare.close()
		s.Server.Release()
	}
	if s.keepsParsed(c) {
		s.parsed.note(p)
	}
	if last := s.lastHit; p.diagnostic && last.text != "" && s.streams == 0 {
		// The statement asks about one that the server never saw. A failure shows in its answer.
		_, _ = s.QueryValues(ctx, last.text, last.args)
	}
	s.lastHit = call{}
	s.shrink()
}

// before is called before any statement is sent. It may use the driver, which may
// panic, so its caller defers after first.
func (s *session) before(ctx context.Context, p *plan, schemas uint64) {
	t := &s.tx
	if p.change.Any() {
		t.writes.Add(&p.change, schemas)
		// A temporary view or trigger can lead anywhere. MySQL has neither.
		if s.hidden() && s.dialect() != parser.MySQL {
			t.writes.AddAll()
			t.spoiled = true
		}
	}
	if !t.writes.Any() || !s.mayCommit(p) {
		return
	}
	first := !t.writes.Held()
	t.writes.Hold()
	if first {
		t.commit = s.Committing(ctx, t.state != idle)
	}
}

// An outcome is how a statement ended.
type outcome struct {
	err error
	// rows is set if it reported a row.
	rows bool
	// unseen is set if an error may have gone past the cache.
	unseen bool
}

// after is called once for each before, when the statement is over.
func (s *session) after(ctx context.Context, p *plan, o outcome) {
	t := &s.tx
	if skips(o.err) {
		if t.writes.Held() && s.streams == 0 {
			s.Committed(ctx, t.takeCommit())
			t.writes.Cancel()
			s.forgetIfOver(false)
		}
		return
	}
	if p.session || p.change.DDL || p.local && s.named.read != nil {
		s.noteChange(p)
	}
	s.advance(p, o.err == nil && !o.unseen)
	t.wrote = t.wrote || p.plain && o.rows
	// SQLite commits a write only when the last one that returns rows is closed.
	if t.writes.Held() && s.streams == 0 {
		s.release(ctx, t.state == idle, p != rollbackPlan && s.mayYetCommit(o.err))
	}
	if !t.writes.Held() {
		s.forgetIfOver(o.err == nil && p.ends())
	}
	if len(s.unannounced) > 0 && s.streams == 0 && t.state != open && (p.ends() || s.free()) {
		s.announceLate(ctx)
	}
}

// release ends the hold on the session's writes, now or in a while.
func (s *session) release(ctx context.Context, ended, linger bool) {
	t := &s.tx
	held := t.writes
	defer func() {
		if linger {
			t.writes = held.Clone()
			s.cache.lingers.add(held, s.Identity.Backend)
		} else {
			held.Release()
		}
		if s.cache.shared != nil {
			s.shareWrites(ctx, t.writes, linger)
		}
	}()
	commit := t.takeCommit()
	commit.Ended, commit.Wrote = ended, ended && t.wrote && !t.spoiled
	s.Committed(ctx, commit)
}

// mayYetCommit reports whether a write that failed with err can still land, with
// no watch to report it.
func (s *session) mayYetCommit(err error) bool {
	m := s.monitor
	switch {
	case err == nil, m.Dialect == parser.SQLite:
		return false
	case !m.Self && m.Watches.Without(invalidate.Database).Without(invalidate.Triggers) == 0:
		return false
	case errors.Is(err, driver.ErrBadConn):
		// It should mean that nothing was sent, but lib/pq also returns it when
		// the connection ends before the reply.
		return !s.PGX && m.Dialect != parser.MySQL && (s.PQ || m.Dialect == parser.Postgres)
	}
	return errors.Is(err, errPanicked) || dialect.Interrupted(err)
}

// beginRaw starts an unknown write, which endRaw ends.
func (s *session) beginRaw() {
	if !s.tx.raw {
		s.before(context.Background(), s.rawPlan(), s.cache.counters.Schemas())
		s.named.note(s.rawPlan(), nil, s.dialect())
		s.tx.raw = true
	}
}

func (s *session) endRaw() {
	if s.tx.raw {
		s.tx.raw = false
		s.after(context.Background(), s.rawPlan(), outcome{})
	}
}

func (s *session) rawPlan() *plan {
	if s.dialect() == parser.Generic {
		return genericRawPlan
	}
	return opaquePlan
}
