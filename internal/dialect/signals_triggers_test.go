package dialect_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/freshsql/freshsql/internal/testdb"
)

func (s *station) install(tables ...string) []string {
	s.Helper()
	skipped, err := s.InstallTriggers(s.ctx, s.c, bareNames(tables...))
	s.ok(err)
	return skipped
}

// token is "" if the table is not covered.
func (s *station) token(table string) string {
	s.Helper()
	log, err := s.ReadTriggers(s.ctx, s.c)
	s.ok(err)
	for name, token := range log.Tokens {
		if name.Name == table {
			return token
		}
	}
	return ""
}

// moves checks that each statement gives the table a token that it never had.
func (s *station) moves(table string, statements ...string) {
	s.Helper()
	seen := history{}
	seen.fresh(s, "installing", s.token(table))
	for _, statement := range statements {
		s.exec(statement)
		seen.fresh(s, statement, s.token(table))
	}
}

func (s *station) uncovered(tables ...string) {
	s.Helper()
	for _, table := range tables {
		if s.token(table) != "" {
			s.Errorf("%s is covered", table)
		}
	}
}

func (s *station) log() string {
	return s.pick("freshsql_triggers.freshsql_log", "freshsql_log", "freshsql_log")
}

func eachTriggered(t *testing.T, body func(s *station), only ...string) {
	eachStation(t, func(s *station) {
		s.exec("create table t (id int primary key, v int)", "create table u (id int primary key, v int)",
			"insert into t values (1, 0), (2, 0), (3, 0)", "insert into u values (1, 0), (2, 0), (3, 0)")
		if skipped := s.install("t", "u"); skipped != nil {
			s.Fatal(skipped)
		}
		body(s)
	}, only...)
}

func TestTriggersSeeEveryWrite(t *testing.T) {
	eachTriggered(t, func(s *station) {
		other := s.token("u")
		empty := s.pick("truncate t", "truncate t", "delete from t")
		s.moves("t", "insert into t values (4, 0)", "update t set v = 1", "delete from t where id = 4",
			s.pick("insert into t values (1, 5) on conflict (id) do update set v = 5", "replace into t values (1, 5)", "replace into t values (1, 5)"),
			empty, "insert into t values (1, 0)", empty)
		before := s.token("t")
		writer := s.session("begin", "insert into t values (9, 9)")
		during := s.token("t")
		testdb.Exec(s, writer, "rollback")
		s.install("T", "u")
		if during != before || s.token("t") != before || s.token("u") != other {
			s.Error("a token moved without a committed write to its table")
		}
		testdb.Exec(s, writer, "begin", "savepoint a", "insert into t values (9, 9)", "rollback to savepoint a", "insert into t values (8, 8)", "commit")
		if s.token("t") == before {
			s.Error("a write after a rollback to a savepoint was missed")
		}
	})
}

func TestTriggersAndSwappedTables(t *testing.T) {
	eachTriggered(t, func(s *station) {
		seen := history{}
		seen.fresh(s, "installing", s.token("t"))
		for range 4 {
			s.exec("create table t_new (id int)", "alter table t rename to t_old", "alter table t_new rename to t")
			s.uncovered("t")
			s.install("t")
			seen.fresh(s, "a swap", s.token("t"))
			s.exec("drop table t_old", "insert into t values (1)")
			seen.fresh(s, "a write", s.token("t"))
		}
		if n := s.count(s.log()); n > 5 {
			s.Errorf("the log has %d rows for two tables", n)
		}
		s.exec("alter table t rename to x", "alter table u rename to t", "alter table x rename to u")
		seen.fresh(s, "swapping two covered tables", s.token("t"))
		if s.target.Engine == "mysql" {
			time.Sleep(1010 * time.Millisecond) // MySQL dates a rename to the second.
		}
		s.exec("alter table t rename to x", "alter table x rename to t")
		seen.fresh(s, "renaming away and back", s.token("t"))
		s.exec("drop table t", "create table t (id int)")
		s.uncovered("t")
	})
}

