package footprint

import (
	"cmp"
	"slices"
	"strings"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/parser"
)

// A builder makes the template of an outline.
type builder struct {
	*Template
	*parser.Outline
	catalog *catalog.Catalog
	options catalog.Options
	// blocks has the sources of each block, and aliases those of all by their alias.
	blocks  [][]*source
	aliases map[string][]*source
	// whole says of a table why it counts whole.
	whole            map[catalog.Name]string
	truthMayBeColumn bool
}

// A source is one entry of a FROM, or the target of a write.
type source struct {
	parser.TableRef
	// table is nil unless the entry is certainly this table, with the columns that the catalog lists.
	table        *catalog.Relation
	restrictions []restriction
	fallback     string
}

// A place is a column of a source.
type place struct {
	*source
	column *catalog.Column
}

func (b *builder) fold(name string) string { return parser.Fold(b.dialect, name) }

func (b *builder) findSources(writes bool) {
	for _, block := range b.Blocks {
		sources := make([]*source, len(block.Tables))
		for i, ref := range block.Tables {
			s := &source{TableRef: ref}
			sources[i], b.aliases[ref.Alias] = s, append(b.aliases[ref.Alias], s)
			found := b.catalog.Resolve(ref.Schema, ref.Name, b.options.Path)
			for _, r := range found {
				switch {
				case len(found) > 1, ref.Schema == "" && b.CTEs[ref.Name]:
					b.widen(r, writes, "its name has several meanings")
				case ref.Renamed:
					b.widen(r, writes, "an alias renames its columns")
				case r.Kind != catalog.Table && r.Kind != catalog.MaterializedView, r.Columns == nil:
					b.widen(r, writes, "its columns are not analysed")
				default:
					s.table = r
				}
			}
			if b.dialect == parser.SQLite && (b.Names[""]["true"] || b.Names[""]["false"]) {
				b.truthMayBeColumn = b.truthMayBeColumn || s.table == nil || b.column(s.table, "true") != nil || b.column(s.table, "false") != nil
			}
		}
		b.blocks = append(b.blocks, sources)
	}
}

func (b *builder) widen(r *catalog.Relation, writes bool, why string) {
	for _, name := range b.catalog.Family(r.Name, writes) {
		b.whole[name] = why
	}
}

// column returns the only column of a table that has a folded name.
func (b *builder) column(r *catalog.Relation, name string) (found *catalog.Column) {
	for i := range r.Columns {
		if c := &r.Columns[i]; c.Name == name || b.dialect != parser.Postgres && strings.EqualFold(c.Name, name) {
			if found != nil {
				return nil
			}
			found = c
		}
	}
	return found
}

// resolve returns the column that an operand certainly is. It relies on the database to
// refuse a name that is ambiguous.
func (b *builder) resolve(block int, o *parser.Operand) (p place, ok bool) {
	candidates := b.blocks[block][o.Among.From:o.Among.To]
	if o.Qualifier != "" {
		named := b.aliases[o.Qualifier]
		if len(named) > 1 {
			named = slices.DeleteFunc(slices.Clone(candidates), func(s *source) bool { return s.Alias != o.Qualifier })
		}
		if len(named) != 1 || named[0].table == nil || o.Schema != "" && o.Schema != b.fold(named[0].table.Name.Schema) {
			return p, false
		}
		p = place{named[0], b.column(named[0].table, o.Text)}
		return p, p.column != nil
	}
	merges := b.Blocks[block].Merges
	for _, s := range candidates {
		if s.table == nil {
			if merges {
				return p, false
			}
			continue
		}
		switch c := b.column(s.table, o.Text); {
		case c == nil:
		case p.column == nil:
			p = place{s, c}
		case !merges || b.Blocks[block].KeepsRight || !alike(p.column, c): // else a merged column is the left one
			return p, false
		}
	}
	return p, p.column != nil
}

// alike reports whether equal values of two columns have the same spans.
func alike(a, b *catalog.Column) bool {
	return a.Type == b.Type && a.Has(catalog.Bytewise) == b.Has(catalog.Bytewise)
}

// maxRestrictions bounds those of one source.
const maxRestrictions = 32

