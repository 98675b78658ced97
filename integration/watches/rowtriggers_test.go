package watches

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/freshsql/freshsql/internal/rig"
	"github.com/freshsql/freshsql/internal/testdb"
)

const (
	first, second = "select v from t where id = 1", "select v from t where id = 2"
	changes       = "freshsql_triggers.freshsql_changes"
	// ring is how many transactions apart two writes take the same row of the log.
	ring = 1024
)

// newLoggedRig has triggers on every table.
func newLoggedRig(t *testing.T, target testdb.Target, statements ...string) *rig.Rig {
	t.Helper()
	r := rig.New(t, target, "cache_watch=triggers", statements...)
	r.Check(r.Cache.InstallTriggers(t.Context(), "*"))
	return r
}

// drops requires that an outside write costs the first query its result, and spares the others.
func drops(r *rig.Rig, write, dropped string, spared ...string) {
	r.T.Helper()
	for _, query := range append(spared, dropped) {
		r.Warm(query)
	}
	r.Exec(r.Out, write)
	for _, query := range spared {
		r.Hit(query)
	}
	r.Miss(dropped)
}

func number(r *rig.Rig, db testdb.Execer, query string) (n int) {
	r.T.Helper()
	rows, err := db.(rig.Querier).QueryContext(r.T.Context(), query)
	r.Check(err)
	defer rows.Close()
	rows.Next()
	r.Check(rows.Scan(&n))
	return n
}

// inSlotOf runs a statement in a transaction that takes the same row of the log as the given one.
func inSlotOf(transaction int, statement string) string {
	return fmt.Sprintf("do $$ begin while (txid_current() - %d) %% %d <> 0 loop commit; end loop; %s; end $$", transaction, ring, statement)
}

func TestRowTriggersTellKeysApart(t *testing.T) {
	r := newLoggedRig(t, testdb.PGX(t), "create type mood as enum ('', 'sad', 'glad')", "create domain moment as timestamptz")
	for kind, values := range map[string][3]string{
		"smallint": {"-1", "0", "7"}, "bigint": {"9007199254740992", "9007199254740993", "1"}, "mood": {"", "sad", "glad"},
		"text": {"", `a",]`, "b"}, "varchar(9)": {"a", "A", "b"}, "date": {"2024-01-02", "2024-02-01", "2024-03-05"},
		"uuid":        {"00000000-0000-0000-0000-00000000000a", "00000000-0000-0000-0000-00000000000b", "00000000-0000-0000-0000-00000000000c"},
		"timestamp":   {"2024-01-02 03:00", "2024-02-01 03:00", "2024-02-01 04:00"},
		"timestamptz": {"2024-01-02 03:00:00Z", "2024-02-01 03:00:00Z", "2024-02-01 04:00:00Z"},
		"moment":      {"2024-01-02 03:00:00Z", "2024-02-01 03:00:00Z", "2024-02-01 04:00:00Z"},
	} {
		r.Exec(r.Out, "drop table if exists k", "create table k (k "+kind+" unique)")
		r.Check(r.Cache.InstallTriggers(t.Context(), "k"))
		at := func(i int) string {
			// A statement of its own for each type, since one that is dropped so often would step aside.
			return fmt.Sprintf("select count(*) as %q from k where k = '%s'", kind, values[i])
		}
		const abroad = "set local timezone = 'Asia/Kathmandu'; set local datestyle = 'SQL, DMY'; "
		write := func(text string, args ...any) string {
			return "do $$ begin " + abroad + fmt.Sprintf(text, args...) + "; end $$"
		}
		drops(r, write("insert into k values ('%s')", values[0]), at(0), at(1), at(2))
		drops(r, write("update k set k = '%s'", values[1]), at(0), at(2))
		drops(r, write("update k set k = '%s'", values[2]), at(2), at(0))
		drops(r, write("delete from k"), at(2), at(0), at(1))
		drops(r, "insert into k values (null)", "select count(*) from k", at(1))
	}
}

func TestRowTriggersWidenOddKeys(t *testing.T) {
	r := newLoggedRig(t, testdb.Postgres(t), "create table k (name text unique, at timestamptz unique)")
	long := strings.Repeat("x", 300)
	drops(r, "insert into k values ('"+long+"', null)", "select count(*) from k where name = '"+long+"'")
	drops(r, "insert into k values (null, 'infinity')", "select count(*) from k where at > '2024-01-01T00:00:00Z'")
	drops(r, "insert into k values (null, '0044-03-15 BC')", "select count(*) from k where at < '2024-01-01T00:00:00Z'")
}

