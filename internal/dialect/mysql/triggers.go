package mysql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/dialect/internal/introspect"
	"github.com/freshsql/freshsql/internal/dialect/internal/triggerlog"
	"github.com/freshsql/freshsql/parser"
)

// The log has a row for each table and slot, and a table's total is the sum of
// its rows. A writer takes the first row of freshsql_slots that nobody has
// locked, and only then touches the log, by its whole key. So it waits for no
// row, and locks no gap in which another would insert.
//
// Row triggers miss TRUNCATE, but that gives the table a new id in InnoDB. The
// view reads those with its definer's rights, which readers then do not need.

var createLog = []string{
	"create table if not exists freshsql_slots (slot smallint primary key) engine = InnoDB",
	`insert ignore into freshsql_slots
with d (n) as (select 0 union select 1 union select 2 union select 3 union select 4 union select 5 union select 6 union select 7)
select a.n * 512 + b.n * 64 + c.n * 8 + e.n from d a, d b, d c, d e`,
	`create table if not exists freshsql_log (
  id binary(16),
  slot smallint,
  writes bigint not null,
  written datetime(6) not null,
  primary key (id, slot)
) engine = InnoDB`,
}

// A serverFlavour holds what MariaDB and MySQL spell differently.
type serverFlavour struct {
	// innodbTables lists InnoDB's tables, and innodbName spells a name as it does.
	innodbTables, innodbName string
	// snapshots is set where a row that changed after the writer's snapshot can abort it.
	snapshots bool
}

func (m *signals) flavour(ctx context.Context, c dialect.Conn) (serverFlavour, error) {
	if maria, err := m.isMariaDB(ctx, c); !maria {
		return serverFlavour{innodbTables: "innodb_tables", innodbName: "%s"}, err
	}
	rows, err := c.Query(ctx, "show variables like 'innodb_snapshot_isolation'")
	return serverFlavour{"innodb_sys_tables", "convert(cast(convert(%s using filename) as binary) using utf8)", len(rows) > 0}, err
}

// triggerFacts is the part of the facts that needs no PROCESS privilege.
var triggerFacts = selectFact("format", "'"+dialect.Format+"'", "database()", "''") + `
union all ` + selectFact("trigger", "event_object_table", "trigger_name", "unix_timestamp(created)") + `
  from information_schema.triggers where event_object_schema = database()
union all ` + selectFact("procedure", "unix_timestamp(created)", "''", "''") + `
  from information_schema.routines where routine_schema = database() and routine_name = 'freshsql_count'`

// facts is a query whose rows installation.note takes in.
func (f serverFlavour) facts() string {
	prefix := "concat(" + fmt.Sprintf(f.innodbName, "database()") + ", '/')"
	return triggerFacts + `
union all ` + selectFact("table", "table_name", fmt.Sprintf(f.innodbName, "table_name"), "unix_timestamp(create_time)") + `
  from information_schema.tables where table_schema = database() and table_type = 'BASE TABLE' and engine = 'InnoDB'
union all ` + selectFact("key", "table_name", "unique_constraint_schema", "referenced_table_name") + `
  from information_schema.referential_constraints where constraint_schema = database()
  and not (update_rule in ('RESTRICT', 'NO ACTION') and delete_rule in ('RESTRICT', 'NO ACTION'))
union all ` + selectFact("innodb", "substring_index(name, '/', -1)", "table_id", "''") + `
  from information_schema.` + f.innodbTables + ` where instr(cast(name as binary), cast(` + prefix + ` as binary)) = 1`
}

// selectFact casts every value, since a union refuses mixed collations.
func selectFact(kind, a, b, c string) string {
	return fmt.Sprintf("select '%s' kind, convert(%s using utf8mb4) a, convert(%s using utf8mb4) b, convert(%s using utf8mb4) c", kind, a, b, c)
}

func (f serverFlavour) view() string {
	return "create or replace sql security definer view freshsql_state as\n" + f.facts() + "\nunion all " +
		selectFact("log", "id", "slot", "concat(writes, ' ', written)") + " from freshsql_log"
}

