// Package age works out when a result turns cold, from the date of its data.
package age

import (
	"cmp"
	"database/sql/driver"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/warn"
)

// A rule is how one or more of a read's tables date its results.
type rule struct {
	// param is the setting that gave the source, such as cache_tiering.sales.
	param  string
	source string // time_range, column:NAME or provider:NAME
	hotAge time.Duration
}

// The sources of a date. The last two are followed by a name.
const (
	Off         = "off"
	ByTimeRange = "time_range"
	ByColumn    = "column:"
	ByProvider  = "provider:"
)

// A Policy holds a cache's settings for tiering.
type Policy struct {
	Tiering      string
	TableTiering map[string]string
	HotAge       time.Duration
	TableHotAge  map[string]time.Duration
	Providers    map[string]func(Result) time.Time
	Log          *warn.Log

	// settled holds the settings whose column needs no second look, and doubts the
	// warnings that wait for a result.
	settled, doubts sync.Map
}

// A Result is what a provider is given.
type Result struct {
	Query   string
	Args    []driver.NamedValue
	Columns []string
	Rows    [][]driver.Value
}

// Rules are those of one read. There are none unless it has a tiered table.
type Rules struct {
	policy *Policy
	list   []rule
}

// Size returns the bytes that they hold.
func (rs Rules) Size() int { return 48 * cap(rs.list) }

func (rs Rules) use(source string) bool {
	return slices.ContainsFunc(rs.list, func(r rule) bool { return strings.HasPrefix(r.source, source) })
}

// Rules returns the distinct rules of the tiered tables among the reads.
func (p *Policy) Rules(in *catalog.Catalog, reads []catalog.Read) Rules {
	var rules []rule
	for _, read := range reads {
		if read.Kind == catalog.View {
			continue // its tables are among the reads, and take its settings
		}
		r := rule{param: "cache_tiering", source: p.Tiering}
		if table := closestName(in, p.TableTiering, read); table != "" {
			r.param, r.source = "cache_tiering."+table, p.TableTiering[table]
		} else if read.Doubtful {
			continue
		}
		r.hotAge = cmp.Or(p.TableHotAge[closestName(in, p.TableHotAge, read)], p.HotAge)
		if r.source != Off && !slices.Contains(rules, r) {
			rules = append(rules, r)
		}
	}
	return Rules{p, rules}
}

// closestName returns the key of the setting that governs a read, or "". The
// outermost view comes first, since it names the result's columns. Then comes
// the table itself, and then those that it is a partition of.
func closestName[V any](in *catalog.Catalog, settings map[string]V, read catalog.Read) (closest string) {
	distance := func(table string) int {
		for i := range read.Via {
			if in.Listed([]string{table}, catalog.Read{Via: read.Via[i : i+1]}) {
				return i
			}
		}
		if catalog.Matches(table, read.Name) {
			return len(read.Via)
		}
		return len(read.Via) + 1
	}
	for table := range settings {
		if !in.Listed([]string{table}, read) {
			continue
		}
		// Of two names for one table, the longer has a schema.
		if closest == "" || cmp.Or(distance(table)-distance(closest), len(closest)-len(table), strings.Compare(table, closest)) < 0 {
			closest = table
		}
	}
	return closest
}

// String says how the results are dated, or "" if they are not.
func (rs Rules) String() string {
	var parts []string
	for _, r := range rs.list {
		age := r.hotAge.String()
		if day := 24 * time.Hour; r.hotAge%day == 0 {
			age = fmt.Sprintf("%dd", r.hotAge/day)
		}
		parts = append(parts, fmt.Sprintf("%s=%s, hot for %s", r.param, r.source, age))
	}
	return strings.Join(parts, "; ")
}
