package freshsql

import (
	"strings"
	"testing"
	"time"

	"github.com/freshsql/freshsql/internal/testdb"
	"github.com/freshsql/freshsql/internal/tuning"
)

// What the tests of load jobs' signals have in common.
const (
	totalOfT = "select sum(v) from t"
	totalOfU = "select sum(w) from u"
	loadT    = "update t set v = v + 1"

	makeStamps = "create table etl_timestamp (etl_timestamp int)"
	firstStamp = "insert into etl_timestamp values (1)"
	nextStamp  = "update etl_timestamp set etl_timestamp = etl_timestamp + 1"

	makeEvents = `create table uet (UpdateType int default 1, UpdateTime timestamp default current_timestamp,
		DBName char(200), CatalogName varchar(40), SchemaName varchar(40), TableName char(40) not null, Other varchar(80))`
	eventForT = "insert into uet (TableName) values ('t')"
)

// eachAndGeneric runs body on each driver, and on two of them under the generic
// dialect. The last argument goes at the end of the parameters.
func eachAndGeneric(t *testing.T, body func(t *testing.T, target testdb.Target, dialect string)) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) { body(t, target, "") })
	t.Run("generic", func(t *testing.T) {
		testdb.Each(t, func(t *testing.T, target testdb.Target) { body(t, target, "&cache_dialect=generic") }, "pq", "sqlite")
	})
}

// unsignalled requires a hit that lags behind the database: nothing has told the cache.
func (r *rig) unsignalled(db querier, query string) {
	r.t.Helper()
	got, hit := r.read(db, query)
	if now, _ := r.read(r.out, query); !hit || got == now {
		r.t.Fatalf("%s: hit %t, got %s, database %s\n%v", query, hit, got, now, r.cache.Stats().Invalidations)
	}
}

// refills requires one miss and then a hit, both right.
func (r *rig) refills(query string) {
	r.t.Helper()
	r.miss(query)
	r.hit(query)
}

// regainsHits waits out a pause, such as that after a watch's failures. It requires
// right answers, and a hit well before a write's wait would end.
func (r *rig) regainsHits(query string) {
	r.t.Helper()
	for deadline := time.Now().Add(tuning.LingerTime / 2); !r.fresh(query); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("no hits again: %s\n%s", query, r.log)
		}
	}
}

// loggedOnly requires that the log has one line for each text, in order.
func (r *rig) loggedOnly(texts ...string) {
	r.t.Helper()
	lines := strings.FieldsFunc(r.log.String(), func(c rune) bool { return c == '\n' })
	if len(lines) != len(texts) {
		r.t.Fatalf("want lines with %q, got\n%s", texts, r.log)
	}
	for i, text := range texts {
		if !strings.Contains(lines[i], text) {
			r.t.Fatalf("want %q in %s", text, lines[i])
		}
	}
}

func TestUnreadableWatchMissesAndLogsOnce(t *testing.T) {
	for watch, table := range map[string]string{"etl": "etl_timestamp", "events": "uet"} {
		t.Run(watch, func(t *testing.T) {
			eachAndGeneric(t, func(t *testing.T, target testdb.Target, dialect string) {
				r := newRig(t, target, "cache_watch="+watch+dialect, makeStamps, firstStamp, makeEvents)
				r.warm(totalOfT)
				r.exec(r.out, "alter table "+table+" rename to away")
				for range 4 {
					r.exec(r.out, loadT)
					r.miss(totalOfT)
				}
				r.exec(r.out, "alter table away rename to "+table, eventForT)
				r.regainsHits(totalOfT)
				r.loggedOnly(table)
			})
		})
	}
}

func TestLockedWatchBlocksNoRead(t *testing.T) {
	for watch, table := range map[string]string{"etl": "etl_timestamp", "events": "uet"} {
		t.Run(watch, func(t *testing.T) {
			testdb.Each(t, func(t *testing.T, target testdb.Target) {
				r := newRig(t, target, "cache_watch="+watch, makeStamps, firstStamp, makeEvents)
				r.app.SetMaxOpenConns(1)
				r.warm(totalOfT)
				lock, unlock := []string{"begin", "truncate " + table}, "rollback"
				if target.Engine == "mysql" {
					lock, unlock = []string{"lock tables " + table + " write"}, "unlock tables"
				}
				job := r.pin(r.out)
				r.exec(job, lock...)
				r.exec(r.out, loadT)
				r.miss(totalOfT)
				r.miss(totalOfT)
				r.exec(job, unlock, eventForT)
				r.regainsHits(totalOfT)
				r.loggedOnly("timeout")
			}, "postgres", "mysql")
		})
	}
}

func TestOwnSignalsHaveNoEcho(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		newRig(t, target, "cache_watch=self", makeStamps, firstStamp, makeEvents)
		open := func(watch string) *rig {
			r := openRig(t, target, "cache_watch="+watch, nil)
			if watch == "triggers" {
				r.check(r.cache.InstallTriggers(t.Context(), "t", "u"))
			}
			r.warm(totalOfT)
			r.warm(totalOfU)
			return r
		}
		r := open("etl")
		r.exec(r.app, loadT, nextStamp)
		r.refills(totalOfT)

		r = open("events")
		r.check(r.cache.PurgeTables(t.Context(), "t"))
		r.refills(totalOfT)
		r.exec(r.app, loadT, eventForT)
		r.refills(totalOfT)
		r.hit(totalOfU)
		r.exec(r.app, "call SAPurgeAllCache()")
		r.refills(totalOfU)

		r = open("triggers")
		r.exec(r.app, loadT)
		r.refills(totalOfT)
		r.hit(totalOfU)
	})
}

func TestIdentitiesShareOneInvalidation(t *testing.T) {
	for _, watch := range []string{"events", "triggers"} {
		t.Run(watch, func(t *testing.T) {
			testdb.Each(t, func(t *testing.T, target testdb.Target) {
				events, setZone := makeEvents, "set time_zone = "
				if target.Engine == "postgres" {
					events, setZone = strings.Replace(events, " timestamp ", " timestamptz ", 1), "set timezone = "
				}
				r := newRig(t, target, "cache_watch="+watch, events)
				r.check(r.cache.InstallTriggers(t.Context(), "t", "u"))
				var sessions []querier
				hits := func(query string) (n int) {
					for _, session := range sessions {
						if r.agree(session, r.out, query) {
							n++
						}
					}
					return n
				}
				for i, zone := range []string{"'+01:00'", "'+02:00'", "'+03:00'"} {
					session := r.pin(r.app)
					r.exec(session, setZone+zone)
					r.agree(session, r.out, totalOfT)
					if n := hits(totalOfT); n != i {
						t.Fatalf("a new identity left %d of %d hits", n, i)
					}
					sessions = append(sessions, session)
				}
				hits(totalOfU)
				r.exec(r.out, loadT, eventForT)
				if first, second, other := hits(totalOfT), hits(totalOfT), hits(totalOfU); first != 0 || second != 3 || other != 3 {
					t.Errorf("hits: %d, then %d, and %d on the other table; want 0, 3 and 3", first, second, other)
				}
			}, "postgres", "mysql")
		})
	}
}
