package sessions

import (
	"context"
	"database/sql/driver"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/freshsql/freshsql"
	"github.com/freshsql/freshsql/internal/rig"
	"github.com/freshsql/freshsql/internal/testdb"
)

func TestFillAfterOwnDDLIsNotWasted(t *testing.T) {
	r := rig.New(t, testdb.Postgres(t), "")
	r.Warm(sumT)
	r.Exec(r.App, "create table more (n int)")
	r.Miss(sumT)
	r.Hit(sumT)
}

func TestTenantChosenByAResetHook(t *testing.T) {
	target := testdb.PGX(t)
	rig.New(t, target, "", "create schema annex", "create table annex.t as select 77 as v")
	config, err := pgx.ParseConfig(target.DSN)
	if err != nil {
		t.Fatal(err)
	}
	var schema string
	choose := func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, "select set_config('search_path', $1, false)", schema)
		return err
	}
	r := rig.Open(t, target, "cache_watch=self", func(driver.Connector, *freshsql.Config) driver.Connector {
		return stdlib.GetConnector(*config, stdlib.OptionAfterConnect(choose), stdlib.OptionResetSession(choose))
	})
	for range 2 {
		for _, schema = range []string{"public", "annex"} {
			bare := r.Pin(r.Out)
			r.Exec(bare, "set search_path = "+schema)
			r.Agree(r.App, bare, sumT)
			if !r.Agree(r.App, bare, sumT) {
				t.Errorf("no hit in %s", schema)
			}
		}
	}
}

func TestPgxWithoutAHookIsIdentifiedOnce(t *testing.T) {
	target := testdb.PGX(t)
	byDSN := rig.New(t, target, "")
	config, err := pgx.ParseConfig(target.DSN)
	byDSN.Check(err)
	byConnector := rig.Open(t, target, "", func(driver.Connector, *freshsql.Config) driver.Connector { return stdlib.GetConnector(*config) })
	for _, r := range []*rig.Rig{byDSN, byConnector} {
		identified := func() int64 { watches := r.Cache.Stats().Watches; return watches[len(watches)-1].Questions }
		r.Warm(sumT)
		before := identified()
		if r.Hit(sumT); identified() != before {
			t.Error("a hit read the identity again")
		}
	}
}

func TestPooledConnectionKeepsItsParsedStatements(t *testing.T) {
	target := testdb.PGX(t)
	pool, err := pgxpool.New(t.Context(), target.DSN+"&pool_max_conns=1")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(pool.Close)
	rig.New(t, target, "")
	r := rig.Open(t, target, "", func(driver.Connector, *freshsql.Config) driver.Connector { return stdlib.GetPoolConnector(pool) })
	r.App.SetMaxIdleConns(0)
	const query, move = "select ('2020-01-01'::timestamptz at time zone 'UTC')::text from u", "set timezone = 'Asia/Tokyo'"
	r.Read(r.App, query)
	r.Exec(r.App, move)
	r.Read(r.App, query) // as it was parsed in the old zone
	pool.Reset()
	bare := r.Pin(r.Out)
	r.Exec(r.App, move)
	r.Exec(bare, move)
	r.Agree(r.App, bare, query)
}
