package freshsql

import (
	"database/sql"
	"strings"
	"testing"
	"time"

	"github.com/freshsql/freshsql/internal/testdb"
)

// purgeRow returns the one row of a purge call.
func (r *rig) purgeRow(row *sql.Row) (code int, message string) {
	r.t.Helper()
	r.check(row.Scan(&code, &message))
	return code, message
}

func TestPurgeCallsInEveryForm(t *testing.T) {
	eachAndGeneric(t, func(t *testing.T, target testdb.Target, dialect string) {
		r := newRig(t, target, "cache_watch=events"+dialect, makeEvents)
		other := openRig(t, target, "cache_watch=events"+dialect, nil)
		database, schema := homeOf(target)
		succeeded := func(row *sql.Row) {
			if code, message := r.purgeRow(row); code != 1 {
				t.Fatal(code, message)
			}
		}
		prepare := func(text string) *sql.Stmt {
			stmt, err := r.app.Prepare(text)
			r.check(err)
			t.Cleanup(func() { r.check(stmt.Close()) })
			return stmt
		}
		executed := func(_ sql.Result, err error) { r.check(err) }
		for _, c := range []struct {
			text   string
			args   []any
			spares bool
		}{
			{"Call SAPurgeAllCache();", nil, false},
			{"call sapurgecachebydatabase(?)", []any{database}, false},
			{"CALL SAPurgeCacheByTable('', '', '', ' T ')", nil, true},
			{"call SAPurgeCacheByTable($1, $2, $3, $4)", []any{database, nil, schema, []byte("t")}, true},
			{"/* job */ call SAPurgeCacheByQuery(?)", []any{totalOfT + ";"}, true},
		} {
			for form, send := range map[string]func(){
				"exec":           func() { executed(r.app.Exec(c.text, c.args...)) },
				"query":          func() { succeeded(r.app.QueryRow(c.text, c.args...)) },
				"prepared exec":  func() { executed(prepare(c.text).Exec(c.args...)) },
				"prepared query": func() { succeeded(prepare(c.text).QueryRow(c.args...)) },
			} {
				t.Log(form, c.text)
				r.warm(totalOfU)
				r.warm(totalOfT)
				other.warm(totalOfT)
				r.exec(r.out, loadT)
				send()
				r.refills(totalOfT)
				other.refills(totalOfT)
				if spared := c.spares && dialect == ""; r.fresh(totalOfU) != spared {
					t.Fatalf("want a hit on the other table: %t", spared)
				}
			}
		}
	})
}

func TestPurgeCallsThatFail(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		r := newRig(t, target, "cache_watch=self")
		r.warm(totalOfT)
		for text, want := range map[string]string{
			"call SAPurgeCacheByDatabase('elsewhere')":           "another database",
			"call SAPurgeCacheByTable('elsewhere', '', '', 't')": "another database",
			"call SAPurgeCacheByTable('', '', '', 'sails')":      "sails",
			"call SAPurgeCacheByTable('t')":                      "SAPurgeCacheByTable",
			"call SAPurgeCacheByQuery(?)":                        "placeholder 1",
		} {
			_, err := r.app.Exec(text)
			code, message := r.purgeRow(r.app.QueryRow(text))
			if err == nil || !strings.Contains(err.Error(), want) || code != 0 || !strings.Contains(message, want) {
				t.Errorf("%s: got %v and %d %q, want %q", text, err, code, message, want)
			}
			r.hit(totalOfT)
		}
		if err := r.cache.PurgeTables(t.Context(), "sails", "T"); err == nil || !strings.Contains(err.Error(), "sails") {
			t.Errorf("got %v for a missing table", err)
		}
		r.refills(totalOfT)

		untold := openRig(t, target, "cache_watch=events", nil)
		if err := untold.cache.PurgeAll(t.Context()); err == nil || !strings.Contains(err.Error(), "install events") {
			t.Errorf("got %v without an event table", err)
		}
	})
}

func TestPurgeInsideATransaction(t *testing.T) {
	// Only a purge drops this, so the commit's own invalidation cannot help.
	const aged = "/* freshsql:max_age=1h */ " + totalOfT
	for _, watch := range []string{"self", "events"} {
		t.Run(watch, func(t *testing.T) {
			eachAndGeneric(t, func(t *testing.T, target testdb.Target, dialect string) {
				servers := []*rig{newRig(t, target, "cache_watch="+watch+dialect, makeEvents)}
				if watch == "events" {
					servers = append(servers, openRig(t, target, "cache_watch=events"+dialect, nil))
				}
				r := servers[0]
				for _, call := range []string{"SAPurgeAllCache()", "SAPurgeCacheByTable('', '', '', 't')", "SAPurgeCacheByQuery('" + totalOfT + "')"} {
					tx, err := r.app.Begin()
					r.check(err)
					r.exec(tx, loadT, "call "+call)
					for _, server := range servers {
						server.fresh(aged)
					}
					r.check(tx.Commit())
					for _, server := range servers {
						server.refills(aged)
					}
				}
				r.loggedOnly()
			})
		})
	}
}

