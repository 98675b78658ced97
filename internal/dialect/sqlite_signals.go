package dialect

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/parser"
)

type sqliteSignals struct{}

func (sqliteSignals) ask(ctx context.Context, c Conn, text string) ([][]string, error) {
	return queryWithin(ctx, c, sqliteImpatient, text)
}

func (sqliteSignals) stored(part parser.Part) string { return part.Text }

// quote uses backticks, since an unknown name in double quotes is taken for a string.
func (sqliteSignals) quote(part parser.Part) string { return parser.Backquote(part.Text) }

// columns gives no types, since SQLite enforces no width.
func (q sqliteSignals) columns(ctx context.Context, c Conn, table string) ([][]string, error) {
	parts, err := parser.SplitName(table)
	if err != nil {
		return nil, err
	}
	name := nameOfParts(parts, q.stored)
	return queryWithin(ctx, c, sqliteImpatient, "select name, '' from pragma_table_info(?, ?)", name.Name, cmp.Or(name.Schema, "main"))
}

func (sqliteSignals) exact(column string) string { return "coalesce(cast(" + column + " as text), '')" }

// checksum adds milliseconds. Modulo a large prime, they cannot overflow.
func (sqliteSignals) checksum(t eventTable) string {
	return "sum(cast(julianday(" + t.instant + ") * 86400000 as integer) % 2147483647)"
}

func (sqliteSignals) bind(values ...string) (sql, args []string) {
	return slices.Repeat([]string{"?"}, len(values)), values
}

func (sqliteSignals) now() string      { return "strftime('%Y-%m-%d %H:%M:%f', 'now')" }
func (sqliteSignals) timeType() string { return "timestamp" }

func (sqliteSignals) patiently(ctx context.Context, c Conn, f func() error) error {
	old, err := c.Value(ctx, "pragma busy_timeout")
	if err != nil {
		return err
	}
	return between(ctx, c, "pragma busy_timeout = 30000", "pragma busy_timeout = "+old, f)
}

func (sqliteSignals) begin() string { return "begin immediate" }

const sqliteRelationByName = ` from main.sqlite_master
	where type in ('table', 'view') and lower(?) in ('', 'main') and name = ? collate nocase`

func (sqliteSignals) find(ctx context.Context, c Conn, name catalog.Name) ([][]string, error) {
	return c.Query(ctx, "select 'main', name"+sqliteRelationByName, name.Schema, name.Name)
}

func (sqliteSignals) definition(ctx context.Context, c Conn, name catalog.Name) ([][]string, error) {
	return c.Query(ctx, "select sql"+sqliteRelationByName, name.Schema, name.Name)
}

func (sqliteSignals) createTable(table, columns string) string {
	return createConstrained(table, columns)
}

func (sqliteSignals) newest(table, match, time string) string {
	return fmt.Sprintf("where rowid = (select rowid from %s where %s order by %s desc, rowid desc limit 1)", table, match, time)
}

func (sqliteSignals) reclaim(context.Context, Conn, string) error { return nil }

// SQLite has one writer at a time, so the log has one row for each table. A
// write puts a random number there: unlike a count, that cannot repeat itself
// after a backup is restored.
//
// The triggers run before the write, since RAISE(IGNORE) in one of the user's
// would cancel those that run after it, and keep the row. REPLACE fires no
// delete trigger, but it does fire the insert or update.
var sqliteLog = []string{
	"create table if not exists main.freshsql_log (id text primary key, mark integer not null) without rowid",
	"insert or ignore into main.freshsql_log values ('format', " + signalFormat + ")",
}

// The schema's version is part of every token: tables can be swapped and
// swapped back, and DROP TABLE cascades into others.
const (
	sqliteTriggerFacts = `select 'trigger', tbl_name, name from main.sqlite_master where type = 'trigger'`
	sqliteState        = sqliteTriggerFacts + ` union all select 'log', id, mark from main.freshsql_log
		union all select 'log', 'schema', schema_version from pragma_schema_version`
)

// A sqliteSurvey has the triggers, and the log's marks by id.
type sqliteSurvey struct {
	sets  triggerSets
	marks map[string]string
}

