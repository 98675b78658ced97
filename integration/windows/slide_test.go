package windows

import (
	"fmt"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/freshsql/freshsql/internal/rig"
	"github.com/freshsql/freshsql/internal/testdb"
)

// These are as Grafana, Metabase, Superset and Redash spell a range.
var ranges = map[string][]string{
	"": {
		sumBetween,
		"select sum(n) from visit where epoch >= {since} and epoch <= {until}",
		"select sum(n) from visit v join t on t.id = v.n and v.epoch > {since}000 / 1000 where n = 7 or '{to}' > at",
		"with recent as (select * from visit where at >= '{from}') select sum(n) from recent where at < '{to}'",
		"select sum(case when at < '{to}' then n end) as early from (select at, n from visit) as virtual_table where (at >= '{from}')",
		"select v from t where id in (select n from visit where at not between '{from}' and '{to}') order by 1",
	},
	"postgres": {
		`SELECT floor(extract(epoch from at)/300)*300 AS "at", sum(n) FROM visit WHERE at BETWEEN '{from}.123Z' AND '{to}.123Z' GROUP BY 1 ORDER BY 1`,
		`SELECT count(*) FROM "public"."visit" WHERE ("public"."visit"."at" >= timestamp with time zone '{from}.000Z')`,
		"select count(*) from visit where at >= TO_TIMESTAMP('{from}.000000', 'YYYY-MM-DD HH24:MI:SS.US') and at < to_timestamp({until})",
		"select count(*) filter (where at > '{from}'::timestamp at time zone 'utc' - interval '1 day') from visit",
	},
	"mysql": {
		"select count(*) from visit where at between FROM_UNIXTIME({since}) and FROM_UNIXTIME({until})",
		"select count(*) from `visit` where `visit`.`at` >= STR_TO_DATE('{from}.000000', '%Y-%m-%d %H:%i:%s.%f') and at < cast('{to}' as datetime)",
	},
	"sqlite": {"select count(*) from visit where at >= datetime({since}, 'unixepoch') and at < datetime('{to}')"},
}

func TestWindowSlidesUntilItMeetsARow(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		r := rig.New(t, target, watchOf(target), visits(target)...)
		for _, query := range append(ranges[""], ranges[target.Engine]...) {
			startSliding(r, query)
			r.Hit(after(query, 30))
			before := r.Cache.Stats()
			r.Hit(after(query, 60))
			if now := r.Cache.Stats(); now.Entries != before.Entries || now.PlanBytes != before.PlanBytes {
				t.Errorf("a refresh took an entry or a plan: %s", query)
			}
			for _, seconds := range []int{299, 300, 301, 599, 600, 601, 300, 600} { // onto and past two rows
				r.Fresh(after(query, seconds))
			}
		}
	})
}

func TestWindowOfArguments(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		r := rig.New(t, target, watchOf(target), visits(target)...)
		query := "select sum(n) from visit where at >= ? and n <> ? and epoch < ?"
		if target.Engine == "postgres" {
			query = "select sum(n) from visit where at >= $1 and n <> $2 and epoch < $3"
		}
		for _, db := range []rig.Querier{r.App, rig.Preparing{DB: r.App}} {
			for i, seconds := range []time.Duration{0, 1, 2, 3, 299, 300, 301, 600, 601} {
				from := tenOClock.Add(seconds * time.Second)
				if hit := r.Agree(db, rig.Preparing{DB: r.Out}, query, from, 2, from.Unix()+6*3600); !hit && (i == 3 || i == 4) {
					t.Errorf("no hit after %d seconds", seconds)
				}
			}
			r.Agree(db, rig.Preparing{DB: r.Out}, query, tenOClock, 1, tenOClock.Unix()+6*3600)
		}
	}, "postgres", "sqlite")
}

func TestBoundThatIsNotAllThatItSeems(t *testing.T) {
	queries := []string{
		"select count(*), '{from}' from visit where at >= '{from}'",
		"select at >= '{from}' from visit order by at", // it names the column, but in PostgreSQL
		"select * from (select (select count(*) from visit where at >= '{from}')) x",
		"with visit as (select {since} - {since} + 1772359210 as epoch) select count(*) from visit where epoch > {since}",
		"select count(*) from (select epoch - 290 as epoch from visit) visit where epoch > {since}",
		"select count(*) from (select epoch from visit union select 1772359210) x where epoch > {since}",
		"select count(*) from visit where -290 + epoch > {since}",
		"select count(*) from visit where epoch > {since} + 290 * n",
		"select count(*) from shifted where epoch > {since}",
	}
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		r := rig.New(t, target, watchOf(target), append(visits(target), "create view shifted as select epoch - 290 as epoch from visit")...)
		queries := queries
		if target.Engine != "postgres" {
			queries = append(queries, "select min(epoch) - 290 as epoch from visit having epoch > {since}")
		}
		for _, query := range queries {
			for seconds := range 14 {
				r.Fresh(after(query, seconds))
			}
		}
	}, "pq", "mysql", "sqlite")
}

