package footprint

import (
	"cmp"
	"database/sql/driver"
	"slices"
	"strings"
	"unsafe"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/parser"
)

// A Template is a statement's footprints, before its arguments are known. It never
// changes. A table that the statement reads or writes, and that has no footprint, counts
// whole. So a nil Template is that of a statement of which nothing is understood.
type Template struct {
	dialect parser.Dialect
	// writes is set if the uses are those of a write, whose reads do not matter.
	writes     bool
	parameters int
	uses       []use
	// widened describes the tables that have no footprint.
	widened []Description
}

// A use gives one footprint to each of its tables: the one that is named, and its partitions.
type use struct {
	tables     []catalog.Name
	names      []string
	columns    []Column
	allColumns bool
	// restrictions are in order of column.
	restrictions []restriction
	awaited      *awaited
	fallback     string
}

// awaited is what an insert will tell of its rows.
type awaited struct {
	rows     int
	keys     []key
	insertID *catalog.Column
}

// A key is a column of the rows that an insert returns.
type key struct {
	position int
	column   *catalog.Column
}

// Of returns the template of a text, given its effects. It may return nil.
func Of(c *catalog.Catalog, text string, o catalog.Options, e *catalog.Effects) *Template {
	if c == nil || e.WritesAll || len(e.Reads)+len(e.Writes) == 0 || o.Syntax.Dialect == parser.Generic {
		return nil
	}
	t := &Template{dialect: o.Syntax.Dialect, writes: e.Writes != nil}
	b := builder{Template: t, catalog: c, options: o, aliases: map[string][]*source{}, whole: map[catalog.Name]string{}}
	unlisted := "the statement does not name it"
	var err error
	switch b.Outline, err = parser.ParseOutline(text, o.Syntax); {
	case err != nil:
		unlisted = err.Error()
	case e.Unknown || e.Rivals:
		unlisted = "a name in the statement is unknown, or has several meanings"
	default:
		t.parameters = b.Parameters
		if b.findSources(t.writes); !c.RedefinesComparison() {
			b.findRestrictions()
		}
		if t.writes {
			b.addWrites()
		} else {
			b.addReads()
		}
	}
	b.finish(e, unlisted)
	return t
}

// finish leaves footprints only to the tables that the statement touches in no other way.
func (b *builder) finish(e *catalog.Effects, unlisted string) {
	tables, indirect, why := e.Writes, e.IndirectWrites, "a trigger, cascade, rule, view or function writes it"
	if !b.writes {
		indirect, why = e.IndirectReads, "a view, function or policy reads it"
		for _, read := range e.Reads {
			if read.Kind != catalog.View {
				tables = append(tables, read.Name)
			}
		}
	}
	for _, name := range indirect {
		b.whole[name] = why
	}
	narrow := map[catalog.Name]bool{}
	for i := range b.uses {
		u := &b.uses[i]
		u.tables = slices.DeleteFunc(u.tables, func(n catalog.Name) bool { return b.whole[n] != "" })
		for _, name := range u.tables {
			narrow[name] = true
		}
	}
	b.uses = slices.DeleteFunc(b.uses, func(u use) bool { return len(u.tables) == 0 })
	for _, name := range tables {
		if !narrow[name] {
			b.widened = append(b.widened, Description{Table: name, Fallback: cmp.Or(b.whole[name], unlisted)})
		}
	}
}

// Returned is what the database has told of the rows that a statement inserted.
type Returned struct {
	// Rows are the first of those that it returned, with all their columns.
	Rows [][]driver.Value
	// InsertID is the driver's LastInsertId, if HasInsertID is set.
	InsertID    int64
	HasInsertID bool
}

// Reads returns the footprints of one call of a read. They share no memory with the arguments.
func (t *Template) Reads(args []driver.NamedValue) []Footprint {
	if t == nil || t.writes {
		return nil
	}
	return t.footprints(args)
}

// Writes returns those of one call of a write.
func (t *Template) Writes(args []driver.NamedValue) []Footprint {
	if t == nil || !t.writes {
		return nil
	}
	return t.footprints(args)
}

func (t *Template) footprints(args []driver.NamedValue) []Footprint {
	if len(t.uses) == 0 {
		return nil
	}
	all, c := make([]Footprint, 0, len(t.uses)), callOf(args, t.parameters)
	for i := range t.uses {
		u := &t.uses[i]
		part := Part{Columns: u.columns, AllColumns: u.allColumns, Rows: conditions(u.restrictions, c)}
		for _, name := range u.tables {
			all = append(all, Footprint{name, part})
		}
	}
	return all
}

