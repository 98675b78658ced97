package windows

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/freshsql/freshsql/internal/rig"
	"github.com/freshsql/freshsql/internal/testdb"
)

// awayFromTheHour waits, if it must, so that no day or hour ends in the next few seconds.
func awayFromTheHour() {
	if left := time.Until(time.Now().Truncate(time.Hour).Add(time.Hour)); left < 20*time.Second {
		time.Sleep(left)
	}
}

// These are as people write them, and as Metabase does.
var steps = map[string][]string{
	"postgres": {
		"current_date - interval '30' day", "now()::date - 30", "date_trunc('month', current_timestamp)", "date(localtimestamp)",
		"CAST((NOW() + INTERVAL '-30 day') AS date)", "DATE_TRUNC('week', (NOW() + INTERVAL '-1 week'))",
		"(now() at time zone 'Asia/Tokyo')::date", "date_trunc('day', now(), 'Asia/Tokyo')",
		"make_date(extract(year from now())::int, 1, 1)", "to_char(now(), 'YYYY-MM-01')::date",
	},
	"mysql": {
		"curdate() - interval 30 day", "DATE(DATE_ADD(NOW(6), INTERVAL -30 day))", "utc_date", "makedate(year(now()), 1)",
		"STR_TO_DATE(CONCAT(DATE_FORMAT(DATE_ADD(NOW(6), INTERVAL -12 month), '%Y-%m'), '-01'), '%Y-%m-%d')",
		"cast(current_timestamp as date)", "date(convert_tz(utc_timestamp(), '+00:00', '+09:00'))",
	},
	"sqlite": {
		"date('now', '-30 days')", "DATE('now', 'localtime', 'start of month')", "datetime('now', 'start of day')", "current_date",
		"strftime('%Y-01-01', 'now')", "DATE(DATETIME(DATE('now'), '-7 days'))",
	},
}

var clocks = map[string][]string{
	"postgres": {"now()", "now()::time", "extract(second from now())", "to_char(now(), 'YYYY-MM-DD HH24:MI:SS')", "current_date + localtime",
		"age(now())", "date_trunc('second', now())", "(now() + (now() - '2020-01-01'))::date", "'today'::date", "(now() + v * interval '1 s')::date"},
	"mysql":  {"now()", "curtime()", "date_format(now(), '%T')", "date(now() - 100)", "date(sysdate())", "second(now())"},
	"sqlite": {"datetime('now')", "time('now')", "strftime('%s', 'now')", "date('now') || time()", "date(julianday('now') * v)"},
}

func TestClockToTheDayIsCachedAndNoFinerOne(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		awayFromTheHour()
		r := rig.New(t, target, watchOf(target), append(visits(target), "drop index by_time"+map[string]string{"mysql": " on visit"}[target.Engine])...)
		for i, step := range steps[target.Engine] {
			r.Exec(r.Out, fmt.Sprintf("create view since%d as select count(*) as n, %s as since from visit where at < %[2]s", i, step))
		}
		for i, step := range steps[target.Engine] {
			r.Warm(fmt.Sprintf("select count(*), %s from visit where at < %[1]s", step))
			r.Warm(fmt.Sprint("select * from since", i))
		}
		for _, clock := range clocks[target.Engine] {
			r.Live(r.App, "select "+clock+" from t")
		}
		tx, err := r.App.Begin()
		r.Check(err)
		r.Live(tx, "select * from since0")
		r.Check(tx.Rollback())
	})
}

func TestStepWithAnArgument(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		awayFromTheHour()
		r := rig.New(t, target, watchOf(target))
		query := map[string]string{
			"postgres": "select (now() - ($1 || ' days')::interval)::date from t",
			"mysql":    "select date(now() - interval ? day) from t",
			"sqlite":   "select date('now', '-' || ? || ' days') from t",
		}[target.Engine]
		r.Warm(query, "7")
		r.Warm(query, "30")
	})
}

// The server's clock is years from the client's throughout.
func TestEachStepTurnsAtItsOwnHour(t *testing.T) {
	c := newSetClock(t, "2020-01-30 12:00:00", "create table shop (opens time, due datetime)", "insert into shop values ('10:00', '2020-01-30 23:00')",
		"create function today() returns date no sql return curdate()")
	for query, pauses := range map[string]string{
		"select curdate(), v from t":                            "0s +11h59m59.5s 500ms +1s",
		"select today(), v from t":                              "0s +11h59m59.5s 500ms +1s",
		"select count(*) from shop where opens < due":           "0s +11h59m59.5s 500ms +1s",
		"select date(now() - interval 6 hour), v from t":        "0s +17h59m59.5s 500ms +1s",
		"select date_format(now(), '%Y-%m'), v from t":          "0s +24h +11h59m59.5s 500ms +1s",
		"select date(convert_tz(now(), '+00:00', '+09:00')), 1": "0s +2h59m59.5s 500ms +1s",
	} {
		c.pass(time.Date(2020, 1, 30, 12, 0, 0, 0, time.UTC).Sub(c.now))
		rig.Skip(time.Second)
		c.requireHits(query, strings.Fields(pauses)...)
	}
}

