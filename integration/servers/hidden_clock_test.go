package servers

import (
	"context"
	"database/sql/driver"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/freshsql/freshsql"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/rig"
	"github.com/freshsql/freshsql/internal/testdb"
)

// eachQuery runs f on every line of a list.
func eachQuery(list string, f func(query string)) {
	for query := range strings.Lines(list) {
		if query = strings.TrimSpace(query); query != "" {
			f(query)
		}
	}
}

// caches reports whether a query's third run is a hit.
func caches(r *rig.Rig, query string, args ...any) (hit bool) {
	r.T.Helper()
	for range 3 {
		before := r.Cache.Stats().Hits
		if _, err := testdb.Render(r.App.QueryContext(r.T.Context(), query, args...)); err != nil {
			r.T.Errorf("%s: %v", query, err)
		}
		hit = r.Cache.Stats().Hits > before
	}
	return hit
}

func wantCached(r *rig.Rig, want bool, list string) {
	r.T.Helper()
	eachQuery(list, func(query string) {
		if got := caches(r, query); got != want {
			r.T.Errorf("cached is %t: %s", got, query)
		}
	})
}

func TestMySQLTimeTakesTodaysDate(t *testing.T) {
	r := rig.New(t, testdb.MySQL(t), "cache_watch=self",
		"create table shop (id int, opens time, closes time, due datetime, day date, note varchar(30))",
		"insert into shop values (1, '10:00', '18:00', '2020-01-01 23:00', '2020-01-02', '2020-01-01 12:00')",
		"create table visit (opens datetime)",
		"insert into visit values ('2020-01-01 10:00')",
		"create view late as select opens < due as late from shop",
		"create view hours as select opens as since, due from shop",
		"create function opening() returns datetime begin declare o time; select opens into o from shop; return o; end",
		"create function later(at datetime) returns datetime return at",
		"create function total(n int) returns int return (select sum(v) from t where id >= n)")
	const moving = `
		select opens < due from shop
		select opens between due - interval 1 day and due from shop
		select count(*) from shop where day > opens
		select opens in (select opens from visit) from shop
		select count(*) from shop join visit using (opens)
		select count(*) from shop natural join visit
		select cast(opens as datetime), 1 from shop
		select convert(opens, date) from shop
		select coalesce(opens, due) from shop
		select if(id = 1, opens, due) from shop
		select case when id = 1 then opens else due end from shop
		select case opens when timestamp '2020-01-01 10:00:00' then 1 else 0 end from shop
		select greatest(opens, due) from shop
		select opens from shop union all select due from shop
		(select opens from shop) union all (select due from shop)
		select * from (select opens from shop) a union all select * from visit
		select date(opens) from shop
		select to_days(max(s.opens)) from shop s
		select unix_timestamp(opens + interval 1 hour) from shop
		select date_format(opens, '%Y-%m-%d') from shop
		select timestampdiff(hour, opens, due) from shop
		select time '10:00:00' < due from shop
		select {t '10:00:00'} < due from shop
		select time(opens) < timestamp '2020-01-01 23:00:00' from visit
		select cast(sec_to_time(v) as date) from t
		select cast(str_to_date('10', '%H') as datetime) from t
		select case when end < due then 1 else 0 end from (select closes as end, due from shop) s
		select * from late
		select since < due from hours
		with h (a, b) as (select opens, due from shop) select a < b from h
		select (select opens from shop) <= opens from visit
		select opening() from t
		select later(opens) from shop`
	const steady = `
		select * from shop order by opens
		select opens < closes, opens > '09:00', closes = "18:00:00" from shop where due > '2020-01-01' and day < due + interval 9 day
		select hour(opens), time_to_sec(closes), timediff(closes, opens), date(due), year(day) from shop
		select date_format(opens, '%H:%i'), timestampdiff(minute, opens, closes), extract(hour from opens) from shop
		select timestamp(day, opens), addtime(due, opens) > due, time(due) between opens and closes from shop
		select opens + interval 1 hour < closes, coalesce(opens, closes), opens < note from shop
		select min(opens) as first, date(due) d from shop group by d having first < '11:00' and d > "2019-01-01"
		select opens, due from shop union select closes, day from shop
		select date(v.opens) from visit v left join shop s on s.due > v.opens
		select since, date(due) from hours
		select max(due) over (order by opens desc rows between unbounded preceding and current row) > day from shop
		select total(id) from shop`
	for list, daily := range map[string]bool{moving: true, steady: false} {
		eachQuery(list, func(query string) {
			if x, err := r.Cache.Explain(t.Context(), query); err != nil || !x.Cacheable || x.Until.IsZero() == daily {
				t.Errorf("%s: got %v, %v", query, x, err)
			}
		})
	}

	// The server confirms both lists.
	conn := r.Pin(r.Out)
	moves := func(query string) bool {
		r.Exec(conn, "set timestamp = unix_timestamp('2020-01-01 12:00')")
		before, _ := r.Read(conn, query)
		r.Exec(conn, "set timestamp = unix_timestamp('2021-02-03 12:00')")
		after, _ := r.Read(conn, query)
		return before != after
	}
	eachQuery(steady, func(query string) {
		if moves(query) {
			t.Errorf("the day matters to: %s", query)
		}
	})
	// MariaDB formats a TIME with a date of zeros, and MySQL compares these two without today's.
	onlyOnTheOther := regexp.MustCompile(testdb.MariaDBOr(`date_format`, `case opens when|\) <= opens`))
	eachQuery(moving, func(query string) {
		if !moves(query) && !onlyOnTheOther.MatchString(query) {
			t.Errorf("the day does not matter to: %s", query)
		}
	})
}

