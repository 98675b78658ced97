package admin

import (
	"bytes"
	"crypto/sha256"
	_ "embed" // for the page's three files
	"encoding/base64"
	"html/template"
	"net/http"
	"strings"

	"github.com/freshsql/freshsql"
)

var (
	//go:embed page.html
	markup string
	//go:embed page.css
	style string
	//go:embed page.js
	script string
)

// The style and the script are inline, since the handler may own only one path.
var contentSecurityPolicy = "default-src 'none'; style-src " + hashSource(style) + "; script-src " + hashSource(script) +
	"; img-src data:; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// hashSource hashes text as a browser sees it, even after a checkout with CRLF.
func hashSource(text string) string {
	sum := sha256.Sum256([]byte(strings.ReplaceAll(text, "\r\n", "\n")))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

var pageTemplate = template.Must(template.New("page").Funcs(template.FuncMap{
	"style":  func() template.CSS { return template.CSS(style) },
	"script": func() template.JS { return template.JS(script) },
	"count":  count, "size": size, "duration": duration, "ago": ago, "percent": percent,
	"join": strings.Join,
	"rate": func(s freshsql.StatementStats) string { return percent(s.Hits, s.Hits+s.Misses+s.Bypasses) },
}).Parse(markup))

// shownStatements is how many statements the page lists. The JSON has them all.
const shownStatements = 50

// A page is a report, arranged for the template.
type page struct {
	report
	Response purgeResponse
}

func writePage(w http.ResponseWriter, status int, r report, response purgeResponse) {
	var out bytes.Buffer
	if err := pageTemplate.Execute(&out, page{r, response}); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = out.WriteTo(w) // it fails only if the client has left
}

func (p page) Queries() int64 { return p.Hits + p.Misses + p.Bypasses }

func (p page) Top() []freshsql.StatementStats {
	return p.Statements[:min(len(p.Statements), shownStatements)]
}

type table struct {
	Name   string
	Causes []freshsql.Invalidation
}

func (p page) Tables() (list []table) {
	for _, drop := range p.Invalidations {
		if len(list) == 0 || list[len(list)-1].Name != drop.Table {
			list = append(list, table{Name: drop.Table})
		}
		last := &list[len(list)-1]
		last.Causes = append(last.Causes, drop)
	}
	return list
}

// A tier is one part of the memory in use. Left and Width are percentages of the budget.
type tier struct {
	Class, Name    string
	Bytes, Entries int64
	Left, Width    float64
}

func (p page) Tiers() []tier {
	tiers := []tier{
		{Class: "hot", Name: "Hot results", Bytes: p.HotBytes, Entries: p.HotEntries},
		{Class: "cold", Name: "Cold results", Bytes: p.ColdBytes, Entries: p.ColdEntries},
		{Class: "front", Name: "Decoded copies", Bytes: p.FrontBytes},
		{Class: "plans", Name: "Plans", Bytes: p.PlanBytes},
	}
	var left float64
	for i := range tiers {
		if t := &tiers[i]; t.Bytes > 0 {
			t.Left, t.Width = left, max(share(t.Bytes, p.Size), 1) // a sliver still shows
			left += t.Width
		}
	}
	return tiers
}

// A column is one period of the chart, in percentages stacked from the bottom.
type column struct {
	period
	X                 int
	Rate              string
	HitTop, MissesTop float64
}

// Columns leaves out the periods that had no query.
func (p page) Columns() (list []column) {
	for i, counts := range p.History {
		if all := counts.queries(); all > 0 {
			list = append(list, column{
				counts, periods - len(p.History) + i, percent(counts.Hits, all),
				share(counts.Hits, all), share(counts.Hits+counts.Misses, all),
			})
		}
	}
	return list
}

func (p page) Window() string { return duration(periods * p.Step) }