func newSQLiteSurvey(facts [][]string) (sqliteSurvey, error) {
	s := sqliteSurvey{triggerSets{}, map[string]string{}}
	for _, fact := range facts {
		if fact[0] == "trigger" {
			s.sets.note(fact[1], fact[2])
		} else {
			s.marks[fact[1]] = fact[2]
		}
	}
	return s, checkLogFormat(cmp.Or(s.marks["format"], signalFormat))
}

func isSQLiteMissingTable(err error) bool {
	return err != nil && strings.Contains(err.Error(), "no such table")
}

func (q sqliteSignals) readTriggers(ctx context.Context, c Conn) (TriggerLog, error) {
	facts, err := q.ask(ctx, c, sqliteState)
	if isSQLiteMissingTable(err) {
		return TriggerLog{}, ErrNoTriggers
	}
	if err != nil {
		return TriggerLog{}, err
	}
	s, err := newSQLiteSurvey(facts)
	if err != nil {
		return TriggerLog{}, err
	}
	tokens := make(map[catalog.Name]string, len(s.sets))
	for table, set := range s.sets {
		if mark := s.marks[set.id]; set.complete() && mark != "" {
			tokens[catalog.Name{Schema: "main", Name: table}] = s.marks["schema"] + " " + mark
		}
	}
	return TriggerLog{Tokens: tokens}, nil
}

func surveySQLite(ctx context.Context, c Conn) (sqliteSurvey, error) {
	facts, err := c.Query(ctx, sqliteState)
	if isSQLiteMissingTable(err) {
		facts, err = c.Query(ctx, sqliteTriggerFacts)
	}
	if err != nil {
		return sqliteSurvey{}, err
	}
	return newSQLiteSurvey(facts)
}

// sweepSQLite deletes the log's rows for tables that were dropped or lost their triggers.
func sweepSQLite(ch *Change) {
	if len(ch.Steps) > 0 {
		ch.add(`delete from main.freshsql_log where id <> 'format'
  and id not in (select substr(name, 10, 16) from main.sqlite_master where type = 'trigger')`)
	}
}

func (sqliteSignals) planInstall(ctx context.Context, c Conn, tables []catalog.Name) (ch Change, err error) {
	s, err := surveySQLite(ctx, c)
	if err != nil {
		return ch, err
	}
	if s.marks["format"] == "" {
		ch.add(sqliteLog...)
	}
	for _, table := range tables {
		ordinary, err := c.Query(ctx, `select 1 from main.sqlite_master where type = 'table' and rootpage > 0
			and name = ? and name <> 'freshsql_log' and substr(name, 1, 7) <> 'sqlite_'`, table.Name)
		if err != nil {
			return ch, err
		}
		if len(ordinary) == 0 {
			ch.skip(table, "it is not an ordinary table")
			continue
		}
		id, missing := s.sets.complete(table.Name)
		var step []string
		if s.marks[id] == "" || len(missing) > 0 {
			step = append(step, "insert or replace into main.freshsql_log values ('"+id+"', random())")
		}
		for _, event := range missing {
			step = append(step, fmt.Sprintf("create trigger if not exists main.%s before %s on %s begin\n"+
				"  update freshsql_log set mark = random() where id = '%s';\nend",
				rowTriggerName(id, event), event, parser.Backquote(table.Name), id))
		}
		ch.add(step...)
	}
	sweepSQLite(&ch)
	return ch, nil
}

func (sqliteSignals) planUninstall(ctx context.Context, c Conn, tables []catalog.Name) (ch Change, err error) {
	s, err := surveySQLite(ctx, c)
	if err != nil {
		return ch, err
	}
	if len(tables) == 0 {
		s.sets.drop(&ch)
		log, err := c.Query(ctx, "select 1"+sqliteRelationByName, "", "freshsql_log")
		if len(log) > 0 {
			ch.add("drop table if exists main.freshsql_log")
		}
		return ch, err
	}
	for _, table := range tables {
		s.sets.drop(&ch, table.Name)
	}
	if s.marks["format"] != "" {
		sweepSQLite(&ch)
	}
	return ch, nil
}
