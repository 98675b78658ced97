package dialect

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/freshsql/freshsql/internal/catalog"
)

// ownTriggerPrefix starts the names of the cache's triggers, which the catalog ignores.
const ownTriggerPrefix = "freshsql_"

// A selection is a query that can be one part of a union.
type selection struct {
	// from is the FROM clause with all that follows it.
	from    string
	columns []string
}

func selecting(from string, columns ...string) selection { return selection{from, columns} }

// A reading is a selection, and what to do with its rows.
type reading struct {
	selection
	add func(rows [][]string)
}

func eachRow(add func(row []string)) func(rows [][]string) {
	return func(rows [][]string) {
		for _, row := range rows {
			add(row)
		}
	}
}

// unionOf joins the readings' queries, so that they take one round trip. Each row
// starts with the number of its reading. cast is a format that makes a column text.
func unionOf(cast string, readings []reading) string {
	width := 0
	for _, r := range readings {
		width = max(width, len(r.columns))
	}
	parts := make([]string, len(readings))
	for i, r := range readings {
		columns := slices.Repeat([]string{"null"}, width)
		for j, column := range r.columns {
			columns[j] = fmt.Sprintf(cast+" as c%d", column, j) // unnamed, ORDER BY would sort by this text
		}
		parts[i] = fmt.Sprintf("(select %d, %s from %s)", i, strings.Join(columns, ", "), r.from)
	}
	return strings.Join(parts, "\nunion all ")
}

// addUnion gives each reading in turn its rows of the union.
func addUnion(rows [][]string, readings []reading) error {
	parts := make([][][]string, len(readings))
	for _, row := range rows {
		i, err := strconv.Atoi(row[0])
		if err != nil || i < 0 || i >= len(readings) {
			return errors.New("the catalog has an unexpected row")
		}
		parts[i] = append(parts[i], row[1:1+len(readings[i].columns)])
	}
	for i, r := range readings {
		r.add(parts[i])
	}
	return nil
}

// nameAt returns the name whose schema is in column i.
func nameAt(row []string, i int) catalog.Name {
	return catalog.Name{Schema: row[i], Name: row[i+1]}
}

// addForeignKey adds a key if it has an action. Actions are spelled as in standard SQL.
func addForeignKey(child *catalog.Relation, parent catalog.Name, onDelete, onUpdate string) {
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
	if key.OnDelete|key.OnUpdate != 0 {
		child.Keys = append(child.Keys, key)
	}
}

// eventsNamed returns the kinds of write that a text names, or all if it names none.
func eventsNamed(text string) (on catalog.Events) {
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
