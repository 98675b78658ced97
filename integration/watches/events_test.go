package watches

import (
	"database/sql/driver"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/dialect/known"
	"github.com/freshsql/freshsql/internal/rig"
	"github.com/freshsql/freshsql/internal/testdb"
)

// homeOf returns the database and the schema of a target's tables.
func homeOf(target testdb.Target) (database, schema string) {
	switch target.Engine {
	case "postgres":
		return target.Database, "public"
	case "mysql":
		return target.Database, target.Database
	}
	return "test", "main"
}

func eventRow(database, schema, table string) string {
	return fmt.Sprintf("insert into uet (DBName, SchemaName, TableName) values ('%s', '%s', '%s')", database, schema, table)
}

func TestEventReachesEveryServer(t *testing.T) {
	const snakeCase = `create table uet (update_type int, update_ts date, database_name varchar(40), catalog_name varchar(40),
		schema_name varchar(40), table_name varchar(40), other_reserved varchar(40))`
	for name, layout := range map[string][2]string{
		"camel": {makeEvents, eventForT},
		"snake": {snakeCase, "insert into uet (update_ts, table_name) values ('2030-01-01', 't')"},
	} {
		t.Run(name, func(t *testing.T) {
			eachAndGeneric(t, func(t *testing.T, target testdb.Target, dialect string) {
				const aliased = "select sum(v) from alias"
				a := rig.New(t, target, "cache_watch=events"+dialect, layout[0], "create view alias as select * from t")
				b := rig.Open(t, target, "cache_watch=events"+dialect, nil)
				a.Warm(sumU)
				a.Warm(sumT)
				b.Warm(aliased)
				a.Live(a.App, "select count(*) from uet")
				for _, event := range []string{layout[1], layout[1], strings.Replace(layout[1], "'t'", "' * '", 1)} {
					a.Exec(a.Out, loadT)
					unsignalled(a, a.App, sumT)
					a.Exec(a.Out, event)
					a.Refills(sumT)
					b.Refills(aliased)
					if spared := dialect == "" && event == layout[1]; a.Fresh(sumU) != spared {
						t.Fatalf("%s: want a hit on the other table: %t", event, spared)
					}
				}
				a.LoggedOnly()
			})
		})
	}
}

func TestEventThatCommitsLate(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		r := rig.New(t, target, "cache_watch=events", makeEvents)
		slow := r.Pin(r.Out)
		r.Exec(slow, "begin", loadT, "insert into uet (UpdateTime, TableName) values ('2001-01-01', 't')")
		r.Exec(r.Out, eventForT, "insert into uet (UpdateTime, TableName) values ('2000-01-01', 't')")
		r.Warm(sumT)
		r.Exec(slow, "commit")
		r.Refills(sumT)
	}, "postgres", "mysql")
}

func TestEventNamesAsJobsWriteThem(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		odd := `"Order Lines"`
		if target.Engine == "mysql" {
			odd = "`Order Lines`"
		}
		r := rig.New(t, target, "cache_watch=events", makeEvents, "create view "+odd+" as select * from t")
		db, schema := homeOf(target)
		r.Warm(sumT)
		r.Warm(sumU)
		for _, name := range [][3]string{
			{"", "", " T "}, {"", "", `"t"`}, {"", "", "`t`"}, {"", "", "[t]"}, {"", "", `"T"`},
			{"", "", schema + ".t"}, {"", "", db + "." + schema + ".t"}, {"", schema, schema + ".t"},
			{db, "", "t"}, {" " + strings.ToUpper(db), strings.ToUpper(schema) + " ", "T"},
			{`"` + db + `"`, `"` + schema + `"`, `"t"`},
			{"", "", "Order Lines"}, {db, "", "order lines"}, {"", `"` + schema + `"`, "Order Lines"}, {"", schema, odd},
		} {
			t.Log(name)
			r.Exec(r.Out, loadT, eventRow(name[0], name[1], name[2]))
			r.Refills(sumT)
			r.Hit(sumU)
		}
		r.Exec(r.Out, eventRow("elsewhere", "", "t"), eventRow("elsewhere", schema, "t"), eventRow("elsewhere", "", "*"))
		r.Hit(sumT)
		r.Exec(r.Out, loadT, eventRow(db, "", "*"))
		r.Refills(sumT)

		r.Exec(r.Out, "create table fresh (n int)", eventRow("", "", "fresh"))
		r.Warm(sumT)
		r.LoggedOnly()
		for range 3 {
			r.Exec(r.Out, eventRow("", "", "sails"))
			r.Hit(sumT)
		}
		r.LoggedOnly("sails")
	})
}

