package catalog

import (
	"maps"
	"slices"
)

// AnyWrite is every kind of write.
const AnyWrite = Insert | Update | Delete | Truncate

// Changed returns what may have changed when n is reported or purged. It sets
// all if that cannot be told, as for a name that the catalog lacks.
func (c *Catalog) Changed(n Name) (tables []Name, all bool) { return c.changedBy(n, AnyWrite) }

// Reach returns the relations that the given kinds of write to n may change.
func (c *Catalog) Reach(n Name, events Events) []Name {
	tables, all := c.changedBy(n, events)
	if all {
		return slices.Collect(maps.Keys(c.byName))
	}
	return tables
}

func (c *Catalog) changedBy(n Name, events Events) (tables []Name, all bool) {
	r := c.byName[n]
	if r == nil {
		return nil, true
	}
	a := analysis{Catalog: c, Effects: &Effects{}, dialect: c.syntax.Dialect, reported: true}
	a.write(r, events)
	if a.WritesAll || a.Opaque || a.DDL {
		return nil, true
	}
	return a.Writes, false
}
