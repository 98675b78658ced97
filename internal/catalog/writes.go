package catalog

import (
	"slices"
	"strings"

	"github.com/freshsql/freshsql/parser"
)

// Only a statement can name these kinds of write.
const (
	refresh = Truncate << (iota + 1)
	cascade
	// byText marks a write that the statement itself makes to a table.
	byText
	// sameKeys marks an update that changes no column from which one cascades.
	sameKeys
)

// eventsOf relies on the two sets having the same bits. A refresh fires what an insert does.
func eventsOf(w parser.Writes) Events {
	if w == parser.Refreshes {
		return refresh | Insert
	}
	return Events(w)
}

func (a *analysis) writeSystem(n Name) {
	if n.Name != "sqlite_sequence" {
		a.DDL = true
		a.Session = a.Session || a.dialect != parser.SQLite // pg_settings, say
	}
}

// write adds a write, and all that it sets off.
func (a *analysis) write(r *relation, events Events) {
	stores := events&(Insert|Update) != 0
	if a.dialect == parser.SQLite && stores && events&Delete != 0 && !a.replacing {
		a.replacing = true
		defer func() { a.replacing = false }()
	}
	if stores && (r.Replaces || a.replacing) {
		events |= Delete
	}
	if r.children != nil && events&Update != 0 { // a row may move to another partition
		events |= Insert | Delete
	}
	if !a.first(visit{relation: r, as: asWrite, events: events}) {
		return
	}
	a.touch(r, events)
	switch {
	case r.Kind == View:
		a.writeView(r, events)
	case r.Kind == MaterializedView && events&refresh != 0:
		a.evaluate(r, r.Query)
	case a.reported:
	case r.Kind == System:
		a.writeSystem(r.Name)
	case r.Kind == Foreign:
		a.writeForeign(r)
	}
	for _, child := range r.children {
		a.write(child, events)
	}
	if events&cascade != 0 {
		a.truncateReferrers(r)
	}
}

func (a *analysis) truncateReferrers(r *relation) {
	a.WritesAll = a.WritesAll || a.references == nil
	for _, name := range a.references[r.Name] {
		if child := a.byName[name]; child != nil {
			a.write(child, Truncate|cascade)
		}
	}
}

// touch notes that rows of r change. They are also rows of its ancestors, whose
// triggers and keys may apply, but not of their other partitions.
func (a *analysis) touch(r *relation, events Events) {
	if !a.first(visit{relation: r, as: asAncestor, events: events}) {
		return
	}
	if a.first(visit{relation: r, as: asChange}) {
		a.Writes = append(a.Writes, r.Name)
	}
	if events&byText == 0 && a.first(visit{relation: r, as: asIndirectWrite}) {
		a.IndirectWrites = append(a.IndirectWrites, r.Name)
	}
	a.fire(r, events)
	for _, key := range r.referrers {
		var caused Events
		if events&Delete != 0 {
			caused |= key.OnDelete
		}
		if events&(Update|sameKeys) == Update {
			caused |= key.OnUpdate
		}
		if caused != 0 {
			a.write(key.child, caused)
		}
	}
	for _, parent := range r.parents {
		a.touch(parent, events)
	}
}

// fire follows the code that a write runs.
func (a *analysis) fire(r *relation, events Events) {
	if r.Hidden {
		a.hidden(r)
	}
	for _, t := range r.Triggers {
		if t.On&events == 0 {
			continue
		}
		if a.dialect == parser.SQLite && events&byText != 0 && a.assignedBy(r, t).fields != nil {
			if t.On != Update { // Altered lists the columns that it stamps
				a.write(r, Update|byText)
			}
			continue
		}
		if t.Function != (Name{}) {
			a.firing++
			a.callNamed(t.Function, scope{})
			a.firing--
		}
		if t.Body != "" || t.Function == (Name{}) {
			a.evaluate(r, t.Body)
		}
	}
	for _, policy := range r.Policies {
		a.evaluate(r, policy)
	}
	if events&(Insert|Update) != 0 {
		for _, expression := range r.Expressions {
			a.evaluate(r, expression)
		}
	}
}

// evaluate follows SQL that a write to r runs. It is empty if it is hidden.
func (a *analysis) evaluate(r *relation, text string) {
	if text == "" {
		a.hidden(r)
		return
	}
	a.firing++
	a.followBody(text, scope{})
	a.firing--
}

func (a *analysis) hidden(r *relation) {
	a.refuse(Unfollowable, r.Name.String())
	a.WritesAll, a.Session = true, true
}

// writeView takes each table of the view's query for the one that is written.
func (a *analysis) writeView(r *relation, events Events) {
	if a.dialect == parser.SQLite && !a.reported { // only its triggers write
		return
	}
	if !a.reported || r.Query == "" {
		a.evaluate(r, r.Query)
	}
	for _, m := range a.body(r.Query).Mentions {
		if m.Role != parser.Relation {
			continue
		}
		found := a.resolve(m, nil)
		if found == nil && !m.Optional {
			m.Writes = parser.Updates
			a.missing(m, scope{})
		}
		for _, base := range found {
			a.write(base, events)
		}
	}
	if a.reported {
		a.reportSources(r)
	}
}

// reportSources adds the tables that a view reads through functions and policies.
func (a *analysis) reportSources(view *relation) {
	if !a.first(visit{as: asBase}) { // the outermost view's reads include the inner ones'
		return
	}
	sources := analysis{Catalog: a.Catalog, Effects: &Effects{}, dialect: a.dialect}
	sources.read(view, scope{})
	for _, read := range sources.Reads {
		a.write(a.byName[read.Name], Insert|Update|Delete|Truncate)
	}
}

// writeForeign handles a table whose rows lie elsewhere: perhaps in tables of
// this database, which in SQLite are named after it.
func (a *analysis) writeForeign(r *relation) {
	if a.dialect != parser.SQLite {
		a.WritesAll = true
		return
	}
	for name, shadow := range a.byName {
		if strings.HasPrefix(name.Name, r.Name.Name+"_") {
			a.touch(shadow, Insert|Update|Delete)
		}
	}
}

// plain reports whether every table that the statement names as a target stores
// what it reports.
func (a *analysis) plain(f *parser.Facts, path []string) bool {
	named := false
	for _, m := range f.Mentions {
		if m.Writes == 0 {
			continue
		}
		found := a.resolve(m, path)
		if found == nil && !m.Optional || slices.ContainsFunc(found, a.mayNotStore) {
			return false
		}
		named = named || found != nil
	}
	return named
}

func (a *analysis) mayNotStore(r *relation) bool {
	ruled := slices.ContainsFunc(r.Triggers, func(t Trigger) bool { return t.Rule })
	if r.Kind != Table || r.Hidden || r.ExternalStorage || ruled {
		return true
	}
	return r.children != nil && a.first(visit{relation: r, as: asPlain}) && slices.ContainsFunc(r.children, a.mayNotStore)
}
