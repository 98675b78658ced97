package freshsql

import (
	"context"
	"time"

	"github.com/freshsql/freshsql/internal/session"
)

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
