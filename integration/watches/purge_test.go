package watches

import (
	"context"
	"database/sql"
	"strings"
	"testing"
	"time"

	"github.com/freshsql/freshsql"
	"github.com/freshsql/freshsql/internal/rig"
	"github.com/freshsql/freshsql/internal/testdb"
)

// purgeRow returns the one row of a purge call.
func purgeRow(r *rig.Rig, row *sql.Row) (code int, message string) {
	r.T.Helper()
	r.Check(row.Scan(&code, &message))
	return code, message
}

func TestPurgeCallsInEveryForm(t *testing.T) {
	eachAndGeneric(t, func(t *testing.T, target testdb.Target, dialect string) {
		r := rig.New(t, target, "cache_watch=events"+dialect, makeEvents)
		other := rig.Open(t, target, "cache_watch=events"+dialect, nil)
		database, schema := homeOf(target)
		succeeded := func(row *sql.Row) {
			if code, message := purgeRow(r, row); code != 1 {
				t.Fatal(code, message)
			}
		}
		prepare := func(text string) *sql.Stmt {
			stmt, err := r.App.Prepare(text)
			r.Check(err)
			t.Cleanup(func() { r.Check(stmt.Close()) })
			return stmt
		}
		executed := func(_ sql.Result, err error) { r.Check(err) }
		for _, c := range []struct {
			text   string
			args   []any
			spares bool
		}{
			{"Call SAPurgeAllCache();", nil, false},
			{"call sapurgecachebydatabase(?)", []any{database}, false},
			{"CALL SAPurgeCacheByTable('', '', '', ' T ')", nil, true},
			{"call SAPurgeCacheByTable($1, $2, $3, $4)", []any{database, nil, schema, []byte("t")}, true},
			{"/* job */ call SAPurgeCacheByQuery(?)", []any{sumT + ";"}, true},
		} {
			for form, send := range map[string]func(){
				"exec":           func() { executed(r.App.Exec(c.text, c.args...)) },
				"query":          func() { succeeded(r.App.QueryRow(c.text, c.args...)) },
				"prepared exec":  func() { executed(prepare(c.text).Exec(c.args...)) },
				"prepared query": func() { succeeded(prepare(c.text).QueryRow(c.args...)) },
			} {
				t.Log(form, c.text)
				r.Warm(sumU)
				r.Warm(sumT)
				other.Warm(sumT)
				r.Exec(r.Out, loadT)
				send()
				r.Refills(sumT)
				other.Refills(sumT)
				if spared := c.spares && dialect == ""; r.Fresh(sumU) != spared {
					t.Fatalf("want a hit on the other table: %t", spared)
				}
			}
		}
	})
}

func TestPurgeCallsThatFail(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		r := rig.New(t, target, "cache_watch=self")
		r.Warm(sumT)
		for text, want := range map[string]string{
			"call SAPurgeCacheByDatabase('elsewhere')":           "another database",
			"call SAPurgeCacheByTable('elsewhere', '', '', 't')": "another database",
			"call SAPurgeCacheByTable('', '', '', 'sails')":      "sails",
			"call SAPurgeCacheByTable('t')":                      "SAPurgeCacheByTable",
			"call SAPurgeCacheByQuery(?)":                        "placeholder 1",
		} {
			_, err := r.App.Exec(text)
			code, message := purgeRow(r, r.App.QueryRow(text))
			if err == nil || !strings.Contains(err.Error(), want) || code != 0 || !strings.Contains(message, want) {
				t.Errorf("%s: got %v and %d %q, want %q", text, err, code, message, want)
			}
			r.Hit(sumT)
		}
		if err := r.Cache.PurgeTables(t.Context(), "sails", "T"); err == nil || !strings.Contains(err.Error(), "sails") {
			t.Errorf("got %v for a missing table", err)
		}
		r.Refills(sumT)

		untold := rig.Open(t, target, "cache_watch=events", nil)
		if err := untold.Cache.PurgeAll(t.Context()); err == nil || !strings.Contains(err.Error(), "install events") {
			t.Errorf("got %v without an event table", err)
		}
	})
}

