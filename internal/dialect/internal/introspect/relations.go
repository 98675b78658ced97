package introspect

import (
	"slices"
	"strings"

	"github.com/freshsql/freshsql/internal/catalog"
)

// NameAt returns the name whose schema is in column i.
func NameAt(row []string, i int) catalog.Name {
	return catalog.Name{Schema: row[i], Name: row[i+1]}
}

// AddForeignKey adds a key if it has an action. Actions are spelled as in standard SQL.
// Only an update needs the columns that it references.
func AddForeignKey(child *catalog.Relation, parent catalog.Name, onDelete, onUpdate string, references []string) {
	effect := func(action string, cascade catalog.Events) catalog.Events {
		switch action {
		case "CASCADE":
			return cascade
		case "SET NULL", "SET DEFAULT":
			return catalog.Update
		}
		return 0
	}
	key := catalog.ForeignKey{Parent: parent, OnDelete: effect(onDelete, catalog.Delete), OnUpdate: effect(onUpdate, catalog.Update)}
	if key.OnUpdate != 0 {
		key.References = references
	}
	if key.OnDelete|key.OnUpdate != 0 {
		child.Keys = append(child.Keys, key)
	}
}

// EventsNamed returns the kinds of write that a text names, or all if it names none.
func EventsNamed(text string) (on catalog.Events) {
	text = strings.ToLower(text)
	for word, event := range map[string]catalog.Events{"insert": catalog.Insert, "update": catalog.Update, "delete": catalog.Delete} {
		if strings.Contains(text, word) {
			on |= event
		}
	}
	if on == 0 {
		return catalog.Insert | catalog.Update | catalog.Delete
	}
	return on
}

// NamePool keeps one copy of each name, since many tables share most of theirs.
type NamePool map[string]string

// Add appends a column to a relation.
func (names NamePool) Add(r *catalog.Relation, column catalog.Column) {
	name, seen := names[column.Name]
	if !seen {
		name = strings.Clone(column.Name)
		names[name] = name
	}
	column.Name = name
	r.Columns = append(r.Columns, column)
}

// TraitIf returns the trait if it holds, and else none.
func TraitIf(holds bool, trait catalog.Traits) catalog.Traits {
	if holds {
		return trait
	}
	return 0
}

// Reachable returns the start and all that the edges lead to from there, each once.
func Reachable[T comparable](edges map[T][]T, start ...T) []T {
	var all []T
	seen := map[T]bool{}
	for queue := slices.Clone(start); len(queue) > 0; queue = queue[1:] {
		if next := queue[0]; !seen[next] {
			seen[next] = true
			all = append(all, next)
			queue = append(queue, edges[next]...)
		}
	}
	return all
}