// procedure holds all that touches the log. If each trigger did, LOCK TABLES would
// open the log three times, and MariaDB then refuses writes with error 1442.
func (f serverFlavour) procedure() string {
	count := "insert into freshsql_log values (written_id, free, 1, utc_timestamp(6))\n" +
		"    on duplicate key update writes = writes + 1, written = utc_timestamp(6)"
	if f.snapshots {
		// InnoDB keeps the setting until its next statement, so one must follow
		// to give the writer's own back to the rows that are still to come.
		// It must skip locked rows too: a trigger opens a table in one mode only.
		count = "set statement innodb_snapshot_isolation = 0 for " + count +
			";\n  select slot into free from freshsql_slots where slot = free for update skip locked"
	}
	return `create procedure if not exists freshsql_count(written_id binary(16)) modifies sql data counting: begin
  declare free smallint default 0;
  select slot into free from freshsql_slots order by slot limit 1 for update skip locked;
  ` + count + ";" + dialect.CompoundEnd
}

// countingTrigger lets a write pass if the procedure is gone, as after restoring a
// dump, which leaves routines out by default. No table is covered then.
func countingTrigger(id, event, table string) string {
	return fmt.Sprintf(`create trigger if not exists %s after %s on %s for each row counting: begin
  declare continue handler for 1305 begin end;
  %s;`+dialect.CompoundEnd, triggerlog.Name(id, event), event, table, callCount(id))
}

func callCount(id string) string { return "call freshsql_count('" + id + "')" }

// An installation is the state of the connection's current database.
type installation struct {
	format, database string
	// procedure is when that was made, or "" if it is missing.
	procedure string
	sets      triggerlog.Sets
	// files holds InnoDB's name for each of its tables, and ids their ids by that name.
	files map[string]string
	ids   map[string][]string
	// created holds when each table and its triggers were made or renamed.
	created map[string][]string
	// counts and slots hold the log's rows by id.
	counts, slots map[string][]string
	// parents holds the tables that cascade into each.
	parents map[catalog.Name][]catalog.Name
}

func newInstallation(facts [][]string) (*installation, error) {
	s := &installation{format: "unknown", sets: triggerlog.Sets{}, files: map[string]string{}, ids: map[string][]string{},
		created: map[string][]string{}, counts: map[string][]string{}, slots: map[string][]string{},
		parents: map[catalog.Name][]catalog.Name{}}
	if at := slices.IndexFunc(facts, func(fact []string) bool { return fact[0] == "format" }); at >= 0 {
		s.format, s.database = facts[at][1], facts[at][2]
	}
	if err := dialect.CheckLogFormat(s.format); err != nil {
		return nil, err
	}
	for _, fact := range facts {
		s.note(fact[0], fact[1], fact[2], fact[3])
	}
	return s, nil
}

func (s *installation) note(kind, key, a, b string) {
	switch kind {
	case "trigger":
		s.sets.Note(key, a)
		s.created[key] = append(s.created[key], a+" "+b)
	case "procedure":
		s.procedure = key
	case "table":
		s.files[key] = a
		s.created[key] = append(s.created[key], b)
	case "key":
		s.parents[s.name(key)] = append(s.parents[s.name(key)], catalog.Name{Schema: a, Name: b})
	case "innodb":
		for _, partition := range []string{"#P#", "#p#"} {
			key, _, _ = strings.Cut(key, partition)
		}
		s.ids[key] = append(s.ids[key], a)
	case "log":
		s.counts[key], s.slots[key] = append(s.counts[key], a+" "+b), append(s.slots[key], a)
	}
}

func (s *installation) name(table string) catalog.Name {
	return catalog.Name{Schema: s.database, Name: table}
}

// problem says why triggers on a table would not do.
func (s *installation) problem(table catalog.Name) string {
	switch {
	case table.Schema != s.database:
		return "is not in the connection's database"
	case len(s.ids[s.files[table.Name]]) == 0:
		return "is not an ordinary InnoDB table"
	case table.Name == "freshsql_log" || table.Name == "freshsql_slots":
		return "is part of the triggers' log"
	}
	return ""
}

const stateQuery = "select * from freshsql_state"

