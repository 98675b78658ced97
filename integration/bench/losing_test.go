package bench

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/freshsql/freshsql/internal/testdb"
)

// losing times programs in which checking a result costs about as much as it saves, or
// more. The cache should step aside in them.
func losing(r *run) {
	const lookUp = "select qty from item where id = $1"
	read := func(db interface {
		QueryRowContext(context.Context, string, ...any) *sql.Row
	}, n int) error {
		return db.QueryRowContext(ctx, lookUp, n%10+1).Scan(new(int))
	}
	reads := func(db, _ *sql.DB, n int) error { return read(db, n) }
	var rows []string
	for _, c := range []struct {
		name, params string
		setUp        func(admin *sql.DB)
		call         func(db, outside *sql.DB, n int) error
	}{
		{"A lookup by key under `etl`", "cache_watch=etl", func(admin *sql.DB) {
			testdb.Exec(r, admin, "create table etl_timestamp as select now() etl_timestamp")
		}, reads},
		{"The same under `events`", "cache_watch=events", func(admin *sql.DB) {
			testdb.Exec(r, admin, eventTable)
		}, reads},
		{"5,000 tables, and an outside write to every 20 reads", "", func(admin *sql.DB) {
			for batch := range r.entries / 200_000 {
				testdb.Exec(r, admin, fmt.Sprintf(`do $$begin for i in 1..1000 loop
					execute format('create table many_%d_%%s (a int, b int default 1)', i); end loop; end$$`, batch))
			}
		}, func(db, outside *sql.DB, n int) error {
			if n%21 == 0 {
				_, err := outside.Exec("insert into log values (1)")
				return err
			}
			return read(db, n)
		}},
		{"Each request sets its tenant's `search_path`", "", func(*sql.DB) {}, func(db, _ *sql.DB, n int) error {
			conn, err := db.Conn(ctx)
			if err != nil {
				return err
			}
			_, err = conn.ExecContext(ctx, fmt.Sprintf("set search_path = tenant%d, public", n%5))
			return errors.Join(err, read(conn, n), conn.Close())
		}},
		{"Each request opens a connection", "", func(*sql.DB) {}, func(db, _ *sql.DB, n int) error {
			db.SetMaxIdleConns(0)
			return read(db, n)
		}},
	} {
		target := r.db.Server.NewDatabase(r, "pgx")
		outside := r.open(target.Driver, target.DSN).DB
		testdb.Exec(r, outside, fmt.Sprintf(itemTable, 10), "alter table item add primary key (id)", "create table log (n int)")
		c.setUp(outside)
		laneOf := func(name string, db pool) *lane {
			n := 0
			return solo(name, func() error { n++; return c.call(db.DB, outside, n) })
		}
		fresh := r.fresh(c.name, target, c.params)
		bare, cached := laneOf("bare", r.open(target.Driver, target.DSN)), laneOf(c.name, fresh.store.(pool))
		for n := 0; fresh.hits() == 0; n++ {
			if check(r, cached.callers[0]()); n == 100 {
				r.Fatalf("%s: the cache never began to work: %v", c.name, fresh.cache.Stats().MissesByReason)
			}
		}
		rehearse(r, r.race, cached)
		race(r, 6*r.race, min(crowdBurst/2, r.race), bare, cached)
		rows = append(rows, fmt.Sprintf("%s | %.2f×", c.name, mean(cached.rates)/mean(bare.rates)))
	}
	r.table("Program | Speed against bare pgx", rows)
}

// mean counts the trials between pauses, which a median would hide.
func mean(values []float64) (sum float64) {
	for _, v := range values {
		sum += v / float64(len(values))
	}
	return sum
}

// spared times the first hit after a thousand writes to other rows of its table.
func spared(r *run) {
	target := r.db.Server.NewDatabase(r, "pgx")
	bare := r.open(target.Driver, target.DSN)
	testdb.Exec(r, bare, fmt.Sprintf(itemTable, 2000), "alter table item add primary key (id)")
	c := r.fresh("self", target, "cache_watch=self")
	var hits, trips []time.Duration
	timed := func(into *[]time.Duration, call func() error) {
		start := time.Now()
		check(r, call())
		*into = append(*into, time.Since(start))
	}
	const results = 20
	for range r.rounds {
		for id := range results {
			check(r, reader(c, itemRange(id, 1), 1)())
		}
		for id := range 1000 {
			check(r, c.write(request{text: "update item set qty = qty + 1 where id = $1", args: []any{1000 + id}}))
		}
		before := c.hits()
		for id := range results {
			timed(&hits, reader(c, itemRange(id, 1), 1))
			timed(&trips, func() error { return bare.QueryRow("select 1").Scan(new(int)) })
		}
		if n := c.hits() - before; n != results {
			r.Fatalf("%d of %d results were spared", n, results)
		}
	}
	r.table("Call | Median time", []string{
		"The first hit after a thousand writes to other rows | " + duration(quantile(hits, 0.5)),
		"`select 1` on bare pgx | " + duration(quantile(trips, 0.5)),
	})
}
