create table if not exists freshsql_slots (slot smallint primary key) engine = InnoDB;
insert ignore into freshsql_slots
with d (n) as (select 0 union select 1 union select 2 union select 3 union select 4 union select 5 union select 6 union select 7)
select a.n * 512 + b.n * 64 + c.n * 8 + e.n from d a, d b, d c, d e;
create table if not exists freshsql_log (
  id binary(16),
  slot smallint,
  writes bigint not null,
  written datetime(6) not null,
  primary key (id, slot)
) engine = InnoDB;
DELIMITER //
create procedure if not exists freshsql_count(written_id binary(16)) modifies sql data counting: begin
  declare free smallint default 0;
  select slot into free from freshsql_slots order by slot limit 1 for update skip locked;
  insert into freshsql_log values (written_id, free, 1, utc_timestamp(6))
    on duplicate key update writes = writes + 1, written = utc_timestamp(6);
end counting//
DELIMITER ;
create or replace sql security definer view freshsql_state as
select 'format' kind, convert('1' using utf8mb4) a, convert(database() using utf8mb4) b, convert('' using utf8mb4) c
union all select 'trigger' kind, convert(event_object_table using utf8mb4) a, convert(trigger_name using utf8mb4) b, convert(unix_timestamp(created) using utf8mb4) c
  from information_schema.triggers where event_object_schema = database()
union all select 'procedure' kind, convert(unix_timestamp(created) using utf8mb4) a, convert('' using utf8mb4) b, convert('' using utf8mb4) c
  from information_schema.routines where routine_schema = database() and routine_name = 'freshsql_count'
union all select 'table' kind, convert(table_name using utf8mb4) a, convert(table_name using utf8mb4) b, convert(unix_timestamp(create_time) using utf8mb4) c
  from information_schema.tables where table_schema = database() and table_type = 'BASE TABLE' and engine = 'InnoDB'
union all select 'key' kind, convert(table_name using utf8mb4) a, convert(unique_constraint_schema using utf8mb4) b, convert(referenced_table_name using utf8mb4) c
  from information_schema.referential_constraints where constraint_schema = database()
  and not (update_rule in ('RESTRICT', 'NO ACTION') and delete_rule in ('RESTRICT', 'NO ACTION'))
union all select 'innodb' kind, convert(substring_index(name, '/', -1) using utf8mb4) a, convert(table_id using utf8mb4) b, convert('' using utf8mb4) c
  from information_schema.innodb_tables where instr(cast(name as binary), cast(concat(database(), '/') as binary)) = 1
union all select 'log' kind, convert(id using utf8mb4) a, convert(slot using utf8mb4) b, convert(concat(writes, ' ', written) using utf8mb4) c from freshsql_log;
call freshsql_count('78bf6395e4194e2f');
DELIMITER //
create trigger if not exists freshsql_78bf6395e4194e2f_insert after insert on `t` for each row counting: begin
  declare continue handler for 1305 begin end;
  call freshsql_count('78bf6395e4194e2f');
end counting//
DELIMITER ;
DELIMITER //
create trigger if not exists freshsql_78bf6395e4194e2f_update after update on `t` for each row counting: begin
  declare continue handler for 1305 begin end;
  call freshsql_count('78bf6395e4194e2f');
end counting//
DELIMITER ;
DELIMITER //
create trigger if not exists freshsql_78bf6395e4194e2f_delete after delete on `t` for each row counting: begin
  declare continue handler for 1305 begin end;
  call freshsql_count('78bf6395e4194e2f');
end counting//
DELIMITER ;
call freshsql_count('27ff23d1e443119a');
DELIMITER //
create trigger if not exists freshsql_27ff23d1e443119a_insert after insert on `u` for each row counting: begin
  declare continue handler for 1305 begin end;
  call freshsql_count('27ff23d1e443119a');
end counting//
DELIMITER ;
DELIMITER //
create trigger if not exists freshsql_27ff23d1e443119a_update after update on `u` for each row counting: begin
  declare continue handler for 1305 begin end;
  call freshsql_count('27ff23d1e443119a');
end counting//
DELIMITER ;
DELIMITER //
create trigger if not exists freshsql_27ff23d1e443119a_delete after delete on `u` for each row counting: begin
  declare continue handler for 1305 begin end;
  call freshsql_count('27ff23d1e443119a');
end counting//
DELIMITER ;
