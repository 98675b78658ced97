package catalog

import (
	"slices"
	"strings"

	"github.com/freshsql/freshsql/parser"
)

// A query can read the clock without naming it:
//
//   - MySQL gives a TIME today's date when it needs a date.
//   - PostgreSQL gives a time today's offset when it needs a zone.
//   - PostgreSQL and SQLite take a text such as 'now' for the present.

// A TextColumn is a column whose text a query takes for a date.
type TextColumn struct {
	Table Name
	Name  string
	Use   TextUse
}

// A TextUse says how much of a column's text becomes the date.
type TextUse uint8

// The uses, from the narrowest.
const (
	Whole TextUse = iota
	// Words is any value inside JSON or an array.
	Words
	// Letters is any part, perhaps joined to others.
	Letters
)

// findHiddenClocks traces a read that could otherwise be cached.
func (a *analysis) findHiddenClocks(text string, o Options) {
	if a.mode != loaded || a.Refusal.Cause != None || a.clock != "" || !a.mayHideClock(text, o.Syntax) {
		return
	}
	t := newTracer(a)
	t.walk(parser.ParseTree(text, o.Syntax), &namespace{path: o.Path})
	// Policies, operators and domains run code that the text does not name.
	for _, read := range a.Reads {
		r := a.byName[read.Name]
		for _, policy := range r.Policies {
			if !slices.Contains(a.followed, a.masked(policy)) {
				continue
			}
			row := &namespace{aliases: []string{a.fold(r.Name.Name)}, sources: []*rowShape{t.columnsOf(r)}}
			t.traced[a.masked(policy)] = t.walk(t.tree(policy), row)
		}
	}
	t.unnamedCalls()
	for _, body := range a.followed {
		if t.traced[body] == nil {
			t.invoke(&Function{Body: body}, untracedValue)
		}
	}
}

var conversionWords = wordsOf(`:: cast zone local date xmltable json_table json_value json_query str_to_date {`)

// mayHideClock spares most reads the tracing.
func (a *analysis) mayHideClock(text string, s parser.Syntax) bool {
	if a.dialect == parser.SQLite {
		return a.dateCall
	}
	risky := map[parser.Dialect]ColumnType{parser.MySQL: Time, parser.Postgres: TimeTZ}[a.dialect]
	hasTime := func(read Read) bool {
		return slices.ContainsFunc(a.byName[read.Name].Columns, func(c Column) bool { return c.Type == risky })
	}
	return a.followed != nil || slices.ContainsFunc(a.Reads, hasTime) || parser.HasWord(text, s, func(word string) bool {
		return conversionWords[word] || a.types[word] != nil || strings.Contains(word, "time") || strings.Contains(word, "_record") ||
			strings.HasSuffix(word, "_tz")
	})
}

func (t *tracer) giveUp() { t.clock = "an expression too complex to follow" }

// needsDate is for a value that MySQL turns into a date.
func (t *tracer) needsDate(values ...value) {
	if either(values...).is(timeOfDay | unknownType) {
		t.addSteps(parser.Today)
	}
}

// needsOffset is for a value that PostgreSQL puts into a zone, if it has one of these types.
func (t *tracer) needsOffset(v value, types typeSet) {
	if v.is(types) {
		t.clock = "a time that takes today's offset"
	}
}

// parsesDate is for a value that is read as a date if it is a text.
func (t *tracer) parsesDate(values ...value) {
	v := either(values...)
	if v.letters&fromAnywhere != 0 {
		t.clock = "a computed text that may be a relative date"
	}
	t.CutArguments = t.CutArguments || v.letters&fromCutArgument != 0
	t.TextColumns = either(value{columns: t.TextColumns}, v).columns
}

// meet brings values to one type, as a comparison or COALESCE does.
func (t *tracer) meet(values ...value) (all value) {
	for _, v := range values {
		for _, pair := range [2][2]value{{all, v}, {v, all}} {
			switch one, other := pair[0], pair[1]; {
			case t.dialect == parser.MySQL && one.is(withDate|unknownType):
				t.needsDate(other)
			case t.dialect == parser.Postgres && one.is(timeWithZone):
				t.needsOffset(other, timeOfDay|zonelessText|unknownType)
			case t.dialect == parser.Postgres && one.is(unknownType):
				t.needsOffset(other, timeOfDay)
			}
		}
		all = either(all, v)
	}
	return all
}

func (t *tracer) cast(v value, typeName string) value {
	switch types := typeClasses[typeName]; {
	case t.dialect == parser.MySQL && (types == withDate || typeName == "year"):
		t.needsDate(v)
	case t.dialect != parser.Postgres, types == zonelessText, types == otherType:
	case types == timeWithZone:
		t.needsOffset(v, timeOfDay|zonelessText|unknownType)
		t.parsesDate(v)
	case types == 0: // perhaps a domain over a date or a time
		if slices.ContainsFunc(t.types[typeName], hasTimeTZ) {
			return either(t.cast(v, "timetz"), t.ofType(typeName, v))
		}
		t.needsOffset(v, timeOfDay)
		t.parsesDate(v)
	default:
		t.parsesDate(v)
	}
	return t.ofType(typeName, v)
}

