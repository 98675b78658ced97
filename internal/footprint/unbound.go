package footprint

import (
	"math"
	"slices"
	"time"

	"github.com/freshsql/freshsql/internal/catalog"
)

var anyValue = []Span{{math.MinInt64, math.MaxInt64}}

// Unbound returns the footprints of a call whose arguments are not known. A column that
// they would restrict, or that an insert would report, has a condition that every value
// meets. So two of these overlap if those of any two calls can.
func (t *Template) Unbound() (all []Footprint) {
	if t == nil {
		return nil
	}
	for _, u := range t.uses {
		rows := conditions(u.restrictions, call{})
		for _, id := range u.boundLater() {
			rows = withCondition(rows, Condition{id, anyValue})
		}
		for _, name := range u.tables {
			all = append(all, Footprint{name, Part{Columns: u.columns, AllColumns: u.allColumns, Rows: rows}})
		}
	}
	return all
}

// ByKeys returns an unbound part as a log will tell of it that has the values of just these columns.
func (p Part) ByKeys(keys []string) Part {
	known := p.Rows
	p.Rows = nil
	for _, name := range keys {
		key := Condition{ColumnOf(name), anyValue}
		if i := slices.IndexFunc(known, func(c Condition) bool { return c.Column == key.Column }); i >= 0 {
			key = known[i]
		}
		p.Rows = withCondition(p.Rows, key)
	}
	return p
}

// boundLater returns the columns that a usual call restricts.
func (u *use) boundLater() (columns []Column) {
	for _, r := range u.restrictions {
		if !slices.ContainsFunc(r.arguments, argument.isInexact) {
			columns = append(columns, r.id)
		}
	}
	if u.awaited == nil {
		return columns
	}
	for _, k := range u.awaited.keys {
		columns = append(columns, ColumnOf(k.column.Name))
	}
	if c := u.awaited.insertID; c != nil {
		columns = append(columns, ColumnOf(c.Name))
	}
	return columns
}

// isInexact reports whether even a plain value of the column's type has no span here.
func (a argument) isInexact() bool {
	var usual any = int64(1)
	switch t := a.column.Type; {
	case isTime(t):
		usual = time.Unix(1e9, 0)
	case t == catalog.UUID:
		usual = [16]byte{}
	case t == catalog.Text, t == catalog.Enum:
		usual = "a"
	}
	_, ok := a.appendValue(nil, usual)
	return !ok
}
