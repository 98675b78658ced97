package parser

import (
	"regexp"
	"slices"
	"strings"
)

// A motion is how an expression's value follows the clock.
type motion uint8

const (
	// unknown is any form that is not listed.
	unknown motion = iota
	// fixed depends on literals, arguments and the session's settings alone.
	fixed
	// running is a time that rises with the clock. It may jump with daylight saving, or
	// where months differ in length, but never back by less than half an hour.
	running
	// counting is the same for a number.
	counting
	// stepped is a running time that is cut to the minute or more.
	stepped
	// cyclic is a part of one, such as its month. No value returns within an hour of its first time.
	cyclic
)

func (m motion) isTime() bool { return m == running || m == stepped }

// A reading is a use of the clock, which ends before the token to.
type reading struct {
	motion motion
	later  string
	to     int
}

const (
	postgresLater = "(pg_catalog.now() + interval '%d seconds')"
	mysqlLater    = "from_unixtime(@@timestamp + %d)"
	mysqlUTCLater = "(utc_timestamp(6) + interval %d second)"
	sqliteLater   = "'now', '+%d seconds'"
)

// Today is MySQL's date, as a step.
var Today = Snippet{{Text: "curdate()", Later: "date(" + mysqlLater + ")"}}

// readings has keywords by their names, and functions with "()".
var readings = map[Dialect]map[string]reading{
	Postgres: byName(map[reading]string{
		{motion: running, later: postgresLater}:                              "current_timestamp now() transaction_timestamp() statement_timestamp()",
		{motion: running, later: "cast(" + postgresLater + " as timestamp)"}: "localtimestamp",
		{motion: stepped, later: "cast(" + postgresLater + " as date)"}:      "current_date",
	}),
	MySQL: byName(map[reading]string{
		{motion: running, later: mysqlLater}:                    "now() current_timestamp current_timestamp() localtimestamp localtimestamp()",
		{motion: running, later: mysqlUTCLater}:                 "utc_timestamp utc_timestamp()",
		{motion: counting, later: "(unix_timestamp() + %d)"}:    "unix_timestamp()",
		{motion: stepped, later: Today[0].Later}:                "curdate() current_date current_date()",
		{motion: stepped, later: "date(" + mysqlUTCLater + ")"}: "utc_date utc_date()",
	}),
	SQLite: byName(map[reading]string{
		{motion: running, later: "datetime(" + sqliteLater + ")"}:   "current_timestamp datetime()",
		{motion: counting, later: "unixepoch(" + sqliteLater + ")"}: "unixepoch()",
		{motion: stepped, later: "date(" + sqliteLater + ")"}:       "current_date date()",
	}),
}

func byName[T comparable](lists map[T]string) map[string]T {
	index := map[string]T{}
	for class, list := range lists {
		for name := range strings.FieldsSeq(list) {
			index[name] = class
		}
	}
	return index
}

// isClockKeyword reports whether a word reads the clock without being called.
func isClockKeyword(word string) bool {
	return (&parser{reader: reader{lexer: lexer{Syntax: Syntax{Dialect: MySQL}}}}).isClock(Lower(word))
}

// findSteps calls found with each outermost expression that is stepped or cyclic.
func (s *Survey) findSteps(e *Expr, found func(*Expr)) {
	if e.Kind != OperatorExpr && s.motionOf(e) >= stepped {
		found(e)
		return
	}
	inner := slices.Clone(e.Args)
	if q := e.Query; q != nil {
		sources := slices.Clone(q.With)
		for _, arm := range q.Selects {
			sources, inner = append(sources, arm.From...), append(inner, arm.Clauses...)
			for _, item := range arm.Items {
				inner = append(inner, item.Expr)
			}
		}
		for _, source := range sources {
			if source.Expr.Kind != NameExpr {
				inner = append(inner, source.Expr)
			}
		}
	}
	for _, e := range inner {
		s.findSteps(e, found)
	}
}

func (s *Survey) motionOf(e *Expr) motion {
	m, known := s.motions[e]
	if !known {
		m = s.findMotion(e)
		s.motions[e] = m
	}
	return m
}

