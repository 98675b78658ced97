package watch

import (
	"cmp"
	"context"
	"sync"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/clock"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/invalidate"
)

// etlWatch follows the timestamp that a load job writes when it ends.
type etlWatch struct {
	*invalidate.Base
	query  string
	tables []string
	own    ownWrites

	mu        sync.Mutex
	stamp     string
	lastAsked clock.Time
}

var etlCause = &invalidate.Cause{Name: ETL}

func etlKind(s Settings, _ dialect.Dialect) (invalidate.Kind, bool) {
	return invalidate.Kind{Cause: etlCause, Reports: invalidate.Announced, Scope: byIdentity,
		New: func(_ *invalidate.Conn, b *invalidate.Base) invalidate.Watch {
			return &etlWatch{Base: b, query: s.ETLQuery, tables: s.ETLTables}
		},
	}, true
}

func (w *etlWatch) Covers(in *catalog.Catalog, read catalog.Read) invalidate.Coverage {
	switch {
	case len(w.tables) == 0:
		return invalidate.Blanket
	case in.Listed(w.tables, read):
		return invalidate.ByName
	}
	return invalidate.NotCovered
}

func (w *etlWatch) OwnTables(in *catalog.Catalog, o catalog.Options) []catalog.Name {
	return tablesRead(in, w.query, o)
}

func (w *etlWatch) Sync(ctx context.Context, c *invalidate.Conn, need invalidate.Need) bool {
	notBefore := c.Identified // a new session sees a load at once
	if w.own.unreported() {
		notBefore = clock.Now()
	} else if need.Stage == invalidate.BeforeHit {
		notBefore = max(notBefore, need.NotBefore)
	}
	return w.Confirm(ctx, c, notBefore, w)
}

func (w *etlWatch) Ask(ctx context.Context, c *invalidate.Conn, asked clock.Time) error {
	stamp, err := w.Server.Monitor().Signals.ReadETL(ctx, c.DB, w.query)
	if err != nil && ctx.Err() != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if asked >= w.lastAsked {
		w.lastAsked = asked
		// A failure counts as a change: a load may come and go behind it.
		if stamp != w.stamp {
			if w.stamp != "" {
				w.Counters.Retire(c, w.stamp)
			}
			w.stamp = stamp
			w.DropAll()
		}
		w.Health.Describe(cmp.Or(stamp, "no timestamp"))
		in := w.Server.LastCatalog()
		w.own.applied(w.Counters, in, func() []catalog.Name { return w.OwnTables(in.Catalog, namesOf(c)) })
	}
	if err == nil && w.stamp == "" {
		// A load is under way. That is no fault, but misses must ask too.
		w.Answered.Reset()
		return invalidate.ErrInconclusive
	}
	return err
}

func (w *etlWatch) Position(*invalidate.Conn, invalidate.Subject) (invalidate.Position, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return invalidate.Position{Answers: [][]string{{ETL, w.stamp}}, Revocable: []string{w.stamp}}, w.stamp != ""
}
