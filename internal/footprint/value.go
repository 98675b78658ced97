package footprint

import (
	"encoding/hex"
	"hash/maphash"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/parser"
)

// SpanOf returns where a value that a column holds lies among the spans of statements. The
// value is an int64, float64, bool, time.Time or string. A string has a number in decimal,
// or a time in ISO 8601, with its offset if the column has a zone. SpanOf reports false for
// NULL, and if the value may equal others in ways that are not known.
func SpanOf(d parser.Dialect, c catalog.Column, value any) (Span, bool) {
	return conversion{dialect: d, column: c, cast: c.Type}.span(value)
}

// A conversion is how a value comes to meet a column.
type conversion struct {
	column  catalog.Column
	dialect parser.Dialect
	// cast is the type that the text gives the value, or else the column's.
	cast catalog.ColumnType
	// stored is set if the value is put into the column, and not compared with it.
	stored bool
	// loose is set if the value may pass through some other type on its way.
	loose bool
}

// A number is a literal without quotes.
type number string

func point(n int64) Span { return Span{n, n} }

// isOrdered reports whether the column's spans are in the order of its values.
func isOrdered(c catalog.Column) bool {
	return c.Type == catalog.Integer || c.Type == catalog.Decimal || c.Type == catalog.Float || isTime(c.Type)
}

func isTime(t catalog.ColumnType) bool {
	return t == catalog.Date || t == catalog.Timestamp || t == catalog.TimestampTZ
}

// isComparable reports whether any value of the column has a span.
func isComparable(c catalog.Column) bool {
	return isOrdered(c) || c.Type == catalog.Boolean || c.Type == catalog.UUID ||
		(c.Type == catalog.Text || c.Type == catalog.Enum) && c.Has(catalog.Bytewise)
}

// span returns a span that holds whatever the database makes of the value.
func (c conversion) span(value any) (Span, bool) {
	switch t := c.column.Type; {
	case !isComparable(c.column), c.cast != t && (!isTime(t) || !isTime(c.cast)):
		return Span{}, false
	case isTime(t):
		return c.time(value)
	case t == catalog.Integer, t == catalog.Boolean:
		n, ok := c.integer(value)
		switch {
		case t == catalog.Boolean && c.dialect == parser.Postgres:
			ok = ok && n>>1 == 0 // a cast takes any other number for true
		case c.loose && (n >= exactReals || n <= -exactReals):
			margin := max(n, -n) / exactReals
			return Span{n - margin, n + margin}, ok && -1<<62 < n && n < 1<<62
		}
		return point(n), ok && (!c.stored || c.dialect != parser.MySQL || c.mysqlKeeps(n))
	case t == catalog.Decimal, t == catalog.Float:
		return c.fraction(value)
	case t == catalog.UUID:
		return c.uuid(value)
	}
	text, ok := value.(string)
	if !ok || c.stored && (c.loose || len(text) > int(c.column.Size)) || c.loose && len(text) > longestName {
		return Span{}, false
	}
	return textSpan(text), true
}

const (
	// exactFloats bounds the integers that survive a conversion to a float, as MySQL makes of a text.
	exactFloats = 1 << 53
	// exactReals and longestName bound what survives PostgreSQL's types real and name.
	exactReals  = 1 << 24
	longestName = 63
)

var postgresTruths = map[string]int64{"t": 1, "true": 1, "f": 0, "false": 0}

func (c conversion) integer(value any) (n int64, ok bool) {
	switch v := value.(type) {
	case int64:
		return v, true
	case bool:
		if v {
			n = 1
		}
		return n, true
	case float64:
		return int64(v), v == math.Trunc(v) && math.Abs(v) < exactFloats
	case number:
		n, err := strconv.ParseInt(string(v), 10, 64)
		return n, err == nil
	case string:
		if c.column.Type == catalog.Boolean && c.dialect == parser.Postgres {
			n, ok = postgresTruths[v]
			return n, ok
		}
		n, err := strconv.ParseInt(v, 10, 64)
		return n, err == nil && (c.dialect != parser.MySQL || -exactFloats < n && n < exactFloats)
	}
	return 0, false
}

// mysqlKeeps reports whether an integer is stored as it is. Outside strict mode and under
// IGNORE, MySQL stores the nearest that fits.
func (c conversion) mysqlKeeps(n int64) bool {
	bits := c.column.Size
	if bits == catalog.Unlimited || n == 0 && c.column.Has(catalog.AutoFilled) {
		return false
	}
	return n>>bits == 0 || n>>bits == -1 && bits%2 == 1
}

func (c conversion) fraction(value any) (Span, bool) {
	if literal, ok := value.(number); ok {
		value = string(literal)
	}
	x := math.NaN()
	switch v := value.(type) {
	case int64:
		x = float64(v)
	case float64:
		x = v
	case string:
		if parsed, err := strconv.ParseFloat(v, 64); err == nil && strings.Trim(v, "0123456789.+-eE") == "" {
			x = parsed
		}
	}
	margin := math.Abs(x)*1e-14 + 1e-30
	if c.column.Type == catalog.Float || c.loose {
		margin += math.Abs(x) * 1e-5
	}
	switch {
	case c.loose, c.stored && c.dialect == parser.MySQL && c.column.Type == catalog.Float: // FLOAT(5, 0) rounds
		margin++
	case c.dialect == parser.MySQL && !c.stored: // it may round a constant to the column's scale
		margin += c.halfUnit()
	}
	if c.stored {
		margin += c.halfUnit()
	}
	low, high := x-margin, x+margin
	if c.stored && c.dialect == parser.MySQL { // it may store the nearest that fits
		low, high = min(low, 0), max(high, 0)
	}
	return Span{floatOrder(low), floatOrder(high)}, math.Abs(x) < 1e30
}

