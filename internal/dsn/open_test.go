package dsn

import (
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/freshsql/freshsql/internal/testdb"
)

func TestMain(m *testing.M) {
	sql.Register("plain", plainDriver{})
	sql.Register("counting", &counting)
	testdb.Main(m)
}

type plainDriver struct{}

func (plainDriver) Open(dsn string) (driver.Conn, error) { return nil, errors.New("opened " + dsn) }

// A countingDriver counts its connectors that are open.
type countingDriver struct {
	plainDriver
	open int
}

var counting countingDriver

type countedConnector struct{ plainConnector }

func (d *countingDriver) OpenConnector(dsn string) (driver.Connector, error) {
	d.open++
	return countedConnector{plainConnector{d, dsn}}, nil
}

func (countedConnector) Close() error {
	counting.open--
	return nil
}

func TestChoose(t *testing.T) {
	const all = "mysql pgx postgres sqlite sqlite3"
	for _, c := range []struct{ name, dsn, registered, want, wantErr string }{
		{"", "postgres://h/db", all, "postgres", ""},
		{"", "postgresql://h/db", "pgx", "pgx", ""},
		{"", "password=a dbname = db", all, "postgres", ""},
		{"", "u:p@tcp(h)/a.db", all, "mysql", ""},
		{"", "u@/db", all, "mysql", ""},
		{"", "file:x?mode=memory", all, "sqlite", ""},
		{"", ":memory:", "sqlite3", "sqlite3", ""},
		{"", "data/Shop.DB?_pragma=a(1)", all, "sqlite", ""},
		{"", "/var/lib/shop", all, "sqlite", ""},
		{"PGX", "", all, "pgx", ""},
		{"", "", all, "", "add cache_driver=NAME"},
		{"", "/shop", all, "", "add cache_driver=NAME"},
		{"", "shop.duckdb", all, "", "add cache_driver=NAME"},
		{"", "u:hunter2@h/a.db", all, "", "add cache_driver=NAME"},
		{"", "sqlserver://u:hunter2@h", all, "", "the registered drivers are mysql, pgx"},
		{"", "mysql://u:hunter2@h/db", all, "", "user:password@tcp(host:3306)/database"},
		{"", "postgres://u:hunter2@h", "", "", `import _ "github.com/lib/pq" or import _ "github.com/jackc/pgx/v5/stdlib"`},
		{"sqlite", "", "mysql", "", `import _ "modernc.org/sqlite"`},
		{"pq", "", all, "", "did you mean postgres?"},
		{"password=hunter2", "", all, "", "no such driver"},
		{"FreshSQL", "", all, "", "not freshsql itself"},
	} {
		got, err := choose(c.name, c.dsn, strings.Fields(c.registered))
		if got != c.want || err != nil && (!strings.Contains(err.Error(), c.wantErr) || strings.Contains(err.Error(), "hunter2")) {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}

func TestOpenReachesRealDatabases(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		name := ""
		if target.Driver == "pgx" || target.Driver == "sqlite3" { // the second of two that are registered
			name = target.Driver
		}
		connector, got, err := Open(name, target.DSN)
		if err != nil || got != target.Driver {
			t.Fatalf("got %q, %v", got, err)
		}
		db := sql.OpenDB(connector)
		defer db.Close()
		testdb.Exec(t, db, "create table t (n int)")
		testdb.Exec(t, target.Open(t), "drop table t")
	})
}

func TestOpenServesBothKindsOfDriver(t *testing.T) {
	for _, name := range []string{"plain", "counting"} {
		connector, _, err := Open(name, "a b")
		if err != nil {
			t.Fatal(err)
		}
		if _, err := connector.Connect(t.Context()); err == nil || err.Error() != "opened a b" {
			t.Errorf("%s: %v", name, err)
		}
		if (counting.open == 1) != (name == "counting") || connector.(io.Closer).Close() != nil || counting.open != 0 {
			t.Errorf("%s: got a %T, and %d stay open", name, connector, counting.open)
		}
	}
}

func TestDriversErrorsShowNoPassword(t *testing.T) {
	for _, c := range []struct{ name, dsn, want string }{
		{"postgres", "postgres://u:hunter2/x@127.0.0.1/db", "refused the DSN"},
		{"postgres", "postgres://u:%hunter2@127.0.0.1/db", "refused the DSN"},
		{"postgres", "host=127.0.0.1 password=my hunter2 dbname=db", "refused the DSN"},
		{"pgx", "host=127.0.0.1 password=my hunter2 dbname=db", "refused the DSN"},
		{"pgx", "postgres://u:hunter2/x@127.0.0.1/db", "refused the DSN"},
		{"pgx", "host=127.0.0.1 password=hunter2 sslmode=maybe", "sslmode is invalid"},
		{"postgres", "postgres://u:hunter2@127.0.0.1:x/db", "invalid port"},
		{"mysql", "u:hunter2/db", "default addr for network"},
		{"mysql", "u:hunter2@tcp(127.0.0.1)", "missing the slash separating the database name"},
		{"mysql", "u:a@tcp(127.0.0.1)/db?parseTime=hunter2", "invalid bool value"},
	} {
		connector, _, err := Open(c.name, c.dsn)
		if err == nil {
			_, err = connector.Connect(t.Context())
		}
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hu") {
			t.Errorf("%s: %v", c.dsn, err)
		}
	}
}