// awaiting returns the use that awaits keys, and the index of its first footprint.
func (t *Template) awaiting() (u *use, first int) {
	for i := 0; t != nil && i < len(t.uses); i++ {
		if u = &t.uses[i]; u.awaited != nil {
			return u, first
		}
		first += len(u.tables)
	}
	return nil, 0
}

// Awaits returns how many returned rows Narrowed could use, and whether it could use the insert id.
func (t *Template) Awaits() (rows int, insertID bool) {
	u, _ := t.awaiting()
	if u == nil {
		return 0, false
	}
	if u.awaited.keys != nil {
		rows = u.awaited.rows
	}
	return rows, u.awaited.insertID != nil
}

// Narrowed returns the footprints that Writes gave, with the keys that the statement
// then reported on its success. It leaves the given ones as they are.
func (t *Template) Narrowed(written []Footprint, r Returned) []Footprint {
	u, first := t.awaiting()
	if u == nil || len(written) < first+len(u.tables) {
		return written
	}
	rows := slices.Clone(written[first].Rows)
	learn := func(c *catalog.Column, spans []Span) {
		rows = withCondition(rows, Condition{ColumnOf(c.Name), Merge(spans)})
	}
	if c := u.awaited.insertID; c != nil && r.HasInsertID && r.InsertID > 0 {
		learn(c, []Span{point(r.InsertID)})
	}
	for _, k := range u.awaited.keys {
		// With fewer rows, the caller may have left some unread.
		if spans := k.spans(t.dialect, r.Rows); len(spans) == u.awaited.rows {
			learn(k.column, spans)
		}
	}
	narrowed := slices.Clone(written)
	for i := range u.tables {
		narrowed[first+i].Rows = rows
	}
	return narrowed
}

func (k key) spans(d parser.Dialect, rows [][]driver.Value) (spans []Span) {
	for _, row := range rows {
		if k.position >= len(row) {
			return nil
		}
		value := row[k.position]
		if text, ok := value.([]byte); ok && d != parser.SQLite {
			value = string(text)
		}
		span, ok := SpanOf(d, *k.column, value)
		if !ok {
			return nil
		}
		spans = append(spans, span)
	}
	return spans
}

// A Description is one footprint in words, without any value.
type Description struct {
	Table catalog.Name
	// Columns is nil for all of them.
	Columns []string
	// Conditions are such as "id = ?" and "sold >= ?".
	Conditions []string
	// Fallback says what made the footprint wider than the text suggests, or is "".
	Fallback string
}

// Describe returns the footprints of a call. The arguments may be left out.
func (t *Template) Describe(args []driver.NamedValue) (all []Description) {
	if t == nil {
		return nil
	}
	c := callOf(args, t.parameters)
	for _, u := range t.uses {
		d := Description{Fallback: u.fallback}
		if !u.allColumns {
			d.Columns = append([]string{}, u.names...)
		}
		for _, r := range u.restrictions {
			if _, ok := r.appendSpans(nil, c); ok || len(args) == 0 {
				d.Conditions = append(d.Conditions, r.name+" "+r.operator+" ?")
			} else {
				d.Fallback = inexact(r.name)
			}
		}
		slices.SortFunc(d.Conditions, strings.Compare)
		d.Conditions = slices.Compact(d.Conditions)
		for _, d.Table = range u.tables {
			all = append(all, d)
		}
	}
	return append(all, t.widened...)
}

// Size returns about how many bytes the template holds.
func (t *Template) Size() int {
	if t == nil {
		return 0
	}
	size := int(unsafe.Sizeof(*t)) + cap(t.widened)*int(unsafe.Sizeof(Description{})) + cap(t.uses)*int(unsafe.Sizeof(use{}))
	for _, u := range t.uses {
		size += 32*cap(u.tables) + 24*cap(u.names) + len(u.fallback)
		for _, r := range u.restrictions {
			size += int(unsafe.Sizeof(r)+unsafe.Sizeof(*r.term)) + 16*cap(r.literals) + cap(r.arguments)*int(unsafe.Sizeof(argument{}))
		}
	}
	return size
}
