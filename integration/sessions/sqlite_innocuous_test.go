package sessions

import (
	"context"
	"database/sql/driver"
	"reflect"
	"sync/atomic"
	"testing"
	"unsafe"

	"modernc.org/libc"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/freshsql/freshsql"
	"github.com/freshsql/freshsql/internal/rig"
	"github.com/freshsql/freshsql/internal/testdb"
)

var innocuousCalls atomic.Int64

func countCall(tls *libc.TLS, call uintptr, _ int32, _ uintptr) {
	sqlite3.Xsqlite3_result_int64(tls, call, innocuousCalls.Add(1))
}

// innocuousDriver registers functions through the C interface, since the driver has no way to set the flag.
type innocuousDriver struct{ ownDriver }

func (d innocuousDriver) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := d.ownDriver.Connect(ctx)
	if err != nil {
		return nil, err
	}
	tls, function := libc.NewTLS(), countCall
	defer tls.Close()
	for _, name := range []string{"like", "geopoly_within"} {
		text, err := libc.CString(name)
		if err != nil {
			return nil, err
		}
		sqlite3.Xsqlite3_create_function(tls, uintptr(reflect.ValueOf(conn).Elem().FieldByName("db").Uint()), text, 2,
			sqlite3.SQLITE_UTF8|sqlite3.SQLITE_INNOCUOUS, 0, *(*uintptr)(unsafe.Pointer(&function)), 0, 0)
		libc.Xfree(tls, text)
	}
	return conn, nil
}

func TestSQLiteInnocuousFunctionsOfTheApplication(t *testing.T) {
	if !testdb.IsModernc() {
		t.Skip("registers functions with modernc's driver")
	}
	target := testdb.SQLite(t)
	rig.New(t, target, "")
	r := rig.Open(t, target, "", func(driver.Connector, *freshsql.Config) driver.Connector {
		return innocuousDriver{ownDriver{&sqlite.Driver{}, target.DSN}}
	})
	r.Live(r.App, "select v like 'a' from t")
	r.Live(r.App, "select geopoly_within(v, v) from t")
}
