package postgres

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/dialect/internal/introspect"
	"github.com/freshsql/freshsql/internal/dialect/internal/triggerlog"
)

// An inheritance holds the edges of partitioning and inheritance, by OID.
type inheritance struct{ parents, children map[string][]string }

func newInheritance() inheritance {
	return inheritance{map[string][]string{}, map[string][]string{}}
}

// sources lists the tables that a statement can name to change what the table
// shows. Only the named table's statement trigger fires.
func (f inheritance) sources(oid string) []string {
	return introspect.Reachable(f.parents, introspect.Reachable(f.children, oid)...)
}

// A table that logs rows has one trigger for each of these, and freshsql_count for
// TRUNCATE. Any other has freshsql_count for all four.
var rowTriggers = []struct{ event, tables string }{
	{"insert", "new table as " + newRows},
	{"update", "old table as " + oldRows + " new table as " + newRows},
	{"delete", "old table as " + oldRows},
}

type triggerTable struct {
	name catalog.Name
	// problem is why a trigger here would not do.
	problem string
	// present is set if it has any of our triggers. If together they fire once on every
	// write, function is the one that logs its updates.
	present  bool
	function string
	// owned is set if the role may change its triggers, and tracks if it can have transition tables.
	owned, tracks bool
}

// An installation is all that installing and uninstalling need to know.
type installation struct {
	inheritance
	tables map[string]triggerTable
	oids   map[catalog.Name]string
	// triggered lists the tables that have a trigger, by OID.
	triggered []string
	// functions are those that log rows, and relations are the log's. Someone may have dropped those.
	functions, relations []string
	// owner is the log's, quoted, or "" if there is no log. With owned, the role can act as that one.
	owner string
	owned bool
	// namesRows is set if the log has format 2, and modern if the server could have that.
	namesRows, modern bool
	// lacksGuard is set if the role could make one.
	lacksGuard bool
}

func readInstallation(ctx context.Context, c dialect.Conn) (s installation, err error) {
	s = installation{inheritance: newInheritance(), tables: map[string]triggerTable{}, oids: map[catalog.Name]string{}}
	const ours = `from pg_catalog.pg_trigger t where t.tgrelid = c.oid
		and t.tgname in ('freshsql_count', 'freshsql_insert', 'freshsql_update', 'freshsql_delete')`
	rows, err := c.Query(ctx, `select c.oid::text, n.nspname, c.relname,
		case when c.relkind not in ('r', 'p') then 'is not an ordinary table'
			when n.nspname in ('pg_catalog', 'information_schema', 'freshsql_triggers') then 'is a system table'
			when c.relpersistence <> 'p' then 'is unlogged or temporary, so its rows can vanish without a write'
			when `+isSubscribed+` then 'is written by logical replication' end,
		exists (select `+ours+`),
		(select max((select proname::text from pg_catalog.pg_proc where oid = t.tgfoid)) `+ours+` and `+firesAlways+`
			having bit_or(t.tgtype) = 60 and sum(t.tgtype) = 60),
		pg_has_role(c.relowner, 'usage') and has_schema_privilege(n.oid, 'usage'), `+canTrack+`,
		(select string_agg(i.inhparent::text, ' ') from pg_catalog.pg_inherits i where i.inhrelid = c.oid) `+
		relationsByName+` order by 2, 3`)
	if err != nil {
		return s, err
	}
	for _, row := range rows {
		oid, name := row[0], introspect.NameAt(row, 1)
		s.oids[name] = oid
		s.tables[oid] = triggerTable{name, row[3], row[4] == "true", row[5], row[6] == "true", row[7] == "true"}
		if s.tables[oid].present {
			s.triggered = append(s.triggered, oid)
		}
		for parent := range strings.FieldsSeq(row[8]) {
			s.parents[oid], s.children[parent] = append(s.parents[oid], parent), append(s.children[parent], oid)
		}
	}
	return s, s.readLog(ctx, c)
}

