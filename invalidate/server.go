package invalidate

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/parser"
)

// A Link is one connection, lent to the watches for their questions.
type Link struct {
	dialect.Conn
	Snapshots dialect.SnapshotReader
	Identity  dialect.Identity
	// Identified is when Identity was asked for.
	Identified Time
	Server     *Server
	View       *View
	// Allowance is that of the call that the connection is serving.
	Allowance Allowance
	// Own is set while the connection serves the cache, and no caller.
	Own bool
}

func (l *Link) snapshot(ctx context.Context) (dialect.Snapshot, error) {
	return l.Snapshots.Read(ctx, l.Conn, l.Identity.Backend != nil)
}

// A Server is one database, with its catalog and the watches that see all of it.
type Server struct {
	// Key is equal for connections that see the same data.
	Key string
	// Private is set if the server is one connection's own.
	Private bool
	// late is set if writes that the user vouches to report may show only later, as on a standby.
	late bool

	m       *Monitor
	users   int // guarded by m.mu
	catalog atomic.Pointer[Catalog]
	// checks compare the fingerprint, and loads read the catalog.
	checks, loads poll
	// differed is when the latest catalog that a check found outdated was asked for.
	differed atomic.Int64
	compared atomic.Pointer[comparison]
	database databaseWatch
	triggers *triggerWatch
	board    *board // nil unless other servers share the counters
	// suspected is when an outside write, which may be DDL, was last noticed.
	suspected atomic.Int64
	// unsettled is when identities were last found to be out of date.
	unsettled atomic.Int64
	reloaded  atomic.Int64
}

// A databaseWatch notices any write, and tells own commits from the rest.
type databaseWatch interface {
	watch
	// committing is called before a statement that may commit, and committed
	// after it, whatever its outcome.
	committing(ctx context.Context, l *Link, inTransaction bool) Commit
	committed(ctx context.Context, l *Link, c Commit)
	// release closes any connection of the watch's own, until its next question.
	release()
}

// A Commit is an own commit on its way.
type Commit struct {
	// Wrote is set by the caller if the commit certainly wrote, and Ended if
	// the connection is certainly in no transaction afterwards.
	Wrote, Ended bool

	by             databaseWatch
	writer, before string
}

func (m *Monitor) newServer(id *dialect.Identity, key string) *Server {
	s := &Server{Key: key, Private: id.Private, m: m, board: m.Counters.fleet.join(m.Dialect, id)}
	m.poll(&s.checks, Schema, 1)
	m.poll(&s.loads, Schema, 1)
	s.checks.patience, s.checks.margin = 5*time.Second, ample
	s.loads.patience, s.loads.margin = 5*time.Second, unlimited
	if m.Dialect == parser.Generic {
		s.checks.offline, s.checks.margin, s.loads.offline, s.loads.margin = true, -unlimited, true, -unlimited
	}
	// A result that is read between the report of a write and its replay would stay.
	s.late = m.Self && id.Standby && (id.Follows || m.Counters.fleet != nil)
	s.reloaded.Store(id.Reloaded)
	switch {
	case !m.Watches.Has(Database) && (!s.late || !id.Follows):
	case m.Dialect == parser.Postgres:
		s.database = newSnapshotWatch(s)
	default:
		s.database = newVersionWatch(s, id.File)
	}
	if m.Watches.Has(Triggers) && m.Dialect != parser.MySQL {
		s.triggers = newTriggerWatch(m, key)
	}
	return s
}

// Release lets go of SQLite's file, which some pragmas need to have to themselves.
func (s *Server) Release() {
	if s.database != nil {
		s.database.release()
	}
}

// observe looks in a snapshot for what changes results without a write. It
// reports whether the snapshot is of this server at all.
func (s *Server) observe(snapshot dialect.Snapshot) bool {
	same := snapshot.Server == s.Key
	if !same || snapshot.Reloaded > s.reloaded.Load() {
		// Entries may have been stored under identities that no longer held.
		raise(&s.unsettled, Now())
		s.m.Counters.move(Schema, s.m.Counters.epoch)
		raise(&s.reloaded, Time(snapshot.Reloaded))
	}
	return same
}

// Outdated reports whether the connection's identity must be read again.
func (l *Link) Outdated() bool {
	return l.Server == nil || l.Identified <= Time(l.Server.unsettled.Load())
}

// Committing is called before a statement that may commit a write.
func (l *Link) Committing(ctx context.Context, inTransaction bool) Commit {
	if l.Server == nil || l.Server.database == nil {
		return Commit{}
	}
	return l.Server.database.committing(ctx, l, inTransaction)
}

// Committed is called once for each Committing, after the statement.
func (l *Link) Committed(ctx context.Context, c Commit) {
	if c.by != nil {
		c.by.committed(ctx, l, c)
	}
}
