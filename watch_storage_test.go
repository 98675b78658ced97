package freshsql

import (
	"testing"

	"github.com/freshsql/freshsql/internal/testdb"
)

const (
	otherAccessMethod = "create access method other type table handler heap_tableam_handler"
	// citusList stands in for the table in which Citus lists what it has distributed.
	citusList = "create table pg_dist_partition (logicalrelid regclass)"
)

func TestDatabaseWatchCoversOnlyLocalHeaps(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		r := newRig(t, target, "cache_watch=database", otherAccessMethod, citusList,
			"create table odd (n int) using other", "create view over_odd as select * from odd",
			"create materialized view odd_copy using other as select 1", "create materialized view heap_copy as select * from odd",
			"create table mixed (n int) partition by list (n)", "create table mixed1 partition of mixed default using other",
			"create table far (n int) partition by list (n)", "create table far1 partition of far default",
			"insert into pg_dist_partition values ('far')")
		self := openRig(t, target, "cache_watch=self", nil)
		for _, table := range []string{"odd", "over_odd", "odd_copy", "mixed", "far", "far1"} {
			r.live(r.app, "select count(*) from "+table)
			self.warm("select count(*) from " + table)
		}
		r.warm("select count(*) from heap_copy")

		r.warm(totalOfT)
		r.exec(r.out, "insert into pg_dist_partition values ('t')")
		r.fresh(totalOfT)
		r.fresh(totalOfT)
		r.live(r.app, totalOfT)
	}, "postgres")
}
