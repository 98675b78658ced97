package invalidate

import (
	"slices"

	"github.com/freshsql/freshsql/internal/catalog"
)

// Cover returns the watches that cover a relation, and whether its results may
// be cached. Signals are the tables that the watches themselves read.
func (l *Link) Cover(in *catalog.Catalog, read catalog.Read, signals []catalog.Name) (Set, bool) {
	m := l.Server.m
	if !read.Doubtful && slices.Contains(signals, read.Name) {
		return 0, false
	}
	if read.Kind == catalog.View {
		return 0, true // its tables are among the reads too
	}
	var named Set
	if m.Watches.Has(Triggers) && l.triggers().covers(read.Name) {
		named = named.With(Triggers)
	}
	if in.Listed(m.ETLTables, read) {
		named = named.With(ETL)
	}
	watches := named | m.Blanket()
	if relation, _ := in.Relation(read.Name); named != 0 || relation.ExternalStorage {
		watches = watches.Without(Database)
	}
	if l.Server.late && !named.Has(Triggers) {
		if l.Server.database == nil {
			return watches, false
		}
		watches = watches.With(Database)
	}
	return watches, watches != 0 || m.Self || read.Doubtful
}

// Blanket returns the watches that need no list of tables.
func (m *Monitor) Blanket() Set {
	watches := m.Watches.Without(Triggers)
	if len(m.ETLTables) > 0 {
		watches = watches.Without(ETL)
	}
	return watches
}

// SignalTables returns the tables that signal changes. Nothing signals theirs.
func (m *Monitor) SignalTables(in *catalog.Catalog, o catalog.Options) []catalog.Name {
	var names []catalog.Name
	if m.Watches.Has(ETL) {
		names = m.etlTables(in, o)
	}
	if m.Watches.Has(Events) {
		names = append(names, m.eventTables(in, o)...)
	}
	return names
}

// etlTables returns the tables that hold the timestamp.
func (m *Monitor) etlTables(in *catalog.Catalog, o catalog.Options) []catalog.Name {
	return tablesRead(in, m.ETLQuery, o)
}

// eventTables returns the event table of each schema, and what it reads if it is a view.
func (m *Monitor) eventTables(in *catalog.Catalog, o catalog.Options) []catalog.Name {
	names, _ := in.Find(m.EventTable) // the watch itself reports a missing table
	return append(names, tablesRead(in, "select 1 from "+m.EventTable, o)...)
}

func tablesRead(in *catalog.Catalog, query string, o catalog.Options) (names []catalog.Name) {
	for _, read := range in.Analyze(query, o).Reads {
		if !read.Doubtful {
			names = append(names, read.Name)
		}
	}
	return names
}

// Counters returns the counters of the given watches. That of the triggers is
// always among them, since it moves when a table passes from one watch to another.
func (l *Link) Counters(watches Set) []*Counter {
	if l.Server.m.Watches.Has(Triggers) {
		watches = watches.With(Triggers)
	}
	var counters []*Counter
	for cause := range watches.All() {
		counters = append(counters, l.watch(cause).state().counter)
	}
	return counters
}
