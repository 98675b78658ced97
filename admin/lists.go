package admin

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/freshsql/freshsql"
)

// A view is how the operator has filtered and sorted the two long lists.
type view struct{ Find, Show, Sort, FindTable, SortTables string }

func viewOf(query url.Values) view {
	return view{query.Get("find"), query.Get("show"), query.Get("sort"), query.Get("find_table"), query.Get("sort_tables")}
}

// A choice is one option of a menu. The first is the default.
type choice[F any] struct {
	Key, Label string
	apply      F
}

func chosen[F any](choices []choice[F], key string) F {
	return choices[max(0, slices.IndexFunc(choices, func(c choice[F]) bool { return c.Key == key }))].apply
}

// matches reports whether the texts have each of the words, in any case.
func matches(words string, texts ...string) bool {
	all := strings.ToLower(strings.Join(texts, " "))
	return !slices.ContainsFunc(strings.Fields(strings.ToLower(words)), func(word string) bool { return !strings.Contains(all, word) })
}

// A statement is one row of the list.
type statement struct {
	freshsql.StatementStats
	Counts counts
	// Brief is as much of the text as a closed row shows.
	Brief string
	// Problem is set if over a tenth of its queries went to the database, and something can be done about it.
	Problem bool
}

var statementFilters = []choice[func(statement) bool]{
	{"all", "All", func(statement) bool { return true }},
	{"problems", "Problems", func(s statement) bool { return s.Problem }},
	{"dropped", "Dropped by changes", func(s statement) bool { return len(s.Drops) > 0 }},
	{"bypassed", "Bypassed", func(s statement) bool { return s.Bypasses > 0 }},
}

// statementOrders put the largest number first, and then go by time spent.
var statementOrders = []choice[func(statement) float64]{
	{"problems", "Problems first", func(s statement) float64 {
		if s.Problem {
			return 1
		}
		return 0
	}},
	{"spent", "Most time spent", func(s statement) float64 { return float64(s.TimeSpent) }},
	{"saved", "Most time saved", func(s statement) float64 { return float64(s.TimeSaved) }},
	{"rate", "Lowest hit rate", func(s statement) float64 { return -share(s.Hits, s.Counts.Queries()) }},
	{"hits", "Most hits", func(s statement) float64 { return float64(s.Hits) }},
	{"misses", "Most misses", func(s statement) float64 { return float64(s.Misses) }},
	{"bypasses", "Most bypasses", func(s statement) float64 { return float64(s.Bypasses) }},
}

// statements also returns how many of all are problems.
func (v view) statements(all []freshsql.StatementStats) (list []statement, problems int) {
	briefs, shows, rank := briefsOf(all), chosen(statementFilters, v.Show), chosen(statementOrders, v.Sort)
	for _, stats := range all {
		s := statement{StatementStats: stats, Counts: counts{stats.Hits, stats.Misses, stats.Bypasses}, Brief: briefs[stats.Text]}
		if s.Problem = s.Remedy != "" && !strings.HasPrefix(s.Remedy, "none") && share(s.Hits, s.Counts.Queries()) < 90; s.Problem {
			problems++
		}
		texts := []string{s.ID, s.Text, s.Reason, s.Remedy}
		for _, d := range s.Drops {
			texts = append(texts, d.Cause, d.Table, d.Write)
		}
		if shows(s) && matches(v.Find, texts...) {
			list = append(list, s)
		}
	}
	slices.SortStableFunc(list, func(a, b statement) int {
		return cmp.Or(cmp.Compare(rank(b), rank(a)), cmp.Compare(b.TimeSpent, a.TimeSpent))
	})
	return list, problems
}

// briefsOf leaves out most of a long start that a text shares with another, such as an
// ORM's list of columns, so that closed rows differ.
func briefsOf(all []freshsql.StatementStats) map[string]string {
	texts := make([]string, len(all))
	for i, s := range all {
		texts[i] = s.Text
	}
	slices.Sort(texts)
	briefs := make(map[string]string, len(texts))
	for i, text := range texts {
		common := 0
		for _, other := range slices.Concat(texts[max(i-1, 0):i], texts[i+1:min(i+2, len(texts))]) {
			common = max(common, commonPrefix(text, other))
		}
		briefs[text] = brief(text, common)
	}
	return briefs
}

// brief shortens a text that parts from another after so many bytes.
func brief(text string, common int) string {
	const head, lead, tail, fits, gap = 24, 16, 36, 56, " ... "
	if common <= fits {
		return text
	}
	from := common - lead
	// What follows a cut is not aligned with the other's, so the first difference there means nothing.
	if cut := strings.Index(text, gap); cut >= 0 && common >= cut {
		if from = cut + len(gap); !strings.Contains(text[from:], gap) {
			from = max(from, len(text)-tail)
		}
	}
	return strings.ToValidUTF8(text[:head]+" … "+text[from:], "")
}

func commonPrefix(a, b string) (n int) {
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

// A table is one row of the list.
type table struct {
	Name   string
	Causes []freshsql.Invalidation
	total  int64
}

var tableOrders = []choice[func(table) int64]{
	{"name", "By name", func(table) int64 { return 0 }},
	{"drops", "Most drops", func(t table) int64 { return t.total }},
}

// tables also returns how many there are in all.
func (v view) tables(drops []freshsql.Invalidation) (list []table, all int) {
	for _, drop := range drops {
		if len(list) == 0 || list[len(list)-1].Name != drop.Table {
			list = append(list, table{Name: drop.Table})
		}
		last := &list[len(list)-1]
		last.Causes, last.total = append(last.Causes, drop), last.total+drop.Count
	}
	all, rank := len(list), chosen(tableOrders, v.SortTables)
	list = slices.DeleteFunc(list, func(t table) bool { return !matches(v.FindTable, t.Name) })
	slices.SortStableFunc(list, func(a, b table) int { return cmp.Compare(rank(b), rank(a)) })
	return list, all
}
