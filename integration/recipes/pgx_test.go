package recipes

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/freshsql/freshsql"
	"github.com/freshsql/freshsql/internal/testdb"
)

func TestPgxConnector(t *testing.T) {
	for _, mode := range []string{"cache_statement", "cache_describe", "describe_exec", "exec", "simple_protocol"} {
		t.Run(mode, func(t *testing.T) {
			target := testdb.PGX(t)
			createShop(t, target)
			config, err := pgx.ParseConfig(target.DSN + "&default_query_exec_mode=" + mode)
			check(t, err)
			withPgxReads(connectorApp(t, stdlib.GetConnector(*config))).run(t, pgxWrites(t.Context()))
		})
	}
}

func TestPgxPoolConnector(t *testing.T) {
	for name, idle := range map[string]int{"keeping connections": 4, "returning each connection": 0} {
		t.Run(name, func(t *testing.T) {
			target := testdb.PGX(t)
			createShop(t, target)
			pool, err := pgxpool.New(t.Context(), target.DSN+"&pool_max_conns=10")
			check(t, err)
			t.Cleanup(pool.Close)
			a := withPgxReads(connectorApp(t, stdlib.GetPoolConnector(pool)))
			a.db.SetMaxOpenConns(4)
			a.db.SetMaxIdleConns(idle)
			direct := func(*sql.DB) error { return errOf(pool.Exec(t.Context(), "delete from books where id = 1")) }
			a.run(t, append(pgxWrites(t.Context()), write[*sql.DB]{name: "on the pool itself", dropsAll: true, run: direct}))
		})
	}
}

func withPgxReads(a app[*sql.DB]) app[*sql.DB] {
	a.reads = map[string]read[*sql.DB]{
		"slice": func(db *sql.DB) (any, error) {
			return testdb.Render(db.Query("select * from books where author_id = any($1) order by id", []int32{1, 2}))
		},
		"named": func(db *sql.DB) (any, error) {
			return testdb.Render(db.Query("select * from authors where id = @id", pgx.NamedArgs{"id": 1}))
		},
	}
	a.other = rendered("select code from countries order by 1")
	return a
}

func pgxWrites(ctx context.Context) []write[*sql.DB] {
	return []write[*sql.DB]{
		{name: "named", run: func(db *sql.DB) error {
			return errOf(db.Exec("update authors set bio = @bio where id = @id", pgx.NamedArgs{"id": 1, "bio": "novelist"}))
		}},
		{name: "copy", dropsAll: true, run: func(db *sql.DB) error {
			conn, err := db.Conn(ctx)
			if err != nil {
				return err
			}
			rows := pgx.CopyFromRows([][]any{{1, "Persuasion"}})
			err = conn.Raw(func(raw any) error {
				native := raw.(interface{ Unwrap() driver.Conn }).Unwrap().(*stdlib.Conn).Conn()
				_, err := native.CopyFrom(ctx, pgx.Identifier{"books"}, []string{"author_id", "title"}, rows)
				return err
			})
			return errors.Join(err, conn.Close())
		}},
	}
}

// restrictToTenant returns a user who sees the books of the author in app.tenant.
func restrictToTenant(t *testing.T, target testdb.Target) testdb.Target {
	t.Helper()
	user := "reader_" + target.Database
	testdb.Exec(t, target.Open(t),
		"create role "+user+" login",
		"grant all on authors, books, countries to "+user,
		"alter table books enable row level security",
		"create policy own on books using (author_id::text = current_setting('app.tenant', true))")
	return target.As(user)
}

type tenantKey struct{}

func withTenant(ctx context.Context, tenant string) context.Context {
	return freshsql.Scope(context.WithValue(ctx, tenantKey{}, tenant), tenant)
}

// tenantHooks returns a connector that puts the context's tenant in a setting.
func tenantHooks(t *testing.T, target testdb.Target, setting string) driver.Connector {
	t.Helper()
	config, err := pgx.ParseConfig(target.DSN)
	check(t, err)
	setTenant := func(ctx context.Context, conn *pgx.Conn) error {
		tenant, _ := ctx.Value(tenantKey{}).(string)
		_, err := conn.Exec(ctx, "select set_config($1, $2, false)", setting, tenant)
		return err
	}
	return stdlib.GetConnector(*config, stdlib.OptionAfterConnect(setTenant), stdlib.OptionResetSession(setTenant))
}

func TestPgxSchemaPerTenant(t *testing.T) {
	target := testdb.PGX(t)
	createShop(t, target)
	testdb.Exec(t, target.Open(t), "create schema annex", "create table annex.books as select * from books where id = 2")
	a := connectorApp(t, tenantHooks(t, target, "search_path"))
	runTenants(t, a, "public", "annex")
}

func TestPgxRowLevelSecurity(t *testing.T) {
	target := testdb.PGX(t)
	createShop(t, target)
	hooks := tenantHooks(t, restrictToTenant(t, target), "app.tenant")
	runTenants(t, connectorApp(t, hooks), "1", "2")
}

func runTenants(t *testing.T, a app[*sql.DB], first, second string) {
	t.Helper()
	as := func(tenant, query string) read[*sql.DB] {
		ctx := withTenant(t.Context(), tenant)
		return func(db *sql.DB) (any, error) { return testdb.Render(db.QueryContext(ctx, query)) }
	}
	rename := func(tenant string) func(*sql.DB) error {
		ctx := withTenant(t.Context(), tenant)
		return func(db *sql.DB) error { return errOf(db.ExecContext(ctx, "update books set title = title || '!'")) }
	}
	const titles = "select title from books order by id"
	a.reads = map[string]read[*sql.DB]{"first": as(first, titles), "second": as(second, titles)}
	a.other = as(first, "select code from countries order by 1")
	if results := a.fill(t); results["first"] == results["second"] {
		t.Errorf("both tenants see %s", results["first"])
	}
	a.run(t, []write[*sql.DB]{{name: "first writes", run: rename(first)}, {name: "second writes", run: rename(second)}})
}
