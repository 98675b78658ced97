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

	"github.com/freshsql/freshsql/internal/dialect/internal/dialecttest"
	"github.com/freshsql/freshsql/internal/testdb"
)

func TestTriggersSeeEveryWrite(t *testing.T) {
	dialecttest.EachWithTriggers(t, func(s *dialecttest.Client) {
		other := s.Token("u")
		empty := s.Pick("truncate t", "truncate t", "delete from t")
		s.Moves("t", "insert into t values (4, 0)", "update t set v = 1", "delete from t where id = 4",
			s.Pick("insert into t values (1, 5) on conflict (id) do update set v = 5", "replace into t values (1, 5)", "replace into t values (1, 5)"),
			empty, "insert into t values (1, 0)", empty)
		before := s.Token("t")
		writer := s.Session("begin", "insert into t values (9, 9)")
		during := s.Token("t")
		testdb.Exec(s, writer, "rollback")
		s.Install("T", "u")
		if during != before || s.Token("t") != before || s.Token("u") != other {
			s.Error("a token moved without a committed write to its table")
		}
		testdb.Exec(s, writer, "begin", "savepoint a", "insert into t values (9, 9)", "rollback to savepoint a", "insert into t values (8, 8)", "commit")
		if s.Token("t") == before {
			s.Error("a write after a rollback to a savepoint was missed")
		}
	})
}

func TestTriggersAndSwappedTables(t *testing.T) {
	t.Parallel()
	dialecttest.EachWithTriggers(t, func(s *dialecttest.Client) {
		seen := dialecttest.History{}
		seen.Fresh(s, "installing", s.Token("t"))
		for range 4 {
			s.Exec("create table t_new (id int)", "alter table t rename to t_old", "alter table t_new rename to t")
			s.Uncovered("t")
			s.Install("t")
			seen.Fresh(s, "a swap", s.Token("t"))
			s.Exec("drop table t_old", "insert into t values (1)")
			seen.Fresh(s, "a write", s.Token("t"))
		}
		if n := s.Count(s.LogTable()); n > 5 {
			s.Errorf("the log has %d rows for two tables", n)
		}
		s.Exec("alter table t rename to x", "alter table u rename to t", "alter table x rename to u")
		seen.Fresh(s, "swapping two covered tables", s.Token("t"))
		s.Exec("alter table t rename to x", "alter table x rename to t")
		seen.Fresh(s, "renaming away and back", s.Token("t"))
		s.Exec("drop table t", "create table t (id int)")
		s.Uncovered("t")
	})
}

func TestUninstallTriggers(t *testing.T) {
	dialecttest.EachWithTriggers(t, func(s *dialecttest.Client) {
		seen := dialecttest.History{}
		for _, tables := range [][]string{{"t"}, nil, {"t"}, nil} {
			s.Install("t", "u")
			seen.Fresh(s, "installing", s.Token("t"))
			for range 2 {
				s.OK(s.UninstallTriggers(s.Ctx, s.Conn, dialecttest.BareNames(tables...)))
			}
			s.Exec("update t set v = v + 1")
			if tables != nil && (s.Token("t") != "" || s.Token("u") == "") {
				s.Error("uninstalling t must leave just u")
			}
		}
		_, err := s.ReadTriggers(s.Ctx, s.Conn)
		s.Fails(err, "freshsql install triggers")
		if n := s.Count(s.Pick("pg_namespace where nspname", "information_schema.tables where table_schema = database() and table_name",
			"sqlite_master where name") + " like 'freshsql%'"); n != 0 {
			s.Errorf("%d objects are left", n)
		}
	})
}

func TestMissingTriggerUncovers(t *testing.T) {
	dialecttest.EachWithTriggers(t, func(s *dialecttest.Client) {
		before := s.Token("t")
		if s.Target.Engine == "postgres" {
			for _, how := range []string{"disable", "enable", "enable replica"} {
				s.Exec("alter table t " + how + " trigger freshsql_count")
				s.Uncovered("t")
			}
		} else {
			ch, err := s.PlanDropTriggers(s.Ctx, s.Conn, dialecttest.BareNames("t"))
			s.OK(err)
			s.Exec(ch.Steps[0][1])
			s.Uncovered("t")
		}
		s.Install("t")
		dialecttest.History{before: true}.Fresh(s, "mending", s.Token("t"))
	})
}

