package freshsql

import (
	"database/sql"
	"database/sql/driver"
	"testing"
)

func TestDriverOfAnEmptyDSN(t *testing.T) {
	empty, err := sql.Open("freshsql", "")
	if err != nil {
		t.Fatal(err)
	}
	defer empty.Close()
	if err := empty.Ping(); err == nil {
		t.Error("an empty DSN connected")
	}
	bare, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		t.Fatal(err)
	}
	defer bare.Close()
	caches := map[*Cache]bool{}
	for range 2 {
		connector, err := empty.Driver().(driver.DriverContext).OpenConnector(":memory:")
		if err != nil {
			t.Fatal(err)
		}
		db := sql.OpenDB(connector)
		defer db.Close()
		cache, err := From(db)
		if err != nil || caches[cache] {
			t.Fatalf("no cache of its own: %v", err)
		}
		caches[cache] = true
		if got := db.Driver().(interface{ Unwrap() driver.Driver }).Unwrap(); got != bare.Driver() {
			t.Errorf("Unwrap returned %T", got)
		}
	}
}
