package bench

import (
	"database/sql"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/freshsql/freshsql"
	"github.com/freshsql/freshsql/internal/testdb"
	"github.com/freshsql/freshsql/internal/tuning"
)

const refreshEvery = 30 * time.Second

// Panels as Grafana sends them. Each is shown for four ranges.
var grafanaPanels = []string{
	`SELECT floor(extract(epoch from at)/86400)*86400 AS "time", sum(amount) FROM fact WHERE at BETWEEN '{from}' AND '{to}' GROUP BY 1 ORDER BY 1`,
	`SELECT shop, count(*), max(amount) FROM fact WHERE at BETWEEN '{from}' AND '{to}' GROUP BY shop ORDER BY 2 DESC, 1 LIMIT 10`,
	`SELECT s.region, sum(f.amount) FROM fact f JOIN shop s ON s.id = f.shop WHERE f.epoch >= {since} AND f.epoch <= {until} GROUP BY 1 ORDER BY 1`,
	`WITH daily AS (SELECT date_trunc('day', at) AS day, sum(amount) AS total FROM fact WHERE at >= '{from}' AND at < '{to}' GROUP BY 1)
		SELECT day, sum(total) OVER (ORDER BY day) FROM daily ORDER BY 1`,
	`SELECT percentile_cont(0.95) WITHIN GROUP (ORDER BY amount) FROM fact WHERE at BETWEEN to_timestamp({since}) AND to_timestamp({until})`,
}

// Panels as Metabase sends them. Each is shown for five ranges.
var metabasePanels = []string{
	`SELECT CAST("public"."fact"."at" AS date) AS "at", SUM("public"."fact"."amount") AS "sum" FROM "public"."fact"
		WHERE ("public"."fact"."at" >= CAST((NOW() + INTERVAL '-{days} day') AS date)) AND ("public"."fact"."at" < CAST(NOW() AS date))
		GROUP BY CAST("public"."fact"."at" AS date) ORDER BY CAST("public"."fact"."at" AS date) ASC`,
	`SELECT "shop"."region", COUNT(*) AS "count" FROM "public"."fact" LEFT JOIN "public"."shop" ON "fact"."shop" = "shop"."id"
		WHERE "fact"."at" >= DATE_TRUNC('week', (NOW() + INTERVAL '-{days} day')) GROUP BY 1 ORDER BY 1`,
}

// panels spells them for ranges that end at a time, and are so many units long.
func panels(templates []string, to time.Time, unit time.Duration, lengths ...int) (queries []string) {
	for _, length := range lengths {
		from := to.Add(-time.Duration(length) * unit)
		fill := strings.NewReplacer("{from}", from.Format(time.RFC3339Nano), "{to}", to.Format(time.RFC3339Nano),
			"{since}", fmt.Sprint(from.Unix()), "{until}", fmt.Sprint(to.Unix()), "{days}", fmt.Sprint(length))
		for _, template := range templates {
			queries = append(queries, fill.Replace(template))
		}
	}
	return queries
}

// A feed is how the table of facts fills.
type feed struct {
	name string
	// Each period brings one batch of rows, which all bear its time.
	period                   time.Duration
	batch, before, refreshes int
	panels                   func(now time.Time) []string
	ceiling                  float64
}

func dashboard(r *run) {
	var skipped atomic.Int64
	defer tuning.Clock.Store(tuning.Clock.Swap(new(func(elapsed time.Duration) time.Duration { return elapsed + time.Duration(skipped.Load()) })))
	const hours = 120 * 24
	var rows []string
	for _, f := range []feed{
		{"Loaded hourly", time.Hour, max(r.items/hours, 1), hours, max(r.keys*3/4, 4), func(now time.Time) []string {
			return append(panels(grafanaPanels, now, 24*time.Hour, 14, 30, 60, 90), panels(metabasePanels, now, 24*time.Hour, 14, 30, 45, 60, 90)...)
		}, 0.1},
		{"A row each second", time.Second, 1, r.items / 2, max(r.keys/5, 2), func(now time.Time) []string {
			return panels(grafanaPanels, now, time.Hour, 3, 6, 9, 12, 18, 24)
		}, 1.05},
	} {
		bare, cached, hits := r.refresh(f, &skipped)
		ratio := float64(cached) / float64(bare)
		each := func(total time.Duration) string { return duration(total / time.Duration(f.refreshes)) }
		rows = append(rows, fmt.Sprintf("%s | %s | %s | %.2f× | %.1f%%", f.name, each(bare), each(cached), ratio, 100*hits))
		if r.atMost(f.ceiling, ratio, "dashboard, "+strings.ToLower(f.name)+", against the bare driver"); f.ceiling < 1 && hits == 0 {
			r.Error("no hits")
		}
	}
	r.table("One refresh of 30 panels | Bare | freshsql | Ratio | Hits", rows)
}

// refresh returns the time that each side took, and the share of hits. Every result must be the bare driver's.
func (r *run) refresh(f feed, skipped *atomic.Int64) (bareTime, cachedTime time.Duration, hits float64) {
	target := r.db.Server.NewDatabase(r, "pq")
	bare := target.Open(r)
	cached, err := sql.Open("freshsql", target.With(""))
	check(r, err)
	defer cached.Close()
	now := time.Now().UTC().Truncate(time.Hour).Add(123 * time.Millisecond)
	loaded := now.Truncate(f.period).Add(-time.Duration(f.before) * f.period)
	load := func() {
		if last := now.Truncate(f.period); last.After(loaded) {
			_, err := bare.Exec(`insert into fact select to_timestamp(e), e, (e / 7 + i * 31) % 200, (e / 13 + i * 7919) % 1000
				from generate_series($1::bigint, $2::bigint, $3::bigint) e, generate_series(1, $4::int) i`,
				loaded.Add(f.period).Unix(), last.Unix(), int(f.period.Seconds()), f.batch)
			check(r, err)
			loaded = last
		}
	}
	testdb.Exec(r, bare, "create table shop as select i as id, 'region ' || i % 7 as region from generate_series(0, 199) i",
		"create table fact (at timestamptz, epoch bigint, shop int, amount int) with (autovacuum_enabled = off)")
	load()
	testdb.Exec(r, bare, "create index on fact (at)", "create index on fact (epoch)", "vacuum analyze")

	for i := range f.refreshes {
		now = now.Add(refreshEvery + 17*time.Millisecond)
		skipped.Add(int64(refreshEvery))
		load()
		for j, query := range f.panels(now) {
			var results [2]string
			for turn := range 2 {
				side := (i + j + turn) % 2 // the second to ask finds the pages warm
				start := time.Now()
				results[side], err = testdb.Render([]*sql.DB{bare, cached}[side].Query(query))
				*[]*time.Duration{&bareTime, &cachedTime}[side] += time.Since(start)
				check(r, err)
			}
			if results[0] != results[1] {
				r.Fatalf("%s\n got %.400s\nwant %.400s", query, results[1], results[0])
			}
		}
	}
	cache, err := freshsql.From(cached)
	check(r, err)
	stats := cache.Stats()
	return bareTime, cachedTime, float64(stats.Hits) / float64(stats.Hits+stats.Misses+stats.Bypasses)
}
