package soak

import (
	"context"
	"database/sql"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"

	"github.com/freshsql/freshsql"
	"github.com/freshsql/freshsql/internal/testdb"
)

func TestDifferential(t *testing.T) {
	for _, s := range setups(0) {
		t.Run(s.String(), s.differential)
	}
}

// differential compares the cache with the bare driver over generated cases.
func (s setup) differential(t *testing.T) {
	target, hits := databases[s.driver](t), totals.hits.Load()
	rapid.Check(t, func(rt *rapid.T) {
		// One seed then gives each setup another case.
		for range slices.Index(setups(0), s) {
			rapid.Bool().Draw(rt, "salt")
		}
		c := newComparison(rt, s, emptied(t, target))
		rt.Repeat(map[string]func(*rapid.T){
			"write inside": c.step(c.writeInside), "write outside": c.step(c.writeOutside),
			"transaction": c.step(c.transaction), "DDL": c.step(c.changeSchema),
			"setting": c.step(c.changeSetting), "purge": c.step(func() { c.purge(c.table()) }),
		})
		// The second pass can hit even if no step came before.
		c.compareAll()
		c.compareAll()
	})
	if totals.hits.Load() == hits {
		t.Error("nothing was a hit")
	}
}

// emptied is quicker than a new database for each case.
func emptied(t *testing.T, target testdb.Target) testdb.Target {
	t.Helper()
	if target.Engine == "sqlite" {
		target.DSN = strings.Replace(target.DSN, filepath.Base(target.Database), fmt.Sprint(ids.Add(1), ".db"), 1)
	}
	db, err := sql.Open(target.Driver, target.DSN)
	must(t, err)
	defer db.Close()
	testdb.Exec(t, db, map[string][]string{
		"postgres": {"drop schema if exists public, other, freshsql_triggers cascade", "create schema public"},
		"mysql":    {"drop database " + target.Database, "create database " + target.Database},
		"sqlite":   {"select 1"},
	}[target.Engine]...)
	return target
}

// A pair is a cached connection, and a bare one that is given the same settings.
type pair struct {
	cached, bare *sql.Conn
	// shadowed is set once each has a temporary view, which DDL would change in one alone.
	shadowed bool
}

// A comparison is one generated case.
type comparison struct {
	schema
	setup
	cache   *freshsql.Cache
	outside *sql.Conn
	pairs   [2]*pair
	queries []string
}

func newComparison(t *rapid.T, s setup, target testdb.Target) *comparison {
	c := &comparison{schema: schema{T: t, engine: target.Engine}, setup: s}
	bare, err := sql.Open(target.Driver, target.DSN)
	must(t, err)
	app, cache, err := s.open(target, freshsql.Config{}, new(atomic.Bool))
	must(t, err)
	t.Cleanup(func() {
		totals.hits.Add(cache.Stats().Hits)
		must(t, app.Close())
		must(t, bare.Close())
	})
	c.cache, c.outside = cache, c.pin(bare)
	for _, statement := range append(s.createSignal(), c.create()...) {
		must(t, c.run("outside", c.outside, statement))
	}
	if s.watch == "triggers" {
		must(t, cache.InstallTriggers(t.Context(), tables...))
	}
	for i := range c.pairs {
		c.pairs[i] = &pair{cached: c.pin(app), bare: c.pin(bare)}
	}
	c.queries = []string{sensitive[c.engine], c.read(), c.read(), c.read(), c.read()}
	c.compareAll()
	return c
}

func (c *comparison) pin(db *sql.DB) *sql.Conn {
	conn, err := db.Conn(context.Background())
	must(c.T, err)
	c.Cleanup(func() { _ = conn.Close() })
	return conn
}

// step leaves some actions without reads, so that changes also pile up unseen.
func (c *comparison) step(action func()) func(*rapid.T) {
	return func(*rapid.T) {
		if action(); c.number("skip the reads if 3", 3) < 3 {
			c.compareAll()
		}
	}
}

func (c *comparison) run(who string, db testdb.Execer, statement string) error {
	totals.operations.Add(1)
	_, err := db.ExecContext(c.Context(), statement)
	c.Logf("%s: %s (error: %v)", who, statement, err)
	return err
}

// try runs statements up to the first that the database refuses.
func (c *comparison) try(who string, db testdb.Execer, statements ...string) {
	for _, statement := range statements {
		if c.run(who, db, statement) != nil {
			return
		}
	}
}

