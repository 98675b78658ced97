package bench

import (
	"fmt"

	"github.com/freshsql/freshsql/integration/internal/chart"
	"github.com/freshsql/freshsql/internal/testdb"
)

const shoppers = 4

var shopTables = []string{"film", "film_actor", "actor", "customer", "rental", "inventory", "category", "film_category"}

func mixed(r *run) {
	apps := r.applications()
	for _, a := range apps {
		check(r, a.reset())
		for _, subjects := range a.subjects {
			r.requireHit(a.contender, func() error { return a.visit(&subjects[0], nil) })
		}
	}
	var panels []chart.Panel
	for _, w := range []workload{{0, false}, {1, false}, {10, false}, {1, true}, {10, true}} {
		panels = append(panels, r.runWorkload(w.String(), w, apps))
	}
	r.chart("Operations a second on Pagila (longer is better)", panels)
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
		`create table uet (UpdateType int default 1, UpdateTime timestamptz default clock_timestamp(),
			DBName text, CatalogName text, SchemaName text, TableName text, Other text)`,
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
	clone := func() testdb.Target {
		name := fmt.Sprint(template.Database, "_", len(apps))
		testdb.Exec(r, admin, "drop database if exists "+name, "create database "+name+" template "+template.Database)
		return r.db.Server.Target("pgx", name)
	}
	watching := func(watch string, signal func(string) string) {
		baseline := 0
		if signal != nil { // a load job's own stamp or event is not the cache's cost
			db := clone()
			baseline = len(apps)
			add(db, r.bare(db), signal)
			apps[baseline].name += ", with the job's signal for " + watch
		}
		defer func() { apps[len(apps)-1].baseline = baseline }()
		db := clone()
		add(db, r.fresh("freshsql, "+watch, db, "cache_watch="+watch), signal)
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

func (r *run) runWorkload(title string, w workload, apps []*application) chart.Panel {
	lanes, hitsBefore := make([]*lane, len(apps)), make([]int64, len(apps))
	for i, a := range apps {
		check(r, a.reset())
		rehearse(r, r.turn/20, newLane(a.name, shoppers, func(seed int) func() error { return a.caller(workload{}, seed) }))
		a.reads.Store(0)
		lanes[i] = newLane(a.name, shoppers, func(seed int) func() error { return a.caller(w, seed) })
		if a.hits != nil {
			hitsBefore[i] = a.hits()
		}
	}
	for range r.rounds {
		round(r, r.turn, lanes)
	}

	panel := chart.Panel{Title: title}
	var rows []string
	for i, a := range apps {
		l, reads, stale := lanes[i], float64(a.reads.Load()), a.stale.Load()
		hitRate, staleness, label := "–", "0", count(l.rate())
		if a.hits != nil {
			hitRate = fmt.Sprintf("%.1f%%", 100*float64(a.hits()-hitsBefore[i])/reads)
		}
		if stale > 0 {
			share := fmt.Sprintf("%.1f%%", 100*float64(stale)/reads)
			staleness, label = count(stale)+" ("+share+")", label+", "+share+" stale"
			r.excuseStale(a, w)
		}
		rows = append(rows, fmt.Sprintf("%s | %s | %.2f× | %s | %s", a.name, count(l.rate()), l.speedOver(lanes[a.baseline]), hitRate, staleness))
		panel.Bars = append(panel.Bars, chart.Bar{Label: a.name, Value: l.rate(), Text: label, Ours: a.cache != nil})
	}
	r.table(title+" | Operations a second | Against bare pgx | Hits | Stale reads", rows)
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