func TestRowTriggersTellColumnsApart(t *testing.T) {
	r := newLoggedRig(t, testdb.Postgres(t), `create table c (id int primary key, price numeric, ratio float8, doc json, tags int[],
		span interval, note text, big text, "it's $$" int, twice int generated always as (id * 2) stored)`,
		"alter table c alter big set storage external",
		`insert into c values (1, 1.5, 0, '{}', '{1}', '1 day', null, repeat('x', 100000), 0), (2, 1.5, 0, '{}', '{1}', '1 day', null, '', 0)`)
	for _, rows := range []string{" where id = 1", " where id <= 2"} { // one row takes another path
		r.Exec(r.Out, "update c set price = 1.5, ratio = 0, doc = '{}', tags = '{1}', span = '1 day', note = null")
		for column, value := range map[string]string{"price": "1.50", "ratio": "'-0'", "doc": "'{ }'", "tags": "'[0:0]={1}'",
			"span": "'24 hours'", "note": "''", "big": "reverse(big) || 'y'", `"it's $$"`: `"it's $$" + 1`} {
			drops(r, "update c set id = id, "+column+" = "+value+rows, "select "+column+"::text from c order by id", "select twice from c order by id")
		}
	}
	drops(r, "update c set id = 3 where id = 2", "select twice from c order by 1", "select sum(price) from c")
}

func TestRowTriggersSeeEveryForm(t *testing.T) {
	r := newLoggedRig(t, testdb.Postgres(t), "create table child (id int references t on delete cascade on update cascade)", "insert into child values (1), (2)")
	third := "select v from t where id = 3"
	drops(r, "insert into t values (3, 0) on conflict (id) do update set v = 1", third, first)
	drops(r, "insert into t values (3, 0) on conflict (id) do update set v = 1", third, first)
	drops(r, "with gone as (delete from t where id = 3 returning id) insert into t select 4, id from gone", third, first)
	drops(r, "update t set v = 0 where id = 4; insert into t values (3, 3); delete from t where id = 4", third, first)
	drops(r, "update t set id = 5 where id = 2", "select count(*) from child where id = 5", first, "select count(*) from child where id = 1")
	drops(r, "delete from t where id = 5", "select count(*) from child", first)
	drops(r, "begin; savepoint a; update t set v = 7 where id = 1; rollback to a; savepoint b; update t set v = 7 where id = 3; commit", third, first)

	r.Warm(sumT)
	r.Exec(r.Out, "update t set v = 0 where false", "update t set v = v", "begin; delete from t; rollback")
	r.Hit(sumT)

	job := r.Pin(r.Out)
	r.Exec(job, "begin", "update t set v = 8 where id = 3", "prepare transaction '"+r.Target.Database+"'")
	drops(r, "commit prepared '"+r.Target.Database+"'", third, first)
}

func TestRowTriggersLogRangesOfLargeWrites(t *testing.T) {
	r := newLoggedRig(t, testdb.Postgres(t), "create table sale (sold timestamptz, shop text, amount int)", "create index on sale (sold, shop)")
	month := func(m int) string {
		return fmt.Sprintf("select sum(amount) from sale where sold >= '2024-0%d-01T00:00:00Z' and sold < '2024-0%d-01T00:00:00Z'", m, m+1)
	}
	const load = "insert into sale select timestamptz '2024-06-01Z' + g * interval '1 day' / 4, 's' || g, 1 from generate_series(1, 300) g"
	drops(r, load, month(7), month(1))
	drops(r, load, "select count(*) from sale where shop = 's250'", month(1))
	drops(r, "update sale set sold = sold - interval '3 months'", month(3), month(1))
	drops(r, "update sale set sold = sold - interval '3 days'", month(5), month(1))
	drops(r, "delete from sale", month(4), month(1))
}

// Each of these goes past a limit of the log or of an answer.
func TestRowTriggersOverflow(t *testing.T) {
	r := newLoggedRig(t, testdb.Postgres(t), "create table wide (k text primary key)")
	const last = "select v from t where id = 900"
	drops(r, "do $$ begin for i in 3..900 loop insert into t values (i, 0); end loop; end $$", last, sumU)
	drops(r, "do $$ begin for i in 3..900 loop update t set v = 1 where id = i; commit; end loop; end $$", last, sumU)
	drops(r, "do $$ begin for i in 1..100 loop insert into wide values (lpad(i::text, 250, '0')); end loop; end $$",
		"select count(*) from wide where k = '"+fmt.Sprintf("%0250d", 100)+"'", sumU)
	if n := number(r, r.Out, "select max(length(kinds) + coalesce(length(keys), 0)) from "+changes); n > 17000 {
		t.Errorf("a row of the log has %d bytes", n)
	}
	drops(r, `insert into `+changes+` select 1, g, txid_current(), txid_current(), 0 from generate_series(1, 20000) g;
		update t set v = 2 where id = 900`, last)
	drops(r, "update t set v = 3 where id = 900; truncate "+changes, last)
}

