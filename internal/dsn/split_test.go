package dsn

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgconn"
)

var splits = []struct{ dsn, rest, params string }{
	{"", "", ""},
	{"postgres://u:p@h/db?cache_size=1mb", "postgres://u:p@h/db", "{cache_size 1mb}"},
	{"postgres://h/db?b=%2f+&CACHE_TTL.Sales=1h&&a", "postgres://h/db?b=%2f+&&a", "{cache_ttl.Sales 1h}"},
	{"postgres://h?cache_redis=redis://:a+b@r/0?db=1&x=y", "postgres://h?x=y", "{cache_redis redis://:a+b@r/0?db=1}"},
	{"postgres://h:5432?user=a@b&cache_size=1", "postgres://h:5432?user=a@b", "{cache_size 1}"},
	{"postgres://u:a?cache_x=1&cache_y=2@h/db?cache_size=1", "postgres://u:a?cache_x=1&cache_y=2@h/db", "{cache_size 1}"},
	{"postgres:///db?cache_etl_query=select+max(a)%20/%202&cache_verify=5%", "postgres:///db", "{cache_etl_query select max(a) / 2} {cache_verify 5%}"},
	{"postgres://h/cache_db?statement_cache_capacity=0&password=?cache_a", "postgres://h/cache_db?statement_cache_capacity=0&password=?cache_a", ""},
	{"host=h cache_size=1mb  dbname=d ", "host=h dbname=d ", "{cache_size 1mb}"},
	{"cache_size = '64 MiB'\thost = h\ncache_ttl= 1h", "host = h", "{cache_size 64 MiB} {cache_ttl 1h}"},
	{`password='a\' cache_size=1' cache_etl_query='select \'a\\\''user=u`, `password='a\' cache_size=1' user=u`, `{cache_etl_query select 'a\'}`},
	{`password=a\ cache_size=1\  cache_ttl=1h`, `password=a\ cache_size=1\ `, "{cache_ttl 1h}"},
	{"password=x@tcp(h)/d?cache_a=1 cache_redis=redis://r/0", "password=x@tcp(h)/d?cache_a=1", "{cache_redis redis://r/0}"},
	{"cache_driver=pgx", "", "{cache_driver pgx}"},
	{"u:p@tcp(h:3306)/db?parseTime=true&cache_watch=self", "u:p@tcp(h:3306)/db?parseTime=true", "{cache_watch self}"},
	{"u:a@/b?cache_x=1&c@tcp(h)/db?cache_redis=redis://:p@r/0", "u:a@/b?cache_x=1&c@tcp(h)/db", "{cache_redis redis://:p@r/0}"},
	{"u:a/b?cache_x=1@/db?cache_watch=self", "u:a/b?cache_x=1@/db", "{cache_watch self}"},
	{"file://?cache_x=1@unix(/run/my.sock)/?cache_watch=self", "file://?cache_x=1@unix(/run/my.sock)/", "{cache_watch self}"},
	{"/db?cache_redis=redis://:p@r", "/db", "{cache_redis redis://:p@r}"},
	{"file:a.db?cache=shared&cache_ttl=1h&_pragma=cache_size(9)&_cache_size=1", "file:a.db?cache=shared&_pragma=cache_size(9)&_cache_size=1", "{cache_ttl 1h}"},
	{"cache_test.db?cache_size=1", "cache_test.db", "{cache_size 1}"},
	{`C:\a b\c.db?cache_size=1`, `C:\a b\c.db`, "{cache_size 1}"},
	{":memory:?cache_size", ":memory:", "{cache_size }"},
	{"a.db?", "a.db?", ""},
}

func TestSplit(t *testing.T) {
	for _, c := range splits {
		rest, params, err := Split(c.dsn)
		if got := fmt.Sprint(params); err != nil || rest != c.rest || got != "["+c.params+"]" {
			t.Errorf("%s: got %q, %s, %v", c.dsn, rest, got, err)
		}
	}
}

func TestSplitErrors(t *testing.T) {
	for dsn, want := range map[string]string{
		"password='hunter2 cache_size=1":                       "does not end",
		"password=my cache_hunter2":                            "single quotes",
		"postgres://h/db?cache_redis=redis://:hunter2%@r":      "cache_redis: bad % escape",
		"postgres://u:hunter2@h/db&cache_size=1mb":             "put ? before",
		"postgres://u:hunter2@h/db?sslmode=off?cache_size=1mb": "put ? before",
		"a.db&cache_size=1mb":                                  "put ? before",
		"a.db&cache_redis=redis://:hunter2@r":                  "put ? before",
	} {
		if _, _, err := Split(dsn); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", dsn, err)
		}
	}
}

func TestDriversGetAnyPassword(t *testing.T) {
	pieces := []string{"?", "/", "@", "&", ":", "=", " ", "'", `\`, "(", ")", "%", "#", "a", "cache_size=1", "tcp(h)"}
	random := rand.New(rand.NewPCG(1, 2))
	want := []Param{{"cache_redis", "redis://:p@r/0"}}
	for range 3000 {
		password := ""
		for range 1 + random.IntN(7) {
			password += pieces[random.IntN(len(pieces))]
		}
		rest, params, err := Split("u:" + password + "@tcp(h:1)/db?cache_redis=redis://:p@r/0&parseTime=true")
		if c, parseErr := mysql.ParseDSN(rest); err != nil || parseErr != nil || c.Passwd != password || !c.ParseTime || !slices.Equal(params, want) {
			t.Fatalf("MySQL, %q: got %q, %v, %v", password, rest, params, err)
		}
		quoted := strings.NewReplacer(`\`, `\\`, "'", `\'`).Replace(password)
		rest, params, err = Split("password='" + quoted + "' cache_redis=redis://:p@r/0 dbname=db sslmode=disable")
		if c, parseErr := pgconn.ParseConfig(rest); err != nil || parseErr != nil || c.Password != password || c.Database != "db" || !slices.Equal(params, want) {
			t.Fatalf("key=value, %q: got %q, %v, %v", password, rest, params, err)
		}
	}
}

func FuzzSplit(f *testing.F) {
	for _, c := range splits {
		f.Add(c.dsn)
	}
	f.Fuzz(func(t *testing.T, dsn string) {
		rest, params, err := Split(dsn)
		if err != nil {
			return
		}
		if params == nil && rest != dsn {
			t.Fatalf("no parameter, yet the DSN became %q", rest)
		}
		for _, p := range params {
			if !strings.HasPrefix(p.Name, paramPrefix) {
				t.Fatalf("took %q", p.Name)
			}
		}
		left := dsn
		for i := range len(rest) {
			var found bool
			if _, left, found = strings.Cut(left, rest[i:i+1]); !found {
				t.Fatalf("%q is not what a removal leaves", rest)
			}
		}
		driversFor(rest)
		RedactParseError(dsn, rest)
	})
}
