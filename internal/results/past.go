package results

import (
	"encoding/binary"
	"sync/atomic"

	"github.com/freshsql/freshsql/internal/clock"
	"github.com/freshsql/freshsql/internal/reason"
	"github.com/freshsql/freshsql/invalidate"
	"github.com/freshsql/freshsql/tiered"
)

// A trace is what is left of a result that the store no longer has: from the top, 22 bits
// of its key, 2 for the reason, and the low 40 of its tick.
type trace uint64

const (
	tickBits = 40
	tickMask = 1<<tickBits - 1
	keyShift = tickBits + 2
)

// traceReasons are the values of a trace's two bits. An empty slot has the first.
var traceReasons = [...]reason.Reason{reason.NotStored, reason.Invalidated, reason.Expired, reason.Evicted}

func (t trace) key() uint64           { return uint64(t >> keyShift) }
func (t trace) reason() reason.Reason { return traceReasons[t>>tickBits&3] }

// age returns how many ticks ago the result was last known to be valid.
func (t trace) age(now invalidate.Tick) uint64 { return (now - uint64(t)) & tickMask }

// A bucket of traces fills a cache line.
type bucket [8]atomic.Uint64

// past remembers why results left the store, so that their next read can say so. Only
// statistics depend on it, so a race may lose a trace.
type past struct {
	bytes   int
	buckets atomic.Pointer[[]bucket] // nil until a result leaves
}

func place(buckets []bucket, key *tiered.Key) (_ *bucket, fingerprint uint64) {
	return &buckets[binary.LittleEndian.Uint64(key[8:])%uint64(len(buckets))], binary.LittleEndian.Uint64(key[16:]) >> keyShift
}

// noteGone leaves a trace in place of the key's earlier one, or else of a bucket's oldest.
func (c *Cache) noteGone(key tiered.Key, m tiered.Meta, forRoom bool) {
	if c.past.buckets.Load() == nil {
		buckets := make([]bucket, max(c.past.bytes/64, 1))
		c.past.buckets.CompareAndSwap(nil, &buckets)
	}
	why := uint64(1)
	if forRoom {
		why = 3
	} else if m.Expires != 0 && m.Expires <= int64(clock.Now()) {
		why = 2
	}
	b, fingerprint := place(*c.past.buckets.Load(), &key)
	// Among traces of one tick, the key picks the one that goes.
	now, oldest := c.counters.Tick(), &b[int(key[24])%len(b)]
	for i := range b {
		t := trace(b[i].Load())
		if t == 0 || t.key() == fingerprint {
			oldest = &b[i]
			break
		}
		if t.age(now) > trace(oldest.Load()).age(now) {
			oldest = &b[i]
		}
	}
	oldest.Store(fingerprint<<keyShift | why<<tickBits | m.Tick&tickMask)
}

func (p *past) find(key *tiered.Key) trace {
	if buckets := p.buckets.Load(); buckets != nil {
		b, fingerprint := place(*buckets, key)
		for i := range b {
			if t := trace(b[i].Load()); t.key() == fingerprint {
				return t
			}
		}
	}
	return 0
}

// missReason returns why the store has no entry for a read.
func (c *Cache) missReason(r *Request) reason.Reason {
	t := c.past.find(&r.key)
	why := t.reason()
	if why == reason.NotStored || why == reason.Expired {
		return why
	}
	now := c.counters.Tick()
	e := Entry{Meta: tiered.Meta{Tick: now - t.age(now), Statement: r.Plan.Hash}}
	if r.MaxAge > 0 {
		e.Group = aged
	}
	// More room would not have saved an evicted result that has died since.
	if c.Judge(r, &e) == reason.Invalidated {
		return reason.Invalidated
	}
	if why == reason.Invalidated {
		return reason.NotStored // the write that it was dropped for was never sent
	}
	return why
}

// blame finds the change since tick that left a result no chance to be spared.
func (c *Cache) blame(r *Request, m *tiered.Meta, tick invalidate.Tick) {
	if c.counters.StatementPurged(m.Statement, tick) {
		r.Drop = statementPurge
	} else {
		r.Drop = r.Plan.Group.Blame(tick, m.Group&aged != 0)
	}
}

var statementPurge = invalidate.Drop{Cause: invalidate.Purge, Extent: invalidate.OneStatement}
