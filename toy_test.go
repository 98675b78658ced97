package freshsql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"io"
	"testing"
)

// A toy is the least that a driver can be. Each query returns its arguments as
// text, and the dress functions add optional interfaces. It serves one goroutine.
type toy struct {
	dressConn func(toyConn) driver.Conn
	dressStmt func(toyStmt) driver.Stmt
	// option is echoed by the next query.
	option                    string
	queries, connects, closes int
}

type (
	toyConn struct{ *toy }
	toyStmt struct{ *toy }
	toyTx   struct{}
	toyRows struct{ left []driver.Value }
)

func (d *toy) Driver() driver.Driver            { return d }
func (d *toy) Open(string) (driver.Conn, error) { return d.Connect(context.Background()) }
func (d *toy) Close() error                     { d.closes++; return nil }

func (d *toy) Connect(context.Context) (driver.Conn, error) {
	if d.connects++; d.dressConn != nil {
		return d.dressConn(toyConn{d}), nil
	}
	return toyConn{d}, nil
}

func (c toyConn) Prepare(string) (driver.Stmt, error) {
	if c.dressStmt != nil {
		return c.dressStmt(toyStmt(c)), nil
	}
	return toyStmt(c), nil
}

func (toyConn) Close() error              { return nil }
func (toyConn) Begin() (driver.Tx, error) { return toyTx{}, nil }
func (toyTx) Commit() error               { return nil }
func (toyTx) Rollback() error             { return nil }

func (toyStmt) Close() error                               { return nil }
func (toyStmt) NumInput() int                              { return -1 }
func (toyStmt) Exec([]driver.Value) (driver.Result, error) { return driver.RowsAffected(7), nil }

func (s toyStmt) Query(args []driver.Value) (driver.Rows, error) {
	echo := fmt.Sprint(args) + s.option
	s.queries, s.option = s.queries+1, ""
	return &toyRows{[]driver.Value{echo}}, nil
}

func (*toyRows) Columns() []string { return toyColumns }
func (*toyRows) Close() error      { return nil }

var toyColumns = []string{"echo"}

func (r *toyRows) Next(dest []driver.Value) error {
	if len(r.left) == 0 {
		return io.EOF
	}
	dest[0], r.left = r.left[0], r.left[1:]
	return nil
}

// rig returns a cached pool on d, with a bare one on a copy of it.
func (d *toy) rig(t *testing.T) *rig {
	t.Helper()
	twin := *d
	r := &rig{t: t, out: sql.OpenDB(&twin), log: &logBook{}}
	connector, err := NewConnector(d, Config{Dialect: "generic", TrustDriver: true, Watch: []string{"self"}})
	r.check(err)
	r.app = sql.OpenDB(connector)
	t.Cleanup(func() { r.check(r.app.Close()); r.check(r.out.Close()) })
	r.cache, err = From(r.app)
	r.check(err)
	return r
}
