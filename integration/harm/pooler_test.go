package harm

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/freshsql/freshsql"
	"github.com/freshsql/freshsql/internal/testdb"
)

// pooled starts PgBouncer with the settings, before a database where other.t holds 2.
func pooled(t *testing.T, settings ...string) testdb.Pooler {
	t.Helper()
	target := testdb.Postgres(t)
	seed(t, target, "create schema other", "create table other.t as select 2 as v")
	pooler := testdb.StartPooler(t, target)
	console := pooler.Server.Target("pq", "pgbouncer").Open(t)
	for _, setting := range settings {
		testdb.Exec(t, console, "set "+setting)
	}
	return pooler
}

// onServers runs a statement on so many different server connections.
func onServers(t *testing.T, client *sql.DB, servers int, statement string) {
	t.Helper()
	var open []*sql.Tx
	for range servers {
		tx, err := client.Begin()
		must(t, err)
		testdb.Exec(t, tx, statement)
		open = append(open, tx)
	}
	for _, tx := range open {
		must(t, tx.Commit())
	}
}

func TestAnotherClientsSettingDoesNotOutliveItsReset(t *testing.T) {
	for _, servers := range []int{1, 3} {
		pooler := pooled(t, fmt.Sprint("default_pool_size = ", servers))
		client := pooler.Target("pq").Open(t)
		for name, connector := range map[string]func(*testing.T) *app{
			"pq":  func(t *testing.T) *app { return open(t, pooler.Target("pq"), freshsql.Config{}) },
			"pgx": func(t *testing.T) *app { return open(t, pooler.Target("pgx"), freshsql.Config{}) },
			"hidden driver": func(t *testing.T) *app {
				return wrap(t, opaqueConnector{connectorOf(t, pooler.Target("pq"))}, freshsql.Config{TrustDriver: true})
			},
		} {
			t.Run(fmt.Sprint(name, " on ", servers), func(t *testing.T) {
				a := connector(t)
				onServers(t, client, servers, "reset search_path")
				a.awaitHit(background, a, "1", "select max(v) from t")
				onServers(t, client, (servers+1)/2, "set search_path = other")
				texts := []string{read, read + " limit 1", read + " limit 2", read + " limit 3"}
				strayed := false
				for _, text := range texts {
					for range 4 {
						v, err := value(background, a, text)
						must(t, err)
						strayed = strayed || v == "2"
					}
				}
				onServers(t, client, servers, "reset search_path")
				if !strayed {
					t.Fatal("no read met the other client's setting")
				}
				for _, text := range texts {
					a.awaitHit(background, a, "1", text)
				}
			})
		}
	}
}

func TestOpenRowsHoldNoServerConnection(t *testing.T) {
	pooler := pooled(t, "default_pool_size = 1")
	a := open(t, pooler.Target("pq"), self())
	for range 3 { // a first run, a fill and a hit
		rows, err := a.Query(read)
		must(t, err)
		start(background, a, "select v from other.t").expect(t, "2")
		for rows.Next() {
			continue
		}
		must(t, rows.Err())
	}
	a.awaitHit(background, a, "1", read)
}

func TestLargeResultsBehindAPoolerAreNotReadAhead(t *testing.T) {
	const series = "select v from t, generate_series(1, $1::int)"
	config := self()
	config.MaxResult = 4 << 10
	a, spy := spyOn(t, pooled(t).Target("pq"), config)
	a.awaitHit(background, a, "1", series, 1)
	a.expect(background, a, "1", series, 20_000) // the first shows that results can be that large
	a.expect(background, a, "1", series, 2)
	spy.take()
	a.expect(background, a, "1", series, 20_000)
	if n := spy.count(is(series)); n != 1 {
		t.Errorf("the query was sent %d times", n)
	}
}

// In statement mode PgBouncer hangs up on a client that begins a transaction.
func TestStatementMode(t *testing.T) {
	t.Parallel()
	check := func(t *testing.T, a *app) {
		conn := a.pin(background)
		for range 5 {
			a.expect(background, conn, "1", read)
			a.expect(brisk, conn, "1", read)
			testdb.Exec(t, conn, "update t set v = 1")
		}
	}
	pooler := pooled(t, "pool_mode = statement")
	for _, name := range []string{"pq", "pgx"} {
		t.Run(name, func(t *testing.T) { check(t, open(t, pooler.Target(name), freshsql.Config{})) })
	}
	t.Run("without room for a spare", func(t *testing.T) {
		check(t, wrap(t, &singleConnector{Connector: connectorOf(t, pooler.Target("pq"))}, freshsql.Config{}))
	})
}

func TestNothingIsPreparedBehindAPooler(t *testing.T) {
	pooler := pooled(t, "default_pool_size = 1")
	for _, name := range []string{"pq", "pgx"} {
		a := open(t, pooler.Target(name), freshsql.Config{})
		a.awaitHit(background, a, "1", read)
		a.expect(background, pooler.Target("pq").Open(t), "0", "select count(*) from pg_prepared_statements")
	}
}

// A PREPARE in SQL makes some proxies pin the connection.
func TestNoPrepareInSQLAndHitsAfterDiscardAll(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		seed(t, target)
		a := open(t, target, freshsql.Config{})
		conn := a.pin(background)
		a.awaitHit(background, conn, "1", read)
		a.expect(background, conn, "0", "select count(*) from pg_prepared_statements where from_sql")
		testdb.Exec(t, conn, "discard all")
		// pgx itself fails on a statement that it prepared before.
		a.awaitHit(background, conn, "1", "select max(v) from t")
	}, "postgres")
}

// A singleConnector refuses all connections but the first, as a full server does.
type singleConnector struct {
	driver.Connector
	used atomic.Bool
}

func (c *singleConnector) Connect(ctx context.Context) (driver.Conn, error) {
	if c.used.Swap(true) {
		return nil, errors.New("too many connections")
	}
	return c.Connector.Connect(ctx)
}
