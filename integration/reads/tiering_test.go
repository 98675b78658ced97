package reads

import (
	"database/sql"
	"database/sql/driver"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/freshsql/freshsql"
	"github.com/freshsql/freshsql/internal/rig"
	"github.com/freshsql/freshsql/internal/testdb"
)

// salesDatabase makes sale(id, sold, day, note, millis) and refund(id, refunded).
// Sale 1 is a day old, 2 is 400 days old, 3 has no dates, 4 is from the year 9999,
// and 5 is 20 days old. Refund 2 is a day old, and refund 5 is 400.
func salesDatabase(t *testing.T, target testdb.Target, more ...string) {
	t.Helper()
	stamp := map[string]string{"postgres": "timestamptz", "mysql": "datetime(6)", "sqlite": "datetime"}[target.Engine]
	ago := func(days int) time.Time { return time.Now().UTC().AddDate(0, 0, -days) }
	sale := func(id int, at time.Time) string {
		return fmt.Sprintf("insert into sale values (%d, '%s', '%s', '%s', %d)",
			id, at.Format("2006-01-02 15:04:05.000"), at.Format(time.DateOnly), at.Format(time.RFC3339), at.UnixMilli())
	}
	testdb.Exec(t, target.Open(t), append([]string{
		"create table sale (id int, sold " + stamp + ", day date, note varchar(40), millis bigint)",
		"create table refund (id int, refunded " + stamp + ")",
		sale(1, ago(1)), sale(2, ago(400)), "insert into sale (id) values (3)",
		sale(4, time.Date(9999, 12, 30, 0, 0, 0, 0, time.UTC)), sale(5, ago(20)),
		fmt.Sprintf("insert into refund values (2, '%s'), (5, '%s')", ago(1).Format(time.DateTime), ago(400).Format(time.DateTime)),
		"create view sale_view as select id, sold as happened from sale",
	}, more...)...)
}

// tierOf runs a new query, and returns the tier that its result went to.
func tierOf(r *rig.Rig, query string, args ...any) string {
	r.T.Helper()
	before := r.Cache.Stats()
	r.Miss(query, args...)
	switch after := r.Cache.Stats(); {
	case after.ColdEntries > before.ColdEntries:
		return "cold"
	case after.HotEntries > before.HotEntries:
		return "hot"
	}
	return "none"
}

func TestResultsGoToTheirTier(t *testing.T) {
	const join = "select sold, refunded from sale join refund using (id) where id = "
	cases := map[string]map[string]string{
		"": {"select sold from sale where id = 2": "hot"},
		"cache_tiering=time_range": {
			"select sold from sale where id = 1": "hot", "select sold from sale where id = 2": "cold",
			"select day from sale where id = 2": "cold", "select note from sale where id = 2": "cold",
			"select sold from sale where id < 3": "hot", "select sold from sale where id in (2, 3)": "cold",
			"select sold from sale where id = 3": "hot", "select sold from sale where id in (2, 4)": "hot",
			"select max(sold) from sale where id = 2": "cold", "select id, millis from sale where id = 2": "hot",
			"select * from sale_view where id = 2": "cold", join + "2": "hot", join + "5": "cold",
		},
		"cache_tiering.SALE=column:Sale.SOLD": {
			"select sold from sale where id = 2": "cold", "select day from sale where id = 2": "hot",
			"select count(*) from sale": "hot", "select refunded from refund where id = 5": "hot", join + "2": "cold",
		},
		"cache_tiering=column:millis": {
			"select * from sale where id = 1": "hot", "select * from sale where id = 2": "cold",
			"select sum(millis) as millis from sale where id = 2": "cold", "select * from sale where id = 4": "hot",
		},
		"cache_tiering.sale=column:sold&cache_tiering.refund=column:refunded": {join + "2": "hot", join + "5": "cold"},
		"cache_tiering=time_range&cache_hot_age.sale=30d":                     {"select sold from sale where id = 5": "hot", join + "5": "hot"},
		"cache_tiering=time_range&cache_tiering.sale=off":                     {"select sold from sale where id = 2": "hot", join + "5": "cold"},
		"cache_tiering.sale=column:sold&cache_tiering.sale_view=column:happened": {
			"select * from sale_view where id = 2": "cold", "select * from sale where id = 2": "cold",
		},
		"cache_tiering=column:alias": {"select sold as alias from sale where id = 2": "cold"},
		"cache_tiering=time_range&cache_cold=refuse": {
			"select sold from sale where id = 1": "hot", "select sold from sale where id = 2": "none",
		},
	}
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		salesDatabase(t, target)
		for params, tiers := range cases {
			r := rig.Open(t, target, strings.TrimSuffix("cache_watch=self&"+params, "&"), nil)
			for query, want := range tiers {
				if got := tierOf(r, query); got != want {
					t.Errorf("%s: %s: %s, want %s", params, query, got, want)
				}
			}
			if r.Log.String() != "" {
				t.Errorf("%s: logged %s", params, r.Log)
			}
		}
	})
}

