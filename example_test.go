package freshsql_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"modernc.org/sqlite"

	"github.com/freshsql/freshsql"
)

func Example() {
	file, remove := shopFile()
	defer remove()
	db := must(sql.Open("freshsql", file+"?cache_size=16MiB"))
	defer db.Close()
	ctx := context.Background()

	printTotal(ctx, db)
	printTotal(ctx, db)

	must(db.Exec("insert into sale values (5)"))
	printTotal(ctx, db)

	writeElsewhere(file, "insert into sale values (100)")
	printTotal(ctx, db)
	// Output:
	// 30 from the database
	// 30 from the cache
	// 35 from the database
	// 135 from the database
}

func ExampleNewConnector() {
	file, remove := shopFile()
	defer remove()
	// Any driver.Connector will do, such as that of pq.NewConnector.
	db := sql.OpenDB(must(freshsql.NewConnector(sqliteConnector(file), freshsql.Config{Size: 16 << 20, TTL: time.Hour})))
	defer db.Close()

	printTotal(context.Background(), db)
	printTotal(context.Background(), db)
	// Output:
	// 30 from the database
	// 30 from the cache
}

func ExampleBypass() {
	file, remove := shopFile()
	defer remove()
	db := must(sql.Open("freshsql", file))
	defer db.Close()
	ctx := context.Background()

	printTotal(ctx, db)
	printTotal(freshsql.Bypass(ctx), db)
	printTotal(ctx, db)
	// Output:
	// 30 from the database
	// 30 from the database
	// 30 from the cache
}

func ExampleMaxAge() {
	file, remove := shopFile()
	defer remove()
	db := must(sql.Open("freshsql", file))
	defer db.Close()
	ctx := context.Background()
	relaxed := freshsql.MaxAge(ctx, time.Minute)

	printTotal(relaxed, db)
	must(db.Exec("insert into sale values (5)"))
	printTotal(relaxed, db) // a result up to a minute old will do
	printTotal(ctx, db)
	// Output:
	// 30 from the database
	// 30 from the cache
	// 35 from the database
}

func ExampleCache_PurgeTables() {
	file, remove := shopFile()
	defer remove()
	// Under the self watch, a write from elsewhere must be followed by a purge.
	db := must(sql.Open("freshsql", file+"?cache_watch=self"))
	defer db.Close()
	cache := must(freshsql.From(db))
	ctx := context.Background()

	printTotal(ctx, db)
	writeElsewhere(file, "insert into sale values (5)")
	if err := cache.PurgeTables(ctx, "sale"); err != nil {
		fmt.Println(err)
	}
	printTotal(ctx, db)
	// Output:
	// 30 from the database
	// 35 from the database
}

// printTotal runs a report, and says who answered it.
func printTotal(ctx context.Context, db *sql.DB) {
	cache := must(freshsql.From(db))
	hits := cache.Stats().Hits
	var total int
	if err := db.QueryRowContext(ctx, "select sum(amount) from sale").Scan(&total); err != nil {
		log.Fatal(err)
	}
	if cache.Stats().Hits > hits {
		fmt.Println(total, "from the cache")
	} else {
		fmt.Println(total, "from the database")
	}
}

// shopFile makes an SQLite database with two sales.
func shopFile() (file string, remove func()) {
	dir := must(os.MkdirTemp("", "shop"))
	file = filepath.Join(dir, "shop.db")
	writeElsewhere(file, "create table sale (amount int); insert into sale values (10), (20)")
	return file, func() { _ = os.RemoveAll(dir) }
}

// writeElsewhere writes as another program would, past the cache.
func writeElsewhere(file, statement string) {
	db := must(sql.Open("sqlite", file))
	defer db.Close()
	must(db.Exec(statement))
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// A sqliteConnector is a file's name.
type sqliteConnector string

func (c sqliteConnector) Connect(context.Context) (driver.Conn, error) {
	return c.Driver().Open(string(c))
}

func (sqliteConnector) Driver() driver.Driver { return &sqlite.Driver{} }
