package codec

import (
	"database/sql/driver"
	"reflect"
	"slices"
)

// A Description is what a driver's rows say of their columns, kept for when they are closed.
type Description struct {
	names   []string
	columns []column
	shapes  []shape
}

// Describe asks rows that have not been read yet.
func Describe(rows driver.Rows) Description {
	d, kept := describe(rows), Description{names: slices.Clone(rows.Columns())}
	for i := range kept.names {
		kept.columns, kept.shapes = append(kept.columns, d.column(i)), append(kept.shapes, d.shape(i))
	}
	return kept
}

// Columns returns the column names.
func (d *Description) Columns() []string { return d.names }

// ColumnTypeDatabaseTypeName is as in package driver.
func (d *Description) ColumnTypeDatabaseTypeName(i int) string { return d.columns[i].databaseType }

// ColumnTypeScanType is as in package driver.
func (d *Description) ColumnTypeScanType(i int) reflect.Type { return d.shapes[i].scanType }

// ColumnTypeLength is as in package driver.
func (d *Description) ColumnTypeLength(i int) (length int64, ok bool) {
	return d.shapes[i].length, d.shapes[i].hasLength
}

// ColumnTypeNullable is as in package driver.
func (d *Description) ColumnTypeNullable(i int) (nullable, ok bool) {
	return d.columns[i].nullable, d.columns[i].hasNullable
}

// ColumnTypePrecisionScale is as in package driver.
func (d *Description) ColumnTypePrecisionScale(i int) (precision, scale int64, ok bool) {
	return d.columns[i].precision, d.columns[i].scale, d.columns[i].hasPrecision
}