func TestPartitionsAndInfinityAreDated(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		testdb.Exec(t, target.Open(t),
			"create table log (id int, at timestamptz) partition by list (id)",
			"create table log1 partition of log for values in (1, 2, 3)", "create table log2 partition of log default",
			"insert into log values (1, '2001-01-01'), (2, 'infinity'), (3, '-infinity'), (4, '2001-01-01')")
		r := rig.Open(t, target, "cache_watch=self&cache_tiering.log=time_range&cache_tiering.log2=off", nil)
		for query, want := range map[string]string{
			"select at from log where id = 1": "cold", "select at from log1 where id = 1": "cold",
			"select at from log where id < 3": "hot", "select at from log where id = 3": "cold",
			"select at from log2": "hot", "select at::time from log where id = 1": "hot",
		} {
			if got := tierOf(r, query); got != want {
				t.Errorf("%s: %s, want %s", query, got, want)
			}
		}
	}, "postgres")
}

func TestArgumentsDateAResultWithoutDates(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		salesDatabase(t, target)
		r := rig.Open(t, target, "cache_watch=self&cache_tiering=time_range", nil)
		query := "select count(*) from sale where sold between $1 and $2"
		if target.Engine == "mysql" {
			query = "select count(*) from sale where sold between ? and ?"
		}
		old := func(years int) time.Time { return time.Now().AddDate(-years, 0, 0) }
		for i, c := range []struct {
			to   any
			want string
		}{
			{time.Now(), "hot"}, {old(1), "cold"}, {new(old(2)), "cold"}, {"2001-02-03", "cold"},
			{sql.NullTime{Time: old(3), Valid: true}, "cold"},
		} {
			if got := tierOf(r, query, old(50), c.to); got != c.want {
				t.Errorf("case %d: %s, want %s", i, got, c.want)
			}
		}
	})
}

func providerRig(t *testing.T, target testdb.Target, provider freshsql.AgeProvider) *rig.Rig {
	t.Helper()
	salesDatabase(t, target)
	return rig.Open(t, target, "cache_watch=self&cache_tiering.sale=provider:mine", func(c driver.Connector, config *freshsql.Config) driver.Connector {
		config.Providers = map[string]freshsql.AgeProvider{"mine": provider}
		return c
	})
}

func TestProviderThatMisbehavesHarmsNothing(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		r := providerRig(t, target, func(given freshsql.Result) time.Time {
			if len(given.Rows) > 1 {
				panic("secret")
			}
			if b, ok := given.Rows[0][0].([]byte); ok {
				clear(b)
			}
			given.Columns[0], given.Rows[0][1] = "changed", nil
			return time.Unix(1, 0)
		})
		for query, want := range map[string]string{
			"select note, id from sale where id = 1": "cold", "select note, id from sale": "hot", "select id from sale": "hot",
		} {
			if got := tierOf(r, query); got != want {
				t.Errorf("%s: %s, want %s", query, got, want)
			}
			r.Hit(query)
		}
		if log := r.Log.String(); strings.Count(log, "panicked") != 1 || strings.Contains(log, "secret") {
			t.Errorf("log: %s", log)
		}
	})
}

func TestProviderSeesArgumentsAsTheyWereSent(t *testing.T) {
	var seen []driver.NamedValue
	r := providerRig(t, testdb.PGX(t), func(given freshsql.Result) time.Time {
		seen = given.Args
		return time.Time{}
	})
	ids, blob, id := []int64{1, 2}, []byte("ab"), new(1)
	rows, err := r.App.QueryContext(t.Context(), "select id from sale where id = any($1) and $2::bytea > '' and id = $3", ids, blob, id)
	r.Check(err)
	ids[0], blob[0], *id = 9, 9, 9
	_, err = testdb.Render(rows, nil)
	r.Check(err)
	want := []driver.NamedValue{{Ordinal: 1, Value: []int64{1, 2}}, {Ordinal: 2, Value: []byte("ab")}, {Ordinal: 3, Value: int64(1)}}
	if !reflect.DeepEqual(seen, want) {
		t.Errorf("got %v, want %v", seen, want)
	}
}

func TestSettingsThatNameNothingAreReported(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		salesDatabase(t, target, "create table etl_timestamp (etl_timestamp int)", "insert into etl_timestamp values (1)")
		const noTable = " names a table that does not exist (did you mean sale?)"
		for params, want := range map[string]string{
			"self&cache_tiering.sales=time_range":                  "cache_tiering.sales" + noTable,
			"self&cache_tiering=time_range&cache_hot_age.sales=1d": "cache_hot_age.sales" + noTable,
			"self&cache_ttl.sales=1d":                              "cache_ttl.sales" + noTable,
			"self&cache_tables=sales":                              "cache_tables" + noTable,
			"self&cache_skip_tables=refund,sales":                  "cache_skip_tables" + noTable,
			"etl&cache_etl_tables=sales":                           "cache_etl_tables" + noTable,
			"self&cache_tiering.sale=column:refunded":              "cache_tiering.sale=column:refunded names a column that does not exist;",
			"self&cache_tiering=column:solt":                       "column:solt names a column that does not exist (did you mean sold?)",
		} {
			r := rig.Open(t, target, "cache_watch="+params, nil)
			r.Fresh("select * from sale")
			r.Exec(r.App, "create table later (id int)", "drop table later")
			r.Fresh("select id from sale")
			if log := r.Log.String(); strings.Count(log, "\n") != 1 || !strings.Contains(log, want) {
				t.Errorf("%s: logged %q, want one line with %q", params, log, want)
			}
		}
	})
}
