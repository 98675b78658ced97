package freshsql

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/freshsql/freshsql/invalidate"
	"github.com/freshsql/freshsql/parser"
)

// learnSchema is called before a write, and reports whether that must be planned
// again. Without a catalog each write would invalidate all that the other servers
// hold, and with an old one it would not tell them what a new trigger wrote.
func (s *session) learnSchema(ctx context.Context, p *plan) bool {
	switch {
	case !p.change.Any() || p.change.DDL || s.Server == nil || s.Server.Private || s.dialect() == parser.Generic:
		return false
	case s.Server.Catalog() != nil && (p.change.All || p.session || !s.monitor.Self):
		return false
	}
	if _, cleared := s.Suspicion(); cleared {
		return false
	}
	return s.checkSchema(ctx, !p.diagnostic)
}

// checkSchema compares the catalog with the database, on another connection unless
// this one is free and may be used.
func (s *session) checkSchema(ctx context.Context, usable bool) bool {
	check := func(ctx context.Context, on *session) bool {
		if !on.refresh(ctx) {
			return false
		}
		on.InFleet(ctx, invalidate.Now()) // the first answer raises suspicion
		at, _ := on.Suspicion()
		return on.Check(ctx, at)
	}
	if usable && s.free() && !s.hidden() {
		check(ctx, s)
	} else if t, server := s.cache.shared, s.Server; int64(invalidate.Now()) >= t.asideAt.Load() {
		done := make(chan struct{})
		t.asideAt.Store(int64(invalidate.Now() + time.Second))
		s.cache.spare.run(ctx, func(l *invalidate.Link) bool { return l.Server == server }, func(ctx context.Context, l *invalidate.Link) {
			defer close(done)
			if l != nil && check(ctx, s.cache.spare.session) {
				t.asideAt.Store(0)
			}
		})
		s.Allowance.Wait(ctx, done, 5*time.Second)
	}
	_, cleared := s.Suspicion()
	return cleared
}

// shareWrites is called once writes have been released, or left to linger. Raising
// their marks may have brought the first news of another server's DDL.
func (s *session) shareWrites(ctx context.Context, w *invalidate.Writes, lingers bool) {
	fleet := s.cache.shared.fleet
	if lingers {
		fleet.SendWrites(w)
	}
	if !s.monitor.Self || w.All() || s.Server == nil || s.Server.Private {
		return
	}
	// A question would change what MySQL says of the last statement.
	_, cleared := s.Suspicion()
	if !cleared && !s.checkSchema(ctx, s.dialect() != parser.MySQL && !s.closed && !lingers) || w.Outdated() {
		fleet.SendAll()
	}
}

// sharePurges tells the other servers of the purges so far, or adds to failure why not.
func (c *Cache) sharePurges(ctx context.Context, failure *error) {
	if c.shared == nil {
		return
	}
	var err error
	if !c.shared.fleet.Located() {
		err = c.withSession(ctx, func(*session) error { return nil })
	}
	if err == nil {
		err = c.shared.fleet.Send()
	}
	if err != nil {
		*failure = errors.Join(*failure, fmt.Errorf("freshsql: purged here, but other servers have not been told yet: %w", err))
	}
}
