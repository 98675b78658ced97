package watches

import (
	"strings"
	"testing"

	"github.com/freshsql/freshsql/internal/rig"
	"github.com/freshsql/freshsql/internal/testdb"
)

func newTriggeredRig(t *testing.T, target testdb.Target, watches string, statements ...string) *rig.Rig {
	t.Helper()
	r := rig.New(t, target, "cache_watch="+watches, statements...)
	r.Check(r.Cache.InstallTriggers(t.Context(), " T", `"u"`))
	r.Warm(sumT)
	r.Warm(sumU)
	return r
}

// staysRight requires right answers while a table is written behind the cache.
func staysRight(r *rig.Rig, write, query string) {
	r.T.Helper()
	for range 3 {
		r.Fresh(query)
		r.Fresh(query)
		r.Exec(r.Out, write)
	}
	r.Fresh(query)
}

func TestTriggersAreExactByTable(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		r := newTriggeredRig(t, target, "triggers", "create table bare (id int)")
		r.Live(r.App, "select count(*) from bare")
		r.Live(r.App, "select count(*) from t join bare using (id)")
		empty := "truncate t"
		if target.Engine == "sqlite" {
			empty = "delete from t"
		}
		for _, write := range []string{loadT, "insert into t values (3, 30)", "delete from t where id = 1"} {
			r.Exec(r.Out, write)
			r.Refills(sumT)
			r.Hit(sumU)
		}
		r.Exec(r.Out, empty)
		r.Miss(sumT)
		r.LoggedOnly()
		if err := r.Cache.InstallTriggers(t.Context(), "sails"); err == nil || !strings.Contains(err.Error(), "sails") {
			t.Errorf("got %v for a missing table", err)
		}
	})
}

func TestTriggersComeAndGo(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		r := rig.New(t, target, "cache_watch=triggers")
		outside := rig.Open(t, target, "cache_watch=triggers", nil)
		for range 20 { // enough for the watch to pause
			r.Miss(sumT)
		}
		r.LoggedOnly("install triggers")
		r.Check(r.Cache.InstallTriggers(t.Context(), "u"))
		r.Warm(sumU)

		r.Check(outside.Cache.InstallTriggers(t.Context(), "t"))
		r.RegainsHits(sumT)
		r.Check(outside.Cache.UninstallTriggers(t.Context(), "t"))
		staysRight(r, loadT, sumT)
		r.Warm(sumU)
		r.Check(outside.Cache.UninstallTriggers(t.Context()))
		staysRight(r, "update u set w = w + 1", sumU)
		r.Check(r.Cache.InstallTriggers(t.Context(), "u"))
		r.Warm(sumU)
	})
}

func TestTriggersBesideDatabase(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		const bare = "select count(*) from bare"
		r := newTriggeredRig(t, target, "triggers,database", "create table bare (id int)")
		r.Warm(bare)
		r.Exec(r.Out, "insert into bare values (1)")
		r.Refills(bare)
		r.Hit(sumT)

		outside := rig.Open(t, target, "cache_watch=triggers", nil)
		r.Check(outside.Cache.UninstallTriggers(t.Context()))
		staysRight(r, loadT, sumT)
		r.RegainsHits(sumT)
		r.RegainsHits(sumU)
		// The write is in no log, and the table leaves the watch that would report it.
		r.Exec(r.Out, loadT)
		r.Check(outside.Cache.InstallTriggers(t.Context(), "t"))
		staysRight(r, loadT, sumT)
	}, "postgres", "sqlite")
}

func TestTriggersNoticeASwap(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		r := newTriggeredRig(t, target, "triggers")
		r.Exec(r.Out, "create table t_new as select 1 id, 5 v", "alter table t rename to t_old", "alter table t_new rename to t")
		staysRight(r, loadT, sumT)
		r.Live(r.App, sumT)
		r.Check(r.Cache.InstallTriggers(t.Context(), "t"))
		r.Warm(sumT)
		staysRight(r, loadT, sumT)
	})
}

func TestTriggersFollowCascades(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		const children = "select count(*) from child"
		r := rig.New(t, target, "cache_watch=triggers",
			"create table child (id int, foreign key (id) references t (id) on delete cascade)", "insert into child values (1), (2)")
		r.Check(r.Cache.InstallTriggers(t.Context(), "child"))
		r.Warm(children)
		r.Exec(r.Out, "delete from t where id = 1")
		r.Refills(children)
		r.Check(r.Cache.UninstallTriggers(t.Context(), "t"))
		staysRight(r, "delete from t", children)
	})
}

