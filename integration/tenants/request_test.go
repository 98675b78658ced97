package tenants

import (
	"net/url"
	"testing"
	"time"

	"github.com/freshsql/freshsql"
	"github.com/freshsql/freshsql/internal/rig"
	"github.com/freshsql/freshsql/internal/testdb"
	_ "github.com/freshsql/freshsql/redis"
)

const lookup = "select v from t where id = 1 and v > $1"

// page makes five lookups, and returns how many hit.
func page(r *rig.Rig, db rig.Querier, from int) (hits int) {
	r.T.Helper()
	for n := range 5 {
		if r.Agree(db, r.Out, lookup, -from-n) {
			hits++
		}
	}
	return hits
}

// unhurried takes what a busy machine adds to a test out of a request's second.
func unhurried(t *testing.T, body func(*testing.T, testdb.Target)) {
	t.Helper()
	target := testdb.PGX(t)
	rig.Bubble(t, func(t *testing.T) { body(t, target) })
}

func TestRequestSharesOneCheck(t *testing.T) {
	for _, params := range []string{"cache_watch=database", "cache_watch=triggers", "cache_max_staleness=1h"} {
		t.Run(params, func(t *testing.T) {
			unhurried(t, func(t *testing.T, target testdb.Target) {
				r, stage := rig.OpenStaged(t, seeded(t, target, params), params)
				request := func() under { return under{freshsql.Request(t.Context()), r.App} }
				page(r, request(), 0)
				page(r, request(), 0)
				one := trips(stage, func() { require(t, r.Agree(request(), r.Out, lookup, 0), "no hit") })
				five := trips(stage, func() { require(t, page(r, request(), 0) == 5, "not all hit") })
				require(t, one > 0 && five == one, "one hit took %d round trips, and five took %d", one, five)
				misses := trips(stage, func() { page(r, request(), 10) })
				require(t, misses == 5, "five misses took %d round trips", misses)

				r.Exec(r.Out, "update t set v = 11")
				marked := request()
				page(r, marked, 0)
				r.Exec(r.App, "update t set v = 12")
				page(r, marked, 0)
			})
		})
	}
}

// seeded makes the tables, with triggers if the parameters ask for that watch.
func seeded(t *testing.T, target testdb.Target, params string, statements ...string) testdb.Target {
	t.Helper()
	if r := rig.New(t, target, "", statements...); params == "cache_watch=triggers" {
		r.Check(r.Cache.InstallTriggers(t.Context(), "t", "u"))
	}
	return target
}

func TestRequestLapses(t *testing.T) {
	r := rig.New(t, testdb.SQLite(t), "")
	r.Warm(sumT)
	request := under{freshsql.Request(t.Context()), r.App}
	r.Agree(request, r.Out, sumT)
	r.Exec(r.Out, "update t set v = 11")
	rig.Skip(time.Second)
	r.Agree(request, r.Out, sumT)
}

func TestLapsedRequestStillSeesEarlierWrites(t *testing.T) {
	r := rig.New(t, testdb.SQLite(t), "cache_max_staleness=1h")
	r.Warm(sumT)
	r.Exec(r.Out, "update t set v = 11")
	request := under{freshsql.Request(t.Context()), r.App}
	rig.Skip(2 * time.Second)
	r.Agree(request, r.Out, sumT)
}

func TestRequestUnderAnAdvisoryLock(t *testing.T) {
	r := rig.New(t, testdb.Postgres(t), "")
	r.Warm(sumT)
	conn := r.Pin(r.App)
	request := under{freshsql.Request(t.Context()), conn}
	r.Agree(request, r.Out, sumT)
	r.Exec(r.Out, "update t set v = 11")
	r.Exec(conn, "select pg_advisory_lock(7)")
	r.Agree(request, r.Out, sumT)
}

func TestRequestSeesAnotherServersWrite(t *testing.T) {
	params := "cache_watch=self&cache_max_staleness=1h&cache_redis=" + url.QueryEscape(testdb.StartRedis(t, testdb.RedisOptions{}).URL()+"?timeout=5s")
	a := rig.New(t, testdb.PGX(t), params)
	b := rig.Open(t, a.Target, params, nil)
	a.Warm(sumT)
	b.Warm(sumT)
	b.Exec(b.App, "update t set v = 11")
	a.Agree(under{freshsql.Request(t.Context()), a.App}, a.Out, sumT)
}
