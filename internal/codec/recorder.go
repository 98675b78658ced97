package codec

import (
	"database/sql/driver"
	"encoding/binary"
	"math"
	"reflect"
	"slices"
	"time"
)

// maxIdleBuffer is the largest buffer that a recorder keeps between results.
// Every connection has one.
const maxIdleBuffer = 8 << 10

// A Recorder encodes one result after another, row by row. Its zero value is
// ready for Start. It is for one goroutine at a time.
type Recorder struct {
	buf   []byte
	limit int
	// drawn is what the buffer has taken from the allowance.
	allowance *Allowance
	drawn     int
	rows      uint32
	err       error
	describer describer
	columns   []recordedColumn
	zones     []zone
	// fixed is the last fixed zone that was met, which the next result is likely to have.
	fixed knownZone
}

type knownZone struct {
	location *time.Location
	zone
}

// A recordedColumn is what a column held on the previous row.
type recordedColumn struct {
	shape     shape
	valueType reflect.Type
	location  *time.Location
	zone      int // the index of location's zone
}

// Start begins a result of at most limit bytes, and reads its columns' names
// and metadata. Call it before the first rows.Next. A large result draws on the
// allowance until Reset.
func (r *Recorder) Start(rows driver.Rows, limit int, allowance *Allowance) {
	r.Reset()
	r.allowance = allowance
	r.limit, r.describer = min(limit, math.MaxInt32)-trailerSize, describe(rows)
	names := rows.Columns()
	r.buf = binary.AppendUvarint(append(r.buf, version), uint64(len(names)))
	r.columns = slices.Grow(r.columns, len(names))
	for i, name := range names {
		r.columns = append(r.columns, recordedColumn{})
		r.buf = r.describer.appendColumn(appendText(r.buf, name), i)
		r.addShape(i, r.describer.shape(i))
	}
	r.settle()
}

// Add records the row that rows.Next has just returned. Once it reports false
// the result is dropped, and Err says why.
func (r *Recorder) Add(row []driver.Value) bool {
	if r.err != nil {
		return false
	}
	if len(row) != len(r.columns) {
		r.err = ErrType
	}
	r.buf = append(r.buf, markRow)
	for i := 0; i < len(row) && r.err == nil; i++ {
		r.followShape(i, row[i])
		r.addValue(i, row[i])
	}
	r.rows++
	return r.settle()
}

// Err returns ErrTooLarge, ErrBusy or ErrType if the result was dropped.
func (r *Recorder) Err() error { return r.err }

// Bytes returns the result so far, or nil if it was dropped. The bytes are
// valid until the next Start, Add or Reset.
func (r *Recorder) Bytes() []byte {
	if len(r.buf) == 0 {
		return nil
	}
	r.buf = slices.Grow(r.buf, trailerSize)
	return binary.LittleEndian.AppendUint32(append(r.buf, markEnd), r.rows)
}

// Reset forgets the result, and lets go of its rows and of a large buffer.
func (r *Recorder) Reset() {
	if r.drawn > 0 {
		r.allowance.Return(r.drawn)
	}
	if cap(r.buf) > maxIdleBuffer {
		*r = Recorder{}
		return
	}
	*r = Recorder{buf: r.buf[:0], columns: r.columns[:0], zones: r.zones[:0], fixed: r.fixed}
}

// settle drops the result if it has failed or outgrown the limit.
func (r *Recorder) settle() bool {
	if r.fits(0) {
		return true
	}
	err := r.err
	r.Reset()
	r.err = err
	return false
}

func (r *Recorder) fits(more int) bool {
	switch size := len(r.buf) + more; {
	case r.err != nil:
	case size > r.limit:
		r.err = ErrTooLarge
	case size > max(maxIdleBuffer, r.drawn):
		r.grow(min(size+size/2, r.limit+trailerSize))
	}
	return r.err == nil
}

