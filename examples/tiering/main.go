// Command tiering shows that one report over last year pushes this week's
// dashboards out of a plain cache, and not out of a tiered one.
package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"log"
	"os"

	_ "modernc.org/sqlite"

	"github.com/freshsql/freshsql"
)

// Sales up to recent are from yesterday, and the rest from last year.
const recent, total = 100, 2100

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer) error {
	return errors.Join(
		show(ctx, out, "cache_tiering=off"),
		show(ctx, out, "cache_tiering.sale=column:sold"),
	)
}

func show(ctx context.Context, out io.Writer, setting string) error {
	db, err := sql.Open("freshsql", ":memory:?cache_driver=sqlite&cache_size=4MiB&"+setting)
	if err != nil {
		return err
	}
	defer db.Close()
	db.SetMaxOpenConns(1) // each connection to :memory: has a database of its own
	cache, err := freshsql.From(db)
	if err != nil {
		return err
	}
	if _, err := db.ExecContext(ctx, fmt.Sprintf(`
		create table sale (id integer primary key, sold datetime, receipt blob);
		with recursive n(id) as (select 1 union all select id + 1 from n where id < %d)
		insert into sale select id, datetime('now', iif(id <= %d, '-1 day', '-1 year')), zeroblob(10000) from n`,
		total, recent)); err != nil {
		return err
	}

	// The dashboards, then a report five times the size of the cache, then the dashboards again.
	if err := readSales(ctx, db, total); err != nil {
		return err
	}
	before := cache.Stats()
	if err := readSales(ctx, db, recent); err != nil {
		return err
	}
	_, err = fmt.Fprintf(out, "%s: %d of %d recent results survived (%d hot entries, %d cold)\n",
		setting, cache.Stats().Hits-before.Hits, recent, before.HotEntries, before.ColdEntries)
	return err
}

func readSales(ctx context.Context, db *sql.DB, last int) error {
	for id := 1; id <= last; id++ {
		var sold, receipt any
		if err := db.QueryRowContext(ctx, "select sold, receipt from sale where id = ?", id).Scan(&sold, &receipt); err != nil {
			return err
		}
	}
	return nil
}
