package postgres

import (
	"context"
	"slices"
	"strings"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/dialect/internal/introspect"
	"github.com/freshsql/freshsql/internal/dialect/internal/triggerlog"
)

// The log has a row for each table and slot, and a table's total is the sum of
// its rows. A writer takes the first slot whose advisory lock is free, so it
// never waits, and there are only as many rows as there were writers at once.
//
// The upsert reads no row through a snapshot, so it makes no serializable
// conflict. It does fail on a row that changed after a repeatable-read snapshot
// was taken; the writer then goes on to the next slot.
//
// The schema is not named freshsql: it would be on the search path of a role of that name.
var createLog = []string{
	"create schema if not exists freshsql_triggers",
	`create table if not exists freshsql_triggers.freshsql_log (
  relation oid,
  slot integer,
  writes bigint not null,
  xact bigint not null,
  began timestamptz not null,
  primary key (relation, slot)
) with (fillfactor = 20)`,
	`create or replace function freshsql_triggers.freshsql_count() returns trigger
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
  free integer := 0;
  detail text;
begin
  loop
    if pg_try_advisory_xact_lock(1718773107 + free, tg_relid::integer) then
      if current_setting('transaction_isolation') = 'read committed' then
        ` + countWrite + `
        return null;
      end if;
      begin
        ` + countWrite + `
        return null;
      exception when serialization_failure then
        -- A failure with a detail is the transaction's own, and no slot would help.
        get stacked diagnostics detail = pg_exception_detail;
        if detail <> '' then raise; end if;
      end;
    end if;
    free := free + 1;
  end loop;
end $$`,
	`create or replace function freshsql_triggers.freshsql_state()
returns table (id text, schema_name text, table_name text, token text, parents text, children text)
language plpgsql stable security definer rows 100
set search_path = pg_catalog, pg_temp set lock_timeout = 100 set jit = off as $$
begin
  return query select 'format', '` + dialect.Format + `', current_setting('transaction_isolation'), '', '', '';
  -- A serializable read of the log could abort a writer.
  if current_setting('transaction_isolation') = 'serializable' then return; end if;
  return query
  select c.oid::text, (select n.nspname::text from pg_namespace n where n.oid = c.relnamespace), c.relname::text,
    concat_ws(' ', t.oid, t.xmin, c.xmin, c.relfilenode,
      (select sum(l.writes) || ' ' || extract(epoch from max(l.began))
        from freshsql_triggers.freshsql_log l where l.relation = c.oid)),
    (select string_agg(i.inhparent::text, ' ') from pg_inherits i where i.inhrelid = c.oid),
    (select string_agg(i.inhrelid::text, ' ') from pg_inherits i where i.inhparent = c.oid)
  from pg_depend d
  join pg_trigger t on t.oid = d.objid
  join pg_class c on c.oid = t.tgrelid
  where d.refclassid = 'pg_proc'::regclass and d.refobjid = 'freshsql_triggers.freshsql_count'::regproc
    and d.classid = 'pg_trigger'::regclass and ` + triggerComplete + `
    and c.relpersistence = 'p' and not ` + isSubscribed + `;
end $$`,
	"grant usage on schema freshsql_triggers to public",
	"grant execute on function freshsql_triggers.freshsql_count(), freshsql_triggers.freshsql_state() to public",
}

const (
	countWrite = `insert into freshsql_triggers.freshsql_log as l values (tg_relid, free, 1, txid_current(), now())
        on conflict (relation, slot) do update set writes = l.writes + 1, xact = excluded.xact, began = excluded.began
        where l.xact <> excluded.xact or l.began <> excluded.began;`

	// triggerComplete holds for a trigger that fires after all four kinds of write, in any role.
	triggerComplete = `t.tgenabled = 'A' and t.tgtype = 60 and t.tgqual is null and t.tgattr = ''`
	// isSubscribed holds where logical replication writes, which fires no statement trigger.
	isSubscribed = `exists (select from pg_catalog.pg_subscription_rel s where s.srrelid = c.oid)`

	stateQuery = "select * from freshsql_triggers.freshsql_state()"

	// orphanRows picks the log's rows for tables that were dropped or lost their trigger.
	orphanRows = `from freshsql_triggers.freshsql_log l where not exists
  (select from pg_catalog.pg_trigger t where t.tgrelid = l.relation and t.tgname = 'freshsql_count')`
)

