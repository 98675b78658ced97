// Package keying turns a statement, its arguments and the identity of the
// session that runs it into a cache key. It does no I/O.
//
// Two reads get the same key only if a driver could not tell them apart. An
// argument for which that cannot be promised gets no key.
package keying

import (
	"crypto/sha256"
	"database/sql/driver"
	"encoding/binary"
	"iter"
	"math"
	"time"
)

// A Key is a SHA-256 digest.
type Key [32]byte

// Digest returns the key of a list of texts. The borders between them count.
func Digest(parts ...string) Key {
	material := make([]byte, 0, 512)
	for _, part := range parts {
		material = appendText(material, part)
	}
	return Sum(material)
}

// Sum returns the key of the material that Append built.
func Sum(material []byte) Key { return sha256.Sum256(material) }

// Append appends the material of a read's key to buf. It reports false, and
// returns buf as it was, if an argument cannot be encoded exactly, or the
// arguments take more than 256 KiB.
//
// The standard driver.Value types and int cost no allocation. Others, which
// drivers such as pgx take unconverted, are accepted if they are plain data:
// basic types, and pointers, slices, arrays, structs and string-keyed maps of
// them, nested at most 200 deep. Their Value,
// MarshalJSON, MarshalText and String methods are called, and the answers count.
func Append(buf []byte, statement, identity Key, scope string, flags byte, args []driver.NamedValue) ([]byte, bool) {
	start := len(buf)
	buf = append(append(buf, statement[:]...), identity[:]...)
	buf = binary.AppendUvarint(append(appendText(buf, scope), flags), uint64(len(args)))
	for i := range args {
		arg := &args[i]
		if len(buf)-start+textLength(arg.Value) > maxMaterial {
			return buf[:start], false
		}
		buf = binary.AppendVarint(appendText(buf, arg.Name), int64(arg.Ordinal))
		var standard bool
		if buf, standard = appendStandard(buf, arg.Value); standard {
			continue
		}
		var w walker
		if !w.argument(arg.Value) || len(buf)-start+len(w.material) > maxMaterial {
			return buf[:start], false
		}
		buf = appendText(append(buf, tagWalked), w.material)
	}
	return buf, true
}

func textLength(value driver.Value) int {
	switch v := value.(type) {
	case string:
		return len(v)
	case []byte:
		return len(v)
	}
	return 0
}

// Texts yields every text among the arguments: strings and bytes at any depth,
// and those that their methods return. It may miss some in an argument that
// Append refuses.
func Texts(args []driver.NamedValue) iter.Seq[string] {
	return func(yield func(string) bool) {
		var one [1]string
		for i := range args {
			for _, text := range appendTexts(one[:0], args[i].Value) {
				if !yield(text) {
					return
				}
			}
		}
	}
}

func appendTexts(texts []string, value driver.Value) []string {
	switch v := value.(type) {
	case nil, bool, int, int64, float64, time.Time:
		return texts
	case string:
		return append(texts, v)
	case []byte:
		return append(texts, string(v))
	}
	w := walker{wantTexts: true}
	w.argument(value)
	return append(texts, w.texts...)
}

const (
	tagNil byte = iota
	tagBool
	tagInt
	tagInt64
	tagFloat64
	tagString
	tagBytes
	tagNilBytes
	tagTime
	tagWalked
)

// appendStandard reports false, and appends nothing, for a value that needs reflection.
func appendStandard(buf []byte, value driver.Value) ([]byte, bool) {
	switch v := value.(type) {
	case nil:
		return append(buf, tagNil), true
	case bool:
		return appendBool(append(buf, tagBool), v), true
	case int:
		return binary.AppendVarint(append(buf, tagInt), int64(v)), true
	case int64:
		return binary.AppendVarint(append(buf, tagInt64), v), true
	case float64:
		return appendFloat(append(buf, tagFloat64), v), true
	case string:
		return appendText(append(buf, tagString), v), true
	case []byte:
		if v == nil {
			return append(buf, tagNilBytes), true
		}
		return appendText(append(buf, tagBytes), v), true
	case time.Time:
		return appendTime(append(buf, tagTime), v), true
	}
	return buf, false
}

func appendText[T string | []byte](buf []byte, text T) []byte {
	buf = binary.AppendUvarint(buf, uint64(len(text)))
	return append(buf, text...)
}

func appendBool(buf []byte, b bool) []byte {
	var bit byte
	if b {
		bit = 1
	}
	return append(buf, bit)
}

func appendFloat(buf []byte, f float64) []byte {
	return binary.LittleEndian.AppendUint64(buf, math.Float64bits(f))
}

// clockOrigin is what monotonic clock readings are measured from.
var clockOrigin = time.Now()

func appendTime(buf []byte, t time.Time) []byte {
	name, offset := t.Zone()
	buf = binary.AppendVarint(binary.AppendVarint(buf, t.Unix()), int64(t.Nanosecond()))
	buf = binary.AppendVarint(appendText(appendText(buf, t.Location().String()), name), int64(offset))
	// modernc's SQLite driver binds t.String(), which shows a monotonic reading.
	monotonic := t != t.Round(0) // Equal ignores that reading
	if buf = appendBool(buf, monotonic); monotonic {
		buf = binary.AppendVarint(buf, int64(t.Sub(clockOrigin)))
	}
	return buf
}
