package postgres

import "github.com/freshsql/freshsql/internal/dialect"

// Format 2 says which rows and columns were written. A row of the log becomes visible
// together with its write, so a reader asks for the transactions that its last snapshot
// lacked, and they may commit in any order.
//
// Each table has a ring of slots, and a transaction overwrites the one that its id
// points to. So nothing has to be deleted, which a serializable writer could not do
// without conflicts. A row names the transaction that it evicted, and a reader that
// never saw that one drops the table.
//
// A writer goes on to a spare slot if another holds the advisory lock, or has written
// the row since the writer's snapshot. So it never waits or fails, as in format 1.
const (
	rowLogFormat = "2"
	// rowLogVersion is the first server_version_num that gets this format.
	rowLogVersion = 130000

	ringSlots = "1024"
	// A transaction's row keeps so many bytes of kinds and of keys. Past the first
	// limit it stands for the whole table, and is not written again.
	maxKindBytes, maxKeyBytes = "512", "16000"
	// An answer has so many rows of the log in full. Past that it only names their
	// tables, and past maxScanned not even those.
	maxListed, maxScanned = "512", "20000"
)

const (
	// In kinds, each statement has a word: i, d, or u and a digit for each compared
	// column. I, D and U are the same with ranges for keys. In keys it has a JSON array.
	// The version is the xmin of the table's row in pg_class.
	createChanges = `create table if not exists freshsql_triggers.freshsql_changes (
  relation oid,
  slot integer,
  xact bigint not null,
  newest bigint not null,
  evicted bigint not null,
  kinds text,
  keys text,
  version xid,
  primary key (relation, slot)
) with (fillfactor = 70)`

	// The view is all that other roles may read. It shows keys only to a role that could
	// select them from every row, and in an encoding that cannot fail or change them.
	// The version hides those from before a GRANT, and those that a restored dump holds for
	// whichever table had the OID before.
	createReadable = `create or replace view freshsql_triggers.freshsql_readable as
select relation, xact, newest, evicted, kinds, case
  when not pg_catalog.has_table_privilege(relation, 'select') or pg_catalog.row_security_active(relation) then null
  when not exists (select from pg_catalog.pg_class c where c.oid = relation and c.xmin = version
    and pg_catalog.has_schema_privilege(c.relnamespace, 'usage')) then null
  when pg_catalog.getdatabaseencoding() = 'UTF8' and pg_catalog.pg_client_encoding() = 'UTF8' then keys
  when keys !~ '[^ -~]' then keys end as keys
from freshsql_triggers.freshsql_changes`

	// Default privileges may have given the new table and view to others.
	revokeDefaults = `do $$
declare
  granted record;
begin
  for granted in select distinct c.oid::pg_catalog.regclass as name, a.grantee
    from pg_catalog.pg_class c, pg_catalog.aclexplode(c.relacl) a
    where c.oid in ('freshsql_triggers.freshsql_changes'::pg_catalog.regclass, 'freshsql_triggers.freshsql_readable'::pg_catalog.regclass)
    and a.grantee <> c.relowner
  loop
    execute pg_catalog.format('revoke all on %s from %s', granted.name,
      case granted.grantee when 0 then 'public' else granted.grantee::pg_catalog.regrole::text end);
  end loop;
end $$`

	// freshsql_note has its caller's rights and search path, so only the triggers can use it.
	// No keys are kept under row security, which does not bind all who can read the log.
	createNote = `create or replace function freshsql_triggers.freshsql_note(written oid, new_kinds text, new_keys text) returns boolean
language plpgsql as $$
declare
  own bigint := txid_current();
  free integer := own % ` + ringSlots + `;
  detail text;
begin
  if octet_length(new_keys) > ` + maxKeyBytes + ` or not has_table_privilege(written, 'select') then
    new_keys := null;
  end if;
  loop
    if pg_try_advisory_xact_lock(1718773107 + free, written::integer) then
      if current_setting('transaction_isolation') = 'read committed' then
        ` + noteInsert + ` from pg_class c where c.oid = written
        ` + noteUpdate + `
        return true;
      end if;
      begin
        -- The table may be newer than the snapshot.
        ` + noteInsert + ` from (select) one left join pg_class c on c.oid = written
        ` + noteUpdate + `
        return true;
      exception when serialization_failure then
        -- A failure with a detail is the transaction's own, and no slot would help.
        get stacked diagnostics detail = pg_exception_detail;
        if detail <> '' then raise; end if;
      end;
    end if;
    free := free + ` + ringSlots + `;
  end loop;
end $$`

	noteInsert = `insert into freshsql_triggers.freshsql_changes as l
        select written, free, own, own, 0, new_kinds, case when not c.relrowsecurity then new_keys end, c.xmin`
	// A row that a dump brought from another cluster can have ids that are yet to come.
	noteUpdate = `on conflict (relation, slot) do update set xact = own, version = excluded.version,
          newest = case when l.newest > own and l.newest < txid_snapshot_xmax(txid_current_snapshot()) then l.newest else own end,
          evicted = case l.xact when own then l.evicted else l.xact end,
          kinds = case when l.xact <> own then excluded.kinds
            when octet_length(l.kinds) < ` + maxKindBytes + ` then l.kinds || ' ' || excluded.kinds end,
          keys = case when l.xact <> own then excluded.keys
            when octet_length(l.keys) + octet_length(excluded.keys) < ` + maxKeyBytes + ` then l.keys || ',' || excluded.keys end
        where l.xact <> own or l.kinds is not null;`

	// freshsql_count logs a write of the whole table. Triggers of format 1 call it too.
	createCount = `create or replace function freshsql_triggers.freshsql_count() returns trigger
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
begin
  perform freshsql_triggers.freshsql_note(tg_relid, null, null);
  return null;
end $$`

	// A writer may go on with format 1's freshsql_count for as long as its transaction
	// lasts. So the old log stays, and passes each write on.
	createForward = `create or replace function freshsql_triggers.freshsql_forward() returns trigger
language plpgsql set search_path = pg_catalog, pg_temp as $$
begin
  perform freshsql_triggers.freshsql_note(new.relation, null, null);
  return null;
end $$`

	// stamp changes with DDL on the table c, its columns or our triggers, and with TRUNCATE. Gaining
	// or losing a parent rewrites its columns' rows, and its first child its own row.
	stamp = `concat_ws(' ', c.xmin, c.relfilenode, hash_array_extended(array(
        (select xmin from pg_attribute where attrelid = c.oid and attnum > 0 order by attnum)
        union all select xmin from pg_namespace where oid = c.relnamespace
        union all (select xmin from pg_trigger where tgrelid = c.oid and tgname >= 'freshsql' and tgname < 'freshsqm' order by tgname)
        union all (select xmin from pg_inherits where inhrelid = c.oid order by inhseqno)
        union all select xmin from pg_inherits where inhparent = c.oid and c.relhassubclass
        union all select xmin from pg_subscription_rel where srrelid = c.oid), 0))`

	// The settings keep one plan on the indexes, however small the tables were when it was made.
	readerSettings = `set search_path = pg_catalog, pg_temp set lock_timeout = ` + dialect.LockWaitMillis + ` set quote_all_identifiers = off
set enable_seqscan = off set enable_bitmapscan = off set jit = off set plan_cache_mode = force_generic_plan`

	// firesAlways holds for one of our triggers, if it fires after each statement of its kinds, in any role.
	firesAlways = `t.tgenabled = 'A' and t.tgtype & ~60 = 0 and t.tgqual is null and t.tgattr = ''`

	createTables = `create or replace function freshsql_triggers.freshsql_tables()
returns table (id text, schema_name text, table_name text, stamp text, parents text, children text,
  had_children boolean, arguments text, partitioned boolean)
language plpgsql stable rows 100 ` + readerSettings + ` as $$
begin
  return query
  select c.oid::text, (select n.nspname::text from pg_namespace n where n.oid = c.relnamespace), c.relname::text,
    ` + stamp + `,
    (select string_agg(i.inhparent::text, ' ') from pg_inherits i where i.inhrelid = c.oid),
    (select string_agg(i.inhrelid::text, ' ') from pg_inherits i where i.inhparent = c.oid),
    c.relhassubclass, ours.arguments, c.relkind = 'p'
  from (select t.tgrelid, string_agg(distinct encode(t.tgargs, 'hex'), ' ') filter (where t.tgnargs > 0) arguments
    from pg_trigger t
    where starts_with(t.tgname, 'freshsql_') and ` + firesAlways + `
      and (select pronamespace from pg_proc where oid = t.tgfoid) = 'freshsql_triggers'::regnamespace
    group by 1 having bit_or(t.tgtype) = 60) ours,
    lateral (select xmin, * from pg_class where oid = ours.tgrelid offset 0) c
  where c.relpersistence = 'p' and not ` + isSubscribed + `;
end $$`

	// unseen picks the rows of the transactions that the question's cursor lacks.
	unseen = `(select * from freshsql_triggers.freshsql_readable r
        where r.xact >= last_next and r.xact < txid_snapshot_xmax(txid_current_snapshot())
      union all select * from freshsql_triggers.freshsql_readable r where r.xact = any (last_open)) l`

	// A standby's snapshot does not list the open transactions. They are found one by one,
	// and the log must then be read with a later snapshot.
	createNews = `create or replace function freshsql_triggers.freshsql_news(
  server text, last_log text, last_next bigint, last_open bigint[], checked oid[], recheck boolean, dated oid[])
returns table (fact text, id text, a text, b text, c text)
language plpgsql rows 10 ` + readerSettings + ` as $$
declare
  snapshot txid_snapshot := txid_current_snapshot();
  new_next bigint := txid_snapshot_xmax(snapshot);
  new_open text := split_part(snapshot::text, ':', 3);
  new_log text := to_hex(hashtextextended(server, pg_relation_filenode('freshsql_triggers.freshsql_changes')::bigint));
  listed bigint;
begin
  -- The script of another format may have been run since, and have replaced freshsql_count.
  if (select s.schema_name from freshsql_triggers.freshsql_state() s limit 1) <> '` + rowLogFormat + `' then
    fact := 'replaced';
    return next;
    return;
  end if;
  -- A serializable read of the log could abort a writer.
  if current_setting('transaction_isolation') = 'serializable'
    or current_setting('transaction_isolation') = 'repeatable read' and pg_is_in_recovery() then
    return;
  end if;
  if new_log <> last_log then
    last_next := 0;
    last_open := '{}';
  end if;
  if pg_is_in_recovery() then
    select coalesce(string_agg(x::text, ',' order by x), '') into new_open
    from (select unnest(last_open) union all select generate_series(greatest(last_next, txid_snapshot_xmin(snapshot)), new_next - 1)) candidates (x)
    where case when x >= txid_snapshot_xmin(snapshot) and x < new_next then txid_status(x) = 'in progress' end;
  elsif txid_current_if_assigned() < new_next then
    -- No snapshot lists its own transaction as open.
    select string_agg(x::text, ',' order by x) into new_open
    from (select txid_snapshot_xip(snapshot) union select txid_current_if_assigned()) unended (x);
  end if;
  fact := 'cursor';
  id := new_log;
  a := new_next;
  b := new_open;
  return next;
  if last_next > 0 and (new_next <> last_next or new_open <> array_to_string(last_open, ',')) then
    recheck := true;
    return query select 'write', l.relation::text, concat_ws(' ', l.xact, l.newest, l.evicted), l.kinds, l.keys
    from ` + unseen + ` limit ` + maxListed + `;
    get diagnostics listed = row_count;
    if listed = ` + maxListed + ` then
      return query select case when sum(count(*)) over () < ` + maxScanned + ` then 'write' else 'lost' end,
        s.relation::text, concat_ws(' ', 0, max(s.newest), 0), null, null
      from (select l.relation, l.newest from ` + unseen + ` limit ` + maxScanned + `) s group by s.relation;
    end if;
  end if;
  if recheck and checked <> '{}' then
    return query select 'stamp', o::text, (select ` + stamp + `
      from pg_class c where c.oid = o), null, null from unnest(checked) o;
  end if;
  if dated <> '{}' then
    return query select 'newest', o::text, (select coalesce(max(r.newest), 0)::text from freshsql_triggers.freshsql_readable r
      where r.relation = o and r.newest < txid_snapshot_xmax(txid_current_snapshot())), null, null from unnest(dated) o;
  end if;
end $$`

	// freshsql_state only names the format, which is where every release looks for it.
	createState = `create or replace function freshsql_triggers.freshsql_state()
returns table (id text, schema_name text, table_name text, token text, parents text, children text)
language sql stable as $$ select 'format', '` + rowLogFormat + `', '', '', '', '' $$`

	noteFunction   = "freshsql_triggers.freshsql_note(oid, text, text)"
	tablesFunction = "freshsql_triggers.freshsql_tables()"
	newsFunction   = "freshsql_triggers.freshsql_news(text, text, bigint, bigint[], oid[], boolean, oid[])"
	// formatFunctions are those that both formats have.
	formatFunctions = "freshsql_triggers.freshsql_count(), freshsql_triggers.freshsql_state()"
)

