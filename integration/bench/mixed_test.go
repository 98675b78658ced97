package bench

import (
	"fmt"
	"slices"
	"testing"

	"github.com/freshsql/freshsql/integration/internal/chart"
	"github.com/freshsql/freshsql/internal/testdb"
)

const shoppers = 4

const eventTable = `create table uet (UpdateType int default 1, UpdateTime timestamptz default clock_timestamp(),
	DBName text, CatalogName text, SchemaName text, TableName text, Other text)`

var shopTables = []string{"film", "film_actor", "actor", "customer", "rental", "inventory", "category", "film_category"}

func mixed(r *run) {
	var panels []chart.Panel
	for _, w := range []workload{{0, false}, {1, false}, {10, false}, {1, true}, {10, true}} {
		r.afresh(w, func(r *run) {
			apps := r.applications()
			for _, a := range apps {
				check(r, a.reset())
				for _, subjects := range a.subjects {
					r.requireHit(a.contender, func() error { return a.visit(&subjects[0], nil) })
				}
			}
			panels = append(panels, r.runWorkload(w.String(), w, apps))
		})
	}
	r.chart("Operations a second on Pagila (longer is better)", panels)
}

// afresh runs a workload in a test of its own, so that it inherits no other's pauses or dead rows.
func (r *run) afresh(w workload, measure func(*run)) {
	var inner run
	r.Run(w.String(), func(t *testing.T) {
		inner = run{t, r.scale, r.report, r.db}
		measure(&inner)
	})
	if inner.T != nil && inner.Skipped() {
		r.SkipNow()
	}
}

// pagila loads the sample into a new database of server, or skips the section.
func (r *run) pagila(server *testdb.Server) testdb.Target {
	defer func() {
		if r.Skipped() {
			r.skipPart("the mixed application: set FRESHSQL_DATA to a folder that holds pagila/")
		}
	}()
	db := server.NewDatabase(r, "pgx")
	testdb.Pagila(r, db)
	admin := db.Open(r)
	testdb.Exec(r, admin, "update film set length = 0", "update customer set active = 0",
		"create index on rental (customer_id)", "create index on inventory (film_id)",
		"create table etl_timestamp as select now() etl_timestamp",
		eventTable,
		"vacuum analyze")
	check(r, admin.Close()) // a template may have no connections
	return db
}

// applications gives each contender its own copy, so that none sees another's writes.
// The database watch sees a whole cluster, so it gets one to itself.
func (r *run) applications() (apps []*application) {
	template, admin := r.pagila(r.db.Server), r.db.Open(r)
	add := func(db testdb.Target, c *contender, signal func(table string) string) {
		if c != nil {
			apps = append(apps, newApplication(c, r.open(db.Driver, db.DSN), shop, r.keys, signal))
		}
	}
	clones := 0
	clone := func() testdb.Target {
		clones++
		name := fmt.Sprint(template.Database, "_", clones)
		testdb.Exec(r, admin, "drop database if exists "+name, "create database "+name+" template "+template.Database)
		return r.db.Server.Target("pgx", name)
	}
	watching := func(watch string, signal func(string) string) {
		db := clone()
		add(db, r.fresh("freshsql, "+watch, db, "cache_watch="+watch), signal)
		if signal != nil { // a load job's own stamp or event is not the cache's cost
			db = clone()
			apps[len(apps)-1].baseline = newApplication(r.bare(db), r.open(db.Driver, db.DSN), shop, r.keys, signal)
		}
	}

	db := clone()
	add(db, r.bare(db), nil)
	db = viaPQ(clone())
	add(db, r.bare(db), nil)
	db = r.pagila(testdb.StartPostgres(r))
	add(db, r.fresh("freshsql, default", db, ""), nil)
	db = r.pagila(testdb.StartPostgres(r))
	add(db, r.fresh("freshsql, 1s staleness", db, oneSecond), nil)
	watching("self", nil)
	watching("etl", func(string) string { return "update etl_timestamp set etl_timestamp = clock_timestamp()" })
	watching("events", func(table string) string { return "insert into uet (TableName) values ('" + table + "')" })
	watching("triggers", nil)
	check(r, apps[len(apps)-1].cache.InstallTriggers(ctx, shopTables...))
	db = clone()
	add(db, r.redis(db), nil)
	// With prepared statements, Pgpool-II 4.3 failed the check in reset even after a restart.
	db = clone()
	add(db, r.pgpool(db, simpleProtocol), nil)
	return apps
}

// ready resets an application, and returns its callers under w, which have begun to work.
func (r *run) ready(a *application, w workload) *lane {
	check(r, a.reset())
	lane := newLane(a.name, shoppers, func(seed int) func() error { return a.caller(w, seed) })
	if a.reads.Store(0); a.hits != nil {
		a.hitsBefore = a.hits()
	}
	rehearse(r, r.race/2, lane)
	return lane
}

// runWorkload races each application against the first, or against its own baseline. Short
// bursts in pairs share the machine's moods, which last longer.
func (r *run) runWorkload(title string, w workload, apps []*application) chart.Panel {
	panel, bare := chart.Panel{Title: title}, r.ready(apps[0], w)
	var rows []string
	var bareRates []float64
	for _, a := range apps[1:] {
		l, baseline := r.ready(a, w), bare
		if bare.rates = nil; a.baseline != nil {
			baseline = r.ready(a.baseline, w)
		}
		race(r, 2*r.race, min(crowdBurst, r.race), l, baseline)
		if ratio := mean(l.rates) / mean(baseline.rates); 0.8 < ratio && ratio < 1.25 { // too close to call
			race(r, 5*r.race, min(crowdBurst, r.race), l, baseline)
		}
		bareRates = append(bareRates, bare.rates...)

		rate, reads, stale := mean(l.rates), float64(a.reads.Load()), a.stale.Load()
		hitRate, staleness, label := "–", "0", count(rate)
		if a.hits != nil {
			hitRate = fmt.Sprintf("%.1f%%", 100*float64(a.hits()-a.hitsBefore)/reads)
		}
		if stale > 0 {
			share := fmt.Sprintf("%.1f%%", 100*float64(stale)/reads)
			staleness, label = count(stale)+" ("+share+")", label+", "+share+" stale"
			r.excuseStale(a, w)
		}
		rows = append(rows, fmt.Sprintf("%s | %s | %.2f× | %s | %s", a.name, count(rate), rate/mean(baseline.rates), hitRate, staleness))
		panel.Bars = append(panel.Bars, chart.Bar{Label: a.name, Value: rate, Text: label, Ours: a.cache != nil})
	}
	rate := mean(bareRates)
	panel.Bars = slices.Insert(panel.Bars, 0, chart.Bar{Label: bare.name, Value: rate, Text: count(rate)})
	r.table(title+" | Operations a second | Against bare pgx | Hits | Stale reads",
		slices.Insert(rows, 0, fmt.Sprintf("%s | %s | 1.00× | – | 0", bare.name, count(rate))))
	return panel
}

// excuseStale fails the run unless the contender is allowed stale reads under w.
func (r *run) excuseStale(a *application, w workload) {
	peer := a.cache == nil && a.hits != nil
	waived := a.mayLag || w.outside && (a.name == "freshsql, self" || a.name == "freshsql, 1s staleness")
	if !peer && !waived {
		r.Errorf("%s: %s gave %d stale reads", w, a.name, a.stale.Load())
	}
}
