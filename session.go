package freshsql

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"slices"
	"time"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/codec"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/invalidate"
	"github.com/freshsql/freshsql/keying"
	"github.com/freshsql/freshsql/parser"
)

// A session is what the cache knows of one connection. database/sql calls a
// connection from one goroutine at a time, so nothing here is locked.
type session struct {
	invalidate.Link
	cache   *Cache
	monitor *invalidate.Monitor
	serial  uint64

	// fileBefore identifies SQLite's file just before the connection opened it.
	fileBefore string
	// identity is the digest of Link.Identity that joins every key.
	identity keying.Key
	// changed is set while Link.Identity may be out of date.
	changed bool
	// temporary is set if there may be objects that only this connection sees.
	temporary bool
	// primed is set while MySQL may hold a SET TRANSACTION for the next one, which
	// a hit would leave unused and a question would use up.
	primed bool
	// locked is set under MySQL's LOCK TABLES, where reading another table is an error.
	locked bool
	// lastHit is the latest statement, if it was a hit on MySQL.
	lastHit call
	// unseenChange is set if code that the cache does not see may have changed the
	// session since its identity was read: a hook, a wrapper, or a pooler's other client.
	unseenChange bool
	named        namedState
	// connecting is how long it took to open.
	connecting time.Duration
	// retryAt is when to try again for an identity that could not be read.
	retryAt  invalidate.Time
	parsed   parseHistory
	instance instance
	tx       transaction
	// streams counts the driver's result sets that are still open.
	streams int
	// unannounced are purges that other servers hear of when the transaction ends.
	unannounced []catalog.Name
	// pooled is set if the connection is the application's.
	pooled, closed bool

	// These are reused from one read to the next.
	buf      []byte
	recorder codec.Recorder
	replay   replay
}

// begin starts a call.
func (s *session) begin(ctx context.Context, start invalidate.Time) {
	s.endRaw()
	s.allow(ctx, start, 0)
	s.unseenChange = s.unseenChange || !s.Known || s.Identity.Borrowed
}

func (s *session) allow(ctx context.Context, start invalidate.Time, cost time.Duration) {
	if s.Allowance = (invalidate.Allowance{}); !s.Own {
		s.Allowance = invalidate.AllowanceOf(ctx, start, cost)
	}
}

// briefly calls ask, which takes a round trip or two, if the caller has the time.
func (s *session) briefly(ctx context.Context, ask func(context.Context)) bool {
	cost := cmp.Or(time.Duration(s.cache.questionCost.Load()), s.connecting)
	if ctx.Err() != nil {
		return false
	}
	if cost > s.Allowance.Left() && s.dialect() != parser.SQLite {
		s.cache.measureQuestions(ctx, cost)
		return false
	}
	ctx, done := invalidate.Outlive(ctx)
	defer done()
	ask(ctx)
	return true
}

func (s *session) dialect() parser.Dialect { return s.monitor.Dialect }

func (s *session) valid() bool {
	validator, ok := s.Real.(driver.Validator)
	return !ok || validator.IsValid()
}

// hidden reports whether the connection has state that its identity leaves out.
func (s *session) hidden() bool { return s.temporary || s.Identity.Hidden }

// noteChange is called for a statement that may change what the identity says.
func (s *session) noteChange(p *plan) {
	s.parsed.changing()
	if s.dialect() == parser.Generic {
		s.temporary = s.temporary || p.session // there is no way to read it back
		return
	}
	s.changed, s.temporary = true, s.temporary || p.temporary
}

// identify reads the identity, and reports whether it could.
func (s *session) identify(ctx context.Context) (identified bool) {
	if invalidate.Now() >= s.retryAt {
		s.briefly(ctx, func(ctx context.Context) {
			if identified = s.readIdentity(ctx) == nil; !identified && ctx.Err() == nil {
				s.retryAt = invalidate.Now() + time.Second
			}
		})
	}
	return identified
}

