// Package codec turns the rows of a query into bytes and back, exactly: values,
// Go types, time zones and column metadata. The bytes are self-contained, so
// another process can read them, and equal results give equal bytes.
//
// The layout, with numbers as varints and texts prefixed by their length:
//
//	result = version, column count, column..., row..., markEnd, row count (4 bytes)
//	column = name, database type, nullability, precision and scale, shape
//	shape  = scan type's name, length
//	row    = markRow, cell...
//	cell   = [markShape, shape], [markZone, zone], tag, payload
package codec

import (
	"encoding/binary"
	"errors"
)

var (
	// ErrTooLarge means that a result outgrew the recorder's limit.
	ErrTooLarge = errors.New("the result is too large to cache")
	// ErrBusy means that other results have spent the allowance.
	ErrBusy = errors.New("other results take the memory that this one needs")
	// ErrType means that a result holds a value or a column type that could not be restored exactly.
	ErrType = errors.New("the result holds a Go type that cannot be cached")

	errCorrupt  = errors.New("the cached result is damaged, or from another version")
	errScanType = errors.New("the cached result has a scan type that this process has not seen")
	errZone     = errors.New("the cached result has a time zone whose rules this process lacks")
)

const (
	version      = 1
	rowCountSize = 4
	trailerSize  = 1 + rowCountSize
)

// Tags name the Go type of a value, and marks the structure around values.
// Changing one calls for a new version.
const (
	tagNil byte = iota + 1
	tagFalse
	tagTrue
	tagString
	tagBytes
	tagNilBytes
	tagTime
	tagFloat64
	tagFloat32
	tagInt64
	tagInt32
	tagInt16
	tagInt8
	tagInt
	tagUint64
	tagUint32
	tagUint16
	tagUint8
	tagUint

	markRow
	markShape
	markZone
	markEnd
)

func appendText[T string | []byte](buf []byte, text T) []byte {
	return append(binary.AppendUvarint(buf, uint64(len(text))), text...)
}

func appendBool(buf []byte, b bool) []byte {
	if b {
		return append(buf, tagTrue)
	}
	return append(buf, tagFalse)
}

// A reader consumes bytes. After its first error it returns only zero values.
type reader struct {
	data []byte
	err  error
}

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
	r.data = nil
}

func (r *reader) require(ok bool) {
	if !ok {
		r.fail(errCorrupt)
	}
}

func (r *reader) byte() byte {
	if len(r.data) == 0 {
		r.fail(errCorrupt)
		return 0
	}
	b := r.data[0]
	r.data = r.data[1:]
	return b
}

func (r *reader) bool() bool {
	tag := r.byte()
	r.require(tag == tagTrue || tag == tagFalse)
	return tag == tagTrue
}

func (r *reader) uvarint() uint64 {
	v, n := binary.Uvarint(r.data)
	if n <= 0 {
		r.fail(errCorrupt)
		return 0
	}
	r.data = r.data[n:]
	return v
}

// varint undoes the zigzag encoding of binary.AppendVarint.
func (r *reader) varint() int64 {
	v := r.uvarint()
	return int64(v>>1) ^ -int64(v&1)
}

// take returns the next n bytes without copying them.
func (r *reader) take(n uint64) []byte {
	if n > uint64(len(r.data)) {
		r.fail(errCorrupt)
		return nil
	}
	taken := r.data[:n]
	r.data = r.data[n:]
	return taken
}

func (r *reader) text() []byte { return r.take(r.uvarint()) }

func (r *reader) fixed64() uint64 {
	var word [8]byte
	copy(word[:], r.take(8))
	return binary.LittleEndian.Uint64(word[:])
}
