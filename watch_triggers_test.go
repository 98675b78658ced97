package freshsql

import (
	"strings"
	"testing"

	"github.com/freshsql/freshsql/internal/testdb"
)

func newTriggeredRig(t *testing.T, target testdb.Target, watches string, statements ...string) *rig {
	t.Helper()
	r := newRig(t, target, "cache_watch="+watches, statements...)
	r.check(r.cache.InstallTriggers(t.Context(), " T", `"u"`))
	r.warm(totalOfT)
	r.warm(totalOfU)
	return r
}

// staysRight requires right answers while a table is written behind the cache.
func (r *rig) staysRight(write, query string) {
	r.t.Helper()
	for range 3 {
		r.fresh(query)
		r.fresh(query)
		r.exec(r.out, write)
	}
	r.fresh(query)
}

func TestTriggersAreExactByTable(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		r := newTriggeredRig(t, target, "triggers", "create table bare (id int)")
		r.live(r.app, "select count(*) from bare")
		r.live(r.app, "select count(*) from t join bare using (id)")
		empty := "truncate t"
		if target.Engine == "sqlite" {
			empty = "delete from t"
		}
		for _, write := range []string{loadT, "insert into t values (3, 30)", "delete from t where id = 1"} {
			r.exec(r.out, write)
			r.refills(totalOfT)
			r.hit(totalOfU)
		}
		r.exec(r.out, empty)
		r.miss(totalOfT)
		r.loggedOnly()
		if err := r.cache.InstallTriggers(t.Context(), "sails"); err == nil || !strings.Contains(err.Error(), "sails") {
			t.Errorf("got %v for a missing table", err)
		}
	})
}

func TestTriggersComeAndGo(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		r := newRig(t, target, "cache_watch=triggers")
		outside := openRig(t, target, "cache_watch=triggers", nil)
		for range 20 { // enough for the watch to pause
			r.miss(totalOfT)
		}
		r.loggedOnly("install triggers")
		r.check(r.cache.InstallTriggers(t.Context(), "u"))
		r.warm(totalOfU)

		r.check(outside.cache.InstallTriggers(t.Context(), "t"))
		r.regainsHits(totalOfT)
		r.check(outside.cache.UninstallTriggers(t.Context(), "t"))
		r.staysRight(loadT, totalOfT)
		r.warm(totalOfU)
		r.check(outside.cache.UninstallTriggers(t.Context()))
		r.staysRight("update u set w = w + 1", totalOfU)
		r.check(r.cache.InstallTriggers(t.Context(), "u"))
		r.warm(totalOfU)
	})
}

func TestTriggersBesideDatabase(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		const bare = "select count(*) from bare"
		r := newTriggeredRig(t, target, "triggers,database", "create table bare (id int)")
		r.warm(bare)
		r.exec(r.out, "insert into bare values (1)")
		r.refills(bare)
		r.hit(totalOfT)

		outside := openRig(t, target, "cache_watch=triggers", nil)
		r.check(outside.cache.UninstallTriggers(t.Context()))
		r.staysRight(loadT, totalOfT)
		r.regainsHits(totalOfT)
		r.regainsHits(totalOfU)
		// The write is in no log, and the table leaves the watch that would report it.
		r.exec(r.out, loadT)
		r.check(outside.cache.InstallTriggers(t.Context(), "t"))
		r.staysRight(loadT, totalOfT)
	}, "postgres", "sqlite")
}

func TestTriggersNoticeASwap(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		r := newTriggeredRig(t, target, "triggers")
		r.exec(r.out, "create table t_new as select 1 id, 5 v", "alter table t rename to t_old", "alter table t_new rename to t")
		r.staysRight(loadT, totalOfT)
		r.live(r.app, totalOfT)
		r.check(r.cache.InstallTriggers(t.Context(), "t"))
		r.warm(totalOfT)
		r.staysRight(loadT, totalOfT)
	})
}

func TestTriggersFollowCascades(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		const children = "select count(*) from child"
		r := newRig(t, target, "cache_watch=triggers",
			"create table child (id int, foreign key (id) references t (id) on delete cascade)", "insert into child values (1), (2)")
		r.check(r.cache.InstallTriggers(t.Context(), "child"))
		r.warm(children)
		r.exec(r.out, "delete from t where id = 1")
		r.refills(children)
		r.check(r.cache.UninstallTriggers(t.Context(), "t"))
		r.staysRight("delete from t", children)
	})
}

