// Package windows tests reads that use today's date, the clock, or a time range that moves.
package windows

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/freshsql/freshsql"
	"github.com/freshsql/freshsql/internal/rig"
	"github.com/freshsql/freshsql/internal/testdb"
	_ "github.com/freshsql/freshsql/redis"
)

func TestMain(m *testing.M) { rig.Main(m) }

// visits returns the statements that make a table with rows at 10:05, 12:00 and 16:10.
func visits(target testdb.Target) []string {
	kind := map[string]string{"postgres": "timestamptz", "mysql": "datetime(3)", "sqlite": "datetime"}[target.Engine]
	return []string{
		"create table visit (at " + kind + ", epoch bigint, n int)", "create index by_time on visit (at)", "create index by_epoch on visit (epoch)",
		`insert into visit values ('2026-03-01 10:05:00', 1772359500, 1), ('2026-03-01 12:00:00', 1772366400, 2),
			('2026-03-01 16:10:00', 1772381400, 4)`,
	}
}

var tenOClock = time.Date(2026, 3, 1, 10, 0, 0, 0, time.UTC)

// spell fills in six hours from a time: {from} and {to} as texts, {since} and {until} as Unix time.
func spell(query string, from time.Time) string {
	to := from.Add(6 * time.Hour)
	return strings.NewReplacer("{from}", from.Format(time.DateTime), "{to}", to.Format(time.DateTime),
		"{since}", fmt.Sprint(from.Unix()), "{until}", fmt.Sprint(to.Unix())).Replace(query)
}

// after is spell for so many seconds past ten.
func after(query string, seconds int) string {
	return spell(query, tenOClock.Add(time.Duration(seconds)*time.Second))
}

const sumBetween = "select sum(n) from visit where at between '{from}' and '{to}'"

// startSliding makes the calls that it takes for a window to be seen to move.
func startSliding(r *rig.Rig, query string) {
	r.T.Helper()
	for seconds := range 3 {
		r.Fresh(after(query, 1+seconds))
	}
}

// A setClock is a MySQL connection whose server's clock the test sets, unseen by the cache.
type setClock struct {
	*rig.Rig
	driver.Connector
	first sync.Once
	conn  driver.Conn
	bare  *sql.Conn
	now   time.Time
}

func newSetClock(t *testing.T, now string, statements ...string) *setClock {
	target, c := testdb.MySQL(t), &setClock{}
	rig.Seed(t, target, statements...)
	c.Rig = rig.Open(t, target, "cache_watch=self&time_zone=%27%2B00%3A00%27", func(wrapped driver.Connector, _ *freshsql.Config) driver.Connector {
		c.Connector = wrapped
		return c
	})
	c.App.SetMaxOpenConns(1)
	c.bare = c.Pin(c.Out)
	c.Exec(c.bare, "set time_zone = '+00:00'")
	c.Warm("select sum(v) from t")
	var err error
	c.now, err = time.Parse(time.DateTime, now)
	c.Check(err)
	c.pass(0)
	return c
}

func (c *setClock) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	c.first.Do(func() { c.conn = conn })
	return conn, err
}

// pass moves the server's clock and the cache's.
func (c *setClock) pass(d time.Duration) {
	c.now = c.now.Add(d)
	set := fmt.Sprintf("set timestamp = %.3f", float64(c.now.UnixMilli())/1000)
	_, err := c.conn.(driver.ExecerContext).ExecContext(c.T.Context(), set, nil)
	c.Check(err)
	c.Exec(c.bare, set)
	rig.Skip(max(d, 0))
}

// requireHits runs a query after each pause, and requires right rows. Those after a pause with a + must be hits.
func (c *setClock) requireHits(query string, pauses ...string) {
	c.T.Helper()
	for _, pause := range pauses {
		d, err := time.ParseDuration(pause)
		c.Check(err)
		if c.pass(d); !c.Agree(c.App, c.bare, query) && pause[0] == '+' {
			c.T.Errorf("no hit at %v: %s", c.now, query)
		}
	}
}

// stacks shows what every goroutine is doing.
func stacks() string {
	buffer := make([]byte, 1<<20)
	return string(buffer[:runtime.Stack(buffer, true)])
}

// watchOf returns the setting for a watch that needs nothing of the server.
func watchOf(target testdb.Target) string {
	if target.Engine == "mysql" {
		return "cache_watch=self"
	}
	return ""
}