func TestTriggersOnPartitionsAndReplicaRole(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		const whole, part = "select count(*) from p", "select count(*) from p1"
		r := rig.New(t, target, "cache_watch=triggers",
			"create table p (k int) partition by list (k)", "create table p1 partition of p for values in (1)")
		r.Check(r.Cache.InstallTriggers(t.Context(), "p"))
		r.Warm(whole)
		r.Warm(part)
		job := r.Pin(r.Out)
		r.Exec(job, "set session_replication_role = replica")
		for _, write := range []string{"insert into p values (1)", "insert into p1 values (1)", "truncate p1"} {
			r.Exec(job, write)
			r.Refills(whole)
			r.Refills(part)
		}
		r.Exec(r.Out, "create table p2 partition of p for values in (2)")
		staysRight(r, "insert into p2 values (2)", whole)
	}, "postgres")
}

func TestTriggersSkipMyISAM(t *testing.T) {
	r := rig.New(t, testdb.MySQL(t), "cache_watch=triggers", "alter table u engine = MyISAM")
	r.Check(r.Cache.InstallTriggers(t.Context(), "t", "u"))
	r.LoggedOnly("InnoDB")
	r.Warm(sumT)
	r.Live(r.App, sumU)
	r.Exec(r.Out, "alter table t engine = MyISAM")
	job := r.Pin(r.Out)
	r.Fresh(sumT)
	// With GTIDs, MySQL would refuse to log a write to two engines.
	r.Exec(job, "set sql_log_bin = 0", "begin", loadT, "rollback")
	r.Miss(sumT)
}

func TestTriggeredWritersDoNotWait(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		r := newTriggeredRig(t, target, "triggers")
		slow := r.Pin(r.Out)
		r.Exec(slow, "begin", loadT+" where id = 1")
		r.Exec(r.Out, loadT+" where id = 2")
		r.Refills(sumT)
		r.Exec(slow, "commit")
		r.Refills(sumT)
	}, "postgres", "mysql")
}

func TestTriggersNoticeAChildThatCameAndWent(t *testing.T) {
	const (
		partitioned = "create table p (k int) partition by list (k); create table p1 partition of p for values in (1)"
		nested      = "create table p (k int) partition by list (k); create table p1 partition of p default partition by list (k);" +
			"create table p11 partition of p1 for values in (1)"
		inherited = "create table p (k int); create table p1 () inherits (p)"
		formerly  = inherited + "; drop table p1"
		fill      = "; insert into brief values (2)"
	)
	for name, c := range map[string]struct{ family, come, leave string }{
		"attached":      {partitioned, "alter table p attach partition guest for values in (2)", "alter table p detach partition guest"},
		"sub-partition": {nested, "alter table p1 attach partition guest for values in (2)", "alter table p1 detach partition guest"},
		"inheriting":    {inherited, "alter table guest inherit p", "alter table guest no inherit p"},
		"created":       {partitioned, "create table brief partition of p for values in (2)" + fill, "drop table brief"},
		"only child":    {formerly, "create table brief () inherits (p)" + fill, "drop table brief"},
		"first child":   {"create table p (k int)", "create table brief () inherits (p)" + fill, "drop table brief"},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t, testdb.Postgres(t), "cache_watch=triggers", c.family, "create table guest as select 2 as k")
			r.Check(r.Cache.InstallTriggers(t.Context(), "p"))
			r.Warm("select count(*) from p")
			r.Exec(r.Out, c.come)
			r.Fresh("select sum(k) from p")
			r.Exec(r.Out, c.leave)
			r.Fresh("select sum(k) from p")
			r.RegainsHits("select sum(k) from p")
		})
	}
}

func TestTriggersNoticeAParentThatCameAndWent(t *testing.T) {
	r := newTriggeredRig(t, testdb.Postgres(t), "triggers", "create table elder (v int)")
	r.Exec(r.Out, "alter table t inherit elder", "update elder set v = v + 1", "alter table t no inherit elder")
	r.Fresh(sumT)
}

// The partition's rows leave its parent in the first of two transactions. A
// reader keeps the second from starting, and the check spares the first from adding one.
func TestTriggersNoticeAnUnfinishedDetach(t *testing.T) {
	const whole = "select count(*) from p"
	r := rig.New(t, testdb.Postgres(t), "cache_watch=triggers", "create table p (k int) partition by list (k)",
		"create table p1 partition of p (check (k is not null and k = 1)) for values in (1)", "insert into p values (1)")
	r.Check(r.Cache.InstallTriggers(t.Context(), "p"))
	r.Warm(whole)
	reader, job := r.Pin(r.Out), r.Pin(r.Out)
	r.Exec(reader, "begin", whole)
	r.Exec(job, "set lock_timeout = 10")
	if _, err := job.ExecContext(t.Context(), "alter table p detach partition p1 concurrently"); err == nil {
		t.Fatal("the detach did not wait for the reader")
	}
	r.Exec(reader, "rollback")
	r.Fresh(whole)
}
