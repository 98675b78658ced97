package bench

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/freshsql/freshsql"
	"github.com/freshsql/freshsql/integration/soak/proxy"
	"github.com/freshsql/freshsql/internal/testdb"
)

// besideBare runs work on bare pgx and through the cache in turns, so that both meet the
// same noise. It reports how many times faster the cache is, and its share of hits.
func besideBare(b *testing.B, target testdb.Target, work func(db *sql.DB, turn int) error) {
	cached, err := sql.Open("freshsql", target.With(""))
	check(b, err)
	defer cached.Close()
	cache, err := freshsql.From(cached)
	check(b, err)
	pools, turn := [2]*sql.DB{target.Open(b), cached}, 0
	var took [2]time.Duration
	both := func() {
		for i, db := range pools {
			start := time.Now()
			check(b, work(db, turn))
			took[i] += time.Since(start)
		}
		turn++
	}
	for range 2 * tenants {
		both()
	}
	before := cache.Stats()
	for took = [2]time.Duration{}; b.Loop(); {
		both()
	}
	after := cache.Stats()
	hits := float64(after.Hits - before.Hits)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(took[0].Microseconds())/float64(b.N), "bare-µs")
	b.ReportMetric(float64(took[1].Microseconds())/float64(b.N), "cached-µs")
	b.ReportMetric(float64(took[0])/float64(took[1]), "times-faster")
	b.ReportMetric(100*hits/(hits+float64(after.Misses+after.Bypasses-before.Misses-before.Bypasses)), "%hits")
}

const tenants = 20

// overEachNetwork runs body on loopback, and through a proxy that adds 1 ms to a round trip.
func overEachNetwork(b *testing.B, body func(b *testing.B, target testdb.Target)) {
	near := testdb.PGX(b)
	testdb.Exec(b, near.Open(b), `create table card (id int primary key, tenant int, title text);
		insert into card select n, n / 100, md5(n::text) from generate_series(0, 1999) n; analyze card;
		do $$ begin create role tenant; exception when duplicate_object then end $$;
		alter table card enable row level security; grant select on card to tenant;
		create policy own on card using (tenant = current_setting('app.tenant')::int)`)
	for n := range tenants {
		testdb.Exec(b, near.Open(b), fmt.Sprintf("create schema s%d; create table s%[1]d.card (like card including all); "+
			"insert into s%[1]d.card select * from card where tenant = %[1]d", n))
	}
	link, err := proxy.Start(near.Server.Addr)
	check(b, err)
	defer func() { check(b, link.Close()) }()
	link.Lag(time.Millisecond)
	far := near
	far.DSN = strings.Replace(near.DSN, near.Server.Addr, link.Addr(), 1)
	b.Run("loopback", func(b *testing.B) { body(b, near) })
	b.Run("1ms", func(b *testing.B) { body(b, far) })
}

type rowQuerier interface {
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// lookUp reads so many of a tenant's cards, each by a statement of its own.
func lookUp(ctx context.Context, db rowQuerier, tenant, cards int) error {
	for n := range cards {
		var title string
		if err := db.QueryRowContext(ctx, cardQueries[n], 100*tenant+n).Scan(&title); err != nil {
			return err
		}
	}
	return nil
}

var cardQueries = func() (queries [20]string) {
	for n := range queries {
		queries[n] = fmt.Sprintf("select title as title_%c from card where id = $1", 'a'+n)
	}
	return queries
}()

func BenchmarkPageOfTwentyLookups(b *testing.B) {
	overEachNetwork(b, func(b *testing.B, target testdb.Target) {
		besideBare(b, target, func(db *sql.DB, _ int) error { return lookUp(freshsql.Request(ctx), db, 0, 20) })
	})
}

func BenchmarkTenantsTransaction(b *testing.B) {
	overEachNetwork(b, func(b *testing.B, target testdb.Target) {
		besideBare(b, target, func(db *sql.DB, turn int) error {
			tx, err := db.Begin()
			if err != nil {
				return err
			}
			_, err = tx.Exec("select set_config('app.tenant', $1, true), set_config('role', 'tenant', true)", fmt.Sprint(turn%tenants))
			if err == nil {
				err = lookUp(ctx, tx, turn%tenants, 3)
			}
			return errors.Join(err, tx.Commit())
		})
	})
}

func BenchmarkSwitchOfSearchPath(b *testing.B) {
	overEachNetwork(b, func(b *testing.B, target testdb.Target) {
		besideBare(b, target, func(db *sql.DB, turn int) error {
			request := freshsql.Request(ctx)
			conn, err := db.Conn(request)
			if err != nil {
				return err
			}
			_, err = conn.ExecContext(request, fmt.Sprint("set search_path = s", turn%tenants))
			if err == nil {
				err = lookUp(request, conn, turn%tenants, 3)
			}
			return errors.Join(err, conn.Close())
		})
	})
}
