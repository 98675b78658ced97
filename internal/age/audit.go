package age

import (
	"slices"
	"strings"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/spelling"
)

// Audit looks for settings that name a column which their table lacks. A query may
// still give that name to an expression, so the warning waits for a result.
func (p *Policy) Audit(in *catalog.Catalog) {
	p.auditColumn(in, "cache_tiering", p.Tiering, "")
	for table, source := range p.TableTiering {
		p.auditColumn(in, "cache_tiering."+table, source, table)
	}
}

// auditColumn looks in the named table, or in all if there is no name.
func (p *Policy) auditColumn(in *catalog.Catalog, param, source, table string) {
	column, ok := strings.CutPrefix(source, ByColumn)
	if _, settled := p.settled.Load(param); settled || !ok {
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
		p.settled.Store(param, true)
		p.doubts.Delete(param)
	case names != nil:
		p.doubts.Store(param, param+"="+source+" names a column that does not exist"+spelling.Hint(column, slices.Compact(names)))
	}
}

// sawResult is told whether a result had the column that a setting names.
func (p *Policy) sawResult(param string, hasColumn bool) {
	doubt, _ := p.doubts.LoadAndDelete(param)
	if message, ok := doubt.(string); ok {
		p.settled.Store(param, true)
		if !hasColumn {
			p.Log.Once(param, message+"; results without it stay hot")
		}
	}
}
