package watches

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/freshsql/freshsql/internal/rig"
	"github.com/freshsql/freshsql/internal/testdb"
)

// restamp changes t's stamp and no mark, as DDL does for a moment while it commits.
const restamp = "update pg_trigger set tgenabled = tgenabled where tgrelid = 't'::regclass"

// withMarks runs body on a clock that stands still, so that only its own sleeps end a mark.
func withMarks(t *testing.T, body func(*rig.Rig), statements ...string) {
	eachPostgres(t, func(t *testing.T, target testdb.Target) {
		rig.Bubble(t, func(t *testing.T) { body(newLoggedRig(t, target, statements...)) })
	})
}

// goByMark requires that the query's hits read no stamp, and leaves it with a result.
func goByMark(r *rig.Rig, query string) {
	r.T.Helper()
	r.Warm(query)
	r.Hit(query)
	r.Exec(r.Out, restamp)
	r.Hit(query)
	time.Sleep(2 * time.Second)
	r.Miss(query)
	r.Warm(query)
	r.Hit(query)
}

func TestRowTriggersNoticeDDLByItsMark(t *testing.T) {
	const all = "select * from t order by 1"
	for name, change := range map[string]string{
		"a rewrite":           "alter table t alter v type int using v + 1",
		"a swap":              "alter table t rename to x; alter table u rename to t",
		"a new table":         "drop table t; create table t as select 7 id, 7 v",
		"a new column":        "alter table t add extra int default 1",
		"a dropped column":    "alter table t drop v",
		"a renamed column":    "alter table t rename v to value",
		"a swap of schemas":   "alter schema public rename to x; alter schema next rename to public",
		"an heir":             "alter table heir inherit t",
		"a write unlogged":    "alter table t disable trigger all; update t set v = 0; alter table t enable always trigger freshsql_update",
		"a dropped trigger":   "drop trigger freshsql_update on t; update t set v = 0",
		"a write to a parent": "create table parent (id int); alter table t inherit parent; delete from parent; alter table t no inherit parent",
	} {
		t.Run(name, func(t *testing.T) {
			withMarks(t, func(r *rig.Rig) {
				goByMark(r, all)
				r.Exec(r.Out, change)
				// pgx fails once where a statement's columns have changed.
				hits := r.Cache.Stats().Hits
				if rows, err := r.App.Query(all); err == nil {
					r.Check(rows.Close())
				}
				if r.Cache.Stats().Hits != hits {
					r.T.Error("it was a hit")
				}
			}, "create schema next", "create table next.t as select * from t where id = 1", "create table heir (like t)", "insert into heir values (9, 9)")
		})
	}
}

func TestRowTriggersNoticePartitionsByTheirMark(t *testing.T) {
	const sum = "select sum(v), (select count(*) from t) from p"
	withMarks(t, func(r *rig.Rig) {
		for _, change := range []string{"alter table p attach partition p2 for values in (2)", "alter table p detach partition p1", "drop table p2"} {
			time.Sleep(time.Hour)
			goByMark(r, sum)
			r.Exec(r.Out, change)
			r.Miss(sum)
		}
	}, "create table p (k int primary key, v int) partition by list (k)", "create table p1 partition of p for values in (1)",
		"create table p2 (like p including all)", "insert into p values (1, 1)", "insert into p2 values (2, 2)")
}

func TestRowTriggersNoticeDDLThatTheCursorHasPassed(t *testing.T) {
	withMarks(t, func(r *rig.Rig) {
		goByMark(r, sumT)
		r.Exec(r.Out, restamp)
		r.Hit(sumT)
		const ended = "select txid_snapshot_xmax(txid_current_snapshot())"
		before := number(r, r.Out, ended)
		// Its first count of the rows changes the marks, and takes no transaction id.
		if r.Exec(r.Out, "vacuum t"); number(r, r.Out, ended) != before {
			r.T.Fatal("a transaction has ended")
		}
		r.Miss(sumT)
	})
}

func TestRowTriggersCheckATableThatIsNotMarked(t *testing.T) {
	withMarks(t, func(r *rig.Rig) {
		goByMark(r, sumT)
		time.Sleep(time.Hour)
		r.Warm("select * from m") // after which the marked tables stay as they are for a while
		r.Warm(sumU)
		r.Hit(sumU)
		r.Exec(r.Out, "alter table u alter w type int using w + 1")
		r.Miss(sumU)
	}, "create table m (n int)")
}

func TestRowTriggersCheckATableThatWentUnreadWhileTheMarkChanged(t *testing.T) {
	withMarks(t, func(r *rig.Rig) {
		r.Warm(sumU)
		time.Sleep(time.Hour)
		goByMark(r, sumT)
		r.Warm(sumU)
		for range 8 {
			r.Exec(r.Out, "insert into m values (1)")
			r.Hit(sumU)
		}
		r.Exec(r.Out, "alter table t alter v type int using v + 1")
		r.Hit(sumU)
		r.Hit(sumU)
		r.Miss(sumT)
	}, "create table m (n int)")
}

// A later question has found nothing new by the time that an earlier one finds DDL.
func TestRowTriggersKeepWhatAnOvertakenQuestionFinds(t *testing.T) {
	target := testdb.PGX(t)
	newLoggedRig(t, target)
	r, stage := rig.OpenStaged(t, target, "cache_watch=triggers")
	slow, quick := r.Pin(r.App), r.Pin(r.App)
	for range 4 {
		r.Agree(slow, r.Out, sumT)
		r.Agree(quick, r.Out, sumT)
	}
	reached, release := make(chan struct{}), make(chan struct{})
	stage.On("freshsql_news", func(send func() error) error {
		close(reached)
		<-release
		return send()
	})
	wait := r.Background(func() error { return rig.ErrorOf(testdb.Render(slow.QueryContext(t.Context(), sumT))) })
	<-reached
	r.Agree(quick, r.Out, sumT)
	r.Exec(r.Out, "alter table t alter v type int using v + 1")
	close(release)
	wait()
	r.Agree(quick, r.Out, sumT)
}

func TestRowTriggersShowRewritesToConcurrentReaders(t *testing.T) {
	eachPostgres(t, func(t *testing.T, target testdb.Target) {
		r := newLoggedRig(t, target, "create table m as select 0 v")
		r.App.SetMaxIdleConns(8)
		var rewrites atomic.Int64
		ctx, stop := context.WithCancel(t.Context())
		var readers sync.WaitGroup
		defer readers.Wait()
		defer stop()
		for range 4 {
			readers.Go(func() {
				for ctx.Err() == nil {
					least, got := rewrites.Load(), int64(0)
					if err := r.App.QueryRow("select v from m").Scan(&got); err != nil || got < least {
						t.Errorf("got %d and error %v after %d rewrites", got, err, least)
					}
				}
			})
		}
		for range 20 {
			r.Exec(r.Out, "alter table m alter v type int using v + 1")
			rewrites.Add(1)
			hits := r.Cache.Stats().Hits
			r.Until("hits go by marks again", func() bool { return r.Cache.Stats().Hits > hits+20 })
		}
	})
}

func TestRowTriggersOutliveTheirPreparedQuestion(t *testing.T) {
	r := newLoggedRig(t, testdb.Postgres(t))
	r.App.SetMaxOpenConns(1)
	for _, forget := range []string{"deallocate all", "discard all", "discard plans"} {
		r.Warm(sumT)
		r.Exec(r.App, forget)
		r.RegainsHits(sumT)
		r.Exec(r.Out, "alter table t alter v type int using v + 1")
		r.Miss(sumT)
	}
	r.LoggedOnly()
}
