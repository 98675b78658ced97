package watches

import (
	"testing"

	"github.com/freshsql/freshsql/internal/rig"
	"github.com/freshsql/freshsql/internal/testdb"
)

func TestETLTimestampDecides(t *testing.T) {
	eachAndGeneric(t, func(t *testing.T, target testdb.Target, dialect string) {
		r := rig.New(t, target, "cache_watch=etl"+dialect, makeStamps, firstStamp)
		r.App.SetMaxOpenConns(1) // one long session
		r.Warm(sumT)
		r.Live(r.App, "select max(etl_timestamp) from etl_timestamp")
		r.Exec(r.Out, loadT)
		unsignalled(r, r.App, sumT)
		r.Exec(r.Out, nextStamp)
		r.Refills(sumT)

		// A timestamp that returns revives nothing, though only another query saw it leave.
		r.Warm(sumU)
		r.Exec(r.Out, loadT, nextStamp)
		r.Miss(sumU)
		r.Exec(r.Out, "update etl_timestamp set etl_timestamp = 2")
		r.Miss(sumT)
		r.Warm(sumT)

		for _, none := range []string{"update etl_timestamp set etl_timestamp = null", "delete from etl_timestamp"} {
			r.Exec(r.Out, none)
			for range 3 {
				r.Exec(r.Out, loadT)
				r.Miss(sumT)
			}
		}
		r.Exec(r.Out, loadT, "insert into etl_timestamp values (2)")
		r.Refills(sumT)
		r.LoggedOnly()
	})
}

func TestETLNewSessionBringsTheNews(t *testing.T) {
	eachAndGeneric(t, func(t *testing.T, target testdb.Target, dialect string) {
		r := rig.New(t, target, "cache_watch=etl&cache_max_staleness=1h"+dialect, makeStamps, firstStamp)
		old := r.Pin(r.App)
		r.Agree(old, r.Out, sumT)
		r.Exec(r.Out, loadT, nextStamp)
		unsignalled(r, old, sumT)
		r.Agree(r.Pin(r.App), r.Out, sumT)
		if !r.Agree(old, r.Out, sumT) {
			t.Error("the old session does not share the new one's result")
		}
	})
}

func TestETLTimestampPerSchema(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		schema, use := target.Database+"_b", "set search_path = "
		if target.Engine == "mysql" {
			use = "use "
		}
		r := rig.New(t, target, "cache_watch=etl", makeStamps, firstStamp, "create schema "+schema,
			"create table "+schema+".t as select * from t", "create table "+schema+".etl_timestamp as select * from etl_timestamp")
		other, job := r.Pin(r.App), r.Pin(r.Out)
		r.Exec(other, use+schema)
		r.Exec(job, use+schema)
		r.Agree(other, job, sumT)
		r.Warm(sumT)
		r.Exec(job, loadT, nextStamp)
		if r.Agree(other, job, sumT) || !r.Agree(other, job, sumT) {
			t.Error("want a miss and then a hit in the loaded schema")
		}
		r.Hit(sumT)
	}, "postgres", "mysql")
}

func TestETLTablesAlone(t *testing.T) {
	eachAndGeneric(t, func(t *testing.T, target testdb.Target, dialect string) {
		r := rig.New(t, target, "cache_watch=etl&cache_etl_tables=T&cache_etl_query=select+max(run)+from+loads"+dialect,
			"create table loads (run int)", "insert into loads values (1)")
		r.Warm(sumT)
		r.Live(r.App, sumU)
		r.Live(r.App, "select v + w from t join u using (id)")
		r.Exec(r.Out, loadT, "insert into loads values (2)")
		r.Refills(sumT)
	})
}

func TestETLTablesBesideDatabase(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		const joined = "select v + w from t join u using (id)"
		r := rig.New(t, target, "cache_watch=etl,database&cache_etl_tables=t", makeStamps, firstStamp)
		r.Warm(sumT)
		r.Warm(sumU)
		r.Warm(joined)
		r.Exec(r.Out, loadT, "update u set w = 0")
		r.Refills(sumU)
		r.Refills(joined)
		unsignalled(r, r.App, sumT)
		r.Exec(r.Out, "delete from etl_timestamp")
		r.Live(r.App, sumT)
		r.Warm(sumU)
	}, "postgres", "sqlite")
}

func TestOwnSignalsWaitForNoPoll(t *testing.T) {
	for watch, signal := range map[string]string{"etl": nextStamp, "events": "insert into uet (TableName) values ('t')"} {
		eachAndGeneric(t, func(t *testing.T, target testdb.Target, dialect string) {
			r := rig.New(t, target, "cache_max_staleness=1h&cache_watch="+watch+dialect, makeStamps, firstStamp, plainEventTable)
			r.App.SetMaxOpenConns(1)
			r.Warm(sumT)
			r.Exec(r.Out, loadT)
			r.Exec(r.App, signal)
			r.Refills(sumT)
		})
	}
}

func TestGenericWatchesGiveUpBehindALock(t *testing.T) {
	for _, watch := range []string{"etl", "events"} {
		testdb.Each(t, func(t *testing.T, target testdb.Target) {
			r := rig.New(t, target, "cache_dialect=generic&cache_watch="+watch, makeStamps, firstStamp, plainEventTable)
			job, reader := r.Pin(r.Out), r.Pin(r.App)
			r.Agree(reader, r.Out, sumT)
			lock, unlock := "begin; lock table etl_timestamp, uet", "rollback"
			if target.Engine == "mysql" {
				lock, unlock = "lock tables etl_timestamp write, uet write", "unlock tables"
			}
			r.Exec(job, lock)
			for range 2 { // the second time, it asks for the event table's columns
				if r.Agree(reader, r.Out, sumT) {
					t.Error("a hit without an answer")
				}
			}
			r.Exec(job, unlock)
		}, "postgres", "mysql")
	}
}