func (c *comparison) session() (name string, p *pair) {
	i := c.number("session", len(c.pairs)-1)
	return fmt.Sprint("session ", i), c.pairs[i]
}

func (c *comparison) writeInside() {
	name, p := c.session()
	table := c.table()
	if c.number("through a view if 4", 4) == 4 {
		table = views[0]
	}
	if statement := c.write(table); c.maybe("as a query") {
		totals.operations.Add(1)
		_, err := testdb.Render(p.cached.QueryContext(c.Context(), statement))
		c.Logf("%s: as a query: %s (error: %v)", name, statement, err)
	} else {
		c.try(name, p.cached, statement)
	}
}

func (c *comparison) writeOutside() {
	table := c.table()
	c.try("outside", c.outside, c.write(table))
	c.try("outside", c.outside, c.signal(table)...)
	if c.watch == "self" {
		must(c.T, c.cache.PurgeTables(c.Context(), table))
	}
}

func (c *comparison) purge(table string) {
	name, p := c.session()
	switch c.one("purge", "tables", "call", "all") {
	case "tables":
		must(c.T, c.cache.PurgeTables(c.Context(), strings.ToUpper(table)))
	case "call":
		must(c.T, c.run(name, p.cached, "Call SAPurgeCacheByTable('', '', '', '"+table+"')"))
	default:
		must(c.T, c.cache.PurgeAll(c.Context()))
	}
}

func (c *comparison) changeSchema() {
	if name, p := c.session(); c.maybe("inside") && !p.shadowed {
		c.try(name, p.cached, c.change()...)
		return
	}
	c.try("outside", c.outside, c.change()...)
	if c.watch != "database" { // the others may take five seconds to see it
		must(c.T, c.cache.PurgeAll(c.Context()))
	}
}

func (c *comparison) changeSetting() {
	name, p := c.session()
	statement := c.one("setting", settings[c.engine]...)
	must(c.T, c.run(name, p.cached, statement))
	must(c.T, execAll(p.bare, statement))
	p.shadowed = p.shadowed || strings.Contains(statement, "temp view")
}

func (c *comparison) transaction() {
	i := c.number("session", 1)
	name, own, other := fmt.Sprint("session ", i), c.pairs[i], c.pairs[1-i]
	ending := c.one("ending", "commit", "rollback")
	var db interface {
		testdb.Execer
		querier
	} = own.cached
	end := func() error { return execAll(db, ending) }
	if c.maybe("through sql.Tx") {
		tx, err := own.cached.BeginTx(c.Context(), nil)
		must(c.T, err)
		db, end = tx, map[string]func() error{"commit": tx.Commit, "rollback": tx.Rollback}[ending]
	} else {
		must(c.T, c.run(name, db, "begin"))
	}
	defer func() { c.Logf("%s: %s (error: %v)", name, ending, end()) }()
	for range 1 + c.number("statements", 2) {
		c.try(name, db, "savepoint s", c.write(c.table()))
		if c.number("undo if 2", 2) == 2 {
			c.try(name, db, "rollback to savepoint s")
		}
		// No other connection sees what a transaction does.
		c.compare(name, db, bypassing{db})
		c.compare("the other session", other.cached, other.bare)
	}
}

type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

type bypassing struct{ querier }

func (b bypassing) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	return b.querier.QueryContext(freshsql.Bypass(ctx), query, args...)
}

func (c *comparison) compareAll() {
	for i, p := range c.pairs {
		c.compare(fmt.Sprint("session ", i), p.cached, p.bare)
	}
}

func (c *comparison) compare(who string, cached, bare querier) {
	for _, query := range c.queries {
		totals.operations.Add(1)
		totals.reads.Add(1)
		got, gotErr := answer(cached, query)
		want, wantErr := answer(bare, query)
		if got != want || (gotErr == nil) != (wantErr == nil) {
			c.Fatalf("%s: %s\ncached (error: %v):\n%s\nbare (error: %v):\n%s", who, query, gotErr, got, wantErr, want)
		}
	}
}

func answer(db querier, query string) (string, error) {
	var args []any
	if strings.ContainsAny(query, "?$") {
		args = []any{1}
	}
	result, err := testdb.Render(db.QueryContext(context.Background(), query, args...))
	// pgx fails once on each connection after a statement's columns have changed.
	if err != nil && strings.Contains(err.Error(), "cached plan must not change") {
		return testdb.Render(db.QueryContext(context.Background(), query, args...))
	}
	return result, err
}