func (s *Survey) findMotion(e *Expr) motion {
	switch e.Kind {
	case ConstantExpr, ArgumentExpr:
		return fixed
	case StringExpr:
		return when(!NamesClock(s.dialect, e.Text), fixed)
	case IntervalExpr:
		return when(s.isFixedText(e.Args[0]), fixed)
	case NameExpr:
		return when(e.Qualifier == "" && !e.Quoted, s.noteClock(e, readings[s.dialect][e.Text]))
	case CastExpr:
		return s.castMotion(e)
	case OperatorExpr:
		return s.operatorMotion(e)
	case CallExpr:
		if (e.Qualifier == "" || e.Qualifier == "pg_catalog") && s.schema.IsBuiltIn(e.Text) {
			return s.callMotion(e)
		}
	default:
	}
	return unknown
}

func when(holds bool, m motion) motion {
	if holds {
		return m
	}
	return unknown
}

func (s *Survey) noteClock(e *Expr, r reading) motion {
	if r.to = e.to; r.motion != unknown && e.to > 0 {
		s.clocks[e.from] = r
	}
	return when(e.to > 0, r.motion)
}

func (s *Survey) areFixed(exprs []*Expr) bool {
	return !slices.ContainsFunc(exprs, func(e *Expr) bool { return s.motionOf(e) != fixed })
}

// isFixedText also allows pieces to be joined, where they cannot become a word such as "now".
func (s *Survey) isFixedText(e *Expr) bool {
	if e.Kind == OperatorExpr && e.Text == "||" {
		return s.areFixed(e.Args)
	}
	return s.motionOf(e) == fixed
}

var (
	timeTypes   = setOf("timestamp timestamptz datetime")
	numberTypes = setOf("int integer bigint int4 int8 signed unsigned numeric decimal double float8 real")
)

func (s *Survey) castMotion(e *Expr) motion {
	if e.Text == "interval" {
		return when(s.isFixedText(e.Args[0]), fixed)
	}
	switch m := s.motionOf(e.Args[0]); {
	case m == fixed:
		return when(e.Text == "date" || timeTypes[e.Text] || numberTypes[e.Text] || textTypes[e.Text] && !e.Sized, fixed)
	case m == counting:
		return when(numberTypes[e.Text] && !e.Sized, counting)
	case e.Text == "date":
		return when(m.isTime(), stepped)
	default:
		return when(m.isTime() && timeTypes[e.Text] && !e.Sized, running)
	}
}

func (s *Survey) operatorMotion(e *Expr) motion {
	moving, others := e.Args[0], e.Args[1:]
	if e.Text == ":=" && moving.Kind == NameExpr { // a named argument
		return when(s.areFixed(others), fixed)
	}
	m := s.motionOf(moving)
	if e.Text == "+" && m == fixed {
		moving, others = others[0], e.Args[:1]
		m = s.motionOf(moving)
	}
	switch {
	case m == unknown || !s.areFixed(others):
		return unknown
	case e.Text == "":
		for _, factor := range others {
			op, number := s.ts.word(factor.from-1), s.ts.at(factor.from).kind == tokenNumber && factor.to == factor.from+1
			if op != "*" && op != "/" || m != fixed && !number {
				return unknown
			}
		}
		return when(m == fixed || m == counting && len(others) > 0, m)
	case e.Text != "+" && e.Text != "-":
		return unknown
	case m.isTime(): // elsewhere, a time and a number make a number
		return when(s.dialect == Postgres || others[0].Kind == IntervalExpr, running)
	}
	return when(m != cyclic, m)
}

