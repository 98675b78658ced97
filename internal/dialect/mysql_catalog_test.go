package dialect_test

import (
	"strings"
	"testing"
	"time"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/testdb"
)

var mysqlSample = []string{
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

func onMariaDB(in inspector) bool { return strings.Contains(in.render("select version()"), "MariaDB") }

// mysqlUser connects as a new user. DB in a grant stands for the target's database.
func mysqlUser(admin inspector, name string, grants ...string) inspector {
	admin.t.Helper()
	user := admin.target.Database + name
	admin.exec("create user " + user + "@'127.0.0.1'")
	for _, grant := range grants {
		admin.exec("grant " + strings.ReplaceAll(grant, "DB", admin.target.Database) + " to " + user + "@'127.0.0.1'")
	}
	return inspect(admin.t, admin.target.As(user))
}

func TestMySQLCatalog(t *testing.T) {
	s := inspect(t, testdb.MySQL(t), mysqlSample...).load()
	s.wantKinds(map[string]catalog.Kind{"t": catalog.Table, "größe": catalog.Table, "v": catalog.View, "merged": catalog.Foreign})
	wantMention(t, "from `"+s.schema+"`.`t`", s.relation("v").Query)
	wantMention(t, `'it\'s' AS `+"`a`"+`,'b\\'`, s.relation("v").Query)
	wantSame(t, "child", s.relation("child"), catalog.Relation{Name: s.name("child"), Columns: s.relation("child").Columns,
		Keys: []catalog.ForeignKey{{Parent: s.name("t"), OnDelete: catalog.Delete, OnUpdate: catalog.Update}}})
	triggers := s.relation("t").Triggers
	wantSame(t, "triggers", triggers, []catalog.Trigger{{On: catalog.Update, Body: triggers[0].Body}})
	wantMention(t, "set @a = 'it''s'; delete from `größe`; set @b = 'b\\\\'", triggers[0].Body)
	wantSame(t, "a function", s.overloads("total")[0].Body, `return (select sum(v) from t where 'it''s' <> 'b\\')`)
	wantSame(t, "a procedure", s.overloads("wipe"), []catalog.Function{{Name: s.name("wipe"), Body: "delete from t"}})
	wantSame(t, "unsure", s.Syntax.Unsure, false)
}

func TestMySQLKeysOfTablesWithOddNames(t *testing.T) {
	s := inspect(t, testdb.MySQL(t), "create table `a-ü` (id int primary key)",
		"create table `b c` (id int, foreign key (id) references `a-ü` (id) on delete set null on update cascade)").load()
	wantSame(t, "keys", s.relation("b c").Keys,
		[]catalog.ForeignKey{{Parent: s.name("a-ü"), OnDelete: catalog.Update, OnUpdate: catalog.Update}})
}

func TestMariaDBSequencesAndVirtualColumns(t *testing.T) {
	in := inspect(t, testdb.MySQL(t))
	if !onMariaDB(in) {
		t.Skip("needs MariaDB")
	}
	in.exec("create sequence s", "create table aged (born date, age int as (datediff(now(), born))) with system versioning")
	s := in.load()
	s.wantKinds(map[string]catalog.Kind{"s": catalog.Sequence, "aged": catalog.Table})
	wantMention(t, "current_timestamp", s.relation("aged").Policies...)
}

func TestMySQLRoutineOfAnotherMode(t *testing.T) {
	in := inspect(t, testdb.MySQL(t), "set sql_mode = 'ANSI_QUOTES'", `create procedure p() delete from "t"`)
	wantSame(t, "unsure", in.load().Syntax.Unsure, true)
}

func TestMySQLHidesWhatARoleCannotInspect(t *testing.T) {
	admin := inspect(t, testdb.MySQL(t), mysqlSample...)

	s := mysqlUser(admin, "app", "select, insert, update, delete, execute on DB.*").load()
	wantSame(t, "a view", s.relation("v").Query, "")
	wantSame(t, "a routine", s.overloads("total")[0].Body, "")
	wantSame(t, "without TRIGGER", s.relation("t").Hidden, true)

	s = mysqlUser(admin, "owner", "all on DB.*").load()
	wantSame(t, "with all rights", s.relation("t"), admin.load().relation("t"))
	wantSame(t, "keys without PROCESS", s.relation("child"), admin.load().relation("child"))
	wantSame(t, "with a pattern", mysqlUser(admin, "wild", "all on `DB%`.*").load().relation("t").Hidden, false)
	wantSame(t, "with a closer pattern",
		mysqlUser(admin, "close", "all on `DB%`.*", "select, update on DB.*").load().relation("t").Hidden, true)
	wantSame(t, "with grants on tables",
		mysqlUser(admin, "keys", "all on DB.t", "all on DB.child").load().relation("t").Hidden, true)

	role := admin.target.Database + "role"
	admin.exec("create role "+role, "grant trigger on "+admin.target.Database+".* to "+role)
	member := mysqlUser(admin, "member", "select, update on DB.*", role)
	wantSame(t, "before SET ROLE", member.load().relation("t").Hidden, true)
	member.moves(member, "set role "+role)
	wantSame(t, "with a role", member.load().relation("t"), admin.load().relation("t"))
}

func TestMySQLHidesACascadeThroughAnotherDatabase(t *testing.T) {
	near, far := testdb.MySQL(t), testdb.MySQL(t)
	admin := inspect(t, near, "create table t (id int primary key)", "create table "+far.Database+
		".middle (id int primary key, foreign key (id) references "+near.Database+".t (id) on delete cascade)")
	user := mysqlUser(admin, "owner", "all on DB.*")
	wantSame(t, "while the cascade ends out of sight", user.load().relation("t").Hidden, false)
	admin.exec("create table leaf (id int, foreign key (id) references " + far.Database + ".middle (id) on delete cascade)")
	wantSame(t, "once it comes back", user.load().relation("t").Hidden, true)
}

func TestMySQLSchemaIsTheSameUnderAnySettings(t *testing.T) {
	target := testdb.MySQL(t)
	plain := inspect(t, target, mysqlSample...)
	mode := "ANSI,NO_BACKSLASH_ESCAPES"
	if onMariaDB(plain) {
		mode += ",ORACLE,EMPTY_STRING_IS_NULL"
	}
	odd := inspect(t, target, "set names latin1", "set sql_mode = '"+mode+"', sql_select_limit = 0, group_concat_max_len = 4, "+
		"sql_quote_show_create = 0, lock_wait_timeout = 77, character_set_results = null")
	const state = "select @@sql_mode, @@sql_select_limit, @@sql_quote_show_create, @@lock_wait_timeout, @@character_set_results, @@max_error_count limit 1"
	before := odd.render(state)
	wantSame(t, "the fingerprint", odd.fingerprint(), plain.fingerprint())
	wantSame(t, "the definition", odd.load().Definition, plain.load().Definition)
	wantSame(t, "the session", odd.render(state), before)
}

func TestMySQLSchemaOfLockedTables(t *testing.T) {
	target := testdb.MySQL(t)
	in := inspect(t, target, mysqlSample...)
	fingerprint, definition := in.fingerprint(), in.load().Definition
	locker := inspect(t, target, "flush privileges", "lock tables t write, child write")
	wantSame(t, "the fingerprint", in.fingerprint(), fingerprint)
	wantSame(t, "the definition", in.load().Definition, definition)
	locker.exec("unlock tables")
}

// await polls until a query on the server's own state finds a row.
func (in inspector) await(query string) {
	in.t.Helper()
	for deadline := time.Now().Add(time.Minute); !strings.Contains(in.render(query), "\nrow "); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			in.t.Fatalf("still no row: %s", query)
		}
	}
}

