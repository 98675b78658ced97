// Package pgxscan scans cached values as pgx's database/sql driver scans its own rows.
//
// That driver leaves scalars and each sql.Scanner to database/sql, and hands any other
// destination to the connection's type map, with the bytes that the server sent. This
// package restores those bytes and calls the same map. It reaches pgx by reflection,
// so that programs without pgx do not link it.
package pgxscan

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	pgxPath = "github.com/jackc/pgx/v5"
	// DriverPath is the package of pgx's driver.
	DriverPath = pgxPath + "/stdlib"
)

// PostgreSQL's format codes.
const (
	textFormat int16 = iota
	binaryFormat
)

// binaryTypes are those that the driver asks for in binary. Its value of any other
// type is the server's text, unchanged.
var binaryTypes = strings.Fields("BOOL BYTEA CID DATE FLOAT4 FLOAT8 INT2 INT4 INT8 OID TIMESTAMP TIMESTAMPTZ XID")

type typeMap interface {
	Scan(oid uint32, format int16, src []byte, dest any) error
	Encode(oid uint32, format int16, value any, buf []byte) ([]byte, error)
}

// A Scanner serves one connection, from one goroutine at a time.
type Scanner struct {
	conn    reflect.Value // a *pgx.Conn
	queryer driver.QueryerContext
	types   typeMap
	// oids and defaultMode spare reflection after the first use.
	oids        map[string]uint32
	defaultMode string
}

// New returns nil unless the connection is pgx's, or wraps one.
func New(c driver.Conn) *Scanner {
	const maxWrappers = 6
	if c = find(c, maxWrappers); c == nil {
		return nil
	}
	conn := reflect.ValueOf(c).MethodByName("Conn").Call(nil)[0]
	types, ok := conn.MethodByName("TypeMap").Call(nil)[0].Interface().(typeMap)
	if !ok {
		return nil
	}
	return &Scanner{conn: conn, queryer: c.(driver.QueryerContext), types: types}
}

// find looks for pgx's connection among those that c holds in its fields.
func find(c driver.Conn, depth int) driver.Conn {
	v := reflect.Indirect(reflect.ValueOf(c))
	switch {
	case v.Kind() != reflect.Struct || depth == 0:
		return nil
	case v.Type().PkgPath() == DriverPath:
		return c
	case !v.CanAddr():
		copied := reflect.New(v.Type()).Elem()
		copied.Set(v)
		v = copied
	}
	for field, value := range v.Fields() {
		if field.Type.Implements(reflect.TypeFor[driver.Conn]()) {
			// NewAt makes an unexported field readable.
			held, _ := reflect.NewAt(field.Type, value.Addr().UnsafePointer()).Elem().Interface().(driver.Conn)
			if found := find(held, depth-1); found != nil {
				return found
			}
		}
	}
	return nil
}

// A Query is the call whose result is being scanned.
type Query struct {
	Context  context.Context
	Args     []driver.NamedValue
	Prepared bool
}

// Scan assigns a value to a destination that IsStandard refuses. The type's name is
// the one that the driver reported, and a []byte becomes the destination's.
func (s *Scanner) Scan(q Query, typeName string, value driver.Value, dest any) error {
	oid, format := s.oid(typeName), textFormat
	encoded := slices.Contains(binaryTypes, typeName)
	if encoded && (q.Prepared || s.describes(q.Args)) {
		format = binaryFormat
	}
	var src []byte
	var err error
	switch text, isText := value.(string); {
	case value == nil:
	case isText && format == binaryFormat:
		src = infinity(typeName, text)
	case isText:
		src = []byte(text)
	case !encoded:
		src, _ = value.([]byte)
	case format == textFormat && strings.HasPrefix(typeName, "FLOAT"):
		src = spellFloat(value.(float64), typeName)
	case format == textFormat && typeName == "TIMESTAMPTZ" && !takesOnlyTime(dest):
		src, err = s.spellTime(q.Context, value.(time.Time))
	default:
		src, err = s.types.Encode(oid, format, value, []byte{})
	}
	if err != nil {
		return err
	}
	return s.types.Scan(oid, format, src, dest)
}

func takesOnlyTime(dest any) bool {
	t := reflect.TypeOf(dest)
	_, takesTime := t.MethodByName("ScanTimestamptz")
	_, takesText := t.MethodByName("ScanText")
	return takesTime && !takesText && !t.Implements(bytesScannerType)
}

