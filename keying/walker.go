package keying

import (
	"bytes"
	"database/sql"
	"database/sql/driver"
	"encoding"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"time"
)

const (
	maxDepth    = 200       // also ends cycles
	maxMaterial = 256 << 10 // also ends shared pointers that multiply
)

var (
	timeType     = reflect.TypeFor[time.Time]()
	locationType = reflect.TypeFor[time.Location]()
	outType      = reflect.TypeFor[sql.Out]()
	readerType   = reflect.TypeFor[io.Reader]()
	byteType     = reflect.TypeFor[byte]()
)

// A walker encodes one argument by reflection. Its methods report false for
// what is not plain data.
//
// A Valuer's answer alone would not do, since pgx prefers other methods and
// the fields themselves. So the material is the type, all the data, and the
// answers of the methods that drivers call.
type walker struct {
	material  []byte
	wantTexts bool
	texts     []string
}

// A place is where in an argument a value lies.
type place struct {
	depth    int
	private  bool // behind an unexported field
	answered bool // inside a value whose methods speak for it
}

func (w *walker) argument(value any) (ok bool) {
	defer func() {
		// The driver meets the same panic, if it calls that method at all.
		ok = recover() == nil && ok
	}()
	return w.typed(reflect.ValueOf(value), place{})
}

// typed encodes the content of an interface: its type, then its value.
func (w *walker) typed(v reflect.Value, at place) bool {
	if !w.present(v.IsValid()) {
		return true
	}
	named := v.Type()
	for i := 0; named.Name() == "" && hasElem(named) && i < maxDepth; i++ {
		named = named.Elem()
	}
	w.material = appendText(appendText(w.material, named.PkgPath()), v.Type().String())
	return w.value(v, at)
}

func hasElem(t reflect.Type) bool {
	k := t.Kind()
	return k == reflect.Pointer || k == reflect.Slice || k == reflect.Array || k == reflect.Map
}

func (w *walker) present(is bool) bool {
	w.material = appendBool(w.material, is)
	return is
}

func (w *walker) value(v reflect.Value, at place) bool {
	if at.depth++; at.depth > maxDepth || len(w.material) > maxMaterial {
		return false
	}
	t := v.Type()
	if t.NumMethod() == 0 || t == timeType || t.Kind() == reflect.Interface {
		return w.data(v, at)
	}
	if t.Implements(readerType) || rewritesQuery(t) {
		return false
	}
	if at.answered || at.private || t.Kind() == reflect.Pointer && v.IsNil() {
		return w.data(v, at)
	}
	switch v.Interface().(type) {
	case *time.Time:
	case driver.Valuer, json.Marshaler, encoding.TextMarshaler, fmt.Stringer:
		return w.dataAndAnswers(v, at)
	}
	return w.data(v, at)
}

// Rewrites reports whether an argument lets pgx send another statement than the
// one that it was given.
func Rewrites(args []driver.NamedValue) bool {
	return slices.ContainsFunc(args, func(arg driver.NamedValue) bool {
		return !driver.IsValue(arg.Value) && rewritesQuery(reflect.TypeOf(arg.Value))
	})
}

// rewritesQuery reports whether pgx would let t replace the statement. Its own
// maps of named arguments only number the placeholders.
func rewritesQuery(t reflect.Type) bool {
	if t.Kind() == reflect.Map && strings.HasPrefix(t.PkgPath(), "github.com/jackc/pgx/") {
		return false
	}
	_, ok := t.MethodByName("RewriteQuery")
	return ok
}

// dataAndAnswers refuses a value that its own methods change.
func (w *walker) dataAndAnswers(v reflect.Value, at place) bool {
	if v.Kind() == reflect.Pointer {
		// The methods get a copy, so that the driver still sees the original.
		inner := at
		inner.answered = true
		if !new(walker).data(v, inner) {
			return false // it may hold a lock, and must not be copied
		}
		v = addressableCopy(v.Elem()).Addr()
	}
	at.answered = true
	start := len(w.material)
	if !w.data(v, at) {
		return false
	}
	end := len(w.material)
	var after walker
	return w.answers(v.Interface(), at) && after.data(v, at) && bytes.Equal(after.material, w.material[start:end])
}

