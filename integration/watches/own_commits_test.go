package watches

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"github.com/freshsql/freshsql/internal/rig"
	"github.com/freshsql/freshsql/internal/testdb"
)

const (
	writeU    = "update u set w = w + 1"
	writeInU  = "with x as (update u set w = w + 1 returning w) select count(*) from x"
	missInU   = "with x as (update u set w = 0 where id = 9 returning w) select count(*) from x"
	askedIDs  = "freshsql_ids"
	otherLoad = "insert into other values (1)"
)

var ownSchema = []string{
	"create table other (n int)",
	"create table ref (id int references u deferrable initially deferred)",
	"create sequence s",
	"create function f() returns int language sql as 'update u set w = w + 1 returning 1'",
	"create function tell() returns void language plpgsql as 'begin notify jobs; end'",
	`create function catch() returns void language plpgsql as
		'begin update u set w = 1; exception when others then null; end'`,
}

// ownWork lists what the pool may do. Steps are parted by ";", and one that starts with "!" fails.
var ownWork = []string{
	"begin;" + writeU + ";rollback",
	"!insert into u values (1, 0)",
	"begin;" + writeU + ";!insert into u values (1, 0);commit",
	writeInU,
	missInU,
	"select f()",
	"select f() where false",
	"truncate other",
	"notify jobs",
	"select tell()",
	"select pg_notify('jobs', 'x')",
	"select pg_notify('jobs', 'x') where false",
	"begin;notify jobs;commit",
	"begin;savepoint a;notify jobs;rollback to a;commit",
	"select id from u for update",
	"select id from u where id = 9 for update",
	"begin;select id from u for update skip locked;commit",
	"begin;select id from u where id = 9 for share;commit",
	"select nextval('s');select nextval('s')",
	"!with x as (insert into ref values (9) returning 1) select 1",
	"begin;savepoint a;" + writeU + ";release a;commit",
	"begin;savepoint a;" + writeU + ";savepoint b;" + writeU + ";commit",
	"begin;savepoint a;" + writeU + ";rollback to a;commit",
	"begin;savepoint a;savepoint b;" + writeU + ";release b;rollback to a;" + writeU + ";commit",
	"begin;savepoint a;" + writeU + ";savepoint a;" + writeU + ";rollback to a;release a;release a;commit",
	`begin;savepoint "A";` + writeU + `;savepoint a;` + writeU + `;rollback to "A";commit`,
	"begin;savepoint a;!insert into u values (1, 0);rollback to a;commit",
	"begin;savepoint a;update u set w = 0 where id = 9;commit",
	"begin;savepoint a;" + writeInU + ";savepoint b;" + missInU + ";release b;release a;commit",
	"begin;" + writeU + ";savepoint a;" + missInU + ";commit",
}

// possibleWork adds what only some servers can do.
func possibleWork(t *testing.T) []string {
	t.Helper()
	if testdb.PostgresVersion(t) < 15 {
		return ownWork
	}
	const merge = "merge into u using (select 1 id) n on u.id = n.id when matched then "
	return append([]string{merge + "update set w = 3", merge + "do nothing"}, ownWork...)
}

func play(db testdb.Execer, work string) error {
	for step := range strings.SplitSeq(work, ";") {
		statement, fails := strings.CutPrefix(step, "!")
		if _, err := db.ExecContext(context.Background(), statement); (err != nil) != fails {
			return errors.Join(fmt.Errorf("unexpected outcome of %s", step), err)
		}
	}
	return nil
}

// querying sends each statement as a query.
type querying struct{ *sql.Conn }

func (q querying) ExecContext(ctx context.Context, text string, args ...any) (sql.Result, error) {
	return nil, rig.ErrorOf(testdb.Render(q.QueryContext(ctx, text, args...)))
}

func eachPostgres(t *testing.T, body func(*testing.T, testdb.Target)) {
	testdb.Each(t, body, "postgres")
}

func TestOwnWorkDropsNothingAndHidesNothing(t *testing.T) {
	check := func(t *testing.T, target testdb.Target) {
		r := rig.New(t, target, "", ownSchema...)
		r.Warm(sumT)
		conn := r.Pin(r.App)
		for _, db := range []testdb.Execer{conn, querying{conn}} {
			for _, work := range possibleWork(t) {
				r.Check(play(db, work))
				if !r.Fresh(sumT) {
					t.Errorf("taken for an outside write: %T %s", db, work)
				}
				r.Check(play(db, work))
				r.Exec(r.Out, loadT)
				r.Refills(sumT)
			}
		}
	}
	eachPostgres(t, check)
	t.Run("pooled", func(t *testing.T) {
		eachPostgres(t, func(t *testing.T, target testdb.Target) { check(t, testdb.StartPooler(t, target).Target(target.Name)) })
	})
}