func TestUninstallTriggers(t *testing.T) {
	eachTriggered(t, func(s *station) {
		seen := history{}
		for _, tables := range [][]string{{"t"}, nil, {"t"}, nil} {
			s.install("t", "u")
			seen.fresh(s, "installing", s.token("t"))
			for range 2 {
				s.ok(s.UninstallTriggers(s.ctx, s.c, bareNames(tables...)))
			}
			s.exec("update t set v = v + 1")
			if tables != nil && (s.token("t") != "" || s.token("u") == "") {
				s.Error("uninstalling t must leave just u")
			}
		}
		_, err := s.ReadTriggers(s.ctx, s.c)
		s.fails(err, "freshsql install triggers")
		if n := s.count(s.pick("pg_namespace where nspname", "information_schema.tables where table_schema = database() and table_name",
			"sqlite_master where name") + " like 'freshsql%'"); n != 0 {
			s.Errorf("%d objects are left", n)
		}
	})
}

func TestMissingTriggerUncovers(t *testing.T) {
	eachTriggered(t, func(s *station) {
		before := s.token("t")
		if s.target.Engine == "postgres" {
			for _, how := range []string{"disable", "enable", "enable replica"} {
				s.exec("alter table t " + how + " trigger freshsql_count")
				s.uncovered("t")
			}
		} else {
			ch, err := s.PlanDropTriggers(s.ctx, s.c, bareNames("t"))
			s.ok(err)
			s.exec(ch.Steps[0][1])
			s.uncovered("t")
		}
		s.install("t")
		history{before: true}.fresh(s, "mending", s.token("t"))
	})
}

func TestInstallTriggersAtOnce(t *testing.T) {
	eachStation(t, func(s *station) {
		s.exec("create table t (n int)", "create table u (n int)")
		var group sync.WaitGroup
		for i := range 6 {
			server := newStation(s.TB, s.target)
			group.Go(func() {
				if _, err := server.InstallTriggers(s.ctx, server.c, bareNames("t", "u", "t")[i%2:]); err != nil {
					s.Error(err)
				}
			})
		}
		group.Wait()
		s.moves("t", "insert into t values (1)")
		s.moves("u", "insert into u values (1)")
	})
}

func TestInstallTriggersSkipsAndRefuses(t *testing.T) {
	eachTriggered(t, func(s *station) {
		odd := s.pick(`"É-'; x"`, "`É-'; x`", `"É-'; x"`)
		s.exec("create view v as select * from t", "create table "+odd+" (n int)", s.pick("create unlogged table w (n int)",
			"create table w (n int) engine = MyISAM", "create virtual table w using fts5(n)"))
		if skipped := s.install("v", "w", "É-'; x"); len(skipped) != 2 || !strings.Contains(skipped[1], ".w: it is") {
			s.Errorf("skipped %q", skipped)
		}
		s.uncovered("v", "w")
		s.moves("É-'; x", "insert into "+odd+" values (1)")
		_, err := s.InstallTriggers(s.ctx, s.c, bareNames("absent"))
		s.fails(err, `"absent" does not exist`)
		if s.target.Engine != "sqlite" {
			s.exec(s.pick("alter table t set unlogged", "alter table t engine = MyISAM", ""))
			s.uncovered("t")
		}
	})
}

func TestNewerLogFormat(t *testing.T) {
	eachStation(t, func(s *station) {
		ch, err := s.PlanTriggers(s.ctx, s.c, nil)
		s.ok(err)
		for _, statement := range slices.Concat(ch.Steps...) {
			s.exec(strings.NewReplacer("'format', '1'", "'format', '2'", "'format', 1", "'format', 2", "convert('1'", "convert('2'").Replace(statement))
		}
		_, err = s.ReadTriggers(s.ctx, s.c)
		s.fails(err, "has format 2")
		_, err = s.InstallTriggers(s.ctx, s.c, nil)
		s.fails(err, "has format 2")
		s.fails(s.UninstallTriggers(s.ctx, s.c, nil), "has format 2")
	})
}

