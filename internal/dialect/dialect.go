// Package dialect holds all the SQL that is particular to one database.
package dialect

import (
	"cmp"
	"context"
	"database/sql/driver"
	"reflect"
	"strings"
	"time"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/parser"
)

// A Dialect is one kind of database. Its methods leave the session as they found it.
// What only some databases can do is in the interfaces that follow.
type Dialect interface {
	// Traits returns the same value each time.
	Traits() *Traits
	// Identify reads all that makes this connection's results differ from another's.
	// It also asks for the named settings, which must be plain words and dots.
	Identify(ctx context.Context, c Conn, settings ...string) (Identity, error)
	// Instance returns what Identity.Server lacks to tell a server from every other
	// in the world, and not only from those that one pool reaches.
	Instance(ctx context.Context, c Conn) (string, error)
	// DataSet names the data that a connection reaches, or is "" if no other process
	// can reach it. No role, restart, failover or mount point changes the name, so
	// different data may share one. It is part of a key in Redis, and may never change.
	DataSet(id *Identity) string
	// HoldsLock reports whether the session may hold an advisory lock. It has taken
	// none but the named ones, where "" stands for a name that is not known.
	HoldsLock(ctx context.Context, c Conn, names []string) (bool, error)
	// InTransaction returns an error where it cannot tell.
	InTransaction(ctx context.Context, c Conn) (bool, error)
	// Fingerprint changes when the schema or a right does.
	Fingerprint(ctx context.Context, c Conn) (string, error)
	// Definition reads the schema.
	Definition(ctx context.Context, c Conn) (catalog.Definition, error)
	// Signals returns a new value, for one cache.
	Signals() Signals
}

// A Snapshotter is a Dialect whose server counts its commits.
type Snapshotter interface {
	// NewSnapshotReader returns the reader for one connection.
	NewSnapshotReader() SnapshotReader
}

// A SnapshotReader asks for snapshots on one connection, whose identity is given.
type SnapshotReader interface {
	Read(ctx context.Context, c Conn, id *Identity) (Snapshot, error)
}

// A Versioner is a Dialect that tells a connection whether others have committed.
type Versioner interface {
	// DataVersion changes when any other connection commits. Values compare only
	// within one connection. It returns ErrBusy behind a lock.
	DataVersion(ctx context.Context, c Conn) (string, error)
	// NeverWait makes a connection of the cache's own fail at once on a lock.
	NeverWait(ctx context.Context, c Conn) error
}

// An Autocommitter is a Dialect whose identities can have ManualCommit.
type Autocommitter interface {
	// CommitEach turns that off, on a connection of the cache's own.
	CommitEach(ctx context.Context, c Conn) error
}

// A Stepper is a Dialect that computes rows on demand, and shows how.
type Stepper interface {
	// StepsCheaply reports whether a query gets from any row to the next, or to its
	// end, in a fixed amount of work.
	StepsCheaply(c Conn, text string, args []driver.NamedValue) bool
}

// A Backend is the server's process behind a connection.
type Backend interface {
	// Gone reports, through another connection, whether the process has certainly ended.
	Gone(ctx context.Context, c Conn) bool
}

// ReadCatalog builds the catalog of the database that c is connected to.
func ReadCatalog(ctx context.Context, c Conn, d Dialect) (*catalog.Catalog, error) {
	if d.Traits().Mute {
		return catalog.Generic(), nil
	}
	def, err := d.Definition(ctx, c)
	if err != nil {
		return nil, err
	}
	return catalog.New(def), nil
}

