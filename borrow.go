package freshsql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/freshsql/freshsql/parser"
)

type borrowKey struct{}

var errForeignPool = errors.New(`open it with sql.Open("freshsql", dsn) or NewConnector`)

// withSession lends a connection for the cache's own work. It is a new one, since
// the pool may have none to spare, unless only the pool's own see the database.
func (c *Cache) withSession(ctx context.Context, use func(*session) error) error {
	pool := c.pool.Load()
	own, err := c.open(ctx, true)
	if err != nil {
		return borrowInstead(ctx, pool, use, err)
	}
	if s := own; pool == nil || s.dialect() != parser.SQLite || s.Server != nil && !s.Server.Private {
		return errors.Join(use(s), own.close())
	}
	if err := own.close(); err != nil {
		return err
	}
	return borrowSoon(ctx, pool, use)
}

// borrowInstead is for a server or role whose last connections the pool holds. It
// returns refusal unless the pool lends one that is as good as new.
func borrowInstead(ctx context.Context, pool *sql.DB, use func(*session) error, refusal error) error {
	if pool == nil || pool.Stats().OpenConnections == 0 {
		return refusal
	}
	err := refusal
	_ = borrowSoon(ctx, pool, func(s *session) error { // refusal is the cause of any failure
		if s.free() && s.refresh(ctx) && s.free() && !s.hidden() {
			err = use(s)
		}
		return nil
	})
	return err
}

// borrowSoon waits only briefly, since the caller itself may hold the pool's only connection.
func borrowSoon(ctx context.Context, pool *sql.DB, use func(*session) error) error {
	waiting, giveUp := context.WithCancel(ctx)
	defer giveUp()
	timer := time.AfterFunc(time.Second, giveUp)
	defer timer.Stop()
	err := borrow(waiting, pool, func(s *session) error {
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
func borrow(ctx context.Context, pool *sql.DB, use func(*session) error) error {
	useErr := errForeignPool
	rows, err := pool.QueryContext(context.WithValue(Bypass(ctx), borrowKey{}, func(s *session) { useErr = use(s) }), "select 1")
	if err != nil {
		return err
	}
	return errors.Join(useErr, rows.Close())
}

// cacheBehind finds the cache of a pool whose driver is some wrapper's.
func cacheBehind(pool *sql.DB) (cache *Cache, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	err = borrow(ctx, pool, func(s *session) error {
		cache = s.cache
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("freshsql: this database uses %T, and no cache was found behind that: %w", pool.Driver(), err)
	}
	return cache, nil
}

// noRows is the result of borrow's query.
type noRows struct{}

func (noRows) Columns() []string         { return nil }
func (noRows) Close() error              { return nil }
func (noRows) Next([]driver.Value) error { return io.EOF }
