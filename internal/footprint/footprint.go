// Package footprint says which part of a table a read or a write touches, and whether
// two such parts overlap. A result survives a write if none do.
//
// Every value is mapped to an int64 first. Numbers and times keep their order, and text
// becomes a hash with a seed of this process's own, so no text is held in clear. Two
// values that the database may take for equal must fall in overlapping spans.
package footprint

import (
	"cmp"
	"hash/maphash"
	"slices"

	"github.com/freshsql/freshsql/internal/catalog"
)

// A Footprint is part of a table. A read has one for each use of a table. A write has one
// for what its rows were, and one for what they become.
type Footprint struct {
	Table catalog.Name
	Part
}

// A Part is some columns of some rows.
type Part struct {
	// Columns are in ascending order. They do not count if AllColumns is set, as it is
	// for rows that come or go: those change even a read that names no column.
	Columns    []Column
	AllColumns bool
	// Rows holds what is true of each row, in ascending order of column. None means any row.
	Rows []Condition
}

// Whole is all of a table.
var Whole = Part{AllColumns: true}

// A Column stands for a name, since the catalogs of two roles may number columns differently.
type Column uint64

var seed = maphash.MakeSeed()

// ColumnOf returns the Column of a name as the catalog spells it.
func ColumnOf(name string) Column { return Column(maphash.String(seed, name)) }

// A Condition says that a column's value is NULL or lies in one of the spans. In a
// read it is not NULL, so with no span the two never meet.
type Condition struct {
	Column Column
	// Spans are in ascending order, and do not overlap.
	Spans []Span
}

// withCondition inserts c in its place, unless its column has a condition already.
func withCondition(rows []Condition, c Condition) []Condition {
	i, known := slices.BinarySearchFunc(rows, c.Column, func(c Condition, id Column) int { return cmp.Compare(c.Column, id) })
	if known {
		return rows
	}
	return slices.Insert(rows, i, c)
}

// A Span includes both of its ends.
type Span struct{ Low, High int64 }

// IsWhole reports whether the part leaves nothing out.
func (p *Part) IsWhole() bool { return p.AllColumns && len(p.Rows) == 0 }

// Overlaps reports whether a write to one part can change a read of the other.
func (p *Part) Overlaps(q *Part) bool {
	for a, b := p.Rows, q.Rows; len(a) > 0 && len(b) > 0; {
		switch {
		case a[0].Column < b[0].Column:
			a = a[1:]
		case a[0].Column > b[0].Column:
			b = b[1:]
		case !spansMeet(a[0].Spans, b[0].Spans):
			return false
		default:
			a, b = a[1:], b[1:]
		}
	}
	return p.AllColumns || q.AllColumns || columnsMeet(p.Columns, q.Columns)
}

func columnsMeet(a, b []Column) bool {
	if len(a) > len(b) {
		a, b = b, a
	}
	return slices.ContainsFunc(a, func(c Column) bool {
		_, found := slices.BinarySearch(b, c)
		return found
	})
}

func spansMeet(a, b []Span) bool {
	if len(a) > len(b) {
		a, b = b, a
	}
	for _, span := range a {
		i := 0
		if len(b) > 1 {
			i, _ = slices.BinarySearchFunc(b, span.Low, func(s Span, low int64) int { return cmp.Compare(s.High, low) })
		}
		if i < len(b) && b[i].Low <= span.High && span.Low <= b[i].High {
			return true
		}
	}
	return false
}

// Size returns about how many bytes the part holds.
func (p *Part) Size() int {
	size := 56 + 8*cap(p.Columns) + 32*cap(p.Rows)
	for _, c := range p.Rows {
		size += 16 * cap(c.Spans)
	}
	return size
}
