package freshsql

import (
	"database/sql"
	"database/sql/driver"
	"runtime"
	"strings"
	"testing"

	"github.com/freshsql/freshsql/internal/testdb"
)

// largeRows is a result of 400 KB, in a cache of 4 MiB.
const largeRows = "select zeroblob(100000), ? from t a, t b"

func (r *rig) openRows(count int, query string, arg int) *sql.Rows {
	r.t.Helper()
	rows, err := r.app.Query(query, arg)
	r.check(err)
	for range count {
		rows.Next()
	}
	return rows
}

func TestRecordersShareAnAllowance(t *testing.T) {
	for _, params := range []string{"", "&cache_verify=1"} {
		r := newRig(t, testdb.SQLite(t), "cache_size=4MiB"+params)
		for i := range 12 {
			if params != "" {
				r.fresh(largeRows, i%4)
			}
		}
		before := heapInUse()
		var open []*sql.Rows
		for i := range 12 {
			if params != "" {
				i %= 4
			}
			open = append(open, r.openRows(4, largeRows, i))
		}
		// Each connection has a row of its own, and each check the result that it compares.
		if held := heapInUse() - before; held > 4<<20 {
			t.Errorf("%s: open results hold %d bytes", params, held)
		}
		for _, rows := range open {
			r.check(rows.Close())
		}
		if left := r.cache.results.work.preparing.Left(); left != 512<<10 {
			t.Errorf("%s: %d bytes are left afterwards", params, left)
		}
		if params == "" {
			if r.cache.Stats().MissesByReason["memory_busy"] == 0 {
				t.Errorf("no recorder stopped: %v", r.cache.Stats().MissesByReason)
			}
			r.warm(largeRows, 99)
		}
	}
}

func TestReplaysShareAnAllowance(t *testing.T) {
	r := newRig(t, testdb.SQLite(t), "cache_size=4MiB")
	r.warm(largeRows, 0)
	before := r.cache.Stats().Hits
	var open []*sql.Rows
	for range 12 {
		open = append(open, r.openRows(1, largeRows, 0))
	}
	if hits := r.cache.Stats().Hits - before; hits != 3 {
		t.Errorf("%d copies were decoded, want the 3 that spend 1 MiB", hits)
	}
	for _, rows := range open {
		r.check(rows.Close())
	}
	r.hit(largeRows, 0)
}

func TestHugeStatements(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		r := newRig(t, target, "cache_size=4MiB&cache_watch=self", "create table bulk (n int)")
		const sumU, countBulk = "select sum(w) from u", "select count(*) from bulk"
		r.warm(sumU)
		r.warm(countBulk)
		read := "select v from t where id in (1" + strings.Repeat(", 1234", 20_000) + ")"
		r.miss(read)
		r.miss(read)
		if n := r.cache.Stats().BypassesByReason["too_long"]; n != 2 {
			t.Errorf("bypasses: %v", r.cache.Stats().BypassesByReason)
		}
		r.hit(countBulk)
		r.exec(r.app, "insert into bulk values (0)"+strings.Repeat(", (1234), (null)", 8_000))
		r.miss(countBulk)
		r.hit(sumU)
	}, "pq", "mysql", "sqlite")
}

func TestHugeCallsAllocateLittle(t *testing.T) {
	r := (&toy{dressConn: func(c toyConn) driver.Conn { return &toyReady{toyConn: c} }}).rig(t)
	list := strings.Repeat(",12", 700_000)
	text := "select v from t where id in (1" + list + ")"
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	readAll(t.Context(), t, r.app, text)
	readAll(t.Context(), t, r.app, toyQuery, list)
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 1<<20 {
		t.Errorf("calls of %d bytes allocated %d", len(list), allocated)
	}
}
