package mysql_test

import (
	"context"
	"database/sql/driver"
	"fmt"
	"strings"
	"testing"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/dialect/internal/dialecttest"
	"github.com/freshsql/freshsql/internal/testdb"
)

func TestMySQLCatalog(t *testing.T) {
	s := dialecttest.Inspect(t, testdb.MySQL(t), dialecttest.MySQLSample...).Load()
	s.WantKinds(map[string]catalog.Kind{"t": catalog.Table, "größe": catalog.Table, "v": catalog.View, "merged": catalog.Foreign})
	dialecttest.WantMention(t, "from `"+s.Name("").Schema+"`.`t`", s.Relation("v").Query)
	dialecttest.WantMention(t, `'it\'s' AS `+"`a`"+`,'b\\'`, s.Relation("v").Query)
	dialecttest.WantSame(t, "child", s.Relation("child"), catalog.Relation{Name: s.Name("child"), Columns: s.Relation("child").Columns,
		Keys: []catalog.ForeignKey{{Parent: s.Name("t"), OnDelete: catalog.Delete, OnUpdate: catalog.Update, References: []string{"id"}}}})
	triggers := s.Relation("t").Triggers
	dialecttest.WantSame(t, "triggers", triggers, []catalog.Trigger{{On: catalog.Update, Body: triggers[0].Body, KeepsRow: true}})
	dialecttest.WantMention(t, "set @a = 'it''s'; delete from `größe`; set @b = 'b\\\\'", triggers[0].Body)
	dialecttest.WantSame(t, "a function", s.Overloads("total")[0].Body, `return (select sum(v) from t where 'it''s' <> 'b\\')`)
	dialecttest.WantSame(t, "a procedure", s.Overloads("wipe"), []catalog.Function{{Name: s.Name("wipe"), Body: "delete from t"}})
	dialecttest.WantSame(t, "unsure", s.Syntax.Unsure, false)
}

func TestMySQLKeysOfTablesWithOddNames(t *testing.T) {
	s := dialecttest.Inspect(t, testdb.MySQL(t), "create table `a-ü` (id int primary key)",
		"create table `b c` (id int, foreign key (id) references `a-ü` (id) on delete set null on update cascade)").Load()
	want := catalog.ForeignKey{Parent: s.Name("a-ü"), OnDelete: catalog.Update, OnUpdate: catalog.Update}
	if !testdb.IsMariaDB() {
		want.References = []string{"id"}
	}
	dialecttest.WantSame(t, "keys", s.Relation("b c").Keys, []catalog.ForeignKey{want})
}

func TestMariaDBSequencesAndVirtualColumns(t *testing.T) {
	in := dialecttest.Inspect(t, testdb.MySQL(t))
	if !testdb.IsMariaDB() {
		t.Skip("needs MariaDB")
	}
	in.Exec("create sequence s", "create table aged (born date, age int as (datediff(now(), born))) with system versioning")
	s := in.Load()
	s.WantKinds(map[string]catalog.Kind{"s": catalog.Sequence, "aged": catalog.Table})
	dialecttest.WantMention(t, "current_timestamp", s.Relation("aged").Policies...)
}

func TestMySQLVirtualColumnsAreListedAsSQL(t *testing.T) {
	s := dialecttest.Inspect(t, testdb.MySQL(t), "create table g (`größe'\\` text, c text as (concat(`größe'\\`, 'it''s 日', 'b\\\\')))").Load()
	for _, part := range []string{"concat(`größe'\\`,", `'it\'s 日',`, `'b\\')`} {
		dialecttest.WantMention(t, part, s.Relation("g").Policies...)
	}
}

