package testdb_test

import (
	"strings"
	"syscall"
	"testing"

	"github.com/freshsql/freshsql/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

func wantRow(t *testing.T, target testdb.Target, query, row string) {
	t.Helper()
	got, err := testdb.Render(target.Open(t).Query(query))
	if err != nil || !strings.HasSuffix(got, "\nrow "+row+"\n") {
		t.Errorf("%s = %q, %v; want the row %s", query, got, err, row)
	}
}

func TestMusicStores(t *testing.T) {
	testdb.EachMusicStore(t, func(t *testing.T, target testdb.Target) {
		wantRow(t, target, "select count(*) from Genre where (select count(*) from Track) >= 200", "int64(25)")
	}, "pq", "mysql", "sqlite")
}

func TestRentalShops(t *testing.T) {
	testdb.EachRentalShop(t, func(t *testing.T, target testdb.Target) {
		wantRow(t, target, "select count(*) from sales_by_store where total_sales > 0", "int64(2)")
	})
}

func TestServerKeepsDataAndSettingsAcrossACrash(t *testing.T) {
	server := testdb.StartPostgres(t, "work_mem=7MB")
	target := server.NewDatabase(t, "pgx")
	testdb.Exec(t, target.Open(t), "create table t as select 5 as v")
	if err := server.StopWith(syscall.SIGQUIT); err != nil {
		t.Fatal(err)
	}
	if server.Ready() == nil {
		t.Fatal("a stopped server answers")
	}
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	wantRow(t, target, "select v, current_setting('work_mem') from t", `int64(5) string("7MB")`)
}