func TestPurgeInsideATransaction(t *testing.T) {
	// Only a purge drops this, so the commit's own invalidation cannot help.
	const aged = "/* freshsql:max_age=1h */ " + sumT
	for _, watch := range []string{"self", "events"} {
		t.Run(watch, func(t *testing.T) {
			eachAndGeneric(t, func(t *testing.T, target testdb.Target, dialect string) {
				servers := []*rig.Rig{rig.New(t, target, "cache_watch="+watch+dialect, makeEvents)}
				if watch == "events" {
					servers = append(servers, rig.Open(t, target, "cache_watch=events"+dialect, nil))
				}
				r := servers[0]
				for _, call := range []string{"SAPurgeAllCache()", "SAPurgeCacheByTable('', '', '', 't')", "SAPurgeCacheByQuery('" + sumT + "')"} {
					tx, err := r.App.Begin()
					r.Check(err)
					r.Exec(tx, loadT, "call "+call)
					for _, server := range servers {
						server.Fresh(aged)
					}
					r.Check(tx.Commit())
					for _, server := range servers {
						server.Refills(aged)
					}
				}
				r.LoggedOnly()
			})
		})
	}
}

func TestPurgeWithoutAutocommit(t *testing.T) {
	target := testdb.MySQL(t)
	r := rig.New(t, target, "cache_watch=events", makeEvents)
	manual := rig.Open(t, target, "cache_watch=events&autocommit=0", nil)
	for _, purge := range []func(){
		func() { r.Check(manual.Cache.PurgeAll(t.Context())) },
		func() { r.Check(manual.Cache.PurgeTables(t.Context(), "t")) },
		func() { r.Exec(manual.Pin(manual.App), "call SAPurgeAllCache()", "commit") },
	} {
		r.Warm(sumT)
		r.Exec(r.Out, loadT)
		purge()
		r.Refills(sumT)
	}
}

func TestPurgeReachesAServerThatWasAway(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		r := rig.New(t, target, "cache_watch=events", makeEvents)
		r.Warm(sumT)
		r.App.SetMaxIdleConns(0)
		r.Exec(r.Out, loadT)
		r.Check(rig.Open(t, target, "cache_watch=events", nil).Cache.PurgeTables(t.Context(), "t"))
		r.Refills(sumT)
	})
}

func TestLifetimesOnlyAddToAWatch(t *testing.T) {
	eachAndGeneric(t, func(t *testing.T, target testdb.Target, dialect string) {
		r := rig.New(t, target, "cache_watch=etl&cache_ttl=1h&cache_ttl.U=1ns"+dialect,
			makeStamps, firstStamp, "create view alias as select * from u")
		r.Warm(sumT)
		r.Live(r.App, "select v + w from t join u using (id)")
		if dialect == "" {
			r.Live(r.App, "select sum(w) from alias")
		}
		r.Exec(r.Out, loadT, nextStamp)
		r.Refills(sumT)

		brief := rig.Open(t, target, "cache_watch=self&cache_ttl=1m&cache_ttl.t=1h"+dialect, nil)
		brief.Warm(sumT)
		rig.Skip(time.Minute)
		brief.Miss(sumT)
	})
}

func TestTableLists(t *testing.T) {
	const joined = "select v + w from t join u using (id)"
	eachAndGeneric(t, func(t *testing.T, target testdb.Target, dialect string) {
		rig.New(t, target, "cache_watch=self", "create view over_t as select * from t", "create view over_u as select * from u")
		for _, list := range []string{"cache_tables=T", "cache_skip_tables=U"} {
			r := rig.Open(t, target, "cache_watch=self&"+list+dialect, nil)
			r.Warm(sumT)
			r.Live(r.App, sumU)
			r.Live(r.App, joined)
			if dialect == "" {
				r.Warm("select sum(v) from over_t")
				r.Live(r.App, "select sum(w) from over_u")
			}
		}
		r := rig.Open(t, target, "cache_watch=self&cache_tables=over_t,u&cache_skip_tables=over_u"+dialect, nil)
		r.Warm("select sum(v) from over_t")
		r.Warm(sumU)
		r.Live(r.App, sumT)
		r.Live(r.App, "select sum(w) from over_u")
	})
}

