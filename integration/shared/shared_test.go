package shared

import (
	"database/sql/driver"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/freshsql/freshsql"
	"github.com/freshsql/freshsql/internal/rig"
	"github.com/freshsql/freshsql/internal/testdb"
)

// A farm opens caches, which stand for servers, on one database and one Redis.
type farm struct {
	t      *testing.T
	target testdb.Target
	redis  *testdb.Redis
	// url is patient, since the machine may be busy.
	url, params string
}

func newFarm(t *testing.T, target testdb.Target, params string, statements ...string) *farm {
	t.Helper()
	rig.New(t, target, "", statements...)
	redis := testdb.StartRedis(t, testdb.RedisOptions{})
	return &farm{t, target, redis, redis.URL() + "?timeout=5s", params}
}

func (f *farm) settings() string {
	return strings.TrimPrefix(f.params+"&cache_redis="+url.QueryEscape(f.url), "&")
}

func (f *farm) server() *rig.Rig {
	f.t.Helper()
	return rig.Open(f.t, f.target, f.settings(), nil)
}

// staged servers share only with each other.
func (f farm) staged() (*rig.Rig, *rig.Stage) {
	f.t.Helper()
	f.url += "&source=staged"
	return rig.OpenStaged(f.t, f.target, f.settings())
}

func (f *farm) resultKeys() []string {
	return f.redis.Client.Keys(f.t.Context(), "freshsql:result:*").Val()
}

// adopts requires a right answer from the shared tier, and then one from the local tier.
func adopts(r *rig.Rig, query string, args ...any) {
	r.T.Helper()
	before := r.Cache.Stats().SharedHits
	r.Hit(query, args...)
	r.Hit(query, args...)
	if n := r.Cache.Stats().SharedHits - before; n != 1 {
		r.T.Fatalf("%d shared hits, want 1: %s", n, query)
	}
}

func redisStatus(r *rig.Rig) freshsql.WatchStatus {
	watches := r.Cache.Stats().Watches
	return watches[len(watches)-1]
}

func TestSharedWritesAndPurges(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		f := newFarm(t, target, "cache_watch=self")
		a, b := f.server(), f.server()
		withArgument := "select v from t where id = " + map[bool]string{true: "$1", false: "?"}[target.Engine == "postgres"]
		a.Miss(withArgument, 1)
		adopts(b, withArgument, 1)
		b.Miss(withArgument, 2)
		a.Warm(sumT)
		a.Warm(sumU)
		adopts(b, sumT)
		adopts(b, sumU)

		outside := func() { a.Exec(a.Out, "update t set v = v + 1") }
		for name, change := range map[string]func(w *rig.Rig){
			"write":       func(w *rig.Rig) { w.Exec(w.App, "update t set v = v + 1") },
			"transaction": func(w *rig.Rig) { w.Exec(w.Pin(w.App), "begin", "update t set v = v + 1", "commit") },
			"purge":       func(w *rig.Rig) { outside(); w.Check(w.Cache.PurgeTables(t.Context(), "t")) },
			"statement":   func(w *rig.Rig) { outside(); w.Exec(w.App, "Call SAPurgeCacheByQuery('"+sumT+"')") },
		} {
			// The second has never read, and so has no catalog.
			for _, writer := range []*rig.Rig{a, f.server()} {
				t.Log(name)
				change(writer)
				a.Miss(sumT)
				a.Hit(sumT)
				adopts(b, sumT)
				b.Hit(sumU)
				adopts(f.server(), sumU)
			}
		}
		outside()
		a.Check(f.server().Cache.PurgeAll(t.Context()))
		b.Miss(sumT)
		a.Miss(sumU)
		if status := redisStatus(a); status.Name != "redis" || status.Questions == 0 || status.Error != "" {
			t.Errorf("status %+v", status)
		}
	})
}

func TestSharedPurgeInATransaction(t *testing.T) {
	f := newFarm(t, testdb.Postgres(t), "cache_watch=self")
	a, b := f.server(), f.server()
	conn := a.Pin(a.App)
	a.Exec(conn, "begin", "Call SAPurgeAllCache()")
	b.Warm(sumT)
	a.Exec(a.Out, "update t set v = 0")
	a.Exec(conn, "commit")
	b.Miss(sumT)
}

