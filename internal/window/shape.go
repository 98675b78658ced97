// Package window lets one result serve calls whose times differ.
//
// A bound on a column selects the same rows wherever it lies between two neighbouring
// values of that column. So a call is keyed by those neighbours in place of the bound. In
// the same way, a step such as current_date joins the key by its value. The database is
// asked for both, in the statement's own words: no time is parsed or converted here.
package window

import (
	"database/sql/driver"
	"hash/maphash"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/clock"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/keying"
	"github.com/freshsql/freshsql/parser"
)

const (
	// maxBounds is the most that a question looks up.
	maxBounds = 64
	// movesToSlide is how often a statement's bounds must change before it is keyed without them.
	movesToSlide = 2
	// indexLife is how long an answer about indexes is relied on.
	indexLife = time.Minute
)

// A Shape is a statement without the values of its instants. It is safe for concurrent use.
type Shape struct {
	// Moving is set once its bounds have been seen to move.
	Moving atomic.Bool

	sql       *dialect.WindowSQL
	dialect   parser.Dialect
	bounds    []bound
	around    []parser.Snippet
	arguments int

	mu          sync.Mutex
	unindexed   []bool // never changed in place
	indexesRead clock.Time
	// tracks follow the texts that differ in their other instants.
	tracks [8]track
}

type bound struct {
	parser.Bound
	table  catalog.Name
	column catalog.Column
	// secured is set for a table with row security, and parent for one with partitions or heirs.
	secured, parent bool
	// usable is set for a column of a table that can hold times, if the bound's arguments have no other use.
	usable bool
}

type track struct {
	text, values uint64
	moves        int
}

// NewShape returns that of a query.
func NewShape(in *catalog.Catalog, text string, o catalog.Options, sql *dialect.WindowSQL) *Shape {
	s := &Shape{sql: sql, dialect: o.Syntax.Dialect}
	survey := in.Survey(text, o)
	if survey == nil {
		return s
	}
	found, around := survey.Bounds()
	if len(found) > maxBounds {
		return s
	}
	s.around, s.arguments, s.unindexed = around, survey.Arguments(), make([]bool, len(found))
	for _, b := range found {
		table, column := in.ColumnOf(b.Column, o)
		// A view may show rows of its tables that a question would not get to see.
		stores := table.Kind == catalog.Table || table.Kind == catalog.MaterializedView
		// A cast can have an untyped column's texts compared as numbers, which is not their order.
		ordered := holdsTimes(column) || sql.Untyped && !b.Cast
		s.bounds = append(s.bounds, bound{b, table.Name, column, table.Policies != nil, in.HasChildren(b.Column, o), stores && ordered})
	}
	for i := range s.bounds {
		b := &s.bounds[i]
		b.usable = b.usable && !slices.ContainsFunc(b.Value, func(f parser.Fragment) bool { return s.hasOtherUse(f.Argument, b) })
	}
	return s
}

func holdsTimes(c catalog.Column) bool {
	return c.Type == catalog.Date || c.Type == catalog.Timestamp || c.Type == catalog.TimestampTZ || c.Type == catalog.Integer
}

// hasOtherUse reports whether an argument is more than a bound on columns like b's, and so may get another type.
func (s *Shape) hasOtherUse(argument int, b *bound) bool {
	uses := func(in parser.Snippet) bool {
		return argument > 0 && slices.ContainsFunc(in, func(f parser.Fragment) bool { return f.Argument == argument })
	}
	return slices.ContainsFunc(s.around, uses) ||
		slices.ContainsFunc(s.bounds, func(other bound) bool { return other.column.Type != b.column.Type && uses(other.Value) })
}

// Size returns about how many bytes the shape holds, besides a copy of its text.
func (s *Shape) Size() int { return 384 + 640*len(s.bounds) }

// A Cut is one call of a statement, with placeholders for the bounds that can slide.
type Cut struct {
	Text string
	// Args have no values for those placeholders until Place gives them the neighbours.
	Args []driver.NamedValue
	// Clock is set if a bound reads it, and Secured if a table has row security.
	Clock, Secured bool
	// Reaches is set if a neighbour may lie in a partition that the statement does not
	// lock, or behind any number of rows that row security hides.
	Reaches bool

	shape    *Shape
	literals []string
	given    []driver.NamedValue
	bounds   []*bound
	// slots has each bound's place in Args.
	slots []int
}

