package testdb

import (
	_ "embed" // for the rental shop
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// dataVariable names a folder that holds chinook/ and pagila/, two public samples.
const dataVariable = "FRESHSQL_DATA"

//go:embed rental_shop.sql
var rentalShop string

// EachMusicStore is like Each, on a generated music store, and also on Chinook if
// FRESHSQL_DATA is set. Both have names like invoice_line in PostgreSQL, and like
// InvoiceLine in MySQL and SQLite.
func EachMusicStore(t *testing.T, body func(*testing.T, Target), namesOrEngines ...string) {
	t.Helper()
	eachLoaded(t, "generated", generateMusicStore, body, namesOrEngines...)
	if os.Getenv(dataVariable) != "" {
		eachLoaded(t, "chinook", chinook, body, namesOrEngines...)
	}
}

// EachRentalShop runs body on a generated film rental shop in PostgreSQL, and also
// on Pagila if FRESHSQL_DATA is set.
func EachRentalShop(t *testing.T, body func(*testing.T, Target)) {
	t.Helper()
	eachLoaded(t, "generated", func(t testing.TB, target Target) { Check(t, target.run(rentalShop)) }, body, "pq")
	if os.Getenv(dataVariable) != "" {
		eachLoaded(t, "pagila", Pagila, body, "pq")
	}
}

func eachLoaded(t *testing.T, sample string, load func(testing.TB, Target), body func(*testing.T, Target), namesOrEngines ...string) {
	t.Helper()
	t.Run(sample, func(t *testing.T) {
		Each(t, func(t *testing.T, target Target) {
			load(t, target)
			body(t, target)
		}, namesOrEngines...)
	})
}

func chinook(t testing.TB, target Target) {
	t.Helper()
	// The scripts for servers begin by making a database of their own.
	file, preamble := "Chinook_Sqlite.sql", ""
	switch target.Engine {
	case "postgres":
		file, preamble = "Chinook_PostgreSql.sql", `\c chinook;`
	case "mysql":
		file, preamble = "Chinook_MySql.sql", "USE `Chinook`;"
		target.DSN += "&multiStatements=true"
	}
	text, err := os.ReadFile(sampleFile(t, "chinook", file))
	Check(t, err)
	_, script, found := strings.Cut(string(text), preamble)
	if !found {
		t.Fatalf("%s lacks the line %s", file, preamble)
	}
	Check(t, target.run(script))
}

// Pagila loads the Pagila film rentals into PostgreSQL, or skips the test.
func Pagila(t testing.TB, target Target) {
	t.Helper()
	schema, data := sampleFile(t, "pagila", "pagila-schema.sql"), sampleFile(t, "pagila", "pagila-data.sql")
	psql, err := Program("psql")
	Check(t, err)
	out, err := exec.Command(psql, "-Xq", "-v", "ON_ERROR_STOP=1", "-f", schema, "-f", data, target.DSN).CombinedOutput()
	if err != nil {
		t.Fatalf("loading Pagila: %v\n%s", err, out)
	}
}

// sampleFile returns the path of a public sample's file, or skips the test.
func sampleFile(t testing.TB, folder, file string) string {
	t.Helper()
	dir := os.Getenv(dataVariable)
	path := filepath.Join(dir, folder, file)
	if _, err := os.Stat(path); dir == "" || err != nil {
		t.Skipf("needs sample data: set %s to the absolute path of a folder that holds %s/%s", dataVariable, folder, file)
	}
	return path
}