// spellTime asks for the text of a timestamptz, whose offset the driver's value has lost.
func (s *Scanner) spellTime(ctx context.Context, t time.Time) ([]byte, error) {
	rows, err := s.queryer.QueryContext(ctx, "select $1::timestamptz::text", []driver.NamedValue{{Ordinal: 1, Value: t}})
	if err != nil {
		return nil, err
	}
	var row [1]driver.Value
	err = errors.Join(rows.Next(row[:]), rows.Close())
	text, _ := row[0].(string)
	return []byte(text), err
}

// spellFloat writes a number as the server does.
func spellFloat(f float64, typeName string) []byte {
	bits, large := 64, 1e15
	if typeName == "FLOAT4" {
		bits, large = 32, 1e6
	}
	switch size := math.Abs(f); {
	case math.IsInf(f, 1):
		return []byte("Infinity")
	case math.IsInf(f, -1):
		return []byte("-Infinity")
	case size >= large, size != 0 && size < 1e-4:
		return strconv.AppendFloat(nil, f, 'e', -1, bits)
	}
	return strconv.AppendFloat(nil, f, 'f', -1, bits)
}

// infinity encodes the only dates and times that the driver returns as text.
func infinity(typeName, text string) []byte {
	bits := uint64(math.MaxInt64)
	if strings.HasPrefix(text, "-") {
		bits++
	}
	src := binary.BigEndian.AppendUint64(nil, bits)
	if typeName == "DATE" {
		return src[:4]
	}
	return src
}

// describes reports whether pgx learns a query's types before it runs it. If not, it
// gets every value as text.
func (s *Scanner) describes(args []driver.NamedValue) bool {
	if s.defaultMode == "" {
		config := s.conn.MethodByName("Config").Call(nil)[0].Elem()
		s.defaultMode = fmt.Sprint(config.FieldByName("DefaultQueryExecMode"))
	}
	mode := s.defaultMode
	for _, arg := range args {
		if t := reflect.TypeOf(arg.Value); t != nil && t.PkgPath() == pgxPath && t.Name() == "QueryExecMode" {
			mode = fmt.Sprint(arg.Value)
		}
	}
	return mode != "exec" && mode != "simple protocol"
}

// oid undoes ColumnTypeDatabaseTypeName, which gives a name in capitals, or else the
// number. It returns zero for a type that this connection has not registered.
func (s *Scanner) oid(typeName string) uint32 {
	if oid, ok := s.oids[typeName]; ok {
		return oid
	}
	if oid, err := strconv.ParseUint(typeName, 10, 32); err == nil {
		return uint32(oid)
	}
	types, name := reflect.ValueOf(s.types), strings.ToLower(typeName)
	// pgx has no method that lists the application's types, whose names may have capitals.
	if own := types.Elem().FieldByName("nameToType"); own.Kind() == reflect.Map {
		for key := range own.Seq() {
			if strings.EqualFold(key.String(), typeName) {
				name = key.String()
			}
		}
	}
	found := types.MethodByName("TypeForName").Call([]reflect.Value{reflect.ValueOf(name)})[0]
	if found.IsNil() {
		return 0
	}
	if s.oids == nil {
		s.oids = map[string]uint32{}
	}
	s.oids[typeName], _ = reflect.TypeAssert[uint32](found.Elem().FieldByName("OID"))
	return s.oids[typeName]
}

var (
	scannerType = reflect.TypeFor[sql.Scanner]()
	timeType    = reflect.TypeFor[time.Time]()
	// These stand for pgtype.ArraySetter and pgtype.BytesScanner.
	arraySetterType = reflect.TypeFor[interface {
		ScanIndex(int) any
		ScanIndexType() any
	}]()
	bytesScannerType = reflect.TypeFor[interface{ ScanBytes([]byte) error }]()

	standardTypes sync.Map
)

// IsStandard reports whether the driver leaves a destination of this type to database/sql.
func IsStandard(t reflect.Type) bool {
	known, ok := standardTypes.Load(t)
	if !ok {
		known = isStandard(t, nil)
		standardTypes.Store(t, known)
	}
	return known.(bool)
}

// isStandard is given the pointers that led to t, since a named one can point to itself.
func isStandard(t reflect.Type, pointers []reflect.Type) bool {
	switch kind := t.Kind(); {
	case t.Implements(scannerType):
		return true
	case t.Implements(arraySetterType), t.Implements(bytesScannerType), slices.Contains(pointers, t):
		return false
	case kind == reflect.Pointer:
		return isStandard(t.Elem(), append(pointers, t))
	case kind == reflect.Slice:
		return t.Elem().Kind() == reflect.Uint8
	case kind == reflect.Struct:
		return t.ConvertibleTo(timeType)
	default:
		isNumber := reflect.Int <= kind && kind <= reflect.Float64 && kind != reflect.Uintptr
		return isNumber || kind == reflect.Bool || kind == reflect.String || kind == reflect.Interface
	}
}
