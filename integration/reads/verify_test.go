package reads

import (
	"database/sql/driver"
	"strings"
	"testing"
	"time"

	"github.com/freshsql/freshsql"
	"github.com/freshsql/freshsql/internal/rig"
	"github.com/freshsql/freshsql/internal/testdb"
)

func verified(r *rig.Rig, verified, mismatches int64) {
	r.T.Helper()
	if s := r.Cache.Stats(); s.Verified != verified || s.Mismatches != mismatches {
		r.T.Fatalf("%d verified and %d mismatches, want %d and %d\n%s", s.Verified, s.Mismatches, verified, mismatches, r.Log)
	}
}

func TestVerifyFindsUnreportedWrite(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		r := rig.New(t, target, "cache_watch=self&cache_verify=1")
		query := "select v from t where id = ? and 'hunter2' <> ''"
		if target.Engine == "postgres" {
			query = strings.Replace(query, "?", "$1", 1)
		}
		r.Miss(query, 1)
		r.Check(r.App.QueryRow(query, 1).Scan(new(int)))
		verified(r, 1, 0)
		r.Exec(r.Out, "update t set v = 31337")
		r.Fresh(query, 1)
		verified(r, 2, 1)
		r.Miss(query, 1)
		if log := r.Log.String(); !strings.Contains(log, "where id = ?") || strings.Contains(log, "hunter2") || strings.Contains(log, " 31337") {
			t.Errorf("the log is %s", log)
		}
	})
}

// MySQL's driver has each query with arguments sent twice, which must not square the share.
func TestVerifyKeepsItsShare(t *testing.T) {
	r := rig.New(t, testdb.MySQL(t), "cache_watch=self&cache_verify=0.25")
	for range 1000 {
		r.Check(r.App.QueryRow("select v from t where id = ?", 1).Scan(new(int)))
	}
	if s := r.Cache.Stats(); s.Hits != 999 || s.Verified < 160 || s.Verified > 340 {
		t.Errorf("%d of %d hits were verified", s.Verified, s.Hits)
	}
}

func TestVerifyExcusesConcurrentWrites(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		r, stage := rig.NewStaged(t, target, "cache_verify=1")
		for i, writer := range []testdb.Execer{r.App, r.Out} {
			r.Miss(sumT)
			stage.On(sumT, func(send func() error) error {
				r.Exec(writer, "update t set v = v + 1")
				return send()
			})
			r.Hit(sumT)
			verified(r, int64(i+1), 0)
		}
	}, "postgres", "sqlite")
}

func TestVerifyExcusesAllowedStaleness(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		r := rig.New(t, target, "cache_verify=1&cache_max_staleness=1h")
		aged := func() (sum int) {
			r.Check(r.App.QueryRowContext(freshsql.MaxAge(t.Context(), time.Hour), sumT).Scan(&sum))
			return sum
		}
		r.Miss(sumT)
		before := aged()
		r.Exec(r.Out, "update t set v = 0")
		r.Hit(sumT)
		if aged() != before {
			t.Error("a result under MaxAge was not served")
		}
		verified(r, 1, 0)
	}, "postgres", "sqlite")
}

// Each change is made unseen, and stands for the database choosing otherwise.
func TestVerifyKnowsWhatAQueryLeavesOpen(t *testing.T) {
	const (
		reorder = "update p set rowid = -rowid"
		change  = "update p set name = 'z' where name = 'a'"
	)
	for _, c := range []struct {
		query, unseen string
		mismatches    int64
	}{
		{"select name from p", reorder, 0},
		{"select name from p", change, 1},
		{"select name from p", "delete from p where name = 'a'", 1},
		{"select name from p limit 2", reorder, 0},
		{"select name from p limit 5", change, 1},
		{"select * from p order by p.rank desc", reorder, 0},
		{"select name, rank + 1 as r from p order by rank + 1", reorder, 0},
		{"select name from p order by rank", "update p set rank = -rank", 1},
		{"select rank, name from p order by 1 limit 2", reorder, 0},
		{"select rank, name from p order by 1 limit 2", change, 1},
		{"select rank, name from p order by 1 limit 2", "update p set rank = 3 where rank = 2", 1},
		{"select rank, name from p order by RANK limit 9 offset 2", reorder, 0},
		{"select rank, name from p order by rank limit 2, 9", reorder, 0},
		{"select max(name) from (select name from p limit 1)", reorder, 0},
		{"select max(name) from (select name from p order by name limit 1)", change, 1},
		{"select group_concat(name) from p", reorder, 0},
	} {
		r := rig.New(t, testdb.SQLite(t), "cache_watch=self&cache_verify=1",
			"create table p (rank int, name text)", "insert into p values (1, 'a'), (2, 'b'), (2, 'c'), (9, 'd')")
		before, _ := r.Read(r.App, c.query)
		r.Exec(r.Out, c.unseen)
		r.Hit(c.query)
		if after, _ := r.Read(r.Out, c.query); after == before {
			t.Errorf("%s: %s changes nothing", c.query, c.unseen)
		}
		if got := r.Cache.Stats().Mismatches; got != c.mismatches {
			t.Errorf("%s, after %s: %d mismatches", c.query, c.unseen, got)
		}
	}
}

func TestVerifyResultThatOutgrewTheLimit(t *testing.T) {
	r := rig.Open(t, rig.New(t, testdb.SQLite(t), "").Target, "cache_watch=self&cache_verify=1", func(c driver.Connector, config *freshsql.Config) driver.Connector {
		config.MaxResult = 4096
		return c
	})
	r.Miss("select * from t")
	r.Exec(r.Out, "update t set v = zeroblob(9000)")
	r.Fresh("select * from t")
	verified(r, 1, 1)
}

func TestOpenRowsSeeUncommittedWrite(t *testing.T) {
	r := rig.New(t, testdb.SQLite(t), "", "insert into t values (3, 30)")
	const query = "select v from t"
	conn := r.Pin(r.App)
	rows, err := conn.QueryContext(t.Context(), query)
	r.Check(err)
	rows.Next()
	r.Exec(conn, "begin", "update t set v = 0 where id = 3")
	rows.Next()
	rows.Next()
	r.Check(rows.Close())
	r.Fresh(query)
	r.Exec(conn, "rollback")
}
