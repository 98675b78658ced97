package mysql_test

import (
	"testing"

	"github.com/freshsql/freshsql/internal/dialect/internal/dialecttest"
	"github.com/freshsql/freshsql/internal/testdb"
)

func TestMySQLFingerprint(t *testing.T) {
	target := testdb.MySQL(t)
	in, out := dialecttest.Inspect(t, target), dialecttest.Inspect(t, target, dialecttest.MySQLSample...)
	in.Await(dialecttest.OldEnough)
	in.Moves(out,
		"create table n (a int, b enum('x'))", "alter table n add c int", "alter table n rename column c to d",
		"alter table n modify d bigint", "alter table n modify b enum('x', 'y')", "alter table n modify d bigint first",
		"alter table n drop d", "create table n2 like n", "rename table n to n3, n2 to n, n3 to n2", "truncate n",
		"alter table n add foreign key (a) references t (id) on delete cascade", "alter table n2 engine = MyISAM", "drop table n2",
		"create or replace view v as select id from t", "alter sql security invoker view v as select id from t",
		"drop trigger g", "create trigger g before delete on t for each row set @a = 1",
		"drop procedure wipe", "create procedure wipe() delete from n", "alter function total sql security invoker",
	)
	in.Stays(out, "insert into t values (1, 1)", "update t set v = 2", "delete from t", "analyze table t",
		"create temporary table mine (n int)", "drop temporary table mine")

	user, account := dialecttest.MySQLUser(out, "app", "select on DB.*"), target.Database+"app@'127.0.0.1'"
	user.Moves(out, "grant insert on t to "+account, "revoke insert on t from "+account,
		"grant update (v) on t to "+account, "grant execute on function total to "+account, "alter table t add w int")
}

func TestMySQLFingerprintSeesDDLThatBeganEarlier(t *testing.T) {
	target := testdb.MySQL(t)
	in, out := dialecttest.Inspect(t, target, "create table t (n int)"), dialecttest.Inspect(t, target)
	in.Await(dialecttest.OldEnough)
	reader := dialecttest.Inspect(t, target, "begin", "select * from t")
	done := make(chan error)
	go func() {
		_, err := out.Conn.ExecContext(t.Context(), "alter table t add m int, algorithm = copy")
		done <- err
	}()
	in.Await("select 1 from information_schema.processlist where state like 'Waiting for table metadata%'")
	during := in.Fingerprint()
	reader.Exec("commit")
	if err := <-done; err != nil {
		t.Fatal(err)
	}
	if in.Fingerprint() == during {
		t.Error("the fingerprint missed the ALTER")
	}
}
