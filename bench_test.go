package freshsql_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/freshsql/freshsql"
	"github.com/freshsql/freshsql/internal/testdb"
)

// These benchmarks are for profiling; `make bench` compares with other caches.

const benchQuery = "select id, qty, name, note, price, made from item where id > $1"

// A benchDriver answers every query with the same ready rows, and so is the
// least that a read through database/sql can cost.
type benchDriver struct {
	driver.Conn
	rows [][]driver.Value
}

type (
	benchStmt struct {
		driver.Stmt
		of *benchDriver
	}
	benchRows struct{ left [][]driver.Value }
)

var benchColumns = []string{"id", "qty", "name", "note", "price", "made"}

func newBenchDriver[Text string | []byte](rows int) *benchDriver {
	d := &benchDriver{}
	for i := range int64(rows) {
		d.rows = append(d.rows, []driver.Value{i, 7 * i, Text(fmt.Sprintf("%032x", i)), Text(fmt.Sprint("note ", i)),
			1.5 * float64(i), time.Unix(60*i, 0).UTC()})
	}
	return d
}

func (d *benchDriver) Connect(context.Context) (driver.Conn, error) { return d, nil }
func (d *benchDriver) Prepare(string) (driver.Stmt, error)          { return benchStmt{of: d}, nil }
func (*benchDriver) Driver() driver.Driver                          { return nil }
func (*benchDriver) Close() error                                   { return nil }

func (d *benchDriver) QueryContext(context.Context, string, []driver.NamedValue) (driver.Rows, error) {
	return &benchRows{d.rows}, nil
}

func (*benchDriver) ExecContext(context.Context, string, []driver.NamedValue) (driver.Result, error) {
	return driver.RowsAffected(1), nil
}

func (benchStmt) NumInput() int { return -1 }
func (benchStmt) Close() error  { return nil }

func (s benchStmt) QueryContext(context.Context, []driver.NamedValue) (driver.Rows, error) {
	return &benchRows{s.of.rows}, nil
}

func (*benchRows) Columns() []string { return benchColumns }
func (*benchRows) Close() error      { return nil }

func (r *benchRows) Next(into []driver.Value) error {
	if len(r.left) == 0 {
		return io.EOF
	}
	copy(into, r.left[0])
	r.left = r.left[1:]
	return nil
}

func benchCheck(b *testing.B, err error) {
	if err != nil {
		b.Fatal(err)
	}
}

func benchScan(rows *sql.Rows, err error) error {
	if err != nil {
		return err
	}
	var row struct {
		id, qty    int64
		name, note string
		price      float64
		made       time.Time
	}
	for err == nil && rows.Next() {
		err = rows.Scan(&row.id, &row.qty, &row.name, &row.note, &row.price, &row.made)
	}
	if err != nil {
		return err
	}
	return rows.Err()
}

// benchOn runs body on a pool. For a cached one it also reports the share of hits.
func benchOn(b *testing.B, name string, db *sql.DB, body func(*testing.B, *sql.DB)) {
	defer db.Close()
	db.SetMaxIdleConns(256)
	b.Run(name, func(b *testing.B) {
		b.ReportAllocs()
		body(b, db)
		if cache, err := freshsql.From(db); err == nil {
			s := cache.Stats()
			b.ReportMetric(float64(s.Hits)/float64(max(1, s.Hits+s.Misses+s.Bypasses)), "hits/read")
		}
	})
}

func benchBesideFloor(b *testing.B, name string, d *benchDriver, body func(*testing.B, *sql.DB)) {
	connector, err := freshsql.NewConnector(d, freshsql.Config{Dialect: "generic", Watch: []string{"self"}, TrustDriver: true})
	benchCheck(b, err)
	benchOn(b, name+"/floor", sql.OpenDB(d), body)
	benchOn(b, name+"/cached", sql.OpenDB(connector), body)
}

func benchRepeat(ctx context.Context) func(*testing.B, *sql.DB) {
	return func(b *testing.B, db *sql.DB) {
		for b.Loop() {
			benchCheck(b, benchScan(db.QueryContext(ctx, benchQuery, 0)))
		}
	}
}

func BenchmarkHit(b *testing.B) {
	for _, rows := range []int{1, 100, 10_000} {
		name, d := fmt.Sprint("rows=", rows), newBenchDriver[string](rows)
		benchBesideFloor(b, name+"/plain", d, benchRepeat(context.Background()))
		benchBesideFloor(b, name+"/bytes", newBenchDriver[[]byte](rows), benchRepeat(context.Background()))
		benchBesideFloor(b, name+"/cancellable", d, benchRepeat(b.Context()))
		benchBesideFloor(b, name+"/prepared", d, func(b *testing.B, db *sql.DB) {
			stmt, err := db.Prepare(benchQuery)
			benchCheck(b, err)
			defer stmt.Close()
			for b.Loop() {
				benchCheck(b, benchScan(stmt.Query(0)))
			}
		})
		benchBesideFloor(b, name+"/parallel", d, func(b *testing.B, db *sql.DB) {
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					if err := benchScan(db.Query(benchQuery, 0)); err != nil {
						b.Error(err)
					}
				}
			})
		})
	}
}

func BenchmarkMiss(b *testing.B) {
	for _, rows := range []int{1, 100, 10_000} {
		key := 0
		benchBesideFloor(b, fmt.Sprint("rows=", rows), newBenchDriver[string](rows), func(b *testing.B, db *sql.DB) {
			for b.Loop() {
				key++
				benchCheck(b, benchScan(db.Query(benchQuery, key)))
			}
		})
	}
}

func BenchmarkWrite(b *testing.B) {
	benchBesideFloor(b, "insert", &benchDriver{}, func(b *testing.B, db *sql.DB) {
		for b.Loop() {
			_, err := db.Exec("insert into item (id) values ($1)", 1)
			benchCheck(b, err)
		}
	})
}

// BenchmarkExactHit has two baselines: the query itself, and the cheapest round trip.
func BenchmarkExactHit(b *testing.B) {
	for i, create := range []func(testing.TB) testdb.Target{testdb.Postgres, testdb.PGX, testdb.SQLite} {
		b.Run([]string{"pq", "pgx", "sqlite"}[i], func(b *testing.B) {
			target := create(b)
			testdb.Exec(b, target.Open(b),
				"create table item (id int primary key, qty int, name text, note text, price float, made timestamp)",
				"insert into item values (1, 7, 'name', 'note', 1.5, '2024-01-01 00:00:00')")
			cached, err := sql.Open("freshsql", target.With(""))
			benchCheck(b, err)
			benchOn(b, "select1", target.Open(b), func(b *testing.B, db *sql.DB) {
				for b.Loop() {
					benchCheck(b, db.QueryRow("select 1").Scan(new(int)))
				}
			})
			benchOn(b, "bare", target.Open(b), benchRepeat(context.Background()))
			benchOn(b, "cached", cached, benchRepeat(context.Background()))
		})
	}
}