func TestInstallTriggersAtOnce(t *testing.T) {
	dialecttest.EachClient(t, func(s *dialecttest.Client) {
		s.Exec("create table t (n int)", "create table u (n int)")
		var group sync.WaitGroup
		for i := range 6 {
			server := dialecttest.NewClient(s.TB, s.Target)
			group.Go(func() {
				if _, err := server.InstallTriggers(s.Ctx, server.Conn, dialecttest.BareNames("t", "u", "t")[i%2:]); err != nil {
					s.Error(err)
				}
			})
		}
		group.Wait()
		s.Moves("t", "insert into t values (1)")
		s.Moves("u", "insert into u values (1)")
	})
}

func TestInstallTriggersSkipsAndRefuses(t *testing.T) {
	dialecttest.EachWithTriggers(t, func(s *dialecttest.Client) {
		odd := s.Pick(`"É-'; x"`, "`É-'; x`", `"É-'; x"`)
		s.Exec("create view v as select * from t", "create table "+odd+" (n int)", s.Pick("create unlogged table w (n int)",
			"create table w (n int) engine = MyISAM", "create virtual table w using fts5(n)"))
		if skipped := s.Install("v", "w", "É-'; x"); len(skipped) != 2 || !strings.Contains(skipped[1], ".w: it is") {
			s.Errorf("skipped %q", skipped)
		}
		s.Uncovered("v", "w")
		s.Moves("É-'; x", "insert into "+odd+" values (1)")
		_, err := s.InstallTriggers(s.Ctx, s.Conn, dialecttest.BareNames("absent"))
		s.Fails(err, `"absent" does not exist`)
		if s.Target.Engine != "sqlite" {
			s.Exec(s.Pick("alter table t set unlogged", "alter table t engine = MyISAM", ""))
			s.Uncovered("t")
		}
	})
}

func TestNewerLogFormat(t *testing.T) {
	dialecttest.EachClient(t, func(s *dialecttest.Client) {
		ch, err := s.PlanTriggers(s.Ctx, s.Conn, nil)
		s.OK(err)
		for _, statement := range slices.Concat(ch.Steps...) {
			s.Exec(strings.NewReplacer("'format', '2'", "'format', '3'", "'format', 1", "'format', 3", "convert('2'", "convert('3'").Replace(statement))
		}
		_, err = s.ReadTriggers(s.Ctx, s.Conn)
		s.Fails(err, "has format 3")
		_, err = s.InstallTriggers(s.Ctx, s.Conn, nil)
		s.Fails(err, "has format 3")
		s.Fails(s.UninstallTriggers(s.Ctx, s.Conn, nil), "has format 3")
	})
}

// snapshotIsolation does nothing on MySQL.
const snapshotIsolation = "set @unused = 0 /*M! , innodb_snapshot_isolation = 1 */"

// One goroutine drives both writers, so a wait for the other would time out.
func TestTriggersLetWritersPass(t *testing.T) {
	dialecttest.EachWithTriggers(t, func(s *dialecttest.Client) {
		ctx, cancel := context.WithTimeout(s.Ctx, 20*time.Second)
		defer cancel()
		run := func(conn *sql.Conn, statement string) {
			_, err := conn.ExecContext(ctx, statement)
			s.OK(err)
		}
		a, b, seen := s.Session(), s.Session(), dialecttest.History{}
		for i := range 12 {
			level := []string{"read committed", "repeatable read", "serializable"}[i%3]
			for _, conn := range []*sql.Conn{a, b} {
				run(conn, s.Pick("begin", snapshotIsolation, ""))
				run(conn, "set transaction isolation level "+level)
				run(conn, s.Pick("select 1", "start transaction with consistent snapshot", ""))
			}
			insert := func(table string, id int) string {
				return fmt.Sprintf("insert into %s values (%d, 0)", table, 10*i+10+id)
			}
			s.Exec(insert("t", 0))
			run(a, insert("t", 1))
			run(b, insert("u", 2))
			run(a, insert("u", 3))
			run(b, insert("t", 4))
			seen.Fresh(s, "a third writer", s.Token("t"))
			for _, conn := range []*sql.Conn{b, a} {
				run(conn, "commit")
				seen.Fresh(s, "a commit under "+level, s.Token("t"))
			}
		}
		if n := s.Count(s.LogTable()); n > 8 && s.Target.Engine == "mysql" {
			s.Errorf("the log has %d rows for three writers and two tables", n)
		}
	}, "postgres", "mysql")
}

