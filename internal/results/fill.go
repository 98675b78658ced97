package results

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/freshsql/freshsql/internal/age"
	"github.com/freshsql/freshsql/internal/clock"
	"github.com/freshsql/freshsql/internal/codec"
	"github.com/freshsql/freshsql/internal/plan"
	"github.com/freshsql/freshsql/tiered"
)

// A Fill is the place for a result whose query is on its way. It must be ended by
// Store, Adopt or Drop.
type Fill struct {
	Plan *plan.Plan
	Meta tiered.Meta
	// Lease is nil unless other processes are to get the result too.
	Lease Lease
	// WithCaller is set while the rows wait for the caller, not for the database.
	WithCaller atomic.Bool
	// Keep makes Store leave the decoded result in Kept.
	Keep bool
	Kept *Entry

	cache      *Cache
	key        tiered.Key
	window     *plan.Window
	classifier *age.Classifier // nil unless a table is tiered
	// flight is nil unless others may be waiting for the result. It is led if the fill began it.
	flight *flight
	led    flight
}

// A Lease is a fill's claim to a result that other processes wait for.
type Lease interface {
	// Publish is called with a whole result, on the goroutine that ran its query.
	Publish(ctx context.Context, rows []byte, meta *tiered.Meta)
	// End is called last. Verdict is set if the query ran to one.
	End(verdict bool)
}

// newFill takes the tick before the query is sent. Taking it afterwards allows:
//
//  1. reader: misses, and gets the old row from the database
//  2. writer: commits, and moves the table's counter
//  3. reader: stores the old row as of after the write
//
// TestWriteDuringFill holds the reader after step 1.
func (c *Cache) newFill(r *Request) *Fill {
	now, call, tick := clock.Now(), r.Call, c.counters.Tick()
	if r.Slides() {
		call, tick = r.Window.Call, r.Window.Tick
	}
	f := &Fill{cache: c, Plan: r.Plan, key: r.key, window: r.Window, classifier: r.Plan.Ages.Classifier(call.Text, call.Args), Meta: tiered.Meta{
		Tick:      tick,
		Group:     r.Plan.Group.ID,
		Statement: r.Plan.Hash,
		Created:   int64(now),
		Expires:   r.expiry(now),
	}}
	if r.MaxAge > 0 {
		f.Meta.Group |= aged
	}
	return f
}

// expiry returns when the result of a query sent at created expires, or zero.
func (r *Request) expiry(created clock.Time) int64 {
	if life := r.Plan.Lifetime(r.MaxAge); life > 0 && created+life > created {
		return int64(created + life)
	}
	return 0
}

// Alive reports whether none of the fill's tables has been written since its tick.
func (f *Fill) Alive() bool { return f.cache.unchanged(f.Plan.Group, &f.Meta, f.Meta.Tick) }

// Store keeps the recorded rows of a query that took so long. Unless they are whole,
// they serve only QueryRow. It keeps none if the query may have read a later clock than its key stands for.
func (f *Fill) Store(ctx context.Context, rows []byte, took time.Duration, whole bool) {
	if !f.window.Holds() {
		return
	}
	meta := f.Meta
	if meta.Cost = int64(took); !whole {
		meta.Group |= firstRowOnly
	}
	if f.put(rows, &meta); f.Lease != nil && whole {
		f.Lease.Publish(ctx, rows, &meta)
	}
}

// Adopt makes another process's result a local one, with the life that it has left.
// It returns nil if the rows cannot be decoded.
func (f *Fill) Adopt(r *Request, rows []byte, took, age time.Duration) *Entry {
	meta, created := f.Meta, clock.Now()-age
	meta.Created, meta.Expires, meta.Cost = int64(created), r.expiry(created), int64(took)
	e := f.decode(rows, &meta)
	if e != nil && len(rows) <= f.cache.maxResult {
		f.put(rows, &meta)
	}
	return e
}

// put completes meta and stores the result, unless a write is sure to have overtaken it. Those
// who wait for it get it either way.
func (f *Fill) put(rows []byte, meta *tiered.Meta) {
	c := f.cache
	if c.mayBeValid(f.Plan.Group, meta) {
		if f.classifier != nil {
			meta.ColdAt = f.classifier.ColdAt(rows)
		}
		if len(rows) > c.freeReplay {
			meta.Group |= large
		}
		c.store.Set(f.key, rows, *meta)
	} else {
		c.noteGone(f.key, *meta, false)
	}
	if f.Keep {
		f.Kept = f.decode(rows, meta)
	}
	c.flights.leave(f, true, func() *Entry { return f.decode(rows, meta) })
}

func (f *Fill) decode(rows []byte, meta *tiered.Meta) *Entry {
	result, err := codec.Decode(rows)
	if err != nil {
		return nil
	}
	return &Entry{Meta: *meta, key: f.key, Result: result, Decoded: clock.Now()}
}

// Drop frees those who wait for the fill. After a verdict, such as that the result is
// too large, they all run the query. Otherwise one of them takes over.
func (f *Fill) Drop(verdict bool) {
	f.cache.flights.leave(f, verdict, nil)
	if f.Lease != nil {
		f.Lease.End(verdict)
	}
}
