//go:build go1.27

package freshsql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"reflect"

	"github.com/freshsql/freshsql/internal/pgxscan"
	"github.com/freshsql/freshsql/internal/plan"
	"github.com/freshsql/freshsql/internal/reason"
)

var (
	_ driver.RowsColumnScanner = scanningReplay{}
	_ driver.RowsColumnScanner = scanningStream{}
	_ driver.RowsNextResultSet = scanningStream{}
)

// scannableHit makes the rows of a hit scan as the driver's would.
func (c *conn) scannableHit(ctx context.Context, rows driver.Rows, of plan.Call) driver.Rows {
	r, ok := rows.(*replay)
	if !ok || c.pgx == nil || c.cache.plainRows.Load() {
		return rows
	}
	r.pgx, r.query = c.pgx, pgxscan.Query{Context: ctx, Args: of.Args, Prepared: of.Prepared}
	return scanningReplay{r}
}

// scannable mends sqlmw's rows, which hide that the driver's scan for themselves.
func (c *conn) scannable(rows driver.Rows, st *stream) driver.Rows {
	if _, scans := st.rows.(driver.RowsColumnScanner); !scans {
		if c.pgx != nil && rows != nil {
			c.cache.plainRows.Store(true)
		}
		return rows
	}
	if st.fill != nil && !c.hitScansLike(st.rows) {
		st.why = reason.OddResult
		st.dropFill(true)
	}
	return scanningStream{st}
}

// hitScansLike reports whether a hit is known to scan as these rows do.
func (c *conn) hitScansLike(rows driver.Rows) bool {
	v := reflect.Indirect(reflect.ValueOf(rows))
	switch v.Type().PkgPath() {
	case "github.com/go-sql-driver/mysql", "modernc.org/sqlite":
		return true // they only take short cuts to database/sql's own results
	case pgxscan.DriverPath:
		return c.pgx != nil
	case "github.com/XSAM/otelsql":
		if field := v.FieldByName("Rows"); field.IsValid() {
			traced, ok := reflect.TypeAssert[driver.Rows](field)
			return ok && c.hitScansLike(traced)
		}
	}
	return false
}

// isStandard reports whether pgx leaves a destination to database/sql.
func isStandard(dest any) (bool, error) {
	switch v := reflect.ValueOf(dest); {
	case !v.IsValid():
		return false, errors.New("destination not a pointer")
	case v.Kind() == reflect.Pointer && v.IsNil():
		return false, errors.New("destination pointer is nil")
	default:
		return pgxscan.IsStandard(v.Type()), nil
	}
}

// A scanningReplay is the rows of a hit on pgx.
type scanningReplay struct{ *replay }

func (r scanningReplay) NextRow() error { return r.Advance() }

func (r scanningReplay) ScanColumn(ctx driver.ScanContext, i int, dest any) error {
	standard, err := isStandard(dest)
	switch {
	case err != nil:
		return err
	case standard:
		return sql.ConvertAssign(ctx, dest, r.Value(i))
	}
	return r.pgx.Scan(r.query, r.ColumnTypeDatabaseTypeName(i), r.Value(i), dest)
}

// A scanningStream is the rows of a driver that scans for itself. Where the driver
// lacks another optional interface, it answers as database/sql does.
type scanningStream struct{ st *stream }

func (s scanningStream) Columns() []string { return s.st.rows.Columns() }
func (s scanningStream) Close() error      { return s.st.close(byColumn(s)) }
func (s scanningStream) NextRow() error    { return s.st.next(byColumn(s), nil) }

// Next serves wrappers that do not know of NextRow.
func (s scanningStream) Next(dest []driver.Value) error { return s.st.next(s.st.rows, dest) }

func (s scanningStream) ScanColumn(ctx driver.ScanContext, i int, dest any) error {
	// What was decoded for the recorder need not be decoded again.
	if st := s.st; st.fill != nil && i < len(st.row) {
		if standard, _ := isStandard(dest); standard {
			return sql.ConvertAssign(ctx, dest, st.row[i])
		}
	}
	return s.st.rows.(driver.RowsColumnScanner).ScanColumn(ctx, i, dest)
}

func (s scanningStream) HasNextResultSet() bool {
	sets, ok := s.st.rows.(driver.RowsNextResultSet)
	return ok && sets.HasNextResultSet()
}

func (s scanningStream) NextResultSet() error {
	if sets, ok := s.st.rows.(driver.RowsNextResultSet); ok {
		return sets.NextResultSet()
	}
	return io.EOF
}

func (s scanningStream) ColumnTypeDatabaseTypeName(i int) string {
	if rows, ok := s.st.rows.(driver.RowsColumnTypeDatabaseTypeName); ok {
		return rows.ColumnTypeDatabaseTypeName(i)
	}
	return ""
}