func TestRowTriggersTakeCommitsInAnyOrder(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		r := newLoggedRig(t, target)
		slow := r.Pin(r.Out)
		r.Exec(slow, "begin", "update t set v = 11 where id = 1")
		drops(r, "update t set v = 21 where id = 2", second, first)
		r.Hit(second)
		r.Exec(slow, "commit")
		r.Hit(second)
		r.Refills(first)
	}, "postgres")
}

// The first answer is applied last, and must neither undo the second nor repeat it.
func TestRowTriggersTakeAnswersInAnyOrder(t *testing.T) {
	r, stage := rig.NewStaged(t, testdb.Postgres(t), "cache_watch=triggers")
	r.Check(r.Cache.InstallTriggers(t.Context(), "t", "u"))
	r.Warm(first)
	r.Warm(sumU)
	r.Exec(r.Out, "update t set v = 11 where id = 1")
	reached, release := stage.HoldAfter("freshsql_news")
	defer release()
	wait := r.ReadLater(sumU)
	<-reached
	r.Exec(r.Out, "update t set v = 12 where id = 1")
	r.Refills(first)
	release()
	wait()
	r.Hit(first)
}

func TestRowTriggersNoticeAnEvictedWrite(t *testing.T) {
	r := newLoggedRig(t, testdb.Postgres(t))
	newest := func() int { return number(r, r.Out, "select max(xact) from "+changes) }
	r.Exec(r.Out, "update t set v = 11 where id = 1")
	drops(r, inSlotOf(newest(), "update t set v = 21 where id = 2"), second, first)

	r.Warm(sumU)
	r.Exec(r.Out, "update t set v = 12 where id = 1")
	r.Exec(r.Out, inSlotOf(newest(), "update t set v = 22 where id = 2"))
	r.Hit(sumU)
	r.Refills(first)

	// An old transaction can evict a newer one, so the oldest row of the log proves nothing.
	old := r.Pin(r.Out)
	r.Exec(old, "begin")
	r.Exec(r.Out, inSlotOf(number(r, old, "select txid_current()"), "update t set v = 13 where id = 1"))
	r.Exec(old, "update t set v = 23 where id = 2", "commit")
	r.Refills(first)
}

func TestRowTriggersLogStaysBoundedWithNoCache(t *testing.T) {
	r := newLoggedRig(t, testdb.Postgres(t))
	r.Check(r.App.Close())
	for _, level := range []string{"read committed", "repeatable read", "serializable"} {
		job := r.Pin(r.Out)
		r.Exec(job, "set default_transaction_isolation = '"+level+"'",
			fmt.Sprintf("do $$ begin for i in 1..%d loop update u set w = i; commit; end loop; end $$", ring+100))
	}
	if n := number(r, r.Out, "select count(*) from "+changes); n > ring {
		t.Errorf("the log has %d rows", n)
	}
}

// One goroutine drives both writers, so a wait for the other would time out.
func TestRowTriggersLetWritersShareASlot(t *testing.T) {
	r := newLoggedRig(t, testdb.Postgres(t))
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	old, rival := r.Pin(r.Out), r.Pin(r.Out)
	for _, level := range []string{"read committed", "repeatable read", "serializable"} {
		for _, oldFirst := range []bool{true, false} {
			r.Warm(first)
			r.Warm(second)
			r.Exec(old, "begin isolation level "+level)
			write := inSlotOf(number(r, old, "select txid_current()"), "update t set v = v + 1 where id = 2")
			if oldFirst {
				r.Exec(old, "update t set v = v + 1 where id = 1")
			}
			_, err := rival.ExecContext(ctx, write)
			r.Check(err)
			r.Exec(old, "update t set v = v + 1 where id = 1")
			if n := number(r, old, "select count(*) from pg_locks where mode = 'SIReadLock' and relation::regclass::text like '%freshsql%'"); n != 0 {
				t.Errorf("%d predicate locks on the log", n)
			}
			r.Exec(old, "commit")
			r.Miss(first)
			r.Miss(second)
		}
	}
}