func TestAbortsDropNothing(t *testing.T) {
	eachPostgres(t, func(t *testing.T, target testdb.Target) {
		r := rig.New(t, target, "", ownSchema...)
		r.Warm(sumT)
		job := r.Pin(r.Out)
		r.Exec(job, "begin", "savepoint a", loadT)
		r.Exec(r.App, writeU)
		r.Hit(sumT)
		r.Exec(job, "rollback")
		r.Hit(sumT)

		// The connection is counted again after a commit that the server refuses.
		conn := r.Pin(r.App)
		for _, work := range []string{"insert into ref values (9)", writeU + ";!select 1/0"} {
			tx, err := conn.BeginTx(t.Context(), nil)
			r.Check(errors.Join(err, play(tx, work)))
			if tx.Commit() == nil {
				t.Fatalf("committed %s", work)
			}
			r.Exec(conn, writeU)
			r.Hit(sumT)
		}
	})
}

func TestSavepointPassedByAnAnswer(t *testing.T) {
	eachPostgres(t, func(t *testing.T, target testdb.Target) {
		r, stage := rig.NewStaged(t, target, "")
		r.Exec(r.Out, ownSchema...)
		conn := r.Pin(r.App)
		for _, statusesFail := range []bool{false, true} {
			for _, outside := range []bool{true, false} {
				r.Warm(sumT)
				r.Exec(conn, "begin", "savepoint a", writeU, "release a")
				r.Exec(r.App, otherLoad) // a later id finishes first
				if statusesFail {
					stage.On("txid_status", func(func() error) error { return errors.New("refused") })
				}
				r.Warm(sumT)
				if r.Exec(conn, "commit"); outside {
					r.Exec(r.Out, loadT)
				}
				if hit := r.Fresh(sumT); !hit && !outside && !statusesFail {
					t.Error("the savepoint was taken for an outside write")
				}
			}
		}
	})
}

func TestOwnCommitsOverlappingOutsideOnes(t *testing.T) {
	eachPostgres(t, func(t *testing.T, target testdb.Target) {
		r, stage := rig.NewStaged(t, target, "")
		conn := r.Pin(r.App)
		for _, work := range []string{writeInU, missInU, "notify jobs", "begin;savepoint a;" + writeU + ";commit"} {
			for _, landed := range []bool{false, true} {
				r.Warm(sumT)
				reached, reply := make(chan struct{}), make(chan struct{})
				stage.On("commit", func(send func() error) error {
					if landed {
						defer func() { close(reached); <-reply }()
					} else {
						close(reached)
						<-reply
					}
					return send()
				})
				wait := r.Background(func() error { return play(conn, work) })
				release := sync.OnceFunc(func() { close(reply) })
				defer release()
				<-reached
				r.Fresh(sumT)
				r.Exec(r.Out, loadT)
				r.Miss(sumT)
				r.Fresh(sumT)
				release()
				wait()
				r.Exec(r.Out, loadT)
				r.Miss(sumT)
			}
		}
	})
}

func TestReaderAsksAgainAfterOverlappingCommit(t *testing.T) {
	eachPostgres(t, func(t *testing.T, target testdb.Target) {
		r, stage := rig.NewStaged(t, target, "")
		conn := r.Pin(r.App)
		r.Warm(sumT)
		stage.On("txid_current_snapshot", func(send func() error) error {
			return errors.Join(play(conn, writeU), send())
		})
		r.Hit(sumT)
	})
}

func TestOwnWorkAmongOutsideWrites(t *testing.T) {
	eachPostgres(t, func(t *testing.T, target testdb.Target) {
		r, work := rig.New(t, target, "", ownSchema...), possibleWork(t)
		r.Warm(sumT)
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		var waits []func()
		for range 2 {
			conn := r.Pin(r.App)
			waits = append(waits, r.Background(func() (err error) {
				for ctx.Err() == nil && err == nil {
					err = play(conn, work[rand.IntN(len(work))])
				}
				return err
			}))
		}
		for range 100 {
			r.Exec(r.Out, loadT)
			for range 4 {
				r.Fresh(sumT)
			}
		}
		stop()
		for _, wait := range waits {
			wait()
		}
	})
}

