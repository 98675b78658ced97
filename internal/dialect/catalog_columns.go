package dialect

import (
	"strings"

	"github.com/freshsql/freshsql/internal/catalog"
)

// namePool keeps one copy of each name, since many tables share most of theirs.
type namePool map[string]string

func (names namePool) add(r *catalog.Relation, column catalog.Column) {
	name, seen := names[column.Name]
	if !seen {
		name = strings.Clone(column.Name)
		names[name] = name
	}
	column.Name = name
	r.Columns = append(r.Columns, column)
}

func traitIf(holds bool, trait catalog.Traits) catalog.Traits {
	if holds {
		return trait
	}
	return 0
}
