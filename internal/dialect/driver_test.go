package dialect

import (
	"context"
	"database/sql/driver"
	"reflect"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/freshsql/freshsql/internal/testdb"
)

type wrapperConn struct {
	name string
	driver.Conn
}

func TestNewConnKnowsDriversButNotTheirWrappers(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		conn, err := target.Open(t).Driver().Open(target.DSN)
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		want := Driver{Known: true, PQ: target.Name == "pq", PGX: target.Name == "pgx", CountsChanged: target.Name == "mysql"}
		if target.Engine == "postgres" {
			if want.PID, err = NewConn(conn).Value(t.Context(), "select pg_backend_pid()"); err != nil {
				t.Fatal(err)
			}
		}
		if got := NewConn(conn).Driver; got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
		want.Known = false
		if got := NewConn(&wrapperConn{"outer", wrapperConn{"inner", conn}}).Driver; got != want {
			t.Errorf("wrapped: got %+v, want %+v", got, want)
		}
	})
}

func TestNewConnFindsPGXsResetHook(t *testing.T) {
	config, err := pgx.ParseConfig(testdb.PGX(t).DSN)
	if err != nil {
		t.Fatal(err)
	}
	hook := stdlib.OptionResetSession(func(context.Context, *pgx.Conn) error { return nil })
	for hooked, connector := range map[bool]driver.Connector{false: stdlib.GetConnector(*config), true: stdlib.GetConnector(*config, hook)} {
		conn, err := connector.Connect(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		if got := NewConn(conn).ResetHook; got != hooked {
			t.Errorf("ResetHook is %v, want %v", got, hooked)
		}
		if err := conn.Close(); err != nil {
			t.Error(err)
		}
	}
}

func TestHookThatCannotBeFoundIsAssumed(t *testing.T) {
	for _, conn := range []any{struct{ onReset func() }{}, struct{ resetSessionFunc []func() }{}, (*stdlib.Conn)(nil)} {
		if isEmptyHook(field(reflect.ValueOf(conn), "resetSessionFunc")) {
			t.Errorf("%T is taken to have no hook", conn)
		}
	}
}

func TestNewConnAssumesNothingOfOtherConnections(t *testing.T) {
	loop := &wrapperConn{}
	loop.Conn = loop
	lookalike := struct {
		driver.Conn
		pid int
	}{pid: 7}
	for name, conn := range map[string]driver.Conn{"empty": wrapperConn{}, "nil": (*wrapperConn)(nil), "loop": loop, "lookalike": lookalike} {
		if got := NewConn(conn).Driver; got != (Driver{}) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
