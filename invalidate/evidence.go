package invalidate

import (
	"context"
	"crypto/subtle"
	"fmt"
	"slices"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/shared"
	"github.com/freshsql/freshsql/keying"
	"github.com/freshsql/freshsql/parser"
)

// A Subject is what one result depends on.
type Subject struct {
	Group     *Group
	Watches   Set
	Statement uint32
	// Aged is set if only purges invalidate it.
	Aged bool
}

// A Proof is what this server knows of a subject, in terms that others share.
type Proof struct {
	shared.Evidence
	board *board
	// marks are those that invalidate the subject. With everything set, any does.
	marks      []string
	everything bool
}

// heardFleet reports whether the fleet allows hits and fills. Only under self does
// it carry news that no other watch would bring.
func (l *Link) heardFleet(ctx context.Context, since, start Time) bool {
	return l.Server.board.heard(ctx, l, since, start) || !l.Server.m.Self
}

// InFleet reports whether the shared counters can be relied on, for a read that
// began at start.
func (l *Link) InFleet(ctx context.Context, start Time) bool {
	b := l.Server.board
	return b != nil && b.heard(ctx, l, start-l.Server.m.MaxStaleness, start) && !b.failing.Load()
}

// Proof is called after Confirm and InFleet, and after the read has taken its tick:
// whatever changes the proof later moves a counter too. It returns nil while others
// have yet to hear of an own write to the subject.
func (l *Link) Proof(subject Subject) *Proof {
	c := l.Server.Catalog()
	if c == nil {
		return nil
	}
	p := &Proof{board: l.Server.board, marks: []string{allPurged, statementMark(subject.Statement)}}
	var tables []catalog.Name
	tables, p.everything = l.Server.m.Counters.tablesOf(subject.Group)
	for _, table := range tables {
		if p.marks = append(p.marks, tableMark(tablePurged, table)); !subject.Aged {
			p.marks = append(p.marks, tableMark(tableWritten, table))
		}
	}
	if !subject.Aged {
		p.marks = append(p.marks, allWritten)
	}
	p.add("schema", c.fingerprint)
	for cause := range subject.Watches.All() {
		if !l.testify(p, l.watch(cause), c, tables) {
			return nil
		}
	}

	b := p.board
	b.mu.Lock()
	defer b.mu.Unlock()
	copy(p.Generation[:], b.known.Generation)
	if p.Version = b.known.Number; !p.standsLocked(p.Version) {
		return nil
	}
	return p
}

// tablesOf sets unnamed if some of the group's tables have no counter of their own.
func (c *Counters) tablesOf(g *Group) (tables []catalog.Name, unnamed bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, counter := range g.counters {
		if counter.name != (catalog.Name{}) {
			tables = append(tables, counter.name)
		} else if slices.Contains(c.tables.overflow[:], counter) {
			unnamed = true
		}
	}
	return tables, unnamed
}

// add takes the answers in any order.
func (p *Proof) add(parts ...string) {
	digest := keying.Digest(parts...)
	subtle.XORBytes(p.Answers[:], p.Answers[:], digest[:])
}

// testify adds a watch's last answer, as far as it concerns the tables.
func (l *Link) testify(p *Proof, w watch, in *Catalog, tables []catalog.Name) bool {
	concerns := func(s spread) bool {
		return s.all || p.everything || slices.ContainsFunc(s.tables, func(n catalog.Name) bool { return slices.Contains(tables, n) })
	}
	switch w := w.(type) {
	case *snapshotWatch:
		w.mu.Lock()
		defer w.mu.Unlock()
		p.Progress = w.base.Progress
		p.add("database", fmt.Sprint(w.base.Standby))
	case *etlWatch:
		w.mu.Lock()
		defer w.mu.Unlock()
		p.add("etl", w.stamp)
		p.marks = append(p.marks, answerMark(w.stamp))
		return w.stamp != ""
	case *eventWatch:
		w.mu.Lock()
		defer w.mu.Unlock()
		p.marks = append(p.marks, eventsDeleted)
		for e, fingerprint := range w.seen {
			if concerns(p.board.spreads.ofEvent(l, in, e)) {
				p.add("events", e.Database, e.Catalog, e.Schema, e.Table, fingerprint)
				p.marks = append(p.marks, answerMark(e.Table+fingerprint))
			}
		}
	case *triggerWatch:
		w.mu.Lock()
		defer w.mu.Unlock()
		p.add("triggers")
		for table, token := range w.log.Tokens {
			if concerns(p.board.spreads.ofTable(in, table)) {
				p.add("triggers", table.Schema, table.Name, token)
			}
		}
	default:
		return false // SQLite's versions compare only within one connection
	}
	return true
}

// leftStamp is called when the timestamp of a load is no longer the answer.
func (b *board) leftStamp(stamp string) {
	if stamp != "" {
		b.post(answerMark(stamp))
	}
}

// leftEvents is called with the names that changed, and their fingerprints before.
func (b *board) leftEvents(changed []dialect.Event, before map[dialect.Event]string) {
	if b == nil {
		return
	}
	var marks []string
	for _, e := range changed {
		if fingerprint, known := before[nameOf(e)]; known {
			marks = append(marks, answerMark(e.Table+fingerprint))
		}
		if e.Fingerprint == "" {
			marks = append(marks, eventsDeleted)
		}
	}
	b.post(marks...)
}

// Accepts reports whether a result with that evidence is at least as fresh as one
// that this server's watches would let it serve.
func (p *Proof) Accepts(theirs *shared.Evidence) bool {
	if !p.Compares(theirs) || theirs.Progress < p.Progress {
		return false
	}
	b := p.board
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.known.Generation == string(theirs.Generation[:]) && p.standsLocked(theirs.Version)
}

// Compares reports whether it can be told which of the two is the newer.
func (p *Proof) Compares(theirs *shared.Evidence) bool {
	return p.Generation == theirs.Generation && p.Answers == theirs.Answers
}

// standsLocked reports whether none of the marks was raised after version, or is about to be.
func (p *Proof) standsLocked(version uint64) bool {
	b := p.board
	if p.everything {
		return b.known.Number <= version && len(b.unsent.marks) == 0
	}
	return !slices.ContainsFunc(p.marks, func(mark string) bool { return b.marks[mark] > version || b.unsent.marks[mark] != 0 })
}

// Steady reports whether the connection still reaches its server, and moves the epoch
// if PostgreSQL has reloaded its configuration. A local result from under changed
// settings dies with that epoch, but a shared one would not.
func (l *Link) Steady(ctx context.Context) bool {
	if l.Server.m.Dialect != parser.Postgres {
		return true
	}
	snapshot, err := l.snapshot(ctx)
	return err == nil && l.Server.observe(snapshot)
}

// Suspicion returns when the schema last fell under suspicion, and whether the
// catalog has been compared with the database since.
func (l *Link) Suspicion() (at Time, cleared bool) {
	s := l.Server
	at = Time(s.m.Counters.suspected.Load())
	return at, s.Catalog() != nil && s.checks.fresh(at)
}