func (s scanningStream) ColumnTypeLength(i int) (length int64, ok bool) {
	if rows, ok := s.st.rows.(driver.RowsColumnTypeLength); ok {
		return rows.ColumnTypeLength(i)
	}
	return 0, false
}

func (s scanningStream) ColumnTypeNullable(i int) (nullable, ok bool) {
	if rows, ok := s.st.rows.(driver.RowsColumnTypeNullable); ok {
		return rows.ColumnTypeNullable(i)
	}
	return false, false
}

func (s scanningStream) ColumnTypePrecisionScale(i int) (precision, scale int64, ok bool) {
	if rows, ok := s.st.rows.(driver.RowsColumnTypePrecisionScale); ok {
		return rows.ColumnTypePrecisionScale(i)
	}
	return 0, 0, false
}

func (s scanningStream) ColumnTypeScanType(i int) reflect.Type {
	if rows, ok := s.st.rows.(driver.RowsColumnTypeScanType); ok {
		return rows.ColumnTypeScanType(i)
	}
	return reflect.TypeFor[any]()
}

// byColumn is how a stream reads such a driver: Next leaves the values in the stream's
// own row, and only if they are being recorded.
type byColumn struct{ st *stream }

func (b byColumn) Columns() []string { return b.st.rows.Columns() }
func (b byColumn) Close() error      { return b.st.rows.Close() }

func (b byColumn) Next([]driver.Value) error {
	st, rows := b.st, b.st.rows.(driver.RowsColumnScanner)
	if err := rows.NextRow(); err != nil || !st.isRecording() && len(st.returned) >= st.awaited {
		return err
	}
	if st.row == nil {
		st.row = make([]driver.Value, len(rows.Columns()))
	}
	for i := range st.row {
		if rows.ScanColumn(driver.ScanContext{}, i, (*cell)(&st.cell)) != nil {
			// The caller may have a destination that does take this value.
			if st.fill != nil {
				st.why = reason.OddResult
			}
			st.stopRecording(true)
			st.awaited, st.returned = 0, nil
			break
		}
		st.row[i] = st.cell.value
	}
	return nil
}

// A cell takes a value as it is, where a *any would copy bytes.
type cell struct{ value driver.Value }

func (c *cell) Scan(value any) error {
	c.value = value
	return nil
}

// startReading fills r, and returns rows that scan as the driver's do.
func (st *stream) startReading(r *readAhead) driver.Rows {
	scanner, scans := r.live.(driver.RowsColumnScanner)
	if !scans {
		r.fill(r.nextLive)
		return r
	}
	s := &scanningReadAhead{readAhead: r, scanner: scanner, st: st}
	r.fill(s.readRow)
	return s
}

// A scanningReadAhead scans the rows that it has read ahead as those of a hit.
type scanningReadAhead struct {
	*readAhead
	scanner driver.RowsColumnScanner
	st      *stream
	// row is the current one, or nil if that is the driver's.
	row []driver.Value
	// stopped is set if the driver is at a row that could not be read ahead.
	stopped bool
}

func (s *scanningReadAhead) readRow(dest []driver.Value) bool {
	if !s.goesOn(s.scanner.NextRow()) {
		return false
	}
	var c cell
	for i := range dest {
		if s.stopped = s.scanner.ScanColumn(driver.ScanContext{}, i, &c) != nil; s.stopped {
			return false // the caller may have a destination that does take this value
		}
		dest[i] = c.value
	}
	return true
}

func (s *scanningReadAhead) NextRow() error {
	switch s.row = nil; {
	case len(s.ahead) > 0:
		s.row = s.takeRow()
	case s.stopped:
		s.stopped = false
	case s.live == nil || !s.goesOn(s.scanner.NextRow()):
		return s.end()
	}
	return nil
}

func (s *scanningReadAhead) Next(dest []driver.Value) error {
	err := s.NextRow()
	for i := 0; err == nil && i < len(dest); i++ {
		var c cell
		err = s.ScanColumn(driver.ScanContext{}, i, &c)
		dest[i] = c.value
	}
	return err
}

func (s *scanningReadAhead) ScanColumn(ctx driver.ScanContext, i int, dest any) error {
	if s.row == nil {
		return s.scanner.ScanColumn(ctx, i, dest)
	}
	st := s.st
	standard, err := isStandard(dest)
	switch {
	case err != nil:
		return err
	case standard || st.conn.pgx == nil:
		return sql.ConvertAssign(ctx, dest, s.row[i])
	}
	query := pgxscan.Query{Context: st.Context, Args: st.call.Args, Prepared: st.call.Prepared}
	return st.conn.pgx.Scan(query, s.ColumnTypeDatabaseTypeName(i), s.row[i], dest)
}