func TestTableListsOverPartitions(t *testing.T) {
	target := testdb.Postgres(t)
	rig.New(t, target, "", "create table p (k int) partition by list (k)",
		"create table p1 partition of p for values in (1)", "create table p2 partition of p for values in (2)")
	for list, cached := range map[string]map[string]bool{
		"cache_tables=p":       {"p": true, "p1": true, "t": false},
		"cache_tables=p1":      {"p": false, "p1": true, "p2": false},
		"cache_skip_tables=p":  {"p": false, "p1": false, "t": true},
		"cache_skip_tables=p1": {"p": false, "p1": false, "p2": true},
	} {
		r := rig.Open(t, target, list, nil)
		for table, want := range cached {
			r.Fresh("select count(*) from " + table)
			if r.Fresh("select count(*) from "+table) != want {
				t.Errorf("%s: want a hit on %s: %t", list, table, want)
			}
		}
	}
}

func TestMaxAgeObeysOnlyPurgesAndTime(t *testing.T) {
	eachAndGeneric(t, func(t *testing.T, target testdb.Target, dialect string) {
		const clocked = sumT + " where current_timestamp is not null"
		r := rig.New(t, target, "cache_watch=events"+dialect, makeEvents)
		other := rig.Open(t, target, "cache_watch=events"+dialect, nil)
		hits := func(age time.Duration) bool {
			before := r.Cache.Stats().Hits
			_, err := testdb.Render(r.App.QueryContext(freshsql.MaxAge(t.Context(), age), clocked))
			r.Check(err)
			return r.Cache.Stats().Hits > before
		}
		r.Live(r.App, clocked)
		if hits(time.Hour) || !hits(time.Hour) {
			t.Fatal("want a miss and then a hit")
		}
		commented := "/* freshsql:max_age=1d */ " + clocked
		r.Exec(r.App, loadT)
		unsignalled(r, r.App, commented)
		r.Check(other.Cache.PurgeTables(t.Context(), "t"))
		r.Refills(commented)
		if hits(time.Nanosecond) || hits(0) {
			t.Error("a result was older than its reader allowed")
		}
		for _, bad := range []string{"soon", "-1m", "0", "60"} {
			r.Live(r.App, "/* freshsql:max_age="+bad+" */ "+sumT)
		}
	})
}

func TestPurgeMethodsWhileThePoolIsInUse(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		r := rig.New(t, target, "cache_watch=self")
		r.App.SetMaxOpenConns(1)
		rig.RequireComplaint(t, r.Cache.PurgeTables(t.Context(), "nowhere"), "nowhere")
		rig.RequireComplaint(t, r.Cache.PurgeTables(t.Context()), "PurgeAll")
		conn := r.Pin(r.App)
		schema := map[string]string{"postgres": "public", "sqlite": "main", "mysql": target.Database}[target.Engine]
		r.Read(conn, sumU)
		for _, name := range []string{"t", " T ", `"t"`, schema + ".t"} {
			r.Read(conn, sumT)
			r.Exec(r.Out, "update t set v = v + 1")
			r.Check(r.Cache.PurgeTables(t.Context(), name))
			if r.Agree(conn, r.Out, sumT) || !r.Agree(conn, r.Out, sumU) {
				t.Errorf("%q did not purge t alone", name)
			}
		}
		r.Exec(r.Out, "update t set v = 0")
		rig.RequireComplaint(t, r.Cache.PurgeTables(t.Context(), "nowhere", "t"), "nowhere")
		r.Agree(conn, r.Out, sumT)
		r.Exec(r.Out, "update u set w = 0", "create table newer (id int)")
		r.Check(r.Cache.PurgeAll(t.Context()))
		r.Agree(conn, r.Out, sumU)
		r.Check(r.Cache.PurgeTables(t.Context(), "newer"))
	})
}

func TestPurgeMethodsInMemory(t *testing.T) {
	r := rig.Open(t, testdb.SQLiteAt(t, ":memory:?"+testdb.Pragma("foreign_keys", "1")), "", nil)
	r.App.SetMaxOpenConns(1)
	r.Exec(r.App, "create table t (v int)")
	r.Check(r.Cache.PurgeTables(t.Context(), "t"))
	rig.RequireComplaint(t, r.Cache.PurgeTables(t.Context(), "nowhere"), "nowhere")
	conn := r.Pin(r.App)
	r.Read(conn, sumT)
	r.Check(r.Cache.PurgeTables(t.Context(), "T"))
	if _, hit := r.Read(conn, sumT); hit {
		t.Error("a hit after the purge")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	rig.RequireComplaint(t, r.Cache.PurgeTables(ctx, "nowhere"), "in use")
}
