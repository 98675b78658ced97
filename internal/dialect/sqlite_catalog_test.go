package dialect_test

import (
	"strings"
	"testing"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/testdb"
)

const sqliteSample = `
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

func TestSQLiteCatalog(t *testing.T) {
	s := inspect(t, testdb.SQLite(t), sqliteSample, "create temp table parent (n int)").load()
	s.wantKinds(map[string]catalog.Kind{
		"Parent": catalog.Table, "bare": catalog.View, "Docs": catalog.Foreign, "Docs_content": catalog.Foreign,
		"docs_meta": catalog.Table, "sqlite_master": catalog.System, "sqlite_sequence": catalog.System,
	})
	wantSame(t, "a view", s.relation(`a as "b`).Query, "select id, v from parent")
	wantSame(t, "child", s.relation("child"), catalog.Relation{Name: s.name("child"), Columns: s.relation("child").Columns,
		Keys: []catalog.ForeignKey{{Parent: s.name("Parent"), OnDelete: catalog.Delete, OnUpdate: catalog.Update}}})
	parent := s.relation("Parent")
	wantSame(t, "replaces", parent.Replaces, true)
	wantSame(t, "parent's trigger", parent.Triggers[0].On, catalog.Delete)
	wantMention(t, "insert into child", parent.Triggers[0].Body)
	wantSame(t, "the view's trigger", s.relation("bare").Triggers[0].On, catalog.Insert)
}

func TestSQLiteFingerprint(t *testing.T) {
	target := testdb.SQLite(t)
	in, out := inspect(t, target), inspect(t, target, sqliteSample)
	in.moves(out, "create table n (a)", "alter table n add b", "alter table n rename b to c", "alter table n rename to m",
		"drop trigger put", "drop view bare", "create table o (a)", "drop table o; create table o (a)")
	in.stays(in, "insert into m values (1, 2)", "delete from m", "create temp table mine (n)", "pragma wal_checkpoint")

	first := inspect(t, testdb.SQLite(t), "create view v as select 1")
	rebuilt := inspect(t, testdb.SQLite(t), "create view v as select 2")
	if first.fingerprint() == rebuilt.fingerprint() {
		t.Error("two schemas of the same version have one fingerprint")
	}
}

func TestSQLiteSchemaGivesUpOnALock(t *testing.T) {
	target := testdb.SQLite(t)
	// Only without a write-ahead log does a writer block readers. An hour would outlast the test.
	target.DSN = strings.NewReplacer("(wal)", "(delete)", "(10000)", "(3600000)").Replace(target.DSN)
	in := inspect(t, target, "create table t (n)")
	locker := inspect(t, target, "begin exclusive")
	if _, err := readSchema(in, in.dialect().Fingerprint); err == nil {
		t.Error("a locked file has a fingerprint")
	}
	if _, err := readSchema(in, in.dialect().Definition); err == nil {
		t.Error("a locked file has a catalog")
	}
	locker.exec("rollback")
	wantMention(t, "3600000", in.render("pragma busy_timeout"))
	in.load().wantKinds(map[string]catalog.Kind{"t": catalog.Table})
}
