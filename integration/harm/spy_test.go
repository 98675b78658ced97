package harm

import (
	"context"
	"database/sql/driver"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/freshsql/freshsql"
	"github.com/freshsql/freshsql/internal/testdb"
)

// A spy wraps a real driver, to list its statements and hold them up.
type spy struct {
	driver.Connector
	// These run on the real connection, if they are set.
	onConnect, onReset, onStatement func(context.Context, execer) error

	opened, open atomic.Int64
	gate         atomic.Pointer[gate]

	mu  sync.Mutex
	log []statement
}

type execer = driver.ExecerContext

// A statement was sent on the connection with that number. The first is 1.
type statement struct {
	conn int64
	text string
}

// spyOn returns a cached pool that trusts its spy.
func spyOn(t *testing.T, target testdb.Target, config freshsql.Config) (*app, *spy) {
	t.Helper()
	s := &spy{Connector: connectorOf(t, target)}
	config.TrustDriver = true
	return wrap(t, s, config), s
}

// take returns the statements since the last call.
func (s *spy) take() (log []statement) {
	s.mu.Lock()
	defer s.mu.Unlock()
	log, s.log = s.log, nil
	return log
}

// count returns how many statements since the last take match.
func (s *spy) count(match func(statement) bool) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(s.log), func(st statement) bool { return !match(st) }))
}

func is(text string) func(statement) bool {
	return func(st statement) bool { return st.text == text }
}

// readsCatalog matches the questions that list tables, or sum them up.
func readsCatalog(st statement) bool {
	text := strings.ToLower(st.text)
	return strings.Contains(text, "pg_rewrite") || strings.Contains(text, "information_schema.tables") ||
		strings.Contains(text, "sql") && (strings.Contains(text, "sqlite_master") || strings.Contains(text, "sqlite_schema")) && !strings.Contains(text, "temp")
}

// A gate holds back the answers to queries, as a silent network does.
type gate struct {
	match    func(statement) bool
	most     int64
	arrived  atomic.Int64
	released chan struct{}
	release  func()
}

// hold keeps the first queries that match from returning, until release or the test's end.
func (s *spy) hold(t *testing.T, most int64, match func(statement) bool) *gate {
	g := &gate{match: match, most: most, released: make(chan struct{})}
	g.release = sync.OnceFunc(func() { close(g.released) })
	t.Cleanup(g.release)
	s.gate.Store(g)
	return g
}

func (g *gate) await(t *testing.T, queries int64) {
	t.Helper()
	eventually(t, "the queries are sent", func() bool { return g.arrived.Load() >= queries })
}

func (g *gate) pass(ctx context.Context, st statement) error {
	if g == nil || !g.match(st) {
		return nil
	}
	if g.arrived.Add(1) > g.most {
		return nil
	}
	select {
	case <-g.released:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *spy) Connect(ctx context.Context) (driver.Conn, error) {
	if _, staged := ctx.(nearDeadline); staged {
		ctx = context.WithoutCancel(ctx) // a dial would heed its deadline
	}
	conn, err := s.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	s.open.Add(1)
	c := &spyConn{realConn: conn.(realConn), spy: s, number: s.opened.Add(1)}
	return c, c.run(ctx, s.onConnect)
}

// realConn is what the four drivers have in common.
type realConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
	driver.SessionResetter
}

type spyConn struct {
	realConn
	spy    *spy
	number int64
}

func (c *spyConn) run(ctx context.Context, hook func(context.Context, execer) error) error {
	if hook == nil {
		return nil
	}
	return hook(ctx, c.realConn)
}

func (c *spyConn) sending(ctx context.Context, text string) error {
	c.spy.mu.Lock()
	c.spy.log = append(c.spy.log, statement{c.number, text})
	c.spy.mu.Unlock()
	return c.run(ctx, c.spy.onStatement)
}

func (c *spyConn) query(ctx context.Context, text string, send func() (driver.Rows, error)) (driver.Rows, error) {
	if err := c.sending(ctx, text); err != nil {
		return nil, err
	}
	rows, err := send()
	if err != nil {
		return nil, err
	}
	if err := c.spy.gate.Load().pass(ctx, statement{c.number, text}); err != nil {
		_ = rows.Close() // the first error is the cause
		return nil, err
	}
	return rows, nil
}

func (c *spyConn) QueryContext(ctx context.Context, text string, args []driver.NamedValue) (driver.Rows, error) {
	return c.query(ctx, text, func() (driver.Rows, error) { return c.realConn.QueryContext(ctx, text, args) })
}

func (c *spyConn) ExecContext(ctx context.Context, text string, args []driver.NamedValue) (driver.Result, error) {
	if err := c.sending(ctx, text); err != nil {
		return nil, err
	}
	return c.realConn.ExecContext(ctx, text, args)
}

func (c *spyConn) PrepareContext(ctx context.Context, text string) (driver.Stmt, error) {
	stmt, err := c.realConn.PrepareContext(ctx, text)
	if err != nil {
		return nil, err
	}
	return spyStmt{stmt.(realStmt), c, text}, nil
}

func (c *spyConn) ResetSession(ctx context.Context) error {
	if err := c.realConn.ResetSession(ctx); err != nil {
		return err
	}
	return c.run(ctx, c.spy.onReset)
}

func (c *spyConn) Close() error {
	defer c.spy.open.Add(-1)
	return c.realConn.Close()
}

type realStmt interface {
	driver.Stmt
	driver.StmtExecContext
	driver.StmtQueryContext
}

type spyStmt struct {
	realStmt
	conn *spyConn
	text string
}

func (s spyStmt) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	return s.conn.query(ctx, s.text, func() (driver.Rows, error) { return s.realStmt.QueryContext(ctx, args) })
}
