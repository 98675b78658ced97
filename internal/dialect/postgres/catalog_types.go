package postgres

import (
	"cmp"
	"slices"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/dialect/internal/introspect"
)

// A typeInfo is a type with the code that it runs itself.
type typeInfo struct {
	catalog.Type
	builtIn, array bool
	// kind is pg_type's letter, and modifier is what a domain gives its base type.
	kind, modifier string
	// defaults are evaluated for a column, and never by a cast.
	defaults []string
	// parts are the OIDs of its base type, element and range, and relation that of its fields.
	parts    []string
	relation string
}

var selectTypes = introspect.Select("pg_type", "oid", schemaOf("typnamespace"), "typname", "typbasetype", "typelem",
	"typrelid", "pg_get_expr(typdefaultbin, 0)", "oid < 16384", "typtype", "typtypmod")

func (l *loader) addType(row []string) {
	if row[1] == "" {
		return
	}
	t := &typeInfo{Type: catalog.Type{Name: introspect.NameAt(row, 1)}, parts: []string{row[3], row[4]}, relation: row[5]}
	t.builtIn, t.array = row[7] == "true", row[4] != "0"
	t.kind, t.modifier = row[8], row[9]
	t.HasTimeTZ = row[0] == "1266" || row[3] == "1266" || row[4] == "1266"
	if row[6] != "" {
		t.defaults = []string{row[6]}
	}
	l.types[row[0]] = t
}

var selectRanges = introspect.Select("pg_range", "rngtypid", "rngsubtype")

func (l *loader) addRange(row []string) {
	if t := l.types[row[0]]; t != nil {
		t.parts = append(t.parts, row[1])
	}
}

var selectDomainChecks = introspect.Select("pg_constraint where contypid >= 16384 and contype = 'c' order by oid", "contypid",
	"pg_get_expr(conbin, 0)")

func (l *loader) addDomainCheck(row []string) {
	if t := l.types[row[0]]; t != nil {
		t.Expressions = append(t.Expressions, row[1])
	}
}

var selectCasts = introspect.Select("pg_cast where oid >= 16384 order by oid", "castsource", "casttarget", "castfunc")

// addCast attaches a cast's function to the users' types on both of its sides, since a
// statement can run it without naming either.
func (l *loader) addCast(row []string) {
	f, attached := l.functions[row[2]], false
	if f == nil {
		return
	}
	for _, oid := range row[:2] {
		if t := l.types[oid]; t != nil && !t.builtIn {
			t.Calls, attached = appendNew(t.Calls, []catalog.Name{f.Name}), true
			if r := l.relations[t.relation]; r != nil {
				r.Policies = append(r.Policies, callOf(f.Name))
			}
		}
	}
	if !attached {
		l.def.Casts = append(l.def.Casts, f.Name)
	}
}

var selectSignatures = introspect.Select(`(select oid, part, name, place = 1 as result
	from pg_proc, unnest(prorettype || coalesce(proallargtypes, proargtypes::oid[]), ''::text || proargnames)
		with ordinality p (part, name, place)
	where oid >= 16384 order by oid, place) parts`, "oid", "part", "name", "result")

func (l *loader) addSignature(row []string) {
	f, t := l.functions[row[0]], l.types[row[1]]
	if f == nil || t == nil {
		return
	}
	if !t.builtIn {
		f.Types = appendNew(f.Types, []catalog.Name{t.Name})
	}
	l.signatures[f] = append(l.signatures[f], t)
	switch result := row[3] == "true"; {
	case result && t.kind == "c": // its fields must match without conversion
		f.Result = "record"
	case result:
		f.Result = l.baseName(t)
	case row[2] != "":
		if f.Parameters == nil {
			f.Parameters = map[string]string{}
		}
		f.Parameters[row[2]] = l.baseName(t)
	}
}

// baseName looks through domains and arrays. It is empty for a user's row or range.
func (l *loader) baseName(t *typeInfo) string {
	for _, oid := range t.parts[:2] {
		if part := l.types[oid]; part != nil && t.Name.Name != "name" {
			return l.baseName(part)
		}
	}
	switch {
	case t.kind == "e":
		return "text"
	case t.builtIn, t.kind == "b":
		return t.Name.Name
	}
	return ""
}

// propagateTypes gives each type the code of the types that it is made of, and
// each table the code of its columns' types.
func (l *loader) propagateTypes() {
	done := map[string]bool{}
	for oid := range l.types {
		l.gather(oid, done)
	}
	for f, types := range l.signatures {
		f.RiskyTime = slices.ContainsFunc(types, func(t *typeInfo) bool { return t.HasTimeTZ })
	}
	for oid, r := range l.relations {
		for _, field := range l.fields[oid] {
			t := l.types[field]
			r.Expressions = slices.Concat(r.Expressions, t.defaults, t.Expressions)
			for _, f := range t.Calls {
				r.Policies = append(r.Policies, callOf(f))
			}
		}
	}
	for _, t := range l.types {
		// Each table brings a row type and an array type, and few of them run code.
		implied := t.array || l.relations[t.relation] != nil
		if !t.builtIn && (!implied || t.HasTimeTZ || len(t.Expressions)+len(t.Calls) > 0) {
			l.def.Types = append(l.def.Types, t.Type)
		}
	}
	slices.SortFunc(l.def.Types, func(a, b catalog.Type) int {
		return cmp.Or(cmp.Compare(a.Name.Schema, b.Name.Schema), cmp.Compare(a.Name.Name, b.Name.Name))
	})
}

func (l *loader) gather(oid string, done map[string]bool) *typeInfo {
	t := l.types[oid]
	if t == nil || done[oid] {
		return t
	}
	done[oid] = true
	for _, partOID := range slices.Concat(t.parts, l.fields[t.relation]) {
		if part := l.gather(partOID, done); part != nil {
			t.Expressions = appendNew(t.Expressions, part.Expressions)
			t.Calls = appendNew(t.Calls, part.Calls)
			t.HasTimeTZ = t.HasTimeTZ || part.HasTimeTZ
			t.defaults = appendNew(t.defaults, part.defaults)
		}
	}
	return t
}

func appendNew[T comparable](list, more []T) []T {
	for _, item := range more {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

func callOf(f catalog.Name) string { return quoteName(f) + "()" }
