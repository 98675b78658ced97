package watches

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/freshsql/freshsql/internal/rig"
	"github.com/freshsql/freshsql/internal/testdb"
)

const mysqlObjects = `select table_name from information_schema.tables where table_schema = database()
	union all select routine_name from information_schema.routines where routine_schema = database()
	union all select trigger_name from information_schema.triggers where trigger_schema = database() order by 1`

func listMySQLObjects(r *rig.Rig) string {
	list, err := testdb.Render(r.Out.Query(mysqlObjects))
	r.Check(err)
	return list
}

// eachMySQLFormat gives body triggers on t and u, in the first release's format and in today's.
func eachMySQLFormat(t *testing.T, body func(r *rig.Rig, stage *rig.Stage)) {
	for _, format := range []string{"first", "current"} {
		t.Run(format, func(t *testing.T) {
			r, stage := rig.NewStaged(t, testdb.MySQL(t), "cache_watch=triggers")
			if format == "first" {
				r.Exec(r.Out, testdb.MySQLTriggersFormat1()...)
			} else {
				r.Check(r.Cache.InstallTriggers(t.Context(), "t", "u"))
			}
			body(r, stage)
		})
	}
}

func TestMySQLTriggersOfEachFormat(t *testing.T) {
	eachMySQLFormat(t, func(r *rig.Rig, _ *rig.Stage) {
		r.Warm(sumT)
		r.Warm(sumU)
		r.Exec(r.Out, loadT)
		r.Refills(sumT)
		r.Hit(sumU)
		r.Exec(r.Out, "truncate t")
		r.Miss(sumT)
		r.LoggedOnly()
		r.Check(r.Cache.UninstallTriggers(t.Context(), "u"))
		r.Live(r.App, sumU)
		r.Check(r.Cache.UninstallTriggers(t.Context()))
		if n := number(r, r.Out, "select count(*) from ("+mysqlObjects+") objects"); n != 2 {
			r.T.Error("more than t and u is left:", listMySQLObjects(r))
		}
	})
}

// No question falls between the two changes, as the miss has asked its own before the first.
func TestMySQLTriggersNoticeATableThatWasPutBack(t *testing.T) {
	eachMySQLFormat(t, func(r *rig.Rig, stage *rig.Stage) {
		r.Exec(r.Out, "create table n like t")
		for i, change := range [][2][]string{
			{{"rename table t to o, n to t"}, {"rename table t to n, o to t"}},
			{{"alter table t rename o", "create view t as select * from n"}, {"drop view t", "alter table o rename t"}},
			{{"alter table t rename column v to x, rename column id to v"}, {"alter table t rename column v to id, rename column x to v"}},
		} {
			r.RegainsHits(sumT)
			query := fmt.Sprint("select sum(v), ", i, " from t")
			stage.On(query, func(send func() error) error {
				r.Exec(r.Out, change[0]...)
				return send()
			})
			r.Read(r.App, query)
			r.Exec(r.Out, change[1]...)
			r.Fresh(query)
		}
	})
}

func TestInstallUpgradesMySQLBesideWriters(t *testing.T) {
	r := rig.New(t, testdb.MySQL(t), "cache_watch=triggers", "insert into t values (3, 0), (4, 0), (5, 0)")
	r.Exec(r.Out, testdb.MySQLTriggersFormat1()...)
	installer, stage := rig.OpenStaged(t, r.Target, "cache_watch=triggers")
	ctx, stop := context.WithCancel(t.Context())
	var group sync.WaitGroup
	defer group.Wait()
	defer stop()
	// Each writer alone changes its row, and so knows what a read must give.
	for i, level := range []string{"read committed", "repeatable read", "serializable"} {
		conn := r.Pin(r.Out)
		r.Exec(conn, "set session transaction isolation level "+level)
		group.Go(func() {
			for want, got := 1, 0; ctx.Err() == nil; want++ {
				_, err := conn.ExecContext(t.Context(), fmt.Sprintf("update t set v = %d where id = %d", want, 3+i))
				for range 2 {
					if err == nil {
						err = r.App.QueryRow(fmt.Sprint("select v from t where id = ", 3+i)).Scan(&got)
					}
					if err != nil || got != want {
						t.Errorf("got %d and error %v, want %d", got, err, want)
						return
					}
				}
			}
		})
	}
	// The table u is covered after every statement, though only t is named.
	var afterEach func(send func() error) error
	afterEach = func(send func() error) error {
		err := send()
		stage.On(" if ", afterEach)
		r.RegainsHits(sumU)
		r.Exec(r.Out, "update u set w = w + 1")
		r.Fresh(sumU)
		return err
	}
	stage.On(" if ", afterEach)
	r.Check(installer.Cache.InstallTriggers(t.Context(), "t"))
	stop()
	group.Wait()

	fresh := rig.New(t, testdb.MySQL(t), "cache_watch=triggers")
	fresh.Check(fresh.Cache.InstallTriggers(t.Context(), "t", "u"))
	if got, want := listMySQLObjects(r), listMySQLObjects(fresh); got != want {
		t.Errorf("an upgrade leaves %s, and a new installation %s", got, want)
	}
	if number(r, r.Out, "select a + 0 from freshsql_state where kind = 'format'") == 1 {
		t.Error("the old release would rely on a log that is no longer kept")
	}
}

func TestFailedInstallLeavesMySQLAsItWas(t *testing.T) {
	for name, setup := range map[string][]string{"new": nil, "upgrade": testdb.MySQLTriggersFormat1()} {
		t.Run(name, func(t *testing.T) {
			r, stage := rig.NewStaged(t, testdb.MySQL(t), "cache_watch=triggers")
			r.Exec(r.Out, setup...)
			before := listMySQLObjects(r)
			fails := func(ctx context.Context, want error) {
				if err := r.Cache.InstallTriggers(ctx, "t", "u"); !errors.Is(err, want) {
					t.Fatalf("got error %v, want %v", err, want)
				}
				if after := listMySQLObjects(r); after != before {
					t.Fatalf("the objects went from %s to %s", before, after)
				}
			}
			refused := errors.New("refused")
			for _, statement := range []string{"create procedure", "after update on `u`", "view freshsql_state"} {
				stage.On(statement, func(func() error) error { return refused })
				fails(t.Context(), refused)
			}
			ctx, cancel := context.WithCancel(t.Context())
			stage.On("after update on `t`", func(send func() error) error { cancel(); return send() })
			fails(ctx, context.Canceled)
			if setup == nil {
				return
			}
			r.RegainsHits(sumT)
			stage.On("drop trigger", func(func() error) error { return refused })
			rig.RequireComplaint(t, r.Cache.InstallTriggers(t.Context(), "t"), "must run again")
			r.RegainsHits(sumU)
			staysRight(r, "update u set w = w + 1", sumU)
			r.Check(r.Cache.InstallTriggers(t.Context(), "t"))
			if n := number(r, r.Out, "select count(*) from information_schema.triggers where trigger_schema = database()"); n != 6 {
				t.Errorf("two tables have %d triggers", n)
			}
		})
	}
}