func TestNeighboursAreAmongTheRowsThatTheQuerySees(t *testing.T) {
	target := testdb.Postgres(t)
	role := "viewer_" + target.Database
	rig.Seed(t, target, append(visits(target), "create role "+role+" login", "create view every as select * from visit",
		"alter table visit enable row level security", "create policy few on visit using (n > 1)", "grant select on visit, every to "+role)...)
	r := rig.Open(t, target.As(role), "", nil)
	startSliding(r, sumBetween)
	r.Hit(after(sumBetween, 301)) // past a row that the role cannot see
	throughView := strings.Replace(sumBetween, "visit", "every", 1)
	startSliding(r, throughView)
	r.Miss(after(throughView, 301))
}

// In the hour that a zone repeats or skips, local times and instants are in different orders.
func TestBoundNearAChangeOfOffset(t *testing.T) {
	r := rig.New(t, testdb.Postgres(t), "timezone=Europe/Berlin", "create table visit (at timestamp, n int)", "create index on visit (at)",
		"insert into visit values ('2026-03-29 02:30', 1), ('2026-03-29 03:10', 2), ('2026-03-29 02:40', 4)", "analyze visit")
	bare := r.Pin(r.Out)
	r.Exec(bare, "set time zone 'Europe/Berlin'")
	for minute := range 45 {
		r.Agree(r.App, bare, fmt.Sprintf("select sum(n) from visit where at >= timestamptz '2026-03-29 01:%02d:00Z'", 44-minute))
	}
	if hits := r.Cache.Stats().Hits; hits > 0 {
		t.Errorf("%d hits", hits)
	}
}

func TestWriteInsideTheWidenedWindow(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		r := rig.New(t, target, watchOf(target), visits(target)...)
		const query = "select sum(n) from visit where epoch >= {since}"
		startSliding(r, query)
		r.Exec(r.App, after("insert into visit (epoch, n) values ({since}, 16)", -100))
		r.Miss(after(query, 100))
		r.Exec(r.App, after("insert into visit (epoch, n) values ({since}, 32)", -200)) // beyond the neighbour
		r.Hit(after(query, 101))
		r.Exec(r.App, after("insert into visit (epoch, n) values ({since}, 8)", 200))
		r.Miss(after(query, 101)) // the connection remembers this call's old neighbours
		r.Miss(after(query, 201))
	})
}

func TestRowThatArrivesBetweenTheNeighbours(t *testing.T) {
	target := testdb.SQLite(t)
	rig.Seed(t, target, visits(target)...)
	r, stage := rig.OpenStaged(t, target, "cache_watch=self")
	startSliding(r, sumBetween)
	conn := r.Pin(r.App)
	r.Agree(conn, r.Out, after(sumBetween, 4))
	r.Exec(r.App, "update visit set n = n + 1")
	stage.On("order by t.`at`", func(send func() error) error {
		err := send()
		// SQLite has its first row by now.
		r.Exec(r.App, after("insert into visit (at, n) values ('{from}', 8)", 50))
		return err
	})
	r.Read(conn, after(sumBetween, 100))
	r.Agree(conn, r.Out, after(sumBetween, 4)) // the connection remembers this call's neighbours
}

// fillSlowly makes sumBetween known to take long, so that others wait for it patiently, and drops its result.
func fillSlowly(r *rig.Rig, stage *rig.Stage) {
	stage.On("select sum(n)", func(send func() error) error {
		rig.Skip(time.Minute)
		return send()
	})
	r.Miss(after(sumBetween, 5))
	r.Exec(r.Out, "update visit set n = n")
}

func TestViewersShareOneQuery(t *testing.T) {
	target := testdb.Postgres(t)
	rig.Seed(t, target, visits(target)...)
	r, stage := rig.OpenStaged(t, target, "")
	startSliding(r, sumBetween)
	const statement = "select sum(n)"
	r.Exec(r.Out, "update visit set n = n + 1")
	fillSlowly(r, stage)
	before := stage.Count(statement)
	var viewers sync.WaitGroup
	for i := range 20 {
		viewers.Go(func() {
			var sum int
			if err := r.App.QueryRow(after(sumBetween, 10+i)).Scan(&sum); err != nil || sum != 5 {
				t.Errorf("got %d, %v", sum, err)
			}
		})
	}
	if viewers.Wait(); stage.Count(statement) != before+1 {
		t.Errorf("%d queries", stage.Count(statement)-before)
	}
	if lines := r.Cache.Stats().Statements; len(lines) != 1 {
		t.Errorf("got %v", lines)
	}
}