func (s *installation) readLog(ctx context.Context, c dialect.Conn) error {
	const functions = `from pg_catalog.pg_proc p, pg_catalog.pg_namespace n where n.oid = p.pronamespace and n.nspname = 'freshsql_triggers'`
	row, err := c.Row(ctx, 6, `select current_setting('server_version_num')::int >= `+strconv.Itoa(rowLogVersion)+`, log.*,
		(select string_agg(p.proname, ' ' order by p.proname) `+functions+` and starts_with(p.proname, '`+rowFunctionPrefix+`')),
		(select string_agg(c.relname, ' ') from pg_catalog.pg_class c, pg_catalog.pg_namespace n
			where n.oid = c.relnamespace and n.nspname = 'freshsql_triggers'),
		`+lacksGuard+`
		from (select) one left join (select p.proowner::regrole::text, pg_has_role(p.proowner, 'usage') and has_schema_privilege(n.oid, 'create') `+
		functions+` and p.proname = 'freshsql_count') log on true`)
	if err != nil {
		return err
	}
	s.modern, s.owner, s.owned, s.functions = row[0] == "true", row[1], row[2] == "true", strings.Fields(row[3])
	if s.relations, s.lacksGuard = strings.Fields(row[4]), row[5] == "true"; s.owner == "" {
		return nil
	}
	state, err := c.Query(ctx, stateQuery)
	if err == nil {
		s.namesRows, err = namesRows(state)
	}
	return err
}

// sweep removes the log's rows for tables that were dropped or lost their triggers, and
// the functions that no trigger calls.
func (s *installation) sweep(ch *dialect.Change) {
	if !s.owned || len(ch.Steps) == 0 {
		return
	}
	log := "freshsql_log"
	if s.namesRows {
		log = "freshsql_changes"
	}
	ch.Add("delete from freshsql_triggers." + log + ` l where not exists
  (select from pg_catalog.pg_trigger t where t.tgrelid = l.relation and starts_with(t.tgname, '` + triggerlog.Prefix + `'))`)
	if s.functions != nil {
		ch.Add(dropUnusedFunctions)
	}
}

// dropUnusedFunctions looks when it runs, since another installer may have come in between.
const dropUnusedFunctions = `do $$
declare
  unused pg_catalog.regprocedure;
begin
  for unused in select oid from pg_catalog.pg_proc
    where pronamespace = pg_catalog.to_regnamespace('freshsql_triggers') and starts_with(proname, '` + rowFunctionPrefix + `')
    and oid not in (select tgfoid from pg_catalog.pg_trigger)
  loop
    execute 'drop function ' || unused;
  end loop;
end $$`

// Tables leaves out those that belong to an extension.
func (signals) Tables(ctx context.Context, c dialect.Conn) ([][]string, error) {
	return c.Query(ctx, `select n.nspname, c.relname `+relationsByName+` and c.relkind <> 'v' and c.relpersistence <> 't'
		and n.nspname not in ('pg_catalog', 'information_schema', 'freshsql_triggers')
		and c.oid not in (select objid from pg_catalog.pg_depend where classid = 'pg_catalog.pg_class'::regclass and deptype = 'e')
		order by 1, 2`)
}

// obstacle says why a table cannot have triggers.
func (t triggerTable) obstacle() string {
	if t.problem == "" && t.function == "" && !t.owned {
		return "belongs to another role"
	}
	return t.problem
}

