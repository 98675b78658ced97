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
	"github.com/freshsql/freshsql/invalidate"
)

// triggerWatch follows the log that installed triggers keep.
type triggerWatch struct {
	*invalidate.Base
	own ownWrites
	// retried is when the DDL ran that last ended a pause after failures.
	retried clock.Latest
	// unhelped counts the questions since a snapshot last spared reading the log.
	unhelped atomic.Uint64

	mu        sync.Mutex
	log       dialect.TriggerLog
	before    dialect.Snapshot // taken before the log was read, if at all
	lastAsked clock.Time
}

var triggersCause = &invalidate.Cause{Name: Triggers}

func triggersKind(_ Settings, d dialect.Dialect) (invalidate.Kind, bool) {
	kind := invalidate.Kind{Cause: triggersCause, Reports: invalidate.AllWrites, Variable: true,
		New: func(_ *invalidate.Conn, b *invalidate.Base) invalidate.Watch { return &triggerWatch{Base: b} },
	}
	if d.Traits().DatabasesAreSchemas { // each then has a log of its own
		kind.Scope = func(c *invalidate.Conn) string { return c.Identity.Path[0] }
	}
	return kind, !d.Traits().Mute
}

func (w *triggerWatch) Covers(_ *catalog.Catalog, read catalog.Read) invalidate.Coverage {
	w.mu.Lock()
	defer w.mu.Unlock()
	if _, ok := w.log.Tokens[read.Name]; ok {
		return invalidate.ByName
	}
	return invalidate.NotCovered
}

func (w *triggerWatch) Sync(ctx context.Context, c *invalidate.Conn, need invalidate.Need) bool {
	switch need.Stage {
	case invalidate.BeforePlan:
		// No hit asks about a table without triggers, so this looks now and then for new ones.
		altered := w.Counters.Altered()
		if need.NotBefore = max(min(need.NotBefore, need.Start-time.Second), altered); altered > w.retried.Load() {
			w.retried.Raise(altered)
			w.Retry() // own DDL may have mended the cause of its failures
		}
	case invalidate.BeforeFill:
		if need.NotBefore = 0; w.own.unreported() || w.asksBeforeMiss() {
			need.NotBefore = clock.Now()
		}
	case invalidate.BeforeHit:
	}
	return w.Confirm(ctx, c, need.NotBefore, w)
}

func (w *triggerWatch) Ask(ctx context.Context, c *invalidate.Conn, asked clock.Time) error {
	snapshot, err := w.glance(ctx, c)
	if err != nil {
		return err
	}
	log, current := w.asOf(snapshot)
	if !current {
		log, err = w.Server.Monitor().Signals.ReadTriggers(ctx, c.DB)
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

// asOf returns the last log if nothing has committed since before it was read.
func (w *triggerWatch) asOf(snapshot dialect.Snapshot) (log dialect.TriggerLog, current bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if snapshot == (dialect.Snapshot{}) || snapshot != w.before {
		return log, false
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
	var written []catalog.Name
	same := len(log.Tokens) == len(w.log.Tokens) && w.lastAsked != 0
	for name, token := range log.Tokens {
		old, known := w.log.Tokens[name]
		same = same && known
		if old != token {
			written = append(written, name)
		}
	}
	w.log, w.before, w.lastAsked = log, before, asked
	in := w.Server.LastCatalog()
	if same && in != nil {
		w.Drop(in.Catalog, written)
	} else {
		// A table may have been swapped for another, and results change watches.
		w.CoverageChanged()
		w.DropAll()
		w.own.of = nil
		w.Health.Describe(fmt.Sprint(len(log.Tokens), " tables"))
	}
	w.own.applied(w.Counters, in, func() []catalog.Name { return slices.Collect(maps.Keys(log.Tokens)) })
}

// asksBeforeMiss reports whether a miss needs a new answer first. Without one:
//
//  1. outside: attaches a partition
//  2. reader: misses, and stores rows that include the partition's
//  3. outside: detaches or drops it
//  4. reader: asks before its hit, and finds the tokens from before step 1
//
// TestTriggersNoticeAChildThatCameAndWent goes through these steps.
func (w *triggerWatch) asksBeforeMiss() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.log.HasParents
}

func (w *triggerWatch) Position(_ *invalidate.Conn, subject invalidate.Subject) (invalidate.Position, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	p := invalidate.Position{Answers: [][]string{{Triggers}}}
	for table, token := range w.log.Tokens {
		key := dialect.Event{Schema: table.Schema, Table: table.Name, Fingerprint: Triggers} // no event's name has a fingerprint
		if subject.AffectedBy(key, func() []catalog.Name { return []catalog.Name{table} }) {
			p.Answers = append(p.Answers, []string{Triggers, table.Schema, table.Name, token})
		}
	}
	return p, true
}
