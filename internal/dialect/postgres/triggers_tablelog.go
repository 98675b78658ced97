package postgres

import (
	"context"
	"strings"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/dialect/internal/triggerlog"
)

// Format 1 says only which tables were written. PostgreSQL 12 still gets it.
//
// The log has a row for each table and slot, and a table's total is the sum of
// its rows. A writer takes the first slot whose advisory lock is free, so it
// never waits, and there are only as many rows as there were writers at once.
//
// The upsert reads no row through a snapshot, so it makes no serializable
// conflict. It does fail on a row that changed after a repeatable-read snapshot
// was taken; the writer then goes on to the next slot.
//
// The schema is not named freshsql: it would be on the search path of a role of that name.
var createTableLog = []string{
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

func (p signals) ReadTriggers(ctx context.Context, c dialect.Conn) (dialect.TriggerLog, error) {
	rows, err := c.Query(ctx, triggerQuery)
	if err == nil && len(rows) == 1 && len(rows[0]) > 2 && rows[0][2] == "serializable" {
		rows, err = p.Query(ctx, c, triggerQuery)
	}
	if err != nil {
		return dialect.TriggerLog{}, orNoTriggers(err)
	}
	if byRow, err := namesRows(rows); byRow || err != nil {
		return dialect.TriggerLog{NamesRows: byRow}, err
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

// orNoTriggers returns ErrNoTriggers in place of an error for a missing schema or function.
func orNoTriggers(err error) error {
	if state := dialect.SQLState(err); state == "3F000" || state == "42883" {
		return dialect.ErrNoTriggers
	}
	return err
}

// namesRows reports whether the answer to stateQuery is of format 2. It refuses an unknown one.
func namesRows(state [][]string) (bool, error) {
	switch {
	case len(state) == 0 || len(state[0]) < 2:
		return false, dialect.CheckLogFormat("unknown")
	case state[0][1] == rowLogFormat:
		return true, nil
	}
	return false, dialect.CheckLogFormat(state[0][1])
}
