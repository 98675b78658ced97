package sqlite_test

import (
	"strings"
	"testing"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/dialect/internal/dialecttest"
	"github.com/freshsql/freshsql/internal/testdb"
)

func TestSQLiteCatalog(t *testing.T) {
	s := dialecttest.Inspect(t, testdb.SQLite(t), dialecttest.SQLiteSample, "create temp table parent (n int)").Load()
	s.WantKinds(map[string]catalog.Kind{
		"Parent": catalog.Table, "bare": catalog.View, "Docs": catalog.Foreign, "Docs_content": catalog.Foreign,
		"docs_meta": catalog.Table, "sqlite_master": catalog.System, "sqlite_sequence": catalog.System,
	})
	dialecttest.WantSame(t, "a view", s.Relation(`a as "b`).Query, "select id, v from parent")
	dialecttest.WantSame(t, "child", s.Relation("child"), catalog.Relation{Name: s.Name("child"), Columns: s.Relation("child").Columns,
		Keys: []catalog.ForeignKey{{Parent: s.Name("Parent"), OnDelete: catalog.Delete, OnUpdate: catalog.Update, References: []string{"id"}}}, BytewiseKeys: true})
	parent := s.Relation("Parent")
	dialecttest.WantSame(t, "replaces", parent.Replaces, true)
	dialecttest.WantSame(t, "parent's trigger", parent.Triggers[0].On, catalog.Delete)
	dialecttest.WantMention(t, "insert into child", parent.Triggers[0].Body)
	dialecttest.WantSame(t, "the view's trigger", s.Relation("bare").Triggers[0].On, catalog.Insert)
}

func TestSQLiteSchemaGivesUpOnALock(t *testing.T) {
	target := testdb.SQLite(t)
	// Only without a write-ahead log does a writer block readers. An hour would outlast the test.
	target.DSN = strings.NewReplacer(testdb.Pragma("journal_mode", "wal"), testdb.Pragma("journal_mode", "delete"),
		testdb.Pragma("busy_timeout", "10000"), testdb.Pragma("busy_timeout", "3600000")).Replace(target.DSN)
	in := dialecttest.Inspect(t, target, "create table t (n)")
	locker := dialecttest.Inspect(t, target, "begin exclusive")
	if _, err := dialecttest.ReadSchema(in, in.Dialect().Fingerprint); err == nil {
		t.Error("a locked file has a fingerprint")
	}
	if _, err := dialecttest.ReadSchema(in, in.Dialect().Definition); err == nil {
		t.Error("a locked file has a catalog")
	}
	locker.Exec("rollback")
	dialecttest.WantMention(t, "3600000", in.Render("pragma busy_timeout"))
	in.Load().WantKinds(map[string]catalog.Kind{"t": catalog.Table})
}
