package clock

import (
	"context"
	"math"
	"time"
)

// Forever is what is left of an allowance without a deadline.
const Forever = time.Duration(math.MaxInt64)

// An Allowance is the part of one call's time that the cache may spend on its own
// questions and waits. The rest belongs to the caller's statement. The zero value
// has no limit.
type Allowance struct{ until, deadline Time }

// Spent has no time left.
var Spent = Allowance{until: 1}

// AllowanceOf returns that of a call which began at start. Its statement took cost
// when it last ran, or 0 if that is not known.
func AllowanceOf(ctx context.Context, start Time, cost time.Duration) Allowance {
	deadline, ok := ctx.Deadline()
	if !ok {
		return Allowance{}
	}
	return Allowance{}.Within(deadline.Sub(started)-start, start, cost)
}

// Within returns a, or less if the call has only so much time from start.
func (a Allowance) Within(total time.Duration, start Time, cost time.Duration) Allowance {
	share := total / 8
	if cost > 0 && cost < total {
		share = min(total/3, (total-cost)/2)
	}
	if until := max(start+share, 1); a.until == 0 || until < a.until {
		return Allowance{until, start + total}
	}
	return a
}

// Renewed returns a share of the time that is left once the statement is over.
func (a Allowance) Renewed() Allowance {
	if a.until == 0 {
		return a
	}
	now := Now()
	return Allowance{}.Within(a.deadline-now, now, 0)
}

// HalfOfRest returns half of the time that the call has left, for work that it should wait for.
func (a Allowance) HalfOfRest() Allowance {
	if a.until != 0 {
		a.until = max((Now()+a.deadline)/2, 1)
	}
	return a
}

// Left is negative once the allowance is spent.
func (a Allowance) Left() time.Duration {
	if a.until == 0 {
		return Forever
	}
	return a.until - Now()
}

// Wait reports whether done was closed within the allowance and the limit.
func (a Allowance) Wait(ctx context.Context, done <-chan struct{}, limit time.Duration) bool {
	timer := time.NewTimer(min(a.Left(), limit))
	defer timer.Stop()
	select {
	case <-done:
		return true
	case <-ctx.Done():
	case <-timer.C:
	}
	return false
}

// Run calls f, and reports whether it returned within the allowance. If not, f goes on by itself.
func (a Allowance) Run(f func()) bool {
	if a.until == 0 {
		f()
		return true
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	return a.Wait(context.Background(), done, Forever)
}

// Outlive returns the context for a question on a caller's connection. Drivers give
// up a connection whose statement is cancelled, and with it the session's locks. So
// the question may finish after the caller has gone, unless the server stays silent.
func Outlive(ctx context.Context) (_ context.Context, done func()) {
	return OutliveBy(ctx, 250*time.Millisecond)
}

// OutliveBy returns a context that ends so long after ctx.
func OutliveBy(ctx context.Context, grace time.Duration) (_ context.Context, done func()) {
	if ctx.Done() == nil {
		return ctx, func() {}
	}
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })
	return longer, func() {
		stop()
		cancel()
	}
}
