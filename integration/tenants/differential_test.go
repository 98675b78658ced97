package tenants

import (
	"context"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/freshsql/freshsql"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/rig"
	"github.com/freshsql/freshsql/internal/testdb"
)

var (
	// In these, # stands for a tenant.
	twinSteps = strings.Split(`begin|begin|begin|begin read only|begin isolation level repeatable read|commit|commit|commit|rollback|`+
		`commit and chain|savepoint s|savepoint s|rollback to s|rollback to s|release s|set transaction isolation level repeatable read|`+
		`set local app.tenant = #|set local app.tenant = #|select set_config('app.tenant', '#', true)|select become('#')|set app.tenant = #|`+
		`reset app.tenant|set local role tenant|set role tenant|set role tenant|select set_config('role', 'none', true)|reset role|`+
		`set local search_path = other|reset search_path|set search_path = other, public|set local work_mem = '#MB'|`+
		`select set_config(lower('APP.TENANT'), '#', false)|select 1 / 0|insert into scratch values (#)`, "|")
	twinReads = []string{
		"select id, v from t order by id", "select id, v from t order by id", "select id from public.mine order by id",
		"select count(*) from public.scratch", "select current_user, current_setting('app.tenant', true) from public.u",
	}
)

// TestTenantsAgainstTheBareDriver takes pairs of connections, one cached and one bare,
// through the same random switches, transactions and requests.
func TestTenantsAgainstTheBareDriver(t *testing.T) {
	for i, params := range watches {
		testdb.Each(t, func(t *testing.T, target testdb.Target) {
			target = seeded(t, target, params, append(secured,
				"create table scratch (n int); grant all on scratch to tenant",
				"create view mine as select id from t where id::text = current_setting('app.tenant', true); grant select on mine to tenant",
				"create function become(text) returns text language sql as $$select set_config('app.tenant', $1, true)$$",
				"create schema other; create table other.t as select 7 id, 7 v; grant usage on schema other to tenant; grant select on other.t to tenant")...)
			r := rig.Open(t, target, params, nil)
			if params == "cache_watch=triggers" {
				r.Check(r.Cache.InstallTriggers(t.Context(), "scratch", "other.t"))
			}
			seed := rand.Uint64()
			random := rand.New(rand.NewPCG(seed, 0))
			twins := []*twin{{cached: r.Pin(r.App), bare: r.Pin(r.Out)}, {cached: r.Pin(r.App), bare: r.Pin(r.Out)}}
			hits := map[bool]int{} // by whether they were in a transaction
			for range 1000 {
				w := twins[random.IntN(len(twins))]
				if random.IntN(40) == 0 {
					r.Exec([]*sql.DB{r.App, r.Out}[random.IntN(2)], "update public.t set v = v + 1")
				}
				before := r.Cache.Stats().Hits
				if w.step(t, seed, random); r.Cache.Stats().Hits > before {
					hits[w.inside]++
				}
			}
			require(t, hits[true] > 3 && hits[false] > 3, "too few hits to show anything: %v", hits)
		}, []string{"pgx", "pq"}[i])
	}
}

type twin struct {
	cached, bare *sql.Conn
	log          []string
	// failed is set if the last statement did, and inside if a transaction may be open.
	failed, inside bool
}

func (w *twin) step(t *testing.T, seed uint64, random *rand.Rand) {
	t.Helper()
	ctx, text := context.Background(), twinReads[random.IntN(len(twinReads))]
	switch n := random.IntN(10); {
	case w.failed && n < 8:
		text = []string{"rollback to s", "rollback"}[n%2]
	case n < 4:
		text = strings.ReplaceAll(twinSteps[random.IntN(len(twinSteps))], "#", fmt.Sprint(1+random.IntN(2)))
	case n < 6:
		ctx = freshsql.Request(ctx)
	}
	w.log = append(w.log, text)
	send := func(conn *sql.Conn) string {
		result, err := testdb.Render(conn.QueryContext(ctx, text))
		if w.failed = err != nil; w.failed {
			return "error " + dialect.SQLState(err)
		}
		return result
	}
	if got, want := send(w.cached), send(w.bare); got != want {
		t.Fatalf("seed %d:\n%s\n got %s\nwant %s", seed, strings.Join(w.log[max(0, len(w.log)-30):], "\n"), got, want)
	}
	w.inside = strings.HasPrefix(text, "begin") || w.inside && text != "commit" && text != "rollback"
}
