package catalog

import (
	"iter"
	"math"
)

// A Column is one column of a table, view or materialized view.
type Column struct {
	Name string
	// Size is the longest text, in characters, that the column is sure to store
	// whole, or how many digits a Decimal or a time keeps after the point.
	// For an Integer of MySQL it is the bits of the largest value, which are odd if
	// there is a sign. Otherwise it is Unlimited.
	Size   int32
	Type   ColumnType
	Traits Traits
}

// Unlimited is the Size of a column that declares none, or whose database ignores it.
const Unlimited = math.MaxInt32

// A ColumnType is a class of types that compare alike. A domain has that of its
// base type. In SQLite it is only what the column declares: any value may be stored.
type ColumnType uint8

// The classes of type.
const (
	// Other is any type that is not known to fit a class, such as citext.
	Other ColumnType = iota
	Integer
	Decimal
	Float
	Boolean
	UUID
	Enum
	Text
	// PaddedText is CHAR(n), whose trailing spaces do not count.
	PaddedText
	JSON
	Date
	// Time is a time of day, or MySQL's TIME.
	Time
	TimeTZ
	// Timestamp has no zone, like MySQL's DATETIME.
	Timestamp
	// TimestampTZ is shown in the session's zone, like MySQL's TIMESTAMP.
	TimestampTZ
	TextArray
)

// Traits is a set of facts about a column.
type Traits uint8

// The traits of a column.
const (
	// Bytewise is set if text in the column equals only the same bytes.
	Bytewise Traits = 1 << iota
	// Generated is set if the column is computed from others.
	Generated
	// SetOnUpdate is MySQL's ON UPDATE.
	SetOnUpdate
	// AutoFilled is set if an insert may store a number of the database's choosing:
	// AUTO_INCREMENT, an identity, or SQLite's alias of the rowid.
	AutoFilled
	// Invisible is set if * and an INSERT without a column list skip the column.
	Invisible
	// SoleKey is set in SQLite if the column is all of the primary key.
	SoleKey
)

// Has reports whether the column has any of the traits.
func (c Column) Has(traits Traits) bool { return c.Traits&traits != 0 }

// ColumnsOf returns those of a relation, or nil if they are not known.
func (c *Catalog) ColumnsOf(name Name) []Column {
	if r := c.byName[name]; r != nil {
		return r.Columns
	}
	return nil
}

// Columns yields each relation whose columns are known, with those columns.
func (c *Catalog) Columns() iter.Seq2[Name, []Column] {
	return func(yield func(Name, []Column) bool) {
		for name, r := range c.byName {
			if r.Columns != nil && !yield(name, r.Columns) {
				return
			}
		}
	}
}
