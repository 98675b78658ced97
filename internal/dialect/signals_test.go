package dialect_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/dialect/internal/dialecttest"
	"github.com/freshsql/freshsql/internal/testdb"
)

func TestReadETL(t *testing.T) {
	dialecttest.EachClient(t, func(s *dialecttest.Client) {
		read := func() string {
			stamp, err := s.ReadETL(s.Ctx, s.Conn, "select a, b from loads; ")
			s.OK(err)
			return stamp
		}
		s.Exec("create table loads (a int, b varchar(9))")
		if s.Target.Engine == "mysql" {
			s.OK(s.Conn.Exec(s.Ctx, "set sql_select_limit = 1"))
		}
		for range 2 {
			if stamp := read(); stamp != "" {
				s.Fatalf("stamp of no values = %q", stamp)
			}
			s.Exec("insert into loads values (null, null)")
		}
		seen := dialecttest.History{}
		for _, write := range []string{"insert into loads values (1, '1')", "update loads set b = '2' where a = 1",
			"update loads set a = 12, b = '' where a = 1", "insert into loads values (13, 'x')"} {
			s.Exec(write)
			seen.Fresh(s, write, read())
		}
		if !seen[read()] {
			s.Error("the stamp moved without a write")
		}
	})
}

func TestStamp(t *testing.T) {
	dialecttest.EachClient(t, func(s *dialecttest.Client) {
		s.MustApply(s.PlanETL(s.Ctx, s.Conn, "etl_timestamp"))
		seen := dialecttest.History{}
		for range 5 {
			s.OK(s.Stamp(s.Ctx, s.Conn, "etl_timestamp"))
			stamp, err := s.ReadETL(s.Ctx, s.Conn, "select etl_timestamp from etl_timestamp")
			s.OK(err)
			seen.Fresh(s, "a stamp", stamp)
		}
		if n := s.Count("etl_timestamp"); n != 1 {
			s.Errorf("%d rows, want 1", n)
		}
	})
}

func TestStampRefusesToBeSwallowed(t *testing.T) {
	t.Parallel()
	dialecttest.EachClient(t, func(s *dialecttest.Client) {
		s.Exec("create table days (etl_timestamp date)", "insert into days values (current_date)")
		s.Fails(s.Stamp(s.Ctx, s.Conn, "days"), "too coarse")
	}, "pq")
}

func TestSignalsGiveUpBehindALock(t *testing.T) {
	dialecttest.EachClient(t, func(s *dialecttest.Client) {
		if s.Target.Engine == "sqlite" {
			s.OK(s.Pool.Close())
			s.OK(s.Conn.Exec(s.Ctx, "pragma journal_mode = delete"))
			s.Target.DSN = strings.Replace(s.Target.DSN, testdb.Pragma("journal_mode", "wal"), testdb.Pragma("journal_mode", "delete"), 1)
			s.Pool = s.Target.Open(s)
		}
		s.MustApply(s.PlanEvents(s.Ctx, s.Conn, "uet"))
		s.Install("uet")
		settings := s.Pick("select current_setting('lock_timeout') || current_setting('transaction_isolation')",
			"select concat(@@lock_wait_timeout, @@sql_select_limit /*M! , @@in_transaction */)", "pragma busy_timeout")
		before, err := s.Conn.Value(s.Ctx, settings)
		s.OK(err)
		read := func() []error {
			_, etl := s.ReadETL(s.Ctx, s.Conn, "select max(UpdateTime) from uet")
			_, events := s.ReadEvents(s.Ctx, s.Conn, "uet")
			log, triggers := s.ReadTriggers(s.Ctx, s.Conn)
			if log.NamesRows {
				first, err := s.RowLog().Reader(dialect.LogQuestion{})(s.Ctx, s.Conn, dialect.LogCheck{})
				_, triggers = s.RowLog().Reader(dialect.LogQuestion{Since: dialect.LogCursor{Log: first.Cursor.Log, Next: 1}})(s.Ctx, s.Conn, dialect.LogCheck{})
				triggers = errors.Join(err, triggers)
			}
			return []error{etl, events, triggers}
		}
		holder := s.Session(s.Pick("begin; lock table uet, freshsql_triggers.freshsql_changes", "lock tables uet write, freshsql_writes write", "begin exclusive"))
		for _, err := range read() {
			s.Fails(err, s.Pick("lock timeout", "Lock wait timeout", "locked"))
		}
		testdb.Exec(s, holder, s.Pick("rollback", "unlock tables", "rollback"))
		for _, err := range read() {
			s.OK(err)
		}
		if after, err := s.Conn.Value(s.Ctx, settings); after != before {
			s.Errorf("the session went from %q to %q (%v)", before, after, err)
		}
	})
}

func TestResolveTypedNames(t *testing.T) {
	dialecttest.EachClient(t, func(s *dialecttest.Client) {
		schema := s.Pick("public", s.Target.Database, "main")
		s.Exec("create table sales (n int)", s.Pick(`create table "Odd 'x" (n int)`, "create table `Odd 'x` (n int)", `create table "Odd 'x" (n int)`))
		for typed, want := range map[string]string{" SALES ": "sales", schema + `."sales"`: "sales", "`Odd 'x`": "Odd 'x", "odd 'X": "Odd 'x"} {
			if name, err := s.Resolve(s.Ctx, s.Conn, typed); name != (catalog.Name{Schema: schema, Name: want}) {
				s.Errorf("Resolve(%q) = %v, %v", typed, name, err)
			}
		}
		for _, typed := range []string{"sale_", "elsewhere.sales"} {
			_, err := s.Resolve(s.Ctx, s.Conn, typed)
			s.Fails(err, "does not exist")
		}
	})
}