// PlanInstall gives each table a step: to lock two at once could deadlock a writer.
func (signals) PlanInstall(ctx context.Context, c dialect.Conn, tables []catalog.Name) (ch dialect.Change, err error) {
	s, err := readInstallation(ctx, c)
	if err != nil {
		return ch, err
	}
	hasOld, hasNew := slices.Contains(s.relations, "freshsql_log"), slices.Contains(s.relations, "freshsql_readable")
	switch {
	case s.modern && (s.owner == "" || s.owned && (!s.namesRows || !hasNew)):
		ch.Add(createRowLog(s.owner, hasOld)...)
		s.namesRows = true
	case !s.namesRows && (s.owner == "" || !hasOld):
		ch.Add(createTableLog...)
	}
	if s.namesRows && s.lacksGuard {
		ch.Add(createGuard...)
	}
	var wanted []string
	for _, name := range tables {
		sources := s.sources(s.oids[name])
		if at := slices.IndexFunc(sources, func(oid string) bool { return s.tables[oid].obstacle() != "" }); at >= 0 {
			source := s.tables[sources[at]]
			ch.Skip(name, triggerlog.SkipReason(name, source.name, source.obstacle()))
		} else {
			wanted = append(wanted, sources...)
		}
	}
	// A table that can no longer have transition tables loses them, even if it is not covered.
	for _, oid := range s.triggered {
		if table := s.tables[oid]; !table.tracks && strings.HasPrefix(table.function, rowFunctionPrefix) {
			wanted = append(wanted, oid)
		}
	}
	// Only the log's owner can add functions. The tables of other roles are logged whole.
	var layouts map[string]rowLayout
	if wanted = introspect.Reachable(nil, wanted...); s.namesRows && (s.owner == "" || s.owned) {
		if layouts, err = readLayouts(ctx, c, wanted); err != nil {
			return ch, err
		}
	}
	for _, oid := range wanted {
		if table := s.tables[oid]; table.owned && (layouts != nil || table.function == "" || !table.tracks) {
			ch.Add(table.install(layouts[oid], s.owner)...)
		}
	}
	s.sweep(&ch)
	return ch, nil
}

// install returns what the table lacks. The drops come first, since they take the strongest lock.
func (t triggerTable) install(layout rowLayout, owner string) []string {
	const count = "freshsql_count"
	table, statements := quoteName(t.name), t.dropTriggers()
	create := func(name, events, referencing, call string) {
		statements = append(statements,
			"create trigger "+name+" after "+events+" on "+table+referencing+"\n  for each statement execute function freshsql_triggers."+call,
			"alter table "+table+" enable always trigger "+name)
	}
	if !t.tracks || layout.compared == nil {
		if t.function == count {
			return nil
		}
		create(count, "insert or update or delete or truncate", "", count+"()")
		return statements
	}
	function, definition := layout.function()
	if t.function == function {
		return nil
	}
	if statements = append(statements, definition); owner != "" {
		statements = append(statements, "alter function freshsql_triggers."+function+"() owner to "+owner)
	}
	for _, trigger := range rowTriggers {
		create(triggerlog.Prefix+trigger.event, trigger.event, " referencing "+trigger.tables, function+"("+layout.arguments()+")")
	}
	create(count, "truncate", "", count+"()")
	return statements
}

// dropTriggers drops all four, whichever there are by the time that it runs.
func (t triggerTable) dropTriggers() (statements []string) {
	for _, name := range []string{"count", "insert", "update", "delete"} {
		statements = append(statements, "drop trigger if exists "+triggerlog.Prefix+name+" on "+quoteName(t.name))
	}
	return statements
}

func (signals) PlanUninstall(ctx context.Context, c dialect.Conn, tables []catalog.Name) (ch dialect.Change, err error) {
	s, err := readInstallation(ctx, c)
	if err != nil {
		return ch, err
	}
	oids := s.triggered
	if len(tables) > 0 {
		oids = nil
		for _, name := range tables {
			oids = append(oids, s.oids[name])
		}
	}
	for _, oid := range introspect.Reachable(s.children, oids...) {
		if table := s.tables[oid]; table.present {
			ch.Add(table.dropTriggers()...)
		}
	}
	if len(tables) > 0 {
		s.sweep(&ch)
	} else if s.owner != "" {
		// Without CASCADE on anything that the user could have built on.
		ch.Add(dropGuard, dropUnusedFunctions, "drop function if exists "+strings.Join([]string{formatFunctions, tablesFunction, newsFunction, noteFunction}, ", "),
			"drop view if exists freshsql_triggers.freshsql_readable",
			"drop table if exists freshsql_triggers.freshsql_changes, freshsql_triggers.freshsql_log",
			"drop function if exists freshsql_triggers.freshsql_forward()", "drop schema if exists freshsql_triggers")
	}
	return ch, nil
}
