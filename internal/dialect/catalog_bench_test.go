package dialect_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/freshsql/freshsql/internal/dialect/internal/dialecttest"
	"github.com/freshsql/freshsql/internal/testdb"
)

// BenchmarkSchema also reports each cost as a multiple of `select 1`.
func BenchmarkSchema(b *testing.B) {
	engines := []struct {
		name   string
		create func(testing.TB) testdb.Target
	}{{"postgres", testdb.Postgres}, {"mysql", testdb.MySQL}, {"sqlite", testdb.SQLite}}
	for _, engine := range engines {
		for _, tables := range []int{20, 10000} {
			b.Run(fmt.Sprintf("%s/tables=%d", engine.name, tables), func(b *testing.B) {
				in := dialecttest.Inspect(b, engine.create(b))
				createTables(in, tables)
				var baseline time.Duration
				measure := func(name string, step func()) {
					b.Run(name, func(b *testing.B) {
						step()
						for b.Loop() {
							step()
						}
						each := b.Elapsed() / time.Duration(b.N)
						if baseline == 0 {
							baseline = each
						}
						b.ReportMetric(float64(each)/float64(baseline), "x-select1")
					})
				}
				measure("select1", func() { in.Exec("select 1") })
				measure("fingerprint", func() { in.Fingerprint() })
				if engine.name == "mysql" {
					measure("fingerprint-after-ddl", func() { in.Exec("drop table if exists nothing"); in.Fingerprint() })
					owner := dialecttest.MySQLUser(in, "owner", "all on DB.*")
					measure("catalog-without-process", func() { owner.Load() })
				}
				measure("catalog", func() { in.Load() })
			})
		}
	}
}

// createTables gives each table a key, a default and a check, and every tenth a view and a child.
func createTables(in dialecttest.Inspector, tables int) {
	for i := range tables {
		key := ""
		if i%10 == 1 {
			key = fmt.Sprintf(", foreign key (n) references t%d (id) on delete cascade", i-1)
		}
		in.Exec(fmt.Sprintf("create table t%d (id int primary key, n int, v int default 1 check (v > 0), name varchar(40), born date%s)", i, key))
		if i%10 == 0 {
			in.Exec(fmt.Sprintf("create view v%d as select id, name from t%[1]d", i))
		}
	}
	if in.Target.Engine == "mysql" {
		in.Await(dialecttest.OldEnough)
	}
}
