package rig

import (
	"context"
	"database/sql/driver"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/ngrok/sqlmw"

	"github.com/freshsql/freshsql"
	"github.com/freshsql/freshsql/internal/testdb"
)

// A Stage sits between the cache and a real driver, so that a test can count
// statements, hold them or make them fail. A sql.Tx ends with the text "COMMIT".
type Stage struct {
	wrapped driver.Connector

	mu   sync.Mutex
	sent []string
	cues []cue
}

// A cue takes the place of the next statement that contains its text.
type cue struct {
	text string
	play func(send func() error) error
}

// NewStaged is New with a stage under the cache.
func NewStaged(t *testing.T, target testdb.Target, params string) (*Rig, *Stage) {
	t.Helper()
	Seed(t, target)
	return OpenStaged(t, target, params)
}

// OpenStaged is Open with a stage under the cache.
func OpenStaged(t *testing.T, target testdb.Target, params string) (*Rig, *Stage) {
	t.Helper()
	s := &Stage{}
	return Open(t, target, params, func(wrapped driver.Connector, _ *freshsql.Config) driver.Connector {
		s.wrapped = wrapped
		return s
	}), s
}

// Driver returns the real driver.
func (s *Stage) Driver() driver.Driver { return s.wrapped.Driver() }

// Connect opens a real connection whose statements cross the stage.
func (s *Stage) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := s.wrapped.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return Intercept(conn, stagehand{stage: s})
}

// On sets a cue. It plays once, and sends the statement by calling send.
func (s *Stage) On(text string, play func(send func() error) error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cues = append(s.cues, cue{text, play})
}

// HoldAfter lets the next statement that contains text run, then closes reached
// and keeps the reply until release is called.
func (s *Stage) HoldAfter(text string) (reached <-chan struct{}, release func()) {
	arrived, released := make(chan struct{}), make(chan struct{})
	s.On(text, func(send func() error) error {
		err := send()
		close(arrived)
		<-released
		return err
	})
	return arrived, sync.OnceFunc(func() { close(released) })
}

// Count returns how many statements that contain text have come through.
func (s *Stage) Count(text string) (n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, sent := range s.sent {
		if strings.Contains(sent, text) {
			n++
		}
	}
	return n
}

func (s *Stage) pass(text string, send func() error) error {
	s.mu.Lock()
	s.sent = append(s.sent, text)
	play := func(send func() error) error { return send() }
	if i := slices.IndexFunc(s.cues, func(c cue) bool { return strings.Contains(text, c.text) }); i >= 0 {
		play = s.cues[i].play
		s.cues = slices.Delete(s.cues, i, i+1)
	}
	s.mu.Unlock()
	return play(send)
}

func through[T any](s *Stage, text string, send func() (T, error)) (result T, err error) {
	err = s.pass(text, func() (err error) {
		result, err = send()
		return err
	})
	return result, err
}

// Intercept puts hooks around an open connection.
func Intercept(conn driver.Conn, hooks sqlmw.Interceptor) (driver.Conn, error) {
	return sqlmw.Driver(opened{conn}, hooks).Open("")
}

// opened is a driver that hands out a connection which is already open.
type opened struct{ conn driver.Conn }

func (o opened) Open(string) (driver.Conn, error) { return o.conn, nil }

// A stagehand takes a connection's statements across the stage.
type stagehand struct {
	sqlmw.NullInterceptor
	stage *Stage
}

func (h stagehand) ConnExecContext(ctx context.Context, c driver.ExecerContext, text string, args []driver.NamedValue) (driver.Result, error) {
	return through(h.stage, text, func() (driver.Result, error) { return c.ExecContext(ctx, text, args) })
}

func (h stagehand) StmtExecContext(ctx context.Context, c driver.StmtExecContext, text string, args []driver.NamedValue) (driver.Result, error) {
	return through(h.stage, text, func() (driver.Result, error) { return c.ExecContext(ctx, args) })
}

func (h stagehand) ConnQueryContext(ctx context.Context, c driver.QueryerContext, text string, args []driver.NamedValue) (context.Context, driver.Rows, error) {
	rows, err := through(h.stage, text, func() (driver.Rows, error) { return c.QueryContext(ctx, text, args) })
	return ctx, rows, err
}

func (h stagehand) StmtQueryContext(ctx context.Context, c driver.StmtQueryContext, text string, args []driver.NamedValue) (context.Context, driver.Rows, error) {
	rows, err := through(h.stage, text, func() (driver.Rows, error) { return c.QueryContext(ctx, args) })
	return ctx, rows, err
}

func (h stagehand) TxCommit(_ context.Context, tx driver.Tx) error {
	return h.stage.pass("COMMIT", tx.Commit)
}
