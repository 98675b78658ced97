package mysql_test

import (
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/dialect/internal/dialecttest"
	"github.com/freshsql/freshsql/internal/testdb"
)

func TestMariaDBWriterKeepsSnapshotIsolation(t *testing.T) {
	if !testdb.IsMariaDB() {
		t.Skip("MySQL has no innodb_snapshot_isolation")
	}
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
		s.Exec("drop procedure freshsql_write", "insert into t values (5, 0)")
		_, err := s.ReadTriggers(s.Ctx, s.Conn)
		s.Fails(err, "no triggers are installed")
		s.Install("t")
		s.Moves("t", "update t set v = 2")
	}, "mysql")
}

// One goroutine drives all the writers, so a wait for another would time out.
func TestMySQLWritersNeverWait(t *testing.T) {
	for _, format := range []string{"statement", "mixed", "row"} {
		dialecttest.EachWithTriggers(t, func(s *dialecttest.Client) {
			levels := []string{"repeatable read", "serializable", "read committed", "read uncommitted"}
			if format == "statement" {
				levels = levels[:2] // InnoDB refuses the others
			}
			s.Exec("insert into t values (20, 0), (30, 0)")
			var writers [3]*sql.Conn
			for i := range writers {
				writers[i] = s.Session("set innodb_lock_wait_timeout = 1, binlog_format = " + format)
			}
			seen := dialecttest.History{}
			for _, level := range levels {
				for i, writer := range writers {
					testdb.Exec(s, writer, "set transaction isolation level "+level, "begin")
					// The second row is a duplicate. Each writer has a gap of t to itself.
					_, err := writer.ExecContext(s.Ctx, fmt.Sprintf("insert into t values (%d, 0), (%d, 0)", 10*i+11, i+1))
					s.Fails(err, "Duplicate entry")
				}
				for _, table := range []string{"u", "t"} {
					for i, writer := range writers {
						testdb.Exec(s, writer, bump(table, i+1))
					}
				}
				for _, writer := range writers {
					testdb.Exec(s, writer, "commit")
					seen.Fresh(s, "a commit under "+level+" and "+format, s.Token("t"))
				}
			}
		}, "mysql")
	}
}

func bump(table string, id int) string {
	return fmt.Sprintf("update %s set v = v + 1 where id = %d", table, id)
}

func TestMySQLLogOutlivesConnections(t *testing.T) {
	dialecttest.EachWithTriggers(t, func(s *dialecttest.Client) {
		s.Pool.SetMaxIdleConns(0)
		for range 100 {
			s.Exec(bump("t", 1))
		}
		// The server ends a session some time after its client has left.
		if n := s.Count(s.LogTable()); n > 25 {
			s.Errorf("the log has %d rows after 100 connections in turn", n)
		}
	}, "mysql")
}

func TestMySQLTriggersCountWhateverTheSessionDoes(t *testing.T) {
	dialecttest.EachWithTriggers(t, func(s *dialecttest.Client) {
		writer, seen := s.Session("set timestamp = unix_timestamp(now(6))"), dialecttest.History{}
		for _, before := range []string{"do 1", "do 1", "do release_all_locks()", "set @freshsql_slot = null", "set @freshsql_lock = null"} {
			testdb.Exec(s, writer, before, bump("t", 1))
			seen.Fresh(s, before, s.Token("t"))
		}
	}, "mysql")
}

// settle reads until the reader relies on the counts of DDL statements.
func settle(s *dialecttest.Client, table string) (token string) {
	for range 4 {
		token = s.Token(table)
	}
	return token
}

func TestMySQLQuickQuestionSeesDDL(t *testing.T) {
	dialecttest.EachWithTriggers(t, func(s *dialecttest.Client) {
		selects := func() int {
			row, err := s.Conn.Row(s.Ctx, 2, "show session status like 'Com_select'")
			s.OK(err)
			n, err := strconv.Atoi(row[1])
			s.OK(err)
			return n
		}
		settle(s, "t")
		before := selects()
		s.Token("t")
		if n := selects() - before; n != 1 {
			s.Errorf("a question took %d selects", n)
		}
		s.OK(s.Conn.Exec(s.Ctx, "set sql_select_limit = 1"))
		seen := dialecttest.History{}
		seen.Fresh(s, "installing", settle(s, "t"))
		for _, statements := range [][]string{{bump("t", 1)}, {"truncate t"}, {"rename table t to x", "rename table x to t"},
			{"alter table t add w int", "alter table t drop w"}} {
			s.Exec(statements...)
			seen.Fresh(s, statements[0], s.Token("t"))
			settle(s, "t")
		}
		s.OK(s.UninstallTriggers(s.Ctx, s.Conn, dialecttest.BareNames("t")))
		s.Uncovered("t")
		settle(s, "u")
		s.Exec("drop table u", "create table u (n int)")
		s.Uncovered("u")
	}, "mysql")
}

