-- What the first release's "freshsql install triggers t u --print" gives on PostgreSQL. Never change it.
create schema if not exists freshsql_triggers;
create table if not exists freshsql_triggers.freshsql_log (
  relation oid,
  slot integer,
  writes bigint not null,
  xact bigint not null,
  began timestamptz not null,
  primary key (relation, slot)
) with (fillfactor = 20);
create or replace function freshsql_triggers.freshsql_count() returns trigger
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
  free integer := 0;
  detail text;
begin
  loop
    if pg_try_advisory_xact_lock(1718773107 + free, tg_relid::integer) then
      if current_setting('transaction_isolation') = 'read committed' then
        insert into freshsql_triggers.freshsql_log as l values (tg_relid, free, 1, txid_current(), now())
        on conflict (relation, slot) do update set writes = l.writes + 1, xact = excluded.xact, began = excluded.began
        where l.xact <> excluded.xact or l.began <> excluded.began;
        return null;
      end if;
      begin
        insert into freshsql_triggers.freshsql_log as l values (tg_relid, free, 1, txid_current(), now())
        on conflict (relation, slot) do update set writes = l.writes + 1, xact = excluded.xact, began = excluded.began
        where l.xact <> excluded.xact or l.began <> excluded.began;
        return null;
      exception when serialization_failure then
        -- A failure with a detail is the transaction's own, and no slot would help.
        get stacked diagnostics detail = pg_exception_detail;
        if detail <> '' then raise; end if;
      end;
    end if;
    free := free + 1;
  end loop;
end $$;
create or replace function freshsql_triggers.freshsql_state()
returns table (id text, schema_name text, table_name text, token text, parents text, children text)
language plpgsql stable security definer rows 100
set search_path = pg_catalog, pg_temp set lock_timeout = 100 set jit = off as $$
begin
  return query select 'format', '1', current_setting('transaction_isolation'), '', '', '';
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
    and d.classid = 'pg_trigger'::regclass and t.tgenabled = 'A' and t.tgtype = 60 and t.tgqual is null and t.tgattr = ''
    and c.relpersistence = 'p' and not exists (select from pg_catalog.pg_subscription_rel s where s.srrelid = c.oid);
end $$;
grant usage on schema freshsql_triggers to public;
grant execute on function freshsql_triggers.freshsql_count(), freshsql_triggers.freshsql_state() to public;
drop trigger if exists freshsql_count on "public"."t";
create trigger freshsql_count after insert or update or delete or truncate on "public"."t"
  for each statement execute function freshsql_triggers.freshsql_count();
alter table "public"."t" enable always trigger freshsql_count;
drop trigger if exists freshsql_count on "public"."u";
create trigger freshsql_count after insert or update or delete or truncate on "public"."u"
  for each statement execute function freshsql_triggers.freshsql_count();
alter table "public"."u" enable always trigger freshsql_count;