// triggerQuery adds two columns to the state. The first changes when the
// table gains or loses a parent, which rewrites its columns' rows, or when a detach
// begins. The second is set once it has had a child: the first child rewrites its
// row of pg_class, and later ones leave no trace on it.
//
// The condition runs first. It meets a lock on the log with a shorter timeout than
// the installed function has, and needs no right to the log.
var triggerQuery = qualify(`select s.*,
	(select @sum(xmin::@text::bigint) from (select xmin from @pg_attribute where attrelid = t.oid
		union all select xmin from @pg_inherits where inhrelid = t.oid) links),
	(select relhassubclass from @pg_class c where c.oid = t.oid)
from freshsql_triggers.freshsql_state() s (id), lateral (select case when id <> 'format' then id::@oid end) t (oid)
where (select case when @set_config('lock_timeout', '` + dialect.LockWaitMillis + `', true) is not null
	then coalesce(@pg_relation_size(@to_regclass('freshsql_triggers.freshsql_log')), 0) end) is not null`)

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

func (p signals) ReadTriggers(ctx context.Context, c dialect.Conn) (dialect.TriggerLog, error) {
	rows, err := c.Query(ctx, triggerQuery)
	if err == nil && len(rows) == 1 && len(rows[0]) > 2 && rows[0][2] == "serializable" {
		rows, err = p.Query(ctx, c, triggerQuery)
	}
	if state := dialect.SQLState(err); state == "3F000" || state == "42883" { // no such schema or function
		return dialect.TriggerLog{}, dialect.ErrNoTriggers
	}
	if err == nil {
		err = checkFormat(rows)
	}
	if err != nil {
		return dialect.TriggerLog{}, err
	}
	family, own := newInheritance(), map[string]string{}
	for _, row := range rows[1:] {
		own[row[0]], family.parents[row[0]], family.children[row[0]] = row[3]+" "+row[6], strings.Fields(row[4]), strings.Fields(row[5])
	}
	log := dialect.TriggerLog{Tokens: make(map[catalog.Name]string, len(own))}
	for _, row := range rows[1:] {
		if token, covered := triggerlog.JointToken(own, family.sources(row[0])); covered {
			log.Tokens[catalog.Name{Schema: row[1], Name: row[2]}] = token
			log.HasParents = log.HasParents || row[7] == "true"
		}
	}
	return log, nil
}

func checkFormat(state [][]string) error {
	if len(state) == 0 || len(state[0]) < 2 {
		return dialect.CheckLogFormat("unknown")
	}
	return dialect.CheckLogFormat(state[0][1])
}

type triggerTable struct {
	name catalog.Name
	// problem is why a trigger here would not do.
	problem string
	// present is set if it has the trigger, and complete if that fires on every write.
	present, complete bool
}

// An installation is all that installing and uninstalling need to know.
type installation struct {
	inheritance
	tables map[string]triggerTable
	oids   map[catalog.Name]string
	// triggered lists the tables that have the trigger, by OID.
	triggered []string
	// sweepable is set if the log exists and the role may delete from it.
	installed, sweepable bool
}

