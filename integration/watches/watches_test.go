package watches

import (
	"strings"
	"testing"

	"github.com/freshsql/freshsql/internal/rig"
	"github.com/freshsql/freshsql/internal/testdb"
)

// What the tests of load jobs' signals have in common.
const (
	loadT = "update t set v = v + 1"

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
func unsignalled(r *rig.Rig, db rig.Querier, query string) {
	r.T.Helper()
	got, hit := r.Read(db, query)
	if now, _ := r.Read(r.Out, query); !hit || got == now {
		r.T.Fatalf("%s: hit %t, got %s, database %s\n%v", query, hit, got, now, r.Cache.Stats().Invalidations)
	}
}

func TestUnreadableWatchMissesAndLogsOnce(t *testing.T) {
	for watch, table := range map[string]string{"etl": "etl_timestamp", "events": "uet"} {
		t.Run(watch, func(t *testing.T) {
			eachAndGeneric(t, func(t *testing.T, target testdb.Target, dialect string) {
				r := rig.New(t, target, "cache_watch="+watch+dialect, makeStamps, firstStamp, makeEvents)
				r.Warm(sumT)
				r.Exec(r.Out, "alter table "+table+" rename to away")
				for range 4 {
					r.Exec(r.Out, loadT)
					r.Miss(sumT)
				}
				r.Exec(r.Out, "alter table away rename to "+table, eventForT)
				r.RegainsHits(sumT)
				r.LoggedOnly(table)
			})
		})
	}
}

func TestLockedWatchBlocksNoRead(t *testing.T) {
	for watch, table := range map[string]string{"etl": "etl_timestamp", "events": "uet"} {
		t.Run(watch, func(t *testing.T) {
			testdb.Each(t, func(t *testing.T, target testdb.Target) {
				r := rig.New(t, target, "cache_watch="+watch, makeStamps, firstStamp, makeEvents)
				r.App.SetMaxOpenConns(1)
				r.Warm(sumT)
				lock, unlock := []string{"begin", "truncate " + table}, "rollback"
				if target.Engine == "mysql" {
					lock, unlock = []string{"lock tables " + table + " write"}, "unlock tables"
				}
				job := r.Pin(r.Out)
				r.Exec(job, lock...)
				r.Exec(r.Out, loadT)
				r.Miss(sumT)
				r.Miss(sumT)
				r.Exec(job, unlock, eventForT)
				r.RegainsHits(sumT)
				r.LoggedOnly("timeout")
			}, "postgres", "mysql")
		})
	}
}

func TestOwnSignalsHaveNoEcho(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		rig.New(t, target, "cache_watch=self", makeStamps, firstStamp, makeEvents)
		open := func(watch string) *rig.Rig {
			r := rig.Open(t, target, "cache_watch="+watch, nil)
			if watch == "triggers" {
				r.Check(r.Cache.InstallTriggers(t.Context(), "t", "u"))
			}
			r.Warm(sumT)
			r.Warm(sumU)
			return r
		}
		r := open("etl")
		r.Exec(r.App, loadT, nextStamp)
		r.Refills(sumT)

		r = open("events")
		r.Check(r.Cache.PurgeTables(t.Context(), "t"))
		r.Refills(sumT)
		r.Exec(r.App, loadT, eventForT)
		r.Refills(sumT)
		r.Hit(sumU)
		r.Exec(r.App, "call SAPurgeAllCache()")
		r.Refills(sumU)

		r = open("triggers")
		r.Exec(r.App, loadT)
		r.Refills(sumT)
		r.Hit(sumU)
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
				r := rig.New(t, target, "cache_watch="+watch, events)
				r.Check(r.Cache.InstallTriggers(t.Context(), "t", "u"))
				var sessions []rig.Querier
				hits := func(query string) (n int) {
					for _, session := range sessions {
						if r.Agree(session, r.Out, query) {
							n++
						}
					}
					return n
				}
				for i, zone := range []string{"'+01:00'", "'+02:00'", "'+03:00'"} {
					session := r.Pin(r.App)
					r.Exec(session, setZone+zone)
					r.Agree(session, r.Out, sumT)
					if n := hits(sumT); n != i {
						t.Fatalf("a new identity left %d of %d hits", n, i)
					}
					sessions = append(sessions, session)
				}
				hits(sumU)
				r.Exec(r.Out, loadT, eventForT)
				if first, second, other := hits(sumT), hits(sumT), hits(sumU); first != 0 || second != 3 || other != 3 {
					t.Errorf("hits: %d, then %d, and %d on the other table; want 0, 3 and 3", first, second, other)
				}
			}, "postgres", "mysql")
		})
	}
}