// oldEnough is when fingerprints begin to be remembered.
const oldEnough = "show global status where variable_name = 'Uptime' and value > 4"

func TestMySQLFingerprint(t *testing.T) {
	target := testdb.MySQL(t)
	in, out := inspect(t, target), inspect(t, target, mysqlSample...)
	in.await(oldEnough)
	in.moves(out,
		"create table n (a int, b enum('x'))", "alter table n add c int", "alter table n rename column c to d",
		"alter table n modify d bigint", "alter table n modify b enum('x', 'y')", "alter table n modify d bigint first",
		"alter table n drop d", "create table n2 like n", "rename table n to n3, n2 to n, n3 to n2", "truncate n",
		"alter table n add foreign key (a) references t (id) on delete cascade", "alter table n2 engine = MyISAM", "drop table n2",
		"create or replace view v as select id from t", "alter sql security invoker view v as select id from t",
		"drop trigger g", "create trigger g before delete on t for each row set @a = 1",
		"drop procedure wipe", "create procedure wipe() delete from n", "alter function total sql security invoker",
	)
	in.stays(out, "insert into t values (1, 1)", "update t set v = 2", "delete from t", "analyze table t",
		"create temporary table mine (n int)", "drop temporary table mine")

	user, account := mysqlUser(out, "app", "select on DB.*"), target.Database+"app@'127.0.0.1'"
	user.moves(out, "grant insert on t to "+account, "revoke insert on t from "+account,
		"grant update (v) on t to "+account, "grant execute on function total to "+account, "alter table t add w int")
}

func TestMySQLFingerprintSeesDDLThatBeganEarlier(t *testing.T) {
	target := testdb.MySQL(t)
	in, out := inspect(t, target, "create table t (n int)"), inspect(t, target)
	in.await(oldEnough)
	reader := inspect(t, target, "begin", "select * from t")
	done := make(chan error)
	go func() {
		_, err := out.conn.ExecContext(t.Context(), "alter table t add m int, algorithm = copy")
		done <- err
	}()
	in.await("select 1 from information_schema.processlist where state like 'Waiting for table metadata%'")
	during := in.fingerprint()
	reader.exec("commit")
	if err := <-done; err != nil {
		t.Fatal(err)
	}
	if in.fingerprint() == during {
		t.Error("the fingerprint missed the ALTER")
	}
}
