//go:build mattn

package sessions

import (
	"database/sql"
	"sync/atomic"
	"testing"

	"github.com/mattn/go-sqlite3"

	"github.com/freshsql/freshsql/internal/rig"
	"github.com/freshsql/freshsql/internal/testdb"
)

var mattnCalls atomic.Int64

// With mattn's driver, an application adds functions by registering it again.
func init() {
	sql.Register("sqlite3_with_functions", &sqlite3.SQLiteDriver{ConnectHook: func(c *sqlite3.SQLiteConn) error {
		for _, name := range []string{"next", "abs", "regexp"} {
			if err := c.RegisterFunc(name, func(...any) int64 { return mattnCalls.Add(1) }, true); err != nil {
				return err
			}
		}
		return nil
	}})
}

func TestMattnFunctionsOfTheApplication(t *testing.T) {
	target := testdb.SQLite(t)
	target.Driver = "sqlite3_with_functions"
	r := rig.New(t, target, "")
	for _, expression := range []string{"next()", "abs(v)", "v regexp 'a'"} {
		r.Live(r.App, "select "+expression+" from t")
	}
	r.Warm("select round(v) from t")
}