// The writer's catalog is from before the trigger, and it reads nothing that would renew it.
func TestSharedWriteUnderAnOldCatalog(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		f := newFarm(t, target, "cache_watch=self")
		writer, reader := f.server(), f.server()
		writer.Exec(writer.App, "update t set v = 1")
		reader.Exec(reader.App, "create trigger bump after update on t for each row begin update u set w = w + 1; end")
		for range 2 {
			reader.Warm(sumU)
			writer.Exec(writer.App, "update t set v = v + 1")
			reader.Miss(sumU)
		}
	}, "mysql", "sqlite")
}

// The newest write to the table is the same before and after the older one commits.
func TestSharedResultsFollowCommitsOutOfOrder(t *testing.T) {
	f := newFarm(t, testdb.Postgres(t), "cache_watch=triggers")
	a := f.server()
	a.Check(a.Cache.InstallTriggers(t.Context(), "*"))
	slow := a.Pin(a.Out)
	a.Exec(slow, "begin", "update t set v = 11 where id = 1")
	a.Exec(a.Out, "update t set v = 21 where id = 2")
	a.Warm(sumT)
	a.Exec(slow, "commit")
	f.server().Miss(sumT)
}

func TestSharedResultsFollowEachWatch(t *testing.T) {
	const events = `create table uet (update_type int, update_ts timestamp, database_name varchar(40),
		catalog_name varchar(40), schema_name varchar(40), table_name varchar(40), other_reserved varchar(40))`
	for _, c := range []struct {
		watch, signal, undo string
		sparesU             bool
		on                  []string
	}{
		{watch: "database", on: []string{"postgres"}},
		{watch: "etl", signal: "update etl_timestamp set etl_timestamp = 2", undo: "update etl_timestamp set etl_timestamp = 1", on: []string{"pq"}},
		{watch: "events", signal: "insert into uet (update_ts, table_name) values ('2020-01-01', 't')", undo: "delete from uet", sparesU: true, on: []string{"mysql", "sqlite"}},
		{watch: "triggers", sparesU: true, on: []string{"pgx", "mysql", "sqlite"}},
	} {
		t.Run(c.watch, func(t *testing.T) {
			testdb.Each(t, func(t *testing.T, target testdb.Target) {
				f := newFarm(t, target, "cache_watch="+c.watch, events,
					"create table etl_timestamp (etl_timestamp int)", "insert into etl_timestamp values (1)")
				a, b := f.server(), f.server()
				if c.watch == "triggers" {
					a.Check(a.Cache.InstallTriggers(t.Context(), "t", "u"))
				}
				const unasked = "select max(v) from t"
				for _, query := range []string{sumT, sumU, unasked} {
					a.Warm(query)
				}
				adopts(b, sumT)
				a.Exec(a.Out, "update t set v = v + 1")
				if c.signal != "" {
					a.Exec(a.Out, c.signal)
				}
				f.server().Miss(sumT)
				adopts(a, sumT)
				adopts(b, sumT)
				if c.sparesU {
					adopts(f.server(), sumU)
				}
				if c.undo != "" { // the watch's first answer is back, but not its rows
					a.Exec(a.Out, c.undo)
					a.Miss(sumT)
					a.Check(a.App.Close()) // which sends what it has not yet told Redis
					f.server().Miss(unasked)
				}
			}, c.on...)
		})
	}
}

func TestSharedResultIsNewerThanTheLastAnswer(t *testing.T) {
	for _, watch := range []string{"database", "etl"} {
		f := newFarm(t, testdb.Postgres(t), "cache_max_staleness=1h&cache_watch="+watch,
			"create table etl_timestamp as select 1 as etl_timestamp")
		behind := f.server()
		behind.Warm(sumU)
		asked := redisStatus(behind).Questions
		if behind.Hit(sumU); redisStatus(behind).Questions != asked {
			t.Error("a hit within the staleness asked Redis")
		}
		behind.Exec(behind.Out, "update t set v = 0", "update etl_timestamp set etl_timestamp = 2")
		f.server().Miss(sumT)
		adopts(behind, sumT)

		// Its own write must show, though its watch has not been asked since.
		behind.Exec(behind.App, "update t set v = 1")
		behind.Miss(sumT)
	}
}

