package freshsql

import (
	"database/sql/driver"
	"io"

	"github.com/freshsql/freshsql/internal/codec"
	"github.com/freshsql/freshsql/internal/pgxscan"
)

var (
	_ driver.RowsColumnTypeDatabaseTypeName = (*replay)(nil)
	_ driver.RowsColumnTypeLength           = (*replay)(nil)
	_ driver.RowsColumnTypeNullable         = (*replay)(nil)
	_ driver.RowsColumnTypePrecisionScale   = (*replay)(nil)
	_ driver.RowsColumnTypeScanType         = (*replay)(nil)
)

// A replay is the rows of a hit. Each connection has one to reuse.
type replay struct {
	codec.Rows
	open bool
	// These are set if the driver would scan its rows for itself.
	pgx   *pgxscan.Scanner //nolint:unused // before Go 1.27
	query pgxscan.Query
}

func (r *replay) start(result *codec.Result) *replay {
	if r.open {
		r = &replay{}
	}
	r.open = true
	r.Reset(result)
	return r
}

func (r *replay) Close() error {
	r.open, r.query = false, pgxscan.Query{}
	return r.Rows.Close()
}

// fixedRows are a result of at most one row, which the cache makes up itself.
type fixedRows struct {
	columns []string
	row     []driver.Value
}

func (r *fixedRows) Columns() []string { return r.columns }
func (r *fixedRows) Close() error      { return nil }

func (r *fixedRows) Next(dest []driver.Value) error {
	if copy(dest, r.row) == 0 {
		return io.EOF
	}
	r.row = nil
	return nil
}
