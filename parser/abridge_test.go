package parser

import (
	"fmt"
	"maps"
	"reflect"
	"strings"
	"testing"
)

// effectsOf leaves out the facts that only caching a result needs.
func effectsOf(text string, s Syntax) (Facts, map[Mention]bool) {
	f := *Parse(text, s)
	mentions := map[Mention]bool{}
	for _, m := range f.Mentions {
		if m.Role == Relation || m.Role == Call {
			mentions[m] = true
		}
	}
	f.Mentions, f.Placeholders, f.ClockText = nil, 0, false
	return f, mentions
}

func TestAbridgeKeepsEffects(t *testing.T) {
	values := []string{"%d", "-%d", "'it''s %d'", "null /* %d */", "%d.5"}
	for _, c := range []struct{ head, item, tail string }{
		{"select v from t where id in (0", ", #", ") and f(v, 1, 2) > 0"},
		{"select v from t where a = 0", " or a = # and b = #", " for update"},
		{"select 1, 2 from t", " union all select 0, #", " union select g(1), 2 from u"},
		{"insert into t values (0, 0)", ",\n(#, lower(#))", ", (1, nextval('s')); delete from u; commit"},
		{"update t set v = case id", " when # then #", " end where id in (select id from u)"},
		{"select 0", ", #", ", set_config('a.b', 'c', true)"},
		{"select 0", ", #", "; set autocommit = 0; create temporary table x (a int)"},
		{"select 0", ", #", ", 'unclosed"},
	} {
		var b strings.Builder
		b.WriteString(c.head)
		for i := range 5000 {
			b.WriteString(strings.ReplaceAll(c.item, "#", fmt.Sprintf(values[i%7%len(values)], i)))
		}
		text := b.String() + c.tail
		for _, d := range []Dialect{Postgres, MySQL, SQLite, Generic} {
			s := Syntax{Dialect: d}
			short := Abridge(text, s)
			got, gotNames := effectsOf(short, s)
			want, wantNames := effectsOf(text, s)
			if !reflect.DeepEqual(got, want) || !maps.Equal(gotNames, wantNames) {
				t.Errorf("%v: %s\n got %+v %v\nwant %+v %v", d, c.head, got, gotNames, want, wantNames)
			}
			if len(short) > len(text)/5 {
				t.Errorf("%v: %s: %d of %d bytes are left", d, c.item, len(short), len(text))
			}
		}
	}
}

func FuzzAbridge(f *testing.F) {
	f.Add("insert into t values (1", ", 'a'", "); delete from u")
	f.Add("update 't' set a = 1", " or b = -2", " returning 1")
	f.Fuzz(func(t *testing.T, head, item, tail string) {
		text := head + strings.Repeat(item, keptItems+8) + tail
		for _, d := range []Dialect{Postgres, MySQL, SQLite, Generic} {
			s := Syntax{Dialect: d}
			want, _ := effectsOf(text, s)
			got, _ := effectsOf(Abridge(text, s), s)
			if !got.Unclear && (want.DDL && !got.DDL || want.Unclear || want.Statements != got.Statements) {
				t.Errorf("%v:\n got %+v\nwant %+v", d, got, want)
			}
		}
	})
}