func (s *session) readIdentity(ctx context.Context) error {
	if err := s.detect(ctx); err != nil {
		return err
	}
	asked := invalidate.Now()
	id, err := s.monitor.Identify(ctx, s.Conn, slices.Concat(s.named.set, s.named.read)...)
	if err != nil {
		return err
	}
	s.cache.questionCost.Store(int64(invalidate.Now() - asked))
	s.join(&id)
	if s.Identity.ManualCommit && !id.ManualCommit {
		s.tx.state = unsure
	}
	s.parsed.identified(id.Parsing != s.Identity.Parsing && (s.Identity.Parsing != "" || s.parsed.changed))
	s.Identity, s.Identified, s.changed, s.unseenChange = id, asked, false, false
	if s.dialect() == parser.Postgres || s.dialect() == parser.SQLite {
		s.temporary = false // these two list them in the identity
	}
	s.identity = keying.Digest(s.Server.Key, id.Settings)
	s.View = s.monitor.View(string(s.identity[:]))
	return nil
}

// detect gives the session the monitor of its kind of database.
func (s *session) detect(ctx context.Context) error {
	m, err := s.cache.monitorFor(ctx, s.Conn)
	if err == nil {
		s.monitor, s.Identity.Syntax.Dialect = m, m.Dialect
	}
	return err
}

func (s *session) join(id *dialect.Identity) {
	old := s.Server
	if old != nil && s.dialect() == parser.SQLite {
		// The connection keeps the file that it opened, whatever is at that path now.
		id.Server, id.Private = s.Identity.Server, id.Private || old.Private
	} else if id.File != "" {
		// If the path changed files while it connected, it may have opened either.
		id.Private = id.Private || s.fileBefore != "" && s.fileBefore != dialect.FileID(id.File)
		s.cache.file.Store(&id.File)
	}
	if old != nil && id.Server == s.Identity.Server && id.Private == old.Private {
		return
	}
	s.Server = s.monitor.Join(id)
	if old != nil {
		s.monitor.Leave(old)
	}
}

// current reports whether the identity and the catalog can be relied on.
func (s *session) current() bool {
	return !s.changed && !s.Outdated() && s.Server.Catalog() != nil
}

// refresh makes the session current if it can. It must be in no transaction.
func (s *session) refresh(ctx context.Context) bool {
	// A new catalog outdates the identity, and a new identity may be another server's.
	for range 3 {
		if (s.changed || s.Outdated()) && !s.identify(ctx) {
			return false
		}
		if s.Server.Catalog() == nil && s.free() && !s.hidden() {
			s.Check(ctx, 0)
		}
		if !s.Outdated() {
			break
		}
	}
	return s.current()
}

// catalog returns the server's catalog, or why there is none.
func (s *session) catalog(ctx context.Context) (*catalog.Catalog, error) {
	if s.resolveTransaction(ctx); s.free() {
		s.refresh(ctx)
	}
	if s.Server != nil {
		if c := s.Server.Catalog(); c != nil {
			return c.Catalog, nil
		}
	}
	return nil, errors.Join(errors.New("freshsql: the database's catalog cannot be read now"), ctx.Err())
}

// free reports whether the cache may use the connection for its own questions,
// and whether a read on it sees what any other would.
func (s *session) free() bool {
	return s.streams == 0 && s.tx.state == idle && !s.Identity.ManualCommit && !s.primed && !s.locked
}

// shrink lets go of a buffer that a long statement has grown.
func (s *session) shrink() {
	if int64(cap(s.buf)) > max(4<<10, s.cache.config.Size>>10) {
		s.buf = nil
	}
}

func (s *session) close() error {
	if s.closed {
		return nil
	}
	s.closed = true
	defer func() {
		s.endTransaction()
		s.cache.histories.keep(s)
		if len(s.unannounced) > 0 {
			s.announceLate(context.Background())
		}
		if s.Server != nil {
			s.monitor.Leave(s.Server)
		}
		if s.pooled {
			s.cache.spare.count(-1)
		}
	}()
	return s.Real.Close()
}
