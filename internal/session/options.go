package session

import (
	"context"
	"time"

	"github.com/freshsql/freshsql/internal/clock"
)

// requestLife is how long the reads of a request share a check. It keeps a long-lived
// context from going stale.
const requestLife = time.Second

// Options are what a call's context asks of the cache. They share one key, so that a
// read searches its context once.
type Options struct {
	Bypass bool
	MaxAge time.Duration
	Scope  string
	// Began is when the call's request began, or 0.
	Began clock.Time
	// Borrow, if it is set, is called with the session in place of the query.
	Borrow func(*Session)
}

type optionsKey struct{}

// OptionsOf returns the options of a context.
func OptionsOf(ctx context.Context) Options {
	o, _ := ctx.Value(optionsKey{}).(Options)
	return o
}

// With returns a context that has the options.
func (o Options) With(ctx context.Context) context.Context {
	return context.WithValue(ctx, optionsKey{}, o)
}

// since returns the time before which a read of a request must see every write, or 0
// if it belongs to none.
func (r *Read) since(staleness time.Duration) clock.Time {
	if r.Began == 0 || r.Start-r.Began < requestLife {
		return r.Began
	}
	return max(r.Began, r.Start-staleness)
}