// parameter returns what a user's function may find in any of its parameters.
func (t *tracer) parameter(call *parser.Expr, args []value) value {
	v := either(args...)
	if t.dialect == parser.MySQL { // it converts anything to anything
		t.needsDate(value{types: v.types & timeOfDay})
		return untracedValue
	}
	v.types &^= zonelessText
	for _, arg := range call.Args {
		if arg.Kind == parser.ArgumentExpr || arg.Kind == parser.StringExpr && strings.Contains(arg.Text, ":") {
			v.types |= unknownType
		}
	}
	return v
}

var clockUnits = wordsOf(`hour minute second microsecond hour_minute hour_second hour_microsecond minute_second
	minute_microsecond second_microsecond`)

// shift adds an interval in MySQL, where a TIME stays one unless days are added.
func (t *tracer) shift(v value, unit string) value {
	if !clockUnits[unit] {
		t.needsDate(v)
	}
	if v.is(timeOfDay | unknownType) {
		return v
	}
	return value{types: withDate}
}

func (t *tracer) checkCall(e *parser.Expr, args []value, in *namespace) {
	switch {
	case len(args) == 0:
	case t.dialect == parser.MySQL:
		t.checkMySQLCall(e, args, in)
	case t.dialect == parser.Postgres && e.Text == "return" && in.routine != nil:
		t.convert(args[0], in.routine.Result)
	case t.dialect == parser.Postgres:
		t.checkPostgresCall(e, args)
	case e.Text == "timediff":
		t.parsesDate(args...)
	case e.Text == "strftime":
		t.checkSQLiteDate(e.Args[1:], args[1:])
	case classOf(parser.SQLite, e.Text, anyArgs) == dated:
		t.checkSQLiteDate(e.Args, args)
	}
}

// checkSQLiteDate takes a time and its modifiers. Under 'unixepoch' any word gives NULL.
func (t *tracer) checkSQLiteDate(exprs []*parser.Expr, args []value) {
	numeric := len(exprs) > 1 && exprs[1].Kind == parser.StringExpr && exprs[1].Text == "unixepoch"
	if len(args) > 0 && !numeric {
		t.parsesDate(args[0])
	}
}

// mysqlTakesDate lists the functions whose first argument is a date.
var mysqlTakesDate = wordsOf(`date timestamp year quarter month monthname week weekday weekofyear yearweek day dayname
	dayofmonth dayofweek dayofyear last_day to_days to_seconds unix_timestamp convert_tz add_months to_char
	sql_tsi_day sql_tsi_month sql_tsi_quarter sql_tsi_week sql_tsi_year`)

func (t *tracer) checkMySQLCall(e *parser.Expr, args []value, in *namespace) {
	first, last := e.Args[0], e.Args[len(args)-1]
	switch e.Text {
	case "datediff", "months_between":
		t.needsDate(args...)
	case "timestampadd":
		t.needsDate(args[len(args)-1])
	case "timestampdiff": // two times get the same date
		if either(args[1:]...).types != timeOfDay || !clockUnits[first.Text] {
			t.needsDate(args[1:]...)
		}
	case "extract":
		if !clockUnits[first.Text] {
			t.needsDate(args[1:]...)
		}
	case "date_format":
		if last.Kind != parser.StringExpr || dateInFormat.MatchString(last.Text) {
			t.needsDate(args[0])
		}
	case "timediff", "field", "decode", "decode_oracle":
		t.meet(args...)
	case "return": // the function may return a DATETIME
		t.assign(&parser.Expr{Kind: parser.NameExpr}, args[0], in)
	default:
		if mysqlTakesDate[e.Text] {
			t.needsDate(args[0])
		}
	}
}

func (t *tracer) checkPostgresCall(e *parser.Expr, args []value) {
	switch name := e.Text; {
	case name == "timezone":
		t.needsOffset(args[len(args)-1], timeOfDay|timeWithZone|unknownType)
	case (name == "timetz" || t.types[name] != nil) && len(args) == 1, name == "date", name == "time", name == "timestamp", name == "timestamptz":
		t.cast(args[0], name)
	case name == "overlaps", strings.HasPrefix(name, "timetz_"):
		t.meet(args...)
	case strings.HasPrefix(name, "jsonb_path_") && strings.HasSuffix(name, "_tz"): // its path may compare times
		t.needsOffset(untracedValue, unknownType)
	case strings.Contains(name, "_populate_record") && len(args) > 1:
		t.parsesDate(args[1].reshaped(Words))
	case name == "xmltable" && namesDateType(e.Args):
		t.parsesDate(untracedValue)
	case (name == "json_table" || name == "json_value" || name == "json_query") && namesDateType(e.Args[1:]):
		t.parsesDate(args[0].reshaped(Words))
	}
}

// namesDateType looks into a clause such as RETURNING date or COLUMNS (at time).
func namesDateType(words []*parser.Expr) bool {
	return slices.ContainsFunc(words, func(e *parser.Expr) bool {
		return e.Kind != parser.StringExpr && typeClasses[e.Text]&(timeOfDay|timeWithZone|withDate) != 0 || namesDateType(e.Args)
	})
}
