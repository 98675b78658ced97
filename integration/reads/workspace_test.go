package reads

import (
	"database/sql"
	"strings"
	"testing"

	"github.com/freshsql/freshsql/internal/rig"
	"github.com/freshsql/freshsql/internal/testdb"
)

// largeRows is a result of 400 KB, in a cache of 4 MiB.
const largeRows = "select zeroblob(100000), ? from t a, t b"

func openRows(r *rig.Rig, count int, query string, arg int) *sql.Rows {
	r.T.Helper()
	rows, err := r.App.Query(query, arg)
	r.Check(err)
	for range count {
		rows.Next()
	}
	return rows
}

func TestRecordersShareAnAllowance(t *testing.T) {
	for _, params := range []string{"", "&cache_verify=1"} {
		r := rig.New(t, testdb.SQLite(t), "cache_size=4MiB"+params)
		for i := range 12 {
			if params != "" {
				r.Fresh(largeRows, i%4)
			}
		}
		before := rig.HeapInUse()
		var open []*sql.Rows
		for i := range 12 {
			if params != "" {
				i %= 4
			}
			open = append(open, openRows(r, 4, largeRows, i))
		}
		// Each connection has a row of its own, and each check the result that it compares.
		if held := rig.HeapInUse() - before; held > 4<<20 {
			t.Errorf("%s: open results hold %d bytes", params, held)
		}
		for _, rows := range open {
			r.Check(rows.Close())
		}
		r.Warm("select zeroblob(520000) from u") // which takes all of the allowance
		if params == "" {
			if r.Cache.Stats().MissesByReason["memory_busy"] == 0 {
				t.Errorf("no recorder stopped: %v", r.Cache.Stats().MissesByReason)
			}
			r.Warm(largeRows, 99)
		}
	}
}

func TestReplaysShareAnAllowance(t *testing.T) {
	r := rig.New(t, testdb.SQLite(t), "cache_size=4MiB")
	r.Warm(largeRows, 0)
	before := r.Cache.Stats().Hits
	var open []*sql.Rows
	for range 12 {
		open = append(open, openRows(r, 1, largeRows, 0))
	}
	if hits := r.Cache.Stats().Hits - before; hits != 3 {
		t.Errorf("%d copies were decoded, want the 3 that spend 1 MiB", hits)
	}
	for _, rows := range open {
		r.Check(rows.Close())
	}
	r.Hit(largeRows, 0)
}

func TestHugeStatements(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		r := rig.New(t, target, "cache_size=4MiB&cache_watch=self", "create table bulk (n int)")
		const countBulk = "select count(*) from bulk"
		r.Warm(sumU)
		r.Warm(countBulk)
		read := "select v from t where id in (1" + strings.Repeat(", 1234", 20_000) + ")"
		r.Miss(read)
		r.Miss(read)
		if n := r.Cache.Stats().BypassesByReason["too_long"]; n != 2 {
			t.Errorf("bypasses: %v", r.Cache.Stats().BypassesByReason)
		}
		r.Hit(countBulk)
		r.Exec(r.App, "insert into bulk values (0)"+strings.Repeat(", (1234), (null)", 8_000))
		r.Miss(countBulk)
		r.Hit(sumU)
	}, "pq", "mysql", "sqlite")
}
