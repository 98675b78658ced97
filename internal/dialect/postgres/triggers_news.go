package postgres

import (
	"context"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/dialect"
)

// newsQuery returns a mark, a line break, and the news. It calls the function only if the
// snapshot differs from $8 or stamps are due, so a quiet server answers about as fast as to
// "select 1". A standby's snapshot lacks the open transactions, and proves nothing. No value
// of a row has a tab or a line break, and there is no row at an isolation level that will not do.
var newsQuery = qualify(`select @concat(` + markSQL + `, E'\n', case
	when @txid_current_snapshot()::text = $8::text and not @pg_is_in_recovery() and (` + markSQL + ` = $9::text or $6::text = 'false')
	then '` + noNews + `'
	else @array_to_string(array(select @concat(fact, E'\t', id, E'\t', a, E'\t', b, E'\t', c) from freshsql_triggers.freshsql_news(
		$1::text, $2::text, $3::text::bigint, $4::text::bigint[],
		case when ` + markSQL + ` = $9::text then '{}' else $5::text::@oid[] end, $6::text::boolean, $7::text::@oid[])), E'\n') end)`)

// pooledNewsQuery asks which server it is too. Before PostgreSQL 15 that reads a file of statistics.
var pooledNewsQuery = strings.Replace(newsQuery, "$1::text", "pg_catalog.concat($1::text, "+serverSQL+")", 1)

const (
	noNews = "quiet"
	// These are the places of $6 and $9, which differ from one asking to the next.
	recheckArgument, markArgument = 5, 8
	// The mark is the time at which the statement was analysed. The server analyses a prepared
	// one again after DDL on any table that it names as a regclass, even in a branch that is
	// never planned. That takes no lock on the table, and needs no right to it.
	markSQL   = `@encode(@timestamptz_send('now'), 'hex')`
	markedSQL = ` where true or array['%s']::pg_catalog.regclass[] is null`
)

type newsReader struct {
	dialect.LogQuestion
	// marked is the text that gives a mark, or "".
	marked string
	args   []driver.NamedValue
}

func (signals) Reader(q dialect.LogQuestion) dialect.LogReader {
	r := &newsReader{LogQuestion: q, args: dialect.Arguments(newsArguments(q))}
	if q.SameServer && len(q.Marked) > 0 {
		r.marked = newsQuery + fmt.Sprintf(markedSQL, strings.Join(q.Marked, "','"))
	}
	return r.read
}

func (r *newsReader) read(ctx context.Context, c dialect.Conn, check dialect.LogCheck) (answer dialect.LogAnswer, err error) {
	text, query, args := newsQuery, c.QueryPrepared, slices.Clone(r.args)
	pooled := r.Server == ""
	// Arguments would take more round trips.
	literal := c.InTransaction || c.PQ && (pooled || !c.KeepsPrepared())
	marked := r.marked != "" && !literal
	if marked {
		text, args[markArgument].Value = r.marked, check.Mark
	} else if pooled {
		text, query = pooledNewsQuery, c.QueryValues
	}
	if check.Recheck {
		args[recheckArgument].Value = "true"
	}
	if literal {
		text, args, query = withLiterals(text, args), nil, c.QueryValues
	}
	var mark, news string
	ask := func() error {
		value, err := dialect.OnlyValue(query(ctx, text, args))
		mark, news, _ = strings.Cut(value, "\n")
		return err
	}
	if err = ask(); err == nil && news == "" {
		err = c.Between(ctx, "begin isolation level read committed", "rollback", ask)
	}
	switch {
	case err != nil:
		return answer, orNoTriggers(err)
	case strings.HasPrefix(news, "replaced\t"):
		return answer, dialect.ErrNoTriggers
	case news == noNews:
		answer.Cursor = r.Since
	default:
		answer, err = parseNews(news)
		answer.Lost = answer.Lost || answer.Cursor.Log != r.Since.Log
	}
	if marked {
		answer.Mark = mark
	}
	return answer, err
}

func newsArguments(q dialect.LogQuestion) []string {
	ids := make([]string, len(q.Since.Open))
	for i, id := range q.Since.Open {
		ids[i] = strconv.FormatInt(id, 10)
	}
	next, open, snapshot := strconv.FormatInt(q.Since.Next, 10), strings.Join(ids, ","), ""
	if q.SameServer && len(q.Date) == 0 {
		snapshot = append(ids, next)[0] + ":" + next + ":" + open
	}
	array := func(items ...string) string { return "{" + strings.Join(items, ",") + "}" }
	return []string{q.Server, q.Since.Log, next, array(open), array(q.Check...), "false", array(q.Date...), snapshot, ""}
}

func withLiterals(text string, args []driver.NamedValue) string {
	var pairs []string
	for _, arg := range args {
		pairs = append(pairs, "$"+strconv.Itoa(arg.Ordinal), "E'"+escapes.Replace(dialect.AsText(arg.Value))+"'")
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

var escapes = strings.NewReplacer(`\`, `\\`, `'`, `''`)

// errBadLog repeats nothing of the answer, which holds keys.
var errBadLog = errors.New("the triggers' log gave an answer of an unknown form")

func parseNews(news string) (a dialect.LogAnswer, _ error) {
	ok := strings.HasPrefix(news, "cursor\t")
	numbers := func(text, separator string) (all []int64) {
		for field := range strings.SplitSeq(text, separator) {
			n, err := strconv.ParseInt(field, 10, 64)
			all, ok = append(all, n), ok && err == nil
		}
		return all
	}
	for line := range strings.SplitSeq(news, "\n") {
		row := strings.Split(line, "\t")
		if len(row) != 5 {
			return dialect.LogAnswer{}, errBadLog
		}
		switch row[0] {
		case "cursor":
			a.Cursor = dialect.LogCursor{Log: row[1], Next: numbers(row[2], " ")[0]}
			if row[3] != "" {
				a.Cursor.Open = numbers(row[3], ",")
			}
		case "write":
			ids := append(numbers(row[2], " "), 0, 0)
			a.Writes = append(a.Writes, dialect.LoggedWrite{
				Source: row[1], Transaction: ids[0], Newest: ids[1], Evicted: ids[2], Statements: parseStatements(row[3], row[4]),
			})
		case "stamp":
			if a.Stamps == nil {
				a.Stamps = map[string]string{}
			}
			a.Stamps[row[1]] = row[2]
		case "newest":
			if a.Newest == nil {
				a.Newest = map[string]int64{}
			}
			a.Newest[row[1]] = numbers(row[2], " ")[0]
		default:
			a.Lost = true
		}
	}
	if !ok {
		return dialect.LogAnswer{}, errBadLog
	}
	return a, nil
}

var loggedEvents = map[string]catalog.Events{"i": catalog.Insert, "u": catalog.Update, "d": catalog.Delete}

// parseStatements returns nil for what it does not understand.
func parseStatements(kinds, keys string) (statements []dialect.LoggedStatement) {
	words := strings.Fields(kinds)
	var rows [][][]*string
	if keys == "" || json.Unmarshal([]byte("["+keys+"]"), &rows) != nil || len(rows) != len(words) {
		rows = make([][][]*string, len(words))
	}
	for i, word := range words {
		letter := strings.ToLower(word[:1])
		event, known := loggedEvents[letter]
		if !known {
			return nil
		}
		statements = append(statements, dialect.LoggedStatement{Event: event, Changed: word[1:], Rows: rows[i], Ranges: letter != word[:1]})
	}
	return statements
}
