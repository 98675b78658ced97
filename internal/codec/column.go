package codec

import (
	"database/sql"
	"database/sql/driver"
	"encoding/binary"
	"reflect"
	"time"
)

// A shape is the part of a column's metadata that may follow the current
// row's value, as it does in SQLite.
type shape struct {
	scanType  reflect.Type // may be nil
	length    int64
	hasLength bool
}

// A reshape gives a column's shape once so many rows have been read.
type reshape struct {
	rowsRead int
	shape    *shape
}

type column struct {
	databaseType          string
	precision, scale      int64
	hasPrecision          bool
	nullable, hasNullable bool
	hasBytes              bool      // some value is a []byte
	shapes                []reshape // ascending, and the first is for no rows read
}

// minColumnSize is the fewest bytes that a column's description takes.
const minColumnSize = 10

var (
	anyType = reflect.TypeFor[any]()

	// usualScanTypes need no lock, and let a process decode what another recorded.
	// Each miss searches them in order, so the commonest come first.
	usualScanTypes = named(anyType, int64(0), "", int32(0), float64(0), time.Time{}, false, []byte(nil),
		sql.NullString{}, sql.NullInt64{}, sql.NullTime{}, sql.NullFloat64{}, sql.NullInt32{}, sql.RawBytes(nil),
		0, int8(0), int16(0), uint(0), uint8(0), uint16(0), uint32(0), uint64(0), float32(0), new(any),
		time.Duration(0), sql.NullBool{}, sql.NullByte{}, sql.NullInt16{}, sql.Null[uint64]{})

	otherScanTypes registry[string, reflect.Type]
)

type namedType struct {
	t    reflect.Type
	name string
}

func named(first reflect.Type, samples ...any) []namedType {
	types := []namedType{{first, first.String()}}
	for _, sample := range samples {
		t := reflect.TypeOf(sample)
		types = append(types, namedType{t, t.String()})
	}
	return types
}

func scanTypeNamed(name string) reflect.Type {
	for _, usual := range usualScanTypes {
		if usual.name == name {
			return usual.t
		}
	}
	t, _ := otherScanTypes.get(name)
	return t
}

// nameScanType reports false if the name would not lead back to t.
func nameScanType(t reflect.Type) (string, bool) {
	if t == nil {
		return "", true
	}
	for _, usual := range usualScanTypes {
		if usual.t == t {
			return usual.name, true
		}
	}
	name := t.String()
	known := scanTypeNamed(name)
	if known == nil {
		known = otherScanTypes.claim(name, t)
	}
	return name, known == t
}

// A describer asks a driver about its columns. Where the driver lacks an
// interface, it answers as database/sql does.
type describer struct {
	scanType     driver.RowsColumnTypeScanType
	length       driver.RowsColumnTypeLength
	databaseType driver.RowsColumnTypeDatabaseTypeName
	nullable     driver.RowsColumnTypeNullable
	precision    driver.RowsColumnTypePrecisionScale
}

func describe(rows driver.Rows) (d describer) {
	d.scanType, _ = rows.(driver.RowsColumnTypeScanType)
	d.length, _ = rows.(driver.RowsColumnTypeLength)
	d.databaseType, _ = rows.(driver.RowsColumnTypeDatabaseTypeName)
	d.nullable, _ = rows.(driver.RowsColumnTypeNullable)
	d.precision, _ = rows.(driver.RowsColumnTypePrecisionScale)
	return d
}

func (d *describer) shape(i int) shape {
	s := shape{scanType: anyType}
	if d.scanType != nil {
		s.scanType = d.scanType.ColumnTypeScanType(i)
	}
	if d.length != nil {
		s.length, s.hasLength = d.length.ColumnTypeLength(i)
	}
	return s
}

// column returns the metadata that is the same on every row.
func (d *describer) column(i int) (c column) {
	if d.databaseType != nil {
		c.databaseType = d.databaseType.ColumnTypeDatabaseTypeName(i)
	}
	if d.nullable != nil {
		c.nullable, c.hasNullable = d.nullable.ColumnTypeNullable(i)
	}
	if d.precision != nil {
		c.precision, c.scale, c.hasPrecision = d.precision.ColumnTypePrecisionScale(i)
	}
	return c
}

func (d *describer) appendColumn(buf []byte, i int) []byte {
	c := d.column(i)
	buf = appendText(buf, c.databaseType)
	buf = appendBool(appendBool(buf, c.nullable), c.hasNullable)
	buf = binary.AppendVarint(binary.AppendVarint(buf, c.precision), c.scale)
	return appendBool(buf, c.hasPrecision)
}

func (r *reader) column() (c column) {
	c.databaseType = string(r.text())
	c.nullable, c.hasNullable = r.bool(), r.bool()
	c.precision, c.scale, c.hasPrecision = r.varint(), r.varint(), r.bool()
	return c
}

func appendShape(buf []byte, s shape) ([]byte, bool) {
	name, ok := nameScanType(s.scanType)
	return appendBool(binary.AppendVarint(appendText(buf, name), s.length), s.hasLength), ok
}

func (r *reader) shape() (s shape) {
	if name := r.text(); len(name) > 0 {
		if s.scanType = scanTypeNamed(string(name)); s.scanType == nil {
			r.fail(errScanType)
		}
	}
	s.length, s.hasLength = r.varint(), r.bool()
	return s
}
