package tenants

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"net/url"
	"strconv"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/freshsql/freshsql"
	"github.com/freshsql/freshsql/internal/rig"
	"github.com/freshsql/freshsql/internal/testdb"
)

// secured gives each tenant one row of t.
var secured = []string{
	"do $$ begin create role tenant; exception when duplicate_object then end $$",
	"grant select on t, u to tenant",
	"alter table t enable row level security",
	"create policy own on t using (id::text = current_setting('app.tenant', true))",
}

func begin(r *rig.Rig, db *sql.DB, statements ...string) *sql.Tx {
	r.T.Helper()
	tx, err := db.BeginTx(context.Background(), nil)
	r.Check(err)
	r.T.Cleanup(func() { _ = tx.Rollback() })
	r.Exec(tx, statements...)
	return tx
}

// visit reads three times as a tenant, requires its own row, and returns how many reads hit.
func visit(r *rig.Rig, tenant int) (hits int) {
	r.T.Helper()
	tx := begin(r, r.App)
	_, err := tx.Exec("select set_config('app.tenant', $1, true), set_config('role', 'tenant', true)", strconv.Itoa(tenant))
	r.Check(err)
	before := r.Cache.Stats().Hits
	for range 3 {
		var id int
		r.Check(tx.QueryRow("select coalesce(sum(id), 0) from t").Scan(&id))
		require(r.T, id == tenant || tenant > 2 && id == 0, "tenant %d got row %d", tenant, id)
	}
	r.Check(tx.Commit())
	return int(r.Cache.Stats().Hits - before)
}

// watches are those under which a transaction hits.
var watches = []string{"cache_watch=database", "cache_watch=triggers"}

func TestTenantsTransactionTakesNoMoreRoundTrips(t *testing.T) {
	r, stage := rig.OpenStaged(t, seeded(t, testdb.PGX(t), "", secured...), "")
	r.App.SetMaxOpenConns(1)
	visit(r, 1)
	visit(r, 2)
	identities := stage.Count("pg_settings")
	for tenant := 1; tenant <= 2; tenant++ {
		n := trips(stage, func() { require(t, visit(r, tenant) == 3, "not all hit: %+v", r.Cache.Stats()) })
		require(t, n == 5, "a SET, three hits and a COMMIT took %d round trips", n)
	}
	require(t, visit(r, 3) == 2 && stage.Count("pg_settings") == identities, "a new tenant missed, or had the identity read anew")
}

func TestFailedQuestionLeavesTheTransactionAlone(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		r := rig.Open(t, seeded(t, target, watches[1]), watches[1], nil)
		r.Warm(sumT)
		tx := begin(r, r.App, "savepoint freshsql", "set local app.tenant = '1'")
		r.Agree(tx, r.Out, sumT)
		require(t, r.Agree(tx, r.Out, sumT), "no hit: %+v", r.Cache.Stats())
		r.Exec(r.Out, "alter schema freshsql_triggers rename to gone")
		r.Live(tx, sumT)
		var tenant string
		r.Check(tx.QueryRow("select current_setting('app.' || 'tenant')").Scan(&tenant))
		require(t, tenant == "1", "the transaction was rolled back")
	}, "postgres")
}

func TestSwitchingTenantsTakesNoMoreRoundTrips(t *testing.T) {
	target := seeded(t, testdb.PGX(t), "", secured...)
	r, stage := rig.OpenStaged(t, target, "")
	r.Exec(r.Out, "create schema other; create table other.t as select 7 id, 7 v; grant usage on schema other to tenant; grant select on other.t to tenant")
	conn, bare := r.Pin(r.App), r.Pin(r.Out)
	r.Agree(conn, bare, sumU)
	identities := stage.Count("pg_settings")
	for round := range 3 {
		for _, set := range []string{"set role tenant", "set app.tenant = 1", "select set_config('app.tenant', '2', false)", "set search_path = other", "reset search_path"} {
			r.Exec(bare, set)
			hit := false
			n := trips(stage, func() {
				r.Exec(conn, set)
				hit = r.Agree(conn, bare, sumT)
			})
			require(t, round < 2 || hit && n == 2, "%s and a read (hit: %t) took %d round trips", set, hit, n)
		}
	}
	require(t, stage.Count("pg_settings") == identities, "the identity was read anew")
}

