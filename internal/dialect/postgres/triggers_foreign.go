package postgres

// A write through a parent fails if its triggers have transition tables and it reaches a
// foreign table. So a table logs rows only if it cannot gain a foreign heir unnoticed.
// The guard is an event trigger that takes those triggers off the new parent. Only a superuser
// can make, restore or own one, so it is left out unless there is a wrapper, of which the same is true.
const (
	guardFunction = "freshsql_triggers.freshsql_guard()"

	hasGuard    = `exists (select from pg_catalog.pg_event_trigger where evtname = 'freshsql_guard' and evtenabled = 'A')`
	isSuperuser = `(select rolsuper from pg_catalog.pg_roles where rolname = current_user)`
	lacksGuard  = isSuperuser + ` and exists (select from pg_catalog.pg_foreign_data_wrapper) and not ` + hasGuard

	// canTrack holds if the table c may have transition tables. A unique index keeps foreign
	// partitions out. Citus and TimescaleDB restrict them on the tables that they manage.
	canTrack = `case c.relkind
	when 'p' then exists (select from pg_catalog.pg_index where indrelid = c.oid and indisunique)
	else not exists (select from pg_catalog.pg_inherits where inhparent = c.oid) and (` + hasGuard + ` or ` + isSuperuser + `
		or not exists (select from pg_catalog.pg_foreign_server s where has_server_privilege(c.relowner, s.oid, 'usage')
			union all select from pg_catalog.pg_foreign_data_wrapper w where has_foreign_data_wrapper_privilege(c.relowner, w.oid, 'usage'))) end
	and not exists (select from pg_catalog.pg_extension where extname in ('citus', 'timescaledb'))`
)

// createGuard drops the function first: the log's owner may have made one of that name, and would keep it.
var createGuard = []string{
	dropGuard,
	`create function ` + guardFunction + ` returns event_trigger
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
  parent regclass;
begin
  for parent in with recursive above (id) as (
      select ftrelid from pg_foreign_table
      union select inhparent from pg_inherits, above where inhrelid = id)
    select distinct t.tgrelid from above, pg_trigger t, pg_proc p
    where t.tgrelid = id and p.oid = t.tgfoid and p.pronamespace = to_regnamespace('freshsql_triggers')
      and starts_with(p.proname, '` + rowFunctionPrefix + `') and t.tgname in ('freshsql_insert', 'freshsql_update', 'freshsql_delete')
  loop
    execute format('drop trigger if exists freshsql_insert on %1$s; drop trigger if exists freshsql_update on %1$s;
      drop trigger if exists freshsql_delete on %1$s', parent);
  end loop;
end $$`,
	"revoke all on function " + guardFunction + " from public",
	"create event trigger freshsql_guard on ddl_command_end\n" +
		"  when tag in ('CREATE FOREIGN TABLE', 'ALTER FOREIGN TABLE', 'ALTER TABLE') execute function " + guardFunction,
	"alter event trigger freshsql_guard enable always",
}

// dropGuard works for the schema's owner too, who could not drop the event trigger by name.
const dropGuard = "drop function if exists " + guardFunction + " cascade"
