package freshsql

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/freshsql/freshsql/internal/reason"
)

// An Outcome is how the cache dealt with one query.
type Outcome struct {
	// Kind is "hit", "miss" or "bypass".
	Kind string `json:"kind"`
	// Reason is a key of Stats.MissesByReason or Stats.BypassesByReason. A hit has none.
	Reason string `json:"reason,omitempty"`
	// TimeSaved is how long a hit's query took when it last ran.
	TimeSaved time.Duration `json:"time_saved_ns"`
}

// Observe has observer called once for each query, with the query's context, until
// stop is called. The call comes on the query's goroutine just before its rows or
// its error are returned, so observer must be quick and must not use the pool.
// The rows are unread by then: a result that proves too large is a miss here,
// and a bypass in [Stats].
func (c *Cache) Observe(observer func(context.Context, Outcome)) (stop func()) {
	if observer == nil {
		return func() {}
	}
	c.observers.change(func(list []*observerFunc) []*observerFunc { return append(list, &observer) })
	return func() {
		c.observers.change(func(list []*observerFunc) []*observerFunc {
			return slices.DeleteFunc(list, func(o *observerFunc) bool { return o == &observer })
		})
	}
}

type observerFunc = func(context.Context, Outcome)

// observers is a list that is copied on change, so that queries take no lock.
type observers struct {
	changing sync.Mutex
	list     atomic.Pointer[[]*observerFunc]
}

func (os *observers) load() []*observerFunc {
	if list := os.list.Load(); list != nil {
		return *list
	}
	return nil
}

func (os *observers) change(edit func([]*observerFunc) []*observerFunc) {
	os.changing.Lock()
	defer os.changing.Unlock()
	list := edit(slices.Clone(os.load()))
	os.list.Store(&list)
}

func (os *observers) tell(ctx context.Context, why reason.Reason, saved int64) {
	for _, observer := range os.load() {
		(*observer)(ctx, Outcome{Kind: why.Kind(), Reason: why.String(), TimeSaved: time.Duration(saved)})
	}
}
