package invalidate

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/freshsql/freshsql/internal/clock"
)

// ErrInconclusive is an answer that allows no hit, though nothing is wrong.
var ErrInconclusive = errors.New("inconclusive")

// errNoSpare ends a round that no spare connection could be had for.
var errNoSpare = errors.New("no spare connection")

const (
	// ample is the allowance in which a question of unknown cost is asked.
	ample = 250 * time.Millisecond
	// connecting is how long a reader waits for the spare connection to be opened.
	connecting = 500 * time.Millisecond
	// spareRetry is how long a poll does without a spare connection that it could not get.
	spareRetry = 10 * time.Second
	// transactionWait is how long a caller in a transaction waits for the spare connection.
	transactionWait = 250 * time.Millisecond
	// sharedDiscount divides what a reader is charged for waiting on another's question. In a
	// crowd that is mostly queueing, of which there would be more if each sent its query.
	sharedDiscount = 8
)

// A Question is what a Poll paces.
type Question interface {
	// Ask gets an answer on the connection, and moves the counters of what has changed.
	// Calls may overlap, and finish in any order. An error means no hits for now.
	Ask(ctx context.Context, c *Conn, asked clock.Time) error
}

// A Poll paces one question, and lets concurrent readers share its answers. A
// reader that has the time asks on its own connection. Otherwise the question goes
// to the cache's spare connection, where it finishes whoever gives up.
type Poll struct {
	Health *Health
	// Limit is how many may ask at once. Beyond one, a reader need not sit out
	// a question that was asked too early for it.
	Limit int
	// Patience bounds the wait for another connection's answer, from its question.
	Patience time.Duration
	// Margin is the least allowance in which a reader asks by itself. It is for
	// questions that can take far longer than last time.
	Margin time.Duration
	// Offline is set if the question needs no connection to the database.
	Offline bool
	// InTransactions is set if it may be asked inside a caller's transaction.
	InTransactions bool
	// Answered is when the latest good answer was asked for.
	Answered clock.Latest

	waits clock.Average

	mu sync.Mutex
	// Cost is how long the last round took, or 0. It may be set before the first.
	Cost     time.Duration
	running  []*round
	failures int
	wasted   time.Duration // by those failures
	retryAt  clock.Time
	// The spare connection gets no round before spareAt. Until noSpareUntil there is none.
	spareAt, noSpareUntil clock.Time
}

type round struct {
	asked clock.Time
	// aside is set if it runs in the background, for a caller with so much allowance.
	aside   bool
	allowed time.Duration
	done    chan struct{} // made by the first waiter
	// refused is set before done is closed.
	refused bool
	begun   atomic.Bool
}

// await gives up early on a round that has no connection yet. The pool behind the
// connector may be full, and the spare be waiting for this very caller.
func (r *round) await(ctx context.Context, allowance clock.Allowance, limit time.Duration) bool {
	if r.aside && limit > connecting {
		if limit -= connecting; allowance.Wait(ctx, r.done, connecting) {
			return true
		} else if !r.begun.Load() {
			return false
		}
	}
	return allowance.Wait(ctx, r.done, limit)
}

// Fresh reports whether an answer that was asked for after notBefore has been applied.
func (p *Poll) Fresh(notBefore clock.Time) bool { return p.Answered.Load() > max(notBefore, 0) }

// Retry ends the pause after failures.
func (p *Poll) Retry() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.retryAt = 0
}

// Confirm is Fresh, but first gets such an answer if the connection's allowance lets it.
func (p *Poll) Confirm(ctx context.Context, c *Conn, notBefore clock.Time, q Question) bool {
	if p.Fresh(notBefore) {
		return true
	}
	var shared time.Duration
	if p.Margin != clock.Forever { // reading the catalog is no one statement's doing
		spent, start := c.Spent, clock.Now()
		defer func() { c.Spent = spent + p.charge(clock.Now()-start, shared) }()
	}
	for !p.Fresh(notBefore) {
		r, mine, wait := p.join(ctx, c, notBefore)
		switch {
		case r == nil:
			return p.Fresh(notBefore)
		case mine && !r.aside:
			ctx, done := clock.Outlive(ctx)
			defer done()
			if left := c.Allowance.Left(); left != clock.Forever {
				// The last cost is only a guess at this one: the question may be the user's own SQL.
				c.DB.Limit = min(max(left, time.Millisecond), time.Hour)
				defer func() { c.DB.Limit = 0 }()
			}
			return p.run(ctx, c, r, q)
		case mine:
			p.delegate(ctx, c, r, q)
		}
		began := clock.Now()
		answered := r.await(ctx, c.Allowance, wait)
		if !mine {
			shared += clock.Now() - began
		}
		if !answered || r.refused && r.asked > notBefore {
			return false
		}
	}
	return true
}

// charge returns what a reader pays for a wait, of which it spent some on others' questions.
// The first to ask after a commit does the work for all, so each pays the average.
func (p *Poll) charge(waited, shared time.Duration) time.Duration {
	if p.Limit <= 1 { // all readers stand still behind this one
		return waited
	}
	return p.waits.Add(waited-shared+shared/sharedDiscount) + p.waits.Load()
}

