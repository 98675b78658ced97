package dsn

import (
	"database/sql/driver"
	"regexp"
	"slices"
	"strings"
)

// Of returns the DSN of a connector that Open made.
func Of(c driver.Connector) (dsn string, ok bool) {
	opened, ok := c.(redactingConnector)
	return opened.dsn, ok
}

// transport matches the parameters that say only how to reach a server, or what it reports itself.
var transport = regexp.MustCompile(`(?i)^(host|hostaddr|port|user|dbname|tls|ssl.*|.*timeout|.*application_name|connectionAttributes)$`)

// Options returns, in order of name, all parameters of a DSN that may shape results.
// Listing one needlessly is safe: servers that differ in it just share no results.
func Options(dsn string) (options []string) {
	params := parameters(dsn)
	slices.SortStableFunc(params, func(a, b Param) int { return strings.Compare(a.Name, b.Name) })
	for _, p := range params {
		if p.Name != "" && !transport.MatchString(p.Name) && !secretName.MatchString(p.Name) {
			options = append(options, p.Name+"="+p.Value)
		}
	}
	return options
}

func parameters(dsn string) (params []Param) {
	if isKeywordForm(dsn) {
		for text := strings.TrimLeft(dsn, spaces); text != ""; {
			pair, after, _ := nextPair(text) // Split has read it before
			params, text = append(params, pair), strings.TrimLeft(after, spaces)
		}
		return params
	}
	_, query := cutQuery(dsn)
	for pair := range strings.SplitSeq(query, "&") {
		name, value, _ := strings.Cut(pair, "=")
		params = append(params, Param{name, value})
	}
	return params
}
