package invalidate

import (
	"slices"
	"sync"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/dialect"
)

// A Position is how far a watch has come, in terms that other processes share.
type Position struct {
	// Answers are equal, in any order, for watches that have seen the same.
	Answers [][]string
	// Progress only rises, so a later one will do as well.
	Progress uint64
	// Revocable lists answers that Peers.Retire may declare over. The watch could give
	// such a one again, with other data behind it.
	Revocable []string
}

// A Subject is the tables that one result depends on.
type Subject struct {
	In     *Catalog
	Tables []catalog.Name
	// Unnamed is set if there are more, which have no counter of their own.
	Unnamed bool
}

// Positions returns that of each of the given watches.
func (c *Conn) Positions(watches Set, subject Subject) (all []Position, ok bool) {
	for i := range watches.all() {
		if w := c.watches[i]; w != nil {
			position, ok := w.Position(c, subject)
			if !ok {
				return nil, false
			}
			all = append(all, position)
		}
	}
	return all, true
}

// AffectedBy reports whether a write to the tables that find returns can change the
// subject. The key stands for find, which is called once under each catalog.
func (s Subject) AffectedBy(key dialect.Event, find func() []catalog.Name) bool {
	affected := s.In.affected.get(s.In.Catalog, key, find)
	return affected.all || s.Unnamed || slices.ContainsFunc(affected.tables, func(n catalog.Name) bool { return slices.Contains(s.Tables, n) })
}

// affectedTables are all that may change with a write to some tables.
type affectedTables struct {
	tables []catalog.Name
	all    bool
}

func affectedBy(in *catalog.Catalog, written []catalog.Name) (a affectedTables) {
	for _, name := range written {
		tables, all := in.Changed(name)
		a.tables, a.all = append(a.tables, tables...), a.all || all
	}
	return a
}

// An affectedMemo is kept because every miss looks at every name that a watch knows.
type affectedMemo struct {
	mu    sync.Mutex
	known map[dialect.Event]affectedTables
}

func (m *affectedMemo) get(in *catalog.Catalog, key dialect.Event, find func() []catalog.Name) affectedTables {
	const limit = 1 << 15
	m.mu.Lock()
	defer m.mu.Unlock()
	a, ok := m.known[key]
	if !ok {
		if m.known == nil || len(m.known) > limit {
			m.known = map[dialect.Event]affectedTables{}
		}
		a = affectedBy(in, find())
		m.known[key] = a
	}
	return a
}
