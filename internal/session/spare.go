package session

import (
	"context"
	"database/sql/driver"
	"sync"
	"time"

	"github.com/freshsql/freshsql/internal/clock"
	"github.com/freshsql/freshsql/invalidate"
)

const (
	// spareIdle is how long the spare connection stays open without work.
	spareIdle = 10 * time.Second
	// spareConnect and spareJob bound the time to open it, and one piece of work.
	spareConnect, spareJob = 5 * time.Second, 2 * time.Minute
)

// A spare is the cache's own connection, for work that no caller has the time for.
// It gives way to the pool: it is closed before the pool opens a connection, and
// with the pool's last one.
type spare struct {
	source *Source
	// turn is held by whoever uses or closes session.
	turn    chan struct{}
	session *Session

	mu sync.Mutex
	// stop cancels all the jobs that have been started under running.
	running context.Context
	stop    context.CancelFunc
	jobs    int
	lastJob <-chan struct{}
	idle    *time.Timer
	// openUntil is when the server will certainly have let go of the connection.
	openUntil clock.Time
	// pooled counts the pool's connections, and connecting those that it is opening.
	pooled, connecting int
}

// run calls job in the background, with a session that alike accepts or else with nil.
// The job keeps the values of ctx, by which a connector may choose its database.
func (sp *spare) run(ctx context.Context, alike func(*Session) bool, job func(context.Context, *Session)) <-chan struct{} {
	sp.mu.Lock()
	defer sp.mu.Unlock()
	if sp.running == nil {
		sp.running, sp.stop = context.WithCancel(context.Background())
	}
	sp.jobs++
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), spareJob)
	forget := context.AfterFunc(sp.running, cancel)
	done := make(chan struct{})
	sp.lastJob = done
	go func() {
		defer close(done)
		defer cancel()
		defer forget()
		sp.finishJob(sp.runJob(ctx, alike, job))
	}()
	return done
}

// runForWatch is run for those who know only connections.
func (sp *spare) runForWatch(ctx context.Context, alike func(*invalidate.Conn) bool, job func(context.Context, *invalidate.Conn)) {
	sp.run(ctx, func(s *Session) bool { return alike(&s.Conn) }, func(ctx context.Context, s *Session) {
		if s == nil {
			job(ctx, nil)
		} else {
			job(ctx, &s.Conn)
		}
	})
}

// runJob reports whether the connection is still open.
func (sp *spare) runJob(ctx context.Context, alike func(*Session) bool, job func(context.Context, *Session)) (open bool) {
	sp.turn <- struct{}{}
	defer func() { <-sp.turn }()
	defer func() {
		_ = recover() // no caller could catch a driver's panic here
		if !open {
			sp.disconnect()
		}
	}()
	var lent *Session
	defer func() {
		job(ctx, lent)
		// An open connection keeps an embedded database's file locked, and a new one costs little.
		open = lent != nil && ctx.Err() == nil && !lent.traits.Embedded
	}()
	lent = sp.open(ctx, alike)
	return false
}

func (sp *spare) open(ctx context.Context, alike func(*Session) bool) *Session {
	// Identifying it also shows that an idle connection still works.
	if s := sp.session; s != nil && s.Valid() && s.identify(ctx) && alike(s) {
		return s
	}
	sp.disconnect()
	ctx, cancel := context.WithTimeout(ctx, spareConnect)
	defer cancel()
	s, err := sp.source.open(ctx, true)
	if err != nil {
		sp.source.Log.Once("spare", "the cache could not open a connection of its own, so calls with short deadlines may get no hits", "error", err)
		return nil
	}
	// Without autocommit, its questions would all see one old snapshot.
	if sp.session = s; s.identity.changed || s.commitEach(ctx) != nil || !alike(s) {
		return nil
	}
	return s
}

func (sp *spare) finishJob(open bool) {
	sp.mu.Lock()
	sp.jobs--
	keep := open && sp.pooled > 0 && sp.connecting == 0 && !sp.source.closed.Load()
	if sp.idle != nil {
		sp.idle.Stop()
	}
	if keep {
		sp.idle = time.AfterFunc(spareIdle, sp.closeIfIdle)
	}
	sp.mu.Unlock()
	if !keep {
		sp.closeIfIdle()
	}
}

func (sp *spare) disconnect() {
	if s := sp.session; s != nil {
		sp.session = nil
		sp.mu.Lock()
		sp.openUntil = clock.Now() + time.Second
		if sp.idle != nil {
			sp.idle.Stop()
		}
		sp.mu.Unlock()
		defer func() { _ = recover() }() // as in runJob
		_ = s.Close()                    // it has written nothing
	}
}

func (sp *spare) closeIfIdle() {
	select {
	case sp.turn <- struct{}{}:
		defer func() { <-sp.turn }()
		sp.disconnect()
	default:
	}
}

// close cancels the jobs, and returns once the connection is closed. A job whose
// network is silent may outlast that, and then closes the connection itself.
func (sp *spare) close() {
	sp.mu.Lock()
	if sp.running != nil {
		sp.stop()
		sp.running = nil
	}
	sp.mu.Unlock()
	select {
	case sp.turn <- struct{}{}:
		defer func() { <-sp.turn }()
		sp.disconnect()
	case <-time.After(time.Second):
	}
}

// giveWay lets the jobs finish if they do so within the allowance, and else cancels them.
func (sp *spare) giveWay(ctx context.Context, allowance clock.Allowance) {
	sp.mu.Lock()
	busy, last := sp.jobs > 0, sp.lastJob
	sp.mu.Unlock()
	if busy {
		allowance.Wait(ctx, last, time.Second)
		sp.close()
	}
}

// count is told of each connection that the pool opens or closes.
func (sp *spare) count(change int) {
	sp.mu.Lock()
	sp.pooled += change
	last := sp.pooled == 0
	sp.mu.Unlock()
	if last {
		sp.closeIfIdle()
	}
}

// connectPool opens a connection for the pool. If that fails, the spare may have had
// the server's last slot, which the server frees a moment after it is closed.
func (sp *spare) connectPool(ctx context.Context) (driver.Conn, error) {
	count := func(change int) {
		sp.mu.Lock()
		defer sp.mu.Unlock()
		sp.connecting += change
	}
	count(1)
	defer count(-1)
	sp.closeIfIdle()
	conn, err := sp.source.Connector.Connect(ctx)
	for pause := time.Millisecond; err != nil && ctx.Err() == nil && pause < 100*time.Millisecond && sp.mayHoldSlot(); pause *= 3 {
		sp.close()
		time.Sleep(pause)
		conn, err = sp.source.Connector.Connect(ctx)
	}
	return conn, err
}

func (sp *spare) mayHoldSlot() bool {
	sp.closeIfIdle()
	sp.mu.Lock()
	defer sp.mu.Unlock()
	return sp.jobs > 0 || clock.Now() < sp.openUntil
}
