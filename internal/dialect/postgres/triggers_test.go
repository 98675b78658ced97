package postgres_test

import (
	"testing"

	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/dialect/internal/dialecttest"
	"github.com/freshsql/freshsql/internal/testdb"
)

func TestPostgresPartitionTriggers(t *testing.T) {
	dialecttest.EachClient(t, func(s *dialecttest.Client) {
		s.Exec("create table p (n int) partition by list (n)", "create table p1 partition of p for values in (1)",
			"create table p2 partition of p for values in (2)")
		s.Install("p")
		sibling := s.Token("p2")
		s.Moves("p", "insert into p1 values (1)", "truncate p1")
		if s.Token("p2") != sibling {
			s.Error("a write to a partition moved its sibling")
		}
		s.Moves("p1", "insert into p values (1)", "update p set n = 2")
		seen := dialecttest.History{s.Token("p"): true}
		s.Exec("create table p3 (n int)", "alter table p attach partition p3 for values in (3)")
		s.Uncovered("p", "p3")
		s.Install("p")
		seen.Fresh(s, "attaching", s.Token("p"))
		s.Moves("p", "insert into p3 values (3)", "drop table p1")

		s.Exec("create table left_ (n int)", "create table right_ (n int)", "create table child () inherits (left_, right_)",
			"insert into child values (1)")
		s.Install("left_")
		s.Moves("left_", "update right_ set n = 2")
	}, "postgres")
}

func TestPostgresReplicationAndTriggers(t *testing.T) {
	dialecttest.EachWithTriggers(t, func(s *dialecttest.Client) {
		s.Moves("t", "begin; set local session_replication_role = replica; update t set v = 1; commit")
		s.Exec("insert into pg_subscription_rel values (1, 't'::regclass, 'r', '0/1')")
		s.Uncovered("t")
		if skipped := s.Install("t"); len(skipped) != 1 {
			s.Errorf("skipped %q, want the subscribed table", skipped)
		}
	}, "pq")
}

func TestPostgresQuestionTakesNoPredicateLocks(t *testing.T) {
	dialecttest.EachWithTriggers(t, func(s *dialecttest.Client) {
		// Predicate locks outlive their transaction while one that overlapped it is open.
		s.Session("begin isolation level serializable", "insert into t values (4, 4)")
		s.OK(s.Conn.Exec(s.Ctx, "set default_transaction_isolation = serializable"))
		s.Moves("t", "update t set v = 1")
		if n := s.Count("pg_locks where mode = 'SIReadLock'"); n != 0 {
			s.Errorf("%d predicate locks", n)
		}
	}, "postgres")
}

func TestPostgresSignalsWaitOnlyAMoment(t *testing.T) {
	t.Parallel()
	server := testdb.StartPostgres(t)
	for _, name := range []string{"pq", "pgx"} {
		s := dialecttest.NewClient(t, server.NewDatabase(t, name))
		s.MustApply(s.PlanEvents(s.Ctx, s.Conn, "uet"))
		s.Install("uet")
		timeout, err := s.ReadETL(s.Ctx, s.Conn, "select current_setting('lock_timeout')")
		s.OK(err)
		dialecttest.WantSame(t, "the question's lock timeout", timeout, "3ms")

		s.Session("begin; lock table " + s.LogTable())
		_, err = s.RowLog().Reader(dialect.LogQuestion{Date: []string{"1"}})(s.Ctx, s.Conn, dialect.LogCheck{})
		s.Fails(err, "lock timeout")
	}
}
