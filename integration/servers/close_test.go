package servers

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"github.com/freshsql/freshsql"
	"github.com/freshsql/freshsql/internal/rig"
	"github.com/freshsql/freshsql/internal/testdb"
)

// A census counts the connections that have not been closed.
type census struct {
	driver.Connector
	open      atomic.Int32
	onConnect func()
}

// A fullConn has the optional interfaces that all the real drivers have.
type fullConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
	driver.Pinger
}

type countedConn struct {
	fullConn
	census *census
}

func (c *census) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	if c.open.Add(1); c.onConnect != nil {
		c.onConnect()
	}
	return countedConn{conn.(fullConn), c}, nil
}

func (c countedConn) Close() error {
	c.census.open.Add(-1)
	return c.fullConn.Close()
}

func (c *census) wrap(wrapped driver.Connector, _ *freshsql.Config) driver.Connector {
	c.Connector = wrapped
	return c
}

func TestCloseLeavesNothingRunning(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		r := rig.New(t, target, "cache_watch=self")
		r.Out.SetMaxIdleConns(0)
		var count census
		params := map[string]string{"mysql": "cache_watch=self"}[target.Engine]
		before := goleak.IgnoreCurrent()
		r = rig.Open(t, target, params, count.wrap)
		r.Warm(sumT)
		pinned := r.Pin(r.App)
		replayed, err := r.App.Query(sumT)
		r.Check(err)
		streamed, err := r.App.Query(sumU)
		r.Check(err)
		r.Check(r.App.Close())

		for query, rows := range map[string]*sql.Rows{sumT: replayed, sumU: streamed} {
			// database/sql has closed the connection under them, which some drivers report.
			got, err := testdb.Render(rows, nil)
			if want, _ := r.Read(r.Out, query); err == nil && got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		}
		r.Check(pinned.Close())
		r.Check(r.Out.Close())
		if s := r.Cache.Stats(); count.open.Load() != 0 || s.Bytes != 0 {
			t.Errorf("%d connections and %d bytes are left", count.open.Load(), s.Bytes)
		}
		goleak.VerifyNone(t, before)
	})
}

func TestCloseDuringFirstConnect(t *testing.T) {
	var count census
	r := rig.Open(t, rig.New(t, testdb.SQLite(t), "").Target, "", count.wrap)
	count.onConnect = func() { r.Check(r.App.Close()) }
	_, _ = testdb.Render(r.App.Query(sumT)) // it may fail or not
	if n := count.open.Load(); n != 0 {
		t.Errorf("%d connections are left", n)
	}
}
