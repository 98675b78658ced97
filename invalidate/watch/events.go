package watch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/clock"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/invalidate"
)

// eventWatch follows a table in which load jobs list the tables that they changed.
type eventWatch struct {
	*invalidate.Base
	table   string
	reports *reportedEvents
	own     ownWrites

	mu sync.Mutex
	// seen maps each name, an Event without its fingerprint, to that fingerprint.
	seen                    map[dialect.Event]string
	lastAsked, lastAnswered clock.Time
}

// A purge on another server arrives as an event.
var eventsCause = &invalidate.Cause{Name: Events, Purges: true}

// anyEventDeleted is the answer that a name is retired with when it leaves the table.
const anyEventDeleted = "*"

func eventsKind(s Settings, _ dialect.Dialect) (invalidate.Kind, bool) {
	reports := &reportedEvents{}
	return invalidate.Kind{Cause: eventsCause, Reports: invalidate.Announced, Scope: byIdentity,
		New: func(_ *invalidate.Conn, b *invalidate.Base) invalidate.Watch {
			return &eventWatch{Base: b, table: s.EventTable, reports: reports}
		},
	}, true
}

func (*eventWatch) Covers(*catalog.Catalog, catalog.Read) invalidate.Coverage {
	return invalidate.Blanket
}

// OwnTables returns the event table of each schema, and what it reads if it is a view.
func (w *eventWatch) OwnTables(in *catalog.Catalog, o catalog.Options) []catalog.Name {
	names, _ := in.Find(w.table) // Ask reports a missing table
	return append(names, tablesRead(in, "select 1 from "+w.table, o)...)
}

func (w *eventWatch) Sync(ctx context.Context, c *invalidate.Conn, need invalidate.Need) bool {
	if w.own.unreported() {
		need.NotBefore = clock.Now()
	} else if need.Stage == invalidate.BeforeFill {
		need.NotBefore = w.Counters.Suspected() // as after each purge, which writes an event
	}
	return w.Confirm(ctx, c, need.NotBefore, w)
}

func (w *eventWatch) Ask(ctx context.Context, c *invalidate.Conn, asked clock.Time) error {
	events, err := w.Server.Monitor().Signals.ReadEvents(ctx, c.DB, w.table)
	if err != nil {
		return err
	}
	// The job may have made the table too, since the catalog was read.
	if unknown := w.apply(c, events, asked); len(unknown) > 0 && c.CheckSchema(ctx, asked) {
		w.logUnknown(c, unknown)
	}
	return nil
}

// apply reports what has changed, and returns the rows whose names it cannot find.
func (w *eventWatch) apply(c *invalidate.Conn, events []dialect.Event, asked clock.Time) (unknown []dialect.Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if asked < w.lastAsked {
		return nil
	}
	now := make(map[dialect.Event]string, len(events))
	for _, e := range events {
		now[nameOf(e)] = e.Fingerprint
	}
	in := w.Server.LastCatalog()
	if w.seen == nil || in == nil {
		w.DropAll()
	} else if changed := differences(w.seen, now); len(changed) > 0 {
		w.retire(c, changed)
		w.reports.once(w.source(c, in.Catalog), changed, w.lastAnswered, asked, func(e dialect.Event) {
			if !w.report(c, in.Catalog, e) && e.Fingerprint != "" {
				unknown = append(unknown, e)
			}
		})
	}
	w.seen, w.lastAsked, w.lastAnswered = now, asked, clock.Now()
	w.own.applied(w.Counters, in, func() []catalog.Name { return w.OwnTables(in.Catalog, namesOf(c)) })
	w.Health.Describe(fmt.Sprint(len(events), " names"))
	return unknown
}

// source names the rows that the connection reads, for the identities that read the
// same. A view or a policy can show each identity other rows with the same fingerprint.
func (w *eventWatch) source(c *invalidate.Conn, in *catalog.Catalog) string {
	if reads := in.Analyze("select 1 from "+w.table, namesOf(c)).Reads; len(reads) == 1 && reads[0].Kind != catalog.View {
		if table, ok := in.Relation(reads[0].Name); ok && len(table.Policies) == 0 {
			return w.Server.Key + "\x00" + table.Name.String()
		}
	}
	return w.Server.Key + "\x00" + byIdentity(c)
}

func (w *eventWatch) retire(c *invalidate.Conn, changed []dialect.Event) {
	var answers []string
	for _, e := range changed {
		if fingerprint, known := w.seen[nameOf(e)]; known {
			answers = append(answers, e.Table+fingerprint)
		}
		if e.Fingerprint == "" {
			answers = append(answers, anyEventDeleted)
		}
	}
	w.Counters.Retire(c, answers...)
}

func (w *eventWatch) Position(c *invalidate.Conn, subject invalidate.Subject) (invalidate.Position, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	p := invalidate.Position{Revocable: []string{anyEventDeleted}}
	for e, fingerprint := range w.seen {
		find := func() []catalog.Name {
			names, _ := Find(c, subject.In.Catalog, e) // a name that is not found changes nothing
			return names
		}
		if subject.AffectedBy(e, find) {
			p.Answers = append(p.Answers, []string{Events, e.Database, e.Catalog, e.Schema, e.Table, fingerprint})
			p.Revocable = append(p.Revocable, e.Table+fingerprint)
		}
	}
	return p, true
}

func nameOf(e dialect.Event) dialect.Event {
	e.Fingerprint = ""
	return e
}

// differences includes names that are gone, with no fingerprint: whoever deleted
// their rows may have deleted a new one too.
func differences(before, after map[dialect.Event]string) (changed []dialect.Event) {
	for e, fingerprint := range after {
		if before[e] != fingerprint {
			e.Fingerprint = fingerprint
			changed = append(changed, e)
		}
	}
	for e := range before {
		if _, stays := after[e]; !stays {
			changed = append(changed, e)
		}
	}
	return changed
}

func (w *eventWatch) report(c *invalidate.Conn, in *catalog.Catalog, e dialect.Event) (known bool) {
	names, err := findEvent(c, in, e)
	if errors.Is(err, errOtherDatabase) {
		return true
	}
	w.Server.Suspect() // load jobs replace views and tables
	if slices.Contains(names, EveryTable) {
		w.Counters.ReportAll(eventsCause)
	} else {
		w.Drop(in, names)
	}
	return err == nil
}

func (w *eventWatch) logUnknown(c *invalidate.Conn, rows []dialect.Event) {
	for _, e := range rows {
		if _, err := findEvent(c, w.Server.LastCatalog().Catalog, e); err != nil {
			w.reports.once("the log", []dialect.Event{nameOf(e)}, 0, clock.Now(), func(dialect.Event) {
				w.Server.Monitor().Log.Warn("freshsql: the event table has a row for an unknown table", "error", err)
			})
		}
	}
}
