package soak

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// A read has the time for some twenty round trips.
	readDeadline = 200 * time.Millisecond
	oneWay       = 4 * time.Millisecond
)

// A hurry counts the calls that were given readDeadline, and those that it cut short.
type hurry struct{ calls, late, extra atomic.Int64 }

func (h *hurry) call(ctx context.Context, read func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, readDeadline+time.Duration(h.extra.Load()))
	defer cancel()
	h.calls.Add(1)
	err := read(ctx)
	// A dial can notice the deadline before the context does.
	if deadline, _ := ctx.Deadline(); err != nil && !errors.Is(err, errTorn) && !time.Now().Before(deadline) {
		h.late.Add(1)
		return nil
	}
	return err
}

// migrateInAHurry changes the schema of a distant database. Every read has a short
// deadline, so none can stay to read the catalog, and yet hits must resume.
func migrateInAHurry(ro *round) error {
	ro.proxy.Delay(oneWay)
	defer ro.proxy.Delay(0)
	h := &hurry{}
	ro.hurry.Store(h)
	defer ro.hurry.Store(nil)
	stop := ro.timeBareReads()
	table := fmt.Sprint("added", ids.Add(1))
	err := errors.Join(
		execAll(ro.bare, "create table "+table+" (id int)"), ro.await(readers, 5),
		execAll(ro.app, "drop table "+table), ro.await(readers, 5),
		ro.awaitQuietHit())
	slowest, bareErr := stop()
	// On a machine so busy that the bare driver came close, only an outage tells.
	if calls, late := h.calls.Load(), h.late.Load(); late > 0 && slowest < readDeadline/2 || late > calls/2 && slowest < readDeadline {
		err = errors.Join(err, fmt.Errorf("%d of %d reads missed a deadline of %v, and the bare driver took at most %v", late, calls, readDeadline, slowest))
	}
	return errors.Join(err, bareErr)
}

// awaitQuietHit keeps the writers out, since on a slow network they leave no result alive.
func (ro *round) awaitQuietHit() error {
	ro.writing.Lock()
	defer ro.writing.Unlock()
	// On a busy machine, asking a connection who it is takes more than the cache's share
	// of readDeadline. It then rightly goes without hits, until callers have more time.
	h := ro.hurry.Load()
	defer time.AfterFunc(2*time.Second, func() { h.extra.Store(int64(9 * readDeadline)) }).Stop()
	before := ro.cache.Stats().Hits
	return eventually("waiting for a hit under short deadlines", func() error {
		if stats := ro.cache.Stats(); stats.Hits == before {
			return fmt.Errorf("misses %v, bypasses %v", stats.MissesByReason, stats.BypassesByReason)
		}
		return nil
	})
}

// timeBareReads reads through the proxy without the cache, until stop is called. Each
// read opens its connection, as any call of a pool may have to.
func (ro *round) timeBareReads() (stop func() (slowest time.Duration, err error)) {
	var (
		stopped atomic.Bool
		reading sync.WaitGroup
		slowest time.Duration
	)
	db, err := sql.Open(ro.target.Driver, ro.proxied().DSN)
	if err != nil {
		return func() (time.Duration, error) { return 0, err }
	}
	db.SetMaxIdleConns(0)
	reading.Go(func() {
		for err == nil && !stopped.Load() {
			start := now()
			_, err = values(db.Query(ro.idle.queries[0]))
			slowest = max(slowest, now()-start)
		}
	})
	return func() (time.Duration, error) {
		stopped.Store(true)
		reading.Wait()
		return slowest, errors.Join(err, db.Close())
	}
}
