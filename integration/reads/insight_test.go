package reads

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/freshsql/freshsql"
	"github.com/freshsql/freshsql/internal/rig"
	"github.com/freshsql/freshsql/internal/testdb"
)

func explains(ctx context.Context, r *rig.Rig, query string, args []any, want ...string) freshsql.Explanation {
	r.T.Helper()
	x, err := r.Cache.Explain(ctx, query, args...)
	r.Check(err)
	for _, part := range want {
		if !strings.Contains(x.String(), part) {
			r.T.Errorf("%s: no %q in\n%s", query, part, x)
		}
	}
	return x
}

func TestExplainAgreesWithReads(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		watch := "database"
		if target.Engine == "mysql" {
			watch = "self"
		}
		r := rig.New(t, target, "cache_skip_tables=u&cache_ttl.t=1h&cache_watch="+watch, "create view tv as select v from t")
		for query, want := range map[string][]string{
			"select v from tv":                 {"cacheable", "t, through view ", "watched by " + watch, "at most 1h0m0s"},
			"select w from u":                  {"exclude", "u)", "cache_skip_tables"},
			"select 1":                         {"health check"},
			"select current_time, v from t":    {"clock (current_time)", "MaxAge"},
			"select v from nowhere":            {"nowhere)"},
			"/* freshsql:bypass */ " + sumT:    {"asked to bypass", "table: "},
			"/* freshsql:max_age=1m */" + sumT: {"1m0s, whatever"},
		} {
			x := explains(t.Context(), r, query, nil, want...)
			var last freshsql.Outcome
			stop := r.Cache.Observe(func(_ context.Context, o freshsql.Outcome) { last = o })
			for range 3 {
				_, _ = testdb.Render(r.App.Query(query)) // one of them fails
			}
			stop()
			if x.Cacheable != (last.Kind == "hit") || x.Reason != last.Reason {
				t.Errorf("%s: explained as %q, but read as %+v", query, x.Reason, last)
			}
		}
		explains(freshsql.Bypass(t.Context()), r, sumT, nil, "asked to bypass")
		explains(freshsql.MaxAge(t.Context(), time.Second), r, "select current_time, v from t", nil, "cacheable", "1s, whatever")
		explains(t.Context(), r, "drop table t", nil, "invalidates: every result")
		explains(t.Context(), r, "select 1; select 2", nil, "several statements")
		if x := explains(t.Context(), r, "delete from t", nil, "not a plain read"); x.ReadOnly || !slices.ContainsFunc(x.Invalidates, func(n string) bool { return strings.HasSuffix(n, ".t") }) {
			t.Errorf("a write was explained as %+v", x)
		}
		if left, _ := r.Read(r.Out, "select v from t"); !strings.Contains(left, "20") {
			t.Error("Explain ran the statement")
		}
		r.Exec(r.Out, "drop view tv", "create view tv as select w as v from u")
		explains(t.Context(), r, "select v from tv", nil, "exclude")
	})
}

type refusedArgument string

func (a refusedArgument) Value() (driver.Value, error) { return nil, fmt.Errorf("bad: %s", string(a)) }

func TestExplainArgumentsAndWatches(t *testing.T) {
	r := rig.New(t, testdb.SQLite(t), "")
	const query = "select v from t where date(:day) > 'hunter2'"
	x := explains(t.Context(), r, query, []any{sql.Named("day", "now")}, "clock")
	if text, _ := json.Marshal(x); strings.Contains(string(text), "hunter2") {
		t.Errorf("a literal shows in %s", text)
	}
	explains(t.Context(), r, query, []any{sql.Named("day", 5)}, "cacheable")
	if _, err := r.Cache.Explain(t.Context(), query, refusedArgument("hunter2")); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("a bad argument gave %v", err)
	}
	explains(t.Context(), rig.Open(t, r.Target, "cache_watch=etl", nil), sumT, nil, "etl: ", "etl_timestamp")
	r = rig.Open(t, r.Target, "cache_watch=triggers", nil)
	r.Check(r.Cache.InstallTriggers(t.Context(), "t"))
	explains(t.Context(), r, "select v, w from t, u", nil, "reads (main.u)", "main.t, watched by triggers", "main.u, not watched")
}

