package footprint

import (
	"slices"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/parser"
)

func (b *builder) addWrites() {
	for i, block := range b.Blocks {
		w := block.Write
		if w == nil {
			continue
		}
		target, why := b.target(i)
		switch {
		case why != "":
		case w.Replaces, target.table.Replaces && w.Kind != parser.Deletes:
			why = "it may replace rows that are unlike its values"
		case w.Kind == parser.Deletes:
			b.add(b.written(target, target.restrictions))
		case w.Kind == parser.Updates:
			why = b.addUpdate(target, w, target.restrictions)
		default:
			why = b.addInsert(target, w)
		}
		for _, s := range b.blocks[i] {
			if why != "" && s.table != nil {
				b.widen(s.table, true, why)
			}
		}
	}
}

// target returns the source that a block writes, which MySQL's UPDATE names only in its SET.
func (b *builder) target(block int) (target *source, why string) {
	target = b.blocks[block][0]
	for i, set := range b.Blocks[block].Write.Set {
		p, ok := b.resolve(block, &set.Column)
		if !ok || i > 0 && p.source != target || !slices.Contains(b.blocks[block], p.source) {
			return nil, "it sets several tables, or a column that the catalog does not list"
		}
		target = p.source
	}
	if target.table == nil || target.table.Kind != catalog.Table {
		return nil, "its target is not a plain table"
	}
	return target, ""
}

func (b *builder) written(s *source, restrictions []restriction) use {
	return use{tables: b.catalog.Family(s.table.Name, true), allColumns: true, restrictions: restrictions, fallback: s.fallback}
}

const rewritten = "a trigger or a rule may change any column"

// addUpdate adds the rows as they were and, if that is not the same, as they become.
func (b *builder) addUpdate(s *source, w *parser.Write, before []restriction) (why string) {
	altered, all := b.catalog.Altered(s.table.Name, catalog.Update)
	if all {
		return rewritten
	}
	u, times := b.written(s, before), map[string]int{}
	u.allColumns = false
	count := func(name string) {
		if times[name]++; times[name] == 1 {
			u.names = append(u.names, name)
		}
	}
	for _, set := range w.Set {
		count(b.column(s.table, set.Column.Text).Name)
	}
	for _, name := range altered {
		if c := b.column(s.table, name); c != nil {
			name = c.Name
		}
		count(name)
	}
	b.add(u)
	u.restrictions = slices.DeleteFunc(slices.Clone(before), func(r restriction) bool { return times[r.name] > 0 })
	if len(u.restrictions) == len(before) {
		return ""
	}
	for i, set := range w.Set {
		c := b.column(s.table, set.Column.Text)
		if t := newTerm(b.dialect, c, "=", true, &w.Set[i].Value); t != nil && times[c.Name] == 1 && !b.mayNameColumn(&w.Set[i].Value) {
			u.restrictions = append(u.restrictions, restrict(c, t))
		}
	}
	b.add(u)
	return ""
}

func (b *builder) addInsert(s *source, w *parser.Write) (why string) {
	altered, all := b.catalog.Altered(s.table.Name, catalog.Insert)
	if all {
		return rewritten
	}
	u, columns := b.written(s, nil), b.listed(s.table, w.Columns)
	if slices.Contains(columns, nil) {
		return "it sets a column that the catalog does not list"
	}
	if w.Rows == nil {
		u.fallback = "its rows come from a query, or are too many"
	}
	var conflict []restriction
	// given holds the columns whose values are not left to the database.
	given := map[*catalog.Column]bool{}
	values := make([]*parser.Operand, len(w.Rows))
	for i, c := range columns {
		if w.Rows == nil || slices.ContainsFunc(w.Rows, func(row []parser.Operand) bool { return i >= len(row) }) {
			break
		}
		for n, row := range w.Rows {
			values[n] = &row[i]
		}
		given[c] = !slices.ContainsFunc(values, func(o *parser.Operand) bool { return o.Kind == parser.NullOperand || o.Kind == parser.DefaultOperand })
		t := newTerm(b.dialect, c, "=", true, values...)
		if t == nil || slices.Contains(altered, b.fold(c.Name)) {
			continue
		}
		u.restrictions = append(u.restrictions, restrict(c, t))
		// A unique index may compare text by a collation that is not the column's.
		if slices.Contains(w.Conflict, b.fold(c.Name)) && (c.Type != catalog.Text || s.table.BytewiseKeys) {
			conflict = append(conflict, restrict(c, t))
		}
	}
	if w.Outermost && w.Rows != nil && (w.Kind == parser.Inserts || len(w.Rows) == 1) {
		u.awaited = b.await(s.table, w, given, altered)
	}
	if b.add(u); w.Kind&parser.Updates != 0 {
		return b.addUpdate(s, w, conflict)
	}
	return ""
}

// listed returns the columns of these names, with nil for one that is unknown or
// repeated. Without names it returns those of a star.
func (b *builder) listed(r *catalog.Relation, names []string) (columns []*catalog.Column) {
	for _, name := range names {
		c := b.column(r, name)
		if c == nil || slices.Contains(columns, c) {
			return append(columns, nil)
		}
		columns = append(columns, c)
	}
	for i := 0; names == nil && i < len(r.Columns); i++ {
		// SQLite leaves generated columns out of an insert, but not out of a star.
		if c := &r.Columns[i]; b.dialect == parser.SQLite && c.Has(catalog.Generated) {
			break
		} else if !c.Has(catalog.Invisible) {
			columns = append(columns, c)
		}
	}
	return columns
}

// await returns the keys that an insert will report, or nil.
func (b *builder) await(r *catalog.Relation, w *parser.Write, given map[*catalog.Column]bool, altered []string) *awaited {
	// SQLite reports a row as it was before its triggers.
	isKey := func(c *catalog.Column) bool {
		return c != nil && (c.Type == catalog.Integer || c.Type == catalog.UUID) && (b.dialect == parser.Postgres || !slices.Contains(altered, b.fold(c.Name)))
	}
	a := &awaited{rows: len(w.Rows)}
	var returned []*catalog.Column
	for _, name := range w.Returning {
		if name == "*" {
			returned = append(returned, b.listed(r, nil)...)
			break
		}
		returned = append(returned, b.column(r, name))
	}
	for position, c := range returned {
		if isKey(c) && (!given[c] || c.Has(catalog.AutoFilled)) {
			a.keys = append(a.keys, key{position, c})
		}
	}
	for i := range r.Columns {
		if c := &r.Columns[i]; c.Has(catalog.AutoFilled) && isKey(c) && b.dialect != parser.Postgres && a.rows == 1 && !given[c] {
			a.insertID = c
		}
	}
	if a.keys == nil && a.insertID == nil {
		return nil
	}
	return a
}
