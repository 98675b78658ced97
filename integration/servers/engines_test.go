package servers

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/freshsql/freshsql/internal/rig"
	"github.com/freshsql/freshsql/internal/testdb"
)

func TestEachMemoryDatabaseIsItsOwn(t *testing.T) {
	r := rig.Open(t, testdb.SQLiteAt(t, ":memory:?_txlock=deferred"), "", nil)
	cached, bare := []*sql.Conn{r.Pin(r.App), r.Pin(r.App)}, []*sql.Conn{r.Pin(r.Out), r.Pin(r.Out)}
	for i := range cached {
		r.Exec(cached[i], fmt.Sprint("create table t as select 1 id, ", i))
		r.Exec(bare[i], fmt.Sprint("create table t as select 1 id, ", i))
	}
	for round := range 4 {
		for i := range cached {
			if !r.Agree(cached[i], bare[i], allOfT) && round == 3 {
				t.Error("no hit")
			}
		}
	}
}

func TestSQLiteModes(t *testing.T) {
	for name, dsn := range map[string]string{
		"shared memory":                    "file:modes?mode=memory&cache=shared",
		"rollback journal without waiting": "file:" + filepath.Join(t.TempDir(), "a.db") + "?" + testdb.Pragma("busy_timeout", "0"),
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t, testdb.SQLiteAt(t, dsn), "")
			for _, writer := range []*sql.DB{r.App, r.Out, r.App, r.Out} {
				r.Warm(allOfT)
				r.Exec(writer, "update t set v = v + 1")
				r.Miss(allOfT)
				tx, err := writer.Begin()
				r.Check(err)
				r.Exec(tx, "update t set v = v + 1")
				r.Check(tx.Commit())
				r.Miss(allOfT)
			}
		})
	}
}

func TestSQLiteExclusiveLocking(t *testing.T) {
	r := rig.New(t, testdb.SQLiteAt(t, "file:"+filepath.Join(t.TempDir(), "a.db")+"?"+testdb.Pragma("busy_timeout", "0")), "")
	r.App.SetMaxOpenConns(1)
	r.Warm(allOfT)
	r.Exec(r.App, "pragma locking_mode = exclusive")
	for i := range 3 {
		r.Exec(r.App, fmt.Sprint("update t set v = ", i))
		for round := range 3 {
			got, hit := r.Read(r.App, "select max(v) from t")
			if !strings.Contains(got, fmt.Sprintf("int64(%d)", i)) || round == 2 && !hit {
				t.Fatalf("after writing %d: %s (hit: %t)", i, got, hit)
			}
		}
	}
}

func TestSQLiteFileRenamedOver(t *testing.T) {
	live, next := filepath.Join(t.TempDir(), "live.db"), filepath.Join(t.TempDir(), "next.db")
	r := rig.New(t, testdb.SQLiteAt(t, "file:"+live+"?mode=rwc"), "")
	rig.New(t, testdb.SQLiteAt(t, "file:"+next+"?mode=rwc"), "", "update t set v = 0")
	r.Warm(allOfT)
	oldCached, oldBare := r.Pin(r.App), r.Pin(r.Out)
	r.Check(os.Rename(next, live))
	for range 2 {
		r.Warm(allOfT)
		r.Agree(oldCached, oldBare, allOfT)
	}
}

func TestGenericSessionStaysApartAfterDDL(t *testing.T) {
	r := rig.New(t, testdb.SQLite(t), "cache_dialect=generic&cache_watch=self")
	cached, bare := r.Pin(r.App), r.Pin(r.Out)
	r.Exec(cached, "create temp table t (id int)")
	r.Exec(bare, "create temp table t (id int)")
	r.Warm(allOfT)
	r.Agree(cached, bare, allOfT)
}

func TestMySQLArgumentsEitherWay(t *testing.T) {
	for _, interpolate := range []string{"true", "false"} {
		target := testdb.MySQL(t)
		target.DSN += "&interpolateParams=" + interpolate
		r := rig.New(t, target, "cache_watch=self")
		const query = "select v, v / 3, ? from t where id = ?"
		for _, arg := range []any{1, "1", "it's", 1.5, true, nil, []byte{0}} {
			r.Warm(query, arg, 1)
		}
		r.Warm("select * from u")
		_, err := r.App.Exec("update t set v = ? where id = ?", 7, 1)
		r.Check(err)
		r.Miss(query, 1, 1)
		r.Hit("select * from u")
	}
}

