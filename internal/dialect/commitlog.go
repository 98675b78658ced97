package dialect

import (
	"context"
	"errors"
)

// A CommitLogger is a Dialect whose server can keep a log of its commits.
type CommitLogger interface {
	// CommitLog returns the log of the server's present run. The error is an [Unproven]
	// unless the server's settings prove that the log has every commit.
	CommitLog(ctx context.Context, c Conn) (CommitLog, error)
}

// Unproven names what a server or a user lacks for a watch.
type Unproven string

func (u Unproven) Error() string { return string(u) }

// ErrOtherLog means that the server has been restarted, reset or replaced since a CommitLog was made.
var ErrOtherLog = errors.New("the server's log is not the one that was known")

// A CommitLog asks any connection to its server about the log. It is safe for concurrent use.
type CommitLog interface {
	// Name is equal in two processes only if their snapshots can be compared.
	Name() string
	// Step is what each commit adds to Progress at least, or 0 if commits cannot be counted.
	Step() uint64
	// Snapshot has only Progress, which is odd while it is Lagging.
	Snapshot(ctx context.Context, c Conn) (Snapshot, error)
	// Activity is far slower to read.
	Activity(ctx context.Context, c Conn) (Activity, error)
}

// Activity is the storage engine's account of writes, which has even those of an
// administrator who has turned the log off.
type Activity struct {
	// Writes rises by at least one when a row is written, which is before its commit.
	Writes uint64
	// Pending is set if a write that is counted may have yet to commit.
	Pending bool
	// Redo changes with each commit, and with much else.
	Redo string
}
