package reads

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/freshsql/freshsql/internal/rig"
	"github.com/freshsql/freshsql/internal/testdb"
)

// settle returns once every caller is waiting, well before any runs out of patience.
func settle() {
	time.Sleep(50 * time.Millisecond)
	synctest.Wait()
}

// crowd starts n callers, and returns a function that counts those that failed.
func crowd(r *rig.Rig, n int, query string) (wait func() (failed int)) {
	want, _ := r.Read(r.Out, query)
	failures := make(chan bool, n)
	for range n {
		go func() {
			got, err := testdb.Render(r.App.Query(query))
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
		rig.Bubble(t, func(t *testing.T) {
			r, stage := rig.NewStaged(t, target, map[string]string{"mysql": "cache_watch=self"}[target.Engine])
			r.App.SetMaxOpenConns(connections)
			_, reply := stage.HoldAfter(sumT)
			defer reply()
			wait := crowd(r, callers, sumT)
			settle()
			reply()
			if failed, sent := wait(), stage.Count(sumT); failed != 0 || sent != 1 {
				t.Errorf("%d callers failed, %d queries, %+v", failed, sent, r.Cache.Stats())
			}
		})
	})
}

func TestOneWaiterRunsOutOfPatience(t *testing.T) {
	rig.Bubble(t, func(t *testing.T) {
		r, stage := rig.NewStaged(t, testdb.SQLite(t), "")
		answered, reply := stage.HoldAfter(sumT)
		defer reply()
		leader := r.ReadLater(sumT)
		<-answered
		wait := crowd(r, 10, sumT)
		time.Sleep(450 * time.Millisecond)
		if synctest.Wait(); stage.Count(sumT) != 1 {
			t.Errorf("%d queries within half a second", stage.Count(sumT))
		}
		start := time.Now()
		if failed, sent, took := wait(), stage.Count(sumT), time.Since(start); failed != 0 || sent != 2 || took > 100*time.Millisecond {
			t.Errorf("%d callers failed, %d queries, %v more", failed, sent, took)
		}
		reply()
		leader()
	})
}

func TestCancelledLeaderFailsNoOther(t *testing.T) {
	rig.Bubble(t, func(t *testing.T) {
		r, stage := rig.NewStaged(t, testdb.SQLite(t), "")
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		leading := make(chan struct{})
		stage.On(sumT, func(func() error) error {
			close(leading)
			<-ctx.Done()
			return ctx.Err()
		})
		first := make(chan error, 1)
		go func() { first <- r.App.QueryRowContext(ctx, sumT).Err() }()
		<-leading
		wait := crowd(r, 20, sumT)
		settle()
		cancel()
		if err, failed := <-first, wait(); !errors.Is(err, context.Canceled) || failed != 0 || stage.Count(sumT) != 2 {
			t.Errorf("the first got %v, %d others failed, %d queries", err, failed, stage.Count(sumT))
		}
	})
}

func TestCancelledWaiterLeavesAtOnce(t *testing.T) {
	rig.Bubble(t, func(t *testing.T) {
		r, stage := rig.NewStaged(t, testdb.SQLite(t), "")
		answered, reply := stage.HoldAfter(sumT)
		defer reply()
		leader := r.ReadLater(sumT)
		<-answered
		ctx, cancel := context.WithCancel(t.Context())
		waiter := make(chan error, 1)
		go func() { waiter <- r.App.QueryRowContext(ctx, sumT).Scan(new(int)) }()
		settle()
		cancel()
		if err := <-waiter; !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
		reply()
		leader()
		r.Hit(sumT)
	})
}

// meet holds each of the next n queries until all are at the database together.
func meet(s *rig.Stage, t *testing.T, text string, n int) {
	var arrivals sync.WaitGroup
	arrivals.Add(n)
	together, met := context.WithTimeout(t.Context(), 10*time.Second)
	go func() { arrivals.Wait(); met() }()
	for range n {
		s.On(text, func(send func() error) error {
			arrivals.Done()
			if <-together.Done(); errors.Is(together.Err(), context.DeadlineExceeded) {
				return errors.New("the callers came one behind another")
			}
			return send()
		})
	}
}

func TestOversizedLeaderFormsNoQueue(t *testing.T) {
	rig.Bubble(t, func(t *testing.T) {
		r, stage := rig.NewStaged(t, testdb.SQLite(t), "cache_max_result=1KiB")
		const large = "select zeroblob(2000) from t"
		_, reply := stage.HoldAfter(large)
		defer reply()
		meet(stage, t, large, 20)
		wait := crowd(r, 21, large)
		settle()
		reply()
		if failed := wait(); failed != 0 {
			t.Errorf("%d callers failed", failed)
		}
	})
}

func TestFailingLeadersFormNoQueue(t *testing.T) {
	rig.Bubble(t, func(t *testing.T) {
		const callers = 20
		r, stage := rig.NewStaged(t, testdb.SQLite(t), "")
		led, fail := make(chan struct{}), make(chan error)
		stage.On(sumT, func(func() error) error {
			close(led)
			return <-fail
		})
		meet(stage, t, sumT, callers-1)
		wait := crowd(r, callers, sumT)
		<-led
		settle()
		fail <- errors.New("out of memory")
		if failed := wait(); failed != 1 {
			t.Errorf("%d callers failed, want the leader", failed)
		}
	})
}

func TestOpenRowsHoldNobody(t *testing.T) {
	const query = "select id, v from t order by id"
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		r := rig.New(t, target, "cache_watch=self")
		rows, err := r.App.Query(query)
		r.Check(err)
		defer rows.Close()
		rows.Next()
		ctx, cancel := context.WithTimeout(t.Context(), 15*time.Second)
		defer cancel()
		r.Agree(underContext{ctx, r.App}, r.Out, query) // the reader itself, between two rows
		if failed := crowd(r, 10, query)(); failed != 0 || !rows.Next() {
			t.Errorf("%d callers failed, and the first has %v", failed, rows.Err())
		}
		r.Hit(query)
	})
}

func TestReadAfterAWriteFollowsNoOlderMiss(t *testing.T) {
	r, stage := rig.NewStaged(t, testdb.Postgres(t), "")
	answered, reply := stage.HoldAfter(sumT)
	defer reply()
	leader := r.ReadLater(sumT)
	<-answered
	r.Exec(r.Out, "update t set v = 0")
	if crowd(r, 5, sumT)() != 0 {
		t.Error("a waiter got rows from before it began")
	}
	reply()
	leader()
}
