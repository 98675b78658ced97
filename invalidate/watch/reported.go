package watch

import (
	"sync"

	"github.com/freshsql/freshsql/internal/clock"
	"github.com/freshsql/freshsql/internal/dialect"
)

// maxReported bounds reportedEvents. Forgetting costs only a second report.
const maxReported = 512

// reportedEvents are those that a cache has acted on. Each identity reads the event
// table for itself, but they share the tables' counters, so without this each would
// drop the results that the others had just read again.
type reportedEvents struct {
	mu sync.Mutex
	// asked is when the question that found each event was asked.
	asked map[sourcedEvent]clock.Time
}

type sourcedEvent struct {
	source string
	dialect.Event
}

// once calls report for each event, unless a question asked after since has found it
// in the same source.
func (r *reportedEvents) once(source string, events []dialect.Event, since, asked clock.Time, report func(dialect.Event)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.asked == nil || len(r.asked) > maxReported {
		r.asked = map[sourcedEvent]clock.Time{}
	}
	for _, e := range events {
		if key := (sourcedEvent{source, e}); r.asked[key] <= since {
			report(e)
			r.asked[key] = asked
		}
	}
}