func (m *signals) ReadTriggers(ctx context.Context, c dialect.Conn) (dialect.TriggerLog, error) {
	facts, err := m.Query(ctx, c, stateQuery)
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
	if s.procedure == "" {
		return dialect.TriggerLog{}, dialect.ErrNoTriggers
	}
	own := map[catalog.Name]string{}
	for table, set := range s.sets {
		if set.Complete() && s.problem(s.name(table)) == "" {
			own[s.name(table)] = dialect.Digest(slices.Concat(s.counts[set.ID], s.ids[s.files[table]], s.created[table], []string{s.procedure}))
		}
	}
	tokens := make(map[catalog.Name]string, len(own))
	for table := range own {
		if token, covered := triggerlog.JointToken(own, introspect.Reachable(s.parents, table)); covered {
			tokens[table] = token
		}
	}
	return dialect.TriggerLog{Tokens: tokens}, nil
}

// readInstallation reads the view if it is there and works, and else the query given instead.
func readInstallation(ctx context.Context, c dialect.Conn, instead string) (s *installation, installed bool, err error) {
	facts, err := c.Query(ctx, stateQuery)
	if installed = err == nil; !installed {
		if facts, err = c.Query(ctx, instead); err != nil {
			return nil, false, err
		}
	}
	if s, err = newInstallation(facts); err == nil && s.database == "" {
		err = errors.New("the DSN names no database")
	}
	return s, installed, err
}

// sweep deletes the log's rows for tables that were dropped or lost their
// triggers. It gives whole keys, since a scan would wait for other writers.
func (s *installation) sweep(ch *dialect.Change) {
	var step []string
	for id, slots := range s.slots {
		if len(ch.Steps) == 0 || s.sets.Uses(id) || !triggerlog.IsID(id) {
			continue
		}
		for _, slot := range slots {
			step = append(step, fmt.Sprintf("delete from freshsql_log where id = '%s' and slot = %s", id, slot))
		}
	}
	slices.Sort(step)
	ch.Add(step...)
}

func (*signals) Tables(ctx context.Context, c dialect.Conn) ([][]string, error) {
	return c.Query(ctx, `select table_schema, table_name from information_schema.tables where table_schema = database()
		and table_type not in ('VIEW', 'SEQUENCE', 'TEMPORARY') and table_name not in ('freshsql_log', 'freshsql_slots') order by 2`)
}

func (m *signals) PlanInstall(ctx context.Context, c dialect.Conn, tables []catalog.Name) (ch dialect.Change, err error) {
	flavour, err := m.flavour(ctx, c)
	if err != nil {
		return ch, err
	}
	s, installed, err := readInstallation(ctx, c, flavour.facts())
	if err != nil {
		return ch, err
	}
	if !installed || s.procedure == "" {
		ch.Add(slices.Concat(createLog, []string{flavour.procedure(), flavour.view()})...)
	}
	for _, name := range tables {
		sources := introspect.Reachable(s.parents, name)
		if at := slices.IndexFunc(sources, func(source catalog.Name) bool { return s.problem(source) != "" }); at >= 0 {
			ch.Skip(name, triggerlog.SkipReason(name, sources[at], s.problem(sources[at])))
			continue
		}
		for _, source := range sources {
			id, missing := s.sets.Fill(source.Name)
			var step []string
			for _, event := range missing {
				step = append(step, countingTrigger(id, event, parser.Backquote(source.Name)))
			}
			if len(step) > 0 {
				// This counts the writes that were missed until now. It also stops an
				// installer who may not call the procedure, and whose triggers would fail.
				ch.Add(slices.Insert(step, 0, callCount(id))...)
			}
		}
	}
	s.sweep(&ch)
	return ch, nil
}

func (*signals) PlanUninstall(ctx context.Context, c dialect.Conn, tables []catalog.Name) (ch dialect.Change, err error) {
	s, _, err := readInstallation(ctx, c, triggerFacts)
	if err != nil {
		return ch, err
	}
	if len(tables) == 0 {
		s.sets.Drop(&ch)
		log, err := c.Query(ctx, `select 1 from information_schema.tables where table_schema = database()
			and table_name in ('freshsql_state', 'freshsql_log', 'freshsql_slots')`)
		if len(log) > 0 || s.procedure != "" {
			ch.Add("drop view if exists freshsql_state", "drop procedure if exists freshsql_count", "drop table if exists freshsql_log, freshsql_slots")
		}
		return ch, err
	}
	for _, table := range tables {
		if table.Schema == s.database {
			s.sets.Drop(&ch, table.Name)
		}
	}
	s.sweep(&ch)
	return ch, nil
}
