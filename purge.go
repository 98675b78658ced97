package freshsql

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"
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
// Other servers hear of it as they do of [Cache.PurgeAll]. A [*PurgeError] says what was purged.
func (c *Cache) PurgeTables(ctx context.Context, tables ...string) error {
	if len(tables) == 0 {
		return errors.New("freshsql: PurgeTables needs a table; PurgeAll drops every result")
	}
	outcome, err := c.purger.Tables(ctx, tables)
	if err == nil {
		return nil
	}
	found := slices.DeleteFunc(slices.Clone(tables), func(name string) bool { return slices.Contains(outcome.Unknown, name) })
	return &PurgeError{All: outcome.All, Purged: found, Unknown: slices.Clone(outcome.Unknown), Err: err}
}

// A PurgeError is a failure of [Cache.PurgeTables], with what this cache has dropped all the same.
type PurgeError struct {
	// All is set if that is every result, since the database could not be asked about a name.
	All bool
	// Purged are the names that were found, and Unknown the rest.
	Purged, Unknown []string
	Err             error
}

func (e *PurgeError) Error() string {
	cause := strings.TrimPrefix(e.Err.Error(), "freshsql: ")
	switch {
	case e.All && len(e.Unknown) > 0:
		return fmt.Sprintf("freshsql: purged every result, since %.200q could not be looked up: %s", strings.Join(e.Unknown, ", "), cause)
	case len(e.Purged) > 0 && len(e.Unknown) > 0:
		return fmt.Sprintf("freshsql: %s; purged only %.200s", cause, strings.Join(e.Purged, ", "))
	}
	return e.Err.Error()
}

func (e *PurgeError) Unwrap() error { return e.Err }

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