// grow draws for a larger buffer before it makes one.
func (r *Recorder) grow(size int) {
	if !r.allowance.Draw(size - r.drawn) {
		r.err = ErrBusy
		return
	}
	if r.drawn = size; size > cap(r.buf) {
		r.buf = append(make([]byte, 0, size), r.buf...)
	}
}

// followShape records a column's shape if this row changed it. That takes a
// value of another Go type, or a time, which SQLite stores as text or number.
func (r *Recorder) followShape(i int, value driver.Value) {
	c, valueType := &r.columns[i], reflect.TypeOf(value)
	if _, isTime := value.(time.Time); valueType == c.valueType && !isTime && r.rows > 0 {
		return
	}
	c.valueType = valueType
	if s := r.describer.shape(i); s != c.shape {
		r.buf = append(r.buf, markShape)
		r.addShape(i, s)
	}
}

func (r *Recorder) addShape(i int, s shape) {
	var ok bool
	if r.buf, ok = appendShape(r.buf, s); !ok {
		r.err = ErrType
	}
	r.columns[i].shape = s
}

func (r *Recorder) addValue(i int, value driver.Value) {
	switch v := value.(type) {
	case nil:
		r.buf = append(r.buf, tagNil)
	case bool:
		r.buf = appendBool(r.buf, v)
	case string:
		if r.fits(len(v)) {
			r.buf = appendText(append(r.buf, tagString), v)
		}
	case []byte:
		if v == nil {
			r.buf = append(r.buf, tagNilBytes)
		} else if r.fits(len(v)) {
			r.buf = appendText(append(r.buf, tagBytes), v)
		}
	case time.Time:
		r.addTime(&r.columns[i], v)
	default:
		r.addNumber(value)
	}
}

func (r *Recorder) addNumber(value driver.Value) {
	switch v := value.(type) {
	case int64:
		r.addInt(tagInt64, v)
	case float64:
		r.buf = binary.LittleEndian.AppendUint64(append(r.buf, tagFloat64), math.Float64bits(v))
	case float32:
		r.addUint(tagFloat32, uint64(math.Float32bits(v)))
	case int32:
		r.addInt(tagInt32, int64(v))
	case int16:
		r.addInt(tagInt16, int64(v))
	case int8:
		r.addInt(tagInt8, int64(v))
	case int:
		r.addInt(tagInt, int64(v))
	case uint64:
		r.addUint(tagUint64, v)
	case uint32:
		r.addUint(tagUint32, uint64(v))
	case uint16:
		r.addUint(tagUint16, uint64(v))
	case uint8:
		r.addUint(tagUint8, uint64(v))
	case uint:
		r.addUint(tagUint, uint64(v))
	default:
		r.err = ErrType
	}
}

func (r *Recorder) addInt(tag byte, v int64)   { r.buf = binary.AppendVarint(append(r.buf, tag), v) }
func (r *Recorder) addUint(tag byte, v uint64) { r.buf = binary.AppendUvarint(append(r.buf, tag), v) }

func (r *Recorder) addTime(c *recordedColumn, t time.Time) {
	if t != t.Round(0) { // only == sees a monotonic reading, which cannot be restored
		r.err = ErrType
		return
	}
	if t.Location() != c.location {
		c.location, c.zone = t.Location(), r.addZone(t)
	}
	r.addUint(tagTime, uint64(c.zone))
	r.buf = binary.AppendUvarint(binary.AppendVarint(r.buf, t.Unix()), uint64(t.Nanosecond()))
}

// addZone returns the index of t's zone, which it describes on first use.
func (r *Recorder) addZone(t time.Time) int {
	z := r.fixed.zone
	if t.Location() != r.fixed.location {
		z = zoneOf(t)
		if z.remember(t.Location()); z.kind == zoneFixed {
			r.fixed = knownZone{t.Location(), z}
		}
	}
	if i := slices.Index(r.zones, z); i >= 0 {
		return i
	}
	if len(r.zones) == maxZones {
		r.err = ErrType
	}
	r.zones = append(r.zones, z)
	r.buf = appendZone(append(r.buf, markZone), z)
	return len(r.zones) - 1
}
