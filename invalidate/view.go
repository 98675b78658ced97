package invalidate

import (
	"context"
	"strings"
	"sync/atomic"
	"time"

	"github.com/freshsql/freshsql/parser"
)

// concurrentQuestions is how many connections may ask one question at once.
const concurrentQuestions = 4

// viewSize is roughly the bytes that a View takes.
const viewSize = 2048

// A watch is a question whose answer changes when data does.
type watch interface {
	state() *question
	// ask gets an answer on the link's connection and moves the counters of what
	// has changed. Calls may overlap, and finish in any order. An error means no
	// hits for now; errInconclusive does too, but is not a fault.
	ask(ctx context.Context, l *Link, asked Time) error
}

// A question is what all watches have in common. A watch's first answer moves
// its counter, so a watch can be dropped and made anew at any time.
type question struct {
	poll
	counters *Counters
	cause    Cause
	counter  *Counter
	echo     echo
	// unexplained is when an own commit last ended that the next answer may take for another's.
	unexplained atomic.Int64
}

func (q *question) init(m *Monitor, cause Cause, scope string, limit int) {
	m.poll(&q.poll, cause, limit)
	q.perIdentity = cause == ETL || cause == Events || m.Dialect == parser.MySQL
	q.counters, q.cause, q.counter = m.Counters, cause, m.Counters.watch(cause, scope)
}

func (q *question) state() *question { return q }

// changed drops every result that the watch covers.
func (q *question) changed() { q.counters.move(q.cause, q.counter) }

func (q *question) outsideWrite(s *Server) {
	raise(&s.suspected, Now())
	q.changed()
}

// A View holds the watches whose answers depend on who asks: each role and
// search path can have its own timestamp and event table.
type View struct {
	etl    *etlWatch
	events *eventWatch
	// These two are of a shared view. Others keep a pointer to its triggers.
	triggers atomic.Pointer[triggerWatch]
	ledger   ledger
}

// View returns the watches of an identity.
func (m *Monitor) View(identity string) *View {
	if m.Watches.Without(Database) == 0 {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	v := m.views.Get(identity)
	if v == nil {
		v = &View{}
		if m.Watches.Has(ETL) {
			v.etl = newETLWatch(m, identity)
		}
		if m.Watches.Has(Events) {
			v.events = newEventWatch(m, identity)
		}
		m.views.Put(identity, v, viewSize)
	}
	return v
}

// shared returns a view for what several identities have in common.
func (m *Monitor) shared(subject ...string) *View {
	key := strings.Join(subject, "\x00")
	m.mu.Lock()
	defer m.mu.Unlock()
	v := m.views.Get(key)
	if v == nil {
		v = &View{}
		m.views.Put(key, v, viewSize)
	}
	return v
}

func (l *Link) watch(cause Cause) watch {
	switch cause {
	case Database:
		return l.Server.database
	case ETL:
		return l.View.etl
	case Events:
		return l.View.events
	default:
		return l.triggers()
	}
}

// triggers is the server's watch, except in MySQL, where each database has a log.
func (l *Link) triggers() *triggerWatch {
	if l.Server.triggers != nil {
		return l.Server.triggers
	}
	if l.View.triggers.Load() == nil {
		scope := l.Server.Key + "\x00" + l.Identity.Path[0]
		shared := &l.Server.m.shared("triggers", scope).triggers
		shared.CompareAndSwap(nil, newTriggerWatch(l.Server.m, scope))
		l.View.triggers.CompareAndSwap(nil, shared.Load())
	}
	return l.View.triggers.Load()
}

// ask makes sure that each of the watches has an answer from after since.
func (l *Link) ask(ctx context.Context, watches Set, since Time) bool {
	for cause := range watches.All() {
		w, since := l.watch(cause), since
		if cause == ETL {
			since = max(since, l.Identified) // a new session sees a load at once
		}
		if !w.state().confirm(ctx, l, since, w.ask) {
			return false
		}
	}
	return true
}

// Prime is called before a miss is sent. It reports whether each of the watches
// has an answer to compare later ones with, and has heard the echo of own writes.
func (l *Link) Prime(ctx context.Context, watches Set) bool {
	if l.Server.board != nil && !l.heardFleet(ctx, 0, Now()) {
		return false
	}
	for cause := range watches.All() {
		q := l.watch(cause).state()
		since := Time(q.unexplained.Load())
		if q.echo.due() || cause == Triggers && l.triggers().asksBeforeMiss() {
			since = Now()
		} else if cause == Events {
			since = Time(l.Server.m.Counters.suspected.Load()) // as each purge is announced
		}
		if !l.ask(ctx, Set(0).With(cause), since) {
			return false
		}
	}
	return true
}

// Confirm is called before a hit. It reports whether the counters are up to
// date for a read that began at start.
func (l *Link) Confirm(ctx context.Context, watches Set, start Time) bool {
	since := start - l.Server.m.MaxStaleness
	return (l.Server.board == nil || l.heardFleet(ctx, since, start)) && l.ask(ctx, watches, since)
}

// ConfirmSchema is Confirm for the catalog. It comes second, since the watches
// may raise suspicion.
func (l *Link) ConfirmSchema(ctx context.Context, start Time) bool {
	s := l.Server
	return l.Check(ctx, max(start-SchemaInterval, Time(s.suspected.Load()), Time(s.m.Counters.suspected.Load())))
}

// Survey finds out now and then which tables have triggers, since no hit asks
// about a table that had none.
func (l *Link) Survey(ctx context.Context, start Time) {
	if m := l.Server.m; m.Watches.Has(Triggers) {
		altered := Time(m.Counters.altered.Load())
		l.triggers().retryAfter(altered)
		l.ask(ctx, Set(0).With(Triggers), max(start-max(time.Second, m.MaxStaleness), altered))
	}
}
