package catalog

import (
	"slices"
	"strings"

	"github.com/freshsql/freshsql/parser"
)

// call adds what a function does. Without types, every overload counts.
func (a *analysis) call(m parser.Mention, s scope) {
	name := nameOf(m)
	if a.isDeclared(name) {
		return
	}
	if a.application.has(m.Name, int(m.Args)) && !m.Optional {
		a.unknownFunction(name)
	}
	a.word(parser.Mention{Name: m.Name}, s) // type(x) is a cast
	class := unlisted
	if m.Schema == "" || m.Schema == postgresSchema || a.dialect == parser.Generic || a.dialect == parser.MySQL && mariaDBSchemas[m.Schema] {
		class = classOf(a.dialect, m.Name, m.Args)
	}
	if m.Optional && a.mode == generic || m.Schema != "" && class == pure && a.dialect == parser.Generic {
		class = unlisted
	}
	if m.Listed && class == unstable {
		class = pure // the setting's value joins the key
	}
	known := a.apply(class, m.Name)
	own := false
	for _, f := range a.functions[m.Name] {
		if a.reaches(m, f, s.path) && (!m.Listed || !f.BuiltIn) {
			own = own || !f.BuiltIn
			a.noteRivals(s, known && own)
			known = true
			a.run(f, m.Args, s)
		}
	}
	if !known && !m.Optional && a.types[m.Name] == nil {
		a.unknownFunction(name)
	}
}

func (a *analysis) reaches(m parser.Mention, f *Function, path []string) bool {
	in := func(schema string) bool { return a.fold(schema) == a.fold(f.Name.Schema) }
	if m.Schema != "" {
		return in(m.Schema)
	}
	return path == nil || f.BuiltIn || slices.ContainsFunc(path, in)
}

// isDeclared reports whether the user vouches for this very function.
func (a *analysis) isDeclared(n Name) bool {
	return a.firing == 0 && slices.ContainsFunc(a.declared, func(typed string) bool {
		return Matches(strings.TrimSuffix(strings.TrimSpace(typed), "()"), n)
	})
}

// trustsAll reports whether the user vouches for all that cannot be inspected.
func (a *analysis) trustsAll() bool {
	return a.firing == 0 && slices.ContainsFunc(a.declared, func(typed string) bool { return strings.TrimSpace(typed) == "*" })
}

func (a *analysis) unknownFunction(n Name) {
	switch {
	case a.dialect == parser.SQLite && isSystem(a.dialect, "", n.Name), a.mode == generic && isSystem(a.dialect, n.Schema, n.Name):
		a.refuse(Unwatchable, n.Name)
		a.WritesAll = a.WritesAll || a.mode == generic
	case a.trustsAll() && (a.mode == generic || a.dialect == parser.SQLite):
	case a.dialect == parser.SQLite: // the application's own
		a.refuse(Unstable, n.String())
	case a.mode == generic:
		a.refuse(UnknownName, n.String())
		a.WritesAll = a.WritesAll || !isHarmlessElsewhere(n)
	case a.trustsAll() && a.dialect == parser.MySQL: // a loadable function, or a newer built-in
	default:
		a.refuse(UnknownName, n.String())
		a.Opaque, a.Unknown = true, a.mode == loaded
	}
}

// apply adds what a built-in of this class does, and reports whether it is one.
func (a *analysis) apply(c class, name string) bool {
	switch c {
	case clock:
		a.clock = name
	case dated:
		a.dateCall = true
	case unstable:
		a.refuse(Unstable, name)
		a.IDs.call(name)
		a.Diagnostic = a.Diagnostic || name == "found_rows" || name == "row_count"
	case dynamic:
		a.opaque(name)
	case unlisted, pure:
	}
	return c != unlisted
}

// callNamed runs a function that the catalog itself refers to.
func (a *analysis) callNamed(n Name, s scope) {
	found := false
	for _, f := range a.functions[a.fold(n.Name)] {
		if f.Name == n {
			found = true
			a.run(f, anyArgs, s)
		}
	}
	if !found && (n.Schema != postgresSchema || !a.apply(classOf(a.dialect, n.Name, anyArgs), n.Name)) {
		a.opaque(n.String())
	}
}

