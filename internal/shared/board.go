package shared

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/freshsql/freshsql/internal/clock"
	"github.com/freshsql/freshsql/invalidate"
)

const (
	// retryInterval paces the tries at a store that has failed.
	retryInterval = 100 * time.Millisecond
	// retryWait is how long the caller that starts such a try waits for it.
	retryWait = 20 * time.Millisecond
	// grace lets other servers send what they kept, before hits resume.
	grace = 3 * retryInterval
)

// A board is the local copy of one database's shared counters, which are called marks.
// One exchange at a time
// both sends the own marks and fetches the others', so concurrent writes and
// reads share round trips, and answers apply in order.
type board struct {
	poll invalidate.Poll
	tier *Tier
	name string
	// failing keeps callers from waiting for the store, until a retry succeeds.
	failing atomic.Bool
	// resumeAt is when the grace after a failure ends.
	resumeAt   clock.Latest
	exchanging sync.Mutex

	mu     sync.Mutex
	known  Version
	marks  map[string]uint64
	unsent outbox
	// timer is set only while marks are unsent, and retrying while a retry runs.
	timer    *time.Timer
	retrying chan struct{}
	failedAt clock.Time
}

func newBoard(t *Tier, name string) *board {
	b := &board{tier: t, name: name, marks: map[string]uint64{}}
	// The store gives up by itself.
	b.poll = invalidate.Poll{Health: t.Health, Limit: 1, Patience: time.Minute, Margin: time.Second, Offline: true}
	return b
}

// heard reports whether the local counters have all that was raised before since,
// for a read that began at start.
func (b *board) heard(ctx context.Context, c *invalidate.Conn, since, start clock.Time) bool {
	if !b.poll.Fresh(since) {
		if b.failing.Load() {
			b.retry(retryInterval, c.Allowance)
		}
		if b.failing.Load() || !b.poll.Confirm(ctx, c, since, b) {
			return false
		}
	}
	return start >= b.resumeAt.Load()
}

// current is heard without asking, and only while the store works.
func (b *board) current(since, start clock.Time) bool {
	return b.poll.Fresh(since) && start >= b.resumeAt.Load() && !b.failing.Load()
}

// Ask leaves failures to the board: the poll would let readers wait for its retries.
func (b *board) Ask(context.Context, *invalidate.Conn, clock.Time) error {
	if b.failing.Load() || !b.exchange() {
		return invalidate.ErrInconclusive
	}
	return nil
}

func (b *board) note(marks []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.unsent.add(marks)
}

// post notes marks that nobody waits for.
func (b *board) post(marks ...string) {
	if b == nil || len(marks) == 0 {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.unsent.add(marks)
	b.armLocked(0)
}

func (b *board) idle() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.unsent.marks) == 0
}

// send reports whether the store has every mark that was noted before the call.
func (b *board) send(allowance clock.Allowance) bool {
	switch {
	case b.idle():
		return true
	case b.tier.closed.Load():
		return b.exchange()
	case b.failing.Load():
		b.retry(0, allowance)
		return b.idle()
	}
	if b.poll.Confirm(context.Background(), &invalidate.Conn{Allowance: allowance}, clock.Now(), b) {
		return true
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.armLocked(0)
	return false
}

// retry starts an exchange in the background, unless one runs or the last failed
// less than pause ago. A store that is back answers within the short wait.
func (b *board) retry(pause time.Duration, allowance clock.Allowance) {
	b.mu.Lock()
	var done chan struct{}
	if clock.Now()-b.failedAt >= pause {
		done = b.startLocked()
	}
	b.mu.Unlock()
	if done != nil {
		allowance.Wait(context.Background(), done, retryWait)
	}
}

func (b *board) startLocked() chan struct{} {
	if b.retrying != nil || b.tier.closed.Load() {
		return nil
	}
	done := make(chan struct{})
	b.retrying = done
	go func() {
		defer close(done)
		if b.exchange() {
			b.tier.Health.Answered()
		}
		b.mu.Lock()
		defer b.mu.Unlock()
		b.retrying = nil
		b.armLocked(retryInterval)
	}()
	return done
}

func (b *board) armLocked(delay time.Duration) {
	if b.timer != nil || len(b.unsent.marks) == 0 || b.tier.closed.Load() {
		return
	}
	b.timer = time.AfterFunc(delay, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.timer = nil; len(b.unsent.marks) > 0 {
			b.startLocked()
		}
	})
}

func (b *board) exchange() bool {
	b.exchanging.Lock()
	defer b.exchanging.Unlock()
	b.mu.Lock()
	known, raised, serial := b.known, slices.Collect(maps.Keys(b.unsent.marks)), b.unsent.serial
	b.mu.Unlock()

	news, err := b.tier.remote.Exchange(b.name, known, raised)
	if err != nil {
		b.fail(err)
		return false
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.unsent.sent(serial)
	suspect := b.applyLocked(news, raised)
	if b.failing.Load() && news.Generation == known.Generation {
		b.resumeAt.Raise(clock.Now() + grace)
		if suspect && len(raised) > 0 {
			b.unsent.add([]string{allWritten}) // those writes may have fired a new trigger
		}
	}
	b.failing.Store(false)
	return true
}

func (b *board) fail(err error) {
	b.tier.Health.Failed(err, !b.failing.Swap(true))
	b.mu.Lock()
	defer b.mu.Unlock()
	b.failedAt = clock.Now()
	b.armLocked(retryInterval)
}

// applyLocked reports whether another server may have changed the schema.
func (b *board) applyLocked(news News, raised []string) (suspect bool) {
	c := b.tier.Counters
	if news.Generation != b.known.Generation {
		c.Forget()
		clear(b.marks)
	} else {
		for mark := range news.Marks {
			if report, ok := reportOf(mark); ok {
				suspect = c.Hear(report) || suspect
			}
		}
	}
	maps.Copy(b.marks, news.Marks)
	for _, mark := range raised {
		b.marks[mark] = news.Number
	}
	if news.Version != b.known {
		b.known = news.Version
		b.tier.Health.Describe(fmt.Sprint(news.Generation, " ", news.Number))
	}
	return suspect
}

func (b *board) close() {
	b.mu.Lock()
	if b.timer != nil {
		b.timer.Stop()
	}
	retrying := b.retrying
	b.mu.Unlock()
	if retrying != nil {
		<-retrying
	}
	if !b.send(clock.Allowance{}) {
		b.tier.Log.Warn("freshsql: closed before Redis took some writes or purges; other servers may serve older results until PurgeAll is called")
	}
}
