package catalog

import (
	"strings"
	"testing"

	"github.com/freshsql/freshsql/parser"
)

func TestOnlyTextColumnsNeedAQuestion(t *testing.T) {
	f := fixtures()["postgres"]
	for text, want := range map[string]int{"select x::date, sold from t": 0, "select sold::date, date(t.sold) from t": 1} {
		if e := f.catalog.Analyze(text, f.options); e.Refusal.Cause != None || len(e.TextColumns) != want {
			t.Errorf("%s: got %v and %v, want %d columns", text, e.Refusal, e.TextColumns, want)
		}
	}
}

func TestTracingEndsOnLargeStatements(t *testing.T) {
	f := fixtures()["postgres"]
	for name, shape := range shapes {
		text := strings.Replace(shape(5000), "select ", "select sold::date, ", 1)
		if e := f.catalog.Analyze(text, f.options); e.Refusal.Cause != Clock && e.TextColumns == nil {
			t.Errorf("%s: the cast went unseen", name)
		}
	}
}

// FuzzTrace also reaches the texts that Analyze refuses before it traces them.
func FuzzTrace(f *testing.F) {
	all := fixtures()
	for name := range all {
		for _, c := range readCases(f, name) {
			f.Add(c.text)
		}
	}
	f.Add("with recursive r (a) as (values (1), (2) union select a from r) select case a when 1 then {t '1'} end at time zone 'z' from r")
	f.Add("declare a, b date default 1; begin select into a x from (t join u using (x)) j; return timestampdiff(day, a, if(a, b)); end")
	f.Fuzz(func(_ *testing.T, text string) {
		for _, name := range []string{"postgres", "mysql", "sqlite"} {
			x := all[name]
			a := &analysis{Catalog: x.catalog, Effects: &Effects{}, dialect: x.options.Syntax.Dialect}
			if tree := parser.ParseTree(text, x.options.Syntax); tree != nil {
				newTracer(a).routine(&Function{Body: text}, tree, value{})
			}
		}
	})
}
