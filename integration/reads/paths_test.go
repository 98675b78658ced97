package reads

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/lib/pq"

	"github.com/freshsql/freshsql"
	"github.com/freshsql/freshsql/internal/rig"
	"github.com/freshsql/freshsql/internal/testdb"
)

// TestPaths shares a database and a pool between its cases, since making them is slow.
func TestPaths(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		rig.New(t, target, "")
		watches := []string{"self", "database"}
		if target.Engine == "mysql" {
			watches = watches[:1]
		}
		for _, watch := range watches {
			pooled := rig.Open(t, target, "cache_size=2MiB&cache_max_result=4KiB&cache_watch="+watch, nil)
			for _, name := range slices.Sorted(maps.Keys(sqlPaths)) {
				t.Run(watch+"/"+name, func(t *testing.T) {
					r := *pooled
					r.T = t
					r.Exec(r.Out, "delete from t", "insert into t values (1, 10), (2, 20)")
					r.Check(r.Cache.PurgeAll(t.Context()))
					r.Warm(sumT)
					sqlPaths[name](&r)
				})
			}
			t.Run(watch+"/cancelled transaction", func(t *testing.T) {
				r := *pooled
				r.T = t
				pathCancelledTransaction(&r)
			})
		}
	})
}

var sqlPaths = map[string]func(*rig.Rig){
	"QueryRow": pathQueryRow, "Exec": pathExec, "outside write": pathOutsideWrite, "prepared": pathPrepared,
	"transaction": pathTransaction, "pinned": pathPinned, "COPY": pathCopy, "cancelled": pathCancelled,
	"errors": pathErrors, "RawBytes": pathRawBytes,
	"halfway": pathHalfway, "over the limit": pathOverLimit, "Raw": pathRaw, "Bypass": pathBypass, "Scope": pathScope,
}

func pathQueryRow(r *rig.Rig) {
	query, before := r.Bound("select v from t where id = ?"), r.Cache.Stats().Hits
	for range 2 {
		var v int
		if err := r.App.QueryRow(query, 2).Scan(&v); err != nil || v != 20 {
			r.T.Errorf("got %d, %v", v, err)
		}
		if err := r.App.QueryRow(query, 3).Scan(&v); !errors.Is(err, sql.ErrNoRows) {
			r.T.Errorf("got %v for no row", err)
		}
	}
	if hits := r.Cache.Stats().Hits - before; hits != 2 {
		r.T.Errorf("%d hits, want 2", hits)
	}
}

func pathExec(r *rig.Rig) {
	r.Warm(sumU)
	result, err := r.App.Exec(r.Bound("update t set v = v + ?"), 1)
	r.Check(err)
	if n, err := result.RowsAffected(); n != 2 || err != nil {
		r.T.Errorf("affected %d rows, %v", n, err)
	}
	r.Hit(sumU)
	r.Miss(sumT)
	r.Hit(sumT)
	write := "insert into t values (3, 30)"
	if r.Target.Engine != "mysql" || testdb.IsMariaDB() {
		write += " returning id"
	}
	r.Read(r.App, write)
	r.Miss(sumT)
}

func pathOutsideWrite(r *rig.Rig) {
	r.Exec(r.Out, "update t set v = 0")
	if strings.Contains(r.T.Name(), "/self/") {
		if _, hit := r.Read(r.App, sumT); !hit {
			r.T.Error("self asked the database")
		}
		r.Check(r.Cache.PurgeTables(r.T.Context(), "t"))
	}
	r.Miss(sumT)
	r.Warm(sumT)
}

func pathPrepared(r *rig.Rig) {
	query := r.Bound("select id, v from t where id >= ? order by id")
	update, err := r.App.Prepare(r.Bound("update t set v = ?"))
	r.Check(err)
	defer update.Close()
	for round := range 2 {
		r.Fresh(query, 1)
		if r.Agree(rig.Preparing{DB: r.App}, rig.Preparing{DB: r.Out}, query, 1); !r.Agree(rig.Preparing{DB: r.App}, rig.Preparing{DB: r.Out}, query, 1) {
			r.T.Error("no hit")
		}
		r.Check(rig.ErrorOf(update.Exec(round)))
	}
	r.Warm(sumT)
	tx, err := r.App.Begin()
	r.Check(err)
	r.Check(rig.ErrorOf(tx.Stmt(update).Exec(5)))
	r.Fresh(sumT)
	r.Check(tx.Commit())
	r.Miss(sumT)
}

