package invalidate

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/freshsql/freshsql/internal/catalog"
)

// An echo is a watch's report of an own write. A miss asks first when one is due,
// because otherwise:
//
//  1. writer: commits, and the table's trigger logs it
//  2. reader: misses, and stores the new rows
//  3. reader: asks before its hit, hears of step 1, and drops those rows
//
// TestOwnSignalsHaveNoEcho goes through these steps.
type echo struct {
	// sources are the counters of the tables whose writes change the answer.
	sources atomic.Pointer[[]*Counter]
	// settled is the tick at which the last answer had been applied.
	settled atomic.Uint64
	// of is the catalog that sources were found in. The watch's lock guards it.
	of *Catalog
}

// settle is called after an answer has been applied.
func (e *echo) settle(counters *Counters, in *Catalog, sources func() []catalog.Name) {
	if in != nil && in != e.of {
		found := append(counters.Tables(sources()), counters.epoch)
		e.sources.Store(&found)
		e.of = in
	}
	e.settled.Store(counters.Tick())
}

func (e *echo) due() bool {
	sources, settled := e.sources.Load(), e.settled.Load()
	return sources != nil && slices.ContainsFunc(*sources, func(c *Counter) bool {
		changed := c.changed.Load()
		return changed > settled && changed != inFlight
	})
}

// confirm does not let a stamp or an event row that this cache wrote itself wait
// for the next poll. A trigger's echo can wait: it tells nothing new.
func (q *question) confirm(ctx context.Context, l *Link, since Time, ask ask) bool {
	if (q.cause == ETL || q.cause == Events) && q.echo.due() {
		since = Now()
	}
	return q.poll.confirm(ctx, l, since, ask)
}