func TestSharedResultsFollowTheSchema(t *testing.T) {
	f := newFarm(t, testdb.Postgres(t), "cache_watch=self", "create view shown as select v from t")
	a := f.server()
	a.Warm("select sum(v) from shown")
	a.Exec(a.Out, "create or replace view shown as select v * 2 as v from t")
	f.server().Miss("select sum(v) from shown")
}

func TestSharedResultsKeepTheirAge(t *testing.T) {
	f := newFarm(t, testdb.SQLite(t), "cache_watch=self&cache_ttl.u=1h")
	a, b := f.server(), f.server()
	const aged = "/* freshsql:max_age=1h */ " + sumT
	before, _ := a.Read(a.App, aged)
	a.Exec(a.App, "update t set v = 0")
	if after, hit := b.Read(b.App, aged); !hit || after != before {
		t.Errorf("a write dropped an aged result: %s", after)
	}
	a.Check(a.Cache.PurgeTables(t.Context(), "t"))
	b.Miss(aged)

	// An entry ages as its key does.
	f.redis.Do(t, "flushall")
	a.Miss(sumU)
	f.redis.Do(t, "pexpire", f.resultKeys()[0], time.Minute.Milliseconds())
	adopts(b, sumU)
	f.redis.Do(t, "del", f.resultKeys()[0])
	b.Hit(sumU)
	rig.Skip(time.Minute)
	b.Miss(sumU)
}

func TestSharedKeysExpire(t *testing.T) {
	f := newFarm(t, testdb.Postgres(t), "cache_watch=self&cache_tiering=time_range",
		"create table d as select 1 as id, now() as at union all select 2, '2001-01-01'")
	a := f.server()
	for id, life := range map[int]time.Duration{1: 6 * time.Hour, 2: 30 * time.Minute} {
		f.redis.Do(t, "flushall")
		a.Warm("select at from d where id = $1 and $2 <> ''", id, "hunter2")
		b := f.server()
		adopts(b, "select at from d where id = $1 and $2 <> ''", id, "hunter2")
		if cold := b.Cache.Stats().ColdEntries; cold != int64(id-1) {
			t.Errorf("row %d was adopted with %d cold entries", id, cold)
		}
		key := f.resultKeys()[0]
		if left := f.redis.Client.TTL(t.Context(), key).Val(); left > life || left < life-time.Minute {
			t.Errorf("row %d is kept for %v, want %v", id, left, life)
		}
		if strings.Contains(key+f.redis.Client.Get(t.Context(), key).Val(), "hunter2") {
			t.Error("an argument is stored in clear")
		}
	}
}

func TestSharedTierKeepsStrangersApart(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		f := newFarm(t, target, "cache_watch=self")
		a := f.server()
		role := fmt.Sprint("sharer_", target.Database)
		var other testdb.Target
		strangers := map[string]testdb.Target{}
		with := func(option string) testdb.Target {
			changed := target
			changed.DSN += option
			return changed
		}
		switch target.Engine {
		case "postgres":
			other = testdb.Postgres(t)
			a.Exec(a.Out, "create role "+role+" login", "grant all on t to "+role)
			strangers["role"], strangers["driver"] = target.As(role), target.Server.Target("pgx", target.Database)
			strangers["option"] = with("&binary_parameters=yes")
		case "mysql":
			other = testdb.MySQL(t)
			a.Exec(a.Out, "create user "+role, "grant all on t to "+role)
			strangers["role"], strangers["option"] = target.As(role), with("&loc=Asia%2FTokyo")
		default:
			other = testdb.SQLite(t)
			strangers["option"] = with("&_time_format=sqlite")
		}
		rig.New(t, other, "", "update t set v = 7")
		a.Warm(sumT)
		rig.Open(t, other, f.settings(), nil).Miss(sumT)
		for name, stranger := range strangers {
			t.Log(name)
			s := rig.Open(t, stranger, f.settings(), nil)
			s.Miss(sumT)
			a.Hit(sumT)
			s.Exec(s.App, "update t set v = v + 1") // but its writes reach all
			a.Miss(sumT)
		}
	}, "pq", "mysql", "sqlite")
}

