package reads

import (
	"database/sql"
	"errors"
	"path/filepath"
	"testing"

	"github.com/freshsql/freshsql/internal/rig"
	"github.com/freshsql/freshsql/internal/testdb"
)

func lazyRig(t *testing.T, params string) *rig.Rig {
	t.Helper()
	r := rig.New(t, testdb.SQLiteAt(t, "file:"+filepath.Join(t.TempDir(), "a.db")+"?_txlock=deferred"), params,
		"create view naturals as with recursive n (i) as (select 1 union all select i + 1 from n) select i from n",
		"create unique index by_w on u (w)")
	r.App.SetMaxOpenConns(1)
	return r
}

// firstOf reads one row as sqlx and GORM do, without QueryRow.
func firstOf(db *sql.DB, query string, args ...any) (v int, err error) {
	rows, err := db.Query(query, args...)
	if err != nil {
		return 0, err
	}
	if !rows.Next() {
		return 0, errors.Join(sql.ErrNoRows, rows.Err())
	}
	return v, errors.Join(rows.Scan(&v), rows.Close())
}

func TestNoSearchForASecondRow(t *testing.T) {
	for _, params := range []string{"", "cache_verify=1", "cache_dialect=generic&cache_watch=self"} {
		r := lazyRig(t, params)
		for _, query := range []string{
			"select i from naturals where i * i = 49",
			"select i from (select i from naturals) where i = 7 limit 2",
			"select 7 union all select count(*) from naturals",
			"select id + 6 from t where id = 1 or id in (select -i from naturals)",
		} {
			for range 3 {
				var v int
				r.Check(r.App.QueryRow(query).Scan(&v))
				first, err := firstOf(r.App, query)
				if r.Check(err); v != 7 || first != 7 {
					t.Fatalf("%s: got %d and %d, want 7", query, v, first)
				}
			}
		}
	}
}

func TestBoundLimitDoesNotVouchForTheNext(t *testing.T) {
	r := lazyRig(t, "")
	for _, limit := range []int{1, 1, 2} {
		_, err := firstOf(r.App, "select id from t where id = 1 or id in (select -i from naturals) limit ?", limit)
		r.Check(err)
	}
}

func TestFirstRowServesOnlyQueryRow(t *testing.T) {
	for _, params := range []string{"", "cache_dialect=generic&cache_watch=self"} {
		r := lazyRig(t, params)
		const query = "select v from t where v > 0"
		want := func(value int, hits int64) {
			t.Helper()
			var v int
			r.Check(r.App.QueryRow(query).Scan(&v))
			if got := r.Cache.Stats().Hits; v != value || got != hits {
				t.Fatalf("got %d after %d hits, want %d after %d", v, got, value, hits)
			}
		}
		want(10, 0)
		want(10, 1)
		r.Exec(r.App, "update t set v = v + 1")
		want(11, 1)
		want(11, 2)
		r.Miss(query)
		r.Hit(query)
		want(11, 4)
	}
}

func TestOneRowReadsHitWithoutQueryRow(t *testing.T) {
	r := lazyRig(t, "")
	for _, query := range []string{
		"select v from t where id = ?",
		"select id from u where w = 99 + ?",
		"select sum(v) from t where v > ?",
		"select v from t where v > ? limit 1",
		"select v from t where v > ? order by v desc limit 1",
		"select w from t left join u using (id) where t.id = ?",
		"select exists (select 1 from t where v > ?)",
	} {
		want, err := firstOf(r.Out, query, 1)
		r.Check(err)
		before := r.Cache.Stats().Hits
		for range 2 {
			if got, err := firstOf(r.App, query, 1); err != nil || got != want {
				t.Fatalf("%s: got %d, %v; want %d", query, got, err, want)
			}
		}
		if r.Cache.Stats().Hits == before {
			t.Errorf("no hit: %s", query)
		}
	}
}

func TestFirstRowOfAnEndlessRecursion(t *testing.T) {
	r := rig.New(t, testdb.SQLite(t), "")
	var x int
	r.Check(r.App.QueryRow("with recursive c(x) as (select 1 union all select x + 1 from c) select x from c where x = 5").Scan(&x))
	if x != 5 {
		t.Errorf("got %d, want 5", x)
	}
}
