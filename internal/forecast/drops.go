package forecast

import (
	"cmp"
	"slices"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/footprint"
)

// A Grain is how finely a write drops the results of a read.
type Grain uint8

// The grains, from the finest.
const (
	Spared Grain = iota
	// Row drops only the results whose conditions meet the write's.
	Row
	// Column drops them all, since the read names a column that the write sets.
	Column
	// Table drops them all, since they share a table.
	Table
	// Everything drops them whatever their tables.
	Everything
)

func (g Grain) String() string {
	return [...]string{"spared", "row", "column", "table", "everything"}[g]
}

func grainOf(write, read *footprint.Part) Grain {
	restricted := func(c footprint.Condition) bool {
		return slices.ContainsFunc(read.Rows, func(r footprint.Condition) bool { return r.Column == c.Column })
	}
	switch {
	case !write.Overlaps(read):
		return Spared
	case slices.ContainsFunc(write.Rows, restricted):
		return Row
	case !write.AllColumns && !read.AllColumns:
		return Column
	}
	return Table
}

// An Index holds a workload's reads by table, so that a write meets only those of its own.
type Index struct {
	reads   []*Read
	byTable map[catalog.Name][]use
}

// A use is one footprint of the read at some position.
type use struct {
	read int
	footprint.Part
}

// NewIndex takes nil for a statement that is not cached.
func NewIndex(reads []*Read) *Index {
	x := &Index{reads: reads, byTable: map[catalog.Name][]use{}}
	for i, r := range reads {
		if r == nil {
			continue
		}
		for table, parts := range r.parts {
			for _, part := range parts {
				x.byTable[table] = append(x.byTable[table], use{i, part})
			}
		}
	}
	return x
}

// Drops returns how finely a write drops each read, and why more than its text suggests, if it does.
func (x *Index) Drops(w *Write) (grains []Grain, widened string) {
	grains, widened = make([]Grain, len(x.reads)), w.widened
	if x.coarsen(grains, w.parts); x.coarsen(grains, w.logged) {
		widened = cmp.Or(widened, "the triggers' log tells less of it than its text does")
	}
	for i, r := range x.reads {
		switch {
		case r == nil, r.aged && !w.ddl:
		case w.all:
			grains[i] = Everything
		case r.blanket && w.uncounted != "":
			grains[i], widened = Everything, w.uncounted
		}
	}
	return grains, widened
}

// coarsen reports whether the written parts have made any grain coarser.
func (x *Index) coarsen(grains []Grain, written parts) (changed bool) {
	for table, parts := range written {
		for _, u := range x.byTable[table] {
			for i := range parts {
				if grain := grainOf(&parts[i], &u.Part); grain > grains[u.read] {
					grains[u.read], changed = grain, true
				}
			}
		}
	}
	return changed
}