func TestSharedTierSaysWhyItSharesNoResults(t *testing.T) {
	opaque := func(wrapped driver.Connector, _ *freshsql.Config) driver.Connector {
		return struct{ driver.Connector }{wrapped}
	}
	for _, c := range []struct {
		params, why string
		adjust      func(driver.Connector, *freshsql.Config) driver.Connector
	}{
		{"cache_watch=self&cache_dialect=generic", "hides its driver's options", opaque},
		{"cache_watch=self", "hides its driver's options", opaque},
		{"cache_watch=database", "data_version", nil},
	} {
		f := newFarm(t, testdb.SQLite(t), c.params)
		open := func() *rig.Rig { return rig.Open(t, f.target, f.settings(), c.adjust) }
		a, b := open(), open()
		a.Warm(sumT)
		b.Miss(sumT)
		b.Exec(b.App, "update t set v = 0")
		a.Miss(sumT)
		if keys := f.resultKeys(); len(keys) > 0 || strings.Count(a.Log.String(), c.why) != 1 {
			t.Errorf("%s: stored %v, and logged %s", c.params, keys, a.Log)
		}
		if c.why != "data_version" {
			f.url += "&source=shop"
			open().Miss(sumT)
			adopts(open(), sumT)
		}
	}
}

func TestGenericResultsAreSharedInEqualSurroundings(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		f := newFarm(t, target, "cache_watch=self&cache_dialect=generic")
		f.server().Miss(sumT)
		adopts(f.server(), sumT)
		t.Setenv("DRIVER_ROLE", "other")
		f.server().Miss(sumT)
	})
}

func TestARemadeFileSharesNothingWithTheOld(t *testing.T) {
	for _, params := range []string{"cache_watch=self", "cache_watch=self&cache_dialect=generic"} {
		f, file := newFarm(t, testdb.SQLite(t), params), filepath.Join(t.TempDir(), "remade.db")
		f.target.DSN = "file:" + file + "?mode=rwc"
		for i := range 3 {
			r := f.server()
			r.Exec(r.Out, fmt.Sprint("create table t as select 1 * ", i, " as v"))
			r.Miss(sumT)
			r.Check(errors.Join(r.App.Close(), r.Out.Close(), os.Remove(file)))
			time.Sleep(10 * time.Millisecond) // a tick of the file system's clock
		}
	}
}

func TestPrivateDatabasesShareNothing(t *testing.T) {
	f := newFarm(t, testdb.SQLite(t), "cache_watch=self")
	f.target.DSN = "file::memory:?mode=memory"
	for i := range 2 {
		r := f.server()
		conn := r.Pin(r.App)
		r.Exec(conn, "create table t (v int)", fmt.Sprintf("insert into t values (%d)", i))
		if _, hit := r.Read(conn, sumT); hit || len(f.resultKeys()) > 0 {
			t.Error("a database in memory used the shared tier")
		}
		r.Exec(conn, "Call SAPurgeAllCache()")
	}
}

// The session's identity is from before the reload, and the rows from after it.
func TestNoSharingAcrossAReload(t *testing.T) {
	f := newFarm(t, testdb.StartPostgres(t).NewDatabase(t, "pq"), "cache_watch=self")
	a := f.server()
	conn := a.Pin(a.App)
	a.Read(conn, sumT)
	a.Exec(a.Out, "alter system set timezone = 'Asia/Tokyo'", "select pg_reload_conf()")
	a.Until("the session has reloaded", func() bool {
		zone, _ := a.Read(conn, "/* freshsql:bypass */ show timezone")
		return strings.Contains(zone, "Tokyo")
	})
	a.Read(conn, "select timestamptz '2020-01-01 00:00+00' from t")
	if keys := f.resultKeys(); len(keys) != 1 {
		t.Errorf("%d results are shared, want only the first", len(keys))
	}
}

func TestVerifyDropsAWrongSharedResult(t *testing.T) {
	f := newFarm(t, testdb.SQLite(t), "cache_watch=self&cache_verify=1")
	a := f.server()
	a.Fresh(sumT)
	a.Exec(a.Out, "update t set v = 0")
	a.Fresh(sumT)
	f.params = "cache_watch=self"
	f.server().Miss(sumT)
}