func TestPurgeWithoutAutocommit(t *testing.T) {
	target := testdb.MySQL(t)
	r := newRig(t, target, "cache_watch=events", makeEvents)
	manual := openRig(t, target, "cache_watch=events&autocommit=0", nil)
	for _, purge := range []func(){
		func() { r.check(manual.cache.PurgeAll(t.Context())) },
		func() { r.check(manual.cache.PurgeTables(t.Context(), "t")) },
		func() { r.exec(manual.pin(manual.app), "call SAPurgeAllCache()", "commit") },
	} {
		r.warm(totalOfT)
		r.exec(r.out, loadT)
		purge()
		r.refills(totalOfT)
	}
}

func TestPurgeReachesAServerThatWasAway(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		r := newRig(t, target, "cache_watch=events", makeEvents)
		r.warm(totalOfT)
		r.app.SetMaxIdleConns(0)
		r.exec(r.out, loadT)
		r.check(openRig(t, target, "cache_watch=events", nil).cache.PurgeTables(t.Context(), "t"))
		r.refills(totalOfT)
	})
}

func TestLifetimesOnlyAddToAWatch(t *testing.T) {
	eachAndGeneric(t, func(t *testing.T, target testdb.Target, dialect string) {
		r := newRig(t, target, "cache_watch=etl&cache_ttl=1h&cache_ttl.U=1ns"+dialect,
			makeStamps, firstStamp, "create view alias as select * from u")
		r.warm(totalOfT)
		r.live(r.app, "select v + w from t join u using (id)")
		if dialect == "" {
			r.live(r.app, "select sum(w) from alias")
		}
		r.exec(r.out, loadT, nextStamp)
		r.refills(totalOfT)

		brief := openRig(t, target, "cache_watch=self&cache_ttl=20ms&cache_ttl.t=1h"+dialect, nil)
		brief.regainsHits(totalOfT)
		time.Sleep(20 * time.Millisecond)
		brief.miss(totalOfT)
	})
}

func TestTableLists(t *testing.T) {
	const joined = "select v + w from t join u using (id)"
	eachAndGeneric(t, func(t *testing.T, target testdb.Target, dialect string) {
		newRig(t, target, "cache_watch=self", "create view over_t as select * from t", "create view over_u as select * from u")
		for _, list := range []string{"cache_tables=T", "cache_skip_tables=U"} {
			r := openRig(t, target, "cache_watch=self&"+list+dialect, nil)
			r.warm(totalOfT)
			r.live(r.app, totalOfU)
			r.live(r.app, joined)
			if dialect == "" {
				r.warm("select sum(v) from over_t")
				r.live(r.app, "select sum(w) from over_u")
			}
		}
		r := openRig(t, target, "cache_watch=self&cache_tables=over_t,u&cache_skip_tables=over_u"+dialect, nil)
		r.warm("select sum(v) from over_t")
		r.warm(totalOfU)
		r.live(r.app, totalOfT)
		r.live(r.app, "select sum(w) from over_u")
	})
}

func TestTableListsOverPartitions(t *testing.T) {
	target := testdb.Postgres(t)
	newRig(t, target, "", "create table p (k int) partition by list (k)",
		"create table p1 partition of p for values in (1)", "create table p2 partition of p for values in (2)")
	for list, cached := range map[string]map[string]bool{
		"cache_tables=p":       {"p": true, "p1": true, "t": false},
		"cache_tables=p1":      {"p": false, "p1": true, "p2": false},
		"cache_skip_tables=p":  {"p": false, "p1": false, "t": true},
		"cache_skip_tables=p1": {"p": false, "p1": false, "p2": true},
	} {
		r := openRig(t, target, list, nil)
		for table, want := range cached {
			r.fresh("select count(*) from " + table)
			if r.fresh("select count(*) from "+table) != want {
				t.Errorf("%s: want a hit on %s: %t", list, table, want)
			}
		}
	}
}

func TestMaxAgeObeysOnlyPurgesAndTime(t *testing.T) {
	eachAndGeneric(t, func(t *testing.T, target testdb.Target, dialect string) {
		const clocked = totalOfT + " where current_timestamp is not null"
		r := newRig(t, target, "cache_watch=events"+dialect, makeEvents)
		other := openRig(t, target, "cache_watch=events"+dialect, nil)
		hits := func(age time.Duration) bool {
			before := r.cache.Stats().Hits
			_, err := testdb.Render(r.app.QueryContext(MaxAge(t.Context(), age), clocked))
			r.check(err)
			return r.cache.Stats().Hits > before
		}
		r.live(r.app, clocked)
		if hits(time.Hour) || !hits(time.Hour) {
			t.Fatal("want a miss and then a hit")
		}
		commented := "/* freshsql:max_age=1d */ " + clocked
		r.exec(r.app, loadT)
		r.unsignalled(r.app, commented)
		r.check(other.cache.PurgeTables(t.Context(), "t"))
		r.refills(commented)
		if hits(time.Nanosecond) || hits(0) {
			t.Error("a result was older than its reader allowed")
		}
		for _, bad := range []string{"soon", "-1m", "0", "60"} {
			r.live(r.app, "/* freshsql:max_age="+bad+" */ "+totalOfT)
		}
	})
}