func TestRowTriggersIgnoreARestoredLog(t *testing.T) {
	r := newLoggedRig(t, testdb.Postgres(t))
	r.Exec(r.Out, "insert into "+changes+" select 't'::regclass, g, 1e12, 1e12, 0 from generate_series(0, 1023) g")
	drops(r, "update u set w = 0", sumU, first)
	drops(r, "update t set v = 0 where id = 1", first, sumU)
}

func TestRowTriggersSurviveMigrations(t *testing.T) {
	const create = "create table m (id int primary key, owner int, at timestamptz, body text, concat int); " +
		"create index on m (owner); create index on m (at); insert into m select g, g, now(), 'a', 0 from generate_series(1, 300) g"
	r := newLoggedRig(t, testdb.Postgres(t))
	for _, c := range []struct{ migration, set, query string }{
		{"rename owner to author", "author = author + 1", "select count(*) from m where author = 2"},
		{"drop owner", "body = body || 'b'", "select body from m where id = 1"},
		{"drop concat", "body = body || 'b'", "select body from m where id = 1"},
		{"add extra int default 0", "extra = extra + 1", "select extra from m where id = 1"},
		{"alter id type text", "id = id || '0000'", "select count(*) from m where id = '10000'"},
		{"alter owner type text", "owner = '25'", "select count(*) from m where owner = '25'"},
		{"alter owner type float8", "owner = owner + 1234567.125", "select count(*) from m where owner = 1234568.125"},
		{"alter at type text", "at = 'x'", "select count(*) from m where at = 'x'"},
		{"alter at type int[] using '{}'", "at = at || 1", "select at from m where id = 1"},
		{"rename id to x; alter table m rename owner to id; alter table m rename x to owner", "id = id + 1000", "select body from m where id = 1001"},
	} {
		for _, rows := range []string{" where ctid = (select min(ctid) from m)", ""} {
			r.Exec(r.Out, "drop table if exists m", create)
			r.Check(r.Cache.InstallTriggers(t.Context(), "m"))
			// The writer has planned the triggers' queries, and its snapshot is from before the migration.
			writer := r.Pin(r.Out)
			r.Exec(writer, "set extra_float_digits = -15", "begin", "update m set body = ''", "update m set body = '' where id = 1", "rollback",
				"vacuum full m", "begin isolation level repeatable read", "select 1")
			r.Exec(r.Out, "alter table m "+c.migration)
			r.Exec(writer, "update m set "+c.set+rows, "insert into m select * from m where false", "delete from m", "rollback", "vacuum full m")
			r.Warm(c.query)
			r.Exec(writer, "update m set "+c.set+rows)
			r.Miss(c.query)
			r.Check(writer.Close())
		}
	}

	r.Exec(r.Out, "alter table t rename v to value")
	r.RegainsHits("select value from t where id = 1")
	drops(r, "update t set value = 0 where id = 2", "select value from t where id = 1")
	r.Check(r.Cache.InstallTriggers(t.Context(), "t"))
	drops(r, "update t set value = 1 where id = 2", "select value from t where id = 2", "select value from t where id = 1")
	if n := number(r, r.Out, "select count(*) from pg_proc where proname like 'freshsql_rows%'"); n != 3 {
		t.Errorf("%d functions for three tables", n)
	}
}

func TestRowTriggersRunNoCodeOfATablesOwner(t *testing.T) {
	r := newLoggedRig(t, testdb.Postgres(t), "create table m (id int unique, at date unique, name text unique)")
	r.Exec(r.Out, "create sequence calls", "create type odd as enum ('a')")
	for _, to := range []string{"json", "text", "int"} {
		r.Exec(r.Out, fmt.Sprintf("create function as_%[1]s(odd) returns %[1]s language sql as $$ select nextval('public.calls')::text::%[1]s $$", to),
			fmt.Sprintf("create cast (odd as %[1]s) with function as_%[1]s as implicit", to))
	}
	r.Exec(r.Out, "drop table m", "create table m (id int, at date, name text)", "create index m_keys on m (id, at, name)")
	r.Check(r.Cache.InstallTriggers(t.Context(), "m"))
	r.Exec(r.Out, "drop index m_keys", "alter table m alter id type odd using 'a', alter at type odd using 'a', alter name type odd using 'a'")
	for _, rows := range []int{1, 2, 300} {
		r.Exec(r.Out, fmt.Sprintf("insert into m select 'a', 'a', 'a' from generate_series(1, %d)", rows), "update m set id = 'a'", "delete from m")
	}
	if n := number(r, r.Out, "select nextval('calls')"); n != 1 {
		t.Errorf("the triggers ran %d casts", n-1)
	}
}

