package differential

import (
	"strings"
	"testing"

	"github.com/freshsql/freshsql/internal/rig"
	"github.com/freshsql/freshsql/internal/testdb"
)

var longName = strings.Repeat("long_", 14)

// corners are too rare for the generators. Each write changes its read's result. They
// start from the rig's tables: t(id, v) with the ids 1 and 2, and u(id, w) with the id 1.
var corners = []struct{ name, on, setup, read, write string }{
	{"ON of a join around a cross join", "pq", "",
		"select t.v from t left join u cross join u x on t.id = 1 order by 1", "update t set v = 0 where id = 2"},
	{"ON of a join around a natural join", "pq mysql", "",
		"select t.v from t left join u natural join (select 1 one) x on t.id = 1 order by 1", "update t set v = 0 where id = 2"},
	{"relevance depends on other rows", "mysql", "create table d (id int primary key, body text, fulltext (body)); insert into d values (1, 'apple'), (2, 'pear')",
		"select match (body) against ('apple') from d where id = 1", "insert into d values (3, 'plum')"},
	{"a name that the server cuts short", "pq", "alter table t add " + longName + " int",
		"select " + longName + " from t where id = 1", "update t set " + longName[:63] + " = 1"},
	{"a name with escapes", "pq", "", `select U&"\0076" from t where id = 1`, "update t set v = 0"},
	{"a name in another case", "mysql", "alter table t add é int", "select É from t where id = 1", "update t set é = 1"},
	{"a name with a capital that is not folded", "pq sqlite", "alter table t add É int", "select É from t where id = 1", "update t set É = 1"},
	{"a name that begins with a digit", "mysql", "alter table t add 2fa int", "select 2fa from t where id = 1", "update t set `2fa` = 1"},
	{"a keyword after a dot", "pq mysql", "", "select sum(t.v) from t, (select 1 as \"order\") x where t.id = 1 and x.order = 2 or true", "update t set v = 0 where id = 2"},
	{"a keyword as a column", "sqlite mysql", "alter table t add end int", "select end from t where id = 1", "update t set end = 1"},
	{"ROWS FROM", "pq", "", "select count(*) from t, rows from (generate_series(1, t.v))", "update t set v = 1"},
	{"a row's version", "pq", "", "select xmin from t where id = 1", "update t set v = 0"},
	{"a row's place", "pq", "", "select ctid from t where id = 1", "update t set v = 0"},
	{"AND in RETURNING", "mariadb", "", "select v from t where id = 2", "delete from t where v = 20 returning v > 0 and id = 1"},
	{"a number cast to a truth", "pq", "alter table t add f boolean", "select count(*) from t where f", "insert into t values (3, 0, 2::boolean)"},
	{"an hour of one digit", "mysql", "alter table t add at datetime", "select count(*) from t where at >= '2024-03-01'", "insert into t values (3, 0, '2024-03-02 1')"},
	{"a uuid that is not stored as it is", "mariadb", "create table d (k uuid not null)",
		"select count(*) from d where k = '00000000-0000-0000-0000-000000000000'", "insert ignore into d values ('{a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11}')"},
	{"a trigger written in C", "pq", "create extension moddatetime; alter table t add at timestamp; create trigger stamp before update on t for each row execute function moddatetime(at)",
		"select at from t where id = 1", "update t set v = 0"},
	{"a built-in trigger", "pq", "alter table t add body text, add words tsvector; create trigger words before update on t for each row execute function tsvector_update_trigger(words, 'pg_catalog.simple', body)",
		"select words from t where id = 1", "update t set body = 'a'"},
	{"a unique index with its own collation", "sqlite", "create table d (k text, n int); create unique index k on d (k collate nocase); insert into d values ('a', 0)",
		"select n from d where k = 'a'", "insert into d values ('A', 1) on conflict (k) do update set n = 1"},
	{"a column named true", "sqlite", `alter table t add "true" int default 2`, "select v from t where id = true", "update t set v = 0 where id = 2"},
}

func TestCorners(t *testing.T) {
	for _, c := range corners {
		t.Run(c.name, func(t *testing.T) {
			testdb.Each(t, func(t *testing.T, target testdb.Target) {
				r := rig.New(t, target, "cache_watch=self", strings.FieldsFunc(c.setup, func(c rune) bool { return c == ';' })...)
				r.Fresh(c.read)
				before, _ := r.Read(r.App, c.read)
				r.Exec(r.App, c.write)
				if after, _ := r.Read(r.Out, c.read); after == before {
					t.Fatal("the write changes nothing")
				}
				r.Fresh(c.read)
			}, strings.Fields(c.on)...)
		})
	}
}

// pgx cuts the fraction off an argument that stands for an integer.
func TestFractionMatchesAnInteger(t *testing.T) {
	const read = "select v from t where id = $1"
	r := rig.New(t, testdb.PGX(t), "cache_watch=self")
	r.Warm(read, 1.4)
	r.Exec(r.App, "update t set v = 0 where id = 1")
	r.Miss(read, 1.4)
}

func TestSearchTriggerSetsOnlyItsColumn(t *testing.T) {
	const words, other = `select "Words" from t where id = 1`, "select v from t where id = 1"
	for _, call := range []string{`tsvector_update_trigger("Words", 'pg_catalog.simple', body)`, `tsvector_update_trigger_column('Words', config, body)`} {
		r := rig.New(t, testdb.PGX(t), "cache_watch=self", `alter table t add body text, add "Words" tsvector, add config regconfig default 'simple'`,
			"create trigger words before update on t for each row execute function "+call)
		r.Warm(words)
		r.Warm(other)
		r.Exec(r.App, "update t set body = 'a' where id = 1")
		r.Miss(words)
		r.Hit(other)
	}
}
