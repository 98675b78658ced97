package soak

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/freshsql/freshsql/integration/soak/proxy"
)

// A fault is something that goes wrong in the middle of a round.
type fault struct {
	name  string
	suits func(setup) bool
	// breaksCalls excuses the errors of all calls, and breaksWrites those of writes.
	// Nothing excuses a wrong result.
	breaksCalls, breaksWrites bool
	// restarts is set if the server comes back as a new one.
	restarts bool
	// wired is set if it needs tripwires.
	wired bool
	// inject returns when the fault is over. It fails if the fault never struck.
	inject func(*round) error
}

// calm is a round in which nothing goes wrong.
var calm = fault{name: "no fault"}

var faults = slices.Concat(cuts("commit", "commit"), cuts("a lone write", "update r"), []fault{
	{name: "slow network", suits: onServer, inject: slowNetwork},
	{name: "all connections cut", suits: onServer, breaksCalls: true, inject: func(ro *round) error { ro.proxy.CutAll(); return nil }},
	{name: "crash and restart", suits: onServer, breaksCalls: true, restarts: true, inject: crash},
	{name: "signal table locked", suits: func(s setup) bool { return onServer(s) && signalled(s) }, inject: lockSignals},
	{name: "signal table dropped", suits: signalled, breaksWrites: true, inject: dropSignals},
	{name: "cancelled at every step", suits: anywhere, breaksCalls: true, wired: true, inject: cancelAtEveryStep},
	{name: "driver panics at every step", suits: anywhere, breaksCalls: true, wired: true, inject: panicAtEveryStep},
	{name: "provider panics", suits: anywhere, inject: panicInProvider},
	{name: "schema changes under short deadlines", suits: onServer, inject: migrateInAHurry},
	besideWrites,
}, logFaults)

func anywhere(setup) bool    { return true }
func onServer(s setup) bool  { return s.driver != "sqlite" }
func signalled(s setup) bool { return s.signalTable() != "" }

const writeDeadline = 30 * time.Millisecond

// cuts returns the ways to lose the connection around a request that commits.
func cuts(what, text string) []fault {
	cut := func(name string, impatient bool, act func(*round, *proxy.Request)) fault {
		return fault{name: fmt.Sprintf(name, what), suits: onServer, breaksCalls: true, inject: func(ro *round) error {
			ro.impatient.Store(impatient)
			defer ro.impatient.Store(false)
			select {
			case <-ro.proxy.Trap(text, func(r *proxy.Request) { act(ro, r) }):
				return nil
			case <-time.After(2 * patience):
				return errors.New("the request never came, or was never answered")
			}
		}}
	}
	return []fault{
		cut("cut before %s", false, func(*round, *proxy.Request) {}),
		cut("cut during %s", false, func(_ *round, r *proxy.Request) { r.Hangup(); r.Deliver() }),
		cut("cut after %s", false, func(ro *round, r *proxy.Request) {
			r.Deliver()
			ro.report(ro.await(allReaders, 20))
		}),
		cut("%s lands after its deadline", true, func(ro *round, r *proxy.Request) {
			// Others' writes would hide a stale entry, so they wait.
			resume := make(chan struct{})
			defer close(resume)
			go func() {
				ro.writing.Lock()
				defer ro.writing.Unlock()
				<-resume
			}()
			time.Sleep(2 * writeDeadline)
			r.Hangup() // for the drivers that wait on past a deadline
			ro.report(ro.await(allReaders, 20))
			r.Deliver()
			ro.report(ro.await(allReaders, 20))
		}),
	}
}

// slowNetwork widens the gaps between what the server does and what the cache hears.
func slowNetwork(ro *round) error {
	ro.proxy.Jitter(4 * time.Millisecond)
	defer ro.proxy.Jitter(0)
	return ro.await(len(ro.progress), 40)
}

func crash(ro *round) error {
	signal := syscall.SIGQUIT
	if ro.driver == "mysql" {
		// Test servers do not write their log at each commit, and would lose some.
		ro.writing.Lock()
		err := execAll(ro.bare, "set global innodb_flush_log_at_trx_commit = 2", "flush engine logs")
		ro.writing.Unlock()
		if signal = syscall.SIGKILL; err != nil {
			return err
		}
		if err := ro.await(len(ro.progress), 3); err != nil {
			return err
		}
	}
	return errors.Join(ro.target.Server.StopWith(signal), ro.target.Server.Start())
}

