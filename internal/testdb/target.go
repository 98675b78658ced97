package testdb

import (
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	_ "github.com/go-sql-driver/mysql" // registers mysql
	_ "github.com/jackc/pgx/v5/stdlib" // registers pgx
	_ "github.com/lib/pq"              // registers postgres
)

// A Target is one database, and the driver that reaches it.
type Target struct {
	Name   string // pq, pgx, mysql or sqlite
	Engine string // postgres, mysql or sqlite
	Driver string // the registered name
	DSN    string // ends in a ?query, so &key=value can follow
	// Database is the database's name, or SQLite's file.
	Database string
	// Server is nil for SQLite.
	Server *Server
}

// Target reaches a database of s as its superuser. The name is pq, pgx or mysql.
func (s *Server) Target(name, database string) Target {
	target := Target{Name: name, Engine: "postgres", Driver: name, Database: database, Server: s,
		DSN: fmt.Sprintf("postgres://postgres@%s/%s?sslmode=disable", s.Addr, database)}
	switch name {
	case "pq":
		target.Driver = "postgres"
	case "mysql":
		target.Engine = "mysql"
		target.DSN = fmt.Sprintf("root@tcp(%s)/%s?parseTime=true", s.Addr, database)
	}
	return target
}

var databases atomic.Int64

// NewDatabase makes an empty database on s. The name is pq, pgx or mysql.
func (s *Server) NewDatabase(t testing.TB, name string) Target {
	t.Helper()
	database := fmt.Sprint("test", databases.Add(1))
	admin, create := s.Target(name, "postgres"), "create database "+database
	drop := "drop database if exists " + database + " with (force)"
	if name == "mysql" {
		admin = s.Target(name, "")
		admin.DSN, drop = admin.DSN+"&lock_wait_timeout=0&foreign_key_checks=0", "drop database if exists "+database
	} else if PostgresVersion(t) >= 15 {
		create += " strategy file_copy" // the default also writes each page to the log
	}
	Check(t, admin.run(create))
	// Dropping only saves room, and the test may have stopped the server.
	t.Cleanup(func() { _ = admin.run(drop) })
	return s.Target(name, database)
}

// RecreateMySQL empties the target's database, which is quicker than making another.
func (target Target) RecreateMySQL(t testing.TB) {
	t.Helper()
	admin := target.Server.Target("mysql", "")
	admin.DSN += "&foreign_key_checks=0&multiStatements=true"
	Check(t, admin.run(fmt.Sprintf("drop database %s; create database %[1]s", target.Database)))
}

// As returns the target for another user, who has no password.
func (target Target) As(user string) Target {
	_, rest, _ := strings.Cut(target.DSN, "@")
	target.DSN = user + "@" + rest
	if target.Engine == "postgres" {
		target.DSN = "postgres://" + target.DSN
	}
	return target
}

// With returns the DSN for freshsql, with params such as "cache_watch=self&cache_ttl=1s".
func (target Target) With(params string) string {
	return strings.TrimSuffix(target.DSN+"&cache_driver="+target.Driver+"&"+params, "&")
}

// Open returns a pool of the bare driver that closes with the test.
func (target Target) Open(t testing.TB) *sql.DB {
	t.Helper()
	db, err := sql.Open(target.Driver, target.DSN)
	Check(t, err)
	t.Cleanup(func() {
		// MySQL's driver reports an idle connection whose server has restarted.
		if err := db.Close(); !errors.Is(err, driver.ErrBadConn) {
			Check(t, err)
		}
	})
	return db
}

// run runs SQL on a connection of its own.
func (target Target) run(text string) error {
	db, err := sql.Open(target.Driver, target.DSN)
	if err != nil {
		return err
	}
	_, err = db.Exec(text)
	return errors.Join(err, db.Close())
}