// findRestrictions gives each source the terms that a row must meet to count.
//
// A comparison fails on NULL, so one in WHERE also holds for the side of an outer join that
// may be missing. Once a source is restricted, an equality with one of its columns is such a
// comparison for the other column.
func (b *builder) findRestrictions() {
	type fact struct {
		place
		*term
	}
	var facts []fact
	equals := map[place][]place{}
	for i, block := range b.Blocks {
		for _, f := range block.Filters {
			restricted := b.blocks[i][f.Restricts.From:f.Restricts.To]
			for _, s := range restricted {
				if f.Partial {
					s.fallback = "a condition is not a plain comparison of a column"
				}
			}
			for _, c := range f.Comparisons {
				left, ok := b.resolve(i, c.Left)
				switch {
				case !ok:
				case c.Right.Kind == parser.ColumnOperand:
					if right, ok := b.resolve(i, c.Right); ok && c.Operator == "=" && alike(left.column, right.column) {
						if slices.Contains(restricted, right.source) {
							equals[left] = append(equals[left], right)
						}
						if slices.Contains(restricted, left.source) {
							equals[right] = append(equals[right], left)
						}
					}
				case slices.Contains(restricted, left.source) && !b.mayNameColumn(c.Right):
					if t := newTerm(b.dialect, left.column, c.Operator, false, c.Right); t != nil {
						facts = append(facts, fact{left, t})
					} else {
						left.fallback = inexact(left.column.Name)
					}
				}
			}
		}
	}
	for i := 0; i < len(facts); i++ {
		f := facts[i]
		if r := restrict(f.column, f.term); len(f.restrictions) < maxRestrictions && !slices.Contains(f.restrictions, r) {
			f.restrictions = append(f.restrictions, r)
			for _, other := range equals[f.place] {
				facts = append(facts, fact{other, f.term})
			}
		}
	}
}

// mayNameColumn is for SQLite, where TRUE is a column if there is one of that name.
func (b *builder) mayNameColumn(o *parser.Operand) bool {
	isTruth := func(o parser.Operand) bool { return o.Kind == parser.TruthOperand }
	return b.truthMayBeColumn && (isTruth(*o) || slices.ContainsFunc(o.Items, isTruth))
}

func inexact(column string) string {
	return "the type or the value of " + column + " allows no exact comparison"
}

func (b *builder) addReads() {
	// A qualifier that is no alias may be one in a way that the outline does not show.
	for qualifier, names := range b.Names {
		if qualifier != "" && b.aliases[qualifier] == nil {
			if b.Names[""] == nil {
				b.Names[""] = map[string]bool{}
			}
			for name := range names {
				b.Names[""][name] = true
			}
		}
	}
	for i, sources := range b.blocks {
		for _, s := range sources {
			if s.table == nil {
				continue
			}
			u := use{tables: b.catalog.Family(s.table.Name, false), restrictions: s.restrictions, fallback: s.fallback}
			if u.allColumns = b.Blocks[i].Star; !u.allColumns {
				u.names, u.allColumns = b.columnsRead(s)
			}
			b.add(u)
		}
	}
}

// columnsRead goes by name alone, wherever in the statement that stands.
func (b *builder) columnsRead(s *source) (names []string, all bool) {
	bare, qualified := b.Names[""], b.Names[s.Alias]
	var policies map[string]bool
	for _, policy := range s.table.Policies {
		if policies == nil {
			policies = map[string]bool{}
		}
		parser.HasWord(policy, parser.Syntax{Dialect: b.dialect}, func(word string) bool {
			policies[word] = true
			return false
		})
	}
	found, wholeRow := 0, b.dialect == parser.Postgres && bare[s.Alias]
	for _, c := range s.table.Columns {
		name := b.fold(c.Name)
		if qualified[name] {
			found++
		}
		if qualified[name] || bare[name] || policies[name] {
			names = append(names, c.Name)
		}
		wholeRow = wholeRow && name != s.Alias
	}
	hidden := slices.ContainsFunc(catalog.HiddenColumns, func(name string) bool { return bare[name] || policies[name] })
	// What follows an alias and is no column is a star, or a function of the row. An update
	// of any column may move a row out of a partition.
	return names, wholeRow || hidden || found < len(qualified) || bare["*"] || policies["*"] || s.table.Parents != nil
}

func (b *builder) add(u use) {
	if u.allColumns {
		u.names = nil
	}
	for _, name := range u.names {
		u.columns = append(u.columns, ColumnOf(name))
	}
	slices.Sort(u.columns)
	u.restrictions = slices.Clone(u.restrictions)
	slices.SortStableFunc(u.restrictions, func(a, b restriction) int { return cmp.Compare(a.id, b.id) })
	b.uses = append(b.uses, u)
}