// lockSignals requires that reads go on while the lock is held.
func lockSignals(ro *round) error {
	conn, err := ro.bare.Conn(context.Background())
	if err != nil {
		return err
	}
	defer conn.Close()
	lock, unlock := []string{"begin", "lock table " + ro.signalTable()}, "rollback"
	if ro.driver == "mysql" {
		lock, unlock = []string{"lock tables " + ro.signalTable() + " write"}, "unlock tables"
	}
	return errors.Join(execAll(conn, lock...), ro.await(readers, 20), execAll(conn, unlock))
}

func dropSignals(ro *round) error {
	drop := "drop table " + ro.signalTable()
	if logsRows(ro.setup) {
		drop += " cascade"
	}
	if err := errors.Join(execAll(ro.bare, drop), ro.await(len(ro.progress), 3)); err != nil {
		return err
	}
	// An installation gives way to writers that hold its locks.
	err := errors.Join(execAll(ro.bare, ro.createSignal()...), eventually("installing triggers", ro.installTriggers))
	// An idle connection to SQLite would keep the schema that lacks the log, and fail a later round's write.
	ro.closeIdleConnections(0)
	ro.bare.SetMaxIdleConns(0)
	ro.bare.SetMaxIdleConns(poolSize)
	return err
}

// atEveryStep repeats each call with fire one step later, until the call has no
// such step. Long ones, which read a catalog, are sampled.
func atEveryStep(ro *round, fire func(context.CancelFunc), calls ...func(context.Context) error) error {
	strike := func(call func(context.Context) error, step int) (fired bool) {
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		ctx, wire := withTripwire(ctx, step, func() { fire(cancel) })
		defer func() {
			if cause := recover(); cause != nil && cause != any(errStaged) {
				panic(cause)
			}
			fired = wire.fired()
		}()
		ro.judge(call(ctx), true)
		return
	}
	struck := false
	for _, call := range calls {
		for step := 1; strike(call, step); step += 1 + step/16 {
			struck = true
		}
	}
	if !struck {
		return errors.New("no call reached the driver")
	}
	return nil
}

// steppedCalls are a hit, a miss, and a hit that must check the schema first.
func (ro *round) steppedCalls() []func(context.Context) error {
	read := func(ctx context.Context) error { return ro.readCached(ctx, ro.registers[0], 0) }
	return []func(context.Context) error{
		func(ctx context.Context) error { return ro.readCached(ctx, ro.idle, 0) },
		func(ctx context.Context) error {
			return errors.Join(ro.writeInside(context.Background(), ro.registers[0], alone), read(ctx))
		},
		func(ctx context.Context) error {
			return errors.Join(ro.cache.PurgeAll(context.Background()), read(context.Background()), read(ctx))
		},
	}
}

func cancelAtEveryStep(ro *round) error {
	calls := ro.steppedCalls()
	for how := range styles {
		calls = append(calls, func(ctx context.Context) error { return ro.writeInside(ctx, ro.registers[0], how) })
	}
	return atEveryStep(ro, func(cancel context.CancelFunc) { cancel() }, calls...)
}

// panicAtEveryStep uses no sql.Conn or sql.Tx: after any driver's panic those
// cannot be closed.
func panicAtEveryStep(ro *round) error {
	if ro.proxy != nil {
		defer ro.proxy.CutAll() // database/sql forgets a connection that panicked
	}
	write := func(ctx context.Context) error { return ro.write(ctx, ro.app, ro.registers[0], alone) }
	return atEveryStep(ro, func(context.CancelFunc) { panic(errStaged) }, append(ro.steppedCalls(), write)...)
}

func panicInProvider(ro *round) error {
	ro.providerPanics.Store(3)
	return eventually("waiting for the provider", func() error {
		if ro.providerPanics.Load() > 0 {
			return errors.New("it is not called")
		}
		return nil
	})
}
