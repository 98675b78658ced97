package watch

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/clock"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/footprint"
	"github.com/freshsql/freshsql/invalidate"
)

// triggerWatch follows the log that installed triggers keep. This file is for a log that
// has a token for each table, and triggers_rows.go for one that names rows.
type triggerWatch struct {
	*invalidate.Base
	own ownWrites
	// retried is when the DDL ran that last ended a pause after failures.
	retried clock.Latest
	// unhelped counts the questions since a snapshot last spared reading the log.
	unhelped atomic.Uint64

	mu sync.RWMutex
	// rows is nil unless the log names rows. Then log is empty.
	rows      *rowLog
	log       dialect.TriggerLog
	before    dialect.Snapshot // taken before the log was read, if at all
	lastAsked clock.Time
}

var triggersCause = &invalidate.Cause{Name: Triggers}

func triggersKind(_ Settings, d dialect.Dialect) (invalidate.Kind, bool) {
	kind := invalidate.Kind{Cause: triggersCause, Reports: invalidate.AllWrites, Variable: true, InTransactions: true,
		New: func(_ *invalidate.Conn, b *invalidate.Base) invalidate.Watch { return &triggerWatch{Base: b} },
	}
	if d.Traits().DatabasesAreSchemas { // each then has a log of its own
		kind.Scope = func(c *invalidate.Conn) string { return c.Identity.Path[0] }
	}
	return kind, !d.Traits().Mute
}

func (w *triggerWatch) Covers(_ *catalog.Catalog, read catalog.Read) invalidate.Coverage {
	w.mu.RLock()
	defer w.mu.RUnlock()
	if w.coversLocked(read.Name) {
		return invalidate.ByName
	}
	return invalidate.NotCovered
}

func (w *triggerWatch) coversLocked(table catalog.Name) bool {
	if w.rows != nil {
		return w.rows.tables[table] != nil
	}
	return w.log.Tokens[table] != ""
}

func (w *triggerWatch) Sync(ctx context.Context, c *invalidate.Conn, need invalidate.Need) bool {
	switch need.Stage {
	case invalidate.BeforePlan:
		altered := w.Counters.Altered()
		if altered > w.retried.Load() {
			w.retried.Raise(altered)
			w.Retry() // own DDL may have mended the cause of its failures
		}
		return w.Confirm(ctx, c, w.coverageAfter(c.Reading, need, altered), w)
	case invalidate.BeforeFill:
		if !w.own.unreported() && !w.asksBeforeMiss(c.Reading) {
			return w.Confirm(ctx, c, 0, w)
		}
		need.NotBefore = clock.Now()
	case invalidate.BeforeHit:
	}
	notBefore, release := w.want(c.Reading, need)
	defer release()
	return w.Confirm(ctx, c, notBefore, w)
}

// coverageAfter returns how recent an answer must be to say which tables are covered. No
// hit asks about a table without triggers, so this looks now and then for new ones.
func (w *triggerWatch) coverageAfter(tables []catalog.Name, need invalidate.Need, altered clock.Time) clock.Time {
	w.mu.RLock()
	defer w.mu.RUnlock()
	if w.rows != nil {
		return w.rows.coverageAfter(tables, need, altered)
	}
	return max(min(need.NotBefore, need.Start-time.Second), altered)
}

func (w *triggerWatch) Ask(ctx context.Context, c *invalidate.Conn, asked clock.Time) error {
	w.mu.RLock()
	namesRows := w.rows != nil
	w.mu.RUnlock()
	if namesRows {
		if err := w.askRows(ctx, c, asked); !errors.Is(err, dialect.ErrNoTriggers) {
			return err
		}
	}
	snapshot, err := w.glance(ctx, c)
	if err != nil {
		return err
	}
	log, current := w.asOf(snapshot)
	if !current {
		log, err = w.Server.Monitor().Signals.ReadTriggersAfter(ctx, c.DB, log)
	}
	if log.NamesRows {
		return w.askRows(ctx, c, asked)
	}
	if err != nil {
		snapshot = dialect.Snapshot{}
	}
	// With the log gone no table is covered, and other watches take them over.
	if err == nil || errors.Is(err, dialect.ErrNoTriggers) {
		w.apply(log, snapshot, asked)
	}
	return err
}

