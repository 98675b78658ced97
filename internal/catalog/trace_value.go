package catalog

import (
	"regexp"
	"slices"
	"strings"

	"github.com/freshsql/freshsql/parser"
)

// A value is what is known of an expression: which types it may have and, if it
// is a text, where its letters come from.
type value struct {
	types   typeSet
	letters letterSet
	columns []TextColumn
}

type typeSet uint8

const (
	timeOfDay typeSet = 1 << iota
	timeWithZone
	// withDate is a date or a timestamp.
	withDate
	// zonelessText is a text that may spell a time without an offset.
	zonelessText
	otherType
	unknownType
)

// A letterSet lists where, besides columns, a text may get the letters of a word such as "now".
type letterSet uint8

const (
	// fromLiteral is a literal with a letter that could end up in such a word.
	fromLiteral letterSet = 1 << iota
	fromArgument
	// fromCutArgument is an argument that has been cut or joined.
	fromCutArgument
	fromAnywhere
)

var untracedValue = value{types: unknownType, letters: fromAnywhere}

func (v value) is(types typeSet) bool { return v.types&types != 0 }

// either returns a value that may be any of these.
func either(values ...value) (all value) {
	for _, v := range values {
		all.types |= v.types
		all.letters |= v.letters
		for _, c := range v.columns {
			if !slices.Contains(all.columns, c) {
				all.columns = append(all.columns, c)
			}
		}
	}
	return all
}

// reshaped returns a text that is made from v, as far as use says.
func (v value) reshaped(use TextUse) value {
	text := value{types: zonelessText, letters: v.letters}
	if v.letters&fromLiteral != 0 {
		text.letters |= fromAnywhere
	}
	if v.letters&fromArgument != 0 {
		text.letters |= fromCutArgument
	}
	for _, c := range v.columns {
		c.Use = max(c.Use, use)
		text.columns = append(text.columns, c)
	}
	return either(text)
}

var endsInOffset = regexp.MustCompile(`(?i):[\d.]+\s*([+-][\d:]+|z|utc)\s*$`)

func (t *tracer) literal(text string) value {
	v := value{types: zonelessText}
	if strings.Contains(text, ":") && endsInOffset.MatchString(text) {
		v.types = otherType
	}
	if strings.ContainsAny(text, parser.ClockLetters(t.dialect)) {
		v.letters = fromLiteral
	}
	return v
}

// ofColumn gives a text's origin the type that a column declares.
func (t *tracer) ofColumn(c Column, origin value) value {
	if t.dialect == parser.SQLite { // any column can hold any value
		return origin
	}
	switch c.Type {
	case Time:
		return value{types: timeOfDay}
	case TimeTZ:
		return value{types: timeWithZone}
	case Date, Timestamp, TimestampTZ:
		return value{types: withDate}
	case Integer, Decimal, Float, Boolean, UUID:
		return value{types: otherType}
	case Text, PaddedText:
		origin.types = zonelessText
	default:
		origin.types = otherType
	}
	return origin
}

// ofType is ofColumn for the name of a type.
func (t *tracer) ofType(name string, origin value) value {
	switch types := typeClasses[name]; {
	case t.dialect == parser.SQLite && types != otherType:
	case types == 0:
		origin.types = unknownType
	case types == zonelessText:
		origin.types = types
	default:
		return value{types: types}
	}
	return origin
}

func (t *tracer) values(exprs []*parser.Expr, in *namespace) []value {
	values := make([]value, len(exprs))
	for i, e := range exprs {
		values[i] = t.value(e, in)
	}
	return values
}

func (t *tracer) value(e *parser.Expr, in *namespace) value {
	switch e.Kind {
	case parser.ConstantExpr:
		return value{}
	case parser.StringExpr:
		return t.literal(e.Text)
	case parser.ArgumentExpr:
		if in.routine != nil {
			return in.routine.parameter
		}
		return value{types: zonelessText, letters: fromArgument}
	default:
		if t.exhausted() {
			return untracedValue
		}
		return t.compound(e, t.values(e.Args, in), in)
	}
}

func (t *tracer) compound(e *parser.Expr, args []value, in *namespace) value {
	switch e.Kind {
	case parser.NameExpr:
		return t.name(e, in)
	case parser.CallExpr:
		return t.called(e, args, in)
	case parser.OperatorExpr:
		return t.operated(e, args, in)
	case parser.CastExpr:
		v := t.cast(args[0], e.Text)
		if v.types == zonelessText && (e.Sized || e.Text == "char" || e.Text == "character") {
			return v.reshaped(Letters)
		}
		return v
	case parser.IntervalExpr:
		return value{types: otherType}
	case parser.RowExpr:
		return either(args...)
	case parser.ClauseExpr:
		return args[0]
	case parser.QueryExpr:
		return t.query(e.Query, in).any()
	default:
		return untracedValue
	}
}

func (t *tracer) operated(e *parser.Expr, args []value, in *namespace) value {
	switch e.Text {
	case ":=":
		t.assign(e.Args[0], args[1], in)
		return args[1]
	case "=":
		if t.meet(args...); e.Assigns {
			t.assign(e.Args[0], args[1], in)
		}
	case "||":
		return either(args...).reshaped(Letters)
	case "->":
		return args[0].reshaped(Words)
	case "[":
		element := args[0]
		if len(element.columns) > 0 {
			element = element.reshaped(Words)
		}
		element.types |= unknownType
		return element
	case "+", "-":
		return t.sum(e, args[0], args[1])
	}
	return value{types: otherType}
}