func TestEventsOfAnotherMySQLDatabase(t *testing.T) {
	target := testdb.MySQL(t)
	other := target.Server.NewDatabase(t, "mysql").Database
	r := rig.New(t, target, "cache_watch=events", makeEvents, "create table "+other+".t as select * from t")
	theirs := "select sum(v) from " + other + ".t"
	r.Warm(sumT)
	r.Warm(theirs)
	for _, signal := range []func(){
		func() { r.Exec(r.Out, eventRow(other, "", "t")) },
		func() { r.Exec(r.Out, eventRow(other, "", "*")) },
		func() { r.Exec(r.App, "call SAPurgeCacheByDatabase('"+other+"')") },
	} {
		r.Exec(r.Out, "update "+other+".t set v = v + 1")
		signal()
		r.Refills(theirs)
		r.Hit(sumT)
	}
}

// Two tenants' rows have the same name, count and time, but are different loads.
func TestEventsBehindAPolicy(t *testing.T) {
	target := testdb.Postgres(t)
	roles := []string{target.Database + "_a", target.Database + "_b"}
	r := rig.New(t, target, "cache_watch=events", makeEvents, "create role "+roles[0], "create role "+roles[1],
		"grant select on t, uet to public", "alter table uet enable row level security",
		"create policy own on uet using (other = current_user)")
	var sessions []rig.Querier
	for _, role := range roles {
		session := r.Pin(r.App)
		r.Exec(session, "set role "+role)
		r.Agree(session, r.Out, sumT)
		sessions = append(sessions, session)
	}
	for i, role := range roles {
		r.Agree(sessions[i], r.Out, sumT)
		r.Exec(r.Out, loadT, "insert into uet (UpdateTime, TableName, Other) values ('2030-01-01', 't', '"+role+"')")
		r.Agree(sessions[i], r.Out, sumT)
	}
}

func TestPruneLosesNoEvent(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		const event = "insert into uet (UpdateTime, TableName) values ('2030-01-01 00:00:00', 't')"
		r := rig.New(t, target, "cache_watch=events", makeEvents, event, eventRow("", "", "u"))
		r.Warm(sumT)
		r.Warm(sumU)
		// The pruned table has the same count and times as the cache last saw.
		r.Exec(r.Out, loadT, event)
		d, _ := known.Named(target.Engine)
		r.Check(r.Pin(r.Out).Raw(func(c any) error {
			return rig.ErrorOf(d.Signals().Prune(t.Context(), dialect.NewConn(c.(driver.Conn)), "uet"))
		}))
		r.Refills(sumT)
		r.Hit(sumU)
		// Oracle's server deletes the rows that it has read.
		r.Exec(r.Out, loadT, event, "delete from uet where TableName = 't'")
		r.Refills(sumT)
	})
}

const plainEventTable = "create table uet (UpdateType int, UpdateTime date, DBName text, CatalogName text, SchemaName text, TableName text, Other text)"

func TestEventRowsWrittenForAnotherEngine(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		r := rig.New(t, target, "cache_watch=events", plainEventTable)
		r.Warm(sumT)
		r.Warm(sumU)
		database := strings.TrimSuffix(filepath.Base(target.Database), ".db")
		for _, name := range []string{"'public', 't'", "null, 'dbo.T'", "'', '" + database + ".t'"} {
			r.Exec(r.Out, loadT, "insert into uet (SchemaName, TableName) values ("+name+")")
			r.Refills(sumT)
		}
		r.Hit(sumU)
	})
}

func TestEventTableIsAView(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		r := rig.New(t, target, "cache_watch=events&cache_event_table=changes", plainEventTable, "create view changes as select * from uet")
		r.Warm(sumT)
		r.Exec(r.Out, loadT, "insert into uet (TableName) values ('t')")
		r.Refills(sumT)
		r.Live(r.App, "select count(*) from uet")
	})
}
