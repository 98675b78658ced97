// Package session follows what one connection is and does: its identity, its
// transaction and its unreported writes. It also opens connections, and keeps the
// cache's spare one.
package session

import (
	"cmp"
	"context"
	"database/sql/driver"
	"time"

	"github.com/freshsql/freshsql/internal/clock"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/plan"
	"github.com/freshsql/freshsql/invalidate"
)

// A Session is what the cache knows of one connection. database/sql calls a
// connection from one goroutine at a time, so nothing here is locked.
type Session struct {
	// Serial tells it from the cache's other sessions.
	Serial uint64
	// Conn is the connection, with its identity, server and watches.
	Conn invalidate.Conn
	// Deferred, if it is set, runs once when the transaction is over.
	Deferred interface {
		Run(context.Context, *Session)
	}
	// Location is the shared tier's name for the server, under the identity of that time.
	Location struct {
		Identified clock.Time
		Name       string
	}

	source  *Source
	monitor *invalidate.Monitor
	traits  *dialect.Traits

	identity  identityState
	named     namedState
	switching switching
	reading   reading
	parsed    parseHistory
	answers   answers
	tx        transaction
	// openResults counts the driver's result sets that are still open.
	openResults int
	// wroteBesideRows is set if one was open at the latest write.
	wroteBesideRows bool
	// lastHit is the latest statement, if it was a hit and the next may ask about it.
	lastHit plan.Call

	// connecting is how long it took to open.
	connecting time.Duration
	// pooled is set if the connection is the application's, and trusted if its driver
	// takes nothing from a call's context.
	pooled, trusted, closed bool
	scratch                 []byte
}

// Monitor returns that of the session's kind of database.
func (s *Session) Monitor() *invalidate.Monitor { return s.monitor }

// Traits returns those of the session's database.
func (s *Session) Traits() *dialect.Traits { return s.traits }

// CanAsk reports whether the cache may send a query of its own on the connection.
func (s *Session) CanAsk() bool {
	return s.openResults == 0 && s.tx.isIdle() && !s.Conn.Identity.ManualCommit
}

// CanHit reports whether a read here sees what any other of its identity would.
func (s *Session) CanHit() bool { return s.CanAsk() && !s.hasUntrackedState() }

// Begin starts a call.
func (s *Session) Begin(ctx context.Context, start clock.Time) {
	s.EndRaw()
	if s.monitor == s.source.undetected && s.source.Monitor() != nil {
		s.use(s.source.Monitor())
	}
	s.allow(ctx, start, 0)
	s.Conn.Since, s.Conn.DB.InTransaction, s.Conn.Probe = 0, false, nil
	s.settle()
	if !s.trusted || s.Conn.Identity.Borrowed {
		s.identity.changedUnseen, s.identity.namedUnseen = true, true
	}
}

func (s *Session) allow(ctx context.Context, start clock.Time, cost time.Duration) {
	if s.Conn.Allowance = (clock.Allowance{}); !s.Conn.Own {
		s.Conn.Allowance = clock.AllowanceOf(ctx, start, cost)
	}
}

// Briefly calls ask, which takes a round trip or two, and reports whether the caller had the time.
func (s *Session) Briefly(ctx context.Context, ask func(context.Context)) bool {
	if ctx.Err() != nil {
		return false
	}
	if cost := s.questionCost(); cost > s.Conn.Allowance.Left() && !s.traits.Embedded {
		s.source.measureQuestions(ctx, cost)
		return false
	}
	ctx, done := clock.Outlive(ctx)
	defer done()
	start := clock.Now()
	ask(ctx)
	s.Conn.Spent += clock.Now() - start
	return true
}

func (s *Session) questionCost() time.Duration {
	return cmp.Or(time.Duration(s.source.questionCost.Load()), s.connecting)
}

// Valid asks the driver whether the connection can be used again.
func (s *Session) Valid() bool {
	validator, ok := s.Conn.DB.Real.(driver.Validator)
	return !ok || validator.IsValid()
}

// Close closes the connection. It may be called again.
func (s *Session) Close() error {
	if s.closed {
		return nil
	}
	s.closed, s.Conn.Allowance = true, clock.Allowance{}
	defer func() {
		// Its writes were rolled back, but a write that fails still refreshes its tables.
		if s.tx.writes.Any() {
			s.tx.writes.Hold()
			s.release(context.Background(), invalidate.Outcome{}, false)
		}
		s.source.keepHistory(s)
		s.runDeferred(context.Background())
		if s.Conn.Server != nil {
			s.monitor.Leave(s.Conn.Server)
		}
		if s.pooled {
			s.source.spare.count(-1)
		}
	}()
	return s.Conn.DB.Real.Close()
}

func (s *Session) runDeferred(ctx context.Context) {
	if deferred := s.Deferred; deferred != nil {
		s.Deferred = nil
		deferred.Run(ctx, s)
	}
}
