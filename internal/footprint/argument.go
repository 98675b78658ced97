package footprint

import (
	"database/sql/driver"
	"math"
	"reflect"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/parser"
)

// An argument is one use of a placeholder.
type argument struct {
	conversion
	name    string
	ordinal int32
	// array is set if the column may equal any element.
	array bool
}

// A call is the arguments of one execution.
type call struct {
	args  []driver.NamedValue
	named bool
}

// callOf drops arguments that do not fit the text: pgx takes options among them.
func callOf(args []driver.NamedValue, parameters int) call {
	if len(args) != parameters {
		return call{}
	}
	c := call{args: args}
	for i := range args {
		c.named = c.named || args[i].Name != ""
	}
	return c
}

func (c call) value(a *argument) (value any, found bool) {
	switch {
	case !c.named && a.ordinal >= 1 && int(a.ordinal) <= len(c.args):
		return c.args[a.ordinal-1].Value, true
	case a.name == "" || len(c.args) > parser.MaxList:
		return nil, false
	}
	for _, arg := range c.args {
		if arg.Name == "" || arg.Name == a.name && found {
			return nil, false // drivers differ on which argument wins
		}
		if arg.Name == a.name {
			value, found = arg.Value, true
		}
	}
	return value, found
}

// appendValue adds the span of a value, which NULL lacks.
func (c conversion) appendValue(spans []Span, value any) ([]Span, bool) {
	value, loose := plain(value)
	if value == nil {
		// MySQL has defaults for NULL, and PostgreSQL can be set to take "= NULL" for IS NULL.
		return spans, c.stored && c.keepsNull()
	}
	c.loose = c.loose || loose
	span, ok := c.span(value)
	if text, _ := value.(string); c.loose && len(text) > 1 && c.dialect == parser.Postgres && c.column.Type == catalog.Text {
		// The type "char" keeps one byte, and has escapes for those outside ASCII.
		spans, ok = append(spans, textSpan(text[:1])), ok && text[0] != '\\' && text[0] < utf8.RuneSelf
	}
	return append(spans, span), ok
}

// appendElements adds the spans of a Go slice, or of an array in PostgreSQL's text.
func (c conversion) appendElements(spans []Span, array any) (_ []Span, ok bool) {
	array, _ = plain(array)
	if text, isText := array.(string); isText {
		return c.appendTextElements(spans, text)
	}
	v := reflect.ValueOf(array)
	if v.Kind() != reflect.Slice || v.NumMethod() > 0 || v.Type().Elem().Kind() == reflect.Uint8 || v.Len() > parser.MaxList {
		return spans, false
	}
	for i := range v.Len() {
		if spans, ok = c.appendValue(spans, v.Index(i).Interface()); !ok {
			return spans, false
		}
	}
	return spans, true
}

func (c conversion) appendTextElements(spans []Span, text string) (_ []Span, ok bool) {
	if len(text) < 2 || text[0] != '{' || text[len(text)-1] != '}' || strings.Count(text, ",") >= parser.MaxList {
		return spans, false
	}
	if text = text[1 : len(text)-1]; text == "" {
		return spans, true
	}
	for element := range strings.SplitSeq(text, ",") {
		element = strings.Trim(element, " ")
		if n := len(element); n >= 2 && element[0] == '"' && element[n-1] == '"' {
			element = element[1 : n-1]
		}
		if strings.ContainsAny(element, "\"\\{}\t\n\v\f\r") {
			return spans, false
		}
		if spans, ok = c.appendValue(spans, element); !ok {
			return spans, false
		}
	}
	return spans, true
}

// faithfulValuers are the packages whose Value methods have no side effect, and answer what pgx sends.
var faithfulValuers = map[string]bool{
	"database/sql": true, "github.com/lib/pq": true, "github.com/jackc/pgx/v5/pgtype": true,
	"github.com/google/uuid": true, "github.com/gofrs/uuid": true, "github.com/gofrs/uuid/v5": true,
}

// unknown stands for a value that has no span.
type unknown struct{}

// plain turns an argument that pgx has left as it was into a driver's value, where it
// is certain what pgx sends. It sets loose for a time that may lose its zone.
func plain(value any) (_ any, loose bool) {
	switch value.(type) {
	case nil, int64, string, bool, float64, time.Time, number, [16]byte:
		return value, false
	case *time.Time:
	default:
		if t := reflect.TypeOf(value); t.NumMethod() > 0 {
			if _, scans := t.MethodByName("Scan"); !scans || t.NumMethod() > 1 {
				return answer(value)
			}
		}
	}
	switch v := reflect.ValueOf(value); {
	case v.Kind() == reflect.Pointer && v.IsNil():
		return nil, false
	case v.Kind() == reflect.Pointer && v.Elem().Kind() != reflect.Pointer && v.Elem().Kind() != reflect.Interface:
		return plain(v.Elem().Interface())
	case v.CanInt():
		return v.Int(), false
	case v.CanUint() && v.Uint() <= math.MaxInt64:
		return int64(v.Uint()), false
	case v.Kind() == reflect.String:
		return v.String(), false
	case v.Kind() == reflect.Bool:
		return v.Bool(), false
	}
	return value, false
}

func answer(value any) (answered any, loose bool) {
	v := reflect.Indirect(reflect.ValueOf(value))
	valuer, ok := value.(driver.Valuer)
	if !ok || !v.IsValid() || !faithfulValuers[v.Type().PkgPath()] || holdsValuer(v) {
		return unknown{}, false
	}
	answered, err := valuer.Value()
	if err != nil {
		return unknown{}, false
	}
	name := v.Type().Name()
	return answered, name == "Date" || name == "Timestamp"
}

// holdsValuer reports whether a wrapper would call a method of the application's.
func holdsValuer(v reflect.Value) bool {
	switch name := v.Type().Name(); {
	case name == "GenericArray":
		inner := reflect.TypeOf(v.Field(0).Interface())
		if inner == nil || inner.Kind() != reflect.Slice {
			return true
		}
		element := inner.Elem()
		return element.Kind() == reflect.Interface || element.NumMethod() > 0 && !faithfulValuers[element.PkgPath()]
	case strings.HasPrefix(name, "Null["):
		return strings.ContainsAny(name, "/ ") || strings.Contains(name, ".") && name != "Null[time.Time]"
	}
	return false
}
