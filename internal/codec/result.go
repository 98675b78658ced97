package codec

import (
	"database/sql/driver"
	"encoding/binary"
	"math"
	"math/bits"
	"time"
	"unsafe"
)

// A Result is a decoded result. It never changes, so goroutines may share it.
type Result struct {
	names       []string
	columns     []column
	values      []driver.Value // row after row
	rows        int
	byteColumns []int // the columns that hold a []byte on some row
	byteTotal   int   // the length of all those values
	size        int
	loan        *loan // nil unless it has drawn on an allowance
}

// Columns returns the column names, which the caller must not change.
func (r *Result) Columns() []string { return r.names }

// Len returns the number of rows.
func (r *Result) Len() int { return r.rows }

// Row returns the values of row i. The caller must change neither the slice
// nor the bytes of a []byte in it.
func (r *Result) Row(i int) []driver.Value {
	start, end := i*len(r.names), (i+1)*len(r.names)
	return r.values[start:end:end]
}

// Size estimates the bytes of heap that the result holds.
func (r *Result) Size() int { return r.size }

// Decode restores what a Recorder wrote, and keeps no reference to data. It
// fails on damaged bytes, and on a scan type or zone that this process cannot
// restore exactly. Its time and memory are linear in len(data).
func Decode(data []byte) (*Result, error) {
	if len(data) <= trailerSize || data[0] != version {
		return nil, errCorrupt
	}
	end := len(data) - rowCountSize
	d := decoder{reader: reader{data: data[1:end]}, result: new(Result), shapes: map[shape]*shape{}}
	d.readColumns()
	d.readRows(uint64(binary.LittleEndian.Uint32(data[end:])))
	if d.require(d.byte() == markEnd && len(d.data) == 0); d.err != nil {
		return nil, d.err
	}
	d.finish()
	return d.result, nil
}

type decoder struct {
	reader
	result *Result
	zones  []*time.Location
	shapes map[shape]*shape
}

func (d *decoder) readColumns() {
	count := d.uvarint()
	if d.require(count <= uint64(len(d.data)/minColumnSize)); d.err != nil {
		return
	}
	r := d.result
	r.names, r.columns = make([]string, count), make([]column, count)
	for i := range r.columns {
		r.names[i], r.columns[i] = string(d.text()), d.column()
		d.readShape(&r.columns[i], 0)
	}
}

func (d *decoder) readShape(c *column, rowsRead int) {
	s := d.shape()
	shared := d.shapes[s]
	if shared == nil {
		shared = new(s)
		d.shapes[s] = shared
	}
	c.shapes = append(c.shapes, reshape{rowsRead, shared})
}

func (d *decoder) readRows(count uint64) {
	r := d.result
	// A row takes at least its mark and a tag for each value.
	if d.require(count <= uint64(len(d.data)/(1+len(r.columns)))); d.err != nil {
		return
	}
	r.rows = int(count)
	r.values = make([]driver.Value, 0, r.rows*len(r.columns))
	for row := 1; row <= r.rows && d.err == nil; row++ {
		d.require(d.byte() == markRow)
		for i := range r.columns {
			r.values = append(r.values, d.readCell(&r.columns[i], row))
		}
	}
}

func (d *decoder) readCell(c *column, row int) driver.Value {
	tag := d.byte()
	if tag == markShape {
		d.readShape(c, row)
		tag = d.byte()
	}
	if tag == markZone {
		d.zones = append(d.zones, d.location())
		d.require(len(d.zones) <= maxZones)
		tag = d.byte()
	}
	switch tag {
	case tagNil:
		return nil
	case tagFalse, tagTrue:
		return tag == tagTrue
	case tagString:
		// Each string is allocated alone, or a caller that kept one would keep them all.
		return string(d.text())
	case tagBytes:
		c.hasBytes = true
		text := d.text()
		return append(make([]byte, 0, len(text)), text...)
	case tagNilBytes:
		return []byte(nil)
	case tagTime:
		return d.readTime()
	}
	return d.readNumber(tag)
}

func (d *decoder) readTime() driver.Value {
	zone, seconds, nanos := d.uvarint(), d.varint(), d.uvarint()
	if d.require(zone < uint64(len(d.zones)) && nanos < uint64(time.Second)); d.err != nil {
		return nil
	}
	return time.Unix(seconds, int64(nanos)).In(d.zones[zone])
}

func (d *decoder) readNumber(tag byte) driver.Value {
	switch tag {
	case tagInt64:
		return d.varint()
	case tagFloat64:
		return math.Float64frombits(d.fixed64())
	case tagFloat32:
		return math.Float32frombits(narrow[uint32](d, d.uvarint()))
	case tagInt32:
		return narrow[int32](d, d.varint())
	case tagInt16:
		return narrow[int16](d, d.varint())
	case tagInt8:
		return narrow[int8](d, d.varint())
	case tagInt:
		return narrow[int](d, d.varint())
	case tagUint64:
		return d.uvarint()
	case tagUint32:
		return narrow[uint32](d, d.uvarint())
	case tagUint16:
		return narrow[uint16](d, d.uvarint())
	case tagUint8:
		return narrow[uint8](d, d.uvarint())
	case tagUint:
		return narrow[uint](d, d.uvarint())
	}
	d.fail(errCorrupt)
	return nil
}

func narrow[To int | int32 | int16 | int8 | uint | uint32 | uint16 | uint8, From int64 | uint64](d *decoder, v From) To {
	d.require(From(To(v)) == v)
	return To(v)
}

// finish works out what replaying and budgeting need to know.
func (d *decoder) finish() {
	r := d.result
	for i, c := range r.columns {
		if c.hasBytes {
			r.byteColumns = append(r.byteColumns, i)
		}
		r.size += allocated(len(r.names[i])) + allocated(len(c.databaseType)) + sliceSize(c.shapes)
	}
	for _, v := range r.values {
		if b, ok := v.([]byte); ok {
			r.byteTotal += len(b)
		}
		r.size += valueSize(v)
	}
	r.size += sizeOf[Result]() + len(d.shapes)*sizeOf[shape]() +
		sliceSize(r.names) + sliceSize(r.columns) + sliceSize(r.values) + sliceSize(r.byteColumns)
}

// valueSize is the heap behind an interface value.
func valueSize(value driver.Value) int {
	switch v := value.(type) {
	case nil, bool, int8, uint8:
		return 0
	case int64:
		if uint64(v) <= math.MaxUint8 { // the runtime has these ready
			return 0
		}
	case string:
		return sizeOf[string]() + allocated(len(v))
	case []byte:
		return sizeOf[[]byte]() + allocated(len(v))
	case time.Time:
		return sizeOf[time.Time]()
	}
	return sizeOf[int64]()
}

func sizeOf[T any]() int {
	var v T
	return allocated(int(unsafe.Sizeof(v)))
}

func sliceSize[T any](s []T) int {
	var v T
	return allocated(cap(s) * int(unsafe.Sizeof(v)))
}

// allocated rounds n up about as the allocator does: to eight sizes for each
// power of two, and to whole pages for large objects.
func allocated(n int) int {
	step := 8 << 10
	switch {
	case n <= 32:
		step = 8
	case n <= 32<<10:
		step = max(16, 1<<bits.Len(uint(n-1))/16)
	}
	return (n + step - 1) &^ (step - 1)
}
