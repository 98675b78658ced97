package dialect

import (
	"bytes"
	"context"
	"database/sql/driver"
	"errors"
	"io"

	"github.com/freshsql/freshsql/internal/catalog"
)

// WindowSQL is how a database is asked which rows lie on either side of a bound.
type WindowSQL struct {
	// Quote spells one part of a name.
	Quote func(string) string
	// Numbered is set if placeholders are $1, $2 and so on.
	Numbered bool
	// Untyped is set if any column can hold a time.
	Untyped bool
	// Exact is a format for a value that every driver hands over without loss.
	Exact string
	// Indexed has a row if an index can list a column in order. It takes the schema, the
	// table and the column. No fingerprint follows indexes, so the catalog cannot say.
	Indexed string
	// Steady returns the SQL before, between and after two uses of a bound, to test that the
	// session's offset stays the same for three hours around it. Where it does not, local
	// times and instants are in different orders. It returns nil if the comparison has
	// no need of that. A bare bound is a lone string or placeholder.
	Steady func(column catalog.ColumnType, bare bool) []string
	// Near returns the same for a test of an integer column that every row above or below
	// a bound passes. It is nil if an index can look up a number of any type.
	Near func(above bool) []string
	// Within limits a question that may wait or search for longer than its statement. It is nil if none can.
	Within LockTimeout
}

// Values returns the only row of a result, as the driver gives it.
func (c Conn) Values(ctx context.Context, text string, args []driver.NamedValue, prepared bool) (row []driver.Value, err error) {
	read := func(rows driver.Rows, failure error) (err error) {
		if failure != nil {
			return failure
		}
		defer func() { err = errors.Join(err, rows.Close()) }()
		row = make([]driver.Value, len(rows.Columns()))
		if err = rows.Next(row); err == io.EOF { //nolint:errorlint // a wrapped EOF is a broken connection
			return errors.New("got no row")
		}
		for i, value := range row {
			if lent, ok := value.([]byte); ok {
				row[i] = bytes.Clone(lent)
			}
		}
		return err
	}
	if !prepared {
		err = c.query(ctx, text, args, read)
		return row, err
	}
	err = c.prepared(ctx, text, func(stmt driver.Stmt) error {
		if queryer, ok := stmt.(driver.StmtQueryContext); ok {
			return read(queryer.QueryContext(ctx, args))
		}
		return errors.ErrUnsupported
	})
	return row, err
}