func pathTransaction(r *rig.Rig) {
	for _, end := range []func(*sql.Tx) error{(*sql.Tx).Rollback, (*sql.Tx).Commit} {
		outside, _ := r.Read(r.App, sumT)
		tx, err := r.App.Begin()
		r.Check(err)
		defer func() { _ = tx.Rollback() }() // a failure must not keep the shared pool's connection
		r.Agree(tx, r.Out, sumT)
		r.Exec(tx, "update t set v = v + 1")
		if inside, hit := r.Read(tx, sumT); inside == outside || hit {
			r.T.Error("a transaction does not see its write")
		}
		r.Warm(sumT)
		r.Check(end(tx))
		r.Warm(sumT)
	}
}

func pathPinned(r *rig.Rig) {
	conn := r.Pin(r.App)
	if !r.Agree(conn, r.Out, sumT) {
		r.T.Error("no hit")
	}
	r.Exec(conn, "begin", "update t set v = 1")
	r.Live(conn, sumT)
	r.Warm(sumT)
	r.Exec(conn, "commit")
	r.Miss(sumT)
	r.Exec(r.App, "update t set v = 2")
	r.Agree(conn, r.Out, sumT)
}

func pathCopy(r *rig.Rig) {
	switch r.Target.Name {
	case "pq":
		tx, err := r.App.Begin()
		r.Check(err)
		stmt, err := tx.Prepare(`COPY "t" ("id", "v") FROM STDIN`)
		r.Check(err)
		r.Check(errors.Join(rig.ErrorOf(stmt.Exec(3, 30)), rig.ErrorOf(stmt.Exec()), stmt.Close()))
		r.Fresh(sumT)
		r.Check(tx.Commit())
	case "pgx":
		unwrapped(r, func(c driver.Conn) error {
			return rig.ErrorOf(c.(*stdlib.Conn).Conn().CopyFrom(r.T.Context(), pgx.Identifier{"t"}, []string{"id", "v"}, pgx.CopyFromRows([][]any{{3, 30}})))
		})
	default:
		r.Exec(r.App, "insert into t select id + 2, v from t") // the nearest that they have
	}
	r.Miss(sumT)
	r.Warm(sumT)
}

func unwrapped(r *rig.Rig, use func(driver.Conn) error) {
	r.T.Helper()
	conn := r.Pin(r.App)
	r.Check(conn.Raw(func(raw any) error { return use(raw.(interface{ Unwrap() driver.Conn }).Unwrap()) }))
	r.Check(conn.Close())
}

func pathRaw(r *rig.Rig) {
	unwrapped(r, func(c driver.Conn) error {
		_, err := c.(driver.ExecerContext).ExecContext(r.T.Context(), "update t set v = 0", nil)
		r.Miss(sumT)
		return err
	})
	r.Miss(sumT)
	r.Warm(sumT)
}

func pathCancelled(r *rig.Rig) {
	conn := r.Pin(r.App)
	ctx, cancel := context.WithCancel(r.T.Context())
	rows, err := r.App.QueryContext(ctx, "select id from t order by id")
	r.Check(err)
	rows.Next()
	cancel()
	_ = rows.Close() // it may or may not have met the cancellation
	r.Warm("select id from t order by id")
	r.FailsAlike(func(db *sql.DB) error { return rig.ErrorOf(db.QueryContext(ctx, sumT)) })
	// database/sql does not look at the context of a pinned connection's query.
	before := r.Cache.Stats().Hits
	if _, _ = testdb.Render(conn.QueryContext(ctx, sumT)); r.Cache.Stats().Hits != before {
		r.T.Error("a cancelled query hit")
	}
}

func pathCancelledTransaction(r *rig.Rig) {
	r.App.SetMaxOpenConns(1) // so that the next read waits for the rollback
	r.Warm(sumT)
	ctx, cancel := context.WithCancel(r.T.Context())
	tx, err := r.App.BeginTx(ctx, nil)
	r.Check(err)
	r.Exec(tx, "update t set v = 0")
	cancel()
	if tx.Commit() == nil {
		r.T.Error("a cancelled transaction committed")
	}
	r.Fresh(sumT)
	r.Exec(r.App, "update t set v = v + 1") // waits for the server to roll back
	r.Miss(sumT)
	r.Warm(sumT)
}

