package soak

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lib/pq"
)

const (
	// readers use the cache. One more uses the bare driver.
	readers    = 3
	allReaders = readers + 1
	// linger is how long a write of unknown outcome stops hits, under the watches
	// that would not report it.
	linger = 30 * time.Second
)

// A round is concurrent readers and writers on a rig, with one fault in their midst.
type round struct {
	*rig
	t     *testing.T
	fault fault
	seed  uint64

	stopped  atomic.Bool
	clients  sync.WaitGroup
	progress []*atomic.Int64 // each client's calls, the cached readers first
	reported atomic.Int64
	// Another rig's round may have restarted the shared server, so that this one begins with a new catalog.
	schemaDropsBefore int64
	// hurry gives the cached reads a short deadline while it is set.
	hurry atomic.Pointer[hurry]
}

// play runs a round in which each writer writes at least so many times on either
// side of the fault. Then it requires hits, and checks the history.
func (r *rig) play(t *testing.T, f fault, seed uint64, writes int64) {
	t.Helper()
	ro := &round{rig: r, t: t, fault: f, seed: seed, schemaDropsBefore: r.schemaDrops()}
	watchdog := time.AfterFunc(6*patience, func() { panic(fmt.Sprintf("%v: %s: a hang", r.setup, f.name)) })
	defer watchdog.Stop()
	if r.wire(f.wired) {
		r.closeIdleConnections(0)
	}
	r.dropDeadConnections()
	ro.start()
	ro.report(ro.await(len(ro.progress), writes))
	if f.inject != nil {
		totals.faults.Add(1)
		ro.report(f.inject(ro))
	}
	ro.report(ro.await(len(ro.progress), writes))
	ro.stopped.Store(true)
	ro.clients.Wait()
	// The next round's history starts from the last write, which may take this long to show.
	time.Sleep(r.staleness)
	if f.breaksCalls && r.lingers() {
		r.lingersUntil = time.Now().Add(linger)
	}
	ro.requireHits()
	r.audit(ro.report)
}

func (ro *round) report(err error) {
	if err == nil {
		return
	}
	totals.violations.Add(1)
	if server, ok := errors.AsType[*pq.Error](err); ok { // which tells the workload's rows from the log's
		err = fmt.Errorf("%w: %s", err, server.Where)
	}
	if ro.reported.Add(1) <= 3 {
		ro.t.Errorf("%v: %s: seed %d: %v", ro.setup, ro.fault.name, ro.seed, err)
	}
}

// judge reports a call's error, unless the fault explains it.
func (ro *round) judge(err error, excused bool) {
	if !excused || errors.Is(err, errTorn) {
		ro.report(err)
	} else if err != nil {
		time.Sleep(time.Millisecond) // leave the processor to a server that is starting
	}
}

func (ro *round) start() {
	ctx, broken := context.Background(), ro.fault.breaksCalls
	for range readers {
		ro.client(0, broken, func(rng *rand.Rand) error { return ro.readCached(ctx, ro.anyRegister(rng), rng.IntN(2)) })
	}
	// What the bare driver has seen, no later hit may take back.
	ro.client(time.Millisecond, broken, func(rng *rand.Rand) error { return ro.anyRegister(rng).read(ctx, ro.bare, 0, 0) })
	if !ro.onStandby() {
		ro.client(4*time.Millisecond, broken || ro.fault.breaksWrites, ro.ownWriter(ro.anyRegister))
		ro.client(8*time.Millisecond, broken || ro.fault.breaksWrites, ro.ownWriter(func(rng *rand.Rand) *register { return pick(rng, ro.cells) }))
	}
	if ro.watch != "self" {
		ro.client(8*time.Millisecond, broken || ro.fault.breaksWrites, ro.otherWriter)
	}
}

// client repeats a call until the round stops, with random pauses below pause.
func (ro *round) client(pause time.Duration, mayFail bool, call func(*rand.Rand) error) {
	rng, calls := rand.New(rand.NewPCG(ro.seed, uint64(len(ro.progress)))), &atomic.Int64{}
	ro.progress = append(ro.progress, calls)
	ro.clients.Go(func() {
		for !ro.stopped.Load() {
			ro.judge(call(rng), mayFail)
			// Hits that ask the database nothing would starve the other clients.
			if n := calls.Add(1); pause > 0 || n%64 == 0 {
				time.Sleep(time.Duration(rng.Int64N(int64(pause + 100*time.Microsecond))))
			} else {
				runtime.Gosched()
			}
		}
	})
}

// await waits until each of the first clients has made more calls.
func (ro *round) await(clients int, more int64) error {
	goals := make([]int64, clients)
	for i := range goals {
		goals[i] = ro.progress[i].Load() + more
	}
	return eventually("waiting for the clients", func() error {
		for i, goal := range goals {
			if ro.progress[i].Load() < goal {
				return fmt.Errorf("client %d is stuck", i)
			}
		}
		return nil
	})
}

func pick[T any](rng *rand.Rand, from []T) T { return from[rng.IntN(len(from))] }

// anyRegister returns a whole table as often as a cell.
func (ro *round) anyRegister(rng *rand.Rand) *register {
	return pick(rng, pick(rng, [][]*register{ro.registers, ro.cells}))
}

func (ro *round) readCached(ctx context.Context, reg *register, form int) error {
	totals.operations.Add(1)
	totals.reads.Add(1)
	ro.reading.RLock()
	defer ro.reading.RUnlock()
	// The pool's own writes show at once, unless their outcome is unknown.
	var slack time.Duration
	if reg.shared || ro.fault.breaksCalls {
		slack = ro.staleness
	}
	if h := ro.hurry.Load(); h != nil {
		return h.call(ctx, func(ctx context.Context) error { return reg.read(ctx, ro.app, form, slack) })
	}
	return reg.read(ctx, ro.app, form, slack)
}

func (ro *round) ownWriter(choose func(*rand.Rand) *register) func(*rand.Rand) error {
	return func(rng *rand.Rand) error {
		ctx := context.Background()
		if ro.impatient.Load() {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, writeDeadline)
			defer cancel()
		}
		return ro.writeInside(ctx, choose(rng), style(rng.IntN(int(styles))))
	}
}

func (ro *round) otherWriter(rng *rand.Rand) error {
	reg := ro.anyRegister(rng)
	for !reg.shared {
		reg = ro.anyRegister(rng)
	}
	return ro.writeOutside(reg, style(rng.IntN(int(styles))))
}

func (ro *round) requireHits() {
	registers := ro.allRegisters()
	if time.Now().Before(ro.lingersUntil) {
		if ro.fault.restarts || ro.schemaDrops() > ro.schemaDropsBefore {
			return // under a new catalog, a write in flight counts as one to every table
		}
		registers = []*register{ro.idle}
	}
	for _, reg := range registers {
		ro.report(eventually("waiting for a hit on "+reg.table, func() error {
			before := ro.cache.Stats().Hits
			err := ro.readCached(context.Background(), reg, 0)
			ro.judge(err, ro.fault.breaksCalls)
			if stats := ro.cache.Stats(); stats.Hits == before {
				return errors.Join(err, fmt.Errorf("misses %v, bypasses %v, watches %+v", stats.MissesByReason, stats.BypassesByReason, stats.Watches))
			}
			return nil
		}))
	}
}

// schemaDrops rises with each new catalog.
func (r *rig) schemaDrops() (n int64) {
	for _, i := range r.cache.Stats().Invalidations {
		if i.Cause == "schema" {
			n += i.Count
		}
	}
	return n
}
