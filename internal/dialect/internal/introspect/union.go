// Package introspect holds what the databases share in reading their catalogs.
package introspect

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A Selection is a query that can be one part of a union.
type Selection struct {
	// from is the FROM clause with all that follows it.
	from    string
	columns []string
}

// Select returns the selection of some columns.
func Select(from string, columns ...string) Selection { return Selection{from, columns} }

// A Part is a Selection, and what to do with its rows.
type Part struct {
	Selection
	add func(rows [][]string)
}

// All gives add all the rows at once.
func (s Selection) All(add func(rows [][]string)) Part { return Part{s, add} }

// Each gives add one row at a time.
func (s Selection) Each(add func(row []string)) Part {
	return s.All(func(rows [][]string) {
		for _, row := range rows {
			add(row)
		}
	})
}

// Union joins the parts' queries, so that they take one round trip. Each row
// starts with the number of its part. cast is a format that makes a column text.
func Union(cast string, parts []Part) string {
	width := 0
	for _, r := range parts {
		width = max(width, len(r.columns))
	}
	queries := make([]string, len(parts))
	for i, r := range parts {
		columns := slices.Repeat([]string{"null"}, width)
		for j, column := range r.columns {
			columns[j] = fmt.Sprintf(cast+" as c%d", column, j) // unnamed, ORDER BY would sort by this text
		}
		queries[i] = fmt.Sprintf("(select %d, %s from %s)", i, strings.Join(columns, ", "), r.from)
	}
	return strings.Join(queries, "\nunion all ")
}

// AddUnion gives each part in turn its rows of the union.
func AddUnion(rows [][]string, parts []Part) error {
	rowsOf := make([][][]string, len(parts))
	for _, row := range rows {
		i, err := strconv.Atoi(row[0])
		if err != nil || i < 0 || i >= len(parts) {
			return errors.New("the catalog has an unexpected row")
		}
		rowsOf[i] = append(rowsOf[i], row[1:1+len(parts[i].columns)])
	}
	for i, r := range parts {
		r.add(rowsOf[i])
	}
	return nil
}