func TestTransactionMakesItsOwnCheck(t *testing.T) {
	for _, params := range append([]string{"cache_watch=self"}, watches...) {
		t.Run(params, func(t *testing.T) {
			target := seeded(t, testdb.Postgres(t), params)
			if params != "cache_watch=self" {
				params += "&cache_max_staleness=1h"
			}
			r := rig.Open(t, target, params, nil)
			for _, ctx := range []context.Context{freshsql.Request(t.Context()), freshsql.MaxAge(t.Context(), time.Hour)} {
				tx := begin(r, r.App)
				for range 3 {
					r.Read(under{ctx, r.App}, sumT)
					r.Agree(under{ctx, tx}, r.Out, sumT)
					r.Exec(r.Out, "update t set v = v + 1")
				}
				r.Check(tx.Rollback())
			}
		})
	}
}

// The watches on load jobs send BEGIN, ROLLBACK or SET TRANSACTION.
func TestOtherWatchesAskNothingInATransaction(t *testing.T) {
	target := seeded(t, testdb.PGX(t), "")
	r := rig.Open(t, target, "cache_watch=database,etl&cache_etl_query="+url.QueryEscape("select max(w) from u"), nil)
	r.Warm(sumT)
	tx := begin(r, r.App, "set local app.tenant = '1'")
	r.Live(tx, sumT)
	var tenant string
	r.Check(tx.QueryRow("select current_setting('app.' || 'tenant')").Scan(&tenant))
	require(t, tenant == "1", "the transaction has ended")
}

func TestTransactionOptions(t *testing.T) {
	r, stage := rig.NewStaged(t, testdb.PGX(t), "")
	r.Warm(sumT)
	for level, hits := range map[sql.IsolationLevel]bool{sql.LevelReadCommitted: true, sql.LevelRepeatableRead: false, sql.LevelSerializable: false} {
		tx, err := r.App.BeginTx(t.Context(), &sql.TxOptions{Isolation: level, ReadOnly: true})
		r.Check(err)
		n := trips(stage, func() { require(t, r.Agree(tx, r.Out, sumT) == hits, "%v: want hit %t", level, hits) })
		require(t, hits || n == 1, "%v: a read took %d round trips", level, n)
		r.Check(tx.Rollback())
	}
}

// Nothing in the text shows this write, so only the server can tell.
func TestTransactionThatWroteUnseen(t *testing.T) {
	r := rig.New(t, testdb.Postgres(t), "cache_functions=sly", "create function sly(int) returns int language sql as 'update t set v = $1 returning 1'")
	r.Warm(sumT)
	tx := begin(r, r.App, "select sly(3), random()")
	r.Live(tx, sumT)
	r.Hit(sumT)
}

func TestClockStandsStillInATransaction(t *testing.T) {
	r := rig.New(t, testdb.Postgres(t), "", "create table span as select '2020-01-01'::text as until, now() + '1h' ends", "create index on span (ends)")
	for _, query := range []string{"select current_date from u", "select count(*) from span where ends > now()", "select until::date from span"} {
		for range 4 {
			r.Fresh(query)
		}
		tx := begin(r, r.App)
		r.Live(tx, query)
		r.Check(tx.Rollback())
	}
}

func TestTransactionWaitsForNoOtherMiss(t *testing.T) {
	redis := "cache_redis=" + url.QueryEscape(testdb.StartRedis(t, testdb.RedisOptions{}).URL()+"?timeout=5s&source=staged")
	leader, stage := rig.NewStaged(t, testdb.PGX(t), redis)
	other, _ := rig.OpenStaged(t, leader.Target, redis)
	leader.Warm(sumU)
	other.Warm(sumU)
	reached, release := stage.HoldAfter(sumT)
	defer release()
	wait := leader.ReadLater(sumT)
	<-reached
	for _, r := range []*rig.Rig{other, leader} {
		tx := begin(r, r.App)
		require(t, r.Agree(tx, r.Out, sumU), "no hit")
		done := make(chan error, 1)
		go func() { done <- rig.ErrorOf(testdb.Render(tx.Query(sumT))) }()
		select {
		case err := <-done:
			r.Check(err)
		case <-time.After(10 * time.Second):
			release()
			t.Fatal("it waited for the leader")
		}
	}
	release()
	wait()
}

func TestCatalogIsReadOutsideTheTransaction(t *testing.T) {
	r := rig.New(t, testdb.PGX(t), "", "create view x as select v from t")
	const query = "select sum(v) from x"
	tx := begin(r, r.App, "set local app.tenant = '1'")
	r.Agree(tx, r.Out, sumT)
	require(t, r.Agree(tx, r.Out, sumT), "no hit in a pool's first transaction")
	r.Exec(r.Out, "create or replace view x as select w v from u")
	for range 3 {
		r.Agree(tx, r.Out, query)
	}
	var tenant string
	r.Check(tx.QueryRow("select current_setting('app.' || 'tenant')").Scan(&tenant))
	require(t, tenant == "1", "the transaction has ended")
	r.Check(tx.Commit())
	r.Until("transactions hit again", func() bool {
		tx := begin(r, r.App)
		defer func() { r.Check(tx.Commit()) }()
		return r.Agree(tx, r.Out, query)
	})
}

