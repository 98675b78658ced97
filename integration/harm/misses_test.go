package harm

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/freshsql/freshsql"
	"github.com/freshsql/freshsql/internal/testdb"
)

// blockedIn reports whether a call waits on channels below the function, and not at a gate.
func blockedIn(function string) bool {
	buf := make([]byte, 1<<20)
	for stack := range strings.SplitSeq(string(buf[:runtime.Stack(buf, true)]), "\n\n") {
		if strings.Contains(stack, " [select") && strings.Contains(stack, "harm.start") &&
			strings.Contains(stack, function) && !strings.Contains(stack, "(*gate)") {
			return true
		}
	}
	return false
}

// A pair is the pools of a leader and of a waiter, which may be the same.
type pair struct {
	leader, waiter       *app
	leaderSpy, waiterSpy *spy
	write                func(statement string)
}

func eachPair(t *testing.T, body func(*testing.T, pair)) {
	redis := testdb.StartRedis(t, testdb.RedisOptions{}).URL() + "?source=test"
	for name, config := range map[string]freshsql.Config{
		"self": self(), "database": {},
		"self with Redis": {Watch: []string{"self"}, Redis: redis}, "database with Redis": {Redis: redis},
	} {
		t.Run(name, func(t *testing.T) {
			target := testdb.Postgres(t)
			var writer testdb.Execer = seed(t, target)
			var p pair
			p.leader, p.leaderSpy = spyOn(t, target, config)
			if p.waiter, p.waiterSpy = p.leader, p.leaderSpy; config.Redis != "" {
				p.waiter, p.waiterSpy = spyOn(t, target, config)
			}
			if config.Watch != nil {
				writer = p.leader
			}
			p.write = func(statement string) { testdb.Exec(t, writer, statement) }
			for _, a := range []*app{p.leader, p.waiter} {
				a.SetMaxIdleConns(4)
				a.awaitHit(background, a, "1", "select max(v) from t")
			}
			body(t, p)
		})
	}
}

// lead starts a miss, and holds its answer back.
func (p pair) lead(t *testing.T, text string) (call, *gate) {
	t.Helper()
	gate := p.leaderSpy.hold(t, 1, is(text))
	leader := start(background, p.leader, text)
	gate.await(t, 1)
	return leader, gate
}

func TestWaiterTakesAResultThatDiesOnTheWay(t *testing.T) {
	eachPair(t, func(t *testing.T, p pair) {
		// On a busy machine the waiter may lose patience first, so there are several tries.
		for try := 1; try <= 8; try++ {
			text, old := fmt.Sprintf("%s limit %d", read, try), fmt.Sprint(try)
			leader, gate := p.lead(t, text)
			p.waiterSpy.take()
			waiter := start(background, p.waiter, text)
			eventually(t, "the second call waits", func() bool { return blockedIn("freshsql/freshsql.") || len(waiter) > 0 })
			p.write("update t set v = v + 1")
			p.leader.expect(background, p.leader, fmt.Sprint(try+1), "select max(v) from t")
			gate.release()
			leader.expect(t, old)
			got := <-waiter
			must(t, got.err)
			sent := p.waiterSpy.count(is(text))
			p.waiter.expect(background, p.waiter, fmt.Sprint(try+1), text)
			if sent == 0 && got.value == old {
				return
			}
		}
		t.Error("each waiter sent the query again")
	})
}

func TestWaiterSeesAWriteFromBeforeItsCall(t *testing.T) {
	eachPair(t, func(t *testing.T, p pair) {
		leader, gate := p.lead(t, read)
		p.write("update t set v = 2")
		waiter := start(background, p.waiter, read)
		eventually(t, "the second call waits or ends", func() bool { return blockedIn("freshsql/freshsql.") || len(waiter) > 0 })
		gate.release()
		waiter.expect(t, "2")
		leader.expect(t, "1")
		p.waiter.awaitHit(background, p.waiter, "2", read)
	})
}

func TestSilentLeaderStallsNobody(t *testing.T) {
	eachPair(t, func(t *testing.T, p pair) {
		p.waiter.expect(background, p.waiter, "1", read) // to learn that it is quick
		p.write("update t set v = 2")
		p.lead(t, read)
		for _, c := range []call{start(background, p.waiter, read), start(background, p.waiter, read), start(background, p.waiter, read)} {
			c.expect(t, "2")
		}
	})
}

// Callers that took turns would each wait out the timeouts of those before them.
func TestStatementTimeoutDoesNotMultiply(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		seed(t, target)
		target.DSN += map[string]string{"postgres": "&statement_timeout=2000", "mysql": testdb.MariaDBOr("&max_statement_time=2", "&max_execution_time=2000")}[target.Engine]
		a, spy := spyOn(t, target, self())
		a.awaitHit(background, a, "1", "select max(v) from t")
		const callers = 6
		gate := spy.hold(t, callers, is(read))
		var calls []call
		for range callers {
			calls = append(calls, start(background, a, read))
		}
		gate.await(t, callers)
		gate.release()
		for _, c := range calls {
			c.expect(t, "1")
		}
	}, "pq", "mysql")
}
