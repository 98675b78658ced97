package freshsql

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/freshsql/freshsql/internal/shared"
	"github.com/freshsql/freshsql/invalidate"
)

// A sharedTier is the cache's side of cache_redis.
type sharedTier struct {
	shared.Tier
	fleet  *invalidate.Fleet
	origin origin
	hits   atomic.Int64
	// Until these times: the store is not asked for results; evidence that does not
	// compare is not asked for anew; no connection is opened to read the catalog.
	restUntil, calmUntil, asideAt atomic.Int64
}

// openShared gives a new cache its shared tier, if it is to have one.
func (c *Cache) openShared() error {
	if c.config.Redis == "" {
		return nil
	}
	tier, err := shared.Open(c.config.Redis)
	if err != nil {
		return fmt.Errorf("freshsql: cache_redis: %w", err)
	}
	c.shared = &sharedTier{Tier: tier, origin: originOf(c.wrapped, &c.config, tier.Source)}
	c.shared.fleet = invalidate.NewFleet(c.counters, tier.Store, c.config.Logger)
	return nil
}

func (t *sharedTier) resting() bool { return int64(invalidate.Now()) < t.restUntil.Load() }

// swap rests after a failure for ten times as long as that took. So a node that
// hangs costs little time, and one that only refuses to store is still read.
func (t *sharedTier) swap(allowance invalidate.Allowance, key string, old, value []byte, life time.Duration) (*shared.Held, bool) {
	var held *shared.Held
	var ok bool
	if !allowance.Run(func() { held, ok = t.swapNow(key, old, value, life) }) {
		return nil, false
	}
	return held, ok
}

func (t *sharedTier) swapNow(key string, old, value []byte, life time.Duration) (held *shared.Held, ok bool) {
	start := invalidate.Now()
	held, err := t.Swap(key, old, value, life)
	if err != nil {
		now := invalidate.Now()
		if took := now - start; took > 20*time.Millisecond {
			t.restUntil.Store(int64(now + min(10*took, 10*time.Second)))
		}
		t.fleet.Failed(err)
	}
	return held, err == nil
}

// sendQuietly is for purges whose caller can be given no error.
func (t *sharedTier) sendQuietly() {
	if t != nil {
		_ = t.fleet.Send() // they are kept, and Stats shows the failure
	}
}

func (t *sharedTier) close() error {
	if t == nil {
		return nil
	}
	return t.fleet.Close()
}