func TestTriggersOnPartitionsAndReplicaRole(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		const whole, part = "select count(*) from p", "select count(*) from p1"
		r := newRig(t, target, "cache_watch=triggers",
			"create table p (k int) partition by list (k)", "create table p1 partition of p for values in (1)")
		r.check(r.cache.InstallTriggers(t.Context(), "p"))
		r.warm(whole)
		r.warm(part)
		job := r.pin(r.out)
		r.exec(job, "set session_replication_role = replica")
		for _, write := range []string{"insert into p values (1)", "insert into p1 values (1)", "truncate p1"} {
			r.exec(job, write)
			r.refills(whole)
			r.refills(part)
		}
		r.exec(r.out, "create table p2 partition of p for values in (2)")
		r.staysRight("insert into p2 values (2)", whole)
	}, "postgres")
}

func TestTriggersSkipMyISAM(t *testing.T) {
	r := newRig(t, testdb.MySQL(t), "cache_watch=triggers", "alter table u engine = MyISAM")
	r.check(r.cache.InstallTriggers(t.Context(), "t", "u"))
	r.loggedOnly("InnoDB")
	r.warm(totalOfT)
	r.live(r.app, totalOfU)
	r.exec(r.out, "alter table t engine = MyISAM")
	job := r.pin(r.out)
	r.fresh(totalOfT)
	r.exec(job, "begin", loadT, "rollback")
	r.miss(totalOfT)
}

func TestTriggeredWritersDoNotWait(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		r := newTriggeredRig(t, target, "triggers")
		slow := r.pin(r.out)
		r.exec(slow, "begin", loadT+" where id = 1")
		r.exec(r.out, loadT+" where id = 2")
		r.refills(totalOfT)
		r.exec(slow, "commit")
		r.refills(totalOfT)
	}, "postgres", "mysql")
}

func TestQuietPostgresSparesTheTriggersLog(t *testing.T) {
	r, stage := newStagedRig(t, testdb.Postgres(t), "cache_watch=triggers")
	r.check(r.cache.InstallTriggers(t.Context(), "t", "u"))
	r.warm(sumT)
	r.warm(sumU)
	before := stage.count("freshsql_triggers")
	r.hit(sumT)
	if n := stage.count("freshsql_triggers") - before; n != 0 || before == 0 {
		t.Errorf("the log was read %d times for a hit, and %d times before", n, before)
	}
	for range 40 { // past the point where the snapshot is given up on
		r.exec(r.out, "update t set v = v + 1")
		r.fresh(sumT)
		r.exec(r.out, "update t set v = v + 1")
		r.hit(sumU)
	}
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
			r := newRig(t, testdb.Postgres(t), "cache_watch=triggers", c.family, "create table guest as select 2 as k")
			r.check(r.cache.InstallTriggers(t.Context(), "p"))
			r.warm("select count(*) from p")
			r.exec(r.out, c.come)
			r.fresh("select sum(k) from p")
			r.exec(r.out, c.leave)
			r.fresh("select sum(k) from p")
			r.regainsHits("select sum(k) from p")
		})
	}
}

func TestTriggersNoticeAParentThatCameAndWent(t *testing.T) {
	r := newTriggeredRig(t, testdb.Postgres(t), "triggers", "create table elder (v int)")
	r.exec(r.out, "alter table t inherit elder", "update elder set v = v + 1", "alter table t no inherit elder")
	r.fresh(totalOfT)
}

// The partition's rows leave its parent in the first of two transactions. A
// reader keeps the second from starting, and the check spares the first from adding one.
func TestTriggersNoticeAnUnfinishedDetach(t *testing.T) {
	const whole = "select count(*) from p"
	r := newRig(t, testdb.Postgres(t), "cache_watch=triggers", "create table p (k int) partition by list (k)",
		"create table p1 partition of p (check (k is not null and k = 1)) for values in (1)", "insert into p values (1)")
	r.check(r.cache.InstallTriggers(t.Context(), "p"))
	r.warm(whole)
	reader, job := r.pin(r.out), r.pin(r.out)
	r.exec(reader, "begin", whole)
	r.exec(job, "set lock_timeout = 10")
	if _, err := job.ExecContext(t.Context(), "alter table p detach partition p1 concurrently"); err == nil {
		t.Fatal("the detach did not wait for the reader")
	}
	r.exec(reader, "rollback")
	r.fresh(whole)
}
