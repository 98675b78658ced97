package freshsql

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/freshsql/freshsql/internal/testdb"
)

func sqliteAt(dsn string) testdb.Target {
	return testdb.Target{Name: "sqlite", Engine: "sqlite", Driver: "sqlite", DSN: dsn}
}

func TestEachMemoryDatabaseIsItsOwn(t *testing.T) {
	r := openRig(t, sqliteAt(":memory:?_txlock=deferred"), "", nil)
	cached, bare := []*sql.Conn{r.pin(r.app), r.pin(r.app)}, []*sql.Conn{r.pin(r.out), r.pin(r.out)}
	for i := range cached {
		r.exec(cached[i], fmt.Sprint("create table t as select 1 id, ", i))
		r.exec(bare[i], fmt.Sprint("create table t as select 1 id, ", i))
	}
	for round := range 4 {
		for i := range cached {
			if !r.agree(cached[i], bare[i], allOfT) && round == 3 {
				t.Error("no hit")
			}
		}
	}
}

func TestSQLiteModes(t *testing.T) {
	for name, dsn := range map[string]string{
		"shared memory":                    "file:modes?mode=memory&cache=shared",
		"rollback journal without waiting": "file:" + filepath.Join(t.TempDir(), "a.db") + "?_pragma=busy_timeout(0)",
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, sqliteAt(dsn), "")
			for _, writer := range []*sql.DB{r.app, r.out, r.app, r.out} {
				r.warm(allOfT)
				r.exec(writer, "update t set v = v + 1")
				r.miss(allOfT)
				tx, err := writer.Begin()
				r.check(err)
				r.exec(tx, "update t set v = v + 1")
				r.check(tx.Commit())
				r.miss(allOfT)
			}
		})
	}
}

func TestSQLiteExclusiveLocking(t *testing.T) {
	r := newRig(t, sqliteAt("file:"+filepath.Join(t.TempDir(), "a.db")+"?_pragma=busy_timeout(0)"), "")
	r.app.SetMaxOpenConns(1)
	r.warm(allOfT)
	r.exec(r.app, "pragma locking_mode = exclusive")
	for i := range 3 {
		r.exec(r.app, fmt.Sprint("update t set v = ", i))
		for round := range 3 {
			got, hit := r.read(r.app, "select max(v) from t")
			if !strings.Contains(got, fmt.Sprintf("int64(%d)", i)) || round == 2 && !hit {
				t.Fatalf("after writing %d: %s (hit: %t)", i, got, hit)
			}
		}
	}
}

func TestSQLiteFileRenamedOver(t *testing.T) {
	live, next := filepath.Join(t.TempDir(), "live.db"), filepath.Join(t.TempDir(), "next.db")
	r := newRig(t, sqliteAt("file:"+live+"?mode=rwc"), "")
	newRig(t, sqliteAt("file:"+next+"?mode=rwc"), "", "update t set v = 0")
	r.warm(allOfT)
	oldCached, oldBare := r.pin(r.app), r.pin(r.out)
	r.check(os.Rename(next, live))
	for range 2 {
		r.warm(allOfT)
		r.agree(oldCached, oldBare, allOfT)
	}
}

func TestGenericSessionStaysApartAfterDDL(t *testing.T) {
	r := newRig(t, testdb.SQLite(t), "cache_dialect=generic&cache_watch=self")
	cached, bare := r.pin(r.app), r.pin(r.out)
	r.exec(cached, "create temp table t (id int)")
	r.exec(bare, "create temp table t (id int)")
	r.warm(allOfT)
	r.agree(cached, bare, allOfT)
}

func TestMySQLArgumentsEitherWay(t *testing.T) {
	for _, interpolate := range []string{"true", "false"} {
		target := testdb.MySQL(t)
		target.DSN += "&interpolateParams=" + interpolate
		r := newRig(t, target, "cache_watch=self")
		const query = "select v, v / 3, ? from t where id = ?"
		for _, arg := range []any{1, "1", "it's", 1.5, true, nil, []byte{0}} {
			r.warm(query, arg, 1)
		}
		r.warm("select * from u")
		_, err := r.app.Exec("update t set v = ? where id = ?", 7, 1)
		r.check(err)
		r.miss(query, 1, 1)
		r.hit("select * from u")
	}
}

func TestMySQLNeedsAWatch(t *testing.T) {
	err := newRig(t, testdb.MySQL(t), "").app.Ping()
	for _, choice := range []string{"self", "triggers", "etl", "events"} {
		if err == nil || !strings.Contains(err.Error(), "cache_watch="+choice) {
			t.Errorf("%v does not offer %s", err, choice)
		}
	}
}

func TestMySQLUserWithPlainGrants(t *testing.T) {
	target := testdb.MySQL(t)
	admin := newRig(t, target, "", "create trigger unseen after update on t for each row update u set w = w + 1",
		"create view tv as select * from t", "create or replace user clerk@'127.0.0.1'",
		"grant select, insert, update, delete on "+target.Database+".* to clerk@'127.0.0.1'")
	r := openRig(t, target.As("clerk"), "cache_watch=self", nil)
	r.warm("select * from u")
	r.exec(r.app, "update t set v = 0")
	r.miss("select * from u")
	r.warm("select * from u")
	r.live(r.app, "select * from tv")

	// With these two rights it can see what a write sets off.
	admin.exec(admin.out, "grant trigger, show view on "+target.Database+".* to clerk@'127.0.0.1'")
	r = openRig(t, target.As("clerk"), "cache_watch=self", nil)
	r.warm("select * from tv")
	r.exec(r.app, "update u set w = 0")
	r.hit("select * from tv")
}

func TestUnprivilegedPostgresRole(t *testing.T) {
	target := testdb.Postgres(t)
	newRig(t, target, "", "drop role if exists visitor", "create role visitor login", "create schema private",
		"create table private.log (n int)", "create view shown as select * from private.log",
		"create rule r as on update to t do also insert into private.log values (1)", "grant select, update on t, shown to visitor")
	r := openRig(t, target.As("visitor"), "cache_watch=self", nil)
	r.warm("select * from shown")
	r.exec(r.app, "update t set v = 0")
	r.miss("select * from shown")
}

func TestRentalShopFollowsOwnWrites(t *testing.T) {
	testdb.EachRentalShop(t, func(t *testing.T, target testdb.Target) {
		r := openRig(t, target, "cache_watch=self", nil)
		const unrelated = "select * from language order by 1"
		r.warm(unrelated)
		for write, read := range map[string]string{
			"update country set country = upper(country)":                 "select * from staff_list order by 1",
			"update payment set amount = 0 where customer_id = 1":         "select * from sales_by_store order by 1",
			"update actor set actor_id = 1000 where actor_id = 1":         "select max(actor_id) from film_actor",
			"update rental set return_date = null where inventory_id = 1": "select inventory_in_stock(1)",
		} {
			r.warm(read)
			r.exec(r.app, write)
			r.miss(read)
			r.hit(unrelated)
		}
	})
}

// Whatever the bare driver makes of these, the cache makes the same.
func TestOutsizeStatements(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		r := newRig(t, target, "cache_watch=self")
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
				want, wantErr := testdb.Render(r.out.Query(c.text, c.args...))
				got, err := testdb.Render(r.app.Query(c.text, c.args...))
				if got != want || fmt.Sprint(err) != fmt.Sprint(wantErr) {
					t.Fatalf("%.40s\n got %.200s, %.200v\nwant %.200s, %.200v", c.text, got, err, want, wantErr)
				}
				r.exec(r.app, "update t set v = v + 1")
			}
		}
	}, "pq", "mysql", "sqlite")
}