func TestPlainWritesAskNothing(t *testing.T) {
	eachPostgres(t, func(t *testing.T, target testdb.Target) {
		r, stage := rig.NewStaged(t, target, "")
		conn := r.Pin(r.App)
		r.Warm(sumT)
		r.Agree(conn, r.Out, sumT) // a connection is asked once who it is
		for _, work := range []string{writeU, "begin;" + writeU + ";commit", "begin;savepoint a;" + writeU + ";release a;commit"} {
			before, steps := stage.Count(""), strings.Count(work, ";")+1
			r.Check(play(conn, work))
			r.Hit(sumT)
			if sent := stage.Count("") - before; sent != steps+1 {
				t.Errorf("%s and a hit took %d statements, want %d", work, sent, steps+1)
			}
		}
	})
}

func TestEnclosedStatementActsAsAlone(t *testing.T) {
	eachPostgres(t, func(t *testing.T, target testdb.Target) {
		r := rig.New(t, target, "", ownSchema...)
		r.Warm(sumT)
		const dangling = "with x as (insert into ref values (9) returning id) select id from x"
		r.FailsAlike(func(db *sql.DB) error { return rig.ErrorOf(db.Exec(dangling)) })
		r.FailsAlike(func(db *sql.DB) error { return db.QueryRow(dangling).Scan(new(int)) })
		r.FailsAlike(func(db *sql.DB) error { return rig.ErrorOf(testdb.Render(db.Query(dangling))) })
		r.FailsAlike(func(db *sql.DB) error {
			return rig.ErrorOf(testdb.Render(db.Query("select 1 / (2 - id) from t order by id for update")))
		})
		r.Hit(sumT)
		r.Fresh("select id, 'x'::varchar(3), 1.5::numeric(4, 2), 'ab'::bytea, array[id] from t order by id for update")

		rows, err := r.App.Query("select id from t for update")
		r.Check(err)
		defer rows.Close()
		r.Exec(r.Pin(r.Out), "begin", "select from t for update nowait", "rollback")
		r.Check(rows.Close())

		// This one is too large to be read ahead.
		r.Fresh("select repeat('x', 1 << 20), g, f() from generate_series(1, 18) g")
		r.Warm(sumT)
		r.Check(r.App.QueryRow("select repeat('x', 1 << 20), pg_notify('jobs', '') from generate_series(1, 18)").Scan(new(any), new(any)))
		r.Hit(sumT)
	})
}

func TestFailedQuestionLeavesTheTransaction(t *testing.T) {
	eachPostgres(t, func(t *testing.T, target testdb.Target) {
		role := "writer_" + target.Database
		rig.Seed(t, target, "create role "+role, "grant all on t, u to "+role,
			"revoke execute on function txid_current_if_assigned from public")
		r, stage := rig.OpenStaged(t, target, "")
		r.Warm(sumT)
		conn := r.Pin(r.App)
		r.Exec(conn, "set role "+role)
		r.Check(play(conn, writeInU+";begin;"+writeInU+";commit"))
		var w int
		r.Check(r.Out.QueryRow(sumU).Scan(&w))
		if failed := stage.Count("rollback to savepoint " + askedIDs); w != 102 || failed != 2 {
			t.Errorf("got %d after %d failed questions, want 102 after 2", w, failed)
		}
	})
}

func TestWarningBlamesOnlyOthers(t *testing.T) {
	testdb.KeepAccounts(t)
	eachPostgres(t, func(t *testing.T, target testdb.Target) {
		rig.Seed(t, target, ownSchema...)
		for blame, churn := range map[string]func(*rig.Rig){
			"not cached for now": func(r *rig.Rig) { r.Exec(r.App, "select catch()") },
			"others write":       func(r *rig.Rig) { r.Exec(r.Out, otherLoad) },
		} {
			r := rig.Open(t, target, "", nil)
			r.Warm(sumT)
			r.Until("it steps aside", func() bool {
				for range 50 {
					churn(r)
					r.Miss(sumT)
				}
				return r.Cache.Stats().Bypasses > 0
			})
			r.LoggedOnly(blame)
		}
	})
}
