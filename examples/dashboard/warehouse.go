package main

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	_ "github.com/lib/pq"
	_ "modernc.org/sqlite"

	_ "github.com/freshsql/freshsql"
)

// A warehouse is one database, reached with and without the cache.
type warehouse struct {
	bare, cached *sql.DB
	place        string
	remove       func() error
}

// openWarehouse makes an empty warehouse in PostgreSQL, or in SQLite if there is no DSN.
func openWarehouse(ctx context.Context, dsn string) (w *warehouse, err error) {
	driver := "postgres"
	if dsn = strings.TrimSpace(dsn); dsn == "" {
		driver = "sqlite"
		w, dsn, err = inSQLite()
	} else {
		w, dsn, err = inPostgres(ctx, dsn)
	}
	if err != nil {
		return nil, err
	}
	if w.bare, err = sql.Open(driver, dsn); err != nil {
		return nil, errors.Join(err, w.remove())
	}
	// This line is all that an application changes.
	if w.cached, err = sql.Open("freshsql", dsn); err != nil {
		return nil, errors.Join(err, w.bare.Close(), w.remove())
	}
	return w, nil
}

func (w *warehouse) close() error { return errors.Join(w.cached.Close(), w.bare.Close(), w.remove()) }

func inSQLite() (w *warehouse, dsn string, err error) {
	dir, err := os.MkdirTemp("", "freshsql-dashboard-")
	if err != nil {
		return nil, "", err
	}
	file := url.URL{Path: filepath.ToSlash(filepath.Join(dir, "sales.db"))}
	dsn = "file:" + file.EscapedPath() + "?_pragma=busy_timeout(5000)&_pragma=journal_mode(wal)"
	return &warehouse{place: "a temporary SQLite file", remove: func() error { return os.RemoveAll(dir) }}, dsn, nil
}

// inPostgres makes a schema, and returns a DSN that searches no other.
func inPostgres(ctx context.Context, given string) (w *warehouse, dsn string, err error) {
	schema := "dashboard_demo_" + strings.ToLower(rand.Text()[:10])
	dsn = given + " search_path=" + schema
	if strings.Contains(given, "://") {
		address, err := url.Parse(given)
		if err != nil || !strings.HasPrefix(address.Scheme, "postgres") {
			return nil, "", errors.New("-dsn: want a URL such as postgres://user:password@localhost/database")
		}
		query := address.Query()
		query.Set("search_path", schema)
		address.RawQuery = query.Encode()
		dsn = address.String()
	}
	admin, err := sql.Open("freshsql", dsn) // its errors show no password
	if err != nil {
		return nil, "", err
	}
	if _, err := admin.ExecContext(ctx, "create schema "+schema); err != nil {
		return nil, "", errors.Join(err, admin.Close())
	}
	w = &warehouse{place: "the temporary PostgreSQL schema " + schema, remove: func() error {
		_, err := admin.Exec("drop schema " + schema + " cascade")
		return errors.Join(err, admin.Close())
	}}
	// A pooler may drop the setting, and the tables would then land among the user's.
	var current sql.NullString
	if err := admin.QueryRowContext(ctx, "select current_schema()").Scan(&current); err != nil || current.String != schema {
		return nil, "", errors.Join(errors.New("-dsn: the server did not take the search_path"), err, w.remove())
	}
	return w, dsn, nil
}

// upTo is a table n of the numbers i from 1.
func upTo(last int) string {
	return fmt.Sprintf("with recursive n(i) as (select cast(1 as bigint) union all select i + 1 from n where i < %d) ", last)
}

func (w *warehouse) generate(ctx context.Context, sales int) error {
	for _, statement := range []string{
		"create table region (id int primary key, name text not null)",
		"create table product (id int primary key, category text not null, price int not null)",
		"create table sale (month int not null, region_id int not null, product_id int not null, customer_id int not null, quantity int not null, sold bigint)",
		"insert into region values (1, 'Africa'), (2, 'Americas'), (3, 'Asia'), (4, 'Europe')",
		upTo(200) + `insert into product
			select i, case i % 4 when 0 then 'Books' when 1 then 'Games' when 2 then 'Garden' else 'Music' end, 5 + i * 37 % 90 from n`,
		upTo(sales) + `insert into sale
			select 1 + i * 7919 % 1009 % 12, 1 + i * 31 % 97 % 11 % 4, 1 + i * 613 % 2003 % 200, i * 389 % 5003, 1 + i % 7 % 5,
				` + fmt.Sprintf("%d - i %% 360 * %d from n", time.Now().Add(-day/2).UnixMicro(), day.Microseconds()),
		"create index sale_sold on sale (sold)",
		"analyze sale",
	} {
		if _, err := w.bare.ExecContext(ctx, statement); err != nil {
			return fmt.Errorf("generating the warehouse: %w", err)
		}
	}
	return nil
}

// load adds sales in Europe as a load job would: the cache is not told.
func (w *warehouse) load(ctx context.Context, sales int) error {
	_, err := w.bare.ExecContext(ctx, upTo(sales)+"insert into sale select 12, 4, 1 + i % 200, i % 5003, 2, cast($1 as bigint) from n", time.Now().UnixMicro())
	return err
}
