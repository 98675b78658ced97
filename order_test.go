package freshsql_test

import (
	"testing"

	"github.com/freshsql/freshsql/internal/rig"
	"github.com/freshsql/freshsql/internal/testdb"
)

func TestMain(m *testing.M) { rig.Main(m) }

const sumT, sumU = "select sum(v) from t", "select sum(w) from u"

// These force the orders that the comments in package invalidate describe.

func TestWriteInFlight(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		r, stage := rig.NewStaged(t, target, "cache_watch=self")
		r.Warm(sumT)
		r.Warm(sumU)
		committed, reply := stage.HoldAfter("update t")
		defer reply()
		wait := r.ExecLater("update t set v = 0")
		<-committed
		r.Miss(sumT)
		r.Miss(sumT)
		r.Hit(sumU)
		reply()
		wait()
		r.Warm(sumT)
	})
}

func TestWriteDuringFill(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		r, stage := rig.NewStaged(t, target, "cache_watch=self")
		answered, reply := stage.HoldAfter(sumT)
		defer reply()
		wait := r.ReadLater(sumT)
		<-answered
		r.Exec(r.App, "update t set v = 0")
		reply()
		wait()
		r.Miss(sumT)
		r.Hit(sumT)
	})
}

func TestAnswerOverlappingOwnCommit(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		r, stage := rig.NewStaged(t, target, "")
		r.Warm(sumT)
		committed, reply := stage.HoldAfter("update u")
		defer reply()
		wait := r.ExecLater("update u set w = 0")
		<-committed
		r.Fresh(sumT)
		r.Fresh(sumT)
		reply()
		wait()
		r.Exec(r.Out, "update t set v = 0")
		r.Miss(sumT)
		r.Warm(sumT)
	}, "postgres", "sqlite")
}
