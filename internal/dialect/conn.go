package dialect

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
)

// Conn runs the cache's own statements on a connection of the wrapped driver.
// Like that connection, it serves one caller at a time.
type Conn struct {
	Real driver.Conn
	Driver
	// Limit, unless it is zero, is how long the server should let a watch's question run.
	Limit time.Duration
	// InTransaction is set while the connection serves a read inside its caller's
	// transaction. Each query then goes under a savepoint, and nothing else is sent.
	InTransaction bool
	// Deallocated is set once the server may have dropped statements that the driver has prepared.
	Deallocated bool

	statements map[string]preparedQuery
}

// LimitMillis returns Limit for a setting in milliseconds.
func (c Conn) LimitMillis() string { return strconv.FormatInt(max(c.Limit.Milliseconds(), 1), 10) }

// Exec runs a statement that returns no rows.
func (c Conn) Exec(ctx context.Context, text string, args ...string) error {
	_, err := c.exec(ctx, text, Arguments(args))
	return err
}

// RowsAffected runs statements, and returns the count that the last one reports.
func (c Conn) RowsAffected(ctx context.Context, text string) (int64, error) {
	result, err := c.exec(ctx, text, nil)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

func (c Conn) exec(ctx context.Context, text string, args []driver.NamedValue) (result driver.Result, err error) {
	if c.InTransaction {
		return nil, errInTransaction
	}
	if execer, ok := c.Real.(driver.ExecerContext); ok {
		if result, err = execer.ExecContext(ctx, text, args); !errors.Is(err, driver.ErrSkip) {
			return result, err
		}
	}
	err = c.prepared(ctx, text, func(stmt driver.Stmt) (err error) {
		if execer, ok := stmt.(driver.StmtExecContext); ok {
			result, err = execer.ExecContext(ctx, args)
		} else {
			result, err = stmt.Exec(positional(args)) //nolint:staticcheck // all that an old driver has
		}
		return err
	})
	return result, err
}

// Query returns every row with its values as text, since drivers differ in the
// Go types that they choose. NULL is "".
func (c Conn) Query(ctx context.Context, text string, args ...string) ([][]string, error) {
	return c.QueryValues(ctx, text, Arguments(args))
}

// QueryValues is Query for arguments that the driver has accepted.
func (c Conn) QueryValues(ctx context.Context, text string, args []driver.NamedValue) (all [][]string, err error) {
	if c.InTransaction {
		return c.queryUnderSavepoint(ctx, text, args)
	}
	err = c.query(ctx, text, args, func(rows driver.Rows, err error) error {
		all, err = ReadRows(rows, err)
		return err
	})
	return all, err
}

// ColumnNames returns the names of a result's columns.
func (c Conn) ColumnNames(ctx context.Context, text string) (names []string, err error) {
	err = c.query(ctx, text, nil, func(rows driver.Rows, err error) error {
		if err != nil {
			return err
		}
		names = rows.Columns()
		return rows.Close()
	})
	return names, err
}

func (c Conn) query(ctx context.Context, text string, args []driver.NamedValue, read func(driver.Rows, error) error) error {
	if c.InTransaction {
		return errInTransaction
	}
	if queryer, ok := c.Real.(driver.QueryerContext); ok {
		if err := read(queryer.QueryContext(ctx, text, args)); !errors.Is(err, driver.ErrSkip) {
			return err
		}
	}
	return c.prepared(ctx, text, func(stmt driver.Stmt) error {
		if queryer, ok := stmt.(driver.StmtQueryContext); ok {
			return read(queryer.QueryContext(ctx, args))
		}
		return read(stmt.Query(positional(args))) //nolint:staticcheck // all that an old driver has
	})
}

// Row returns the only row of a result that must have the given number of columns.
func (c Conn) Row(ctx context.Context, columns int, text string, args ...string) ([]string, error) {
	rows, err := c.Query(ctx, text, args...)
	if err != nil {
		return nil, err
	}
	return onlyRow(rows, columns)
}

func onlyRow(rows [][]string, columns int) ([]string, error) {
	if len(rows) != 1 || len(rows[0]) != columns {
		return nil, fmt.Errorf("got %d rows, want one of %d columns", len(rows), columns)
	}
	return rows[0], nil
}

// Value returns the only value of a query's result.
func (c Conn) Value(ctx context.Context, text string, args ...string) (string, error) {
	return OnlyValue(c.Query(ctx, text, args...))
}

// OnlyValue is Value for what a query has returned.
func OnlyValue(rows [][]string, err error) (string, error) {
	if err != nil {
		return "", err
	}
	row, err := onlyRow(rows, 1)
	if err != nil {
		return "", err
	}
	return row[0], nil
}

// AnswersNumber reports whether a query returns a size or a version. It checks the
// value, since a test double may answer anything.
func (c Conn) AnswersNumber(ctx context.Context, query string) bool {
	value, err := c.Value(ctx, query)
	return err == nil && len(value) > 3 && strings.Trim(value, "0123456789.") == ""
}

func (c Conn) prepared(ctx context.Context, text string, use func(driver.Stmt) error) (err error) {
	var stmt driver.Stmt
	if preparer, ok := c.Real.(driver.ConnPrepareContext); ok {
		stmt, err = preparer.PrepareContext(ctx, text)
	} else {
		stmt, err = c.Real.Prepare(text)
	}
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stmt.Close()) }()
	return use(stmt)
}

// Arguments numbers texts for a driver.
func Arguments(args []string) []driver.NamedValue {
	values := make([]driver.NamedValue, len(args))
	for i, arg := range args {
		values[i] = driver.NamedValue{Ordinal: i + 1, Value: arg}
	}
	return values
}

func positional(args []driver.NamedValue) []driver.Value {
	values := make([]driver.Value, len(args))
	for i, arg := range args {
		values[i] = arg.Value
	}
	return values
}

// ReadRows reads and closes the result of a driver's query, as Query does.
func ReadRows(rows driver.Rows, failure error) (all [][]string, err error) {
	if failure != nil {
		return nil, failure
	}
	// Also after a panic, or the statement would keep its locks.
	defer func() {
		if closeErr := rows.Close(); err == io.EOF { //nolint:errorlint // a wrapped EOF is a broken connection
			err = closeErr
		}
	}()
	values := make([]driver.Value, len(rows.Columns()))
	for err = rows.Next(values); err == nil; err = rows.Next(values) {
		row := make([]string, len(values))
		for i, v := range values {
			row[i] = AsText(v)
		}
		all = append(all, row)
	}
	return all, err
}

// AsText spells a value as Query does.
func AsText(v driver.Value) string {
	switch v := v.(type) {
	case nil:
		return ""
	case string:
		return v
	case []byte:
		return string(v)
	case time.Time:
		return v.UTC().Format(time.RFC3339Nano)
	default:
		return fmt.Sprint(v)
	}
}