func TestTriggersUnderManyWriters(t *testing.T) {
	t.Parallel()
	dialecttest.EachWithTriggers(t, func(s *dialecttest.Client) {
		var group sync.WaitGroup
		for w := range 9 {
			conn := s.Session(s.Pick("select 1", snapshotIsolation, ""))
			level := []sql.IsolationLevel{sql.LevelReadCommitted, sql.LevelRepeatableRead, sql.LevelSerializable}[w%3]
			group.Go(func() {
				for i := range 40 {
					if err := insertIntoBoth(s.Ctx, conn, level, 100*(w+1)+i); err != nil {
						s.Error(err)
						return
					}
				}
			})
		}
		group.Wait()
		if n := s.Count(s.LogTable()); n > 100 && s.Target.Engine == "mysql" {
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
	dialecttest.EachClient(t, func(s *dialecttest.Client) {
		s.Exec(s.Pick("create table t (id serial, v int)", "create table t (id int auto_increment primary key, v int)",
			"create table t (id integer primary key, v int)"), "insert into t (v) values (1), (2)")
		s.Install("t")
		writer := s.Session("insert into t (v) values (3)")
		var id int
		s.OK(writer.QueryRowContext(s.Ctx, s.Pick("select lastval()", "select last_insert_id()", "select last_insert_rowid()")).Scan(&id))
		result, err := writer.ExecContext(s.Ctx, "update t set v = 0")
		s.OK(err)
		if n, _ := result.RowsAffected(); n != 3 || id != 3 {
			s.Errorf("%d rows affected and id %d, want 3 and 3", n, id)
		}
	})
}

func TestTriggersNeedNoRights(t *testing.T) {
	dialecttest.EachWithTriggers(t, func(s *dialecttest.Client) {
		user := "user_" + s.Target.Database
		if s.Target.Engine == "postgres" {
			s.Exec("create role "+user+" login", "grant select, update on t to "+user)
		} else {
			user += "@localhost"
			s.Exec("create user "+user, "grant select on "+s.Target.Database+".* to "+user, "grant update on t to "+user)
			if !testdb.IsMariaDB() {
				s.Exec("grant execute on procedure freshsql_facts to " + user)
			}
		}
		other := dialecttest.NewClient(s.TB, s.Target.As(strings.TrimSuffix(user, "@localhost")))
		other.Moves("t", "update t set v = 1", "update t set v = 2")
		other.Install("t")
		if other.Token("t") != s.Token("t") {
			s.Error("two roles see different tokens")
		}
	}, "postgres", "mysql")
}

func TestTriggersSeeCascades(t *testing.T) {
	dialecttest.EachClient(t, func(s *dialecttest.Client) {
		s.Exec("create table a (id int primary key)", "insert into a values (1), (2), (3)",
			"create table b (id int primary key, foreign key (id) references a (id) on delete cascade)", "insert into b select * from a",
			"create table c (id int, foreign key (id) references b (id) on delete set null)", "insert into c select * from a")
		s.Install("c")
		s.Moves("c", "delete from a where id = 1", s.Pick("truncate a cascade", "replace into a values (2)", "replace into a values (2)"))
		switch s.Target.Engine {
		case "sqlite":
			s.Moves("c", "drop table a")
		case "mysql":
			s.OK(s.UninstallTriggers(s.Ctx, s.Conn, dialecttest.BareNames("a")))
			s.Uncovered("b", "c")
		}
	})
}
