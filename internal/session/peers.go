package session

import (
	"context"
	"time"

	"github.com/freshsql/freshsql/internal/clock"
	"github.com/freshsql/freshsql/internal/plan"
	"github.com/freshsql/freshsql/invalidate"
)

// Other processes hear of a write by its tables, so it must be planned under a current
// catalog. Without one, each write would drop all that they hold. With an old one, it
// would not tell them what a new trigger wrote.

func (s *Session) hasPeers() bool {
	return s.source.Counters.Peers != nil && s.Conn.Server != nil && !s.Conn.Server.Private
}

func (s *Session) schemaCleared() bool {
	return s.Conn.Server.SchemaChecked(s.source.Counters.Suspected())
}

// checkSchemaForPeers is called before a statement, and reports whether that must be planned again.
func (s *Session) checkSchemaForPeers(ctx context.Context, p *plan.Plan) bool {
	switch {
	case !s.hasPeers() || !p.Change.Any() || p.Change.DDL || s.traits.Mute:
		return false
	case s.Conn.Catalog() != nil && (p.Change.All || p.Session || !s.monitor.Self):
		return false
	}
	return !s.schemaCleared() && s.clearSchema(ctx, !p.Diagnostic)
}

// tellPeers is called once writes have been released, or left uncertain. Reporting
// them may have brought the first news of another process's DDL.
func (s *Session) tellPeers(ctx context.Context, w *invalidate.Writes, uncertain bool) {
	peers := s.source.Counters.Peers
	if peers == nil {
		return
	}
	tell := func(r invalidate.Report) {
		peers.Note(r)
		_ = peers.Send(s.Conn.Allowance.HalfOfRest()) // it is kept, and Stats shows the failure
	}
	if s.Conn.Server == nil && !peers.Located() { // identifying any connection shows where reports go
		located := s.source.spare.run(ctx, func(*Session) bool { return true }, func(context.Context, *Session) { _ = peers.Send(clock.Allowance{}) })
		s.Conn.Allowance.HalfOfRest().Wait(ctx, located, spareConnect)
	}
	if uncertain {
		tell(w.Report())
	}
	if !s.monitor.Self || w.All() || !s.hasPeers() {
		return
	}
	if !s.schemaCleared() && !s.clearSchema(ctx, !s.traits.Diagnostics && !s.closed && !uncertain) || w.Outdated() {
		tell(invalidate.Report{All: true})
	}
}

// clearSchema compares the catalog with the database, on the spare connection unless
// this one may be used.
func (s *Session) clearSchema(ctx context.Context, usable bool) bool {
	source, server := s.source, s.Conn.Server
	check := func(ctx context.Context, on *Session) bool {
		if !on.Refresh(ctx) {
			return false
		}
		on.Conn.Sync(ctx, on.monitor.Purging(), invalidate.BeforeHit, clock.Now()) // the first answer raises suspicion
		return on.Conn.CheckSchema(ctx, source.Counters.Suspected())
	}
	if usable && s.CanHit() {
		check(ctx, s)
	} else if clock.Now() >= source.clearAt.Load() {
		source.clearAt.Raise(clock.Now() + time.Second)
		done := source.spare.run(ctx, func(spare *Session) bool { return spare.Conn.Server == server }, func(ctx context.Context, spare *Session) {
			if spare != nil && check(ctx, spare) {
				source.clearAt.Reset()
			}
		})
		s.Conn.Allowance.Wait(ctx, done, spareConnect)
	}
	return s.schemaCleared()
}
