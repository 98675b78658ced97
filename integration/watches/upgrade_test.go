package watches

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/freshsql/freshsql/internal/rig"
	"github.com/freshsql/freshsql/internal/testdb"
)

var format1 = testdb.TriggersFormat1

// oldQuestion is what the first release asks. It trusts the answer only if the first
// row says format 1, and otherwise sends its reads to the database.
const oldQuestion = "select * from freshsql_triggers.freshsql_state()"

func oldReleaseTrusts(r *rig.Rig) bool {
	var id, format, rest string
	r.Check(r.Out.QueryRow(oldQuestion).Scan(&id, &format, &rest, &rest, &rest, &rest))
	return format == "1"
}

func TestFormat1KeepsWorkingByTable(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		r := rig.New(t, target, "cache_watch=triggers", format1)
		drops(r, "update t set v = 0 where id = 2", first, sumU)
		drops(r, "truncate t", sumT, sumU)
		r.LoggedOnly()
		if !oldReleaseTrusts(r) {
			t.Error("reading the log has changed it")
		}
		r.Check(r.Cache.UninstallTriggers(t.Context()))
		if n := number(r, r.Out, "select count(*) from pg_namespace where nspname = 'freshsql_triggers'"); n != 0 {
			t.Error("the schema is left")
		}
	}, "postgres")
}

func TestQuietPostgresSparesALogOfFormat1(t *testing.T) {
	r, stage := rig.NewStaged(t, testdb.Postgres(t), "cache_watch=triggers")
	r.Exec(r.Out, format1)
	r.Warm(sumT)
	r.Warm(sumU)
	before := stage.Count("freshsql_triggers")
	r.Hit(sumT)
	if n := stage.Count("freshsql_triggers") - before; n != 0 || before == 0 {
		t.Errorf("the log was read %d times for a hit, and %d times before", n, before)
	}
	for range 40 { // past the point where the snapshot is given up on
		r.Exec(r.Out, "update t set v = v + 1")
		r.Fresh(sumT)
		r.Exec(r.Out, "update t set v = v + 1")
		r.Hit(sumU)
	}
}

func TestInstallUpgradesFormat1BesideWriters(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		r := rig.New(t, target, "cache_watch=triggers", format1, "insert into t select g, 0 from generate_series(3, 5) g")
		installer := rig.Open(t, target, "cache_watch=triggers", nil)
		ctx, stop := context.WithCancel(t.Context())
		var group sync.WaitGroup
		defer group.Wait()
		defer stop()
		// Each writer alone changes its row, and so knows what a read must give.
		for i, level := range []string{"read committed", "repeatable read", "serializable"} {
			conn := r.Pin(r.Out)
			r.Exec(conn, "set default_transaction_isolation = '"+level+"'")
			group.Go(func() {
				for want, got := 1, 0; ctx.Err() == nil || want < 20; want++ {
					_, err := conn.ExecContext(t.Context(), fmt.Sprintf("update t set v = %d where id = %d", want, 3+i))
					for range 2 {
						if err == nil {
							err = r.App.QueryRow("select v from t where id = $1", 3+i).Scan(&got)
						}
						if err != nil || got != want {
							t.Errorf("got %d and error %v, want %d", got, err, want)
							return
						}
					}
				}
			})
		}
		r.Until("format 1 gives hits", func() bool { return r.Cache.Stats().Hits > 5 })
		r.Check(installer.Cache.InstallTriggers(t.Context(), "t"))
		stop()
		group.Wait()

		if oldReleaseTrusts(r) {
			t.Error("the old release would rely on a log that is no longer kept")
		}
		r.RegainsHits(first)
		drops(r, "update t set v = 0 where id = 2", second, first, sumU)
		drops(r, "update u set w = 0", sumU, first) // u still has its old trigger
		r.Check(installer.Cache.UninstallTriggers(t.Context()))
		if n := number(r, r.Out, "select count(*) from pg_namespace where nspname = 'freshsql_triggers'"); n != 0 {
			t.Error("the schema is left")
		}
	}, "postgres")
}

// The writer is inside the old function, waiting for the old log, while the upgrade commits.
func TestUpgradeHearsOfAWriterOfFormat1(t *testing.T) {
	r := rig.New(t, testdb.Postgres(t), "cache_watch=triggers", format1, "create table other (n int)")
	installer, stage := rig.OpenStaged(t, r.Target, "cache_watch=triggers")
	reached, release := stage.HoldAfter("create trigger freshsql_forward")
	defer release()
	installed := r.Background(func() error { return installer.Cache.InstallTriggers(t.Context(), "other") })
	<-reached
	writer := r.Pin(r.Out)
	written := r.Background(func() error {
		_, err := writer.ExecContext(t.Context(), "begin; update u set w = 0")
		return err
	})
	r.Until("the writer waits", func() bool {
		return number(r, r.Out, "select count(*) from pg_locks where not granted and relation = 'freshsql_triggers.freshsql_log'::regclass") > 0
	})
	release()
	written()
	installed()
	r.RegainsHits(sumU)
	r.Exec(writer, "commit")
	r.Miss(sumU)
}

func TestScriptOfFormat1RunsAfterFormat2(t *testing.T) {
	r := newLoggedRig(t, testdb.Postgres(t))
	r.Warm(sumT)
	r.Exec(r.Out, format1)
	staysRight(r, "truncate t; insert into t values (1, (random() * 1e9)::int)", sumT)
	r.RegainsHits(sumU)
	r.Exec(r.Out, "truncate u")
	r.Miss(sumU)
	r.Exec(r.Out, "insert into u values (1, 1)", "drop trigger freshsql_update on u")
	staysRight(r, "update u set w = w + 1", sumU)
}

func TestInstallTriggersAsSeveralRoles(t *testing.T) {
	target := testdb.Postgres(t)
	owner, guest := "owner_"+target.Database, "guest_"+target.Database
	r := rig.New(t, target, "cache_watch=triggers", "create role "+owner+" login", "create role "+guest+" login",
		"grant create on database "+target.Database+" to "+owner, "alter table t owner to "+owner, "alter table u owner to "+owner,
		"create table g (id int primary key, v int)", "insert into g values (1, 0), (2, 0)", "alter table g owner to "+guest)
	asOwner, asGuest := rig.Open(t, target.As(owner), "cache_watch=triggers", nil), rig.Open(t, target.As(guest), "cache_watch=triggers", nil)
	asOwner.Exec(asOwner.Out, format1)
	const guests = "select sum(v) from g"

	r.Check(asGuest.Cache.InstallTriggers(t.Context(), "*"))
	if !oldReleaseTrusts(r) {
		t.Error("a role upgraded a log that it does not own")
	}
	drops(r, "update g set v = 1", guests, sumT)

	// What a superuser adds is the owner's too, or the owner's function could not write to it.
	r.Check(r.Cache.InstallTriggers(t.Context(), "t"))
	drops(r, "update t set v = 0 where id = 2", second, first)
	drops(r, "update g set v = 2", guests, sumT)

	r.Check(asGuest.Cache.UninstallTriggers(t.Context(), "g"))
	r.Check(asOwner.Cache.InstallTriggers(t.Context(), "*"))
	asOwner.LoggedOnly("belongs to another role")
	r.Check(asGuest.Cache.InstallTriggers(t.Context(), "g"))
	r.RegainsHits(guests)
	drops(r, "update g set v = 3", guests, sumT)
	r.Check(asGuest.Cache.UninstallTriggers(t.Context(), "g"))
	r.Check(asOwner.Cache.UninstallTriggers(t.Context()))
}
