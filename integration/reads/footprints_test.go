package reads

import (
	"fmt"
	"strings"
	"testing"

	"github.com/freshsql/freshsql/internal/rig"
	"github.com/freshsql/freshsql/internal/testdb"

	_ "github.com/freshsql/freshsql/redis"
)

func TestExplainShowsFootprintsWithoutValues(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		r := rig.New(t, target, "cache_watch=self", "create view everything as select * from t")
		for text, want := range map[string]string{
			"select v from t where id = 4711":          "(id, v), rows where id = ?",
			"update t set v = 4711 where id = 4711":    "(v), rows where id = ?",
			"select v from t where id = 4711 or v = 1": "any row",
			"select v from everything where id = 4711": "widened by",
		} {
			x, err := r.Cache.Explain(t.Context(), text)
			if r.Check(err); !strings.Contains(x.String(), want) || strings.Contains(fmt.Sprintf("%#v", x), "4711") {
				t.Errorf("%s: want %q and no value in\n%s", text, want, x)
			}
		}
	})
}

func TestWriteOfManyKeysCountsForItsTable(t *testing.T) {
	r := rig.New(t, testdb.PGX(t), "")
	const one = "select v from t where id = 1"
	r.Warm(one)
	r.Warm("select * from u")
	keys := make([]int64, 100_000)
	for i := range keys {
		keys[i] = int64(2*i + 1)
	}
	_, err := r.App.Exec("update t set v = v + 1 where id = any($1)", keys)
	r.Check(err)
	r.Miss(one)
	r.Hit("select * from u")
}

func TestRedisCostsNoSparedResult(t *testing.T) {
	target := testdb.Postgres(t)
	params := "cache_watch=self&cache_redis=" + testdb.StartRedis(t, testdb.RedisOptions{}).URL()
	writer := rig.New(t, target, params)
	other := rig.Open(t, target, params, nil)
	const byKey = "select v from t where id = $1"
	for _, r := range []*rig.Rig{writer, other} {
		r.Warm(byKey, 1)
		r.Warm(byKey, 2)
	}
	writer.Exec(writer.App, "update t set v = 0 where id = 2")
	writer.Hit(byKey, 1)
	other.Miss(byKey, 2)
	writer.Fresh(byKey, 2)
}

func TestArgumentThatAnotherPlaceCuts(t *testing.T) {
	long := strings.Repeat("n", 70)
	for _, c := range []struct{ column, argument, stored string }{
		{"letter", "abc", "a"}, {"letter", `\141`, "a"}, {"label", long, long[:63]},
	} {
		r := rig.New(t, testdb.Postgres(t), "", `create table cut (letter "char", label name, body text)`)
		query := "select count(*) from cut where " + c.column + " = $1 and body = $1"
		r.Warm(query, c.argument)
		r.Exec(r.App, fmt.Sprintf("insert into cut (%s, body) values ('%s', '%[2]s')", c.column, c.stored))
		r.Miss(query, c.argument)
	}
}