// halfUnit is how far rounding to the column's scale can move a number.
func (c conversion) halfUnit() float64 { return math.Pow10(-int(c.column.Size)) / 2 }

func floatOrder(x float64) int64 {
	n := int64(math.Float64bits(math.Abs(x)))
	if x < 0 {
		return -n
	}
	return n
}

func (c conversion) uuid(value any) (Span, bool) {
	id, ok := value.([16]byte)
	if text, isText := value.(string); isText {
		digits := make([]byte, 0, 32)
		for i := 0; i < len(text) && len(digits) <= 32; i++ {
			if b := text[i]; b != '-' && b != '{' && b != '}' {
				digits = append(digits, b)
			}
		}
		if ok = len(digits) == 32; ok {
			_, err := hex.Decode(id[:], digits)
			ok = err == nil
		}
		if c.stored && c.dialect == parser.MySQL { // MariaDB may store zeros for any other form
			ok = ok && len(text) == 36 && text[8] == '-' && text[23] == '-' && text[14] < '8' && id[8]>>6 == 2 && !strings.ContainsAny(text, "{}")
		}
	}
	return point(int64(maphash.Bytes(seed, id[:]))), ok
}

// textSpan hashes as much of a text as is the same in every encoding. It leaves out
// trailing spaces, which a column may cut off.
func textSpan(text string) Span {
	const longest = 512
	end := 0
	for end < min(len(text), longest) && text[end] != 0 && text[end] < utf8.RuneSelf {
		end++
	}
	return point(int64(maphash.String(seed, strings.TrimRight(text[:end], " "))))
}

// Times are microseconds since 1970. One without a zone counts as if it were in UTC.
const (
	day = int64(24 * time.Hour / time.Microsecond)
	// zoneMargin covers two conversions, by the driver's zone and by the session's.
	zoneMargin = day * 5 / 4
)

func (c conversion) time(value any) (Span, bool) {
	t, zoned := value.(time.Time)
	if text, ok := value.(string); ok {
		if c.dialect == parser.SQLite { // it compares the text, which begins with the day
			t, err := time.Parse(time.DateOnly, text[:min(len(text), len(time.DateOnly))])
			return point(t.UnixMicro()), err == nil && c.column.Has(catalog.Bytewise)
		}
		t, zoned = parseTime(text)
	}
	hasZone := c.column.Type == catalog.TimestampTZ
	if year := t.Year(); c.dialect == parser.SQLite || year < 1000 || year > 9998 ||
		c.stored && c.dialect == parser.MySQL && hasZone && (year < 1971 || year > 2037) {
		return Span{}, false
	}
	span := Span{t.UnixMicro(), t.Add(time.Microsecond - 1).UnixMicro()}
	_, seconds := t.Zone()
	switch offset := int64(seconds) * 1e6; {
	case c.loose, hasZone != (c.cast == catalog.TimestampTZ), hasZone && !zoned, c.dialect == parser.MySQL && zoned:
		span = Span{span.Low + min(offset, 0) - zoneMargin, span.High + max(offset, 0) + zoneMargin}
	case !hasZone: // the offset is dropped, but the driver may have turned to UTC first
		span = Span{span.Low + min(offset, 0), span.High + max(offset, 0)}
	}
	unit := int64(math.Pow10(6 - int(min(max(c.column.Size, 0), 6))))
	if c.column.Type == catalog.Date {
		unit = 1e6
	}
	span = Span{floor(span.Low, unit), -floor(-span.High, unit)}
	if c.loose || c.cast == catalog.Date || c.column.Type == catalog.Date {
		span.Low = floor(span.Low, day)
	}
	return span, true
}

func floor(n, unit int64) int64 { return n - (n%unit+unit)%unit }

// parseTime reads the forms of ISO 8601 that mean the same under every date style. It
// returns the zero time for any other.
func parseTime(text string) (t time.Time, zoned bool) {
	layout := "2006-01-02 15:04:05"
	if len(text) > len(time.DateOnly) && text[len(time.DateOnly)] == 'T' {
		layout = "2006-01-02T15:04:05"
	}
	if len(text) <= len(layout) {
		layout = layout[:len(text)]
	} else if zone := strings.TrimLeft(text[len(layout):], ".0123456789"); zone != "" {
		layout, zoned = layout+"Z07:00:00"[:min(max(len(zone), 3), 9)], true
	}
	if n := len(text); (n == len(time.DateOnly) || n == len("2006-01-02 15:04") || n >= len(time.DateTime)) && !strings.Contains(text, ",") {
		t, _ = time.ParseInLocation(layout, text, time.UTC)
	}
	return t, zoned
}

func (c conversion) keepsNull() bool {
	return c.dialect != parser.MySQL && !c.column.Has(catalog.AutoFilled)
}
