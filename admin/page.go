package admin

import (
	"bytes"
	"crypto/sha256"
	_ "embed" // for the page's three files
	"encoding/base64"
	"html/template"
	"net/http"
	"strings"
	"time"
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
	"count":  count, "size": size, "duration": duration, "ago": ago,
	"extent": extent, "culprit": culprit,
	"statementFilters": constant(statementFilters), "statementOrders": constant(statementOrders), "tableOrders": constant(tableOrders),
}).Parse(markup))

func constant[T any](value T) func() T { return func() T { return value } }

// A page is a report, arranged for the template.
type page struct {
	report
	View                view
	Response            purgeResponse
	Rows                []statement
	Tables              []table
	Problems, AllTables int
}

func writePage(w http.ResponseWriter, status int, r report, v view, response purgeResponse) {
	p := page{report: r, View: v, Response: response}
	p.Rows, p.Problems = v.statements(r.Statements)
	p.Tables, p.AllTables = v.tables(r.Invalidations)
	var out bytes.Buffer
	if err := pageTemplate.Execute(&out, p); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = out.WriteTo(w) // it fails only if the client has left
}

func (p page) Totals() counts { return counts{p.Hits, p.Misses, p.Bypasses} }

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
	HitTop, MissesTop float64
}

// Columns leaves out the periods that had no query.
func (p page) Columns() (list []column) {
	for i, counts := range p.History {
		if all := counts.Queries(); all > 0 {
			list = append(list, column{
				counts, periods - len(p.History) + i,
				share(counts.Hits, all), share(counts.Hits+counts.Misses, all),
			})
		}
	}
	return list
}

func (page) RecentWindow() string { return duration(recentSeconds * time.Second) }

func (p page) Window() string { return duration(periods * p.Step) }