// The server's help, or MariaDB's list, has a name for each built-in.
func TestMySQLBuiltInsAreKnown(t *testing.T) {
	in := dialecttest.Inspect(t, testdb.MySQL(t))
	list := testdb.MariaDBOr("select lower(function) from information_schema.sql_functions",
		"select lower(name) from mysql.help_topic where name regexp '^[a-z0-9_]+$'")
	names, err := dialecttest.ReadSchema(in, func(ctx context.Context, c dialect.Conn) ([][]string, error) { return c.Query(ctx, list) })
	dialecttest.WantSame(t, "the error", err, nil)
	def := in.Load().Definition
	c, builtIns := catalog.New(def), 0
	for _, name := range names {
		call := "select " + name[0] + "(1)"
		// A built-in is accepted, or wants other arguments.
		if _, err := in.Conn.ExecContext(t.Context(), "prepare s from '"+call+"'"); err != nil && !strings.Contains(err.Error(), "1582") {
			continue
		}
		if builtIns++; c.Analyze(call, catalog.Options{Syntax: def.Syntax}).Opaque {
			t.Errorf("%s is not known", name[0])
		}
	}
	if builtIns < 200 {
		t.Errorf("found only %d built-ins", builtIns)
	}
}

func TestMySQLRoutineOfAnotherMode(t *testing.T) {
	in := dialecttest.Inspect(t, testdb.MySQL(t), "set sql_mode = 'ANSI_QUOTES'", `create procedure p() delete from "t"`)
	dialecttest.WantSame(t, "unsure", in.Load().Syntax.Unsure, true)
}

func TestMySQLHidesWhatARoleCannotInspect(t *testing.T) {
	admin := dialecttest.Inspect(t, testdb.MySQL(t), dialecttest.MySQLSample...)

	s := dialecttest.MySQLUser(admin, "app", "select, insert, update, delete, execute on DB.*").Load()
	dialecttest.WantSame(t, "a view", s.Relation("v").Query, "")
	dialecttest.WantSame(t, "a routine", s.Overloads("total")[0].Body, "")
	dialecttest.WantSame(t, "without TRIGGER", s.Relation("t").Hidden, true)

	s = dialecttest.MySQLUser(admin, "owner", "all on DB.*").Load()
	dialecttest.WantSame(t, "with all rights", s.Relation("t"), admin.Load().Relation("t"))
	child := admin.Load().Relation("child")
	if testdb.IsMariaDB() {
		child.Keys[0].References = nil // only InnoDB's own list has the columns
	}
	dialecttest.WantSame(t, "keys without PROCESS", s.Relation("child"), child)
	dialecttest.WantSame(t, "with a pattern", dialecttest.MySQLUser(admin, "wild", "all on `DB%`.*").Load().Relation("t").Hidden, false)
	dialecttest.WantSame(t, "with a closer pattern",
		dialecttest.MySQLUser(admin, "close", "all on `DB%`.*", "select, update on DB.*").Load().Relation("t").Hidden, true)
	dialecttest.WantSame(t, "with grants on tables",
		dialecttest.MySQLUser(admin, "keys", "all on DB.t", "all on DB.child").Load().Relation("t").Hidden, true)

	role := admin.Target.Database + "role"
	admin.Exec("create role "+role, "grant trigger on "+admin.Target.Database+".* to "+role)
	member := dialecttest.MySQLUser(admin, "member", "select, update on DB.*", role)
	dialecttest.WantSame(t, "before SET ROLE", member.Load().Relation("t").Hidden, true)
	member.Moves(member, "set role "+role)
	dialecttest.WantSame(t, "with a role", member.Load().Relation("t"), admin.Load().Relation("t"))
}

func TestMySQLHidesACascadeThroughAnotherDatabase(t *testing.T) {
	near, far := testdb.MySQL(t), testdb.MySQL(t)
	admin := dialecttest.Inspect(t, near, "create table t (id int primary key)", "create table "+far.Database+
		".middle (id int primary key, foreign key (id) references "+near.Database+".t (id) on delete cascade)")
	user := dialecttest.MySQLUser(admin, "owner", "all on DB.*")
	dialecttest.WantSame(t, "while the cascade ends out of sight", user.Load().Relation("t").Hidden, false)
	admin.Exec("create table leaf (id int, foreign key (id) references " + far.Database + ".middle (id) on delete cascade)")
	dialecttest.WantSame(t, "once it comes back", user.Load().Relation("t").Hidden, true)
}