// The function runs as the log's owner, and any role can name it in a trigger.
func TestRowTriggersReadNoTemporaryView(t *testing.T) {
	r := newLoggedRig(t, testdb.Postgres(t), "create sequence calls", "create table m (id int primary key)")
	r.Exec(r.Pin(r.Out), `do $$ declare ours pg_trigger; begin
		select * into strict ours from pg_trigger where tgrelid = 'm'::regclass and tgname = 'freshsql_update';
		execute format('create temp view %I as select nextval(''public.calls'') id', ours.tgoldtable);
		execute format('create temp view %I as select nextval(''public.calls'') id', ours.tgnewtable);
		create temp table own (id int);
		execute format('create trigger borrowed after insert or update or delete on own execute function %s()', ours.tgfoid::regproc);
	end $$`, "insert into own values (1)", "update own set id = 2", "delete from own")
	if n := number(r, r.Out, "select nextval('calls')"); n != 1 {
		t.Errorf("the function read the views %d times", n-1)
	}
}

func TestRowTriggersShowNoKeysOfAnotherTable(t *testing.T) {
	r := newLoggedRig(t, testdb.Postgres(t), "create table closed (token text primary key)")
	const shown = "select count(keys) from freshsql_triggers.freshsql_readable"
	r.Exec(r.Out, "insert into closed values ('secret')")
	if n := number(r, r.Out, shown); n != 1 {
		t.Fatalf("%d rows have keys", n)
	}
	// In a restored dump, the OID can be any other table's.
	r.Exec(r.Out, "update "+changes+" set relation = 't'::regclass")
	if number(r, r.Out, shown) != 0 {
		t.Error("a table has the keys of another")
	}
}

func TestRowTriggersLogATableNewerThanTheSnapshot(t *testing.T) {
	r := newLoggedRig(t, testdb.Postgres(t))
	writer := r.Pin(r.Out)
	r.Exec(writer, "begin isolation level repeatable read", "select 1")
	r.Exec(r.Out, "create table m (id int primary key)")
	r.Check(r.Cache.InstallTriggers(t.Context(), "m"))
	r.Warm("select count(*) from m")
	r.Exec(writer, "insert into m values (1)", "commit")
	r.Miss("select count(*) from m")
}

func TestRowTriggersCountTheAskersTransactionAsOpen(t *testing.T) {
	r := newLoggedRig(t, testdb.Postgres(t))
	asker := r.Pin(r.Out)
	r.Exec(asker, "begin", "select from t for update")
	r.Exec(r.Out, "update u set w = 0")
	if number(r, asker, `select count(*) from freshsql_triggers.freshsql_news('', '', 0, '{}', '{}', false, '{}')
		where txid_current()::text = any (string_to_array(b, ','))`) != 1 {
		t.Error("the cursor has a transaction that can still write")
	}
	r.Exec(asker, "rollback")
}

func TestRowTriggersNoticeASchemaSwappedAndBack(t *testing.T) {
	r := newLoggedRig(t, testdb.Postgres(t), "create schema live", "create schema next",
		"create table live.m as select 1 id, 1 v", "create table next.m as select 1 id, 2 v")
	const swap = "alter schema live rename to x; alter schema next rename to live; alter schema x rename to next"
	const query = "select v from live.m where id = $1"
	r.Warm(query, 0)
	r.Exec(r.Out, swap)
	r.Fresh(query, 1)
	r.Exec(r.Out, swap)
	r.Fresh(query, 1)
}