func TestPostgresTimeTakesTodaysOffset(t *testing.T) {
	r := rig.New(t, testdb.PGX(t), "",
		"create table shop (opens time, zoned timetz, at timestamptz, day date, span interval, slots time[], note text)",
		"insert into shop values ('10:00', '10:00+02', '2020-01-01', '2020-01-01', '1 hour', '{10:00}', '10:00')",
		"create view abroad as select opens at time zone 'Europe/Paris' as there from shop",
		"create view hours as select opens as since, at from shop",
		"create function paris(t time) returns timetz language sql as $$select t at time zone 'Europe/Paris'$$",
		"create function local_day(ts timestamptz, z text) returns date language sql as $$select (ts at time zone z)::date$$")
	wantCached(r, false, `
		select opens at time zone 'Europe/Paris' from shop
		select zoned at time zone 'Europe/Paris' from shop
		select timezone('Europe/Paris', max(opens)) from shop
		select (opens + span) at time zone 'Europe/Paris' from shop
		select (opens + (at - at)) at time zone 'Europe/Paris' from shop
		select at::time at time zone 'Europe/Paris' from shop
		select time '10:00' at time zone 'Europe/Paris' from shop
		select make_time(1, 2, 3) at time zone 'Europe/Paris' from shop
		select slots[1] at time zone 'Europe/Paris' from shop
		select s at time zone 'Europe/Paris' from shop, unnest(slots) s
		select at at time zone 'Europe/Paris' from (select opens as at from shop) s
		select since at time zone 'Europe/Paris' from hours
		select opens::timetz from shop
		select cast(note as time with time zone) from shop
		select timetz(opens) from shop
		select timetz '10:00' from shop
		select opens < zoned from shop
		select zoned = '10:00' from shop
		select coalesce(opens, zoned) from shop
		select opens from shop union select zoned from shop
		select * from abroad
		select paris(opens) from shop
		select paris('10:00') from shop`)
	wantCached(r, true, `
		select opens, zoned, opens < '11:00', zoned < '11:00+01', zoned::time, at::timetz from shop order by shop.zoned
		select at at time zone 'UTC' at time zone note, timezone('UTC', s.at) from shop s where false
		select date_trunc('day', at) at time zone 'UTC', (day + opens) at time zone 'UTC', (at - span) at time zone 'UTC' from shop
		select (at - interval '1 day') at time zone 'UTC', (at - '1 day'::interval)::date, to_timestamp(1) at time zone 'UTC' from shop
		select coalesce(max(at), '2020-01-01') at time zone 'UTC', lag(min(at)) over (order by day) at time zone 'UTC' from shop group by day
		with d as (select date_trunc('hour', at) h, opens from shop) select h at time zone 'UTC' from d
		select b at time zone 'UTC' from (select opens, at from shop) s (a, b)
		select g at time zone 'UTC', g::date from shop, generate_series(at, at + span, '1 hour') g
		select case when opens > '09:00' then at else day end at time zone 'UTC' from shop
		select at at time zone 'UTC', at::date from hours
		select local_day(at, 'UTC') from shop
		with recursive d (n) as (select day from shop union all select n + 1 from d where n < '2020-01-05') select n::timestamp from d`)
	if !caches(r, "select $1 at time zone 'UTC', $2::timestamptz at time zone 'UTC' from shop", "2020-01-01", "2020-01-01") {
		t.Error("an argument AT TIME ZONE is not cached")
	}
}

