package freshsql_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"runtime"
	"strings"
	"testing"

	"github.com/ngrok/sqlmw"

	"github.com/freshsql/freshsql"
	"github.com/freshsql/freshsql/internal/rig"
	"github.com/freshsql/freshsql/internal/testdb"
)

// registered returns the driver that sql.Open uses.
func registered(t *testing.T) driver.Driver {
	t.Helper()
	empty, err := sql.Open("freshsql", "")
	if err != nil {
		t.Fatal(err)
	}
	defer empty.Close()
	return empty.Driver()
}

func TestDriverOfAnEmptyDSN(t *testing.T) {
	empty, err := sql.Open("freshsql", "")
	if err != nil {
		t.Fatal(err)
	}
	defer empty.Close()
	if err := empty.Ping(); err == nil {
		t.Error("an empty DSN connected")
	}
	bare, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		t.Fatal(err)
	}
	defer bare.Close()
	caches := map[*freshsql.Cache]bool{}
	for range 2 {
		connector, err := empty.Driver().(driver.DriverContext).OpenConnector(":memory:")
		if err != nil {
			t.Fatal(err)
		}
		db := sql.OpenDB(connector)
		defer db.Close()
		cache, err := freshsql.From(db)
		if err != nil || caches[cache] {
			t.Fatalf("no cache of its own: %v", err)
		}
		caches[cache] = true
		if got := db.Driver().(interface{ Unwrap() driver.Driver }).Unwrap(); got != bare.Driver() {
			t.Errorf("Unwrap returned %T", got)
		}
	}
}

func TestOpenErrorsShowNoPassword(t *testing.T) {
	for text, want := range map[string]string{
		"postgres://app:hunter2@db/shop?cache_size=lots":     "cache_size",
		"host=db password=hunter2 cache_wach=self":           "cache_watch",
		"app:hunter2@tcp(db)/shop?cache_ttl=soon":            "cache_ttl",
		"app:hunter2@tcp(db)/shop?parseTime=perhaps":         "refused the DSN",
		"file:shop.db?_auth_pass=hunter2&cache_driver=sqlit": "sqlite",
		"oracle://app:hunter2@db/shop":                       "cache_driver",
	} {
		rig.RequireComplaint(t, rig.ErrorOf(sql.Open("freshsql", text)), want)
		rig.RequireComplaint(t, rig.ErrorOf(registered(t).Open(text)), want)
	}
}

func TestMisusedHandles(t *testing.T) {
	rig.RequireComplaint(t, rig.ErrorOf(freshsql.NewConnector(nil, freshsql.Config{})), "needs a connector")
	rig.RequireComplaint(t, rig.ErrorOf(freshsql.NewConnector(&toy{}, freshsql.Config{Driver: "pgx"})), "Config.Driver")
	rig.RequireComplaint(t, rig.ErrorOf(freshsql.NewConnector(&toy{}, freshsql.Config{Size: -1})), "cache_size")
	rig.RequireComplaint(t, rig.ErrorOf(freshsql.From(nil)), "needs a database")
	rig.RequireComplaint(t, rig.ErrorOf(freshsql.From(testdb.SQLite(t).Open(t))), `sql.Open("freshsql"`)
}

// openOnly is a wrapper that knows no connectors.
type openOnly struct {
	driver driver.Driver
	dsn    string
}

func (o openOnly) Connect(context.Context) (driver.Conn, error) { return o.driver.Open(o.dsn) }
func (o openOnly) Driver() driver.Driver                        { return o.driver }

func TestDriverOpenSharesOneCache(t *testing.T) {
	r := rig.New(t, testdb.SQLite(t), "")
	open := func() (*sql.DB, *freshsql.Cache) {
		db := sql.OpenDB(openOnly{registered(t), r.Target.With("cache_watch=self")})
		cache, err := freshsql.From(db)
		r.Check(err)
		return db, cache
	}
	r.Check(r.App.Close())
	r.App, r.Cache = open()
	writer := r.Pin(r.App)
	r.Warm(sumT)
	r.Exec(writer, "update t set v = 0")
	r.Miss(sumT)
	r.Check(writer.Close())
	r.Check(r.App.Close())
	again, next := open()
	defer again.Close()
	if next == r.Cache || r.Cache.Stats().Bytes != 0 {
		t.Error("the cache outlived its connections")
	}
}

func TestPoolsDriverOpensConnectors(t *testing.T) {
	r := rig.New(t, testdb.SQLite(t), "")
	second, err := r.App.Driver().(driver.DriverContext).OpenConnector(r.Target.With(""))
	r.Check(err)
	db := sql.OpenDB(second)
	defer db.Close()
	if cache, err := freshsql.From(db); err != nil || cache == r.Cache {
		t.Errorf("no cache of its own: %v", err)
	}
}

func TestFromThroughTracer(t *testing.T) {
	traced, err := sqlmw.Driver(registered(t), sqlmw.NullInterceptor{}).(driver.DriverContext).OpenConnector(":memory:?cache_driver=sqlite")
	if err != nil {
		t.Fatal(err)
	}
	r := &rig.Rig{T: t, App: sql.OpenDB(traced)}
	defer r.App.Close()
	r.App.SetMaxOpenConns(1)
	r.Exec(r.App, "create table t (v int)")
	r.Cache, err = freshsql.From(r.App)
	r.Check(err)
	// Only the pool's own connection sees that table.
	if x, err := r.Cache.Explain(t.Context(), sumT); err != nil || !x.Cacheable {
		t.Errorf("Explain: %v, %v", x, err)
	}
	if s := r.Cache.Stats(); s.Bypasses != 0 {
		t.Errorf("the cache's own work was counted: %v", s.BypassesByReason)
	}
	if _, err := freshsql.From(testdb.SQLite(t).Open(t)); err == nil || !strings.Contains(err.Error(), "NewConnector") {
		t.Errorf("a bare pool gave %v", err)
	}
}

func TestCloseFreesMemory(t *testing.T) {
	r, before := (&toy{}).open(t), rig.HeapInUse()
	pinned, large := r.Pin(r.App), strings.Repeat("x", 100_000)
	for i := range 200 {
		r.Check(pinned.QueryRowContext(t.Context(), toyQuery, i/2, large).Scan(new(string)))
	}
	full := rig.HeapInUse() - before
	r.Check(r.App.Close())
	if left := rig.HeapInUse() - before; full < 10e6 || left > full/10 {
		t.Errorf("%d of %d bytes are left", left, full)
	}
	runtime.KeepAlive(r)
}
