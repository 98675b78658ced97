package watch

import (
	"cmp"
	"slices"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/footprint"
	"github.com/freshsql/freshsql/invalidate"
	"github.com/freshsql/freshsql/parser"
)

// advance takes in an answer. It returns what was written, and by which kinds of write
// to each source. Answers overlap and come in any order, so it skips what it has seen.
func (l *rowLog) advance(q *rowRound, in *invalidate.Catalog, syntax parser.Dialect) (written []footprint.Footprint, kinds map[catalog.Name]catalog.Events) {
	seen, now := l.cursor, check{q.asked, q.answer.Cursor.Ended()}
	if l.cursor = seen.Union(q.answer.Cursor); l.cursor.Ended() != seen.Ended() {
		l.news, l.standing = l.news+1, nil
	}
	if len(q.answer.Writes) > 0 {
		kinds = map[catalog.Name]catalog.Events{}
	}
	for _, write := range q.answer.Writes {
		source := l.sources[write.Source]
		if source == nil || write.Transaction != 0 && seen.Has(write.Transaction) {
			continue
		}
		source.newest = max(source.newest, min(write.Newest, l.cursor.Next-1))
		if write.Statements == nil || in == nil || write.Evicted != 0 && !seen.Has(write.Evicted) {
			written, kinds[source.Name] = source.appendPart(written, footprint.Whole), catalog.AnyWrite
			continue
		}
		relation, _ := in.Relation(source.Name)
		for _, statement := range write.Statements {
			kinds[source.Name] |= statement.Event
			if part := source.columnsOf(statement, relation.Columns); part.AllColumns || part.Columns != nil {
				part.Rows = source.rowsOf(statement, relation.Columns, syntax)
				written = source.appendPart(written, part)
			}
		}
	}
	for _, source := range q.dating {
		if newest, ok := q.answer.Newest[source.ID]; ok {
			source.newest, source.dated = max(source.newest, min(newest, l.cursor.Next-1)), true
		}
	}
	for _, table := range q.checked {
		table.unaltered = max(table.unaltered, q.asked)
		if table.checked.asked < q.asked && !q.wentByMark() {
			table.checked = now
		}
	}
	return written, kinds
}

func (s *logSource) appendPart(written []footprint.Footprint, part footprint.Part) []footprint.Footprint {
	for _, table := range s.targets {
		written = append(written, footprint.Footprint{Table: table, Part: part})
	}
	return written
}

// columnsOf returns the columns that a statement changed: all that the triggers do not
// vouch for, such as one that was added since they were installed. An update can move a
// row to another partition, but a read of a partition depends on all its columns.
func (s *logSource) columnsOf(statement dialect.LoggedStatement, columns []catalog.Column) (part footprint.Part) {
	if statement.Event != catalog.Update || s.Compared == nil || len(statement.Changed) != len(s.Compared) || columns == nil {
		return footprint.Whole
	}
	for _, column := range columns {
		if at := slices.Index(s.Compared, column.Name); at < 0 || statement.Changed[at] != '0' {
			part.Columns = append(part.Columns, footprint.ColumnOf(column.Name))
		}
	}
	slices.Sort(part.Columns)
	return part
}

// rowsOf returns a condition for each key whose values are all known.
func (s *logSource) rowsOf(statement dialect.LoggedStatement, columns []catalog.Column, syntax parser.Dialect) (rows []footprint.Condition) {
	if len(statement.Rows) == 0 || slices.ContainsFunc(statement.Rows, func(row []*string) bool { return len(row) != len(s.Keys) }) {
		return nil
	}
	for _, column := range columns {
		if key := slices.Index(s.Keys, column.Name); key >= 0 {
			if spans, known := spansOf(statement, key, column, syntax); known {
				rows = append(rows, footprint.Condition{Column: footprint.ColumnOf(column.Name), Spans: spans})
			}
		}
	}
	slices.SortFunc(rows, func(a, b footprint.Condition) int { return cmp.Compare(a.Column, b.Column) })
	return rows
}

// A migration can give a key any type. Only these are logged exactly, and the first in order.
var (
	orderedKeys = []catalog.ColumnType{catalog.Integer, catalog.Date, catalog.Timestamp, catalog.TimestampTZ}
	otherKeys   = []catalog.ColumnType{catalog.Boolean, catalog.UUID, catalog.Enum, catalog.Text}
)

func spansOf(statement dialect.LoggedStatement, key int, column catalog.Column, syntax parser.Dialect) (spans []footprint.Span, known bool) {
	if !slices.Contains(orderedKeys, column.Type) && (statement.Ranges || !slices.Contains(otherKeys, column.Type)) {
		return nil, false
	}
	for _, row := range statement.Rows {
		if row[key] == nil {
			return nil, false
		}
		span, ok := footprint.SpanOf(syntax, column, *row[key])
		if ok {
			spans = append(spans, span)
		} else if *row[key] != "" || column.Type == catalog.Text || column.Type == catalog.Enum { // where "" is more than NULL
			return nil, false
		}
	}
	if statement.Ranges {
		for i := 0; i+1 < len(spans); i += 2 {
			spans[i].High = spans[i+1].High
		}
	}
	return footprint.Merge(spans), true
}
