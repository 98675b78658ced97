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

func TestMySQLFingerprintSeesEmojiInViews(t *testing.T) {
	in := dialecttest.Inspect(t, testdb.MySQL(t), "create view v as select '😀' as face")
	in.Moves(in, "alter view v as select '😁' as face")
}

func TestMySQLFingerprintSeesDDLThatBeganEarlier(t *testing.T) {
	target := testdb.MySQL(t)
	out := dialecttest.Inspect(t, target, "create table t (n int)")
	wantLateAlterSeen(dialecttest.MySQLUser(out, "app", "all on DB.*"), out, "m")
	wantLateAlterSeen(dialecttest.Inspect(t, target), out, "k")
}

// wantLateAlterSeen reads the fingerprint while an ALTER waits on in's server, and again after it.
func wantLateAlterSeen(in, by dialecttest.Inspector, column string) {
	t := in.T
	t.Helper()
	in.Await(dialecttest.OldEnough)
	reader := dialecttest.Inspect(t, in.Target.Server.Target("mysql", in.Target.Database), "begin", "select * from t")
	before, done := in.Fingerprint(), make(chan error)
	go func() {
		_, err := by.Conn.ExecContext(t.Context(), "alter table t add "+column+" int, algorithm = copy")
		done <- err
	}()
	reader.Await("select 1 from information_schema.processlist where state like 'Waiting for table metadata%'")
	during := in.Fingerprint()
	reader.Exec("commit")
	if err := <-done; err != nil {
		t.Fatal(err)
	}
	reader.Await("show columns from t like '" + column + "'")
	if during != before {
		t.Error("a part of the fingerprint gave up behind the waiting ALTER")
	}
	if in.Fingerprint() == during {
		t.Error("the fingerprint missed the ALTER")
	}
}

// wantRemembered waits for a fingerprint that sends only the three statements that a remembered one needs.
func wantRemembered(in dialecttest.Inspector) {
	in.T.Helper()
	in.Await(dialecttest.OldEnough)
	sent := func() (n int) {
		var name string
		if err := in.Conn.QueryRowContext(in.T.Context(), "show session status like 'Questions'").Scan(&name, &n); err != nil {
			in.T.Fatal(err)
		}
		return n
	}
	for range 20 {
		before := sent()
		if in.Fingerprint(); sent()-before <= 3+1 {
			return
		}
	}
	in.T.Error("the schema is read anew for each fingerprint")
}

func TestMySQLFingerprintBesideSchedulerAndReplica(t *testing.T) {
	t.Parallel()
	target, server := testdb.StartMySQL(t, "--event-scheduler=ON").NewDatabase(t, "mysql"), testdb.StartMySQL(t)
	admin := dialecttest.Inspect(t, target, "create table t (n int)")
	if testdb.IsMariaDB() {
		wantRemembered(admin)
	} else {
		wantRemembered(dialecttest.MySQLUser(admin, "app", "all on DB.*"))
	}
	wantLateAlterSeen(admin, dialecttest.Inspect(t, target), "beside_scheduler")

	follow := "change replication source to source_host = '127.0.0.1', source_user = 'root', source_port = "
	if testdb.IsMariaDB() {
		follow = "change master to master_host = '127.0.0.1', master_user = 'root', master_port = "
	}
	dialecttest.Inspect(t, server.Target("mysql", ""), follow+target.Server.Port, "start replica").
		Await("select 1 from information_schema.columns where column_name = 'beside_scheduler'")
	replica := dialecttest.Inspect(t, server.Target("mysql", target.Database))
	wantLateAlterSeen(admin, dialecttest.Inspect(t, target), "beside_replica")
	wantRemembered(admin)
	replica.Await("show columns from t like 'beside_replica'")
	wantLateAlterSeen(replica, admin, "replicated")
	if testdb.IsMariaDB() {
		return
	}
	for _, set := range []string{"enforce_gtid_consistency = on", "gtid_mode = off_permissive", "gtid_mode = on_permissive"} {
		replica.Exec("set global " + set)
		admin.Exec("set global " + set)
	}
	wantLateAlterSeen(replica, admin, "replicated_with_gtid")
}
