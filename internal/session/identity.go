package session

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/clock"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/plan"
)

// identityState is how far a session's identity can be relied on.
type identityState struct {
	digests digests
	// changed is set while the identity may be out of date, and switched if a probe can
	// bring it up to date.
	changed, switched bool
	// changedUnseen is set if code that the cache does not see may have changed the
	// session: a hook, a wrapper, or a pooler's other client.
	changedUnseen bool
	// namedUnseen is the same since the last probe. A scope does not stand in for a setting
	// that is read by name.
	namedUnseen bool
	// temporary is set if there may be objects that only this connection sees.
	temporary bool
	// retryAt is when to try again for an identity that could not be read.
	retryAt clock.Time
	// fileBefore identifies an embedded database's file just before the connection opened it.
	fileBefore string
}

// hasUntrackedState reports whether the connection has state that its identity leaves out.
func (s *Session) hasUntrackedState() bool { return s.identity.temporary || s.Conn.Identity.Hidden }

// Reused is called when the pool hands the connection out again.
func (s *Session) Reused() {
	if s.hasResetHook() {
		s.identity.changedUnseen, s.identity.namedUnseen = true, true
	}
}

func (s *Session) hasResetHook() bool { return s.Conn.DB.ResetHook && !s.source.TrustDriver }

// noteChange is called for a statement that may change what the identity says.
func (s *Session) noteChange(p *plan.Plan) {
	id := &s.identity
	if s.parsed.changing(); s.traits.Mute {
		id.temporary = id.temporary || p.Session // there is no way to read it back
	} else {
		id.changed, id.temporary = true, id.temporary || p.Temporary
	}
}

// identify reads the identity, and reports whether it could.
func (s *Session) identify(ctx context.Context) (identified bool) {
	if clock.Now() >= s.identity.retryAt {
		s.Briefly(ctx, func(ctx context.Context) {
			err := s.readIdentity(ctx)
			if identified = err == nil; !identified && ctx.Err() == nil && !s.named.failed(err, s.Conn.Identity.Named) {
				s.identity.retryAt = clock.Now() + time.Second
			}
		})
	}
	return identified
}

func (s *Session) askIdentity(ctx context.Context) (dialect.Identity, error) {
	return s.monitor.Identify(ctx, s.Conn.DB, slices.Concat(s.named.set, s.named.read)...)
}

func (s *Session) readIdentity(ctx context.Context) error {
	if err := s.detect(ctx); err != nil {
		return err
	}
	asked := clock.Now()
	id, err := s.askIdentity(ctx)
	if err != nil {
		return err
	}
	s.source.questionCost.Store(int64(clock.Now() - asked))
	c, old := &s.Conn, s.Conn.Identity
	if s.traits.Embedded {
		s.keepFile(&id)
	}
	if old.ManualCommit && !id.ManualCommit {
		s.tx.state = unsure
	}
	c.Identified, s.switching = asked, switching{}
	s.identity = identityState{temporary: s.identity.temporary && !s.traits.ListsTemporary}
	s.adopt(id, c.Server != nil && id.Server == old.Server && id.Private == c.Server.Private)
	return nil
}

// keepFile corrects an identity for the file that the connection opened, which it
// keeps whatever is at that path now.
func (s *Session) keepFile(id *dialect.Identity) {
	if c, before := &s.Conn, s.identity.fileBefore; c.Server != nil {
		id.Server, id.Private = c.Identity.Server, id.Private || c.Server.Private
	} else if id.File != "" {
		// If the path changed files while it connected, it may have opened either.
		id.Private = id.Private || before != "" && before != dialect.FileID(id.File)
		s.source.file.Store(&id.File)
	}
}

// detect gives the session the monitor of its kind of database.
func (s *Session) detect(ctx context.Context) error {
	m, err := s.source.monitorFor(ctx, s.Conn.DB)
	if err == nil {
		s.use(m)
	}
	return err
}

// current reports whether the identity and the catalog can be relied on.
func (s *Session) current() bool {
	return !s.identity.changed && !s.identity.switched && !s.Conn.Outdated() && s.Conn.Catalog() != nil
}

// Refresh reads the identity and the catalog where they are out of date, and reports
// whether both can now be relied on. The session must be in no transaction.
func (s *Session) Refresh(ctx context.Context) bool {
	// Behind a pooler, only a whole identity shows what other clients left behind.
	if s.settle(); s.identity.switched && !s.identity.changed && !s.Conn.Outdated() {
		s.identity.changed = s.Conn.Identity.Pooled || !s.probe(ctx)
	}
	// A new catalog outdates the identity, and a new identity may be another server's.
	for range 3 {
		if (s.identity.changed || s.Conn.Outdated()) && !s.identify(ctx) {
			return false
		}
		if s.Conn.Catalog() == nil && s.CanHit() {
			s.Conn.CheckSchema(ctx, 0)
		}
		if !s.Conn.Outdated() {
			break
		}
	}
	return s.current()
}

// Catalog returns the server's catalog, which it reads if it must and can.
func (s *Session) Catalog(ctx context.Context) (*catalog.Catalog, error) {
	if s.ResolveTransaction(ctx); s.CanAsk() {
		s.Refresh(ctx)
	}
	if in := s.Conn.Catalog(); in != nil {
		return in.Catalog, nil
	}
	return nil, errors.Join(errors.New("freshsql: the database's catalog cannot be read now"), ctx.Err())
}

// WithinIdentity calls f in a transaction, if that shows the session's identity and
// the caller has the time. Behind a pooler each statement may otherwise get another
// server connection, with settings that another client left behind.
func (s *Session) WithinIdentity(ctx context.Context, f func()) {
	const questions = 3
	if s.Conn.Allowance.Left() < questions*s.questionCost() || s.switching.local != nil {
		return
	}
	ctx, done := clock.Outlive(ctx)
	defer done()
	same := func() bool {
		id, err := s.askIdentity(ctx)
		s.withCustom(&id)
		s.identity.changed = err != nil || !id.Equal(&s.Conn.Identity, s.named.keyed...)
		return !s.identity.changed
	}
	if s.Conn.DB.InTransaction {
		if same() {
			f()
		}
		return
	}
	_ = s.Conn.DB.InReadTransaction(ctx, func() error { // f is simply not called
		if same() {
			f()
		}
		return nil
	})
}
