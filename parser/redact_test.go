package parser

import (
	"strings"
	"testing"
)

func TestRedact(t *testing.T) {
	for _, c := range []struct {
		dialect    Dialect
		text, want string
	}{
		{Postgres, "/* id=7 */ select \"A b\"\r\n from t -- x\n where v = 'it''s' and w=-1.5e3;", `select "A b" from t where v = ? and w=-?`},
		{Postgres, "select $x$ a $x$, E'a\\'b', U&'a', 0xBEEF, 1_000, TRUE, null, 'a'\n'b'", "select ?, ?, ?, ?, ?, ?, null, ?"},
		{Postgres, "select 1 where a in ($1, $2,$3) or b in ( 1,2 ) or c = array['a', 'b']", "select ? where a in (?, ...) or b in ( ?, ... ) or c = array[?, ...]"},
		{Postgres, "select a, 'unclosed", "select a, ..."},
		{Postgres, "select a = 'Mr O' Brien'", "select a = ..."},
		{Postgres, "select a = 'O'Brien D'Arcy'", "select a = ..."},
		{MySQL, "select \"text\", `name`, 0xBEEF, x'ab', 'a\\'b' /*+ hint(1) */ /*! , 5 */ # note", "select ?, `name`, ?, x?, ? , ?"},
		{SQLite, `select "t"."a", [b] from "t" where c = "text" or d is distinct from "text" or e = :e`, `select "t"."a", [b] from "t" where c = ? or d is distinct from ? or e = ?`},
		{Generic, `select a from t where b = 'x\' and c = 'text'`, "select a from t where b = ..."},
		{Generic, "select a // text", "select a ..."},
		{Postgres, "select " + strings.Repeat("a+", 500), "select " + strings.Repeat("a+", 97) + " ..."},
	} {
		if got := Redact(c.text, Syntax{Dialect: c.dialect, BackslashEscapes: c.dialect == MySQL}, 200); got != c.want {
			t.Errorf("%q\n got %s\nwant %s", c.text, got, c.want)
		}
	}
}

func FuzzRedact(f *testing.F) {
	f.Add("select a in (1, 2) from t where b = ", uint8(1))
	f.Fuzz(func(t *testing.T, head string, dialect uint8) {
		s := Syntax{Dialect: Dialect(dialect % 4)}
		text := head + "\n'hunter2'"
		if got := Redact(text, s, 100); !strings.Contains(head, "[") && !strings.Contains(head, "hunter2") && strings.Contains(got, "hunter2") {
			t.Errorf("%q kept its literal: %q", text, got)
		}
	})
}

func FuzzOrder(f *testing.F) {
	f.Add("select a, f(b) c from (select 1 limit 1) t order by f(b) desc, 1, t.a limit 1, 2;; select", uint8(1))
	f.Add("select order by , 0 limit", uint8(3))
	f.Fuzz(func(t *testing.T, text string, dialect uint8) {
		s := Syntax{Dialect: Dialect(dialect % 4)}
		for _, key := range OrderOf(text, s, []string{"a", "c"}).Keys {
			if key < 0 || key > 1 {
				t.Errorf("%q is sorted by column %d of two", text, key)
			}
		}
	})
}
