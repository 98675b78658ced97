//go:build mattn

// Package testdb is a file that scripts/test-versions lays over internal/testdb.
// It is kept here so that only this module requires the driver.
package testdb

import _ "github.com/mattn/go-sqlite3" // registers sqlite3
