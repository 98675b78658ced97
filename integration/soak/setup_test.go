package soak

import (
	"cmp"
	"database/sql"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/freshsql/freshsql"
	"github.com/freshsql/freshsql/internal/dsn"
	"github.com/freshsql/freshsql/internal/testdb"
)

func TestMain(m *testing.M) {
	// A quick, seeded slice, unless the environment or a flag asks for more.
	for name, value := range map[string]string{
		"rapid.seed":       cmp.Or(os.Getenv("RAPID_SEED"), "1"),
		"rapid.checks":     cmp.Or(os.Getenv("RAPID_CHECKS"), "1"),
		"rapid.steps":      cmp.Or(os.Getenv("RAPID_STEPS"), "20"),
		"rapid.nofailfile": "true",
	} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	_ = mysql.SetLogger(&mysql.NopLogger{}) // it would print each cut; only nil is refused
	testdb.Main(m)
}

// totals are the figures of the soak's last line.
var totals struct{ operations, reads, hits, faults, violations atomic.Int64 }

// A setup is one driver under one watch.
type setup struct {
	driver, watch string
	staleness     time.Duration
}

var databases = map[string]func(testing.TB) testdb.Target{
	"pq": testdb.Postgres, "pgx": testdb.PGX, "mysql": testdb.MySQL, "sqlite": testdb.SQLite,
}

// setups returns every pair of driver and watch that can be opened.
func setups(staleness time.Duration) (all []setup) {
	for _, driver := range []string{"pq", "pgx", "mysql", "sqlite"} {
		for _, watch := range []string{"database", "self", "etl", "events", "triggers"} {
			if staleness == 0 || watch != "self" {
				all = append(all, setup{driver, watch, staleness})
			}
		}
	}
	return all
}

func (s setup) String() string {
	if s.staleness > 0 {
		return fmt.Sprintf("%s,%s,%v", s.driver, s.watch, s.staleness)
	}
	return s.driver + "," + s.watch
}

// open returns a cached pool. Its driver obeys the tripwires in contexts while wired is set.
func (s setup) open(target testdb.Target, config freshsql.Config, wired *atomic.Bool) (*sql.DB, *freshsql.Cache, error) {
	wrapped, _, err := dsn.Open(target.Driver, target.DSN)
	if err != nil {
		return nil, nil, err
	}
	config.Watch, config.MaxStaleness, config.Logger = []string{s.watch}, s.staleness, slog.New(slog.DiscardHandler)
	config.TrustDriver = true // a tripwire sets no role or tenant
	connector, err := freshsql.NewConnector(wiredConnector{wrapped, wired}, config)
	if err != nil {
		return nil, nil, err
	}
	db := sql.OpenDB(connector)
	cache, err := freshsql.From(db)
	return db, cache, err
}

// signalTable returns the table that the watch reads, if it has one.
func (s setup) signalTable() string {
	if s.watch == "triggers" && strings.HasPrefix(s.driver, "p") {
		return "freshsql_triggers.freshsql_changes"
	}
	if s.watch == "triggers" && s.driver == "mysql" {
		return "freshsql_writes"
	}
	return map[string]string{"etl": "etl_timestamp", "events": "uet", "triggers": "freshsql_log"}[s.watch]
}

// createSignal returns the statements that make the table of a load job's signals.
func (s setup) createSignal() []string {
	switch s.watch {
	case "etl":
		return []string{"create table etl_timestamp (etl_timestamp bigint)", fmt.Sprintf("insert into etl_timestamp values (%d)", ids.Add(1))}
	case "events":
		return []string{`create table uet (update_type int, update_ts timestamp null, database_name varchar(40),
			catalog_name varchar(40), schema_name varchar(40), table_name varchar(40), other_reserved varchar(80))`}
	}
	return nil
}

// ids numbers writes and signals.
var ids atomic.Int64

// signal returns the statements with which a load job reports a write to a table.
func (s setup) signal(table string) []string {
	switch id := ids.Add(1); s.watch {
	case "etl":
		return []string{fmt.Sprintf("update etl_timestamp set etl_timestamp = %d", id)}
	case "events":
		at := time.Unix(1e9+id, 0).UTC().Format(time.DateTime)
		return []string{fmt.Sprintf("insert into uet (update_type, update_ts, table_name) values (1, '%s', '%s')", at, table)}
	}
	return nil
}

// createTrigger returns the statements that run body after each row of an event,
// such as "update on t".
func createTrigger(engine, name, event, body string) []string {
	create := fmt.Sprintf("create trigger %s after %s for each row ", name, event)
	if engine != "postgres" {
		return []string{create + "begin " + body + "; end"}
	}
	return []string{
		fmt.Sprintf("create or replace function %s() returns trigger language plpgsql as $$ begin %s; return null; end $$", name, body),
		create + "execute function " + name + "()",
	}
}

var must = testdb.Check
