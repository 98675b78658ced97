package invalidate

import (
	"context"
	"database/sql/driver"
	"errors"
	"log/slog"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/memo"
)

// Options configure a Monitor.
type Options struct {
	Counters *Counters
	Dialect  dialect.Dialect
	Watches  []Kind
	// Self is set if the user vouches for tables that no watch covers.
	Self         bool
	MaxStaleness time.Duration
	// Connect opens a connection of the wrapped driver for a watch's own use.
	Connect func(context.Context) (driver.Conn, error)
	// Aside calls job in the background, with the cache's spare connection if alike
	// accepts that, or else with nil.
	Aside func(ctx context.Context, alike func(*Conn) bool, job func(context.Context, *Conn))
	Log   *slog.Logger
	// Budget bounds the bytes that are kept of the watches that have a Scope.
	Budget int
}

// A Monitor watches all the servers that one cache's connections reach.
type Monitor struct {
	Options
	Signals dialect.Signals

	// exact are the watches that see a write arrive, variable the Variable ones, and
	// purging those that bring news of purges.
	exact, variable, purging Set
	schema, session          *Health
	scoped                   *memo.Table[Watch]
	unvetted                 atomic.Bool

	mu      sync.Mutex
	servers []*Server // the least recently joined first
	serial  int
	closed  bool
}

// NewMonitor returns a monitor that knows no server yet.
func NewMonitor(o Options) *Monitor {
	m := &Monitor{
		Options: o,
		Signals: o.Dialect.Signals(),
		schema:  NewHealth(Schema.Name, o.Log),
		session: NewHealth("session", o.Log),
		scoped:  memo.New[Watch](o.Budget),
	}
	for i := range m.Watches {
		kind := &m.Watches[i]
		if kind.health = NewHealth(kind.Cause.Name, o.Log); kind.Reports >= AllWrites {
			m.exact = m.exact.with(i)
		}
		if kind.Vet != nil && !kind.StandbyOnly {
			m.unvetted.Store(true)
		}
		if kind.Variable {
			m.variable = m.variable.with(i)
		}
		if kind.Cause.Purges {
			m.purging = m.purging.with(i)
		}
	}
	return m
}

// Unvetted reports whether no server has yet been found to suit the watches.
func (m *Monitor) Unvetted() bool { return m.unvetted.Load() }

// Vet returns why the watches cannot work on a connection's server. It is for a program's
// start: once a server has passed, a change of its settings costs hits and no errors.
func (m *Monitor) Vet(ctx context.Context, c dialect.Conn) error {
	for _, kind := range m.Watches {
		if kind.Vet == nil || kind.StandbyOnly {
			continue
		}
		err := kind.Vet(ctx, c)
		if _, unproven := errors.AsType[dialect.Unproven](err); unproven {
			return err
		} else if dialect.Interrupted(err) {
			return nil // the next connection will tell
		}
	}
	m.unvetted.Store(false) // the watch reports any other failure
	return nil
}

// Purging returns the watches that bring news of other caches' purges. Every read needs those.
func (m *Monitor) Purging() Set { return m.purging }

// DropsAll reports whether any outside commit at all drops the results that these watches cover.
func (m *Monitor) DropsAll(watches Set) bool {
	for i := range watches.all() {
		if m.Watches[i].Reports == AllCommits {
			return true
		}
	}
	return false
}

// Names returns those of the given watches.
func (m *Monitor) Names(watches Set) (names []string) {
	for i := range watches.all() {
		names = append(names, m.Watches[i].Cause.Name)
	}
	return names
}

// Notices reports whether the watches notice at least so much, for every cached table.
func (m *Monitor) Notices(least Reports) bool {
	return !m.Self && !slices.ContainsFunc(m.Watches, func(k Kind) bool { return k.Reports != Relayed && k.Reports < least })
}

// ServesTransactions reports whether every cached table has a watch that may be asked inside one.
func (m *Monitor) ServesTransactions() bool {
	return !m.Self && !slices.ContainsFunc(m.Watches, func(k Kind) bool { return k.Reports != Relayed && !k.InTransactions })
}

// SeesWrites reports whether one of the watches sees a write arrive.
func (m *Monitor) SeesWrites(watches Set) bool { return watches&m.exact != 0 }

// Scoped reports whether a connection's watches depend on its identity.
func (m *Monitor) Scoped() bool {
	return slices.ContainsFunc(m.Watches, func(k Kind) bool { return k.Scope != nil })
}

// Statuses returns the record of each watch, then of the schema and session checks.
func (m *Monitor) Statuses() (all []Status) {
	for _, kind := range m.Watches {
		if status := kind.health.Status(); kind.Reports != Relayed && (!kind.StandbyOnly || status.Questions > 0) {
			all = append(all, status)
		}
	}
	return append(all, m.schema.Status(), m.session.Status())
}

// Identify reads a connection's identity, and records how that went.
func (m *Monitor) Identify(ctx context.Context, c dialect.Conn, settings ...string) (dialect.Identity, error) {
	id, err := m.Dialect.Identify(ctx, c, settings...)
	if err == nil {
		m.session.Answered()
	} else if ctx.Err() == nil {
		m.session.Failed(err, true)
	}
	return id, err
}

// Join gives a connection the server and the watches of its new identity. It must
// Leave in the end.
func (m *Monitor) Join(c *Conn, sameServer bool) {
	m.mu.Lock()
	old := c.Server
	if !sameServer {
		m.joinLocked(c)
	}
	c.watches = append(c.watches[:0], c.Server.watches...)
	for i := range m.Watches {
		if kind := &m.Watches[i]; kind.Scope != nil {
			c.watches[i] = m.scopedLocked(c, kind)
		}
	}
	m.mu.Unlock()
	if !sameServer && old != nil {
		m.Leave(old)
	}
}

func (m *Monitor) joinLocked(c *Conn) {
	key := c.Identity.Server
	if c.Identity.Private {
		m.serial++
		key += "#" + strconv.Itoa(m.serial)
	}
	if i := slices.IndexFunc(m.servers, func(s *Server) bool { return s.Key == key }); i >= 0 {
		c.Server = m.servers[i]
		m.servers = slices.Delete(m.servers, i, i+1)
	} else {
		m.newServer(c, key)
	}
	c.Server.users++
	m.servers = append(m.servers, c.Server)
}

func (m *Monitor) scopedLocked(c *Conn, kind *Kind) Watch {
	const size = 2048
	scope := kind.Scope(c)
	key := kind.Cause.Name + "\x00" + c.Server.Key + "\x00" + scope
	if w := m.scoped.Get(key); w != nil && (*w).State().Server == c.Server {
		return *w
	}
	w := kind.New(c, newBase(c.Server, kind, scope))
	m.scoped.Put(key, &w, size)
	return w
}

// Leave undoes Join. A few servers outlast their connections, since pools
// close those that are idle.
func (m *Monitor) Leave(left *Server) {
	m.mu.Lock()
	left.users--
	last := left.users == 0
	m.sweepLocked()
	m.mu.Unlock()
	if last {
		left.Release()
	}
}

// Close lets go of every server, each once its last connection has left.
func (m *Monitor) Close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.closed = true
	m.scoped.Clear()
	m.sweepLocked()
}

func (m *Monitor) sweepLocked() {
	kept := 0
	for i, s := range slices.Backward(m.servers) {
		switch {
		case s.users > 0:
		case !s.Private && !m.closed && kept < 2:
			kept++
		default:
			m.servers = slices.Delete(m.servers, i, i+1)
		}
	}
}

// Servers returns the servers that are known now.
func (m *Monitor) Servers() []*Server {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.servers)
}
