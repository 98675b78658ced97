// Package shared is the protocol by which many processes share results and changes
// through one store, such as Redis, whose client it does not link. The rest of the
// cache meets it at three places: a miss ([Tier.Fetch]), a fill (its lease), and a
// reported change, which goes out through [invalidate.Peers] and comes in as a watch.
package shared

import (
	"cmp"
	"database/sql/driver"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/freshsql/freshsql/internal/clock"
	"github.com/freshsql/freshsql/internal/warn"
	"github.com/freshsql/freshsql/invalidate"
)

// Options are what a Tier needs of its cache.
type Options struct {
	Connector driver.Connector
	Counters  *invalidate.Counters
	Log       *warn.Log
	// Watches spells out their settings. Only processes that agree in it share results.
	Watches    []string
	RefuseCold bool
}

// A Tier is one cache's part in the protocol. It is safe for concurrent use.
//
// An own write or purge is noted before it moves the local counters, and sent
// afterwards. Noting it later would allow:
//
//  1. purge: moves the local counter
//  2. reader: takes the new tick, and adopts the old result from the store
//  3. purge: raises the mark, which moves nothing here
//
// TestNoAdoptionWhileARaiseIsOnItsWay holds the purge before step 3.
type Tier struct {
	Options
	// Hits counts the results that came from the store.
	Hits atomic.Int64
	// Health is the record of the calls to the store.
	Health *invalidate.Health

	remote Remote
	origin origin
	closed atomic.Bool
	// Until restUntil the store is not asked for results. Until calmUntil, evidence that
	// does not compare is not asked for anew.
	restUntil, calmUntil clock.Latest

	mu     sync.Mutex
	boards []*board // only ever appended to
	// early holds the marks that were noted before any board was known.
	early outbox
}

var redisCause = &invalidate.Cause{Name: "redis", Purges: true}

// New makes the counters shared. Call it before they are used.
func New(url string, o Options) (*Tier, error) {
	remote, err := Open(url)
	if err != nil {
		return nil, err
	}
	t := &Tier{Options: o, remote: remote, origin: originOf(o, remote.Source), Health: invalidate.NewHealth(redisCause.Name, o.Log.Logger)}
	o.Counters.Peers = t
	return t, nil
}

// boardOf returns the board of a connection's database, or nil if it has none. Two
// databases on one board cost each other only misses, whereas one database on two
// boards would lose writes.
func (t *Tier) boardOf(c *invalidate.Conn) *board {
	name := c.Server.Monitor().Dialect.DataSet(&c.Identity)
	if name == "" {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if i := slices.IndexFunc(t.boards, func(b *board) bool { return b.name == name }); i >= 0 {
		return t.boards[i]
	}
	b := newBoard(t, name)
	b.post(slices.Collect(maps.Keys(t.early.marks))...)
	t.boards, t.early = append(t.boards, b), outbox{}
	return b
}

func (t *Tier) joined() []*board {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.boards
}

// Located reports whether a connection has shown where reports must go.
func (t *Tier) Located() bool { return len(t.joined()) > 0 }

// Stranded reports whether there are reports that no connection has shown the way for.
func (t *Tier) Stranded() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.early.marks) > 0
}

// Note goes to every board, as a local counter stands for a name on every server.
func (t *Tier) Note(r invalidate.Report) {
	marks := marksOf(r)
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.boards) == 0 {
		t.early.add(marks)
	}
	for _, b := range t.boards {
		b.note(marks)
	}
}

// Send raises the marks that have been noted.
func (t *Tier) Send(allowance clock.Allowance) (err error) {
	for _, b := range t.joined() {
		if !b.send(allowance) {
			err = cmp.Or(t.Health.Status().Err, invalidate.ErrInconclusive)
		}
	}
	return err
}

// Retire raises marks that nobody waits for.
func (t *Tier) Retire(c *invalidate.Conn, answers ...string) {
	t.boardOf(c).post(answerMarks(answers)...)
}

func (t *Tier) resting() bool { return clock.Now() < t.restUntil.Load() }

// swap is the store's, but gives up when the allowance ends.
func (t *Tier) swap(allowance clock.Allowance, key string, old, value []byte, life time.Duration) (*Held, bool) {
	var held *Held
	var err error
	answered := allowance.Run(func() {
		start := clock.Now()
		if held, err = t.remote.Swap(key, old, value, life); err == nil {
			return
		}
		// A node that hangs thus costs little time, and one that only refuses to store is still read.
		if took := clock.Now() - start; took > 20*time.Millisecond {
			t.restUntil.Raise(clock.Now() + min(10*took, 10*time.Second))
		}
		t.Health.Failed(err, true)
	})
	if !answered {
		return nil, false
	}
	return held, err == nil
}

// Close makes a last try to send what is noted, and closes the store.
func (t *Tier) Close() error {
	t.closed.Store(true)
	for _, b := range t.joined() {
		b.close()
	}
	return t.remote.Close()
}