// One goroutine drives both writers, so a wait for the other would time out.
func TestTriggersLetWritersPass(t *testing.T) {
	eachTriggered(t, func(s *station) {
		ctx, cancel := context.WithTimeout(s.ctx, 20*time.Second)
		defer cancel()
		run := func(conn *sql.Conn, statement string) {
			_, err := conn.ExecContext(ctx, statement)
			s.ok(err)
		}
		a, b, seen := s.session(), s.session(), history{}
		for i := range 12 {
			level := []string{"read committed", "repeatable read", "serializable"}[i%3]
			for _, conn := range []*sql.Conn{a, b} {
				run(conn, s.pick("begin", "set innodb_snapshot_isolation = 1", ""))
				run(conn, "set transaction isolation level "+level)
				run(conn, s.pick("select 1", "start transaction with consistent snapshot", ""))
			}
			insert := func(table string, id int) string {
				return fmt.Sprintf("insert into %s values (%d, 0)", table, 10*i+10+id)
			}
			s.exec(insert("t", 0))
			run(a, insert("t", 1))
			run(b, insert("u", 2))
			run(a, insert("u", 3))
			run(b, insert("t", 4))
			seen.fresh(s, "a third writer", s.token("t"))
			for _, conn := range []*sql.Conn{b, a} {
				run(conn, "commit")
				seen.fresh(s, "a commit under "+level, s.token("t"))
			}
		}
		if n := s.count(s.log()); n > 8 {
			s.Errorf("the log has %d rows for three writers and two tables", n)
		}
	}, "postgres", "mysql")
}

func TestTriggersUnderManyWriters(t *testing.T) {
	eachTriggered(t, func(s *station) {
		var group sync.WaitGroup
		for w := range 9 {
			conn := s.session(s.pick("select 1", "set innodb_snapshot_isolation = 1", ""))
			level := []sql.IsolationLevel{sql.LevelReadCommitted, sql.LevelRepeatableRead, sql.LevelSerializable}[w%3]
			group.Go(func() {
				for i := range 40 {
					if err := insertIntoBoth(s.ctx, conn, level, 100*(w+1)+i); err != nil {
						s.Error(err)
						return
					}
				}
			})
		}
		group.Wait()
		if n := s.count(s.log()); n > 100 {
			s.Errorf("the log has %d rows after 720 writes", n)
		}
	}, "pq", "mysql")
}

func insertIntoBoth(ctx context.Context, conn *sql.Conn, level sql.IsolationLevel, id int) error {
	tx, err := conn.BeginTx(ctx, &sql.TxOptions{Isolation: level})
	if err != nil {
		return err
	}
	for _, table := range []string{"t", "u", "t"}[id%2:][:2] {
		if _, err := tx.Exec(fmt.Sprintf("insert into %s values (%d, 0)", table, id)); err != nil {
			return errors.Join(err, tx.Rollback())
		}
	}
	return tx.Commit()
}

func TestTriggersLeaveWritersTheirResults(t *testing.T) {
	eachStation(t, func(s *station) {
		s.exec(s.pick("create table t (id serial, v int)", "create table t (id int auto_increment primary key, v int)",
			"create table t (id integer primary key, v int)"), "insert into t (v) values (1), (2)")
		s.install("t")
		writer := s.session("insert into t (v) values (3)")
		var id int
		s.ok(writer.QueryRowContext(s.ctx, s.pick("select lastval()", "select last_insert_id()", "select last_insert_rowid()")).Scan(&id))
		result, err := writer.ExecContext(s.ctx, "update t set v = 0")
		s.ok(err)
		if n, _ := result.RowsAffected(); n != 3 || id != 3 {
			s.Errorf("%d rows affected and id %d, want 3 and 3", n, id)
		}
	})
}

func TestTriggersNeedNoRights(t *testing.T) {
	eachTriggered(t, func(s *station) {
		user := "user_" + s.target.Database
		if s.target.Engine == "postgres" {
			s.exec("create role "+user+" login", "grant select, update on t to "+user)
		} else {
			user += "@localhost"
			s.exec("create user "+user, "grant select on "+s.target.Database+".* to "+user, "grant update on t to "+user)
		}
		other := newStation(s.TB, s.target.As(strings.TrimSuffix(user, "@localhost")))
		other.moves("t", "update t set v = 1", "update t set v = 2")
		other.install("t")
		if other.token("t") != s.token("t") {
			s.Error("two roles see different tokens")
		}
	}, "postgres", "mysql")
}

func TestTriggersSeeCascades(t *testing.T) {
	eachStation(t, func(s *station) {
		s.exec("create table a (id int primary key)", "insert into a values (1), (2), (3)",
			"create table b (id int primary key, foreign key (id) references a (id) on delete cascade)", "insert into b select * from a",
			"create table c (id int, foreign key (id) references b (id) on delete set null)", "insert into c select * from a")
		s.install("c")
		s.moves("c", "delete from a where id = 1", s.pick("truncate a cascade", "replace into a values (2)", "replace into a values (2)"))
		switch s.target.Engine {
		case "sqlite":
			s.moves("c", "drop table a")
		case "mysql":
			s.ok(s.UninstallTriggers(s.ctx, s.c, bareNames("a")))
			s.uncovered("b", "c")
		}
	})
}

