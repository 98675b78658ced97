package sqlite

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/dialect/internal/triggerlog"
	"github.com/freshsql/freshsql/parser"
)

// SQLite has one writer at a time, so the log has one row for each table. A
// write puts a random number there: unlike a count, that cannot repeat itself
// after a backup is restored.
//
// The triggers run before the write, since RAISE(IGNORE) in one of the user's
// would cancel those that run after it, and keep the row. REPLACE fires no
// delete trigger, but it does fire the insert or update.
var createLog = []string{
	"create table if not exists main.freshsql_log (id text primary key, mark integer not null) without rowid",
	"insert or ignore into main.freshsql_log values ('format', " + dialect.Format + ")",
}

// The schema's version is part of every token: tables can be swapped and
// swapped back, and DROP TABLE cascades into others.
const (
	triggerFacts = `select 'trigger', tbl_name, name from main.sqlite_master where type = 'trigger'`
	stateQuery   = triggerFacts + ` union all select 'log', id, mark from main.freshsql_log
		union all select 'log', 'schema', schema_version from pragma_schema_version`
)

// An installation has the triggers, and the log's marks by id.
type installation struct {
	sets  triggerlog.Sets
	marks map[string]string
}

func newInstallation(facts [][]string) (installation, error) {
	s := installation{triggerlog.Sets{}, map[string]string{}}
	for _, fact := range facts {
		if fact[0] == "trigger" {
			s.sets.Note(fact[1], fact[2])
		} else {
			s.marks[fact[1]] = fact[2]
		}
	}
	return s, dialect.CheckLogFormat(cmp.Or(s.marks["format"], dialect.Format))
}

func isMissingTable(err error) bool {
	return err != nil && strings.Contains(err.Error(), "no such table")
}

func (q signals) ReadTriggers(ctx context.Context, c dialect.Conn) (dialect.TriggerLog, error) {
	facts, err := q.Query(ctx, c, stateQuery)
	if isMissingTable(err) {
		return dialect.TriggerLog{}, dialect.ErrNoTriggers
	}
	if err != nil {
		return dialect.TriggerLog{}, err
	}
	s, err := newInstallation(facts)
	if err != nil {
		return dialect.TriggerLog{}, err
	}
	tokens := make(map[catalog.Name]string, len(s.sets))
	for table, set := range s.sets {
		if mark := s.marks[set.ID]; set.Complete() && mark != "" {
			tokens[catalog.Name{Schema: "main", Name: table}] = s.marks["schema"] + " " + mark
		}
	}
	return dialect.TriggerLog{Tokens: tokens}, nil
}

func readInstallation(ctx context.Context, c dialect.Conn) (installation, error) {
	facts, err := c.Query(ctx, stateQuery)
	if isMissingTable(err) {
		facts, err = c.Query(ctx, triggerFacts)
	}
	if err != nil {
		return installation{}, err
	}
	return newInstallation(facts)
}

// sweep deletes the log's rows for tables that were dropped or lost their triggers.
func sweep(ch *dialect.Change) {
	if len(ch.Steps) > 0 {
		ch.Add(`delete from main.freshsql_log where id <> 'format'
  and id not in (select substr(name, 10, 16) from main.sqlite_master where type = 'trigger')`)
	}
}

// Tables leaves out the tables that a virtual table keeps its data in. Those are named
// after it, in quotes.
func (signals) Tables(ctx context.Context, c dialect.Conn) ([][]string, error) {
	return c.Query(ctx, `select 'main', name from main.sqlite_master t
		where type = 'table' and name <> 'freshsql_log' and substr(name, 1, 7) <> 'sqlite_'
		and (rootpage = 0 or not exists (select 1 from main.sqlite_master v where v.type = 'table' and v.rootpage = 0
			and substr(t.name, 1, length(v.name) + 1) = v.name || '_'
			and substr(t.sql, 14, 1) in ('''', '"'))) order by 2`)
}

func (signals) PlanInstall(ctx context.Context, c dialect.Conn, tables []catalog.Name) (ch dialect.Change, err error) {
	s, err := readInstallation(ctx, c)
	if err != nil {
		return ch, err
	}
	if s.marks["format"] == "" {
		ch.Add(createLog...)
	}
	for _, table := range tables {
		ordinary, err := c.Query(ctx, `select 1 from main.sqlite_master where type = 'table' and rootpage > 0
			and name = ? and name <> 'freshsql_log' and substr(name, 1, 7) <> 'sqlite_'`, table.Name)
		if err != nil {
			return ch, err
		}
		if len(ordinary) == 0 {
			ch.Skip(table, "it is not an ordinary table")
			continue
		}
		id, missing := s.sets.Fill(table.Name)
		var step []string
		if s.marks[id] == "" || len(missing) > 0 {
			step = append(step, "insert or replace into main.freshsql_log values ('"+id+"', random())")
		}
		for _, event := range missing {
			step = append(step, fmt.Sprintf("create trigger if not exists main.%s before %s on %s begin\n"+
				"  update freshsql_log set mark = random() where id = '%s';\nend",
				triggerlog.Name(id, event), event, parser.Backquote(table.Name), id))
		}
		ch.Add(step...)
	}
	sweep(&ch)
	return ch, nil
}

func (signals) PlanUninstall(ctx context.Context, c dialect.Conn, tables []catalog.Name) (ch dialect.Change, err error) {
	s, err := readInstallation(ctx, c)
	if err != nil {
		return ch, err
	}
	if len(tables) == 0 {
		s.sets.Drop(&ch, "")
		log, err := c.Query(ctx, "select 1"+relationByName, "", "freshsql_log")
		if len(log) > 0 {
			ch.Add("drop table if exists main.freshsql_log")
		}
		return ch, err
	}
	for _, table := range tables {
		s.sets.Drop(&ch, "", table.Name)
	}
	if s.marks["format"] != "" {
		sweep(&ch)
	}
	return ch, nil
}
