package parser

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestTrim(t *testing.T) {
	for _, c := range []struct {
		dialect    Dialect
		text, core string
		hints      Hints
	}{
		{Postgres, " select 1\n", "select 1", Hints{}},
		{Postgres, "/* a /* b */ */ select /* c */ 1 -- d", "select /* c */ 1", Hints{}},
		{Postgres, "/* a */ /*+ SeqScan(t) */ select 1 /* b */", "/*+ SeqScan(t) */ select 1", Hints{}},
		{Postgres, "-- a", "", Hints{}},
		{Postgres, "select 1 /* open", "select 1 /* open", Hints{}},
		{MySQL, "# a\nselect 1 /*! , 2 */ /*M! , 3 */ -- b", "select 1 /*! , 2 */ /*M! , 3 */", Hints{}},
		{MySQL, "select 1 --1", "select 1 --1", Hints{}},
		{Generic, "select 1 --1", "select 1 --1", Hints{}},
		{SQLite, "/* a */ select 1 /* b */", "select 1 /* b */", Hints{}},
		{SQLite, "select (select 1 from t) is distinct from 2 -- b", "select (select 1 from t) is distinct from 2 -- b", Hints{}},
		{SQLite, "select 1 from t /* b */", "select 1 from t", Hints{}},
		{Postgres, "select 1 /* FreshSQL : Bypass */", "select 1", Hints{Bypass: true}},
		{Postgres, "select /*freshsql:max_age = 1.5m*/ 1", "select /*freshsql:max_age = 1.5m*/ 1", Hints{MaxAge: "1.5m"}},
		{Postgres, "select '/* freshsql:bypass */'", "select '/* freshsql:bypass */'", Hints{}},
		{Postgres, "select 1 -- freshsql:maxage=1m", "select 1", Hints{Bypass: true, Malformed: true}},
		{Postgres, "select 1 -- freshsql:max_age=5 minutes", "select 1", Hints{Bypass: true, Malformed: true}},
		{Postgres, "select 1 -- freshsql:max_age=1m freshsql:max_age=2m", "select 1", Hints{Bypass: true, Malformed: true, MaxAge: "1m"}},
	} {
		s := Syntax{Dialect: c.dialect}
		if core, hints := Trim(c.text, s); core != c.core || hints != c.hints {
			t.Errorf("Trim(%q) = %q, %+v, want %q, %+v", c.text, core, hints, c.core, c.hints)
		}
		if n := testing.AllocsPerRun(5, func() { Trim(c.text, s) }); n > 0 {
			t.Errorf("Trim(%q) allocates %v times", c.text, n)
		}
	}
}

func TestNamesClock(t *testing.T) {
	check := func(d Dialect, want bool, values ...string) {
		t.Helper()
		for _, value := range values {
			if NamesClock(d, value) != want {
				t.Errorf("NamesClock(%d, %q) is not %v", d, value, want)
			}
		}
	}
	check(Postgres, true, "now", "NOW()", " Today 10:00", "{now}", "[yesterday,)", `{"at": "tomorrow"}`, "(bob,now)",
		"today allballs", "10:00 pm CET tomorrow", "today 10:00 America/Argentina/Buenos_Aires", "today Japan")
	check(Postgres, false, "", "2030-01-01", "snow", "nowhere", "Buy now", "see you tomorrow", "Hello, now what?", "subsec")
	check(SQLite, true, "now", "NOW", "subsec", "subsecond", "now\x00x")
	check(SQLite, false, "today", "now what")
	check(MySQL, false, "now")
	check(Generic, true, "today", "subsec")
}

func TestParsePurge(t *testing.T) {
	for text, want := range map[string]string{
		"Call SAPurgeAllCache()":                            "{1 []}",
		"/* a */ CALL sapurgeallcache; -- b":                "{1 []}",
		"{call SAPurgeCacheByTable(NULL, '', ?, ?)}":        "{2 [{ 0} { 0} { 1} { 2}]}",
		"call SAPurgeCacheByDatabase( $2 );":                "{3 [{ 2}]}",
		"call SAPurgeCacheByQuery('select ''a\\'' from t')": "{4 [{select 'a\\' from t 0}]}",
		"call SAPurgeCacheByTable('t')":                     "takes 4 arguments (database, catalog, schema, table), not 1",
		"call SAPurgeCacheByDatabase(shop)":                 "quoted strings",
		"call SAPurgeCacheByDatabase('a":                    "quoted strings",
		"call SAPurgeAllCache(); select 1":                  "must stand alone",
		"call other()":                                      "no purge",
		"select 'call SAPurgeAllCache()'":                   "no purge",
	} {
		p, ok, err := ParsePurge(text)
		got := fmt.Sprint(p)
		if err != nil {
			got = err.Error()
		}
		if !ok {
			got = "no purge"
		}
		if !strings.Contains(got, want) {
			t.Errorf("ParsePurge(%q): %s, want %s", text, got, want)
		}
	}
}

