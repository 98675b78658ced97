package dialect_test

import (
	"context"
	"database/sql"
	"strings"
	"testing"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/testdb"
	"github.com/freshsql/freshsql/parser"
)

// A station is a cache's view of one database, beside a pool for everyone else.
type station struct {
	testing.TB
	dialect.Signals
	target testdb.Target
	ctx    context.Context
	c      dialect.Conn
	out    *sql.DB
}

func newStation(t testing.TB, target testdb.Target) *station {
	d := map[string]parser.Dialect{"postgres": parser.Postgres, "mysql": parser.MySQL, "sqlite": parser.SQLite}[target.Engine]
	s := &station{TB: t, Signals: dialect.SignalsFor(d), target: target, ctx: t.Context(), out: target.Open(t)}
	conn, err := s.out.Driver().Open(target.DSN)
	s.ok(err)
	t.Cleanup(func() { _ = conn.Close() })
	s.c = dialect.NewConn(conn)
	return s
}

func eachStation(t *testing.T, body func(s *station), only ...string) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) { body(newStation(t, target)) }, only...)
}

func (s *station) ok(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *station) fails(err error, want string) {
	s.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		s.Fatalf("got error %v, want one with %q", err, want)
	}
}

func (s *station) exec(statements ...string) {
	s.Helper()
	testdb.Exec(s, s.out, statements...)
}

// session runs statements on a connection that stays open.
func (s *station) session(statements ...string) *sql.Conn {
	s.Helper()
	conn, err := s.target.Open(s).Conn(s.ctx)
	s.ok(err)
	s.Cleanup(func() { _ = conn.Close() })
	testdb.Exec(s, conn, statements...)
	return conn
}

func (s *station) count(from string) (n int) {
	s.Helper()
	s.ok(s.out.QueryRow("select count(*) from " + from).Scan(&n))
	return n
}

func (s *station) apply(ch dialect.Change, err error) {
	s.Helper()
	s.ok(err)
	s.ok(s.Apply(s.ctx, s.c, ch))
}

// pick chooses by engine.
func (s *station) pick(postgres, mysql, sqlite string) string {
	return map[string]string{"postgres": postgres, "mysql": mysql, "sqlite": sqlite}[s.target.Engine]
}

func bareNames(tables ...string) (names []catalog.Name) {
	for _, table := range tables {
		names = append(names, catalog.Name{Name: table})
	}
	return names
}

// A history fails the test when a value comes back.
type history map[string]bool

func (h history) fresh(t testing.TB, after, value string) {
	t.Helper()
	if value == "" || h[value] {
		t.Fatalf("after %s the value is %q, want a new one", after, value)
	}
	h[value] = true
}

func TestReadETL(t *testing.T) {
	eachStation(t, func(s *station) {
		read := func() string {
			stamp, err := s.ReadETL(s.ctx, s.c, "select a, b from loads; ")
			s.ok(err)
			return stamp
		}
		s.exec("create table loads (a int, b varchar(9))")
		if s.target.Engine == "mysql" {
			s.ok(s.c.Exec(s.ctx, "set sql_select_limit = 1"))
		}
		for range 2 {
			if stamp := read(); stamp != "" {
				s.Fatalf("stamp of no values = %q", stamp)
			}
			s.exec("insert into loads values (null, null)")
		}
		seen := history{}
		for _, write := range []string{"insert into loads values (1, '1')", "update loads set b = '2' where a = 1",
			"update loads set a = 12, b = '' where a = 1", "insert into loads values (13, 'x')"} {
			s.exec(write)
			seen.fresh(s, write, read())
		}
		if !seen[read()] {
			s.Error("the stamp moved without a write")
		}
	})
}

func TestStamp(t *testing.T) {
	eachStation(t, func(s *station) {
		s.apply(s.PlanETL(s.ctx, s.c, "etl_timestamp"))
		seen := history{}
		for range 5 {
			s.ok(s.Stamp(s.ctx, s.c, "etl_timestamp"))
			stamp, err := s.ReadETL(s.ctx, s.c, "select etl_timestamp from etl_timestamp")
			s.ok(err)
			seen.fresh(s, "a stamp", stamp)
		}
		if n := s.count("etl_timestamp"); n != 1 {
			s.Errorf("%d rows, want 1", n)
		}
	})
}

