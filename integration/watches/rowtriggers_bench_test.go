package watches

import (
	"context"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/freshsql/freshsql"
	"github.com/freshsql/freshsql/internal/testdb"
	"github.com/freshsql/freshsql/internal/tuning"
)

// A stand is a PostgreSQL database with a cached and a bare pool.
type stand struct {
	app, out *sql.DB
	cache    *freshsql.Cache
}

func eachStand(b *testing.B, server *testdb.Server, body func(b *testing.B, s stand)) {
	for _, name := range []string{"pq", "pgx"} {
		b.Run(name, func(b *testing.B) {
			target := server.NewDatabase(b, name)
			app, err := sql.Open("freshsql", target.With("cache_watch=triggers"))
			must(b, err)
			defer app.Close()
			cache, err := freshsql.From(app)
			must(b, err)
			body(b, stand{app, target.Open(b), cache})
		})
	}
}

var must = testdb.Check

// versus times f in turn with a baseline, so that both bear the same noise, and reports medians.
// Each call of either follows one of before, which is not timed.
func versus(b *testing.B, name string, before, baseline, f func()) {
	timed := func(f func()) time.Duration {
		before()
		start := time.Now()
		f()
		return time.Since(start)
	}
	b.Run(name, func(b *testing.B) {
		var base, own []time.Duration
		for b.Loop() {
			base, own = append(base, timed(baseline)), append(own, timed(f))
		}
		median := func(all []time.Duration) float64 { return float64(slices.Sorted(slices.Values(all))[len(all)/2]) }
		b.ReportMetric(median(own), "ns/op")
		b.ReportMetric(median(base), "baseline-ns/op")
		b.ReportMetric(median(own)/median(base), "x-baseline")
	})
}

// BenchmarkRowTriggerWrite has for its baseline the same write to a table without
// triggers. The table has ten columns and two indexes.
func BenchmarkRowTriggerWrite(b *testing.B) {
	for _, fsync := range []string{"fsync=off", "fsync=on"} {
		b.Run(fsync, func(b *testing.B) {
			eachStand(b, testdb.StartPostgres(b, fsync), func(b *testing.B, s stand) {
				const values = "g, mod(g, 100), 0, 'title ' || g, 'body', true, 1.5, now(), now(), '{}'"
				for _, table := range []string{"bare", "t"} {
					testdb.Exec(b, s.out, "create table "+table+` (id bigint primary key, owner bigint, views int, title text, body text,
						open bool, price numeric, created timestamptz, updated timestamptz, extra jsonb)`, "create index on "+table+" (owner)",
						"insert into "+table+" select "+values+" from generate_series(1, 100000) g", "analyze "+table)
				}
				must(b, s.cache.InstallTriggers(b.Context(), "t"))
				compare := func(name, statement string, argument func() int) {
					write := func(table string) func() {
						text := fmt.Sprintf(statement, table)
						return func() {
							_, err := s.out.Exec(text, argument())
							must(b, err)
						}
					}
					versus(b, name, func() {}, write("bare"), write("t"))
				}
				last := 100000
				take := func(n int) func() int { return func() int { last += n; return last } }
				compare("update-1", "update %s set views = views + 1 where id = $1", func() int { return 1 + rand.IntN(100000) })
				compare("insert-1", "insert into %s select "+values+" from (select $1::int) s (g)", take(1))
				compare("update-100000", "update %s set views = views + 1 where id <= $1", func() int { return 100000 })
				compare("insert-100000", "insert into %s select "+values+" from generate_series($1::int - 99999, $1) g", take(100000))
			})
		})
	}
}

// BenchmarkRowTriggerQuestion compares a whole hit with "select 1": on a quiet server,
// and just after a commit to another table with triggers.
func BenchmarkRowTriggerQuestion(b *testing.B) {
	defer tuning.NoAccounts.Store(tuning.NoAccounts.Swap(true)) // its query is too cheap to be worth a question
	eachStand(b, testdb.StartPostgres(b), func(b *testing.B, s stand) {
		testdb.Exec(b, s.out, "create table t as select 1 v", "create table u (id int primary key, w int)", "insert into u values (1, 0)")
		read := func(db *sql.DB, query string) func() {
			return func() { must(b, db.QueryRow(query).Scan(new(int))) }
		}
		measure := func(name string) {
			must(b, s.cache.InstallTriggers(b.Context(), "*"))
			for start := s.cache.Stats().Hits; s.cache.Stats().Hits == start; {
				read(s.app, sumT)()
			}
			before := s.cache.Stats()
			versus(b, name+"/quiet", func() {}, read(s.out, "select 1"), read(s.app, sumT))
			versus(b, name+"/written", func() { testdb.Exec(b, s.out, "update u set w = w + 1") }, read(s.out, "select 1"), read(s.app, sumT))
			if after := s.cache.Stats(); after.Misses > before.Misses || after.Bypasses > before.Bypasses {
				b.Errorf("not all were hits: %v %v", after.MissesByReason, after.BypassesByReason)
			}
		}
		measure("2-tables")
		testdb.Exec(b, s.out, "do $$ begin for i in 3..1000 loop execute format('create table t%s (id int primary key, v int)', i); commit; end loop; end $$")
		measure("1000-tables")
		// The log is never larger than with every ring full, however many writes there were.
		// Ten million would fill them all, and leave dead rows if autovacuum fell behind.
		testdb.Exec(b, s.out, `insert into freshsql_triggers.freshsql_changes
			select tgrelid, slot, 3 + slot % 500, 3 + slot % 500, 0, 'i', '[["1"]]' from pg_trigger, generate_series(0, 1023) slot
			where tgname = 'freshsql_count' on conflict do nothing`,
			"update freshsql_triggers.freshsql_changes set xact = xact - 1 where slot < 256")
		measure("full-log")
	})
}

// BenchmarkQuietTableBesideWriters reports the hits on a table that nobody writes, while
// 16 writers change another, use savepoints and sometimes fail.
func BenchmarkQuietTableBesideWriters(b *testing.B) {
	eachStand(b, testdb.StartPostgres(b), func(b *testing.B, s stand) {
		testdb.Exec(b, s.out, "create table t as select g v from generate_series(1, 10000) g",
			"create table u (id int primary key, w int)", "insert into u select g, 0 from generate_series(0, 15) g")
		must(b, s.cache.InstallTriggers(b.Context(), "*"))
		ctx, stop := context.WithCancel(b.Context())
		var writers sync.WaitGroup
		defer writers.Wait()
		defer stop()
		for id := range 16 {
			conn, err := s.out.Conn(ctx)
			must(b, err)
			write := fmt.Sprintf("update u set w = w + 1 where id = %d; ", id)
			writers.Go(func() {
				defer conn.Close()
				for ctx.Err() == nil {
					end := []string{"release a; commit", "rollback to a; commit", "commit", "select 1 / 0"}[rand.IntN(4)]
					if _, err := conn.ExecContext(b.Context(), "begin; "+write+"savepoint a; "+write+end); err != nil {
						_, _ = conn.ExecContext(b.Context(), "rollback")
					}
				}
			})
		}
		before := s.cache.Stats().Hits
		for b.Loop() {
			must(b, s.app.QueryRow(sumT).Scan(new(int)))
		}
		b.ReportMetric(100*float64(s.cache.Stats().Hits-before)/float64(b.N), "%hits")
	})
}