func TestRowTriggersKeepSecrets(t *testing.T) {
	target := testdb.Postgres(t)
	user, auditor := "user_"+target.Database, "auditor_"+target.Database
	tables := []string{"open", "closed", "columns", "vault.hidden", "guarded", "later"}
	statements := []string{"create role " + user + " login", "create role " + auditor + " login", "create schema vault"}
	for _, table := range tables {
		statements = append(statements, "create table "+table+" (token text primary key, n int)")
	}
	r := newLoggedRig(t, target, append(statements, "grant select on t, open, vault.hidden, guarded, later to "+user, "grant select (n) on columns to "+user,
		"alter table guarded enable row level security", "alter default privileges grant all on tables to "+user)...)
	for _, table := range tables {
		r.Exec(r.Out, fmt.Sprintf("insert into %s values ('secret of %[1]s')", table))
	}
	// Within one transaction, the table's row in the catalog keeps its version.
	r.Exec(r.Out, "alter table later add extra int; insert into later values ('secret of a migration'); alter table later enable row level security")

	other := target.As(user).Open(t)
	for _, query := range []string{"select keys from freshsql_triggers.freshsql_readable", `select n.* from
		freshsql_triggers.freshsql_news('', '', 0, '{}', '{}', false, '{}') c, freshsql_triggers.freshsql_news('', c.id, 1, '{}', '{}', false, '{}') n`} {
		if seen, _ := r.Read(other, query); strings.Count(seen, "secret") != 1 || !strings.Contains(seen, "secret of open") {
			t.Errorf("the role sees %s", seen)
		}
	}
	for _, statement := range []string{"select * from " + changes, "delete from freshsql_triggers.freshsql_readable", "select freshsql_triggers.freshsql_note('t'::regclass, null, null)"} {
		_, err := other.Exec(statement)
		rig.RequireComplaint(t, err, "permission denied")
	}
	// A role can be given every table, the log included, and still be bound by row security.
	if kept, _ := r.Read(r.Out, "select keys from "+changes); strings.Contains(kept, "secret of guarded") {
		t.Errorf("the log holds %s", kept)
	}

	// Without keys, a reader still hears of the write, and of its columns.
	r.Exec(r.Out, "create policy everyone on guarded using (true)")
	reader := rig.Open(t, target.As(user), "cache_watch=triggers", nil)
	reader.Out = r.Out
	drops(reader, "update guarded set n = 1", "select n from guarded where token = 'secret of guarded'", "select token from guarded")
	drops(reader, "update t set v = 0 where id = 1", first, second)
}

func TestRowTriggersOnPartitions(t *testing.T) {
	r := newLoggedRig(t, testdb.Postgres(t), "create table p (id int, k int, v int, primary key (id, k)) partition by list (k)",
		"create table p1 partition of p for values in (1)", "create table p2 (v int, gone int, k int not null, id int not null)",
		"alter table p2 drop gone", "alter table p attach partition p2 for values in (2)", "insert into p values (1, 1, 0), (2, 2, 0), (3, 1, 0)")
	row := func(table string, id int) string { return fmt.Sprintf("select v from %s where id = %d", table, id) }
	drops(r, "update p2 set v = 1", row("p", 2), row("p", 1), "select id from p order by 1", "select sum(v) from p1")
	drops(r, "update p set v = 2 where id = 2", row("p2", 2), row("p", 1), "select count(*) from p")
	drops(r, "update p set k = 2 where id = 1", "select count(*) from p1", row("p", 3))
	drops(r, "update p set k = 1 where id = 1", row("p1", 1), row("p2", 2))

	r.Exec(r.Out, "create function refuse() returns trigger language plpgsql as $$ begin return null; end $$",
		"create trigger refuse before insert on p2 for each row when (new.id = 3) execute function refuse()")
	drops(r, "update p set k = 2 where id = 3", "select count(*) from p")
}

// The heir comes after the parent's triggers, which know nothing of its other columns.
func TestRowTriggersOnALateHeir(t *testing.T) {
	r := newLoggedRig(t, testdb.Postgres(t), "create table other (extra int)", "create table heir (id int not null, v int) inherits (other)",
		"insert into heir values (0, 3, 0)", "create function touch() returns trigger language plpgsql as $$ begin new.extra := 1; return new; end $$",
		"create trigger touch before update on heir for each row execute function touch()")
	r.Exec(r.Out, "alter table heir inherit t")
	r.RegainsHits("select extra from other")
	drops(r, "update t set v = 1 where id = 3", "select extra from other")
}

func TestRowTriggersLetAForeignPartitionBeWritten(t *testing.T) {
	target := testdb.Postgres(t)
	r := newLoggedRig(t, target, "create table p (k int) partition by list (k)", "create table p1 partition of p for values in (1)", "create table far (k int)")
	drops(r, "insert into p values (1)", "select count(*) from p1")
	r.Exec(r.Out, "create extension postgres_fdw",
		fmt.Sprintf("create server own foreign data wrapper postgres_fdw options (host '127.0.0.1', port '%s', dbname '%s')", target.Server.Port, target.Database),
		"create user mapping for current_user server own",
		"create foreign table p2 partition of p for values in (2) server own options (table_name 'far')")
	staysRight(r, "insert into p values (1), (2); update p set k = k", "select count(*) from p")
	r.Exec(r.Out, "delete from p")
}

func foreignServer(target testdb.Target) []string {
	return []string{"create table far as select * from t", "create extension postgres_fdw",
		fmt.Sprintf("create server own foreign data wrapper postgres_fdw options (host '127.0.0.1', port '%s', dbname '%s')", target.Server.Port, target.Database),
		"create user mapping for current_user server own"}
}

