package footprint

import (
	"database/sql/driver"

	"github.com/freshsql/freshsql/internal/catalog"
)

// A Template is a statement's footprints, before its arguments are known. It never
// changes. A table that the statement reads or writes, and that has no footprint, counts
// whole. So a nil Template is that of a statement of which nothing is understood.
type Template struct{}

// Of returns the template of a text, given its effects. It may return nil.
func Of(*catalog.Catalog, string, catalog.Options, *catalog.Effects) *Template { return nil }

// Returned is what the database has told of the rows that a statement inserted.
type Returned struct {
	// Rows are the first of those that it returned, with all their columns.
	Rows [][]driver.Value
	// InsertID is the driver's LastInsertId, if HasInsertID is set.
	InsertID    int64
	HasInsertID bool
}

// Reads returns the footprints of one call of a read. They share no memory with the arguments.
func (*Template) Reads([]driver.NamedValue) []Footprint { return nil }

// Writes returns those of one call of a write.
func (*Template) Writes([]driver.NamedValue) []Footprint { return nil }

// Awaits returns how many returned rows Narrowed could use, and whether it could use the insert id.
func (*Template) Awaits() (rows int, insertID bool) { return 0, false }

// Narrowed returns the footprints that Writes gave, with the keys that the statement
// then reported on its success. It leaves the given ones as they are.
func (*Template) Narrowed(written []Footprint, _ Returned) []Footprint { return written }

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
func (*Template) Describe([]driver.NamedValue) []Description { return nil }

// Size returns about how many bytes the template holds.
func (*Template) Size() int { return 0 }
