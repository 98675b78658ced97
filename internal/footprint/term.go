package footprint

import (
	"math"
	"slices"
	"strings"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/parser"
)

// A term is a comparison with literals and arguments, any one of which may be the one that holds.
type term struct {
	operator string
	// strict is set if the value itself is outside the range.
	strict    bool
	literals  []Span
	arguments []argument
}

// A restriction is a term that is true of a column.
type restriction struct {
	id   Column
	name string
	*term
}

func restrict(c *catalog.Column, t *term) restriction {
	return restriction{ColumnOf(c.Name), c.Name, t}
}

var castTypes = map[string]catalog.ColumnType{
	"smallint": catalog.Integer, "int": catalog.Integer, "integer": catalog.Integer, "bigint": catalog.Integer,
	"int2": catalog.Integer, "int4": catalog.Integer, "int8": catalog.Integer,
	"numeric": catalog.Decimal, "decimal": catalog.Decimal, "float8": catalog.Float, "double precision": catalog.Float,
	"bool": catalog.Boolean, "boolean": catalog.Boolean, "uuid": catalog.UUID,
	"text": catalog.Text, "varchar": catalog.Text, "character varying": catalog.Text,
	"date": catalog.Date, "timestamp": catalog.Timestamp, "timestamp without time zone": catalog.Timestamp,
	"timestamptz": catalog.TimestampTZ, "timestamp with time zone": catalog.TimestampTZ,
}

// newTerm returns nil if the operands do not tell which values the column has.
func newTerm(d parser.Dialect, column *catalog.Column, operator string, stored bool, operands ...*parser.Operand) *term {
	if !isComparable(*column) || operator != "=" && !isOrdered(*column) {
		return nil
	}
	// SQLite keeps 5.5 in a column of integers, and its times count only by their day.
	t := &term{operator: operator, strict: (operator == "<" || operator == ">") && d != parser.SQLite}
	for _, o := range operands {
		if !t.add(conversion{dialect: d, column: *column, cast: column.Type, stored: stored}, o, false) {
			return nil
		}
	}
	return t
}

func (t *term) add(c conversion, o *parser.Operand, array bool) (ok bool) {
	if o.Cast != "" {
		cast := castTypes[o.Cast]
		if cast == catalog.Other && c.column.Type == catalog.Enum && !strings.Contains(o.Cast, " ") {
			cast = catalog.Enum // no other type can be compared with one, or stored in one
		}
		if cast == catalog.Other || c.cast != c.column.Type {
			return false
		}
		c.cast = cast
	}
	var value any
	switch o.Kind {
	case parser.ListOperand, parser.ArrayOperand:
		if o.Kind == parser.ListOperand && isTime(c.cast) && hasCast(o.Items) { // the items are brought to one type
			c.loose = true
		}
		for i := range o.Items {
			if !t.add(c, &o.Items[i], o.Kind == parser.ArrayOperand) {
				return false
			}
		}
		return true
	case parser.ArgumentOperand:
		c.loose = c.loose || o.Shared
		t.arguments = append(t.arguments, argument{c, strings.Clone(o.Text), o.Ordinal, array})
		return true
	case parser.NumberOperand:
		value = number(o.Text)
	case parser.StringOperand:
		value = o.Text
	case parser.TruthOperand:
		value = o.Text == "true"
	case parser.NullOperand:
	default:
		return false
	}
	t.literals, ok = c.append(t.literals, value, array)
	return ok
}

func hasCast(items []parser.Operand) bool {
	return slices.ContainsFunc(items, func(o parser.Operand) bool { return o.Cast != "" })
}

func (c conversion) append(spans []Span, value any, array bool) ([]Span, bool) {
	if array {
		return c.appendElements(spans, value)
	}
	return c.appendValue(spans, value)
}

// appendSpans adds the term's spans in order, or nothing if an argument has none.
func (t *term) appendSpans(spans []Span, c call) (_ []Span, ok bool) {
	start := len(spans)
	spans = append(spans, t.literals...)
	for i := range t.arguments {
		a := &t.arguments[i]
		value, ok := c.value(a)
		if ok {
			spans, ok = a.append(spans, value, a.array)
		}
		if !ok {
			return spans[:start], false
		}
	}
	for i := start; i < len(spans) && t.operator != "="; i++ {
		s := &spans[i]
		if t.operator[0] == '<' {
			if s.Low = math.MinInt64; t.strict && s.High > s.Low {
				s.High--
			}
		} else if s.High = math.MaxInt64; t.strict && s.Low < s.High {
			s.Low++
		}
	}
	return spans[:start+len(Merge(spans[start:]))], true
}

// appendCommon adds what lies in both lists.
func appendCommon(spans, a, b []Span) []Span {
	for len(a) > 0 && len(b) > 0 {
		if both := (Span{max(a[0].Low, b[0].Low), min(a[0].High, b[0].High)}); both.Low <= both.High {
			spans = append(spans, both)
		}
		if a[0].High < b[0].High {
			a = a[1:]
		} else {
			b = b[1:]
		}
	}
	return spans
}

// conditions evaluates restrictions that are in order of column.
func conditions(restrictions []restriction, c call) []Condition {
	if len(restrictions) == 0 {
		return nil
	}
	rows, spans := make([]Condition, 0, len(restrictions)), make([]Span, 0, len(restrictions))
	for _, r := range restrictions {
		start, ok := len(spans), false
		if spans, ok = r.appendSpans(spans, c); !ok {
			continue
		}
		if last := len(rows) - 1; last >= 0 && rows[last].Column == r.id {
			rows[last].Spans, spans = appendCommon(nil, rows[last].Spans, spans[start:]), spans[:start]
		} else {
			rows = append(rows, Condition{r.id, slices.Clip(spans[start:])})
		}
	}
	return rows
}