func TestTopStatements(t *testing.T) {
	r := rig.New(t, testdb.SQLite(t), "cache_size=4MiB")
	for i := range 20 {
		r.Fresh(fmt.Sprintf("select v from t where v > %d and 'hunter2' <> ? /* hunter2 */", i), "hunter2")
		r.Fresh(sumT)
		r.Read(r.App, "select random() from t")
	}
	var got []string
	for _, s := range r.Cache.Stats().Statements {
		got = append(got, fmt.Sprintln(s.Text, s.Hits, s.Misses, s.Bypasses, s.Reason, s.NeverReused, s.TimeSaved > 0, s.TimeSpent > 0))
	}
	slices.Sort(got)
	want := "select random() from t 0 0 20 unstable false false true\n" +
		"select sum(v) from t 19 1 0 not_stored false true true\n" +
		"select v from t where v > ? and ? <> ? 0 20 0 not_stored true false true\n"
	if strings.Join(got, "") != want {
		t.Errorf("got\n%swant\n%s", strings.Join(got, ""), want)
	}
	if text, err := json.Marshal(r.Cache.Stats()); err != nil || strings.Contains(string(text), "hunter2") || !strings.Contains(string(text), `"never_reused":true`) {
		t.Errorf("%s, %v", text, err)
	}
}

func TestObserveOncePerQuery(t *testing.T) {
	type key struct{}
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		r := rig.New(t, target, "cache_watch=self")
		var seen []string
		stop := r.Cache.Observe(func(ctx context.Context, o freshsql.Outcome) {
			seen = append(seen, fmt.Sprintf("%v %s %s", ctx.Value(key{}), o.Kind, o.Reason))
		})
		query := "select v from t where id = ?" // MySQL's driver has it sent twice
		if target.Engine == "postgres" {
			query = "select v from t where id = $1"
		}
		for i, ctx := range []context.Context{t.Context(), t.Context(), freshsql.Bypass(t.Context()), t.Context()} {
			if i == 3 {
				stop()
			}
			r.Check(r.App.QueryRowContext(context.WithValue(ctx, key{}, i), query, 1).Scan(new(int)))
		}
		if want := []string{"0 miss not_stored", "1 hit ", "2 bypass requested"}; !slices.Equal(seen, want) {
			t.Errorf("got %q, want %q", seen, want)
		}
	})
}

func TestStatsCountEachQueryOnce(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		r := rig.New(t, target, "cache_watch=self")
		query := r.Bound("select v from t where id = ?")
		r.Warm(query, 1)
		r.Exec(r.App, "update t set v = 0")
		r.Miss(query, 1)
		r.Miss("/* freshsql:bypass */ "+query, 1)
		s := r.Cache.Stats()
		wrote := slices.ContainsFunc(s.Invalidations, func(i freshsql.Invalidation) bool {
			return strings.HasSuffix(i.Table, "t") && i.Cause == "write" && i.Count == 1
		})
		if s.Hits != 2 || s.Misses != 2 || s.Bypasses != 1 || s.Entries != 1 || s.Bytes <= 0 || s.Bytes > s.Size || !wrote {
			t.Errorf("%+v", s)
		}
	})
}

func TestMalformedMaxAgeIsLogged(t *testing.T) {
	r := rig.New(t, testdb.SQLite(t), "")
	r.Live(r.App, sumT+" /* freshsql:max_age=soon */")
	if n := strings.Count(r.Log.String(), "max_age"); n != 1 {
		t.Errorf("logged %d times:\n%s", n, r.Log)
	}
}