// Identity is what a server reports of one connection.
type Identity struct {
	// Server is equal for connections that see the same data and catalog.
	Server string
	// Private is set if no other connection is known to see the same data.
	Private bool
	// File is the path of an SQLite database.
	File string
	// Databases are the names that the current database goes by.
	Databases []string
	// Settings spells out the role and every setting that can shape a result.
	Settings string
	// Parsing is the part of Settings that a prepared statement keeps.
	Parsing string
	// Reloaded is when the connection last read the server's configuration.
	Reloaded int64
	Syntax   parser.Syntax
	Path     []string
	// Application lists the program's own functions in SQLite.
	Application catalog.ApplicationFunctions
	// Hidden is set if the session has state that Settings cannot spell out,
	// such as a temporary table.
	Hidden bool
	// ManualCommit is set if statements do not commit by themselves.
	ManualCommit bool
	// Named holds the settings that were asked for by name. One that is unset is nil.
	Named map[string]*string
	// Standby is set if the server shows another's writes late, and Follows if its
	// snapshot then says how far it has come.
	Standby, Follows bool
	// Pooled is set if a pooler may serve the connection, and Borrowed if some of its
	// settings may be those that another client left behind.
	Pooled, Borrowed bool
	// Timeout is how long the server lets a query run, or 0.
	Timeout time.Duration
	// Backend is nil unless one known process serves the connection.
	Backend Backend
}

// Equal reports whether two connections get the same results.
func (id *Identity) Equal(other *Identity) bool {
	return id.Server == other.Server && id.Settings == other.Settings && id.Hidden == other.Hidden && reflect.DeepEqual(id.Named, other.Named)
}

// Is reports whether a name, as someone typed it, may be the current database's.
func (id *Identity) Is(database string) bool {
	database = strings.Trim(database, " \t\"'`[]")
	for _, name := range id.Databases {
		if strings.EqualFold(name, database) {
			return true
		}
	}
	return database == "" || len(id.Databases) == 0
}

// For returns the Dialect of a kind of database.
func For(kind parser.Dialect) Dialect {
	switch kind {
	case parser.Postgres:
		return postgres{}
	case parser.MySQL:
		return mysql{}
	case parser.SQLite:
		return sqlite{}
	default:
		return generic{}
	}
}

var kinds = map[string]parser.Dialect{
	"generic": parser.Generic, "postgres": parser.Postgres, "mysql": parser.MySQL, "sqlite": parser.SQLite,
}

var aliases = map[string]string{"postgresql": "postgres", "mariadb": "mysql", "sqlite3": "sqlite"}

// UsualName turns another name of a dialect into its own, and leaves any other word as it is.
func UsualName(word string) string { return cmp.Or(aliases[word], word) }

// Names returns those that cache_dialect accepts.
func Names() []string { return []string{"postgres", "mysql", "sqlite", "generic"} }

// Named returns the dialect that cache_dialect calls name.
func Named(name string) (parser.Dialect, bool) {
	kind, ok := kinds[UsualName(name)]
	return kind, ok
}

// Evident returns the kind of database, if the driver serves only one.
func Evident(d driver.Driver) (parser.Dialect, bool) {
	pkg := PackageOf(d)
	if strings.Contains(pkg, "sqlite") {
		return parser.SQLite, true
	}
	return parser.MySQL, strings.HasSuffix(pkg, "go-sql-driver/mysql")
}

// Detect finds the kind of database behind a new connection. It asks the
// server, since other databases speak PostgreSQL's protocol and tracers hide
// the driver's type.
func Detect(ctx context.Context, c Conn, d driver.Driver) (parser.Dialect, error) {
	if kind, ok := Evident(d); ok {
		return kind, nil
	}
	version, err := c.Value(ctx, "select version()")
	switch {
	case Interrupted(err):
		return 0, err
	case isPostgres(version):
		return parser.Postgres, nil
	case err == nil && answers(ctx, c, "select @@innodb_page_size"):
		return parser.MySQL, nil
	case err != nil && answers(ctx, c, "select sqlite_version()"):
		return parser.SQLite, nil
	}
	return parser.Generic, ctx.Err()
}

// answers looks at the value, since a test double may answer anything.
func answers(ctx context.Context, c Conn, query string) bool {
	value, err := c.Value(ctx, query)
	return err == nil && len(value) > 3 && strings.Trim(value, "0123456789.") == ""
}

// PackageOf returns the import path of the package that defines a driver.
func PackageOf(d driver.Driver) string {
	t := reflect.TypeOf(d)
	if t == nil {
		return ""
	}
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t.PkgPath()
}
