package dialecttest

// PostgresSample has one of each kind of object.
const PostgresSample = `
create schema "Other";
create table t (id serial primary key, v int);
create function note(n int) returns int language sql as 'update t set v = n returning v';
create function pure(n int) returns int immutable language sql as 'select n';
create function fire() returns trigger language plpgsql as $$begin return new; end$$;
do $$ begin
	execute 'create function standard() returns bigint immutable language sql begin atomic select sum(v) from t; end';
exception when syntax_error then -- before PostgreSQL 14
	create function standard() returns bigint immutable language sql as 'SELECT sum(v) FROM public.t';
end $$;
create function outside(at timestamptz default now()) returns text immutable language internal as 'timeofday';
create function plus(a int, b int) returns int language sql as 'select a + b';
create aggregate total(int) (sfunc = plus, stype = int);
create operator <+> (function = plus, leftarg = int, rightarg = int);
create domain noted as int default note(1) check (note(value) > 0);
create domain narrower as noted;
create type pair as (a narrower[], b int);
create type mood as enum ('sad');
create function mood_rank(mood) returns int language sql as 'select v from t';
create cast (mood as int) with function mood_rank as implicit;
create table typed (p pair, m mood);
create table computed (a int default note(2) check (note(a) > 3), b int generated always as (pure(a)) stored);
create table "Other".child (id int references t on delete cascade on update set null, plain int references t);
create table heir () inherits (t);
create table p (k int references t on delete set default) partition by list (k);
create table p1 partition of p for values in (1);
create trigger stamp after update on p for each row when (note(new.k) > 4) execute function fire();
create trigger wipe after insert or truncate on heir execute function fire();
create trigger off after insert on t execute function fire();
alter table t disable trigger off;
create trigger freshsql_log after insert on t execute function fire();
create view v as select v from t;
create view apart as select * from typed;
create materialized view m as select v from t;
create table ruled (n int);
create rule copy as on delete to ruled do also insert into t (v) values (1);
create table secret (n int);
alter table secret enable row level security;
create policy mine on secret using (n in (select v from t)) with check (note(n) > 5);
create foreign data wrapper wrapper;
create server far foreign data wrapper wrapper;
create foreign table remote (n int) server far`

// MySQLSample has one of each kind of object.
var MySQLSample = []string{
	"create table t (id int primary key, v int)",
	"create table child (id int primary key, t int, foreign key (t) references t (id) on delete cascade on update set null)",
	"create table grandchild (c int, foreign key (c) references child (id) on delete cascade)",
	"create table `größe` (n int) engine = MyISAM",
	"create table merged (n int) engine = MERGE union = (`größe`)",
	`create view v as select v, 'it''s' as a, 'b\\' as b from t`,
	"create trigger g after update on t for each row begin set @a = 'it''s'; delete from `größe`; set @b = 'b\\\\'; end",
	"create trigger freshsql_log after insert on t for each row set @n = 1",
	`create function total() returns int reads sql data return (select sum(v) from t where 'it''s' <> 'b\\')`,
	"create procedure wipe() delete from t",
}

// SQLiteSample has one of each kind of object.
const SQLiteSample = `
create table Parent (id integer primary key autoincrement, v int unique on /* c */ CONFLICT
	Replace);
create table child (a int references PARENT on delete cascade on update set null, b int references parent, c references nowhere);
create view if not exists main."a as ""b" /* as */ ("as", [)]) -- as
	AS select id, v from parent;
create view bare as select 1;
create trigger "on insert" /* insert */ before DELETE on parent begin insert into child (a) values (null); end;
create trigger if not exists put instead of insert on BARE begin select 1; end;
create trigger freshsql_log after insert on child begin select 1; end;
create virtual table Docs using fts5(body);
create table docs_meta (n int)`
