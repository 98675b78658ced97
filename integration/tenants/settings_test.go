package tenants

import (
	"net/url"
	"testing"

	"github.com/freshsql/freshsql"
	"github.com/freshsql/freshsql/internal/rig"
	"github.com/freshsql/freshsql/internal/testdb"
)

func TestScopeStandsInOnlyForComputedNames(t *testing.T) {
	type name string
	r := rig.New(t, testdb.PGX(t), "")
	conn, bare := r.Pin(r.App), r.Pin(r.Out)
	scoped := under{freshsql.Scope(t.Context(), "acme"), conn}
	for _, statement := range []string{"begin", "set transaction read only", "commit", "do $$ begin set app.user_id = 1; end $$", "do $$ begin set app.user_id = 2; end $$"} {
		r.Exec(conn, statement)
		r.Exec(bare, statement)
		for range 3 {
			r.Agree(scoped, bare, "select current_setting('transaction_read_only') from u")
			r.Agree(scoped, bare, "select current_setting($1, true) from u", name("app.user_id"))
		}
	}
}

func TestTenantsWhoseNamesAreNotUTF8(t *testing.T) {
	r := rig.New(t, testdb.PGX(t), "")
	conn, bare := r.Pin(r.App), r.Pin(r.Out)
	for _, statement := range []string{"set client_encoding = latin1", "set app.tenant = 'Jos\xe9'", "set app.tenant = 'Jos\xe8'"} {
		r.Exec(conn, statement)
		r.Exec(bare, statement)
		for range 3 {
			r.Agree(conn, bare, "select md5(current_setting('app.tenant', true)) from u")
		}
	}
}

func TestSettingThatAFunctionShows(t *testing.T) {
	r := rig.New(t, testdb.PGX(t), "", "create function shown() returns text language plpgsql as $$ declare v text; begin show app.tenant into v; return v; end $$")
	conn, bare := r.Pin(r.App), r.Pin(r.Out)
	for _, statement := range []string{"do $$ begin set app.tenant = 1; end $$", "do $$ begin set app.tenant = 2; end $$"} {
		r.Exec(conn, statement)
		r.Exec(bare, statement)
		for range 3 {
			r.Agree(conn, bare, "select shown() from u")
		}
	}
}

// pgx goes on using the name of a prepared statement that the server has dropped.
func TestTransactionAfterStatementsWereDropped(t *testing.T) {
	for _, drop := range []string{"deallocate all", "discard all"} {
		t.Run(drop, func(t *testing.T) {
			r := rig.New(t, testdb.PGX(t), "")
			r.App.SetMaxOpenConns(1)
			transaction := func(query string) (hit bool) {
				tx := begin(r, r.App)
				for range 4 {
					hit = r.Agree(tx, r.Out, query)
				}
				r.Check(tx.Commit())
				return hit
			}
			require(t, transaction(sumT), "no hit")
			r.Exec(r.App, drop)
			r.Until("transactions hit again", func() bool { return transaction(sumU) })
		})
	}
}

func TestRequestSeesItsOwnWriteDespiteRedis(t *testing.T) {
	redis := "&cache_redis=" + url.QueryEscape(testdb.StartRedis(t, testdb.RedisOptions{}).URL()+"?timeout=5s")
	for _, watch := range watches {
		r := rig.Open(t, seeded(t, testdb.PGX(t), watch), watch+redis, nil)
		r.Warm(sumT)
		for range 5 {
			request := under{freshsql.Request(t.Context()), r.App}
			r.Agree(request, r.Out, sumT)
			r.Exec(r.App, "update t set v = v + 1")
			r.Agree(request, r.Out, sumT)
		}
	}
}