// sum returns the result of + or -.
func (t *tracer) sum(e *parser.Expr, left, right value) value {
	const times = timeOfDay | timeWithZone | unknownType
	switch {
	case t.dialect == parser.MySQL && e.Args[1].Kind == parser.IntervalExpr:
		return t.shift(left, e.Args[1].Text)
	case t.dialect == parser.MySQL && e.Args[0].Kind == parser.IntervalExpr:
		return t.shift(right, e.Args[0].Text)
	case t.dialect != parser.Postgres:
		return value{types: otherType}
	case e.Text == "+" && (left.types == withDate || right.types == withDate),
		left.types == withDate && right.types&^(otherType|timeOfDay) == 0:
		return value{types: withDate}
	case left.types == withDate, e.Text == "-" && left.types == timeOfDay && right.types == timeOfDay:
		return value{types: otherType}
	case e.Text == "-" && left.types == otherType: // it may take a key out of JSON
		return left
	}
	return value{types: (left.types|right.types)&times | otherType}
}

func (t *tracer) called(e *parser.Expr, args []value, in *namespace) value {
	m := parser.Mention{Schema: e.Qualifier, Name: e.Text}
	if t.isDeclared(nameOf(m)) {
		return untracedValue
	}
	result, builtIn := t.builtIn(e, args, in)
	own := false
	for _, f := range t.functions[e.Text] {
		// An extension's overload, such as max(citext), is taken to behave as the listed function does.
		if !f.BuiltIn && (f.Body != "" || !builtIn) && t.reaches(m, f, in.path) {
			if !own && !builtIn {
				result = value{}
			}
			own = true
			result = either(result, returned(f, t.invoke(f, t.parameter(e, args))))
		}
	}
	return result
}

// builtIn returns the result of a function of the database's, and whether it is listed.
func (t *tracer) builtIn(e *parser.Expr, args []value, in *namespace) (value, bool) {
	t.checkCall(e, args, in)
	if len(args) == 0 {
		args = []value{{}}
	}
	all := either(args...)
	switch result := results[e.Text]; result {
	case anyArgument:
		return t.meet(args...), true
	case laterArgument:
		return t.meet(args[1:]...), true
	case firstArgument:
		return args[0], true
	case firstOrThird:
		return t.meet(append(args[:1:1], args[min(2, len(args)):]...)...), true
	case partOfJSON:
		part := args[0].reshaped(Words)
		if e.Text == "unnest" || namesDateType(e.Args[min(1, len(e.Args)):]) {
			part = all.reshaped(Words)
			part.types |= unknownType
		}
		return part, true
	case rearranged:
		return all.reshaped(Letters), true
	case formatted:
		return t.formatted(e, args), true
	case number:
		return value{types: otherType}, true
	case dateResult, timeResult, shifted:
		return t.temporal(e, args, result), true
	default:
		if t.dialect == parser.Postgres && typeClasses[e.Text] != 0 && len(e.Args) == 1 {
			return t.cast(all, e.Text), true
		}
		// Any other built-in returns a time only if it is given one.
		return value{types: all.types&(timeOfDay|timeWithZone|withDate|unknownType) | zonelessText, letters: fromAnywhere}, false
	}
}

var (
	directive    = regexp.MustCompile(`%[-+ #\d.]*[a-zA-Z]`)
	dateInFormat = regexp.MustCompile(`%[^HhIiklprSsTf%]`)
)

// formatted returns the result of a function that fills in a pattern.
func (t *tracer) formatted(e *parser.Expr, args []value) value {
	args = slices.Clone(args)
	switch {
	case e.Text == "to_char" && len(e.Args) > 1 && e.Args[1].Kind == parser.StringExpr && !strings.Contains(e.Args[1].Text, `"`):
		return value{types: zonelessText} // each W and Y is a field
	case len(e.Args) > 0 && e.Args[0].Kind == parser.StringExpr:
		args[0] = t.literal(directive.ReplaceAllString(e.Args[0].Text, ""))
	}
	if e.Text == "strftime" {
		args = args[:1]
	}
	return either(args...).reshaped(Letters)
}

// temporal returns the result of a function that makes a date or a time.
func (t *tracer) temporal(e *parser.Expr, args []value, result resultKind) value {
	last := len(e.Args) - 1
	switch {
	case t.dialect == parser.SQLite, last < 0:
		return value{types: otherType}
	case e.Text == "str_to_date" && (e.Args[last].Kind == parser.StringExpr || e.Args[last].Quoted):
		if !dateInFormat.MatchString(e.Args[last].Text) {
			return value{types: timeOfDay}
		}
	case e.Text == "str_to_date":
		return value{types: unknownType}
	case result == shifted && t.dialect == parser.MySQL:
		return t.shift(args[0], e.Args[last].Text)
	case e.Text == "date_trunc" && !args[min(1, last)].is(withDate): // of an interval, or a time taken for one
		return value{types: otherType}
	case result == timeResult:
		return value{types: timeOfDay}
	}
	return value{types: withDate}
}
