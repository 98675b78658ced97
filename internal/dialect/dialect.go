// Package dialect says what the cache needs of a database, and holds what all
// databases share. Each one is a sub-package, and package known lists them.
package dialect

import (
	"context"
	"database/sql/driver"

	"github.com/freshsql/freshsql/internal/catalog"
)

// A Dialect is one kind of database. Its methods leave the session as they found it.
// What only some databases can do is in the interfaces that follow.
type Dialect interface {
	// Traits returns the same value each time.
	Traits() *Traits
	// Recognize reports whether c reaches such a database, given what "select version()" returned.
	Recognize(ctx context.Context, c Conn, version string, versionErr error) bool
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
	// Statuses returns that of each transaction id, or none.
	Statuses(ctx context.Context, c Conn, ids []uint64) ([]Status, error)
	// HeldIDs returns how many levels of the open transaction have an id. The next
	// statement must end the innermost. Only after ErrAborted can it no longer commit.
	HeldIDs(ctx context.Context, c Conn, q IDQuestion) (int, error)
}

// A Status is what became of a transaction or a savepoint. The zero value is unknown.
type Status uint8

// A savepoint that was not rolled back has the status of its transaction.
const (
	InProgress Status = iota + 1
	Committed
	Aborted
)

// An IDQuestion is about an open transaction.
type IDQuestion struct {
	// Savepoints is set if it has any, and Take if it is to be given an id first.
	Savepoints, Take bool
}

// A SnapshotReader asks for snapshots on one connection, whose identity is given.
type SnapshotReader interface {
	Read(ctx context.Context, c Conn, id *Identity) (Snapshot, error)
}

// A Snapshot is a server's answer to "has anything been written?".
type Snapshot struct {
	// Server and Reloaded are as in Identity.
	Server   string
	Reloaded int64
	// Progress rises by at least one with each transaction that wrote. On a
	// standby it is the position of replay.
	Progress uint64
	// Every id below Next has finished or is a savepoint's, except for those that Running
	// lists, ascending and with commas. A standby has neither.
	Next    uint64
	Running string
	Standby bool
	// Lagging is set on a standby that has more to replay, or cannot say: there a
	// commit can show before Progress moves.
	Lagging bool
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