// createRowLog returns the statements that make the log. Given the owner of one that is
// there, they mend or upgrade it. Their order is safe even if each commits by itself.
func createRowLog(owner string, hasFormat1 bool) []string {
	var statements []string
	if owner == "" {
		statements = append(statements, "create schema if not exists freshsql_triggers")
	}
	statements = append(statements, createChanges,
		"create index if not exists freshsql_changes_xact on freshsql_triggers.freshsql_changes (xact)",
		createReadable, revokeDefaults, createNote, createTables, createNews,
		"grant usage on schema freshsql_triggers to public",
		"grant select on freshsql_triggers.freshsql_readable to public",
		"grant execute on function "+noteFunction+", "+tablesFunction+", "+newsFunction+" to public")
	if owner != "" {
		for _, object := range []string{"table freshsql_triggers.freshsql_changes", "view freshsql_triggers.freshsql_readable",
			"function " + noteFunction, "function " + tablesFunction, "function " + newsFunction} {
			statements = append(statements, "alter "+object+" owner to "+owner)
		}
	}
	if owner != "" && hasFormat1 {
		// The trigger waits for the writers that the old log alone has heard of.
		statements = append(statements, createForward, "alter function freshsql_triggers.freshsql_forward() owner to "+owner,
			"drop trigger if exists freshsql_forward on freshsql_triggers.freshsql_log",
			"create trigger freshsql_forward after insert or update on freshsql_triggers.freshsql_log\n"+
				"  for each row execute function freshsql_triggers.freshsql_forward()",
			"alter table freshsql_triggers.freshsql_log enable always trigger freshsql_forward")
	}
	return append(statements, createState, createCount, "grant execute on function "+formatFunctions+" to public")
}
