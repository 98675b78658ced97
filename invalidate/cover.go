package invalidate

import (
	"slices"

	"github.com/freshsql/freshsql/internal/catalog"
)

// A Cover says which watches cover each relation, for one connection and catalog.
type Cover struct {
	conn      *Conn
	in        *catalog.Catalog
	ownTables []catalog.Name
}

// Cover asks the database nothing.
func (c *Conn) Cover(in *catalog.Catalog, o catalog.Options) Cover {
	cover := Cover{conn: c, in: in}
	for _, w := range c.watches {
		if w != nil {
			cover.ownTables = append(cover.ownTables, w.OwnTables(in, o)...)
		}
	}
	return cover
}

// Of returns the watches that cover a relation, and whether its results may be cached.
func (v Cover) Of(read catalog.Read) (watches Set, cacheable bool) {
	if !read.Doubtful && slices.Contains(v.ownTables, read.Name) {
		return 0, false
	}
	if read.Kind == catalog.View {
		return 0, true // its tables are among the reads too
	}
	server := v.conn.Server
	m := server.monitor
	var by [ByName + 1]Set
	for i, w := range v.conn.watches {
		if w != nil {
			coverage := w.Covers(v.in, read)
			by[coverage] = by[coverage].with(i)
		}
	}
	watches = by[Blanket] | by[ByName]
	// On a late server only a watch that sees the write arrive will do.
	late := server.late && watches&m.exact == 0
	if by[ByName] == 0 || late {
		watches |= by[Fallback]
	}
	if late {
		return watches, by[Fallback] != 0
	}
	return watches, watches != 0 || m.Self || read.Doubtful
}

// OfNoTable returns the watches of a read that has no table. A function or a view can
// still be replaced.
func (v Cover) OfNoTable() Set {
	watches, _ := v.Of(catalog.Read{Doubtful: true})
	return watches
}

// Group returns the counters of the given tables and watches. Those of the Variable
// watches are always among them, since they move when a table passes to another watch.
func (c *Conn) Group(tables []catalog.Name, watches Set) *Group {
	m := c.Server.monitor
	counters := m.Counters.Tables(tables)
	for i := range (watches | m.variable).all() {
		if w := c.watches[i]; w != nil {
			counters = append(counters, w.State().counter)
		}
	}
	return m.Counters.Group(counters)
}

// CoverageNumber changes whenever a Cover may have a new answer under the same catalog.
func (c *Conn) CoverageNumber() (number uint64) {
	if c.Server != nil {
		for i := range c.Server.monitor.variable.all() {
			number = max(number, c.watches[i].State().coverage.Load())
		}
	}
	return number
}
