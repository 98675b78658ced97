package invalidate

import (
	"sync/atomic"
	"time"

	"github.com/freshsql/freshsql/internal/clock"
	"github.com/freshsql/freshsql/internal/dialect"
)

// A Server is one database, with its catalog and the watches that see all of it.
type Server struct {
	// Key is equal for connections that see the same data.
	Key string
	// Private is set if the server is one connection's own.
	Private bool

	monitor *Monitor
	users   int // guarded by monitor.mu
	// late is set if the user vouches to report writes, but they show here only
	// later, as on a standby. A result that was read in between would stay for good.
	late bool
	// watches has one for each kind without a Scope, and commits is one of them or nil.
	watches []Watch
	commits CommitWatch

	catalog atomic.Pointer[Catalog]
	// checks compare the fingerprint, and loads read the catalog.
	checks, loads Poll
	compared      atomic.Pointer[comparison]
	// differed is when the latest catalog that a check found outdated was asked for.
	differed clock.Latest
	// suspected is when an outside write, which may be DDL, was last noticed.
	suspected clock.Latest
	// othersWrote is when one was last noticed that was certainly not the cache's own.
	othersWrote clock.Latest
	// unsettled is when identities were last found to be out of date.
	unsettled clock.Latest
	// reloaded is when the server last read its configuration, by its own clock.
	reloaded clock.Latest
}

// newServer makes the server of a connection.
func (m *Monitor) newServer(c *Conn, key string) {
	id := &c.Identity
	s := &Server{Key: key, Private: id.Private, monitor: m, watches: make([]Watch, len(m.Watches))}
	c.Server = s
	s.checks = Poll{Health: m.schema, Limit: 1, Patience: 5 * time.Second, Margin: ample}
	s.loads = Poll{Health: m.schema, Limit: 1, Patience: 5 * time.Second, Margin: clock.Forever}
	if m.Dialect.Traits().Mute {
		s.checks.Offline, s.checks.Margin, s.loads.Offline, s.loads.Margin = true, -clock.Forever, true, -clock.Forever
	}
	s.late = m.Self && id.Standby && (id.Follows || m.Counters.Peers != nil)
	s.reloaded.Raise(clock.Time(id.Reloaded))
	for i := range m.Watches {
		if kind := &m.Watches[i]; kind.Scope == nil && (!kind.StandbyOnly || s.late && id.Follows) {
			if s.watches[i] = kind.New(c, newBase(s, kind, "")); kind.Reports == AllCommits {
				s.commits = s.watches[i].(CommitWatch)
			}
		}
	}
}

// Monitor returns the monitor that the server belongs to.
func (s *Server) Monitor() *Monitor { return s.monitor }

// Suspect has the server's catalog checked before the next hit.
func (s *Server) Suspect() { s.suspected.Touch() }

// OthersWroteSince reports whether a watch has since dropped every result for a write from elsewhere.
func (s *Server) OthersWroteSince(t clock.Time) bool { return s.othersWrote.Load() > max(t, 0) }

// Release closes the watches' own connections to the server, until their next question.
func (s *Server) Release() {
	if s.commits != nil {
		s.commits.Release()
	}
}

// observe reports whether a snapshot is of this server at all.
func (s *Server) observe(snapshot dialect.Snapshot) bool {
	same, reloaded := snapshot.Server == s.Key, clock.Time(snapshot.Reloaded)
	if !same || reloaded > s.reloaded.Load() {
		// Entries may have been stored under identities that no longer held.
		s.unsettled.Touch()
		s.monitor.Counters.move(Schema, s.monitor.Counters.epoch)
		s.reloaded.Raise(reloaded)
	}
	return same
}
