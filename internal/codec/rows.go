package codec

import (
	"database/sql/driver"
	"io"
	"reflect"
	"sort"
)

var (
	_ driver.RowsColumnTypeDatabaseTypeName = (*Rows)(nil)
	_ driver.RowsColumnTypeLength           = (*Rows)(nil)
	_ driver.RowsColumnTypeNullable         = (*Rows)(nil)
	_ driver.RowsColumnTypePrecisionScale   = (*Rows)(nil)
	_ driver.RowsColumnTypeScanType         = (*Rows)(nil)
)

// lendingChunk is how much memory is allocated at a time for copies of []byte values.
const lendingChunk = 2 << 10

// Rows replays a Result. Nothing that it hands out can change the Result.
type Rows struct {
	result *Result
	read   int      // rows handed out
	names  []string // this replay's copy
	spare  []byte   // room for the next []byte values
	lent   int      // bytes handed out
}

// Reset starts a replay of result.
func (r *Rows) Reset(result *Result) { *r = Rows{result: result} }

// Close lets go of the result.
func (r *Rows) Close() error {
	if r.result != nil {
		r.result.loan.end()
	}
	r.Reset(nil)
	return nil
}

// Columns returns the column names, in a slice that the caller may keep or change.
func (r *Rows) Columns() []string {
	if r.names == nil && r.result != nil {
		r.names = make([]string, len(r.result.names)) // quicker than slices.Clone
		copy(r.names, r.result.names)
	}
	return r.names
}

// Next copies the next row to dest, or returns io.EOF.
func (r *Rows) Next(dest []driver.Value) error {
	result := r.result
	if result == nil || r.read == result.rows {
		return io.EOF
	}
	copy(dest, result.Row(r.read))
	r.read++
	for _, i := range result.byteColumns {
		if b, _ := dest[i].([]byte); len(b) > 0 {
			dest[i] = r.lend(b)
		}
	}
	return nil
}

// Advance moves to the next row, or returns io.EOF.
func (r *Rows) Advance() error {
	if r.result == nil || r.read == r.result.rows {
		return io.EOF
	}
	r.read++
	return nil
}

// Value returns a value of the current row.
func (r *Rows) Value(column int) driver.Value {
	value := r.result.Row(r.read - 1)[column]
	if b, _ := value.([]byte); len(b) > 0 {
		return r.lend(b)
	}
	return value
}

// lend copies b to memory that is never used again. database/sql would allow
// reuse, but a sql.Scanner that keeps its bytes works with drivers that
// allocate each value, and so it must work on a hit.
func (r *Rows) lend(b []byte) []byte {
	n := len(b)
	if n > len(r.spare) {
		r.spare = make([]byte, max(n, min(lendingChunk, r.result.byteTotal-r.lent)))
	}
	lent := r.spare[:n:n]
	r.spare, r.lent = r.spare[n:], r.lent+n
	copy(lent, b)
	return lent
}

// ColumnTypeDatabaseTypeName returns what the recorded driver did.
func (r *Rows) ColumnTypeDatabaseTypeName(i int) string { return r.result.columns[i].databaseType }

// ColumnTypeNullable returns what the recorded driver did.
func (r *Rows) ColumnTypeNullable(i int) (nullable, ok bool) {
	c := &r.result.columns[i]
	return c.nullable, c.hasNullable
}

// ColumnTypePrecisionScale returns what the recorded driver did.
func (r *Rows) ColumnTypePrecisionScale(i int) (precision, scale int64, ok bool) {
	c := &r.result.columns[i]
	return c.precision, c.scale, c.hasPrecision
}

// ColumnTypeLength returns what the recorded driver did on the current row.
func (r *Rows) ColumnTypeLength(i int) (length int64, ok bool) {
	s := r.shape(i)
	return s.length, s.hasLength
}

// ColumnTypeScanType returns what the recorded driver did on the current row.
func (r *Rows) ColumnTypeScanType(i int) reflect.Type { return r.shape(i).scanType }

func (r *Rows) shape(i int) *shape {
	shapes := r.result.columns[i].shapes
	later := sort.Search(len(shapes), func(j int) bool { return shapes[j].rowsRead > r.read })
	return shapes[later-1].shape
}
