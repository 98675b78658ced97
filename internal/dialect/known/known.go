// Package known lists the databases that have a dialect. To add one, write a
// package beside this one that implements dialect.Dialect, and list it here.
package known

import (
	"context"
	"database/sql/driver"
	"slices"
	"strings"

	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/dialect/generic"
	"github.com/freshsql/freshsql/internal/dialect/mysql"
	"github.com/freshsql/freshsql/internal/dialect/postgres"
	"github.com/freshsql/freshsql/internal/dialect/sqlite"
)

// all has one line for each database, in the order in which Detect tries them.
var all = []dialect.Dialect{
	postgres.Dialect,
	mysql.Dialect,
	sqlite.Dialect,
	generic.Dialect,
}

// Generic is the dialect of a database that no other recognises.
var Generic = generic.Dialect

func find(match func(dialect.Dialect) bool) (dialect.Dialect, bool) {
	if i := slices.IndexFunc(all, match); i >= 0 {
		return all[i], true
	}
	return Generic, false
}

// Named returns the dialect that cache_dialect calls word.
func Named(word string) (dialect.Dialect, bool) {
	return find(func(d dialect.Dialect) bool { return slices.Contains(d.Traits().Words, word) })
}

// Names returns the usual name of each dialect.
func Names() (names []string) {
	for _, d := range all {
		names = append(names, d.Traits().Words[0])
	}
	return names
}

// UsualName turns another name of a dialect into its usual one, and leaves any other word as it is.
func UsualName(word string) string {
	if d, ok := Named(word); ok {
		return d.Traits().Words[0]
	}
	return word
}

// Evident returns the dialect of a driver that serves only one kind of database.
func Evident(drv driver.Driver) (dialect.Dialect, bool) {
	return find(func(d dialect.Dialect) bool {
		return d.Traits().Drivers != "" && strings.Contains(dialect.PackageOf(drv), d.Traits().Drivers)
	})
}

// Detect finds the dialect of a new connection. It asks the server, since other
// databases speak PostgreSQL's protocol and tracers hide the driver's type.
func Detect(ctx context.Context, c dialect.Conn, drv driver.Driver) (dialect.Dialect, error) {
	if d, ok := Evident(drv); ok {
		return d, nil
	}
	version, err := c.Value(ctx, "select version()")
	if dialect.Interrupted(err) {
		return Generic, err
	}
	if d, ok := find(func(d dialect.Dialect) bool { return d.Recognize(ctx, c, version, err) }); ok {
		return d, nil
	}
	return Generic, ctx.Err()
}
