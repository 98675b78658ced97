package catalog

import (
	"regexp"
	"slices"
	"strings"

	"github.com/freshsql/freshsql/parser"
)

func nameOf(m parser.Mention) Name { return Name{m.Schema, m.Name} }

func (a *analysis) mentionRelation(m parser.Mention, s scope) {
	found := a.resolve(m, s.path)
	a.noteRivals(s, m.Schema == "" && a.countOnPath(m.Name, s.path) > 1)
	for _, r := range found {
		switch events := eventsOf(m.Writes); {
		case m.Writes == 0:
			a.read(r, s)
			a.noteIndirectRead(r, s)
		case !s.inText || r.Kind != Table:
			a.write(r, events)
		case events&Update != 0 && a.sparesKeys(r):
			a.write(r, events|byText|sameKeys)
		default:
			a.write(r, events|byText)
		}
	}
	switch {
	case found != nil:
	case m.Writes != 0 && a.mode != loaded:
		a.WritesAll = true
	case a.mode == generic:
		a.guess(m)
	case !m.Optional && a.mode == loaded:
		a.missing(m, s)
	}
}

func (a *analysis) noteIndirectRead(r *relation, s scope) {
	if s.inText || a.firing > 0 || !a.first(visit{relation: r, as: asIndirectRead}) {
		return
	}
	a.IndirectReads = append(a.IndirectReads, r.Name)
	for _, child := range r.children {
		a.noteIndirectRead(child, s)
	}
}

func (a *analysis) countOnPath(name string, path []string) (n int) {
	if path == nil {
		return len(a.relations[name])
	}
	for _, schema := range path {
		n += len(a.namesakes(a.fold(schema), name))
	}
	return n
}

func (a *analysis) noteRivals(s scope, several bool) {
	a.Rivals = a.Rivals || several && a.dialect == parser.Postgres && len(s.via) == 0
}

// guess lists a word of an unknown database that may be a relation.
func (a *analysis) guess(m parser.Mention) {
	if !m.Optional && (isSystem(parser.Generic, m.Schema, m.Name) || isOurs(nameOf(m))) {
		a.refuse(Unwatchable, nameOf(m).String())
	}
	if a.first(visit{word: m.Name}) {
		a.Reads = append(a.Reads, Read{Name: Name{Name: strings.Clone(m.Name)}, Doubtful: m.Optional})
	} else if !m.Optional && a.first(visit{word: m.Name, as: asBase}) {
		a.Reads[slices.IndexFunc(a.Reads, func(r Read) bool { return r.Name.Name == m.Name })].Doubtful = false
	}
}

// numberSeries matches the constant tables of MariaDB's SEQUENCE engine.
var numberSeries = regexp.MustCompile(`^seq_\d+_to_\d+(_step_\d+)?$`)

// missing handles a name that stands where a table must, and is not in the catalog.
func (a *analysis) missing(m parser.Mention, s scope) {
	schema := m.Schema
	if schema == "" && len(s.path) > 0 {
		schema = a.fold(s.path[0])
	}
	switch name := nameOf(m); {
	case a.dialect == parser.MySQL && m.Writes == 0 && numberSeries.MatchString(m.Name):
	case isOurs(name):
		a.refuse(Unwatchable, name.String())
	case isSystem(a.dialect, schema, m.Name):
		a.refuse(Unwatchable, name.String())
		if m.Writes != 0 {
			a.writeSystem(name)
		}
	default:
		a.refuse(UnknownName, name.String())
		a.WritesAll = a.WritesAll || m.Writes != 0
		// A trigger reads its transition tables, which no catalog lists.
		a.Unknown = a.Unknown || m.Writes != 0 || a.firing == 0
	}
}

func (a *analysis) read(r *relation, s scope) {
	if !a.first(visit{relation: r, as: asRead}) {
		a.followPolicies(r, s) // it may be reached in another role now
		return
	}
	if a.firing == 0 {
		a.Reads = append(a.Reads, Read{Name: r.Name, Kind: r.Kind, Via: s.via})
	}
	switch {
	case r.Kind == Sequence, r.Kind == Foreign, r.Kind == System, isOurs(r.Name):
		a.refuse(Unwatchable, r.Name.String())
	case r.Kind == View && r.Query == "":
		a.hidden(r) // it may call a function that writes
	case r.Kind == View:
		a.followBody(r.Query, s.inside("view", r.Name))
	}
	a.followPolicies(r, s)
	if r.children != nil {
		inner := s.inside("partition of", r.Name)
		for _, child := range r.children {
			a.read(child, inner)
		}
	}
}