func TestWaiterWithOtherBoundsTakesOnlyAValidResult(t *testing.T) {
	target := testdb.Postgres(t)
	rig.Seed(t, target, visits(target)...)
	r, stage := rig.OpenStaged(t, target, "")
	startSliding(r, sumBetween)
	r.Exec(r.Out, "update visit set n = n + 1")
	fillSlowly(r, stage)
	reached, release := make(chan struct{}), make(chan struct{})
	stage.On("select sum(n)", func(send func() error) error {
		close(reached)
		<-release
		return send()
	})
	leader := r.ReadLater(after(sumBetween, 10))
	<-reached
	var sum int
	waiter := r.Background(func() error { return r.App.QueryRow(after(sumBetween, 100)).Scan(&sum) })
	r.Until("the second read waits", func() bool { return strings.Contains(stacks(), "(*flights).wait") })
	r.Exec(r.Out, after("insert into visit (at, n) values ('{from}', 100)", 50))
	close(release)
	leader()
	if waiter(); sum != 5 {
		t.Errorf("got %d, which has a row from before the window", sum)
	}
}

func TestServersShareASlidingResult(t *testing.T) {
	target := testdb.Postgres(t)
	rig.Seed(t, target, visits(target)...)
	settings := "cache_tiering=time_range&cache_redis=" + url.QueryEscape(testdb.StartRedis(t, testdb.RedisOptions{}).URL()+"?timeout=5s")
	a, b := rig.Open(t, target, settings, nil), rig.Open(t, target, settings, nil)
	const query = "select at, n from visit where at between '{from}' and '{to}' order by at"
	startSliding(a, query)
	b.Fresh(after(query, 11))
	b.Fresh(after(query, 12))
	a.Fresh(after(query, 4))
	if b.Hit(after(query, 13)); b.Cache.Stats().SharedHits != 1 {
		t.Error("the result did not come from Redis")
	}
	b.Miss(after(query, 301))
}

func TestNoQuestionsWithoutAnIndexOrOnDenseRows(t *testing.T) {
	target := testdb.SQLite(t)
	rig.Seed(t, target, append(visits(target), "drop index by_time",
		"with recursive s(i) as (select 0 union all select i + 1 from s where i < 400) insert into visit (epoch) select 1772359200 + i from s")...)
	r, stage := rig.OpenStaged(t, target, "")
	const dense = "select count(*) from visit where epoch >= {since}"
	for query, most := range map[string]int{sumBetween: 0, dense: 24} {
		before := stage.Count("order by t.")
		for seconds := range 400 {
			r.Fresh(after(query, seconds))
		}
		if asked := stage.Count("order by t.") - before; asked > most {
			t.Errorf("%d questions for %s", asked, query)
		}
	}
	for query, want := range map[string]string{
		sumBetween: "no index begins with main.visit.at", dense: "too dense", "select n from visit where epoch < {until}": "slides between",
		"select epoch - {since} from visit where epoch > {since}": "used otherwise", "select datetime('now') from visit": "used otherwise",
	} {
		x, err := r.Cache.Explain(t.Context(), after(query, 0))
		if r.Check(err); !strings.Contains(x.Window, want) || !strings.Contains(x.String(), x.Window) {
			t.Errorf("%s: got %q, want %q", query, x, want)
		}
	}
}

func TestExplainSaysUntilWhen(t *testing.T) {
	awayFromTheHour()
	now := time.Now().UTC()
	r := rig.New(t, testdb.Postgres(t), "timezone=UTC", "create table offer (ends timestamptz)", "create index on offer (ends)",
		"insert into offer values ('"+now.Add(5*time.Hour).Format(time.RFC3339)+"')")
	for query, want := range map[string]time.Time{
		"select current_date, v from t":                 now.Truncate(24 * time.Hour).Add(24 * time.Hour),
		"select date_trunc('month', now()), v from t":   time.Date(now.Year(), now.Month()+1, 1, 0, 0, 0, 0, time.UTC),
		"select count(*) from offer where ends > now()": now.Add(5 * time.Hour),
		"select v from t":                               {},
	} {
		x, err := r.Cache.Explain(t.Context(), query)
		if r.Check(err); !x.Cacheable || x.Until.Sub(want).Abs() > time.Minute {
			t.Errorf("%s: got %v, want %v", query, x, want)
		}
	}
}
