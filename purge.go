package freshsql

import (
	"context"
	"database/sql/driver"
	"errors"
	"strings"

	"github.com/freshsql/freshsql/internal/purge"
)

// ErrUnknownTable matches, by [errors.Is], the error of a purge that was given a
// name which is no table's.
var ErrUnknownTable = purge.ErrUnknownTable

// PurgeAll drops every result. It reaches every other server through Redis, and
// under the events watch through a row in the event table; if that fails, this
// cache is purged all the same.
func (c *Cache) PurgeAll(ctx context.Context) error { return c.purger.All(ctx) }

// PurgeTables drops the results that depend on the named tables or views, and on
// what a write to them can change. A name may be in any letter case, quoted or
// qualified. One that does not exist is an [ErrUnknownTable], and the others are still purged.
// Other servers hear of it as they do of [Cache.PurgeAll].
func (c *Cache) PurgeTables(ctx context.Context, tables ...string) error {
	if len(tables) == 0 {
		return errors.New("freshsql: PurgeTables needs a table; PurgeAll drops every result")
	}
	return c.purger.Tables(ctx, tables)
}

// purgeRows gives the outcome of a purge call as one row.
func purgeRows(err error) *fixedRows {
	rows := &fixedRows{[]string{"RESULT_CODE", "RESULT_MESSAGE"}, []driver.Value{int64(1), "purged"}}
	if err != nil {
		rows.row = []driver.Value{int64(0), strings.TrimPrefix(err.Error(), "freshsql: ")}
	}
	return rows
}

// A purgeStmt stands in for a prepared purge call, which the cache runs itself.
type purgeStmt struct{}

func (purgeStmt) Close() error                               { return nil }
func (purgeStmt) NumInput() int                              { return -1 }
func (purgeStmt) Exec([]driver.Value) (driver.Result, error) { return nil, errors.ErrUnsupported }
func (purgeStmt) Query([]driver.Value) (driver.Rows, error)  { return nil, errors.ErrUnsupported }