// anyArgs is a count at which no built-in turns into a clock.
const anyArgs = 2

func (a *analysis) run(f *Function, args uint8, s scope) {
	if f.BuiltIn {
		// A built-in that writes a user's table is in the lists.
		if !a.apply(classOf(a.dialect, f.Name.Name, args), f.Name.Name) && f.Volatility != Immutable {
			a.refuse(Unstable, f.Name.Name)
			a.IDs.call(f.Name.Name)
		}
		return
	}
	if !a.first(visit{function: f, as: asCall}) {
		return
	}
	if f.RiskyTime && a.dialect == parser.MySQL {
		a.addSteps(parser.Today)
	} else if f.RiskyTime {
		a.refuse(Unstable, f.Name.String())
	}
	inner := s.inside("function", f.Name)
	for _, t := range f.Types {
		a.word(parser.Mention{Name: t.Name}, inner)
	}
	if f.Body == "" && f.Calls == nil {
		a.runUnreadable(f)
		return
	}
	if f.Body != "" {
		a.followBody(f.Body, inner)
		a.refuseFoldedSetting(f)
	}
	for _, part := range f.Calls {
		a.callNamed(part, inner)
	}
}

// runUnreadable judges a function by its declaration, or as part of a well-known extension.
func (a *analysis) runUnreadable(f *Function) {
	a.Extension = a.Extension || a.dialect == parser.Postgres
	switch {
	case a.dialect == parser.Postgres && a.apply(extensions[f.Name.Name], f.Name.Name):
	case f.Volatility == Immutable, a.trustsAll():
	case f.Volatility == Stable:
		a.refuse(Unstable, f.Name.String())
	default:
		a.opaque(f.Name.String())
	}
}

// field handles x.name, by which PostgreSQL may mean name(x).
func (a *analysis) field(m parser.Mention, s scope) {
	if a.dialect != parser.Postgres {
		if a.dialect != parser.SQLite && (m.Name == "nextval" || m.Name == "currval") {
			a.refuse(Unstable, m.Name)
		}
		return
	}
	a.word(m, s)
	for _, f := range a.functions[m.Name] {
		// Few built-ins take a row, and many are named like columns.
		callable := !f.BuiltIn && !f.NoField || strings.HasPrefix(m.Name, "pg_") || m.Name == "nextval"
		if callable && a.reaches(parser.Mention{}, f, s.path) && !a.isDeclared(f.Name) {
			a.run(f, 1, s)
		}
	}
}

// word handles a name that may be a type or a system column.
func (a *analysis) word(m parser.Mention, s scope) {
	if a.dialect != parser.Postgres && a.dialect != parser.Generic {
		return
	}
	switch m.Name {
	case "ctid", "xmin", "xmax", "cmin", "cmax", // locks and maintenance move these
		"regclass", "regcollation", "regdictionary", "regnamespace", "regoper", "regoperator", "regproc",
		"regprocedure", "regrole", "regtype":
		a.refuse(Unstable, m.Name)
	}
	types := a.types[m.Name]
	if types == nil || !a.first(visit{word: m.Name}) {
		return
	}
	for _, t := range types {
		inner := s.inside("type", t.Name)
		for _, expression := range t.Expressions {
			a.followBody(expression, inner)
		}
		for _, cast := range t.Calls {
			a.callNamed(cast, inner)
		}
	}
}

func (a *analysis) operator(symbol string, s scope) {
	// LIKE takes a third argument from ESCAPE.
	if name := (Name{Name: symbol}); (a.application.has(symbol, 2) || a.application.has(symbol, 3)) && !a.isDeclared(name) {
		a.unknownFunction(name)
	}
	functions := a.operators[symbol]
	if functions == nil || !a.first(visit{word: symbol, as: asOperator}) {
		return
	}
	extension := a.Extension
	for _, n := range functions {
		if !a.isDeclared(n) {
			a.callNamed(n, s)
		}
	}
	if slices.Contains(commonOperators, symbol) {
		a.Extension = extension
	}
}

// Most extensions define commonOperators for their types, and most uses are of other types.
var commonOperators = strings.Fields("= <> < <= > >= + - * / || ~~ ~~* !~~ !~~* ~ ~* ->")
