// Package triggerlog holds what the databases share in installing and reading triggers.
package triggerlog

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/dialect"
)

// Prefix starts the names of the cache's triggers, which the catalog ignores.
const Prefix = "freshsql_"

// JointToken combines the tokens of all the tables through which one table's
// rows can change. It fails if any of them has none.
func JointToken[T comparable](own map[T]string, sources []T) (token string, covered bool) {
	tokens := make([]string, len(sources))
	for i, source := range sources {
		if tokens[i] = own[source]; tokens[i] == "" {
			return "", false
		}
	}
	if len(tokens) == 1 {
		return tokens[0], true
	}
	return dialect.Digest(tokens), true
}

// SkipReason says why a table cannot be covered, given the problem with one of its sources.
func SkipReason(table, source catalog.Name, problem string) string {
	if source == table {
		return "it " + problem
	}
	return fmt.Sprintf("its rows can change through %s, which %s", source, problem)
}

// MySQL and SQLite need three triggers on a table, with names that are unique
// in the database. Those follow the table when it is renamed, so they and the
// log carry an id, not the table's name.

var (
	rowEvents      = []string{"insert", "update", "delete"}
	rowTriggerForm = regexp.MustCompile(`^freshsql_([0-9a-f]{16})_(insert|update|delete)$`)
)

// IsID reports whether text has the form of a set's id.
func IsID(text string) bool { return rowTriggerForm.MatchString(Name(text, "insert")) }

// Name returns the name of one trigger of a set.
func Name(id, event string) string { return Prefix + id + "_" + event }

// A Set is what one table has of its three triggers.
type Set struct {
	ID     string
	events []string
}

// Complete reports whether the table has all three.
func (set Set) Complete() bool { return len(set.events) == len(rowEvents) }

// Sets is indexed by table.
type Sets map[string]Set

// Note records a trigger if it is one of ours.
func (sets Sets) Note(table, trigger string) {
	match := rowTriggerForm.FindStringSubmatch(trigger)
	if set := sets[table]; match != nil && (set.ID == "" || set.ID == match[1]) {
		sets[table] = Set{match[1], append(set.events, match[2])}
	}
}

// Fill records the table as having all its triggers, and returns its id and
// the events that had none. Servers that install at once choose the same id.
func (sets Sets) Fill(table string) (id string, missing []string) {
	set := sets[table]
	for attempt := 0; set.ID == ""; attempt++ {
		if id := dialect.Digest([]string{strconv.Itoa(attempt) + " " + table})[:16]; !sets.Uses(id) {
			set.ID = id
		}
	}
	sets[table] = Set{set.ID, rowEvents}
	return set.ID, slices.DeleteFunc(slices.Clone(rowEvents), func(event string) bool {
		return slices.Contains(set.events, event)
	})
}

// Uses reports whether any table has the id.
func (sets Sets) Uses(id string) bool {
	for _, set := range sets {
		if set.ID == id {
			return true
		}
	}
	return false
}

// Drop removes the triggers of the tables, or of all if none is given. Their names end in the suffix.
func (sets Sets) Drop(ch *dialect.Change, suffix string, tables ...string) {
	if len(tables) == 0 {
		tables = slices.Sorted(maps.Keys(sets))
	}
	for _, table := range tables {
		var step []string
		for _, event := range sets[table].events {
			step = append(step, "drop trigger if exists "+Name(sets[table].ID, event)+suffix)
		}
		ch.Add(step...)
		delete(sets, table)
	}
}