// glance reads the server's snapshot, which costs a fraction of reading the log.
// It returns none where that would not help: on a busy server it tries just two
// questions in sixteen.
func (w *triggerWatch) glance(ctx context.Context, c *invalidate.Conn) (dialect.Snapshot, error) {
	if n := w.unhelped.Add(1); n > 4 && n%16 > 1 {
		return dialect.Snapshot{}, nil
	}
	snapshot, err := c.Snapshot(ctx)
	if err != nil || snapshot.Lagging {
		return dialect.Snapshot{}, err
	}
	snapshot.Reloaded = 0 // it differs between connections, and is no commit
	return snapshot, nil
}

// asOf returns the last log, which is current if nothing has committed since before it was read.
func (w *triggerWatch) asOf(snapshot dialect.Snapshot) (log dialect.TriggerLog, current bool) {
	w.mu.RLock()
	defer w.mu.RUnlock()
	if snapshot == (dialect.Snapshot{}) || snapshot != w.before {
		return w.log, false
	}
	w.unhelped.Store(0)
	return w.log, true
}

func (w *triggerWatch) apply(log dialect.TriggerLog, before dialect.Snapshot, asked clock.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if asked < w.lastAsked {
		return
	}
	var written []footprint.Footprint
	reach := map[catalog.Name]catalog.Events{}
	same := len(log.Tokens) == len(w.log.Tokens) && w.lastAsked != 0 && w.rows == nil
	for name, token := range log.Tokens {
		old, known := w.log.Tokens[name]
		same = same && known
		if old != token {
			written, reach[name] = append(written, whole(name)), catalog.AnyWrite
		}
	}
	w.rows, w.log, w.before, w.lastAsked = nil, log, before, asked
	if same {
		w.dropLocked(written, reach)
	} else {
		w.resetLocked(len(log.Tokens))
	}
	w.own.applied(w.Counters, w.Server.LastCatalog(), func() []catalog.Name { return slices.Collect(maps.Keys(log.Tokens)) })
}

func whole(table catalog.Name) footprint.Footprint {
	return footprint.Footprint{Table: table, Part: footprint.Whole}
}

// resetLocked is for when a table may have been swapped for another, and results change watches.
func (w *triggerWatch) resetLocked(covered int) {
	w.CoverageChanged()
	w.DropAll()
	w.own.of = nil
	w.Health.Describe(fmt.Sprint(covered, " tables"))
}

// dropLocked drops what was written. The log has all that a write does to covered tables,
// so only others get what its kinds may reach, and only if no exact watch has those.
func (w *triggerWatch) dropLocked(written []footprint.Footprint, kinds map[catalog.Name]catalog.Events) {
	if in := w.Server.LastCatalog(); in != nil && len(kinds) > 0 && !w.Server.Monitor().Notices(invalidate.AllWrites) {
		for source, events := range kinds {
			for _, table := range in.Reach(source, events) {
				if !w.coversLocked(table) {
					written = append(written, whole(table))
				}
			}
		}
	}
	if len(written) > 0 {
		w.DropParts(written)
	}
}

// asksBeforeMiss reports whether a miss on the tables needs a new answer first. Without one:
//
//  1. outside: attaches a partition
//  2. reader: misses, and stores rows that include the partition's
//  3. outside: detaches or drops it
//  4. reader: asks before its hit, and finds the catalog as it was before step 1
//
// TestTriggersNoticeAChildThatCameAndWent goes through these steps.
func (w *triggerWatch) asksBeforeMiss(tables []catalog.Name) bool {
	w.mu.RLock()
	defer w.mu.RUnlock()
	return w.log.HasParents || w.rows != nil && slices.ContainsFunc(tables, func(name catalog.Name) bool {
		table := w.rows.tables[name]
		return table != nil && table.HasChildren
	})
}

func (w *triggerWatch) Position(c *invalidate.Conn, _ invalidate.Subject) (invalidate.Position, bool) {
	w.mu.RLock()
	defer w.mu.RUnlock()
	p := invalidate.Position{Answers: [][]string{{Triggers}}}
	for _, table := range c.Reading {
		token := w.log.Tokens[table]
		if w.rows != nil && w.coversLocked(table) {
			if token = w.rows.token(table); token == "" {
				return p, false
			}
		}
		if token != "" {
			p.Answers = append(p.Answers, []string{Triggers, table.Schema, table.Name, token})
		}
	}
	return p, true
}
