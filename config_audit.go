package freshsql

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/spelling"
	"github.com/freshsql/freshsql/parser"
)

// An audit reports the settings that name a table or column which the database
// lacks. They cannot be errors: the table may be made later.
type audit struct {
	cache *Cache
	// catalog is the number of the latest one that was looked at.
	catalog atomic.Uint64
	// settled holds the names that need no second look.
	settled sync.Map
	// doubts maps a setting to the hint for a column that its table lacks. A query
	// may still give that name to an expression, so the report waits for a result.
	doubts sync.Map
}

// A tableSetting is one table name in the settings.
type tableSetting struct{ param, table string }

func (c *Config) tableSettings() (all []tableSetting) {
	add := func(param string, tables []string) {
		for _, table := range tables {
			all = append(all, tableSetting{param, table})
		}
	}
	add("cache_tables", c.Tables)
	add("cache_skip_tables", c.SkipTables)
	add("cache_etl_tables", c.ETLTables)
	add("cache_ttl.TABLE", slices.Sorted(maps.Keys(c.TableTTL)))
	add("cache_tiering.TABLE", slices.Sorted(maps.Keys(c.TableTiering)))
	add("cache_hot_age.TABLE", slices.Sorted(maps.Keys(c.TableHotAge)))
	return all
}

// check looks at each new catalog once.
func (a *audit) check(s *session, b *basis) {
	last := a.catalog.Load()
	if b.number <= last || s.dialect() == parser.Generic || !a.catalog.CompareAndSwap(last, b.number) {
		return
	}
	config, in := &a.cache.config, b.catalog.Catalog
	for _, setting := range config.tableSettings() {
		a.checkTable(in, setting)
	}
	a.checkColumn(in, "cache_tiering", config.Tiering, "")
	for table, source := range config.TableTiering {
		a.checkColumn(in, "cache_tiering."+table, source, table)
	}
}

func (a *audit) checkTable(in *catalog.Catalog, setting tableSetting) {
	if _, repeated := a.settled.LoadOrStore(setting, true); repeated {
		return
	}
	if _, err := in.Find(setting.table); err == nil {
		return
	}
	var names []string
	for table := range in.Columns() {
		name := table.Name
		if strings.Contains(setting.table, ".") {
			name = table.String()
		}
		names = append(names, name)
	}
	slices.Sort(names)
	param := strings.Replace(setting.param, "TABLE", setting.table, 1)
	a.cache.config.Logger.Warn("freshsql: "+param+" names a table that does not exist"+
		spelling.Hint(strings.Trim(setting.table, nameQuotes), slices.Compact(names)), "table", setting.table)
}

// checkColumn looks in the named table, or in all if there is no name.
func (a *audit) checkColumn(in *catalog.Catalog, param, source, table string) {
	column, ok := strings.CutPrefix(source, tieringColumn)
	if _, settled := a.settled.Load(param); settled || !ok {
		return
	}
	var names []string
	for name, columns := range in.Columns() {
		if table == "" || catalog.Matches(table, name) {
			for _, c := range columns {
				names = append(names, c.Name)
			}
		}
	}
	slices.Sort(names)
	switch {
	case slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, column) }):
		a.settled.Store(param, true)
		a.doubts.Delete(param)
	case names != nil:
		a.doubts.Store(param, param+"="+source+" names a column that does not exist"+spelling.Hint(column, slices.Compact(names)))
	}
}

// sawResult is told whether a result had the column that a setting names.
func (a *audit) sawResult(param string, hasColumn bool) {
	doubt, _ := a.doubts.LoadAndDelete(param)
	if message, ok := doubt.(string); ok {
		a.settled.Store(param, true)
		if !hasColumn {
			a.cache.warnOnce(param, message+"; results without it stay hot")
		}
	}
}
