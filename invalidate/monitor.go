package invalidate

import (
	"context"
	"database/sql/driver"
	"iter"
	"log/slog"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/memo"
	"github.com/freshsql/freshsql/parser"
)

// A Set is a set of watches.
type Set uint8

// With returns s and the given watch.
func (s Set) With(watch Cause) Set { return s | 1<<watch }

// Has reports whether the watch is in the set.
func (s Set) Has(watch Cause) bool { return s&(1<<watch) != 0 }

// Without returns s less the given watch.
func (s Set) Without(watch Cause) Set { return s &^ (1 << watch) }

// All yields the watches in the set.
func (s Set) All() iter.Seq[Cause] {
	return func(yield func(Cause) bool) {
		for watch := Database; s>>watch != 0; watch++ {
			if s.Has(watch) && !yield(watch) {
				return
			}
		}
	}
}

// Options configure a Monitor.
type Options struct {
	Dialect parser.Dialect
	Watches Set
	// Self is set if the user vouches for tables that no watch covers.
	Self         bool
	MaxStaleness time.Duration
	ETLQuery     string
	ETLTables    []string
	EventTable   string
	// Connect opens a connection of the wrapped driver for the monitor's own use.
	Connect func(context.Context) (driver.Conn, error)
	// Aside calls job in the background, with the cache's spare connection if alike
	// accepts that, or else with nil.
	Aside func(ctx context.Context, alike func(*Link) bool, job func(context.Context, *Link))
	Log   *slog.Logger
	// Budget bounds the bytes that are kept about identities.
	Budget int
}

// A Monitor watches all the servers that one cache's connections reach.
type Monitor struct {
	Options
	Counters *Counters
	Asker    dialect.Dialect
	Signals  dialect.Signals

	health  [causes]*health
	session *health
	views   *memo.Table[View]

	mu      sync.Mutex
	servers []*Server // the least recently joined first
	serial  int
	closed  bool
}

// NewMonitor returns a monitor that moves the given counters.
func NewMonitor(counters *Counters, o Options) *Monitor {
	m := &Monitor{
		Options:  o,
		Counters: counters,
		Asker:    dialect.For(o.Dialect),
		Signals:  dialect.SignalsFor(o.Dialect),
		session:  &health{name: "session", log: o.Log},
		views:    memo.New[View](o.Budget),
	}
	for cause := range causes {
		if o.Watches.Has(cause) || cause == Schema {
			m.health[cause] = &health{name: cause.String(), log: o.Log}
		}
	}
	return m
}

// Statuses returns the record of each watch, then of the schema and session checks
// and the shared tier.
func (m *Monitor) Statuses() []Status {
	var all []Status
	for _, h := range append(m.health[:], m.session) {
		if h != nil {
			all = append(all, h.Status())
		}
	}
	if fleet := m.Counters.fleet; fleet != nil {
		all = append(all, fleet.health.Status())
	}
	return all
}

// Identify reads a connection's identity, and records how that went.
func (m *Monitor) Identify(ctx context.Context, c dialect.Conn, settings ...string) (dialect.Identity, error) {
	id, err := m.Asker.Identify(ctx, c, settings...)
	if err == nil {
		m.session.answered()
	} else if ctx.Err() == nil {
		m.session.failed(err, true)
	}
	return id, err
}

// Join returns the server of a connection, which must Leave it in the end.
func (m *Monitor) Join(id *dialect.Identity) *Server {
	m.mu.Lock()
	defer m.mu.Unlock()
	var s *Server
	if id.Private {
		m.serial++
		s = m.newServer(id, id.Server+"#"+strconv.Itoa(m.serial))
	} else if i := slices.IndexFunc(m.servers, func(s *Server) bool { return s.Key == id.Server }); i >= 0 {
		s = m.servers[i]
		m.servers = slices.Delete(m.servers, i, i+1)
	} else {
		s = m.newServer(id, id.Server)
	}
	s.users++
	m.servers = append(m.servers, s)
	return s
}

// Leave undoes Join. A few servers outlast their connections, since pools
// close those that are idle.
func (m *Monitor) Leave(left *Server) {
	m.mu.Lock()
	left.users--
	last := left.users == 0
	m.mu.Unlock()
	if last {
		left.Release()
	}
	m.sweep()
}

// Close lets go of every server, each once its last connection has left.
func (m *Monitor) Close() {
	m.mu.Lock()
	m.closed = true
	m.mu.Unlock()
	m.views.Clear()
	m.sweep()
}

func (m *Monitor) sweep() {
	m.mu.Lock()
	defer m.mu.Unlock()
	spare := 2
	for i, s := range slices.Backward(m.servers) {
		if s.users > 0 {
			continue
		}
		if !s.Private && !m.closed && spare > 0 {
			spare--
			continue
		}
		m.servers = slices.Delete(m.servers, i, i+1)
	}
}

// Servers returns the servers that are known now.
func (m *Monitor) Servers() []*Server {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.servers)
}

func (m *Monitor) poll(p *poll, cause Cause, limit int) {
	p.health, p.limit, p.patience = m.health[cause], limit, time.Second
}
