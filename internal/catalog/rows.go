package catalog

import (
	"slices"

	"github.com/freshsql/freshsql/parser"
)

// Resolve returns the relations that a folded name may stand for. They must not be changed.
func (c *Catalog) Resolve(schema, name string, path []string) (found []*Relation) {
	for _, r := range c.resolve(parser.Mention{Schema: schema, Name: name}, path) {
		found = append(found, &r.Relation)
	}
	return found
}

// Family returns a table and its partitions. For a write it adds their parents, whose rows those are too.
func (c *Catalog) Family(n Name, written bool) (names []Name) {
	for _, r := range c.byName[n].family(written) {
		names = append(names, r.Name)
	}
	return names
}

func (r *relation) family(withParents bool) []*relation {
	all := []*relation{r}
	if r.children == nil && r.parents == nil {
		return all
	}
	seen := map[*relation]bool{r: true}
	follow := func(next func(*relation) []*relation) {
		for i := 0; i < len(all); i++ {
			for _, other := range next(all[i]) {
				if !seen[other] {
					seen[other], all = true, append(all, other)
				}
			}
		}
	}
	if follow(func(r *relation) []*relation { return r.children }); withParents {
		follow(func(r *relation) []*relation { return r.parents })
	}
	return all
}

// Altered returns the folded names of the columns to which the database may give values
// of its own in an Insert or an Update of a table. It sets all if they may be any.
func (c *Catalog) Altered(n Name, event Events) (columns []string, all bool) {
	computed, table := Generated, c.byName[n]
	if event == Update {
		computed |= SetOnUpdate
		if table.children != nil { // a row that moves is inserted into its new partition
			event |= Insert
		}
	}
	if c.syntax.Dialect == parser.SQLite { // a stamp is an update, and fires others
		event |= Update
	}
	for _, r := range table.family(true) {
		for _, column := range r.Columns {
			if column.Has(computed) {
				columns = append(columns, c.fold(column.Name))
			}
		}
		for _, t := range r.Triggers {
			if t.On&event != 0 && !t.KeepsRow {
				set := c.assignedBy(r, t)
				columns, all = append(columns, set.fields...), all || set.all
			}
		}
	}
	slices.Sort(columns)
	return slices.Compact(columns), all
}

type assigned struct {
	fields []string
	all    bool
}

func (c *Catalog) assignedBy(r *relation, t Trigger) assigned {
	if t.Sets != "" {
		return assigned{fields: []string{c.fold(t.Sets)}}
	}
	known, ok := c.assignments.Load(t)
	if set, _ := known.(assigned); ok {
		return set
	}
	if c.syntax.Dialect == parser.SQLite {
		set := assigned{fields: c.stampedBy(r, t)}
		c.assignments.Store(t, set)
		return set
	}
	bodies := []string{t.Body}
	if t.Function != (Name{}) {
		bodies = nil
		for _, f := range c.functions[c.fold(t.Function.Name)] {
			if f.Name == t.Function {
				bodies = append(bodies, f.Body)
			}
		}
	}
	set := assigned{all: t.Rule || bodies == nil}
	for _, body := range bodies {
		fields, all := parser.AssignedFields(body, c.syntax)
		set = assigned{append(set.fields, fields...), set.all || all || body == ""}
	}
	c.assignments.Store(t, set)
	return set
}

// stampedBy returns the columns of an SQLite trigger that only updates the row that fired it.
func (c *Catalog) stampedBy(r *relation, t Trigger) []string {
	stamp, ok := parser.ParseStamp(t.Body)
	if !ok || t.On&Delete != 0 || stamp.Table != c.fold(r.Name.Name) {
		return nil
	}
	unique := stamp.Key == "rowid"
	for _, column := range r.Columns {
		if c.fold(column.Name) == stamp.Key {
			unique = column.Has(SoleKey) && (column.Type == Integer || column.Has(Bytewise))
		}
	}
	if !unique || slices.ContainsFunc(stamp.Columns, func(name string) bool { return slices.Contains(HiddenColumns, name) }) {
		return nil
	}
	return stamp.Columns
}

// RedefinesComparison reports whether a user has written a comparison operator. One for a
// domain or an enum would take the place of the built-in one.
func (c *Catalog) RedefinesComparison() bool {
	for _, symbol := range [...]string{"=", "<", "<=", ">", ">="} {
		for _, n := range c.operators[symbol] {
			if slices.ContainsFunc(c.functions[n.Name], func(f *Function) bool { return f.Name == n && f.Body != "" }) {
				return true
			}
		}
	}
	return false
}

// sparesKeys reports whether the text's own updates of a table leave alone every column
// from which an update cascades.
func (a *analysis) sparesKeys(table *relation) bool {
	var referenced []string
	for _, r := range table.family(true) {
		for _, key := range r.referrers {
			if key.OnUpdate == 0 {
				continue
			}
			if key.References == nil {
				return false
			}
			for _, column := range key.References {
				referenced = append(referenced, a.fold(column))
			}
		}
	}
	if referenced == nil || table.Kind != Table {
		return false
	}
	altered, all := a.Altered(table.Name, Update)
	set, known := a.setColumns()
	mayBeKey := func(name string) bool {
		return slices.Contains(referenced, name) || slices.Contains(HiddenColumns, name)
	}
	return known && !all && !slices.ContainsFunc(altered, mayBeKey) && !slices.ContainsFunc(set, mayBeKey)
}

// setColumns returns the columns that the text sets, in any table.
func (a *analysis) setColumns() (columns []string, known bool) {
	if a.outline == nil {
		a.outline, _ = parser.ParseOutline(a.text, a.textSyntax)
	}
	if a.outline == nil {
		a.text = "" // which fails at once next time
		return nil, false
	}
	for _, b := range a.outline.Blocks {
		if b.Write != nil {
			for _, set := range b.Write.Set {
				columns = append(columns, set.Column.Text)
			}
		}
	}
	return columns, true
}

// HiddenColumns are names for a row's key, place or version that no catalog lists.
var HiddenColumns = []string{"rowid", "oid", "_rowid_", "_rowid", "tableoid", "row_start", "row_end"}
