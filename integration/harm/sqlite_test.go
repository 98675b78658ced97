package harm

import (
	"os"
	"strings"
	"testing"

	"github.com/freshsql/freshsql"
	"github.com/freshsql/freshsql/internal/testdb"
)

// sqliteApp has had a hit, so its watch has opened the file, and then written 2. Its
// DSN sets no pragma, so a lock is an error at once.
func sqliteApp(t *testing.T) (*app, *spy, testdb.Target) {
	t.Helper()
	target := sqliteFile(t)
	a, s := spyOn(t, target, freshsql.Config{})
	a.SetMaxOpenConns(1)
	a.awaitHit(background, a, "1", read)
	testdb.Exec(t, a, "update t set v = 2")
	a.awaitHit(background, a, "2", read)
	return a, s, target
}

func sqliteFile(t *testing.T, more ...string) testdb.Target {
	t.Helper()
	target := testdb.SQLite(t)
	must(t, seed(t, target, more...).Close())
	target.DSN, _, _ = strings.Cut(target.DSN, "?")
	return target
}

func copyFile(t *testing.T, from, to testdb.Target) {
	t.Helper()
	data, err := os.ReadFile(from.Database)
	must(t, err)
	must(t, os.WriteFile(to.Database, data, 0o600))
}

func TestSQLiteWatchClosesWithThePoolsLastConnection(t *testing.T) {
	a, spy, _ := sqliteApp(t)
	a.SetMaxIdleConns(0)
	if n := spy.open.Load(); n != 0 {
		t.Errorf("%d connections are open", n)
	}
	a.SetMaxIdleConns(1)
	a.awaitHit(background, a, "2", read)
}

func TestCopyOfAnIdleSQLiteFileHasEveryCommit(t *testing.T) {
	a, _, target := sqliteApp(t)
	a.SetMaxIdleConns(0)
	backup := sqliteFile(t)
	copyFile(t, target, backup)
	a.expect(background, backup.Open(t), "2", read)
}

func TestReplacedSQLiteFileKeepsItsRows(t *testing.T) {
	for name, replace := range map[string]func(t *testing.T, from, to testdb.Target){
		"overwritten": copyFile,
		"renamed":     func(t *testing.T, from, to testdb.Target) { must(t, os.Rename(from.Database, to.Database)) },
	} {
		t.Run(name, func(t *testing.T) {
			a, _, target := sqliteApp(t)
			a.SetMaxIdleConns(0)
			replace(t, sqliteFile(t, "update t set v = 3"), target)
			a.SetMaxIdleConns(1)
			a.awaitHit(background, a, "3", read)
			must(t, a.Close())
			a.expect(background, target.Open(t), "3", read)
		})
	}
}

func TestSQLitePragmasThatNeedTheFileAlone(t *testing.T) {
	for pragma, want := range map[string]string{"journal_mode = delete": "delete", "locking_mode = exclusive": "exclusive"} {
		t.Run(pragma, func(t *testing.T) {
			a, _, _ := sqliteApp(t)
			a.expect(background, a, want, "pragma "+pragma)
			a.expect(background, a, "2", read)
			for _, v := range []string{"3", "4"} {
				testdb.Exec(t, a, "update t set v = "+v)
				a.expect(background, a, v, read)
				a.expect(brisk, a, v, read)
			}
		})
	}
}

// Without WAL a reader keeps writers out, and a program with one connection needs no busy_timeout.
func TestSQLiteCatalogReadLocksNoWriterOut(t *testing.T) {
	a, spy := spyOn(t, sqliteFile(t, "pragma journal_mode = delete"), freshsql.Config{})
	a.SetMaxOpenConns(1)
	// This question has many rows, so its lock lasts while the gate holds it.
	gate := spy.hold(t, 1, func(st statement) bool { return st.conn != 1 && strings.Contains(st.text, "tbl_name") })
	eventually(t, "the catalog is read or being read", func() bool {
		return a.expect(brisk, a, "1", read) || gate.arrived.Load() > 0
	})
	testdb.Exec(t, a, "update t set v = 2")
}

func TestSQLiteSchemaCheckLocksNoWriterOut(t *testing.T) {
	a, spy := spyOn(t, sqliteFile(t, "pragma journal_mode = delete"), self())
	a.SetMaxOpenConns(1)
	a.awaitHit(background, a, "1", read)
	spy.take()
	spy.hold(t, 1, func(st statement) bool { return st.conn != 1 && readsCatalog(st) })
	// A name that the catalog lacks has it checked.
	eventually(t, "the schema is checked", func() bool {
		_, err := value(brisk, a, "select v from missing")
		return err != nil && spy.count(readsCatalog) > 0
	})
	testdb.Exec(t, a, "update t set v = 2")
}