func (w *walker) answers(value any, at place) bool {
	answer := func(v any, err error) bool { return err == nil && w.typed(reflect.ValueOf(v), at) }
	if v, ok := value.(driver.Valuer); w.present(ok) && !answer(v.Value()) {
		return false
	}
	if v, ok := value.(json.Marshaler); w.present(ok) && !answer(v.MarshalJSON()) {
		return false
	}
	if v, ok := value.(encoding.TextMarshaler); w.present(ok) && !answer(v.MarshalText()) {
		return false
	}
	v, ok := value.(fmt.Stringer)
	return !w.present(ok) || answer(v.String(), nil)
}

func (w *walker) data(v reflect.Value, at place) bool {
	kind := v.Kind()
	w.material = append(w.material, byte(kind))
	switch {
	case kind == reflect.Bool:
		w.present(v.Bool())
	case v.CanInt():
		w.material = binary.AppendVarint(w.material, v.Int())
	case v.CanUint() && kind != reflect.Uintptr:
		w.material = binary.AppendUvarint(w.material, v.Uint())
	case v.CanFloat():
		w.material = appendFloat(w.material, v.Float())
	case kind == reflect.String:
		return w.text(v.String())
	default:
		return w.composite(v, at)
	}
	return true
}

func (w *walker) composite(v reflect.Value, at place) bool {
	switch v.Kind() {
	case reflect.Interface:
		return w.typed(v.Elem(), at)
	case reflect.Pointer:
		return !w.present(!v.IsNil()) || w.value(v.Elem(), at)
	case reflect.Slice:
		return !w.present(!v.IsNil()) || w.elements(v, at)
	case reflect.Array:
		return w.elements(v, at)
	case reflect.Map:
		return !w.present(!v.IsNil()) || w.entries(v, at)
	case reflect.Struct:
		return w.fields(v, at)
	default:
		return false
	}
}

func (w *walker) text(s string) bool {
	if len(w.material)+len(s) > maxMaterial {
		return false
	}
	w.material = appendText(w.material, s)
	if w.wantTexts {
		w.texts = append(w.texts, s)
	}
	return true
}

func (w *walker) elements(v reflect.Value, at place) bool {
	if v.Len() > maxMaterial {
		return false
	}
	if v.Kind() == reflect.Slice && v.Type().Elem() == byteType {
		return w.text(string(v.Bytes()))
	}
	w.material = binary.AppendUvarint(w.material, uint64(v.Len()))
	for i := range v.Len() {
		if !w.value(v.Index(i), at) {
			return false
		}
	}
	return true
}

func (w *walker) entries(v reflect.Value, at place) bool {
	// Its owner may be writing to a private map, and reading it then is fatal.
	if at.private || v.Type().Key().Kind() != reflect.String || v.Len() > maxMaterial/4 {
		return false
	}
	keys := v.MapKeys()
	slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
	w.material = binary.AppendUvarint(w.material, uint64(len(keys)))
	for _, key := range keys {
		if !w.value(key, at) || !w.value(v.MapIndex(key), at) {
			return false
		}
	}
	return true
}

func (w *walker) fields(v reflect.Value, at place) bool {
	t := v.Type()
	if t.ConvertibleTo(timeType) {
		w.material = appendTime(w.material, v.Convert(timeType).Interface().(time.Time))
		return true
	}
	if t == outType || t == locationType || isShared(t) {
		return false
	}
	if !v.CanAddr() {
		v = addressableCopy(v)
	}
	w.material = binary.AppendUvarint(w.material, uint64(t.NumField()))
	for i := range t.NumField() {
		// Types declared in two functions can share a name, and JSON shows their fields.
		field, inner := t.Field(i), at
		w.material = appendText(appendText(w.material, field.Name), string(field.Tag))
		inner.private = at.private || !field.IsExported() && !field.Anonymous
		// NewAt makes an unexported field readable, for the sake of a time.Time in one.
		if !w.value(reflect.NewAt(field.Type, v.Field(i).Addr().UnsafePointer()).Elem(), inner) {
			return false
		}
	}
	return true
}

// isShared reports whether a struct holds a lock or an atomic, so that its data may change at any time.
func isShared(t reflect.Type) bool {
	for field := range t.Fields() {
		held := field.Type
		if held.Kind() == reflect.Pointer {
			held = held.Elem()
		}
		if path := held.PkgPath(); path == "sync" || path == "sync/atomic" || path == "internal/sync" {
			return true
		}
	}
	return strings.HasPrefix(t.PkgPath(), "sync/")
}

func addressableCopy(v reflect.Value) reflect.Value {
	c := reflect.New(v.Type()).Elem()
	c.Set(v)
	return c
}
