package session

import (
	"context"
	"time"
)

// Options are what a call's context asks of the cache. They share one key, so that a
// read searches its context once.
type Options struct {
	Bypass bool
	MaxAge time.Duration
	Scope  string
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
