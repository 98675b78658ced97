package bench

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/jackc/pgx/v5/stdlib"

	"github.com/freshsql/freshsql"
)

const itemUpdate = "update item set qty = qty + 1 where id = 1"

// A shortcut answers the section's two statements from memory, so that a million
// misses take seconds and no round trip hides the cache's work. The catalog is real.
type shortcut struct {
	driver.Connector
	answer *ready
}

type shortcutConn struct {
	*stdlib.Conn
	answer *ready
}

func (s shortcut) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := s.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return shortcutConn{conn.(*stdlib.Conn), s.answer}, nil
}

func (c shortcutConn) QueryContext(ctx context.Context, text string, args []driver.NamedValue) (driver.Rows, error) {
	if text == itemQuery {
		return c.answer.QueryContext(ctx, text, args)
	}
	return c.Conn.QueryContext(ctx, text, args)
}

func (c shortcutConn) ExecContext(ctx context.Context, text string, args []driver.NamedValue) (driver.Result, error) {
	if text == itemUpdate {
		return driver.RowsAffected(1), nil
	}
	return c.Conn.ExecContext(ctx, text, args)
}

func invalidation(r *run) {
	update, entries := request{text: itemUpdate}, []int{1000, r.entries}
	var writes, refills []*lane
	var firsts []time.Duration
	for _, n := range entries {
		c := r.filled(n)
		read := reader(c, itemRange(0, 1), 1)
		r.requireHit(c, read)
		hits, start := c.hits(), time.Now()
		check(r, c.write(update))
		firsts = append(firsts, time.Since(start))
		if check(r, read()); c.hits() != hits {
			r.Fatal("the write invalidated nothing")
		}
		writes = append(writes, solo(count(n), func() error { return c.write(update) }))
		refills = append(refills, solo(count(n), func() error { return errors.Join(c.write(update), read()) }))
	}
	runtime.GC() // of what filling left behind
	race(r, r.race, shortBurst, writes...)
	race(r, r.race, shortBurst, refills...)
	var rows []string
	for i, l := range writes {
		rows = append(rows, fmt.Sprintf("%s | %s | %s | %s", l.name, duration(firsts[i]), duration(l.perCall()), duration(refills[i].perCall())))
	}
	r.table("Entries | The first write, timed once | A write | A write and the next miss", rows)
	against := " at " + count(r.entries) + " entries against 1,000"
	r.atMost(1.25, writes[0].speedOver(writes[1]), "A write"+against)
	r.atMost(1.25, refills[0].speedOver(refills[1]), "A write and the next miss"+against)
}

// filled returns a cache that holds the given number of valid results of item.
func (r *run) filled(entries int) *contender {
	pgx, err := stdlib.GetDefaultDriver().(driver.DriverContext).OpenConnector(r.db.DSN)
	check(r, err)
	connector, err := freshsql.NewConnector(shortcut{pgx, newReady(r.rowsOf(itemRange(0, 1)))},
		freshsql.Config{Dialect: "postgres", TrustDriver: true, Watch: []string{"self"}, Size: 1 << 30})
	check(r, err)
	c := r.caching("freshsql", r.keep(sql.OpenDB(connector)))
	check(r, c.write(request{text: itemUpdate})) // plans it
	for i := range entries {
		check(r, reader(c, itemRange(i, 1), 1)())
	}
	if held := c.cache.Stats().Entries; held != int64(entries) {
		r.Fatalf("the cache holds %d entries, want %d", held, entries)
	}
	return c
}