func TestATableCanGainAForeignHeir(t *testing.T) {
	const far = " server own options (table_name 'far')"
	const alone = "do $$begin execute (select format('create foreign table heir (%s)', string_agg(attname || ' ' || format_type(atttypid, atttypmod) || " +
		"case when attnotnull then ' not null' else '' end, ', ')) from pg_attribute where attrelid = 't'::regclass and attnum > 0) || $x$" + far + "$x$; end$$"
	for name, steps := range map[string][]string{
		"new": {"create foreign table heir () inherits (t)" + far},
		"after a deferred check": {"alter table t add unique (v) deferrable initially deferred", "begin", "update t set v = 30 - v",
			"create foreign table heir () inherits (t)" + far, "commit"},
		"adopted":     {alone, "alter foreign table heir inherit t"},
		"with others": {"create table middle (like t)", "create foreign table heir () inherits (middle)" + far, "alter table middle inherit t"},
	} {
		t.Run(name, func(t *testing.T) {
			target := testdb.Postgres(t)
			r := newLoggedRig(t, target, foreignServer(target)...)
			r.Warm(first)
			r.Exec(r.Pin(r.Out), steps...)
			r.Fresh(first)
			r.Exec(r.Out, "update t set v = id")
			r.Fresh(first)
			r.Exec(r.Out, "delete from t")
			r.Fresh(first)
			r.Exec(r.Out, "alter schema freshsql_triggers rename to old", "alter table u add more int")
		})
	}
}

// Only a superuser can make the event trigger that looks out for foreign heirs.
func TestAnOwnerWhoCanMakeForeignTablesLogsWholeTables(t *testing.T) {
	target := testdb.Postgres(t)
	r := newLoggedRig(t, target)
	r.Check(r.Cache.UninstallTriggers(t.Context()))
	owner := target.Database + "_owner"
	r.Exec(r.Out, foreignServer(target)...)
	r.Exec(r.Out, "create role "+owner, "alter table t owner to "+owner, "grant create on database "+target.Database+" to "+owner,
		"grant usage on foreign server own to "+owner)
	limited := target
	limited.DSN += "&role=" + owner
	r.Check(rig.Open(t, limited, "cache_watch=triggers", nil).Cache.InstallTriggers(t.Context(), "t"))
	r.Exec(r.Out, "create foreign table heir () inherits (t) server own options (table_name 'far')", "update t set v = 0")
}

func TestRowTriggersOnAStandby(t *testing.T) {
	t.Parallel()
	server := testdb.StartPostgres(t)
	primary := newLoggedRig(t, server.NewDatabase(t, "pq"))
	standby := testdb.StartStandby(t, server)
	for name, level := range map[string]string{"pq": "read committed", "pgx": "repeatable read"} {
		target := standby.Target(name, primary.Target.Database)
		target.DSN += "&default_transaction_isolation=" + strings.ReplaceAll(level, " ", "%20")
		r := rig.Open(t, target, "cache_watch=triggers", nil)
		replay := func() {
			const position = " - '0/0')::bigint"
			written := number(primary, primary.Out, "select (pg_current_wal_lsn()"+position)
			r.Until("the standby catches up", func() bool { return number(r, r.Out, "select (pg_last_wal_replay_lsn()"+position) >= written })
		}
		// A standby's snapshot does not list this transaction as open.
		slow := primary.Pin(primary.Out)
		primary.Exec(slow, "begin", "savepoint a", "update t set v = v + 1 where id = 1")
		for range 2 {
			primary.Exec(primary.Out, "update t set v = v + 1 where id = 2")
			replay()
			r.Warm(first)
			r.Refills(second)
		}
		primary.Exec(slow, "commit")
		replay()
		r.Hit(second)
		r.Refills(first)
	}
}

func TestRowTriggersBehindAPooler(t *testing.T) {
	t.Parallel()
	here := newLoggedRig(t, testdb.Postgres(t))
	pooler := testdb.StartPooler(t, here.Target)
	var r *rig.Rig
	for _, name := range []string{"pq", "pgx"} {
		r = rig.Open(t, pooler.Target(name), "cache_watch=triggers", nil)
		r.RegainsHits(first)
		drops(r, "update t set v = v + 1 where id = 1", first, second)
	}
	// A copy has the same catalog and log, but other transactions.
	copied := here.Target.Server.Target("pq", here.Target.Database+"_copy")
	elsewhere := testdb.Postgres(t)
	pooler.Point(t, elsewhere)
	testdb.Exec(t, elsewhere.Open(t), "select pg_terminate_backend(pid) from pg_stat_activity where datname = '"+here.Target.Database+"'",
		"create database "+copied.Database+" template "+here.Target.Database)
	testdb.Exec(t, copied.Open(t), "update t set v = 0 where id = 2", "delete from "+changes)
	pooler.Point(t, copied)
	r.Fresh(second)
}

