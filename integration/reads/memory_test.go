package reads

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/freshsql/freshsql"
	"github.com/freshsql/freshsql/internal/rig"
	"github.com/freshsql/freshsql/internal/testdb"
)

const minSize, defaultSize = 1 << 20, 64 << 20

// A flood makes reads that are all different, of about weight bytes each.
type flood struct {
	name   string
	weight func(budget int) int
	read   func(ctx context.Context, i, weight int) (_ context.Context, query string, args []any)
}

func floods() []flood {
	fixed := func(weight int) func(int) int { return func(int) int { return weight } }
	share := func(divisor int) func(int) int { return func(budget int) int { return budget/divisor - 200 } }
	blob := func(ctx context.Context, i, weight int) (context.Context, string, []any) {
		return ctx, "select ?, zeroblob(?) from t", []any{i, max(weight-300, 0)}
	}
	text := func(format string) func(context.Context, int, int) (context.Context, string, []any) {
		return func(ctx context.Context, i, weight int) (context.Context, string, []any) {
			return ctx, fmt.Sprintf(format, i, strings.Repeat("x", weight)), nil
		}
	}
	const literal = "select id from t where %d > length('%s')"
	return []flood{
		{"long texts in a full cache", fixed(10_000), func(ctx context.Context, i, weight int) (context.Context, string, []any) {
			if i%128 >= 120 {
				return text(literal)(ctx, i, 60_000)
			}
			return blob(ctx, i, weight)
		}},
		{"tiny results", fixed(300), blob},
		{"10 KB results", fixed(10_000), blob},
		{"huge results", share(8), blob},
		{"oversize results", share(2), blob},
		{"texts", fixed(500), text(literal)},
		{"long texts", fixed(60_000), text(literal)},
		{"comments", fixed(500), text("/* trace %d %s */ select id from t")},
		{"long arguments", fixed(100_000), func(ctx context.Context, i, weight int) (context.Context, string, []any) {
			return ctx, "select id from t where ? > length(?)", []any{i, strings.Repeat("x", weight)}
		}},
		{"scopes", fixed(300), func(ctx context.Context, i, _ int) (context.Context, string, []any) {
			return freshsql.Scope(ctx, fmt.Sprint("tenant ", i)), "select id from t", nil
		}},
	}
}

// peakHeap returns the most live heap that a pool of 8 connections holds during
// the steps, and calls done while the pool is still open.
func peakHeap(tb testing.TB, driver, dsn string, steps int, step func(conn *sql.Conn, i int), done func()) (peak int64) {
	tb.Helper()
	before := rig.HeapInUse()
	db, err := sql.Open(driver, dsn)
	if err != nil {
		tb.Fatal(err)
	}
	defer db.Close()
	var conns [8]*sql.Conn
	for i := range conns {
		if conns[i], err = db.Conn(tb.Context()); err != nil {
			tb.Fatal(err)
		}
		defer conns[i].Close()
	}
	for i := range steps {
		step(conns[i%len(conns)], i)
		if (steps-1-i)%(steps/4+1) == 0 {
			peak = max(peak, rig.HeapInUse()-before)
		}
	}
	done()
	return peak
}

// heapShare pours in one and a half times the budget, and reads each result twice
// to fill the front tier too.
func (f flood) heapShare(tb testing.TB, budget int, done func()) float64 {
	tb.Helper()
	target := testdb.SQLite(tb)
	testdb.Exec(tb, target.Open(tb), "create table t (id int)", "insert into t values (1)")
	weight := f.weight(budget)
	dsn := target.With(fmt.Sprint("cache_watch=self&cache_size=", budget))
	return float64(peakHeap(tb, "freshsql", dsn, max(budget*3/2/weight, 16), func(conn *sql.Conn, i int) {
		ctx, query, args := f.read(context.Background(), i, weight)
		rig.ReadAll(ctx, tb, conn, query, args...)
		rig.ReadAll(ctx, tb, conn, query, args...)
	}, done)) / float64(budget)
}

func TestFloodsStayWithinTheBudget(t *testing.T) {
	for _, f := range floods() {
		if share := f.heapShare(t, minSize, func() {}); share > 1.25 {
			t.Errorf("%s: the live heap is %.2f times the budget", f.name, share)
		}
	}
}

