package dialecttest

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"testing"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/dialect/known"
	"github.com/freshsql/freshsql/internal/testdb"
)

// A Client has a cache's signals and connection, and a pool that stands for other programs.
type Client struct {
	testing.TB
	dialect.Signals
	Target testdb.Target
	Ctx    context.Context
	Conn   dialect.Conn
	Pool   *sql.DB
	// log is the last reading of the triggers' log.
	log dialect.TriggerLog
}

// NewClient connects to the target.
func NewClient(t testing.TB, target testdb.Target) *Client {
	d, _ := known.Named(target.Engine)
	s := &Client{TB: t, Signals: d.Signals(), Target: target, Ctx: t.Context(), Pool: target.Open(t)}
	conn, err := s.Pool.Driver().Open(target.DSN)
	s.OK(err)
	t.Cleanup(func() { _ = conn.Close() })
	s.Conn = dialect.NewConn(conn)
	return s
}

// EachClient is testdb.Each with a Client.
func EachClient(t *testing.T, body func(s *Client), only ...string) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) { body(NewClient(t, target)) }, only...)
}

// OK ends the test on an error.
func (s *Client) OK(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// Fails requires an error that contains want.
func (s *Client) Fails(err error, want string) {
	s.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		s.Fatalf("got error %v, want one with %q", err, want)
	}
}

// Exec runs statements that must succeed.
func (s *Client) Exec(statements ...string) {
	s.Helper()
	testdb.Exec(s, s.Pool, statements...)
}

// Session runs statements on a connection that stays open.
func (s *Client) Session(statements ...string) *sql.Conn {
	s.Helper()
	conn, err := s.Target.Open(s).Conn(s.Ctx)
	s.OK(err)
	s.Cleanup(func() { _ = conn.Close() })
	testdb.Exec(s, conn, statements...)
	return conn
}

// Count returns the number of rows in a FROM clause.
func (s *Client) Count(from string) (n int) {
	s.Helper()
	s.OK(s.Pool.QueryRow("select count(*) from " + from).Scan(&n))
	return n
}

// MustApply applies what a Plan method returned.
func (s *Client) MustApply(ch dialect.Change, err error) {
	s.Helper()
	s.OK(err)
	s.OK(s.Apply(s.Ctx, s.Conn, ch))
}

// Pick chooses by engine.
func (s *Client) Pick(postgres, mysql, sqlite string) string {
	return map[string]string{"postgres": postgres, "mysql": mysql, "sqlite": sqlite}[s.Target.Engine]
}

// BareNames returns names without a schema.
func BareNames(tables ...string) (names []catalog.Name) {
	for _, table := range tables {
		names = append(names, catalog.Name{Name: table})
	}
	return names
}

// A History fails the test when a value comes back.
type History map[string]bool

// Fresh requires a value that is neither empty nor seen before.
func (h History) Fresh(t testing.TB, after, value string) {
	t.Helper()
	if value == "" || h[value] {
		t.Fatalf("after %s the value is %q, want a new one", after, value)
	}
	h[value] = true
}

// Install installs triggers, and returns what was skipped.
func (s *Client) Install(tables ...string) []string {
	s.Helper()
	skipped, err := s.InstallTriggers(s.Ctx, s.Conn, BareNames(tables...))
	s.OK(err)
	return skipped
}

// Token is "" if the table is not covered.
func (s *Client) Token(table string) string {
	s.Helper()
	log, err := s.ReadTriggersAfter(s.Ctx, s.Conn, s.log)
	s.OK(err)
	if s.log = log; log.NamesRows {
		return s.rowToken(table)
	}
	for name, token := range log.Tokens {
		if name.Name == table {
			return token
		}
	}
	return ""
}

// rowToken condenses all that a RowLog says of a table.
func (s *Client) rowToken(table string) string {
	s.Helper()
	tables, err := s.RowLog().LoggedTables(s.Ctx, s.Conn)
	s.OK(err)
	first, err := s.RowLog().Reader(dialect.LogQuestion{})(s.Ctx, s.Conn, dialect.LogCheck{})
	s.OK(err)
	all, err := s.RowLog().Reader(dialect.LogQuestion{Since: dialect.LogCursor{Log: first.Cursor.Log, Next: 1}})(s.Ctx, s.Conn, dialect.LogCheck{})
	s.OK(err)
	var facts []string
	for name, logged := range tables {
		if name.Name != table {
			continue
		}
		for _, source := range logged.Sources {
			facts = append(facts, source.ID+" "+source.Stamp)
			for _, write := range all.Writes {
				if write.Source == source.ID {
					facts = append(facts, fmt.Sprint(write.Source, write.Transaction, write.Newest))
				}
			}
		}
		return dialect.Digest(facts)
	}
	return ""
}

// Moves checks that each statement gives the table a token that it never had.
func (s *Client) Moves(table string, statements ...string) {
	s.Helper()
	seen := History{}
	seen.Fresh(s, "installing", s.Token(table))
	for _, statement := range statements {
		s.Exec(statement)
		seen.Fresh(s, statement, s.Token(table))
	}
}

// Uncovered checks that the tables have no token.
func (s *Client) Uncovered(tables ...string) {
	s.Helper()
	for _, table := range tables {
		if s.Token(table) != "" {
			s.Errorf("%s is covered", table)
		}
	}
}

// LogTable is a FROM clause for what the triggers have logged.
func (s *Client) LogTable() string {
	return s.Pick("freshsql_triggers.freshsql_changes", "freshsql_writes where writes > 0", "freshsql_log")
}

// EachWithTriggers is EachClient with the tables t and u, which have triggers.
func EachWithTriggers(t *testing.T, body func(s *Client), only ...string) {
	EachClient(t, func(s *Client) {
		s.Exec("create table t (id int primary key, v int)", "create table u (id int primary key, v int)",
			"insert into t values (1, 0), (2, 0), (3, 0)", "insert into u values (1, 0), (2, 0), (3, 0)")
		if skipped := s.Install("t", "u"); skipped != nil {
			s.Fatal(skipped)
		}
		body(s)
	}, only...)
}