func TestMySQLTriggersSeeDDLThatBeganEarlier(t *testing.T) {
	dialecttest.EachWithTriggers(t, func(s *dialecttest.Client) {
		s.Exec("create procedure empty_t() truncate t")
		reader := leastReader(s, "select on freshsql_writes")
		job, observer := s.Session("prepare emptying from 'truncate t'"), dialecttest.Inspect(s, s.Target)
		for _, statement := range []string{"/* job */ TRUNCATE`t`", "call empty_t()", "execute emptying", "truncate t"} {
			if statement == "truncate t" && !testdb.IsMariaDB() {
				s.Exec("alter table t tablespace innodb_system") // where it has no id
			}
			holder, done := s.Session("begin", "select * from t"), make(chan error)
			go func() {
				_, err := job.ExecContext(s.Ctx, statement)
				done <- err
			}()
			observer.Await("select 1 from information_schema.processlist where db = database() and state like '%metadata lock'")
			before := settle(reader, "t")
			testdb.Exec(s, holder, "rollback")
			s.OK(<-done)
			dialecttest.History{before: true}.Fresh(s, statement, reader.Token("t"))
			if settle(reader, "t") != reader.Token("t") {
				s.Error("the token keeps moving after", statement)
			}
		}
	}, "mysql")
}

// leastReader has only the documented rights, and those given.
func leastReader(s *dialecttest.Client, grants ...string) *dialecttest.Client {
	if grants = append(grants, "select on freshsql_state"); !testdb.IsMariaDB() {
		grants = append(grants, "execute on procedure freshsql_facts")
	}
	return dialecttest.NewClient(s.TB, dialecttest.MySQLUser(dialecttest.Inspect(s, s.Target), "reader", grants...).Target)
}

func TestMySQLReaderWithTheLeastRights(t *testing.T) {
	dialecttest.EachWithTriggers(t, func(s *dialecttest.Client) {
		reader := leastReader(s)
		for range 2 {
			if token := settle(reader, "t"); token == "" || token != settle(s, "t") {
				s.Errorf("the reader has the token %q, and the installer %q", token, s.Token("t"))
			}
			s.Exec(bump("t", 1))
		}
	}, "mysql")
}

func TestMySQLTriggersOnAnyName(t *testing.T) {
	dialecttest.EachClient(t, func(admin *dialecttest.Client) {
		target := admin.Target.Server.Target("mysql", admin.Target.Database+"-äpp+"+strings.Repeat("x", 40))
		admin.Exec("create database `" + target.Database + "`")
		admin.Cleanup(func() { admin.Exec("drop database `" + target.Database + "`") })
		s := dialecttest.NewClient(t, target)
		s.OK(s.Conn.Exec(s.Ctx, "set sql_mode = 'ANSI,TRADITIONAL' /*M! , sql_mode = 'ANSI,TRADITIONAL,EMPTY_STRING_IS_NULL' */"))
		tables := []string{"order-line", "café", "cafè", "Order Lines", "a`b", "заказ", "注文", "a/b#p#c", "a@002db", "con", "ａⓐ", strings.Repeat("long-", 12) + "name"}
		quote := func(table string) string { return "`" + strings.ReplaceAll(table, "`", "``") + "`" }
		for _, table := range tables {
			s.Exec("create table " + quote(table) + " (n int)")
		}
		s.Exec("alter table `café` partition by hash (n) partitions 2")
		if skipped := s.Install(append(tables, dialect.AllTables.Name)...); skipped != nil {
			s.Fatal(skipped)
		}
		for _, table := range tables {
			s.Moves(table, "insert into "+quote(table)+" values (1)", "truncate "+quote(table))
		}
	}, "mysql")
}

func TestMySQLInstallerRights(t *testing.T) {
	dialecttest.EachClient(t, func(s *dialecttest.Client) {
		s.Exec("create table t (id int primary key, v int)", "insert into t values (1, 0)")
		var trust int
		s.OK(s.Pool.QueryRow("select @@global.log_bin_trust_function_creators").Scan(&trust))
		s.Cleanup(func() { s.Exec(fmt.Sprint("set global log_bin_trust_function_creators = ", trust)) })
		rights := []string{"drop", "create", "create view", "create routine", "trigger", "select", "insert", "update", "delete", "execute", "alter routine"}
		install := func(name string, rights []string, global string) error {
			user := dialecttest.MySQLUser(dialecttest.Inspect(s, s.Target), name, strings.Join(rights, ", ")+" on DB.*", global+" on *.*")
			installer := dialecttest.NewClient(t, user.Target)
			_, err := installer.InstallTriggers(s.Ctx, installer.Conn, dialecttest.BareNames("t"))
			left := s.Count("information_schema.tables where table_schema = database() and table_name <> 't'") +
				s.Count("information_schema.routines where routine_schema = database()") +
				s.Count("information_schema.triggers where trigger_schema = database()")
			if err != nil && left > 0 {
				s.Errorf("%d objects are left after %v", left, err)
			}
			return err
		}
		s.Exec("set global log_bin_trust_function_creators = 0")
		s.Fails(install("untrusted", rights, "process"), "log_bin_trust_function_creators = 1")
		s.Exec("set global log_bin_trust_function_creators = 1")
		for i := range 5 {
			s.Fails(install(fmt.Sprint("lacks", i), slices.Delete(slices.Clone(rights), i, i+1), "process"), "denied")
		}
		s.Fails(install("blind", rights, "usage"), "PROCESS")
		s.OK(install("trusted", rights, "process"))
		s.Moves("t", bump("t", 1), "truncate t")
	}, "mysql")
}