func TestMySQLWithoutABinaryLogNeedsAWatch(t *testing.T) {
	t.Parallel()
	err := rig.New(t, testdb.StartMySQL(t, "--skip-log-bin").NewDatabase(t, "mysql"), "").App.Ping()
	for _, choice := range []string{"self", "triggers", "etl", "events"} {
		if err == nil || !strings.Contains(err.Error(), "cache_watch="+choice) {
			t.Errorf("%v does not offer %s", err, choice)
		}
	}
}

func TestMySQLUserWithPlainGrants(t *testing.T) {
	target := testdb.MySQL(t)
	admin := rig.New(t, target, "", "create trigger unseen after update on t for each row update u set w = w + 1",
		"create view tv as select * from t", "drop user if exists clerk@'127.0.0.1'", "create user clerk@'127.0.0.1'",
		"grant select, insert, update, delete on "+target.Database+".* to clerk@'127.0.0.1'")
	r := rig.Open(t, target.As("clerk"), "cache_watch=self", nil)
	r.Warm("select * from u")
	r.Exec(r.App, "update t set v = 0")
	r.Miss("select * from u")
	r.Warm("select * from u")
	r.Live(r.App, "select * from tv")

	// With these two rights it can see what a write sets off.
	admin.Exec(admin.Out, "grant trigger, show view on "+target.Database+".* to clerk@'127.0.0.1'")
	r = rig.Open(t, target.As("clerk"), "cache_watch=self", nil)
	r.Warm("select * from tv")
	r.Exec(r.App, "update u set w = 0")
	r.Hit("select * from tv")
}

func TestUnprivilegedPostgresRole(t *testing.T) {
	target := testdb.Postgres(t)
	rig.New(t, target, "", "drop role if exists visitor", "create role visitor login", "create schema private",
		"create table private.log (n int)", "create view shown as select * from private.log",
		"create rule r as on update to t do also insert into private.log values (1)", "grant select, update on t, shown to visitor")
	r := rig.Open(t, target.As("visitor"), "cache_watch=self", nil)
	r.Warm("select * from shown")
	r.Exec(r.App, "update t set v = 0")
	r.Miss("select * from shown")
}

func TestRentalShopFollowsOwnWrites(t *testing.T) {
	testdb.EachRentalShop(t, func(t *testing.T, target testdb.Target) {
		r := rig.Open(t, target, "cache_watch=self", nil)
		const unrelated = "select * from language order by 1"
		r.Warm(unrelated)
		for write, read := range map[string]string{
			"update country set country = upper(country)":                 "select * from staff_list order by 1",
			"update payment set amount = 0 where customer_id = 1":         "select * from sales_by_store order by 1",
			"update actor set actor_id = 1000 where actor_id = 1":         "select max(actor_id) from film_actor",
			"update rental set return_date = null where inventory_id = 1": "select inventory_in_stock(1)",
		} {
			r.Warm(read)
			r.Exec(r.App, write)
			r.Miss(read)
			r.Hit(unrelated)
		}
	})
}

// Whatever the bare driver makes of these, the cache makes the same.
func TestOutsizeStatements(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		r := rig.New(t, target, "cache_watch=self")
		marks, args := make([]string, 100_000), make([]any, 100_000)
		for i := range marks {
			if marks[i], args[i] = "?", i; target.Engine == "postgres" {
				marks[i] = fmt.Sprint("$", i+1)
			}
		}
		for _, c := range []struct {
			text string
			args []any
		}{
			{"select v, length('" + strings.Repeat("x", 10<<20) + "') n from t", nil},
			{"select v from t where id in (" + strings.Join(marks, ",") + ")", args},
			{"select v from t where id in (" + strings.Join(marks[:2000], ",") + ")", args[:2000]},
			{"select " + strings.Repeat("(", 10_000) + "v" + strings.Repeat(")", 10_000) + " n from t", nil},
		} {
			for range 2 {
				want, wantErr := testdb.Render(r.Out.Query(c.text, c.args...))
				got, err := testdb.Render(r.App.Query(c.text, c.args...))
				if got != want || fmt.Sprint(err) != fmt.Sprint(wantErr) {
					t.Fatalf("%.40s\n got %.200s, %.200v\nwant %.200s, %.200v", c.text, got, err, want, wantErr)
				}
				r.Exec(r.App, "update t set v = v + 1")
			}
		}
	}, "pq", "mysql", "sqlite")
}
