package mysql_test

import (
	"testing"

	"github.com/freshsql/freshsql/internal/dialect/internal/dialecttest"
)

func TestMariaDBWriterKeepsSnapshotIsolation(t *testing.T) {
	dialecttest.EachWithTriggers(t, func(s *dialecttest.Client) {
		writer := s.Session("set innodb_snapshot_isolation = 1", "start transaction with consistent snapshot")
		s.Exec("update t set v = 1 where id = 3")
		_, err := writer.ExecContext(s.Ctx, "update t set v = 2")
		s.Fails(err, "changed since last read in table 't'")
	}, "mysql")
}

func TestMySQLPartitionTriggers(t *testing.T) {
	dialecttest.EachClient(t, func(s *dialecttest.Client) {
		s.Exec("create table p (n int) partition by hash (n) partitions 2", "create table x (n int)")
		s.Install("p")
		s.Moves("p", "insert into p values (0), (1)", "alter table p truncate partition p0", "alter table p exchange partition p1 with table x")
	}, "mysql")
}

func TestMySQLTriggersAndRestoredDumps(t *testing.T) {
	dialecttest.EachWithTriggers(t, func(s *dialecttest.Client) {
		before := s.Token("t")
		s.Session("lock tables t write, u write", "insert into t values (4, 0)", "update t set v = 1", "delete from u", "unlock tables")
		if s.Token("t") == before {
			s.Error("writes under LOCK TABLES were missed")
		}
		s.Exec("drop procedure freshsql_count", "insert into t values (5, 0)")
		_, err := s.ReadTriggers(s.Ctx, s.Conn)
		s.Fails(err, "no triggers are installed")
		s.Install("t")
		s.Moves("t", "update t set v = 2")
	}, "mysql")
}
