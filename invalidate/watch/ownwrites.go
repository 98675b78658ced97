package watch

import (
	"sync/atomic"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/invalidate"
)

// ownWrites knows whether the cache has itself written something that a watch's next
// answer will report. A miss then asks first, because otherwise:
//
//  1. writer: commits, and the table's trigger logs it
//  2. reader: misses, and stores the new rows
//  3. reader: asks before its hit, hears of step 1, and drops those rows
//
// TestOwnSignalsHaveNoEcho goes through these steps.
type ownWrites struct {
	// sources are the tables whose writes change the answer.
	sources atomic.Pointer[invalidate.Group]
	// answered is the tick at which the last answer had been applied.
	answered atomic.Uint64
	// of is the catalog that sources were found in. The watch's lock guards it.
	of *invalidate.Catalog
}

// applied is called after each answer.
func (o *ownWrites) applied(counters *invalidate.Counters, in *invalidate.Catalog, sources func() []catalog.Name) {
	if in != nil && in != o.of {
		o.sources.Store(counters.Group(counters.Tables(sources())))
		o.of = in
	}
	o.answered.Store(counters.Tick())
}

func (o *ownWrites) unreported() bool {
	sources := o.sources.Load()
	return sources != nil && sources.MovedSince(o.answered.Load())
}
