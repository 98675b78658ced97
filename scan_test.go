//go:build go1.27

package freshsql_test

import (
	"database/sql"
	"database/sql/driver"
	"fmt"
	"testing"
)

// shoutingRows scan in a way of their own.
type shoutingRows struct {
	driver.Rows
	row [1]driver.Value
}

func (r *shoutingRows) NextRow() error { return r.Next(r.row[:]) }

func (r *shoutingRows) ScanColumn(ctx driver.ScanContext, _ int, dest any) error {
	if text, ok := dest.(*string); ok {
		*text = fmt.Sprint(r.row[0], "!")
		return nil
	}
	return sql.ConvertAssign(ctx, dest, r.row[0])
}

type shoutingStmt struct{ toyStmt }

func (s shoutingStmt) Query(args []driver.Value) (driver.Rows, error) {
	rows, err := s.toyStmt.Query(args)
	return &shoutingRows{Rows: rows}, err
}

func TestScansOfAnUnknownDriver(t *testing.T) {
	r := (&toy{dressStmt: func(s toyStmt) driver.Stmt { return shoutingStmt{s} }}).open(t)
	for range 3 {
		r.Fresh(toyQuery, 1)
		var got string
		if r.Check(r.App.QueryRow(toyQuery, 1).Scan(&got)); got != "[1]!" {
			t.Fatalf("got %q", got)
		}
	}
}
