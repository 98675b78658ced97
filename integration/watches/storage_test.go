package watches

import (
	"testing"

	"github.com/freshsql/freshsql/internal/rig"
	"github.com/freshsql/freshsql/internal/testdb"
)

const (
	otherAccessMethod = "create access method other type table handler heap_tableam_handler"
	// citusList stands in for the table in which Citus lists what it has distributed.
	citusList = "create table pg_dist_partition (logicalrelid regclass)"
)

func TestDatabaseWatchCoversOnlyLocalHeaps(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		r := rig.New(t, target, "cache_watch=database", otherAccessMethod, citusList,
			"create table odd (n int) using other", "create view over_odd as select * from odd",
			"create materialized view odd_copy using other as select 1", "create materialized view heap_copy as select * from odd",
			"create table mixed (n int) partition by list (n)", "create table mixed1 partition of mixed default using other",
			"create table far (n int) partition by list (n)", "create table far1 partition of far default",
			"insert into pg_dist_partition values ('far')")
		self := rig.Open(t, target, "cache_watch=self", nil)
		for _, table := range []string{"odd", "over_odd", "odd_copy", "mixed", "far", "far1"} {
			r.Live(r.App, "select count(*) from "+table)
			self.Warm("select count(*) from " + table)
		}
		r.Warm("select count(*) from heap_copy")

		r.Warm(sumT)
		r.Exec(r.Out, "insert into pg_dist_partition values ('t')")
		r.Fresh(sumT)
		r.Fresh(sumT)
		r.Live(r.App, sumT)
	}, "postgres")
}