func TestSplitName(t *testing.T) {
	for typed, want := range map[string]string{
		" Sales ":       "[{Sales false}]",
		"order details": "[{order details false}]",
		`a . "B.""c"`:   `[{a false} {B."c true}]`,
		"[a].`b`.'c'.d": "[{a true} {b true} {c true} {d false}]",
		"a.b.c.d.e":     "more than 4 parts",
		"a.":            "empty",
		`"a`:            "unclosed",
		`"a" b`:         "needs a dot",
	} {
		if got := fmt.Sprint(SplitName(typed)); !strings.Contains(got, want) {
			t.Errorf("SplitName(%q) = %s, want %s", typed, got, want)
		}
	}
}

func TestSplit(t *testing.T) {
	for dialect, statements := range map[Dialect][]string{
		Postgres: {"select ';'", "do $$ begin; end $$", "create rule r as on insert to t do (select 1; select 2)",
			"create function f(begin int) returns int begin atomic select case when true then 1 end; end", "begin", "end"},
		SQLite: {"create trigger g after update on t begin update u set begin = case when 1 then 2 end; select 1; end", "end"},
		MySQL: {"create table event (begin int)", "create trigger g before insert on t for each row if a then set b = 1; end if",
			`create procedure p() a: begin declare continue handler for not found begin end; b: loop leave b; end loop b;
				case x when 1 then select case when a then if(b, 1, 2) end, end from t; end case;
				repeat do repeat('a', 2); until 1 end repeat; while a do set a = 1; end while; end a`, "commit"},
	} {
		script := ";-- a;\n" + strings.Join(statements, " ; /* b; */ ") + ";;"
		if got := split(script, Syntax{Dialect: dialect}); !slices.Equal(got, statements) {
			t.Errorf("dialect %d:\n got %q\nwant %q", dialect, got, statements)
		}
	}
}

func FuzzText(f *testing.F) {
	for _, seed := range []string{
		`select e'\'', u&"\0061" uescape '!', $a$ $a$, [a], :a /*! 1 */ -- freshsql:max_age=1m`,
		"create trigger g after update on t begin copy t from stdin; fetch next from c; set a = 1, b = 2; end",
		"{call SAPurgeCacheByTable(?, $1, 'a', null)}", `a."b".[c]`, "{today 10:00 a/b}",
	} {
		f.Add(seed, uint8(1))
	}
	f.Fuzz(func(t *testing.T, text string, mode uint8) {
		s := Syntax{Dialect: Dialect(mode & 3), BackslashEscapes: mode&4 != 0, ANSIQuotes: mode&8 != 0, Unsure: mode&16 != 0}
		core, _ := Trim(text, s)
		whole, trimmed := Parse(text, s), Parse(core, s)
		if !whole.Unclear && !slices.Equal(whole.Mentions, trimmed.Mentions) {
			t.Errorf("trimming %q to %q changes its names", text, core)
		}
		if n := len(split(text, s)); n != whole.Statements {
			t.Errorf("%q splits into %d, but has %d statements", text, n, whole.Statements)
		}
		if parts, err := SplitName(text); (parts == nil) == (err == nil) {
			t.Errorf("SplitName(%q) = %v, %v", text, parts, err)
		}
		if _, ok, err := ParsePurge(text); err != nil && !ok {
			t.Errorf("ParsePurge(%q) fails on other text", text)
		}
		ParseBody(text, s)
		NamesClock(s.Dialect, text)
	})
}

// split returns the statements as Parse reads them.
func split(text string, s Syntax) []string {
	var statements []string
	for _, piece := range statementsOf(text, s, 1) {
		statements = append(statements, piece.Text)
	}
	return statements
}
