// Package verify compares a cached result with the database's, where SQL may leave
// the order or the choice of rows open.
package verify

import (
	"database/sql/driver"
	"fmt"
	"maps"
	"slices"

	"github.com/freshsql/freshsql/internal/codec"
	"github.com/freshsql/freshsql/parser"
)

// A Verdict is how a stored result compares with the database's.
type Verdict uint8

// The verdicts.
const (
	// Alike results have the same rows, in an order that the query allows.
	Alike Verdict = iota
	// Undecided ones have different rows, where the query may allow either.
	Undecided
	Wrong
)

// Compare calls orderOf only if the rows differ.
func Compare(stored, fresh *codec.Result, orderOf func() parser.Order) Verdict {
	if !slices.Equal(spellColumns(stored), spellColumns(fresh)) {
		return Wrong
	}
	all := func(int) bool { return true }
	a, b := spellRows(stored, all), spellRows(fresh, all)
	if slices.Equal(a, b) {
		return Alike
	}
	order := orderOf()
	switch same := sameBag(a, b); {
	case same && !order.Hidden:
		return Alike // each sort key is among the values, so only ties can have moved
	case order.Loose:
		return Undecided
	case same, order.Hidden, len(a) != len(b):
		return Wrong
	}
	isKey := func(column int) bool { return slices.Contains(order.Keys, column) }
	keys := spellRows(stored, isKey)
	if !slices.Equal(keys, spellRows(fresh, isKey)) {
		return Wrong
	}
	if from, to := settledRows(keys, order); !sameBag(a[from:to], b[from:to]) {
		return Wrong
	}
	return Undecided
}

// settledRows leaves out the ties that an OFFSET or a LIMIT may have cut through.
func settledRows(keys []string, order parser.Order) (from, to int) {
	to = len(keys)
	for order.Offset && from < to && keys[from] == keys[0] {
		from++
	}
	full := order.Limit < 0 || order.Limit == len(keys)
	for full && from < to && keys[to-1] == keys[len(keys)-1] {
		to--
	}
	return from, to
}

func sameBag(a, b []string) bool {
	count := func(rows []string) map[string]int {
		counts := make(map[string]int, len(rows))
		for _, row := range rows {
			counts[row]++
		}
		return counts
	}
	return maps.Equal(count(a), count(b))
}

func spellColumns(result *codec.Result) []string {
	var rows codec.Rows
	rows.Reset(result)
	columns := rows.Columns()
	for i := range columns {
		columns[i] += "\x00" + rows.ColumnTypeDatabaseTypeName(i)
	}
	return columns
}

// spellRows returns a text for each row, of the columns that are wanted.
func spellRows(result *codec.Result, wanted func(column int) bool) []string {
	rows := make([]string, result.Len())
	var text []byte
	for i := range rows {
		text = text[:0]
		for column, value := range result.Row(i) {
			if wanted(column) {
				text = appendValue(text, value)
			}
		}
		rows[i] = string(text)
	}
	return rows
}

func appendValue(text []byte, value driver.Value) []byte {
	switch value.(type) {
	case string, []byte:
		return fmt.Appendf(text, "%T %q,", value, value)
	}
	return fmt.Appendf(text, "%T %v,", value, value)
}