func TestUntrustedDriverGetsNoHitInATransaction(t *testing.T) {
	target := seeded(t, testdb.PGX(t), "")
	type hidden struct{ *rig.Stage }
	_, stage := rig.OpenStaged(t, target, "")
	r := rig.Open(t, target, "", func(driver.Connector, *freshsql.Config) driver.Connector { return hidden{stage} })
	r.Warm(sumT)
	r.Live(begin(r, r.App), sumT)
}

// The scope may name less than the hook sets: an organisation, say, but not its user.
func TestTenantChosenByAHook(t *testing.T) {
	type key struct{}
	target := seeded(t, testdb.PGX(t), "", secured...)
	config, err := pgx.ParseConfig(target.DSN)
	require(t, err == nil, "%v", err)
	hook := func(ctx context.Context, conn *pgx.Conn) error {
		return rig.ErrorOf(conn.Exec(ctx, "select set_config('app.tenant', $1, false), set_config('role', 'tenant', false)", fmt.Sprint(ctx.Value(key{}))))
	}
	r := rig.Open(t, target, "", func(driver.Connector, *freshsql.Config) driver.Connector {
		return stdlib.GetConnector(*config, stdlib.OptionAfterConnect(hook), stdlib.OptionResetSession(hook))
	})
	for _, scope := range []string{"", "acme"} {
		before := r.Cache.Stats().Hits
		for i := range 8 {
			var id int
			ctx := freshsql.Scope(context.WithValue(t.Context(), key{}, 1+i%2), scope)
			r.Check(r.App.QueryRowContext(ctx, "select id from t").Scan(&id))
			require(t, id == 1+i%2, "under scope %q, tenant %d got row %d", scope, 1+i%2, id)
		}
		require(t, r.Cache.Stats().Hits > before, "no hit under scope %q", scope)
	}
}

// Only a superuser may read this setting.
func TestSettingThatTheRoleMayNotRead(t *testing.T) {
	const query = "select secret() from u"
	r := rig.New(t, testdb.PGX(t), "", append(secured,
		"create function secret() returns text security definer language sql as $$select current_setting('data_directory')$$")...)
	tx := begin(r, r.App, "set local role tenant")
	for range 3 {
		r.Agree(tx, r.Out, query)
		r.Agree(tx, r.Out, sumU)
	}
	require(t, r.Agree(tx, r.Out, sumU), "no hit")
}

func TestTenantsBehindAPooler(t *testing.T) {
	pooler := testdb.StartPooler(t, seeded(t, testdb.Postgres(t), "", secured...))
	for _, name := range []string{"pq", "pgx"} {
		r := rig.Open(t, pooler.Target(name), "", nil)
		for _, tx := range []*sql.Tx{begin(r, r.Out, "select 1"), begin(r, r.Out, "select 1")} {
			r.Check(tx.Commit()) // the pooler now has two server connections to take in turn
		}
		r.Until("both tenants hit", func() bool { return visit(r, 1)+visit(r, 2) == 6 })
	}
}

func TestTransactionOnAServerConnectionThatAnotherClientChanged(t *testing.T) {
	const third = "select (1 / 3::float8)::text from u"
	r := rig.Open(t, testdb.StartPooler(t, seeded(t, testdb.Postgres(t), "")).Target("pgx"), "", nil)
	r.Warm(sumU)
	r.Exec(r.Out, "set extra_float_digits = -5")
	tx := begin(r, r.App)
	for range 3 {
		r.Read(tx, third)
	}
	r.Check(tx.Commit())
	for _, tx := range []*sql.Tx{begin(r, r.Out, "reset all"), begin(r, r.Out, "reset all"), begin(r, r.Out, "reset all")} {
		r.Check(tx.Commit())
	}
	r.Fresh(third)
}

func TestTenantsOnAStandby(t *testing.T) {
	primary := seeded(t, testdb.PGX(t), "", secured...)
	r := rig.Open(t, testdb.StartStandby(t, primary.Server).Target("pgx", primary.Database), "", nil)
	r.Until("both tenants hit", func() bool { return visit(r, 1)+visit(r, 2) == 6 })
	tx := begin(r, r.App)
	r.Agree(tx, r.Out, sumU)
	testdb.Exec(t, primary.Open(t), "update u set w = 1")
	r.Until("the standby has the write", func() bool {
		var w int
		r.Check(r.Out.QueryRow(sumU).Scan(&w))
		return w == 1
	})
	r.Agree(tx, r.Out, sumU)
}
