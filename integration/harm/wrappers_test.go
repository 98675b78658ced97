package harm

import (
	"context"
	"database/sql/driver"
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/freshsql/freshsql"
	"github.com/freshsql/freshsql/internal/testdb"
)

type tenantKey struct{}

// tenants are two schemas, each with a table t and on PostgreSQL a role of its name.
type tenants struct {
	names [2]string
	// choose is the statement that enters one, less its name.
	choose string
}

func newTenants(t *testing.T, target testdb.Target) tenants {
	t.Helper()
	bare := seed(t, target)
	ts := tenants{[2]string{target.Database + "_a", target.Database + "_b"}, "use "}
	for _, name := range ts.names {
		testdb.Exec(t, bare, "create schema "+name, "create table "+name+".t (v int)", "insert into "+name+".t values (0)")
		if target.Engine == "postgres" {
			ts.choose = "set search_path = "
			testdb.Exec(t, bare, "create role "+name+" superuser")
		}
	}
	return ts
}

func (ts tenants) context(i int) context.Context {
	return context.WithValue(background, tenantKey{}, ts.names[i])
}

func (ts tenants) enter(ctx context.Context, conn execer) error {
	name, ok := ctx.Value(tenantKey{}).(string)
	if !ok {
		return nil
	}
	_, err := conn.ExecContext(ctx, ts.choose+name, nil)
	return err
}

// checkApart has the tenants write and read in turn.
func (ts tenants) checkApart(a *app, contexts [2]context.Context) {
	a.t.Helper()
	for round := range 2 {
		for i, ctx := range contexts {
			// The connection last served the other tenant.
			_, err := a.ExecContext(ctx, fmt.Sprint("update t set v = ", 10*round+i+1))
			must(a.t, err)
		}
		for _, text := range []string{read, "select v from %s.t"} {
			for i, ctx := range contexts {
				query := text
				if text != read {
					query = fmt.Sprintf(text, ts.names[i])
				}
				a.awaitHit(ctx, a, fmt.Sprint(10*round+i+1), query)
			}
		}
	}
}

func TestWrapperThatChoosesTheTenant(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		bySchema := newTenants(t, target)
		byRole := tenants{bySchema.names, "set role "}
		for name, s := range map[string]*spy{
			"ResetSession": {onConnect: bySchema.enter, onReset: bySchema.enter},
			"QueryContext": {onStatement: bySchema.enter},
			"Connect":      {onConnect: bySchema.enter},
			"role":         {onConnect: byRole.enter, onReset: byRole.enter},
		} {
			if name == "role" && target.Engine == "mysql" {
				continue
			}
			t.Run(name, func(t *testing.T) {
				s.Connector = connectorOf(t, target)
				a := wrap(t, s, self())
				if name == "Connect" {
					a.SetMaxIdleConns(0)
				}
				bySchema.checkApart(a, [2]context.Context{bySchema.context(0), bySchema.context(1)})
			})
		}
	}, "postgres", "mysql")
}

// An opaqueConnector hides the real connection where no reflection finds it.
type opaqueConnector struct{ driver.Connector }

func (c opaqueConnector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return opaqueConn(func() realConn { return conn.(realConn) }), nil
}

type opaqueConn func() realConn

func (c opaqueConn) Prepare(text string) (driver.Stmt, error) { return c().Prepare(text) }
func (c opaqueConn) Close() error                             { return c().Close() }
func (c opaqueConn) Begin() (driver.Tx, error)                { return c().BeginTx(background, driver.TxOptions{}) }
func (c opaqueConn) ResetSession(ctx context.Context) error   { return c().ResetSession(ctx) }

func (c opaqueConn) QueryContext(ctx context.Context, text string, args []driver.NamedValue) (driver.Rows, error) {
	return c().QueryContext(ctx, text, args)
}

func (c opaqueConn) ExecContext(ctx context.Context, text string, args []driver.NamedValue) (driver.Result, error) {
	return c().ExecContext(ctx, text, args)
}

func TestPGXHookThatChoosesTheTenant(t *testing.T) {
	target := testdb.PGX(t)
	ts := newTenants(t, target)
	config, err := pgx.ParseConfig(target.DSN)
	must(t, err)
	enter := func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, ts.choose+ctx.Value(tenantKey{}).(string))
		return err
	}
	hooked := stdlib.GetConnector(*config, stdlib.OptionAfterConnect(enter), stdlib.OptionResetSession(enter))
	for name, connector := range map[string]driver.Connector{"alone": hooked, "wrapped": &spy{Connector: hooked}, "hidden": opaqueConnector{hooked}} {
		t.Run(name, func(t *testing.T) {
			ts.checkApart(wrap(t, connector, self()), [2]context.Context{ts.context(0), ts.context(1)})
		})
	}
}

func TestScopeKeepsTenantsApart(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		ts := newTenants(t, target)
		a := wrap(t, &spy{Connector: connectorOf(t, target), onStatement: ts.enter}, self())
		ts.checkApart(a, [2]context.Context{freshsql.Scope(ts.context(0), "a"), freshsql.Scope(ts.context(1), "b")})
	}, "postgres", "mysql")
}

// eachAssurance runs body without one, and with each way to say that the driver sets no tenant unseen.
func eachAssurance(t *testing.T, config freshsql.Config, body func(t *testing.T, ctx context.Context, config freshsql.Config, assured bool)) {
	t.Run("none", func(t *testing.T) { body(t, background, config, false) })
	t.Run("Scope", func(t *testing.T) { body(t, freshsql.Scope(background, "a"), config, true) })
	config.TrustDriver = true
	t.Run("TrustDriver", func(t *testing.T) { body(t, background, config, true) })
}

func TestScopeAndTrustSpareTheQuestion(t *testing.T) {
	target := testdb.Postgres(t)
	seed(t, target)
	eachAssurance(t, self(), func(t *testing.T, ctx context.Context, config freshsql.Config, assured bool) {
		s := &spy{Connector: connectorOf(t, target)}
		a := wrap(t, s, config)
		a.awaitHit(ctx, a, "1", read)
		s.take()
		const hits = 10
		for range hits {
			a.awaitHit(ctx, a, "1", read)
		}
		// The schema may be checked once in between.
		if n := len(s.take()); assured != (n < hits) {
			t.Errorf("%d hits took %d questions", hits, n)
		}
	})
}

func TestUnknownDriverOfAnUnknownDatabase(t *testing.T) {
	target := testdb.SQLite(t)
	seed(t, target)
	generic := self()
	generic.Dialect = "generic"
	eachAssurance(t, generic, func(t *testing.T, ctx context.Context, config freshsql.Config, assured bool) {
		a := wrap(t, &spy{Connector: connectorOf(t, target)}, config)
		a.expect(ctx, a, "1", read)
		if hit := a.expect(ctx, a, "1", read); hit != assured {
			t.Errorf("hit: %v, bypasses: %v", hit, a.cache.Stats().BypassesByReason)
		}
	})
}