func TestStoredNow(t *testing.T) {
	const table = "create table span (until text, doc json, a text, b text, at timestamp)"
	const ordinary = `insert into span values ('2024-01-05', '{"until": "2024-01-05", "state": "unknown"}', '2024-', '01-05', '2024-01-05')`
	const relative = `update span set until = 'NoW', doc = '{"until": "now"}', a = 'no', b = 'w'`
	const both = `
		select date(until) from span
		select date(s.u) from (select coalesce(until, '2020-01-01') as u from span) s
		with s (x) as (select '2020-01-01' union all select until from span) select date(x) from s
		select date(doc ->> 'until') from span
		select date(a || b) from span
		select date(substr(until, 1, 10)) from span
		select * from days
		select date(renamed) from texts`
	for _, c := range []struct {
		target           testdb.Target
		setup            []string
		stored, computed string
		steady           string
	}{{
		target: testdb.Postgres(t),
		setup: []string{
			"create domain day as date",
			"create function parsed(s text) returns timestamptz language sql as 'select s::timestamptz'",
			"create function assigned() returns date language plpgsql as 'declare d date; begin select until into d from span; return d; end'",
		},
		stored: `
			select until::timestamptz from span
			select cast(until as timestamp(0) with time zone) from span
			select until::day from span
			select parsed(until) from span
			select assigned() from t
			select x.until from span, json_to_record(doc) as x (until date)
			select value::date from span, json_each_text(doc) where key = 'until'`,
		computed: `
			select ('no' || 'w')::date from t
			select (chr(110) || 'ow')::date from t
			select reverse('yadot')::date from t`,
		steady: `
			select at::date, until, to_char(at, 'YYYY-MM-01')::date, (extract(year from at) || '-01-01')::date from span
			select to_date('2024', 'YYYY')::timestamp, date(at), until::varchar from span`,
	}, {
		target: testdb.SQLite(t),
		stored: `
			select strftime('%Y', until), 1 from span
			select date(jsonb(doc) ->> 'until') from span
			select date(end) from (select until as end from span)
			select timediff(at, until) from span
			select unixepoch(value) from span, json_each(doc)`,
		computed: `
			select date('no' || 'w') from t
			select date(char(110, 111, 119)) from t
			select date(x'6e6f77') from t`,
		steady: `
			select date(until, 'unixepoch') from span
			select date(at, '+' || length(until) || ' days'), date(strftime('%Y-%m-01', at), 'weekday 1'), until from span`,
	}} {
		t.Run(c.target.Name, func(t *testing.T) {
			r := rig.New(t, c.target, "", append([]string{table, ordinary,
				"create view days as select date(until) from span",
				"create view texts (other, renamed) as select at, until from span"}, c.setup...)...)
			wantCached(r, true, both+c.stored+c.steady)
			wantCached(r, false, c.computed)
			r.Exec(r.Out, relative)
			wantCached(r, false, both+c.stored)
			wantCached(r, true, c.steady)
			r.Exec(r.App, "delete from span", ordinary)
			wantCached(r, true, both)

			const joined = "select date($1 || $2) from t"
			if caches(r, joined, "no", "w") || !caches(r, joined, "2024-", "01-05") {
				t.Error("joined arguments are misjudged")
			}
		})
	}
}

// A questionCounter counts the queries that look for a stored 'now'.
type questionCounter struct {
	driver.Connector
	asked *atomic.Int64
}

type questionCountingConn struct {
	driver.Conn
	asked *atomic.Int64
}

func (c questionCounter) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	return questionCountingConn{conn, c.asked}, err
}

func (c questionCountingConn) Prepare(text string) (driver.Stmt, error) {
	if dialect.IsClockWordQuery(text) {
		c.asked.Add(1)
	}
	return c.Conn.Prepare(text)
}

func TestStoredNowIsAskedOncePerChange(t *testing.T) {
	target := testdb.SQLite(t)
	rig.New(t, target, "", "create table sale as select '2024-01-05' as sold")
	var asked atomic.Int64
	r := rig.Open(t, target, "cache_watch=self", func(c driver.Connector, _ *freshsql.Config) driver.Connector { return questionCounter{c, &asked} })
	for i, write := range []string{"update t set v = 0", "update sale set sold = '2024-01-06'"} {
		r.Warm("select date(sold) from sale")
		r.Exec(r.App, write)
		r.Warm("select datetime(sold) from sale where sold > ?", i)
		if got := asked.Load(); got != int64(i+1) {
			t.Errorf("asked %d times after %q, want %d", got, write, i+1)
		}
	}
}