func pathErrors(r *rig.Rig) {
	late := map[string]string{
		"postgres": "select 1 / (2 - id) from t",
		"sqlite":   "select abs(-9223372036854775806 - id) from t order by id",
		"mysql":    "select 9223372036854775806 + id from t order by id",
	}[r.Target.Engine]
	for range 2 {
		for _, query := range []string{"select nothing from t", "select v from nowhere", "selec", late} {
			r.FailsAlike(func(db *sql.DB) error {
				rows, err := db.Query(query)
				if err != nil {
					return err
				}
				for rows.Next() {
				}
				return rows.Err()
			})
		}
		r.FailsAlike(func(db *sql.DB) error { return rig.ErrorOf(db.Exec("insert into t values (1, 1)")) })
		r.FailsAlike(func(db *sql.DB) error { return db.QueryRow(r.Bound("select v from t where id = ?")).Err() })
	}
	r.Warm(sumT)
}

func pathRawBytes(r *rig.Rig) {
	query := map[string]string{
		"postgres": "select 'abc'::bytea from u", "sqlite": "select x'616263' from u", "mysql": "select 'abc' from u",
	}[r.Target.Engine]
	for range 3 {
		rows, err := r.App.Query(query)
		r.Check(err)
		var raw sql.RawBytes
		for rows.Next() {
			r.Check(rows.Scan(&raw))
			clear(raw)
		}
		r.Check(rows.Err())
		r.Hit(query)
	}
}

func pathHalfway(r *rig.Rig) {
	const query = "select a.id, b.v from t a, t b order by 1, 2"
	for _, after := range []func(string, ...any){r.Miss, r.Hit} {
		rows, err := r.App.Query(query)
		r.Check(err)
		rows.Next()
		r.Check(rows.Close())
		after(query)
	}
}

func pathOverLimit(r *rig.Rig) {
	query := "select a.id, '" + strings.Repeat("x", 1000) + "' as x from t a, t b, t c, t d order by 1"
	r.Miss(query)
	r.Miss(query)
	if n := r.Cache.Stats().BypassesByReason["too_large"]; n != 2 {
		r.T.Errorf("%d results were too large, want 2", n)
	}
}

func pathBypass(r *rig.Rig) {
	for _, ctx := range []context.Context{freshsql.Bypass(r.T.Context()), freshsql.MaxAge(r.T.Context(), 0), freshsql.Scope(freshsql.Bypass(r.T.Context()), "a")} {
		r.Live(underContext{ctx, r.App}, sumT)
		r.Live(underContext{ctx, r.App}, sumU)
	}
	r.Live(r.App, "/* freshsql:bypass */ "+sumT)
	r.Miss(sumU)
	r.Check(rig.ErrorOf(r.App.ExecContext(freshsql.Bypass(r.T.Context()), "update t set v = 0")))
	r.Miss(sumT)
}

// underContext runs queries with a context of its own.
type underContext struct {
	ctx context.Context
	db  rig.Querier
}

func (u underContext) QueryContext(_ context.Context, query string, args ...any) (*sql.Rows, error) {
	return u.db.QueryContext(u.ctx, query, args...)
}

func pathScope(r *rig.Rig) {
	for i, scope := range []string{"a", "b", "a", "b", ""} {
		if hit := r.Agree(underContext{freshsql.Scope(r.T.Context(), scope), r.App}, r.Out, sumT); hit != (i >= 2) {
			r.T.Errorf("read %d, in scope %q: hit is %t", i, scope, hit)
		}
	}
}