func TestComparisonWithTheClockHoldsUntilARowCrossesIt(t *testing.T) {
	c := newSetClock(t, "2020-03-30 22:00:00", "create table offer (ends datetime(3), key (ends))",
		"insert into offer values ('2020-02-29 12:00'), ('2020-03-30 22:30'), ('2020-03-30 22:30:00.300'), ('2021-01-01')")
	c.requireHits("select count(*) from offer where ends > now(3)", "0s", "+29m", "+59.7s", "299ms", "1ms", "299ms", "1ms", "+1m")
	// The 30th and the 31st both go back to February's last day, so the bound jumps back at midnight.
	c.requireHits("select count(*) from offer where ends > now() - interval 1 month", "0s", "+1h", "28m59.4s", "500ms", "+1h")
}

func TestComparisonsWithTheClock(t *testing.T) {
	conditions := map[string][]string{
		"postgres": {"at < now()", "now() - interval '1 hour' > at or n = 7", "at between now() - '100 years'::interval and current_timestamp",
			"epoch <= extract(epoch from now())::bigint - 60", "at < (now() at time zone 'utc') - make_interval(days => 3)"},
		"mysql":  {"at < now()", "at <= date_sub(utc_timestamp(), interval 1 hour)", "epoch < unix_timestamp() - 60", "epoch < unix_timestamp(now()) * 1000"},
		"sqlite": {"at < current_timestamp", "at <= datetime('now', '-1 hour')", "epoch < strftime('%s', 'now') - 60", "epoch < unixepoch()"},
	}
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		r := rig.New(t, target, watchOf(target), append(visits(target), "update visit set at = '2020-01-01', epoch = 1577836800")...)
		for i, condition := range conditions[target.Engine] {
			query := fmt.Sprintf("select sum(n), %d from visit where %s", i, condition)
			r.Warm(query)
			r.Exec(r.App, "update visit set n = n + 1")
			r.Refills(query)
			r.Exec(r.App, "call SAPurgeCacheByQuery('"+strings.ReplaceAll(query, "'", "''")+"')")
			r.Refills(query)
		}
		r.Live(r.App, "select sum(n), current_timestamp from visit where at < current_timestamp")
	})
}

func TestResultOfAQueryThatOutlastsItsDayIsNotStored(t *testing.T) {
	r, stage := rig.NewStaged(t, testdb.SQLite(t), "")
	const query = "select date('now'), v from t"
	stage.On(query, func(send func() error) error {
		rig.Skip(time.Hour)
		return send()
	})
	r.Miss(query)
	r.Refills(query)
}

func TestFunctionThatMayHaveAnotherDay(t *testing.T) {
	r := rig.New(t, testdb.Postgres(t), "",
		"create function here() returns date stable language plpgsql as 'begin return current_date; end'",
		"create function there() returns date stable language sql set timezone = 'Asia/Tokyo' as 'select current_date'",
		"create function folded() returns date immutable language sql as 'select current_date'",
		"create function date_trunc(int, timestamptz) returns timestamptz stable language sql as 'select $2'")
	awayFromTheHour()
	r.Warm("select here(), v from t")
	r.Live(r.App, "select there(), v from t")
	r.Live(r.App, "select folded(), v from t")
	r.Live(r.App, "select date_trunc('day', now()), v from t")
}

func TestWordIsAClockOnlyWhereItCanBecomeADate(t *testing.T) {
	r := rig.New(t, testdb.Postgres(t), "", "create table label (name text, day date)", "insert into label values ('x', '2020-01-01')",
		"create view periods as select 'Today' as period, name from label",
		"create function parse(x text) returns date stable language plpgsql as 'begin return x; end'")
	for _, query := range []string{
		"select 'Today', v from t", "select * from periods", "select 'Today' from t union all select 'Yesterday' from u",
		"select case when day = current_date then 'Today' else 'Before' end from label", "select 1 from label where name in ('now', 'then')",
	} {
		r.Warm(query)
	}
	for _, query := range []string{
		"select 1 from label where day < 'today'", "select period::date from periods", "select 'today' union select day from label",
		"(select 'today') union select day from label", "select case when true then 'today' else day end from label",
		"select x::date from (select 'today' x from t) y", "select parse('today'::text) from t", "select coalesce(day, 'today') from label",
	} {
		r.Live(r.App, query)
	}
	r.Warm("select 1 from label where name = $1 and day < $2", "yesterday", "2021-01-01")
	for range 3 {
		r.Miss("select 1 from label where name = $1 and day < $2", "x", "yesterday")
		r.Miss("select 1 from label where name = $1 or day < $1::date", "yesterday")
	}
}

func TestDateThatIsVouchedForStillTurns(t *testing.T) {
	awayFromTheHour()
	r := rig.New(t, testdb.SQLite(t), "cache_functions=CURRENT_DATE")
	x, err := r.Cache.Explain(t.Context(), "select current_date, v from t")
	if r.Check(err); !x.Cacheable || x.Until.IsZero() {
		t.Errorf("got %v", x)
	}
}
