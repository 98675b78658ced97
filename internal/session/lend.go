package session

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/freshsql/freshsql/internal/clock"
	"github.com/freshsql/freshsql/internal/dialect"
)

var errForeignPool = errors.New(`open it with sql.Open("freshsql", dsn) or NewConnector`)

// Lend calls use with a session, for work that the user has asked of the cache. It is
// a new one, since the pool may have none to spare, unless only the pool's own see the database.
func (src *Source) Lend(ctx context.Context, use func(*Session) error) error {
	if s, ok := ctx.Value(keptKey{}).(*Session); ok {
		return use(s)
	}
	pool := src.Pool.Load()
	s, err := src.open(ctx, true)
	if err != nil {
		return borrowInstead(ctx, pool, use, err)
	}
	if pool == nil || !s.traits.Embedded || s.Conn.Server != nil && !s.Conn.Server.Private {
		return errors.Join(use(s), s.Close())
	}
	if err := s.Close(); err != nil {
		return err
	}
	return borrowSoon(ctx, pool, use)
}

type keptKey struct{}

// Keep calls use with the session of one of a pool's connections, and with a context
// under which Lend lends that one. It spares a long run of work a connection for each step.
func Keep(ctx context.Context, pool *sql.DB, use func(context.Context, *Session) error) error {
	return borrow(ctx, pool, func(s *Session) error { return use(context.WithValue(ctx, keptKey{}, s), s) })
}

// LendCommitting lends a session whose statements commit, even where the DSN turns
// autocommit off. Such a connection is never the pool's.
func (src *Source) LendCommitting(ctx context.Context, use func(*Session) error) error {
	return src.Lend(ctx, func(s *Session) error {
		if err := s.commitEach(ctx); err != nil {
			return fmt.Errorf("freshsql: %w", err)
		}
		return use(s)
	})
}

func (s *Session) commitEach(ctx context.Context) error {
	if !s.Conn.Identity.ManualCommit {
		return nil
	}
	if err := s.monitor.Dialect.(dialect.Autocommitter).CommitEach(ctx, s.Conn.DB); err != nil {
		return err
	}
	return s.readIdentity(ctx)
}

// borrowInstead is for a server or role whose last connections the pool holds. It
// returns refusal unless the pool lends one that is as good as new.
func borrowInstead(ctx context.Context, pool *sql.DB, use func(*Session) error, refusal error) error {
	if pool == nil || pool.Stats().OpenConnections == 0 {
		return refusal
	}
	err := refusal
	_ = borrowSoon(ctx, pool, func(s *Session) error { // refusal is the cause of any failure
		if s.CanAsk() && s.Refresh(ctx) && s.CanHit() {
			err = use(s)
		}
		return nil
	})
	return err
}

// borrowSoon waits only briefly, since the caller itself may hold the pool's only connection.
func borrowSoon(ctx context.Context, pool *sql.DB, use func(*Session) error) error {
	waiting, giveUp := context.WithCancel(ctx)
	defer giveUp()
	timer := time.AfterFunc(time.Second, giveUp)
	defer timer.Stop()
	err := borrow(waiting, pool, func(s *Session) error {
		timer.Stop()
		return use(s)
	})
	if errors.Is(err, context.Canceled) && ctx.Err() == nil {
		return errors.New("freshsql: only the pool's own connections see this database, and all are in use")
	}
	return err
}

// borrow calls use with the session of one of a pool's connections. It goes by a
// query's context, which a tracer on top hands down, whereas Conn.Raw stops at the
// tracer's own connection. The query reaches only a database that is not cached.
func borrow(ctx context.Context, pool *sql.DB, use func(*Session) error) error {
	useErr := errForeignPool
	rows, err := pool.QueryContext(Options{Borrow: func(s *Session) {
		s.Conn.Own, s.Conn.Allowance = true, clock.Allowance{}
		defer func() { s.Conn.Own = false }()
		useErr = use(s)
	}}.With(ctx), "select 1")
	if err != nil {
		return err
	}
	return errors.Join(useErr, rows.Close())
}

// OwnerBehind returns the cache of a pool whose driver is some wrapper's.
func OwnerBehind(pool *sql.DB) (owner io.Closer, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	err = borrow(ctx, pool, func(s *Session) error {
		owner = s.source.Owner
		return nil
	})
	return owner, err
}