func TestHitKeepsTypesZonesAndMetadata(t *testing.T) {
	kinds := map[string][2]string{
		"postgres": {"a bigint, b numeric(8, 2), c varchar(9), d bytea, e bool, f timestamptz, g timestamp, h date, i float4, j jsonb, k int[], l timetz",
			`-1, 1.5, 'é', '', true, '2024-07-01 12:00:00.123456+02', '2024-01-01', '0001-01-01', 'NaN', '{"a": 1}', '{1}', '01:02:03+05:30'`},
		"sqlite": {"a integer, b decimal(8, 2), c varchar(9), d blob, e boolean, f datetime, g timestamp, h date, i real, j, k, l",
			`-1, 1.5, 'é', x'', true, '2024-07-01 12:00:00.123456+02:00', '2024-01-01 00:00:00', '2024-01-01', 0.1, '', x'00', 1`},
		"mysql": {"a bigint unsigned, b decimal(8, 2), c varchar(9), d blob, e bool, f datetime(6), g timestamp null, h date, i float, j json, k bit(3), l time",
			`18446744073709551615, 1.5, 'e', '', true, '2024-07-01 12:00:00.123456', '2024-01-01', '0000-00-00', 0.1, '{}', 5, '-01:02:03'`},
	}
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		target.DSN += map[string]string{"postgres": "&timezone=Europe/Oslo", "mysql": "&loc=Asia%2FKolkata&sql_mode=STRICT_ALL_TABLES"}[target.Engine]
		kind := kinds[target.Engine]
		r := rig.New(t, target, "cache_watch=self", "create table kinds (id int, "+kind[0]+")",
			"insert into kinds values (1, "+kind[1]+")", "insert into kinds (id) values (2)")
		r.Warm("select * from kinds order by id")
		for id := range 4 {
			r.Warm(r.Bound("select * from kinds where id >= ? order by id"), id)
		}
	})
}

func TestDriversOwnArguments(t *testing.T) {
	const inList = "select v from t where id = any($1) order by id"
	cases := map[string]struct {
		query string
		args  []any
	}{
		"pq":     {inList, []any{pq.Array([]int64{1}), pq.Array([]int64{1, 2})}},
		"pgx":    {inList, []any{[]int32{1}, []int32{1, 2}, []int32(nil)}},
		"mysql":  {"select v from t where id < ?", []any{uint64(1 << 63), uint64(2)}},
		"sqlite": {"select v from t where id = :id", []any{sql.Named("id", 1), sql.Named("id", sql.NullInt64{Int64: 2, Valid: true})}},
	}
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		r, c := rig.New(t, target, "cache_watch=self"), cases[target.Name]
		for _, arg := range c.args {
			r.Miss(c.query, arg)
			r.Hit(c.query, arg)
		}
		if target.Name == "pgx" {
			r.Fresh("select v from t where id = @id", pgx.NamedArgs{"id": 1})
			r.Fresh("select v from t where id = @id", pgx.NamedArgs{"id": 2})
		}
	})
}

func TestSeveralResultSetsPassThrough(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		target.DSN += map[string]string{"pgx": "&default_query_exec_mode=simple_protocol", "mysql": "&multiStatements=true"}[target.Name]
		r := rig.New(t, target, "cache_watch=self")
		r.Miss(sumT + "; " + sumU)
		r.Miss(sumT + "; " + sumU)
		r.Warm(sumT)
		r.Read(r.App, sumU+"; update t set v = 0")
		r.Miss(sumT)
	})
}

func TestTimeoutLeavesNoEntry(t *testing.T) {
	const endless = "with recursive n(i) as (select 1 union all select i + 1 from n) select count(*) from n, t"
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		r := rig.New(t, target, "")
		r.Warm(sumT)
		for range 2 {
			ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
			if got, err := testdb.Render(r.App.QueryContext(ctx, endless)); err == nil {
				t.Errorf("an endless query returned %s", got)
			}
			cancel()
		}
		r.Warm(sumT)
	}, "postgres", "sqlite")
}

func TestMaxStalenessBoundsOutsideWrites(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		rig.Bubble(t, func(t *testing.T) {
			patient, brief := rig.New(t, target, "cache_max_staleness=1h"), rig.Open(t, target, "cache_max_staleness=20ms", nil)
			patient.Warm(sumT)
			brief.Warm(sumT)
			patient.Exec(patient.Out, "update t set v = 0")
			time.Sleep(21 * time.Millisecond)
			brief.Miss(sumT)
			if _, hit := patient.Read(patient.App, sumT); !hit {
				t.Error("no hit within the bound")
			}
			patient.Exec(patient.App, "update t set v = 1")
			patient.Miss(sumT)
		})
	}, "postgres", "sqlite")
}
