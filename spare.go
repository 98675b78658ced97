package freshsql

import (
	"context"
	"database/sql/driver"
	"sync"
	"time"

	"github.com/freshsql/freshsql/invalidate"
	"github.com/freshsql/freshsql/parser"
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
	cache *Cache
	// turn is held by whoever uses or closes session.
	turn    sync.Mutex
	session *session

	mu sync.Mutex
	// stop cancels all the jobs that have been started under running.
	running context.Context
	stop    context.CancelFunc
	jobs    int
	idle    *time.Timer
	// openUntil is when the server will certainly have let go of the connection.
	openUntil invalidate.Time
	// pooled counts the pool's connections.
	pooled int
}

// run calls job in the background, with a link that alike accepts or else with nil.
// The job keeps the values of ctx, by which a connector may choose its database.
func (sp *spare) run(ctx context.Context, alike func(*invalidate.Link) bool, job func(context.Context, *invalidate.Link)) {
	sp.mu.Lock()
	defer sp.mu.Unlock()
	if sp.running == nil {
		sp.running, sp.stop = context.WithCancel(context.Background())
	}
	sp.jobs++
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), spareJob)
	forget := context.AfterFunc(sp.running, cancel)
	go func() {
		defer cancel()
		defer forget()
		sp.turn.Lock()
		defer sp.turn.Unlock()
		sound := false
		defer func() {
			_ = recover() // no caller could catch a driver's panic here
			sp.finishJob(sound && ctx.Err() == nil)
		}()
		var link *invalidate.Link
		defer func() {
			job(ctx, link)
			sound = link != nil
		}()
		link = sp.open(ctx, alike)
	}()
}

func (sp *spare) open(ctx context.Context, alike func(*invalidate.Link) bool) *invalidate.Link {
	// Identifying it also shows that an idle connection still works.
	if s := sp.session; s != nil && s.valid() && s.identify(ctx) && alike(&s.Link) {
		return &s.Link
	}
	sp.disconnect()
	ctx, cancel := context.WithTimeout(ctx, spareConnect)
	defer cancel()
	s, err := sp.cache.open(ctx, true)
	if err != nil {
		sp.cache.warnOnce("spare", "the cache could not open a connection of its own, so calls with short deadlines may get no hits", "error", err)
		return nil
	}
	// Without autocommit, its questions would all see one old snapshot.
	if sp.session = s; s.changed || s.commitEach(ctx) != nil || !alike(&s.Link) {
		return nil
	}
	return &s.Link
}

func (sp *spare) finishJob(sound bool) {
	sp.mu.Lock()
	sp.jobs--
	// An open connection keeps SQLite's file locked, and a new one costs little there.
	keep := sound && sp.pooled > 0 && sp.session.dialect() != parser.SQLite && !sp.cache.closed.Load()
	if sp.idle != nil {
		sp.idle.Stop()
	}
	if keep {
		sp.idle = time.AfterFunc(spareIdle, sp.closeIfIdle)
	}
	sp.mu.Unlock()
	if !keep {
		sp.disconnect()
	}
}

func (sp *spare) disconnect() {
	if s := sp.session; s != nil {
		sp.session = nil
		sp.mu.Lock()
		sp.openUntil = invalidate.Now() + time.Second
		if sp.idle != nil {
			sp.idle.Stop()
		}
		sp.mu.Unlock()
		defer func() { _ = recover() }() // as in run
		_ = s.close()                    // it has written nothing
	}
}

func (sp *spare) closeIfIdle() {
	if sp.turn.TryLock() {
		defer sp.turn.Unlock()
		sp.disconnect()
	}
}

// close cancels the jobs, and returns once the connection is closed.
func (sp *spare) close() {
	sp.mu.Lock()
	if sp.running != nil {
		sp.stop()
		sp.running = nil
	}
	sp.mu.Unlock()
	sp.turn.Lock()
	defer sp.turn.Unlock()
	sp.disconnect()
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
	sp.closeIfIdle()
	conn, err := sp.cache.wrapped.Connect(ctx)
	for pause := time.Millisecond; err != nil && ctx.Err() == nil && pause < 100*time.Millisecond && sp.mayHoldSlot(); pause *= 3 {
		sp.close()
		time.Sleep(pause)
		conn, err = sp.cache.wrapped.Connect(ctx)
	}
	return conn, err
}

func (sp *spare) mayHoldSlot() bool {
	sp.closeIfIdle()
	sp.mu.Lock()
	defer sp.mu.Unlock()
	return sp.jobs > 0 || invalidate.Now() < sp.openUntil
}