// join returns a round to run or to wait for so long, or nil if there is nothing to ask.
func (p *Poll) join(ctx context.Context, c *Conn, notBefore clock.Time) (r *round, mine bool, wait time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now, left := clock.Now(), c.Allowance.Left()
	if now < p.retryAt || p.Fresh(notBefore) || ctx.Err() != nil {
		return nil, false, 0
	}
	// A connection that hangs must not keep its place.
	p.running = slices.DeleteFunc(p.running, func(r *round) bool { return now-r.asked > p.Patience })
	i := slices.IndexFunc(p.running, func(r *round) bool { return r.asked > notBefore })
	if c.Probe != nil && p.InTransactions {
		if !p.fitsLocked(ctx, c, now, left) {
			return nil, false, 0
		}
		r = &round{asked: now}
		p.running = append(p.running, r)
		return r, true, 0
	}
	// The cache's own connection waits for nobody, notBefore others may be waiting for it.
	if mine = i < 0 && len(p.running) < p.Limit || c.Own && !p.Offline; mine {
		r = &round{asked: now, aside: !p.fitsLocked(ctx, c, now, left), allowed: left}
		if r.aside && !p.Offline {
			if now < max(p.spareAt, p.noSpareUntil) {
				return nil, false, 0
			}
			p.spareAt = clock.Forever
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
	late := !p.Offline && p.Cost != clock.Forever && r.asked+p.Cost-now > left
	if stuck := r.aside && !r.begun.Load() && now-r.asked > connecting; late || stuck {
		return r, mine, 0
	}
	switch wait = r.asked + p.Patience - now; {
	case !c.DB.InTransaction || p.Offline:
	case c.Identity.Pooled: // the other may be waiting for this very server connection
		wait = 0
	default:
		wait = min(wait, transactionWait)
	}
	return r, mine, wait
}

// fitsLocked reports whether a caller with so much allowance left should ask by itself.
func (p *Poll) fitsLocked(ctx context.Context, c *Conn, now clock.Time, left time.Duration) bool {
	switch {
	case p.Offline:
		return left >= p.Margin
	case c.DB.InTransaction && !p.InTransactions:
		return false
	case c.Own, c.Server.Private:
		return true
	case p.Margin == clock.Forever && c.Identity.Pooled:
		return false // a pooler may hang up on the transaction that this takes
	case now < p.noSpareUntil:
		return left >= max(min(p.Margin, 4*ample), ample, p.Cost) || p.Cost != 0 && p.Cost <= left/2
	case p.Margin == clock.Forever, p.Cost == clock.Forever:
		return ctx.Done() == nil
	case p.Cost == 0:
		return left >= max(ample, p.Margin)
	}
	return left >= max(p.Margin, p.Cost)
}

func (p *Poll) delegate(ctx context.Context, c *Conn, r *round, q Question) {
	if p.Offline {
		go p.run(context.WithoutCancel(ctx), nil, r, q)
		return
	}
	// The spare must get the same answers, so a watch with a scope must be its watch too.
	server, watch := c.Server, slices.IndexFunc(c.watches, func(w Watch) bool { return w != nil && &w.State().Poll == p })
	alike := func(spare *Conn) bool {
		return spare.Server == server && (watch < 0 || &spare.watches[watch].State().Poll == p)
	}
	server.monitor.Aside(ctx, alike, func(ctx context.Context, spare *Conn) {
		if spare == nil {
			p.finish(r, 0, errNoSpare, false)
		} else {
			p.run(ctx, spare, r, q)
		}
	})
}

func (p *Poll) run(ctx context.Context, c *Conn, r *round, q Question) bool {
	err, start := ErrInconclusive, clock.Now() // err stays if the driver panics
	defer func() {
		took := clock.Now() - start
		cutShort := ctx.Err() != nil || c != nil && c.DB.Limit > 0 && took >= c.DB.Limit
		p.finish(r, took, err, err != nil && cutShort)
	}()
	r.begun.Store(true)
	err = q.Ask(ctx, c, r.asked)
	return err == nil
}

func (p *Poll) finish(r *round, took time.Duration, err error, abandoned bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.running = slices.DeleteFunc(p.running, func(other *round) bool { return other == r })
	now := clock.Now()
	if r.aside {
		// Callers that are all too hurried for its answers must not keep the spare busy.
		if p.spareAt = now; took > r.allowed {
			p.spareAt += min(4*took, time.Second)
		}
	}
	if took > 0 {
		p.Cost = took
	}
	switch {
	case err == nil:
		p.Answered.Raise(r.asked)
		p.failures, p.wasted = 0, 0
		p.Health.Answered()
	case abandoned:
		p.Cost = clock.Forever
	case errors.Is(err, errNoSpare):
		p.noSpareUntil = now + spareRetry
	case errors.Is(err, ErrInconclusive):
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
func (p *Poll) failLocked(r *round, err error) {
	p.Answered.Reset()
	now := clock.Now()
	p.failures++
	p.wasted += now - r.asked
	if p.failures > 16 || p.wasted > 500*time.Millisecond {
		p.retryAt = now + max(time.Second, 4*(now-r.asked))
	}
	p.Health.Failed(err, p.failures == 1)
}