func TestOwnWritesDropNoMoreThroughTheLog(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		r := newLoggedRig(t, target, "create table job (id int primary key, done bool, tries int, note text)", "insert into job values (1, false, 0, ''), (2, true, 0, '')")
		spared := []string{"select tries from job where id = 2", "select note from job where id = 1", "select tries from job where done = true"}
		for _, query := range spared {
			r.Warm(query)
		}
		for range 3 {
			r.Exec(r.App, "update job set tries = tries + 1 where id = 1 and done = false")
			r.Refills("select tries from job where id = 1")
			for _, query := range spared {
				r.Hit(query)
			}
		}
	}, "postgres")
}

func TestRowTriggersAskOnlyAboutTheTablesRead(t *testing.T) {
	r, stage := rig.NewStaged(t, testdb.Postgres(t), "cache_watch=triggers")
	r.Exec(r.Out, "create table p (k int) partition by list (k)", "create table p1 partition of p default")
	r.Check(r.Cache.InstallTriggers(t.Context(), "*"))
	r.Warm(sumT)
	r.Warm(sumU)
	asked, listed := stage.Count("freshsql_news"), stage.Count("freshsql_tables")
	for range 5 {
		r.Exec(r.Out, "update t set v = v + 1")
		r.Hit(sumU)
	}
	r.Miss(first) // with no question, since t has no children
	if asked, listed = stage.Count("freshsql_news")-asked, stage.Count("freshsql_tables")-listed; asked != 5 || listed != 0 {
		t.Errorf("five hits and a miss took %d questions and %d listings", asked, listed)
	}

	// The answers for u say nothing of t, once that has gone unread for a while.
	r.Warm(sumT)
	for range 8 {
		r.Exec(r.Out, "insert into p values (1)")
		r.Hit(sumU)
	}
	r.Exec(r.Out, "alter table t alter v type int using v + 1")
	r.Hit(sumU)
	r.Miss(sumT)
}

func TestRowTriggersShareAnAnswerAmongTables(t *testing.T) {
	r, stage := rig.NewStaged(t, testdb.Postgres(t), "cache_watch=triggers&cache_max_staleness=1m")
	r.Check(r.Cache.InstallTriggers(t.Context(), "*"))
	for round := range 4 {
		asked := stage.Count("freshsql_news")
		r.Exec(r.Out, "update t set v = v + 1")
		rig.Skip(61 * time.Second)
		r.Warm(sumT)
		r.Warm(sumU)
		if asked = stage.Count("freshsql_news") - asked; round > 1 && asked != 1 {
			t.Errorf("two tables took %d questions", asked)
		}
	}
}

func TestTriggersSpreadAWriteOnlyAsFarAsItReaches(t *testing.T) {
	const children, orphans, audit = "select count(*) from child", "select count(*) from orphan", "select count(*) from audit"
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		const cascading = " (id int, foreign key (id) references t (id) on delete cascade)"
		trigger := "create trigger note after delete on u for each row begin insert into audit values (1); end"
		if target.Engine == "postgres" {
			trigger = "create function note() returns trigger language plpgsql as $$ begin insert into audit values (1); return null; end $$;" +
				"create trigger note after delete on u for each row execute function note()"
		}
		r := rig.New(t, target, "cache_watch=triggers,self", "create table child"+cascading, "create table orphan"+cascading,
			"insert into child values (1), (2)", "insert into orphan values (1), (2)", "create table audit (n int)", trigger)
		r.Check(r.Cache.InstallTriggers(t.Context(), "t", "u", "child", "audit"))
		drops(r, "update u set w = 0", sumU, audit)
		drops(r, "delete from u", audit, sumT)
		switch target.Engine {
		case "postgres":
			drops(r, loadT, sumT, children, orphans)
		case "sqlite": // whose log does not say what kind of write it was
			drops(r, loadT, sumT, children)
		}
		drops(r, "delete from t where id = 1", children)
		// No trigger reports this table, but the parent's has been heard.
		r.Fresh(sumT)
		r.Warm(orphans)
		r.Exec(r.Out, "delete from t")
		r.Fresh(sumT)
		r.Miss(orphans)
	})
}