func TestStampRefusesToBeSwallowed(t *testing.T) {
	eachStation(t, func(s *station) {
		s.exec("create table days (etl_timestamp date)", "insert into days values (current_date)")
		s.fails(s.Stamp(s.ctx, s.c, "days"), "too coarse")
	}, "pq")
}

func TestSignalsGiveUpBehindALock(t *testing.T) {
	eachStation(t, func(s *station) {
		if s.target.Engine == "sqlite" {
			s.ok(s.out.Close())
			s.ok(s.c.Exec(s.ctx, "pragma journal_mode = delete"))
			s.target.DSN = strings.Replace(s.target.DSN, "(wal)", "(delete)", 1)
			s.out = s.target.Open(s)
		}
		s.apply(s.PlanEvents(s.ctx, s.c, "uet"))
		s.install("uet")
		settings := s.pick("select current_setting('lock_timeout') || current_setting('transaction_isolation')",
			"select concat(@@lock_wait_timeout, @@sql_select_limit, @@in_transaction)", "pragma busy_timeout")
		before, err := s.c.Value(s.ctx, settings)
		s.ok(err)
		read := func() []error {
			_, etl := s.ReadETL(s.ctx, s.c, "select max(UpdateTime) from uet")
			_, events := s.ReadEvents(s.ctx, s.c, "uet")
			_, triggers := s.ReadTriggers(s.ctx, s.c)
			return []error{etl, events, triggers}
		}
		holder := s.session(s.pick("begin; lock table uet, freshsql_triggers.freshsql_log", "lock tables uet write, freshsql_log write", "begin exclusive"))
		for _, err := range read() {
			s.fails(err, s.pick("lock timeout", "Lock wait timeout", "locked"))
		}
		testdb.Exec(s, holder, s.pick("rollback", "unlock tables", "rollback"))
		for _, err := range read() {
			s.ok(err)
		}
		if after, err := s.c.Value(s.ctx, settings); after != before {
			s.Errorf("the session went from %q to %q (%v)", before, after, err)
		}
	})
}

func TestResolveTypedNames(t *testing.T) {
	eachStation(t, func(s *station) {
		schema := s.pick("public", s.target.Database, "main")
		s.exec("create table sales (n int)", s.pick(`create table "Odd 'x" (n int)`, "create table `Odd 'x` (n int)", `create table "Odd 'x" (n int)`))
		for typed, want := range map[string]string{" SALES ": "sales", schema + `."sales"`: "sales", "`Odd 'x`": "Odd 'x", "odd 'X": "Odd 'x"} {
			if name, err := s.Resolve(s.ctx, s.c, typed); name != (catalog.Name{Schema: schema, Name: want}) {
				s.Errorf("Resolve(%q) = %v, %v", typed, name, err)
			}
		}
		for _, typed := range []string{"sale_", "elsewhere.sales"} {
			_, err := s.Resolve(s.ctx, s.c, typed)
			s.fails(err, "does not exist")
		}
	})
}

func TestPostgresSignalsWaitOnlyAMoment(t *testing.T) {
	server := testdb.StartPostgres(t)
	for _, name := range []string{"pq", "pgx"} {
		s := newStation(t, server.NewDatabase(t, name))
		s.apply(s.PlanEvents(s.ctx, s.c, "uet"))
		s.install("uet")
		timeout, err := s.ReadETL(s.ctx, s.c, "select current_setting('lock_timeout')")
		s.ok(err)
		wantSame(t, "the question's lock timeout", timeout, "3ms")

		// A wait within the installed function would have that function's timeout.
		s.session("begin; lock table freshsql_triggers.freshsql_log")
		_, err = s.ReadTriggers(s.ctx, s.c)
		s.fails(err, "lock timeout")
	}
	if log := server.Log(); strings.Contains(log, "PL/pgSQL function") {
		t.Errorf("the question waited within the function:\n%s", log)
	}
}