func TestIdentitiesStayWithinTheBudget(t *testing.T) {
	target := testdb.Postgres(t)
	testdb.Exec(t, target.Open(t), "create table etl_timestamp (etl_timestamp int)", "insert into etl_timestamp values (1)", "create table t (id int)")
	step := func(conn *sql.Conn, i int) {
		testdb.Exec(t, conn, fmt.Sprintf("set search_path = public, tenant%d", i))
		for range 2 {
			rig.ReadAll(t.Context(), t, conn, "select $1::text, count(*) from t", strings.Repeat("x", 4000))
		}
	}
	// The budget leaves out the catalog, which grows with PostgreSQL's built-ins.
	dsn := target.With("cache_size=1MiB&cache_watch=database,etl")
	idle := peakHeap(t, "freshsql", dsn, 1, step, func() {})
	peak := peakHeap(t, "freshsql", dsn, 120, step, func() {}) - idle
	if t.Log(peak); peak > minSize/2 {
		t.Errorf("the live heap is %d bytes", peak)
	}
}

func TestIdleCacheIsSmall(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		testdb.Exec(t, target.Open(t), "create table t (id int)")
		read := func(conn *sql.Conn, _ int) { rig.ReadAll(t.Context(), t, conn, "select id from t") }
		bare := peakHeap(t, target.Driver, target.DSN, 1, read, func() {})
		peak := peakHeap(t, "freshsql", target.With("cache_watch=self"), 1, read, func() {}) - bare
		// Most of it is PostgreSQL's built-in names, and the spare connection that read them.
		if t.Log(peak); peak >= 3<<19 {
			t.Errorf("the live heap is %d bytes", peak)
		}
	})
}

func TestLargestResultIsStored(t *testing.T) {
	for _, size := range []int{minSize, minSize * 3 / 2, 3 << 20, 4 << 20, 11 << 20} {
		r := rig.New(t, testdb.SQLite(t), fmt.Sprintf("cache_size=%d&cache_max_result=%d", size, size/2))
		for _, length := range []int{size / 8, size/2 - 200, size/2 - 201} {
			rig.ReadAll(t.Context(), t, r.App, "select zeroblob(?) from t limit 1", length)
			before := r.Cache.Stats().Hits
			if rig.ReadAll(t.Context(), t, r.App, "select zeroblob(?) from t limit 1", length); r.Cache.Stats().Hits == before {
				t.Errorf("cache_size=%d: a result of %d bytes was not stored", size, length)
			}
		}
	}
}

func TestInvalidatedResultsMakeRoomFirst(t *testing.T) {
	r := rig.New(t, testdb.SQLite(t), "cache_size=1MiB")
	fill := func(table string, first, last int) {
		for i := first; i < last; i++ {
			rig.ReadAll(t.Context(), t, r.App, "select ?, zeroblob(10000) from "+table+" limit 1", i)
		}
	}
	fill("u", 0, 10)
	fill("t", 0, 30)
	r.Exec(r.App, "insert into t select id + 100, v from t") // no footprint can spare a result from this
	fill("t", 30, 60)
	fill("u", 0, 10)
	if stats := r.Cache.Stats(); stats.Hits != 10 || stats.Evictions != 0 {
		t.Errorf("%d of the 10 oldest results hit, after %d evictions", stats.Hits, stats.Evictions)
	}
}

func TestReclaimedEntriesKeepTheirReason(t *testing.T) {
	r := rig.New(t, testdb.SQLite(t), "cache_size=1MiB&cache_watch=self&cache_ttl.u=1ns", "create table one as select 1 n")
	missBoth := func() {
		for i := range 24 {
			r.Miss(sumU+" where id > ?", i)
			r.Miss(sumT+" where id > ?", i)
		}
	}
	missBoth()
	r.Exec(r.App, "update t set v = 0")
	for i := range 20 { // twice what the cache holds
		rig.ReadAll(t.Context(), t, r.App, "select ?, zeroblob(100000) from one", i)
	}
	missBoth()
	if by := r.Cache.Stats().MissesByReason; by["expired"] != 24 || by["invalidated"] != 24 {
		t.Errorf("misses: %v", by)
	}
}

// residentBytes is 0 where there is no /proc.
func residentBytes() float64 {
	var size, pages float64
	text, _ := os.ReadFile("/proc/self/statm")
	_, _ = fmt.Sscan(string(text), &size, &pages)
	return pages * float64(os.Getpagesize())
}

// BenchmarkMemory reports live heap, and the growth of resident memory, as shares
// of the budget.
func BenchmarkMemory(b *testing.B) {
	for _, budget := range []int{minSize, 4 << 20, defaultSize} {
		for _, f := range floods() {
			b.Run(fmt.Sprintf("%dMiB/%s", budget>>20, f.name), func(b *testing.B) {
				for b.Loop() {
					debug.FreeOSMemory()
					before := residentBytes()
					b.ReportMetric(f.heapShare(b, budget, func() {
						b.ReportMetric((residentBytes()-before)/float64(budget), "resident/budget")
					}), "heap/budget")
				}
			})
		}
	}
}
