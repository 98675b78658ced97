package testdb

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"

	_ "modernc.org/sqlite" // registers sqlite
)

// sqliteDriver is modernc's, or with sqlite3 mattn's, which scripts/test-versions links in.
var sqliteDriver = cmp.Or(os.Getenv("FRESHSQL_SQLITE_DRIVER"), "sqlite")

// IsModernc reports which of the two SQLite drivers the tests run on.
func IsModernc() bool { return sqliteDriver == "sqlite" }

// Pragma returns the DSN parameter by which the SQLite driver sets a pragma.
func Pragma(name, value string) string {
	if IsModernc() {
		return "_pragma=" + name + "(" + value + ")"
	}
	return "_" + name + "=" + value
}

// SQLiteAt returns the target for a DSN of SQLite that ends in a ?query.
func SQLiteAt(t testing.TB, dsn string) Target {
	t.Helper()
	needEngine(t, "sqlite")
	return Target{Name: "sqlite", Engine: "sqlite", Driver: sqliteDriver, DSN: dsn}
}

// SQLite returns a new, empty database in a file.
func SQLite(t testing.TB) Target {
	t.Helper()
	path := filepath.Join(t.TempDir(), "test.db")
	escaped := strings.NewReplacer("%", "%25", "#", "%23", "?", "%3F").Replace(path)
	pragmas := []string{Pragma("busy_timeout", "10000"), Pragma("journal_mode", "wal"), Pragma("foreign_keys", "1"), Pragma("synchronous", "off")}
	target := SQLiteAt(t, "file:"+escaped+"?"+strings.Join(pragmas, "&"))
	target.Database = path
	// Connections that race to switch a new file to WAL fail at once.
	Check(t, target.run("select 1"))
	return target
}
