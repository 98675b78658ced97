package age

import (
	"database/sql/driver"
	"fmt"
	"strings"
	"time"

	"github.com/freshsql/freshsql/internal/clock"
	"github.com/freshsql/freshsql/internal/codec"
)

// A Classifier works out when one result turns cold. It takes what it needs of the
// arguments at the start, since the caller may change them once Query returns.
type Classifier struct {
	Rules
	query    string
	args     []driver.NamedValue // only for providers
	argsDate time.Time
}

// Classifier returns nil if there are no rules.
func (rs Rules) Classifier(query string, args []driver.NamedValue) *Classifier {
	if rs.list == nil {
		return nil
	}
	c := &Classifier{Rules: rs, query: query}
	if rs.use(ByProvider) {
		c.args = detachArguments(args)
	}
	if rs.use(ByTimeRange) {
		c.argsDate = newestArgument(args)
	}
	return c
}

// ColdAt returns the value for tiered.Meta.ColdAt: when the last of the rules
// calls the result cold, or zero if one of them never will.
func (c *Classifier) ColdAt(data []byte) int64 {
	result, err := codec.Decode(data)
	if err != nil {
		return 0
	}
	var last time.Time
	for _, rule := range c.list {
		date := c.date(rule, result)
		if date.IsZero() {
			return 0
		}
		if turns := date.Add(rule.hotAge); last.IsZero() || turns.After(last) {
			last = turns
		}
	}
	const century = 100 * 365 * 24 * time.Hour
	left := time.Until(last)
	if left > century {
		return 0
	}
	return int64(max(clock.Now()+left, 1))
}

// date returns the zero time for a result that has none.
func (c *Classifier) date(rule rule, result *codec.Result) (date time.Time) {
	if provider, ok := strings.CutPrefix(rule.source, ByProvider); ok {
		return c.ask(provider, result)
	}
	if column, ok := strings.CutPrefix(rule.source, ByColumn); ok {
		date, found := newestInColumn(result, column)
		c.policy.sawResult(rule.param, found)
		return date
	}
	for i := range result.Len() {
		for _, value := range result.Row(i) {
			date = newer(date, dateOf(value))
		}
	}
	if date.IsZero() {
		return c.argsDate
	}
	return date
}

func newestInColumn(result *codec.Result, name string) (date time.Time, found bool) {
	for column, label := range result.Columns() {
		if !strings.EqualFold(label, name) {
			continue
		}
		found = true
		for i := range result.Len() {
			date = newer(date, dateOrEpochOf(result.Row(i)[column]))
		}
	}
	return date, found
}

// ask gives the provider copies of its own, so whatever it does harms nothing.
func (c *Classifier) ask(provider string, result *codec.Result) time.Time {
	given := Result{Query: c.query, Args: detachArguments(c.args), Rows: make([][]driver.Value, result.Len())}
	var rows codec.Rows
	rows.Reset(result)
	given.Columns = rows.Columns()
	for i := range given.Rows {
		given.Rows[i] = make([]driver.Value, len(given.Columns))
		_ = rows.Next(given.Rows[i]) // it fails only past the last row
	}
	defer func() {
		if cause := recover(); cause != nil {
			// The cause itself may hold a value from the result.
			c.policy.Log.Once(ByProvider+provider, "an age provider panicked; a result that it cannot date stays hot",
				"provider", provider, "panic", fmt.Sprintf("%T", cause))
		}
	}()
	return withinRange(c.policy.Providers[provider](given))
}