// Cut takes a call's instants and arguments. It returns nil if no bound can slide.
func (s *Shape) Cut(literals []string, args []driver.NamedValue) *Cut {
	named := slices.ContainsFunc(args, func(a driver.NamedValue) bool { return a.Name != "" })
	if len(s.bounds) == 0 || len(args) != s.arguments || named {
		return nil
	}
	s.mu.Lock()
	unindexed := s.unindexed
	s.mu.Unlock()
	c := &Cut{shape: s, literals: literals, given: args}
	w := writer{numbered: s.sql.Numbered, literals: literals, given: args}
	if w.numbered {
		w.keepNumbers()
	}
	for i := range s.bounds {
		b := &s.bounds[i]
		if w.snippet(s.around[i], 0); unindexed[i] || !c.isTime(b) {
			w.snippet(b.Value, 0)
			continue
		}
		c.bounds, c.slots = append(c.bounds, b), append(c.slots, len(w.args))
		c.Clock, c.Secured, c.Reaches = c.Clock || b.Clock, c.Secured || b.secured, c.Reaches || b.secured || b.parent
		w.text(" ")
		w.argument(nil)
		w.text(" ")
	}
	if w.snippet(s.around[len(s.bounds)], 0); c.bounds == nil {
		return nil
	}
	c.Text, c.Args = w.String(), w.args
	return c
}

// isTime reports whether a bound has the clock or an instant in it, and no odd argument.
func (c *Cut) isTime(b *bound) bool {
	found := b.Clock
	for _, f := range b.Value {
		if found = found || f.Instant > 0; f.Argument == 0 {
			continue
		}
		switch v := c.given[f.Argument-1].Value.(type) {
		case string:
			if parser.NamesClock(c.shape.dialect, v) || b.Bare && !parser.IsInstant(v) {
				return false
			}
		case time.Time, int64, int, float64:
		default:
			return false
		}
		found = found || IsInstant(c.given[f.Argument-1])
	}
	return found && b.usable
}

// IsInstant reports whether an argument looks like a point in time.
func IsInstant(arg driver.NamedValue) bool {
	const minEpoch = 1e8
	switch v := arg.Value.(type) {
	case time.Time:
		return true
	case string:
		return parser.IsInstant(v)
	case int64:
		return v >= minEpoch
	case int:
		return v >= minEpoch
	case float64:
		return v >= minEpoch
	}
	return false
}

var seed = maphash.MakeSeed()

// Moves notes a call, and reports whether its bounds move while the rest of its text stays.
func (c *Cut) Moves() bool {
	if c.Clock {
		return true
	}
	w := writer{literals: c.literals, given: c.given}
	for _, b := range c.bounds {
		w.snippet(b.Value, 0)
	}
	material, _ := keying.Append(nil, keying.Key{}, keying.Key{}, w.String(), 0, w.args)
	s, text, values := c.shape, maphash.String(seed, c.Text), maphash.Bytes(seed, material)
	s.mu.Lock()
	defer s.mu.Unlock()
	t := &s.tracks[text%uint64(len(s.tracks))]
	switch {
	case t.text != text:
		*t = track{text: text, values: values}
	case t.values != values:
		t.values, t.moves = values, min(t.moves+1, movesToSlide)
	}
	return t.moves == movesToSlide
}

// CheckIndexes calls indexed for each column, unless it has done so lately. It reports
// whether it has an answer for all.
func (s *Shape) CheckIndexes(indexed func(table catalog.Name, column string) (yes, answered bool)) bool {
	s.mu.Lock()
	read := s.indexesRead
	s.mu.Unlock()
	if read != 0 && clock.Now()-read < indexLife {
		return true
	}
	unindexed := make([]bool, len(s.bounds))
	for i, b := range s.bounds {
		first := slices.IndexFunc(s.bounds, func(other bound) bool { return other.usable && other.name() == b.name() })
		if first == i {
			yes, answered := indexed(b.table, b.column.Name)
			if unindexed[i] = !yes; !answered {
				return false
			}
		} else if b.usable {
			unindexed[i] = unindexed[first]
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unindexed, s.indexesRead = unindexed, clock.Now()
	return true
}

func (b *bound) name() string { return b.table.String() + "." + b.column.Name }

// Unindexed lists the columns whose bounds could slide if they had an index.
func (s *Shape) Unindexed(literals []string, args []driver.NamedValue) (columns []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := Cut{shape: s, literals: literals, given: args}
	for i := range s.bounds {
		if b := &s.bounds[i]; s.unindexed[i] && len(args) == s.arguments && c.isTime(b) && !slices.Contains(columns, b.name()) {
			columns = append(columns, b.name())
		}
	}
	return columns
}

// Has reports whether a bound that slides has this instant in it.
func (c *Cut) Has(literal string) bool {
	return slices.ContainsFunc(c.bounds, func(b *bound) bool {
		return slices.ContainsFunc(b.Value, func(f parser.Fragment) bool { return f.Instant > 0 && c.literals[f.Instant-1] == literal })
	})
}

// Columns lists those whose bounds slide.
func (c *Cut) Columns() (columns []string) {
	for _, b := range c.bounds {
		if !slices.Contains(columns, b.name()) {
			columns = append(columns, b.name())
		}
	}
	return columns
}
