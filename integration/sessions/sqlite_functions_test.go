package sessions

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"sync/atomic"
	"testing"

	"modernc.org/sqlite"

	"github.com/freshsql/freshsql"
	"github.com/freshsql/freshsql/internal/rig"
	"github.com/freshsql/freshsql/internal/testdb"
)

// ownDriver connects through a driver value, whose functions no other test sees.
type ownDriver struct {
	driver *sqlite.Driver
	dsn    string
}

func (d ownDriver) Connect(context.Context) (driver.Conn, error) { return d.driver.Open(d.dsn) }
func (d ownDriver) Driver() driver.Driver                        { return d.driver }

func TestSQLiteFunctionsOfTheApplication(t *testing.T) {
	if !testdb.IsModernc() {
		t.Skip("registers functions with modernc's driver")
	}
	target := testdb.SQLite(t)
	own := &sqlite.Driver{}
	var calls atomic.Int64
	for name, args := range map[string]int32{"next": 0, "key": 1, "greatest": -1, "ABS": 1, "round": 2, "like": 2, "glob": 2, "match": 2, "->>": 2} {
		own.MustRegisterScalarFunction(name, args, func(*sqlite.FunctionContext, []driver.Value) (driver.Value, error) {
			return calls.Add(1), nil
		})
	}
	open := func(params string) *rig.Rig {
		return rig.Open(t, target, params, func(driver.Connector, *freshsql.Config) driver.Connector { return ownDriver{own, target.DSN} })
	}
	plain := rig.New(t, target, "", "create view absolute as select abs(v) from t")
	r := open("")
	for _, expression := range []string{
		"next()", "key(v)", "greatest(v, 1)", "abs(v)", "round(v, 1)", "v like 'a'", "v not glob 'a'", "v match 'a'", "v ->> 'a'",
		"(select * from absolute)",
	} {
		r.Live(r.App, "select "+expression+" from t")
	}
	r.Warm("select round(v), upper(v) as match from t")

	vouching := open("cache_functions=abs,like")
	hits := func(r *rig.Rig, db *sql.Conn, query string) {
		t.Helper()
		r.Read(db, query)
		r.Read(db, query)
		if _, hit := r.Read(db, query); !hit {
			t.Errorf("no hit: %s", query)
		}
	}
	hits(vouching, vouching.Pin(vouching.App), "select abs(v), v like 'a' from t")

	// The pragma registers SQLite's own LIKE again.
	conn := plain.Pin(plain.App)
	plain.Exec(conn, "pragma case_sensitive_like = on")
	hits(plain, conn, "select abs(v), v like 'a' from t")
}
