package freshsql

import (
	"context"
	"time"

	"github.com/freshsql/freshsql/internal/clock"
	"github.com/freshsql/freshsql/internal/session"
)

// Request returns a context that marks the start of a unit of work, such as an HTTP
// request. Its reads share one check for outside writes. They see every write from
// before this call, whatever cache_max_staleness allows, and every write through the
// same *sql.DB. After a second they no longer share a check.
func Request(ctx context.Context) context.Context {
	o := session.OptionsOf(ctx)
	o.Began = clock.Now()
	return o.With(ctx)
}

// Bypass returns a context whose reads go to the database, and are not stored.
// Its writes invalidate as usual. The comment /* freshsql:bypass */ does the same
// for one statement.
func Bypass(ctx context.Context) context.Context {
	o := session.OptionsOf(ctx)
	o.Bypass = true
	return o.With(ctx)
}

// MaxAge returns a context whose reads accept a result up to age old, whatever
// was written since, and may read the clock. Purges still drop such a result. An
// age of zero or less is [Bypass]. The comment /* freshsql:max_age=1m */ does the
// same for one statement, and the shorter of the two wins.
func MaxAge(ctx context.Context, age time.Duration) context.Context {
	if age <= 0 {
		return Bypass(ctx)
	}
	o := session.OptionsOf(ctx)
	o.MaxAge = age
	return o.With(ctx)
}

// Scope returns a context whose reads share results only with those of the same
// scope. Use it where the wrapped driver, or a hook of it, takes a tenant or other
// settings from the context: the cache cannot see those.
func Scope(ctx context.Context, scope string) context.Context {
	o := session.OptionsOf(ctx)
	o.Scope = scope
	return o.With(ctx)
}
