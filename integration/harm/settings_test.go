package harm

import (
	"testing"

	"github.com/freshsql/freshsql/internal/testdb"
)

// A change is a statement with its arguments.
type change struct {
	text string
	args []any
}

// waysToSet returns the ways to give a setting a value for the session. One calls set_it.
func waysToSet(name, v string) map[string]change {
	return map[string]change{
		"SET":           {text: "set " + name + " = '" + v + "'"},
		"literals":      {text: "select set_config('" + name + "', '" + v + "', false)"},
		"arguments":     {"select set_config($1, $2, false)", []any{name, v}},
		"function":      {text: "select set_it()"},
		"DO block":      {text: "do $$ begin perform set_config('" + name + "', '" + v + "', false); end $$"},
		"computed name": {text: "select set_config(lower('" + name + "'), '" + v + "', false)"},
	}
}

func createSetter(name, v string) string {
	return "create function set_it() returns text language sql as $$ select set_config('" + name + "', '" + v + "', false) $$"
}

// pg_settings lists plpgsql's settings only once a connection has run some.
func TestSettingOfALibraryThatIsNotLoaded(t *testing.T) {
	const name, pick = "plpgsql.variable_conflict", "select pick() from t"
	target := testdb.Postgres(t)
	user := "picky_" + target.Database
	bare := seed(t, target, createSetter(name, "use_variable"), "create role "+user+" login superuser",
		"alter role "+user+" set "+name+" = use_column",
		"create function pick() returns int stable language plpgsql as $$ declare v int := 7; begin return (select v from t); end $$")
	config := self()
	config.Functions = []string{"pick"}
	// The connection that fills must not have loaded the library when it is first asked.
	filled := func(t *testing.T) *app {
		a := open(t, target.As(user), config)
		a.awaitHit(background, a.pin(background), "1", pick)
		return a
	}
	for way, c := range waysToSet(name, "use_variable") {
		t.Run(way, func(t *testing.T) {
			a := filled(t)
			conn := a.pin(background)
			_, err := conn.ExecContext(background, c.text, c.args...)
			must(t, err)
			a.expect(background, conn, "7", pick)
			a.expect(background, a.pin(background), "1", pick)
		})
	}
	t.Run("ALTER ROLE", func(t *testing.T) {
		a := filled(t)
		testdb.Exec(t, bare, "alter role "+user+" set "+name+" = use_variable")
		a.awaitHit(background, a.pin(background), "7", pick)
	})
}

// A function in C can read any setting, and nothing says which.
func TestUnknownSettingAndAFunctionInC(t *testing.T) {
	const name, similar = "some_extension.effort", "select similarity(v::text, '1') from t"
	target := testdb.PGX(t)
	seed(t, target, "create extension pg_trgm", createSetter(name, "200"))
	for way, c := range waysToSet(name, "200") {
		t.Run(way, func(t *testing.T) {
			a := open(t, target, self())
			plain, tuned := a.pin(background), a.pin(background)
			_, err := tuned.ExecContext(background, c.text, c.args...)
			must(t, err)
			a.awaitHit(background, plain, "1", similar)
			if a.expect(background, tuned, "1", similar) {
				t.Error("it got the result of a connection without the setting")
			}
			a.awaitHit(background, tuned, "1", read)
		})
	}
}

func TestCurrentSetting(t *testing.T) {
	const org = "select current_setting('app.org', true) from t"
	config := self()
	config.Functions = []string{"current_setting"}
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		seed(t, target, createSetter("app.org", "b"))
		for way, c := range waysToSet("app.org", "b") {
			t.Run(way, func(t *testing.T) {
				a := open(t, target, config)
				conn := a.pin(background)
				a.awaitHit(background, conn, "NULL", org)
				testdb.Exec(t, conn, "set app.org = 'a'")
				a.awaitHit(background, conn, "a", org)
				_, err := conn.ExecContext(background, c.text, c.args...)
				must(t, err)
				a.awaitHit(background, conn, "b", org)
				a.awaitHit(background, a, "NULL", org)
			})
		}
		t.Run("SET LOCAL", func(t *testing.T) {
			a := open(t, target, config)
			other, conn := a.pin(background), a.pin(background)
			a.awaitHit(background, other, "1", read)
			a.awaitHit(background, conn, "NULL", org)
			testdb.Exec(t, conn, "begin", "set local app.org = 'a'")
			a.expect(background, conn, "a", org)
			testdb.Exec(t, conn, "commit")
			a.awaitHit(background, conn, "", org)
			a.awaitHit(background, other, "NULL", org)
			if !a.expect(background, conn, "1", read) {
				t.Error("the empty setting parts the connection from results that do not read it")
			}
		})
		t.Run("read by another name", func(t *testing.T) {
			a := open(t, target, config)
			conn := a.pin(background)
			for _, v := range []string{"a", "b"} {
				testdb.Exec(t, conn, "select set_config(lower('APP.ORG'), '"+v+"', false)")
				for range 2 {
					a.expect(background, conn, v, "select current_setting('app.' || 'org') from t")
				}
			}
			a.awaitHit(background, conn, "b", "select current_setting($1) from t", "App.Org")
			testdb.Exec(t, conn, "reset app.org")
			a.awaitHit(background, conn, "", "select current_setting($1) from t", "App.Org")
		})
	}, "postgres")
}