func readInstallation(ctx context.Context, c dialect.Conn) (s installation, err error) {
	s = installation{inheritance: newInheritance(), tables: map[string]triggerTable{}, oids: map[catalog.Name]string{}}
	rows, err := c.Query(ctx, `select c.oid::text, n.nspname, c.relname,
		case when c.relkind not in ('r', 'p') then 'is not an ordinary table'
			when n.nspname in ('pg_catalog', 'information_schema', 'freshsql_triggers') then 'is a system table'
			when c.relpersistence <> 'p' then 'is unlogged or temporary, so its rows can vanish without a write'
			when `+isSubscribed+` then 'is written by logical replication' end,
		(select `+triggerComplete+` from pg_catalog.pg_trigger t where t.tgrelid = c.oid and t.tgname = 'freshsql_count'),
		(select string_agg(i.inhparent::text, ' ') from pg_catalog.pg_inherits i where i.inhrelid = c.oid) `+
		relationsByName+` order by 2, 3`)
	if err != nil {
		return s, err
	}
	for _, row := range rows {
		oid, name := row[0], catalog.Name{Schema: row[1], Name: row[2]}
		s.oids[name], s.tables[oid] = oid, triggerTable{name, row[3], row[4] != "", row[4] == "true"}
		if s.tables[oid].present {
			s.triggered = append(s.triggered, oid)
		}
		for parent := range strings.FieldsSeq(row[5]) {
			s.parents[oid], s.children[parent] = append(s.parents[oid], parent), append(s.children[parent], oid)
		}
	}
	return s, s.readLog(ctx, c)
}

func (s *installation) readLog(ctx context.Context, c dialect.Conn) error {
	rights, err := c.Query(ctx, `select has_table_privilege(l.oid, 'delete') and has_table_privilege(l.oid, 'select')
		from pg_catalog.pg_class l
		join pg_catalog.pg_namespace n on n.oid = l.relnamespace
		join pg_catalog.pg_proc p on p.pronamespace = n.oid and p.proname = 'freshsql_state'
		where n.nspname = 'freshsql_triggers' and l.relname = 'freshsql_log'`)
	if err != nil || len(rights) == 0 {
		return err
	}
	s.installed, s.sweepable = true, rights[0][0] == "true"
	state, err := c.Query(ctx, stateQuery)
	if err != nil {
		return err
	}
	return checkFormat(state)
}

func (s *installation) sweep(ch *dialect.Change) {
	if s.sweepable && len(ch.Steps) > 0 {
		ch.Add("delete " + orphanRows)
	}
}

// PlanInstall gives each table a step: to lock two at once could deadlock a writer.
func (signals) PlanInstall(ctx context.Context, c dialect.Conn, tables []catalog.Name) (ch dialect.Change, err error) {
	s, err := readInstallation(ctx, c)
	if err != nil {
		return ch, err
	}
	if !s.installed {
		ch.Add(createLog...)
	}
	for _, name := range tables {
		sources := s.sources(s.oids[name])
		if at := slices.IndexFunc(sources, func(oid string) bool { return s.tables[oid].problem != "" }); at >= 0 {
			source := s.tables[sources[at]]
			ch.Skip(name, triggerlog.SkipReason(name, source.name, source.problem))
			continue
		}
		for _, oid := range sources {
			if table := s.tables[oid]; !table.complete {
				quoted := quoteName(table.name)
				ch.Add("drop trigger if exists freshsql_count on "+quoted,
					"create trigger freshsql_count after insert or update or delete or truncate on "+quoted+
						"\n  for each statement execute function freshsql_triggers.freshsql_count()",
					"alter table "+quoted+" enable always trigger freshsql_count")
				s.tables[oid] = triggerTable{complete: true}
			}
		}
	}
	s.sweep(&ch)
	return ch, nil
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
			ch.Add("drop trigger if exists freshsql_count on " + quoteName(table.name))
		}
	}
	if len(tables) > 0 {
		s.sweep(&ch)
	} else if s.installed {
		// Without CASCADE, so that nothing of the user's goes with it.
		ch.Add("drop function if exists freshsql_triggers.freshsql_state(), freshsql_triggers.freshsql_count()",
			"drop table if exists freshsql_triggers.freshsql_log", "drop schema if exists freshsql_triggers")
	}
	return ch, nil
}
