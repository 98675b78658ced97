package freshsql

import (
	"maps"
	"slices"
	"strings"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/spelling"
	"github.com/freshsql/freshsql/invalidate"
)

// audit warns of settings that name a table or column which the database lacks. They
// cannot be errors: the table may be made later. It looks at each catalog once.
func (c *Cache) audit(in *invalidate.Catalog) {
	last := c.audited.Load()
	if in == nil || in.Number <= last || !c.audited.CompareAndSwap(last, in.Number) {
		return
	}
	for param, tables := range map[string][]string{
		"cache_tables":        c.config.Tables,
		"cache_skip_tables":   c.config.SkipTables,
		"cache_etl_tables":    c.config.ETLTables,
		"cache_ttl.TABLE":     slices.Collect(maps.Keys(c.config.TableTTL)),
		"cache_tiering.TABLE": slices.Collect(maps.Keys(c.config.TableTiering)),
		"cache_hot_age.TABLE": slices.Collect(maps.Keys(c.config.TableHotAge)),
	} {
		for _, table := range tables {
			// A table that is there at first and is dropped later was no slip.
			if last == 0 && !exists(in.Catalog, table) {
				param := strings.Replace(param, "TABLE", table, 1)
				c.log.Warn("freshsql: "+param+" names a table that does not exist"+tableHint(in.Catalog, table), "table", table)
			}
		}
	}
	c.planner.Ages.Audit(in.Catalog)
}

func exists(in *catalog.Catalog, table string) bool {
	_, err := in.Find(table)
	return err == nil
}

func tableHint(in *catalog.Catalog, typed string) string {
	var names []string
	for table := range in.Columns() {
		if strings.Contains(typed, ".") {
			names = append(names, table.String())
		} else {
			names = append(names, table.Name)
		}
	}
	slices.Sort(names)
	return spelling.Hint(strings.Trim(typed, nameQuotes), slices.Compact(names))
}
