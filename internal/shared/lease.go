package shared

import (
	"bytes"
	"context"
	"sync"
	"time"

	"github.com/freshsql/freshsql/internal/clock"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/results"
	"github.com/freshsql/freshsql/internal/session"
	"github.com/freshsql/freshsql/tiered"
)

const (
	// leaseLife is how long a server that dies holds up the others.
	leaseLife = time.Second
	// A holder looks at its caller every leaseGlance, and renews at every third look.
	leaseGlance = 100 * time.Millisecond
	// maxWaits is how many holders a read follows before it goes alone.
	maxWaits = 3
	// refusalLife is how long nobody waits for a result that could not be cached.
	refusalLife = time.Minute
)

// A lease is a fill's claim to a key of the shared tier. It lives in that key, and
// carries the evidence that the result will have, so nobody waits for a result
// that would not do.
type lease struct {
	tier    *Tier
	session *session.Session
	key     string
	fill    *results.Fill
	header  Header
	// allowance is that of the fill's caller.
	allowance clock.Allowance
	// waits counts the holders that have kept it waiting. One whose driver turns the
	// query down with ErrSkip lets go at once, and does not count.
	waits int

	mu sync.Mutex
	// value is what the key is taken to hold, and renewal is nil unless that is the lease.
	value               []byte
	renewal             *time.Timer
	glances, withCaller int
}

func (l *lease) encode(kind Kind, rows []byte) []byte {
	e := Entry{Header: l.header, Rows: rows}
	e.Kind = kind
	return e.Encode(l.key)
}

// take gives the fill the lease if the key is missing or holds useless. Otherwise
// it returns what the key holds.
func (l *lease) take(useless []byte) *Held {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.header.Created = time.Now().UnixNano()
	l.value = l.encode(Lease, nil)
	held, ok := l.tier.swap(l.allowance, l.key, useless, l.value, leaseLife)
	if ok && held == nil {
		l.fill.Lease, l.renewal = l, time.AfterFunc(leaseGlance, l.renew)
	}
	return held
}

// follow lets the fill publish over a refusal, without making anybody wait.
func (l *lease) follow(refusal []byte) { l.fill.Lease, l.value = l, refusal }

// await waits for another server's lease, of the given age, and returns what the key
// then holds: that same lease if its holder has outlasted the patience. It returns nil
// if the fill now holds the lease, or must go on without.
func (l *lease) await(ctx context.Context, theirs *Held, age time.Duration) *Held {
	start, history := clock.Now(), &l.fill.Plan.History
	if l.waits == maxWaits || history.Fruitless() || history.Cost()-age > l.allowance.Left() {
		return nil
	}
	for pause := 2 * time.Millisecond; age+clock.Now()-start < history.Patience()<<(2*l.waits); pause = min(pause*3/2, 50*time.Millisecond) {
		if l.allowance.Wait(ctx, nil, pause); ctx.Err() != nil || l.allowance.Left() <= 0 {
			return nil
		}
		held := l.take(nil)
		if held == nil || !bytes.Equal(held.Value, theirs.Value) {
			if clock.Now()-start > leaseGlance {
				l.waits++
			}
			return held
		}
	}
	l.waits++
	return theirs
}

// renew lets go if the rows keep waiting for the caller, not for the database.
func (l *lease) renew() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.renewal == nil {
		return
	}
	if l.glances++; l.fill.WithCaller.Load() {
		l.withCaller++
	}
	if l.withCaller == 3 {
		l.replaceLocked(nil, 0)
		return
	}
	if l.glances%3 == 0 {
		if held, ok := l.tier.swap(clock.Allowance{}, l.key, l.value, l.value, leaseLife); !ok || held != nil {
			l.renewal = nil
			return
		}
	}
	l.renewal.Reset(leaseGlance)
}

func (l *lease) replaceLocked(value []byte, life time.Duration) *Held {
	if l.renewal != nil {
		l.renewal.Stop()
		l.renewal = nil
	}
	if l.tier.resting() {
		return nil
	}
	held, _ := l.tier.swap(l.allowance.Renewed(), l.key, l.value, value, life)
	return held
}

// Publish gives the other processes a result that has just been stored here.
func (l *lease) Publish(ctx context.Context, rows []byte, meta *tiered.Meta) {
	t, now := l.tier, int64(clock.Now())
	life := t.remote.HotLife
	if meta.ColdAt != 0 {
		if meta.ColdAt <= now && t.RefuseCold {
			return
		}
		life = min(life, min(time.Duration(max(meta.ColdAt-now, 0)), life)+t.remote.ColdLife)
	}
	if meta.Expires != 0 {
		life = min(life, time.Duration(meta.Expires-now))
	}
	if life <= 0 || !l.settingsHeld(ctx) || !l.fill.Plan.Group.Unpurged(meta.Tick) {
		return
	}
	if !l.fill.Alive() {
		life = min(life, leaseLife) // only those who waited for it will accept it
	}
	l.replaceWithResult(rows, time.Duration(meta.Cost), life)
}

// settingsHeld reports whether the connection still reaches its server, and moves the
// epoch if that has reloaded its configuration. A local result from under changed
// settings dies with that epoch, but a shared one would not.
func (l *lease) settingsHeld(ctx context.Context) (held bool) {
	c := &l.session.Conn
	if _, reloads := l.session.Monitor().Dialect.(dialect.Snapshotter); !reloads {
		return true
	}
	c.Allowance = c.Allowance.Renewed()
	l.session.Briefly(ctx, func(ctx context.Context) {
		_, err := c.ObservedSnapshot(ctx)
		held = err == nil
	})
	return held
}

func (l *lease) replaceWithResult(rows []byte, cost, life time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.header.Cost, l.header.Span = cost, l.header.Age(0)+life
	result := l.encode(Result, rows)
	// A server that lost patience has taken the lease, and those who wait for it want this too.
	if held := l.replaceLocked(result, life); held != nil && l.fill.Alive() {
		if theirs, err := Decode(l.key, held.Value); err == nil && theirs.Kind == Lease {
			l.value = held.Value
			l.replaceLocked(result, life)
		}
	}
}

// End frees those who wait, if nothing was published. After a verdict they all run
// the query at once, and otherwise one of them takes over.
func (l *lease) End(verdict bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.renewal == nil:
	case verdict && l.fill.Alive():
		l.replaceLocked(l.encode(Refusal, nil), refusalLife)
	default:
		l.replaceLocked(nil, 0)
	}
}
