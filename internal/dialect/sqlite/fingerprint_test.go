package sqlite_test

import (
	"testing"

	"github.com/freshsql/freshsql/internal/dialect/internal/dialecttest"
	"github.com/freshsql/freshsql/internal/testdb"
)

func TestSQLiteFingerprint(t *testing.T) {
	target := testdb.SQLite(t)
	in, out := dialecttest.Inspect(t, target), dialecttest.Inspect(t, target, dialecttest.SQLiteSample)
	in.Moves(out, "create table n (a)", "alter table n add b", "alter table n rename b to c", "alter table n rename to m",
		"drop trigger put", "drop view bare", "create table o (a)", "drop table o; create table o (a)")
	in.Stays(in, "insert into m values (1, 2)", "delete from m", "create temp table mine (n)", "pragma wal_checkpoint")

	first := dialecttest.Inspect(t, testdb.SQLite(t), "create view v as select 1")
	rebuilt := dialecttest.Inspect(t, testdb.SQLite(t), "create view v as select 2")
	if first.Fingerprint() == rebuilt.Fingerprint() {
		t.Error("two schemas of the same version have one fingerprint")
	}
}
