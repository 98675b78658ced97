package invalidate

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// errInconclusive is an answer that allows no hit, though nothing is wrong.
var errInconclusive = errors.New("inconclusive")

// errNoSpare ends a round that no spare connection could be had for.
var errNoSpare = errors.New("no spare connection")

const (
	// ample is the allowance in which a question of unknown cost is asked.
	ample = 250 * time.Millisecond
	// spareRetry is how long a poll does without a spare connection that it could not get.
	spareRetry = 10 * time.Second
)

// An ask gets an answer on a link's connection, and applies it.
type ask func(ctx context.Context, l *Link, asked Time) error

// A poll paces one question, and lets concurrent readers share its answers. A
// reader that has the time asks on its own connection. Otherwise the question goes
// to the cache's spare connection, where it finishes whoever gives up.
type poll struct {
	health *health
	// limit is how many may ask at once. Beyond one, a reader need not sit out
	// a question that was asked too early for it.
	limit int
	// patience bounds the wait for another connection's answer, from its question.
	patience time.Duration
	// margin is the least allowance in which a reader asks by itself. It is for
	// questions that can take far longer than last time.
	margin time.Duration
	// perIdentity is set if the answer depends on who asks, and offline if it
	// needs no connection to the database.
	perIdentity, offline bool

	asked atomic.Int64 // when the latest good answer was asked for; 0 if none

	mu       sync.Mutex
	running  []*round
	cost     time.Duration // of the last round; 0 if none
	failures int
	wasted   time.Duration // by those failures
	retryAt  Time
	// The spare connection gets no round before spareAt. Until noSpareUntil there is none.
	spareAt, noSpareUntil Time
}

type round struct {
	asked Time
	// aside is set if it runs in the background, for a caller with so much allowance.
	aside   bool
	allowed time.Duration
	done    chan struct{} // made by the first waiter
	// refused is set before done is closed.
	refused bool
}

func (p *poll) fresh(since Time) bool { return Time(p.asked.Load()) > max(since, 0) }

// confirm reports whether an answer that was asked for after since has been
// applied. If none has, it gets one if the link's allowance lets it.
func (p *poll) confirm(ctx context.Context, l *Link, since Time, ask ask) bool {
	for !p.fresh(since) {
		r, mine, wait := p.join(ctx, l, since)
		switch {
		case r == nil:
			return p.fresh(since)
		case mine && !r.aside:
			ctx, done := Outlive(ctx)
			defer done()
			return p.run(ctx, l, r, ask)
		case mine:
			p.delegate(ctx, l, r, ask)
		}
		if !l.Allowance.Wait(ctx, r.done, wait) || r.refused && r.asked > since {
			return false
		}
	}
	return true
}

// join returns a round to run or to wait for so long, or nil if there is nothing to ask.
func (p *poll) join(ctx context.Context, l *Link, since Time) (r *round, mine bool, wait time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now, left := Now(), l.Allowance.Left()
	if now < p.retryAt || p.fresh(since) || ctx.Err() != nil {
		return nil, false, 0
	}
	// A connection that hangs must not keep its place.
	p.running = slices.DeleteFunc(p.running, func(r *round) bool { return now-r.asked > p.patience })
	i := slices.IndexFunc(p.running, func(r *round) bool { return r.asked > since })
	// The cache's own connection waits for nobody, since others may be waiting for it.
	if mine = i < 0 && len(p.running) < p.limit || l.Own && !p.offline; mine {
		r = &round{asked: now, aside: !p.fitsLocked(ctx, l, now, left), allowed: left}
		if r.aside && !p.offline {
			if now < max(p.spareAt, p.noSpareUntil) {
				return nil, false, 0
			}
			p.spareAt = unlimited
		}
		if p.running = append(p.running, r); !r.aside {
			return r, true, 0
		}
	} else {
		r = p.running[max(i, 0)]
	}
	if r.done == nil {
		r.done = make(chan struct{})
	}
	if !p.offline && p.cost != unlimited && r.asked+p.cost-now > left {
		return r, mine, 0 // it would come too late
	}
	return r, mine, r.asked + p.patience - now
}

// fitsLocked reports whether a caller with so much allowance left should ask by itself.
func (p *poll) fitsLocked(ctx context.Context, l *Link, now Time, left time.Duration) bool {
	switch {
	case p.offline:
		return left >= p.margin
	case l.Own, l.Server.Private:
		return true
	case now < p.noSpareUntil:
		return left >= max(ample, p.cost) || p.cost != 0 && p.cost <= left/2
	case p.margin == unlimited: // and a pooler may hang up on the transaction that this takes
		return ctx.Done() == nil && !l.Identity.Pooled
	case p.cost == unlimited:
		return ctx.Done() == nil
	case p.cost == 0:
		return left >= max(ample, p.margin)
	}
	return left >= max(p.margin, p.cost)
}

func (p *poll) delegate(ctx context.Context, l *Link, r *round, ask ask) {
	if p.offline {
		go p.run(context.WithoutCancel(ctx), nil, r, ask)
		return
	}
	server, view := l.Server, l.View
	alike := func(spare *Link) bool { return spare.Server == server && (!p.perIdentity || spare.View == view) }
	server.m.Aside(ctx, alike, func(ctx context.Context, spare *Link) {
		if spare == nil {
			p.finish(r, 0, errNoSpare, false)
		} else {
			p.run(ctx, spare, r, ask)
		}
	})
}

func (p *poll) run(ctx context.Context, l *Link, r *round, ask ask) bool {
	err, start := errInconclusive, Now() // err stays if the driver panics
	defer func() { p.finish(r, Now()-start, err, err != nil && ctx.Err() != nil) }()
	err = ask(ctx, l, r.asked)
	return err == nil
}

func (p *poll) finish(r *round, took time.Duration, err error, abandoned bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.running = slices.DeleteFunc(p.running, func(other *round) bool { return other == r })
	now := Now()
	if r.aside {
		// Callers that are all too hurried for its answers must not keep the spare busy.
		if p.spareAt = now; took > r.allowed {
			p.spareAt += min(4*took, time.Second)
		}
	}
	if took > 0 {
		p.cost = took
	}
	switch {
	case err == nil:
		raise(&p.asked, r.asked)
		p.failures, p.wasted = 0, 0
		p.health.answered()
	case abandoned:
		p.cost = unlimited
	case errors.Is(err, errNoSpare):
		p.noSpareUntil = now + spareRetry
	case errors.Is(err, errInconclusive):
		r.refused = true
	default:
		r.refused = true
		p.failLocked(r, err)
	}
	if r.done != nil {
		close(r.done)
	}
}

// failLocked retries at once at first, so that a short outage costs few hits,
// and then only now and again, so that a long one costs little time.
func (p *poll) failLocked(r *round, err error) {
	p.asked.Store(0)
	now := Now()
	p.failures++
	p.wasted += now - r.asked
	if p.failures > 16 || p.wasted > 500*time.Millisecond {
		p.retryAt = now + max(time.Second, 4*(now-r.asked))
	}
	p.health.failed(err, p.failures == 1)
}