func TestPostgresPartitionTriggers(t *testing.T) {
	eachStation(t, func(s *station) {
		s.exec("create table p (n int) partition by list (n)", "create table p1 partition of p for values in (1)",
			"create table p2 partition of p for values in (2)")
		s.install("p")
		sibling := s.token("p2")
		s.moves("p", "insert into p1 values (1)", "truncate p1")
		if s.token("p2") != sibling {
			s.Error("a write to a partition moved its sibling")
		}
		s.moves("p1", "insert into p values (1)", "update p set n = 2")
		seen := history{s.token("p"): true}
		s.exec("create table p3 (n int)", "alter table p attach partition p3 for values in (3)")
		s.uncovered("p", "p3")
		s.install("p")
		seen.fresh(s, "attaching", s.token("p"))
		s.moves("p", "insert into p3 values (3)", "drop table p1")

		s.exec("create table left_ (n int)", "create table right_ (n int)", "create table child () inherits (left_, right_)",
			"insert into child values (1)")
		s.install("left_")
		s.moves("left_", "update right_ set n = 2")
	}, "postgres")
}

func TestPostgresReplicationAndTriggers(t *testing.T) {
	eachTriggered(t, func(s *station) {
		s.moves("t", "begin; set local session_replication_role = replica; update t set v = 1; commit")
		s.exec("insert into pg_subscription_rel values (1, 't'::regclass, 'r', '0/1')")
		s.uncovered("t")
		if skipped := s.install("t"); len(skipped) != 1 {
			s.Errorf("skipped %q, want the subscribed table", skipped)
		}
	}, "pq")
}

func TestPostgresQuestionTakesNoPredicateLocks(t *testing.T) {
	eachTriggered(t, func(s *station) {
		// Predicate locks outlive their transaction while one that overlapped it is open.
		s.session("begin isolation level serializable", "insert into t values (4, 4)")
		s.ok(s.c.Exec(s.ctx, "set default_transaction_isolation = serializable"))
		s.moves("t", "update t set v = 1")
		if n := s.count("pg_locks where mode = 'SIReadLock'"); n != 0 {
			s.Errorf("%d predicate locks", n)
		}
	}, "postgres")
}

func TestMariaDBWriterKeepsSnapshotIsolation(t *testing.T) {
	eachTriggered(t, func(s *station) {
		writer := s.session("set innodb_snapshot_isolation = 1", "start transaction with consistent snapshot")
		s.exec("update t set v = 1 where id = 3")
		_, err := writer.ExecContext(s.ctx, "update t set v = 2")
		s.fails(err, "changed since last read in table 't'")
	}, "mysql")
}

func TestMySQLPartitionTriggers(t *testing.T) {
	eachStation(t, func(s *station) {
		s.exec("create table p (n int) partition by hash (n) partitions 2", "create table x (n int)")
		s.install("p")
		s.moves("p", "insert into p values (0), (1)", "alter table p truncate partition p0", "alter table p exchange partition p1 with table x")
	}, "mysql")
}

func TestSQLiteTriggersOutrunRaiseIgnore(t *testing.T) {
	eachTriggered(t, func(s *station) {
		s.exec("create trigger stop after update on t begin select raise(ignore); end")
		s.moves("t", "update t set v = 1")
	}, "sqlite")
}

func TestMySQLTriggersAndRestoredDumps(t *testing.T) {
	eachTriggered(t, func(s *station) {
		before := s.token("t")
		s.session("lock tables t write, u write", "insert into t values (4, 0)", "update t set v = 1", "delete from u", "unlock tables")
		if s.token("t") == before {
			s.Error("writes under LOCK TABLES were missed")
		}
		s.exec("drop procedure freshsql_count", "insert into t values (5, 0)")
		_, err := s.ReadTriggers(s.ctx, s.c)
		s.fails(err, "no triggers are installed")
		s.install("t")
		s.moves("t", "update t set v = 2")
	}, "mysql")
}
