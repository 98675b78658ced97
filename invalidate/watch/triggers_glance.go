package watch

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/freshsql/freshsql/internal/clock"
	"github.com/freshsql/freshsql/invalidate"
)

// glances decides whether to read the server's snapshot before a log that names rows.
// The snapshot takes a fraction of the server's time, and spares reading the log if no
// transaction has ended. Otherwise it is a round trip lost, which on a slow network is all that counts.
type glances struct {
	// cost is that of a glance, and spared what one would have saved.
	cost, spared clock.Average
	// reading is the cost of reading the log, and inVain the same where nothing had happened.
	reading, inVain clock.Average
	// latest is closed when the latest reading is over.
	latest atomic.Pointer[chan struct{}]
}

// glanceAtRows returns the question to ask. With quiet, the snapshot has answered it.
func (w *triggerWatch) glanceAtRows(ctx context.Context, c *invalidate.Conn, asked clock.Time) (q *rowQuestion, quiet bool, err error) {
	g := &w.glances
	// A standby's snapshot does not list the open transactions.
	if q = w.question(c, asked); c.Identity.Standby || c.Probe != nil {
		return q, false, nil
	}
	if g.spared.Load() <= g.cost.Load() {
		g.cost.Add(g.cost.Load() * 15 / 16) // so that it is measured again some time
		return q, false, nil
	}
	// All readers meet a commit at once, and one reading of the log may do for them all.
	awaitOthers := func() {
		if latest := g.latest.Load(); latest != nil {
			c.Allowance.Wait(ctx, *latest, 2*g.reading.Load())
			q = w.question(c, asked)
		}
	}
	if q.Recheck {
		awaitOthers()
	}
	if !q.onlyForNews() {
		return q, false, nil
	}
	start := clock.Now()
	snapshot, err := c.Snapshot(ctx)
	if err != nil {
		return q, false, err
	}
	g.cost.Add(clock.Now() - start)
	isKnown := func() bool {
		return q.onlyForNews() && !snapshot.Standby && int64(snapshot.Progress) <= q.Since.Ended()
	}
	if !isKnown() {
		awaitOthers()
	}
	if quiet = isKnown(); quiet {
		q.answer.Cursor = q.Since
		g.spared.Add(g.inVain.Load())
	}
	return q, quiet, nil
}

// onlyForNews reports whether the question wants nothing more than what has happened since its cursor.
func (q *rowQuestion) onlyForNews() bool {
	return q.of != nil && q.Server != "" && q.Server == q.of.server && !q.Recheck && len(q.Date) == 0
}

func (g *glances) begin() (end func()) {
	done := make(chan struct{})
	g.latest.Store(&done)
	return func() { close(done) }
}

func (g *glances) read(c *invalidate.Conn, q *rowQuestion, took time.Duration) {
	g.reading.Add(took)
	if q.answer.Cursor.Ended() != q.Since.Ended() {
		// The news serves the questions that then find nothing new. If this statement stepped
		// aside, one of theirs would have to fetch it.
		if inVain := g.inVain.Load(); inVain > 0 {
			c.Excused += took * min(g.spared.Load(), inVain) / inVain
		}
		g.spared.Add(0)
	} else if q.onlyForNews() {
		g.inVain.Add(took)
		g.spared.Add(took)
	}
}
