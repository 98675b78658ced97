package freshsql

import (
	"bytes"
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/freshsql/freshsql/internal/shared"
	"github.com/freshsql/freshsql/invalidate"
)

const (
	// leaseLife is how long a server that dies holds up the others.
	leaseLife = time.Second
	// A holder looks at its caller every leaseGlance, and renews at every third look.
	leaseGlance = 100 * time.Millisecond
	// refusalLife is how long nobody waits for a result that could not be cached.
	refusalLife = time.Minute
)

// A lease is a fill's claim to a key of the shared tier. It lives in that key, and
// carries the evidence that the result will have, so nobody waits for a result
// that would not do.
type lease struct {
	tier   *sharedTier
	key    string
	fill   *fill
	header shared.Header
	// allowance is that of the fill's caller.
	allowance invalidate.Allowance
	// waits counts the holders that have kept it waiting. One whose driver turns the
	// query down with ErrSkip lets go at once, and does not count.
	waits int

	mu sync.Mutex
	// value is what the key is taken to hold, and renewal is nil unless that is the lease.
	value            []byte
	renewal          *time.Timer
	glances, dawdled int
}

func newLease(t *sharedTier, key string, evidence shared.Evidence, f *fill, allowance invalidate.Allowance) *lease {
	return &lease{allowance: allowance, tier: t, key: key, fill: f, header: shared.Header{Token: rand.Uint64(), Evidence: evidence}}
}

func (l *lease) encode(kind shared.Kind, rows []byte) []byte {
	e := shared.Entry{Header: l.header, Rows: rows}
	e.Kind = kind
	return e.Encode(l.key)
}

// take gives the fill the lease if the key is missing or holds useless. Otherwise
// it returns what the key holds.
func (l *lease) take(useless []byte) (held *shared.Held, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.header.Created = time.Now().UnixNano()
	l.value = l.encode(shared.Lease, nil)
	if held, ok = l.tier.swap(l.allowance, l.key, useless, l.value, leaseLife); ok && held == nil {
		l.fill.lease, l.renewal = l, time.AfterFunc(leaseGlance, l.renew)
	}
	return held, ok
}

// follow lets the fill publish over a refusal, without making anybody wait.
func (l *lease) follow(refusal []byte) { l.fill.lease, l.value = l, refusal }

// await waits for another server's lease, of the given age, and returns what the key
// then holds: that same lease if its holder has outlasted the patience. It returns nil
// if the fill now holds the lease, or must go on without.
func (l *lease) await(ctx context.Context, theirs *shared.Held, age time.Duration) *shared.Held {
	start, timing := invalidate.Now(), &l.fill.plan.timing
	if l.waits == maxWaits || timing.fruitless.Load() || timing.cost()-age > l.allowance.Left() {
		return nil
	}
	for pause := 2 * time.Millisecond; age+invalidate.Now()-start < timing.patience()<<(2*l.waits); pause = min(pause*3/2, 50*time.Millisecond) {
		if l.allowance.Wait(ctx, nil, pause); ctx.Err() != nil || l.allowance.Left() <= 0 {
			return nil
		}
		held, _ := l.take(nil)
		if held == nil || !bytes.Equal(held.Value, theirs.Value) {
			if invalidate.Now()-start > leaseGlance {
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
	if l.glances++; l.fill.withCaller.Load() {
		l.dawdled++
	}
	if l.dawdled == 3 {
		l.replaceLocked(nil, 0)
		return
	}
	if l.glances%3 == 0 {
		if held, ok := l.tier.swapNow(l.key, l.value, l.value, leaseLife); !ok || held != nil {
			l.renewal = nil
			return
		}
	}
	l.renewal.Reset(leaseGlance)
}

func (l *lease) replaceLocked(value []byte, life time.Duration) *shared.Held {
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

func (l *lease) publish(rows []byte, cost, life time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.header.Cost, l.header.Span = cost, l.header.Age(0)+life
	result := l.encode(shared.Result, rows)
	// A server that lost patience has taken the lease, and those who wait for it want this too.
	if held := l.replaceLocked(result, life); held != nil && l.fill.alive() {
		if theirs, err := shared.Decode(l.key, held.Value); err == nil && theirs.Kind == shared.Lease {
			l.value = held.Value
			l.replaceLocked(result, life)
		}
	}
}

// end frees those who wait, if nothing was published. After a verdict they all run
// the query at once, and otherwise one of them takes over.
func (l *lease) end(verdict bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.renewal == nil:
	case verdict && l.fill.alive():
		l.replaceLocked(l.encode(shared.Refusal, nil), refusalLife)
	default:
		l.replaceLocked(nil, 0)
	}
}
