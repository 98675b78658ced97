package dialect_test

import (
	"context"
	"database/sql/driver"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/testdb"
)

// A tripCounter relays one connection, and counts the times that the client
// speaks after the server has.
type tripCounter struct {
	trips    atomic.Int64
	answered atomic.Bool
}

type notingWriter struct {
	io.Writer
	note func()
}

func (w notingWriter) Write(p []byte) (int, error) {
	w.note()
	return w.Writer.Write(p)
}

func countTrips(t *testing.T, target testdb.Target) (testdb.Target, *tripCounter) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	counter := &tripCounter{}
	go func() {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		defer func() { _ = client.Close() }()
		server, err := net.Dial("tcp", target.Server.Addr)
		if err != nil {
			return
		}
		defer func() { _ = server.Close() }()
		go func() { _, _ = io.Copy(notingWriter{client, func() { counter.answered.Store(true) }}, server) }()
		_, _ = io.Copy(notingWriter{server, func() {
			if counter.answered.Swap(false) {
				counter.trips.Add(1)
			}
		}}, client)
	}()
	relayed := target
	relayed.DSN = strings.Replace(target.DSN, target.Server.Addr, listener.Addr().String(), 1)
	return relayed, counter
}

func (c *tripCounter) atMost(t *testing.T, most int64, what string, do func()) {
	t.Helper()
	before := c.trips.Load()
	do()
	if n := c.trips.Load() - before; n == 0 || n > most {
		t.Errorf("%s took %d round trips, want at most %d", what, n, most)
	}
}

func TestPostgresCatalogRoundTrips(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		var prepare int64 // for each query that is new to the connection
		if target.Name == "pgx" {
			prepare = 1
		}
		relayed, counter := countTrips(t, target)
		in := inspect(t, relayed, postgresSample)
		counter.atMost(t, 1+prepare, "the fingerprint", func() { in.fingerprint() })
		counter.atMost(t, 4+2*prepare, "a catalog with BEGIN ATOMIC", func() { in.load() })
		in.exec("drop function standard")
		counter.atMost(t, 3, "the catalog", func() { in.load() })
	}, "postgres")
}

func TestMariaDBCatalogRoundTrips(t *testing.T) {
	relayed, counter := countTrips(t, testdb.MySQL(t))
	in := inspect(t, relayed, mysqlSample...)
	if !onMariaDB(in) {
		t.Skip("needs MariaDB")
	}
	for i := range 10 {
		in.exec(fmt.Sprintf("create procedure p%d() select 'it''s %[1]d'", i),
			fmt.Sprintf("create trigger g%d before insert on child for each row set @a = 'b'", i))
	}
	in.await(oldEnough)
	var s loadedSchema
	counter.atMost(t, 8, "the catalog", func() { s = in.load() })
	wantSame(t, "a body", s.overloads("p7")[0].Body, "select 'it''s 7'")
	counter.atMost(t, 10, "the fingerprint after DDL", func() { in.fingerprint() })
	counter.atMost(t, 3, "the fingerprint", func() { in.fingerprint() })
}

// A blocklessConn refuses compound statements, as MySQL does.
type blocklessConn struct{ driver.Conn }

func (c blocklessConn) QueryContext(ctx context.Context, text string, args []driver.NamedValue) (driver.Rows, error) {
	return c.Conn.(driver.QueryerContext).QueryContext(ctx, strings.Replace(text, "begin not atomic", "no such statement", 1), args)
}

func TestMySQLDefinitionsOneByOne(t *testing.T) {
	in := inspect(t, testdb.MySQL(t), mysqlSample...)
	def, err := readSchema(in, func(ctx context.Context, c dialect.Conn) (catalog.Definition, error) {
		return in.dialect().Definition(ctx, dialect.Conn{Real: blocklessConn{c.Real}})
	})
	wantSame(t, "the error", err, nil)
	wantSame(t, "the definition", def, in.load().Definition)
}
