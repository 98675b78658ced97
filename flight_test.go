package freshsql

import (
	"context"
	"errors"
	"regexp"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/freshsql/freshsql/internal/testdb"
)

var parkedWaiter = regexp.MustCompile(`\(\*flights\)\.wait\(`)

// awaitWaiters returns once n goroutines are waiting for an identical miss.
func awaitWaiters(t *testing.T, n int) {
	t.Helper()
	stacks, got := make([]byte, 4<<20), 0
	for deadline := time.Now().Add(20 * time.Second); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if got = len(parkedWaiter.FindAll(stacks[:runtime.Stack(stacks, true)], -1)); got >= n {
			return
		}
	}
	t.Fatalf("%d callers are waiting, want %d", got, n)
}

// crowd starts n callers, and returns a function that counts those that failed.
func (r *rig) crowd(n int, query string) (wait func() (failed int)) {
	want, _ := r.read(r.out, query)
	failures := make(chan bool, n)
	for range n {
		go func() {
			got, err := testdb.Render(r.app.Query(query))
			failures <- err != nil || got != want
		}()
	}
	return func() (failed int) {
		for range n {
			if <-failures {
				failed++
			}
		}
		return failed
	}
}

func TestColdReportRunsOnce(t *testing.T) {
	const callers, connections = 200, 60
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		r, stage := newStagedRig(t, target, map[string]string{"mysql": "cache_watch=self"}[target.Engine])
		r.app.SetMaxOpenConns(connections)
		_, reply := stage.holdAfter(sumT)
		defer reply()
		wait := r.crowd(callers, sumT)
		awaitWaiters(t, connections-1)
		reply()
		if failed, sent := wait(), stage.count(sumT); failed != 0 || sent != 1 {
			t.Errorf("%d callers failed, %d queries, %+v", failed, sent, r.cache.Stats())
		}
	})
}

func TestCancelledLeaderFailsNoOther(t *testing.T) {
	r, stage := newStagedRig(t, testdb.SQLite(t), "")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	leading := make(chan struct{})
	stage.on(sumT, func(func() error) error {
		close(leading)
		<-ctx.Done()
		return ctx.Err()
	})
	first := make(chan error, 1)
	go func() { first <- r.app.QueryRowContext(ctx, sumT).Err() }()
	<-leading
	wait := r.crowd(20, sumT)
	awaitWaiters(t, 20)
	cancel()
	if err, failed := <-first, wait(); !errors.Is(err, context.Canceled) || failed != 0 || stage.count(sumT) != 2 {
		t.Errorf("the first got %v, %d others failed, %d queries", err, failed, stage.count(sumT))
	}
}

func TestCancelledWaiterLeavesAtOnce(t *testing.T) {
	r, stage := newStagedRig(t, testdb.SQLite(t), "")
	answered, reply := stage.holdAfter(sumT)
	defer reply()
	leader := r.readLater(sumT)
	<-answered
	ctx, cancel := context.WithCancel(t.Context())
	waiter := make(chan error, 1)
	go func() { waiter <- r.app.QueryRowContext(ctx, sumT).Scan(new(int)) }()
	awaitWaiters(t, 1)
	cancel()
	if err := <-waiter; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	reply()
	leader()
	r.hit(sumT)
}

// meet holds each of the next n queries until all are at the database together.
func (s *stage) meet(t *testing.T, text string, n int) {
	var arrivals sync.WaitGroup
	arrivals.Add(n)
	together, met := context.WithTimeout(t.Context(), 10*time.Second)
	go func() { arrivals.Wait(); met() }()
	for range n {
		s.on(text, func(send func() error) error {
			arrivals.Done()
			if <-together.Done(); errors.Is(together.Err(), context.DeadlineExceeded) {
				return errors.New("the callers came one behind another")
			}
			return send()
		})
	}
}

func TestOversizedLeaderFormsNoQueue(t *testing.T) {
	r, stage := newStagedRig(t, testdb.SQLite(t), "cache_max_result=1KiB")
	const large = "select zeroblob(2000) from t"
	_, reply := stage.holdAfter(large)
	defer reply()
	stage.meet(t, large, 20)
	wait := r.crowd(21, large)
	awaitWaiters(t, 20)
	reply()
	if failed := wait(); failed != 0 {
		t.Errorf("%d callers failed", failed)
	}
}

func TestFailingLeadersFormNoQueue(t *testing.T) {
	const callers = 20
	r, stage := newStagedRig(t, testdb.SQLite(t), "")
	led, fail := make(chan struct{}), make(chan error)
	stage.on(sumT, func(func() error) error {
		close(led)
		return <-fail
	})
	stage.meet(t, sumT, callers-1)
	wait := r.crowd(callers, sumT)
	<-led
	awaitWaiters(t, callers-1)
	fail <- errors.New("out of memory")
	if failed := wait(); failed != 1 {
		t.Errorf("%d callers failed, want the leader", failed)
	}
}

func TestOpenRowsHoldNobody(t *testing.T) {
	const query = "select id, v from t order by id"
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		r := newRig(t, target, "cache_watch=self")
		rows, err := r.app.Query(query)
		r.check(err)
		defer rows.Close()
		rows.Next()
		ctx, cancel := context.WithTimeout(t.Context(), 15*time.Second)
		defer cancel()
		r.agree(underContext{ctx, r.app}, r.out, query) // the reader itself, between two rows
		if failed := r.crowd(10, query)(); failed != 0 || !rows.Next() {
			t.Errorf("%d callers failed, and the first has %v", failed, rows.Err())
		}
		r.hit(query)
	})
}

func TestReadAfterAWriteFollowsNoOlderMiss(t *testing.T) {
	r, stage := newStagedRig(t, testdb.Postgres(t), "")
	answered, reply := stage.holdAfter(sumT)
	defer reply()
	leader := r.readLater(sumT)
	<-answered
	r.exec(r.out, "update t set v = 0")
	if r.crowd(5, sumT)() != 0 {
		t.Error("a waiter got rows from before it began")
	}
	reply()
	leader()
}
