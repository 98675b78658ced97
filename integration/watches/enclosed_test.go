package watches

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"testing"
	"time"

	"github.com/freshsql/freshsql/internal/rig"
	"github.com/freshsql/freshsql/internal/testdb"
)

func TestCountingStopsBesideFewReads(t *testing.T) {
	eachPostgres(t, func(t *testing.T, target testdb.Target) {
		r, stage := rig.NewStaged(t, target, "")
		r.Exec(r.Out, "create sequence s")
		r.Warm(sumT)
		const rounds, draws = 4, 200
		for range rounds {
			for range draws {
				r.Check(r.App.QueryRow("select nextval('s')").Scan(new(int)))
			}
			r.Fresh(sumT)
		}
		if asked := stage.Count(askedIDs); asked == 0 || asked > rounds*draws*3/4 {
			t.Errorf("%d of %d statements were given a transaction", asked, rounds*draws)
		}
		r.LoggedOnly()
	})
}

func TestWriteBesideEnclosedRows(t *testing.T) {
	eachPostgres(t, func(t *testing.T, target testdb.Target) {
		r := rig.New(t, target, "")
		r.Warm(sumT)
		conn := r.Pin(r.App)
		rows, err := conn.QueryContext(t.Context(), "select id from u for update")
		r.Check(err)
		defer rows.Close()
		r.Exec(conn, writeU)
		r.Check(rows.Close())
		r.RegainsHits(sumT)

		// A commit that seemed to be on its way for ever would leave this answer inconclusive.
		r.Exec(r.Out, loadT)
		r.Refills(sumT)
	})
}

func TestEnclosedWriteOutlivesAnUndecodableRow(t *testing.T) {
	eachPostgres(t, func(t *testing.T, target testdb.Target) {
		// lib/pq cannot decode the second row's date in this style.
		const query = `with x as (update u set w = w + 1 returning w)
			select d from x, (values (null::date), ('2020-01-02')) v(d)`
		r := rig.New(t, target, "")
		outcome := func(db *sql.DB) (got [3]any) {
			conn := r.Pin(db)
			r.Exec(r.Out, "update u set w = 0")
			r.Exec(conn, "set datestyle = German")
			r.Read(conn, sumT)
			got[0] = conn.QueryRowContext(t.Context(), query).Scan(new(any)) == nil
			got[1] = rig.ErrorOf(testdb.Render(conn.QueryContext(t.Context(), query))) == nil
			got[2], _ = r.Read(r.Out, sumU)
			return got
		}
		r.Warm(sumT)
		if got, want := outcome(r.App), outcome(r.Out); got != want {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}

// database/sql closes the rows of a cancelled query in the background, so the connection's
// next statement can come first.
func TestCancelledEnclosureTakesNoLaterWrite(t *testing.T) {
	eachPostgres(t, func(t *testing.T, target testdb.Target) {
		r, stage := rig.NewStaged(t, target, "")
		r.Warm(sumT)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		stage.On(askedIDs, func(send func() error) error {
			defer cancel()
			return send()
		})
		r.Check(r.Pin(r.App).Raw(func(conn any) error {
			rows, err := conn.(driver.QueryerContext).QueryContext(ctx, "select id from u for update", nil)
			if err != nil {
				return err
			}
			defer rows.Close()
			return rig.ErrorOf(conn.(driver.ExecerContext).ExecContext(t.Context(), writeU, nil))
		}))
		var w int
		if r.Check(r.Out.QueryRow(sumU).Scan(&w)); w != 101 {
			t.Errorf("got %d after a write that succeeded, want 101", w)
		}
	})
}

func TestSlowEnclosedStatementIsCounted(t *testing.T) {
	eachPostgres(t, func(t *testing.T, target testdb.Target) {
		r, stage := rig.NewStaged(t, target, "")
		r.Warm(sumT)
		const deadline = 6 * time.Second
		stage.On(writeInU, func(send func() error) error {
			time.Sleep(deadline / 8) // all of the call's first allowance
			return send()
		})
		ctx, cancel := context.WithTimeout(t.Context(), deadline)
		defer cancel()
		r.Check(rig.ErrorOf(r.App.ExecContext(ctx, writeInU)))
		r.Hit(sumT)
	})
}