var (
	// timeCalls say what each makes of a running time in its first argument.
	timeCalls = byName(map[motion]string{
		running:  "timezone timestampadd timestamp convert_tz date_add date_sub adddate subdate datetime",
		counting: "unix_timestamp unixepoch julianday",
		stepped:  "date last_day",
		cyclic: `year quarter month week weekofyear yearweek day dayofmonth dayofweek weekday dayofyear dayname monthname
			to_days datediff hour`,
	})
	// numberCalls do the same for a number.
	numberCalls = byName(map[motion]string{running: "to_timestamp from_unixtime", counting: "floor ceil ceiling round trunc"})
	fixedCalls  = setOf("to_date str_to_date make_interval extract date_part date_trunc strftime")
	stepUnits   = setOf("minute hour day week month quarter year")
	cycleUnits  = setOf("hour day dow isodow doy week month quarter year isoyear year_month")

	// These formats show nothing finer than the hour.
	coarseFormats = map[string]*regexp.Regexp{
		"to_char":     regexp.MustCompile(`(?i)^(FM|YYYY|YY|IYYY|MM|MONTH|MON|DAY|DY|DD|IW|WW|Q|HH24|[-/:. \d])*$`),
		"date_format": regexp.MustCompile(`^(%[YymcMbdejaWwUuVvXxH]|[^%])*$`),
		"strftime":    regexp.MustCompile(`^(%[YmdejwWuUVGFH]|[^%])*$`),
	}
	sortedFormat = regexp.MustCompile(`^(%Y-%m-%d|%F)[ T](%T|%H:%M(:%[Sf])?)[^%]*$`)
)

func (s *Survey) callMotion(e *Expr) motion {
	name, args := e.Text, e.Args
	if r, found := readings[s.dialect][name+"()"]; found &&
		(len(args) == 0 || s.dialect == MySQL && r.motion == running && args[0].Kind == ConstantExpr) {
		return s.noteClock(e, r)
	}
	unit := ""
	switch {
	case len(args) == 0, name == "strftime" && len(args) == 1: // a time that is left out is now
		return unknown
	case name == "timezone":
		args = []*Expr{args[len(args)-1], args[0]}[:min(len(args), 2)]
	case len(args) == 1:
	case name == "extract" && args[0].Kind == NameExpr:
		unit, args = args[0].Text, args[1:]
	case name == "timestampadd" && len(args) == 3:
		args = []*Expr{args[2], args[1]}
	case name == "extract", name == "date_part", name == "date_trunc", name == "strftime":
		if unit, args = literalOf(args[0]), args[1:]; unit == "" {
			return unknown
		}
	case coarseFormats[name] != nil:
		unit = literalOf(args[1])
	}
	m := s.firstMotion(name, args)
	switch {
	case m == fixed:
		return when(timeCalls[name] != unknown || numberCalls[name] != unknown || fixedCalls[name], fixed)
	case m == counting && s.dialect != SQLite || numberCalls[name] != unknown:
		return when(m == counting && len(args) == 1, numberCalls[name])
	case m == unknown || m == cyclic:
		return unknown
	case unit != "":
		return unitMotion(name, unit)
	case s.dialect == SQLite && slices.ContainsFunc(args[1:], func(e *Expr) bool { return strings.HasPrefix(literalOf(e), "start of ") }):
		return when(timeCalls[name] != unknown, stepped)
	}
	return when(name != "timestamp" || len(args) == 1, timeCalls[name])
}

var sqliteDateCalls = setOf("date datetime julianday unixepoch strftime")

// firstMotion returns that of a call's first argument, if the others are fixed.
func (s *Survey) firstMotion(name string, args []*Expr) motion {
	if s.dialect != SQLite || !sqliteDateCalls[name] {
		return when(s.areFixed(args[1:]), s.motionOf(args[0]))
	}
	for _, modifier := range args[1:] {
		if literalOf(modifier) == "" && !s.isFixedText(modifier) {
			return unknown
		}
	}
	if strings.EqualFold(literalOf(args[0]), "now") {
		return s.noteClock(args[0], reading{motion: running, later: sqliteLater})
	}
	return s.motionOf(args[0])
}

// unitMotion is for a call that takes a running time and a unit or a format.
func unitMotion(name, unit string) motion {
	switch format, lower := coarseFormats[name], Lower(unit); {
	case name == "date_trunc" && lower == "second", name == "strftime" && sortedFormat.MatchString(unit):
		return running
	case name == "date_trunc":
		return when(stepUnits[lower], stepped)
	case format == nil && lower == "epoch", name == "strftime" && unit == "%s":
		return counting
	case format == nil:
		return when(cycleUnits[lower], cyclic)
	default:
		return when(format.MatchString(unit), cyclic)
	}
}

// literalOf returns the content of a string, or "".
func literalOf(e *Expr) string {
	if e.Kind == CastExpr && e.Text == "text" { // as PostgreSQL prints a view
		e = e.Args[0]
	}
	if e.Kind != StringExpr {
		return ""
	}
	return e.Text
}
