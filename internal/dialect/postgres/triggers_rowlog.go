package postgres

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/dialect/internal/introspect"
)

var _ dialect.RowLog = signals{}

func (signals) LoggedTables(ctx context.Context, c dialect.Conn) (map[catalog.Name]dialect.LoggedTable, error) {
	rows, err := c.Query(ctx, "select * from "+tablesFunction)
	if err != nil {
		return nil, orNoTriggers(err)
	}
	family, sources := newInheritance(), map[string]*dialect.LogSource{}
	for _, row := range rows {
		id := row[0]
		sources[id] = &dialect.LogSource{ID: id, Name: introspect.NameAt(row, 1), Stamp: row[3]}
		family.parents[id], family.children[id] = strings.Fields(row[4]), strings.Fields(row[5])
		if partitioned := row[8] == "true"; partitioned || row[5] == "" { // an heir has columns that its parent's triggers do not see
			sources[id].Keys, sources[id].Compared = parseArguments(row[7])
		}
	}
	tables := make(map[catalog.Name]dialect.LoggedTable, len(rows))
	for _, row := range rows {
		source, table := sources[row[0]], dialect.LoggedTable{HasChildren: row[6] == "true"}
		for _, id := range family.sources(source.ID) {
			table.Sources = append(table.Sources, sources[id])
		}
		if !slices.Contains(table.Sources, nil) {
			tables[source.Name] = table
		}
	}
	return tables, nil
}

// parseArguments undoes rowLayout.arguments. It finds none if a table's triggers disagree.
func parseArguments(encoded string) (keys, compared []string) {
	decoded, err := hex.DecodeString(encoded)
	names := strings.Split(strings.TrimSuffix(string(decoded), "\x00"), "\x00")
	if at := slices.Index(names, ""); err == nil && at >= 0 {
		return names[:at], names[at+1:]
	}
	return nil, nil
}

func (signals) ReadRowLog(ctx context.Context, c dialect.Conn, q dialect.LogQuestion) (dialect.LogAnswer, error) {
	open := make([]string, len(q.Since.Open))
	for i, id := range q.Since.Open {
		open[i] = strconv.FormatInt(id, 10)
	}
	array := func(items []string) string { return "{" + strings.Join(items, ",") + "}" }
	args := []string{q.Server, q.Since.Log, strconv.FormatInt(q.Since.Next, 10), array(open), array(q.Check), strconv.FormatBool(q.Recheck), array(q.Date)}
	values := []string{"$1::text", "$2::text", "$3::text::bigint", "$4::text::bigint[]", "$5::text::oid[]", "$6::text::boolean", "$7::text::oid[]"}
	if c.PQ || c.InTransaction { // arguments would take more round trips
		for i, arg := range args {
			values[i] = "E'" + escapes.Replace(arg) + "'"
		}
		args = nil
	}
	if q.Server == "" { // only then, since before PostgreSQL 15 it reads a file of statistics
		values[0] = "pg_catalog.concat(" + values[0] + ", " + serverSQL + ")"
	}
	text := "select * from freshsql_triggers.freshsql_news(" + strings.Join(values, ", ") + ")"
	rows, err := c.Query(ctx, text, args...)
	if err == nil && len(rows) == 0 { // the session's isolation level will not do
		err = c.Between(ctx, "begin isolation level read committed", "rollback", func() (err error) {
			rows, err = c.Query(ctx, text, args...)
			return err
		})
	}
	if err != nil {
		return dialect.LogAnswer{}, orNoTriggers(err)
	}
	if len(rows) == 1 && rows[0][0] == "replaced" {
		return dialect.LogAnswer{}, dialect.ErrNoTriggers
	}
	answer, err := parseNews(rows)
	answer.Lost = answer.Lost || answer.Cursor.Log != q.Since.Log
	return answer, err
}

var escapes = strings.NewReplacer(`\`, `\\`, `'`, `''`)

// errBadLog repeats nothing of the answer, which holds keys.
var errBadLog = errors.New("the triggers' log gave an answer of an unknown form")

func parseNews(rows [][]string) (a dialect.LogAnswer, _ error) {
	if len(rows) == 0 || len(rows[0]) != 5 || rows[0][0] != "cursor" {
		return a, errBadLog
	}
	ok := true
	numbers := func(text, separator string) (all []int64) {
		for field := range strings.SplitSeq(text, separator) {
			n, err := strconv.ParseInt(field, 10, 64)
			all, ok = append(all, n), ok && err == nil
		}
		return all
	}
	for _, row := range rows {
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