func TestMySQLSchemaIsTheSameUnderAnySettings(t *testing.T) {
	target := testdb.MySQL(t)
	plain := dialecttest.Inspect(t, target, dialecttest.MySQLSample...)
	mode := "ANSI,TRADITIONAL,NO_BACKSLASH_ESCAPES"
	if testdb.IsMariaDB() {
		mode += ",ORACLE,EMPTY_STRING_IS_NULL"
	}
	odd := dialecttest.Inspect(t, target, "set names latin1", "set sql_mode = '"+mode+"', sql_select_limit = 0, group_concat_max_len = 4, "+
		"sql_quote_show_create = 0, lock_wait_timeout = 77, character_set_results = null, time_zone = '+05:00'")
	const state = "select @@sql_mode, @@sql_select_limit, @@sql_quote_show_create, @@lock_wait_timeout, @@character_set_results, @@max_error_count limit 1"
	before := odd.Render(state)
	fingerprint := odd.Fingerprint()
	plain.Exec("drop table if exists none") // so that it is not remembered
	dialecttest.WantSame(t, "the fingerprint", plain.Fingerprint(), fingerprint)
	dialecttest.WantSame(t, "the definition", odd.Load().Definition, plain.Load().Definition)
	dialecttest.WantSame(t, "the session", odd.Render(state), before)
}

func TestMySQLSchemaOfLockedTables(t *testing.T) {
	target := testdb.MySQL(t)
	in := dialecttest.Inspect(t, target, dialecttest.MySQLSample...)
	fingerprint, definition := in.Fingerprint(), in.Load().Definition
	locker := dialecttest.Inspect(t, target, "flush privileges", "lock tables t write, child write")
	dialecttest.WantSame(t, "the fingerprint", in.Fingerprint(), fingerprint)
	dialecttest.WantSame(t, "the definition", in.Load().Definition, definition)
	locker.Exec("unlock tables")
}

func TestMariaDBCatalogRoundTrips(t *testing.T) {
	relayed, counter := dialecttest.CountTrips(t, testdb.MySQL(t))
	in := dialecttest.Inspect(t, relayed, dialecttest.MySQLSample...)
	if !testdb.IsMariaDB() {
		t.Skip("needs MariaDB")
	}
	for i := range 10 {
		in.Exec(fmt.Sprintf("create procedure p%d() select 'it''s %[1]d'", i),
			fmt.Sprintf("create trigger g%d before insert on child for each row set @a = 'b'", i))
	}
	in.Await(dialecttest.OldEnough)
	var s dialecttest.Schema
	counter.AtMost(t, 9, "the catalog", func() { s = in.Load() })
	dialecttest.WantSame(t, "a body", s.Overloads("p7")[0].Body, "select 'it''s 7'")
	counter.AtMost(t, 10, "the fingerprint after DDL", func() { in.Fingerprint() })
	counter.AtMost(t, 3, "the fingerprint", func() { in.Fingerprint() })
}

// A blocklessConn refuses compound statements, as MySQL does.
type blocklessConn struct{ driver.Conn }

func (c blocklessConn) QueryContext(ctx context.Context, text string, args []driver.NamedValue) (driver.Rows, error) {
	return c.Conn.(driver.QueryerContext).QueryContext(ctx, strings.Replace(text, "begin not atomic", "no such statement", 1), args)
}

func TestMySQLDefinitionsOneByOne(t *testing.T) {
	in := dialecttest.Inspect(t, testdb.MySQL(t), dialecttest.MySQLSample...)
	def, err := dialecttest.ReadSchema(in, func(ctx context.Context, c dialect.Conn) (catalog.Definition, error) {
		return in.Dialect().Definition(ctx, dialect.Conn{Real: blocklessConn{c.Real}})
	})
	dialecttest.WantSame(t, "the error", err, nil)
	dialecttest.WantSame(t, "the definition", def, in.Load().Definition)
}
