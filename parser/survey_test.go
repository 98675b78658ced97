package parser

import (
	"fmt"
	"strings"
	"testing"
)

// oneTable is a schema whose only table is e(at, name).
type oneTable struct{}

func (oneTable) Columns(_, table string) []string {
	if table != "e" {
		return nil
	}
	return []string{"at", "name"}
}
func (oneTable) IsText(c ColumnName) bool { return c.Column == "name" }
func (oneTable) IsBuiltIn(string) bool    { return true }

func spell(s Snippet, literals []string) (text string) {
	for _, f := range s {
		switch text += f.Text; {
		case f.Instant > 0:
			text += literals[f.Instant-1]
		case f.Argument > 0:
			text += fmt.Sprint("$", f.Argument)
		}
	}
	return text
}

// Each case has its bounds in «», with U for an upper one and = if a row on it counts as above it.
var boundCases = []string{
	"select 1 from e where at >= «='2026-01-01'» and at <= «U$1» or «U=now() - interval '1 day'» > e.at",
	"select 1 from (select * from e) x where (at not between «=$1::date» and «Uto_timestamp(1772359500)»)",
	"select at > «1772359500» from e join f on e.at < «U=$1»",
	"select 1 from e where at > «1" + strings.Repeat(" + 1", 100) + "»",
	"select 1 from e where at between symmetric $1 and $2",
	"select 1 from e where at = $1 or at + 1 > $2 or at > $3 + at or at > random() or at > current_date or at > 5 - extract(epoch from now())",
	"select 1 from e where 1 = at > $1 or at > $2 is null or at > ('n' || 'ow')::date",
	"select 1 from e natural join f where at > $1",
	"select 1 from e x(name, at) where at > $1",
	"select 1 from e where exists (select from f where at > $1)",
	"select 1 from f where exists (select from g join h on at > $1 join e on true)",
	"select 1 from e group by 1 having at > $1",
	"with e as (select 1 as at) select 1 from e where at > $1",
}

func TestBounds(t *testing.T) {
	unmark := strings.NewReplacer("«U=", "", "«U", "", "«=", "", "«", "", "»", "")
	for _, want := range boundCases {
		text, syntax := unmark.Replace(want), Syntax{Dialect: Postgres}
		_, literals := Instants(text, syntax)
		bounds, around := NewSurvey(text, syntax, oneTable{}).Bounds()
		got := spell(around[0], literals)
		for i, b := range bounds {
			got += "«" + map[bool]string{true: "U"}[b.Upper] + map[bool]string{true: "="}[b.AtOrAbove] + spell(b.Value, literals) + "»" + spell(around[i+1], literals)
		}
		if got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func FuzzSurvey(f *testing.F) {
	for _, text := range append(boundCases, "select date('now', ?), 'Today', extract(year from now()), timezone(now()) from e where name in ('now')") {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, d := range []Dialect{Postgres, MySQL, SQLite} {
			s := NewSurvey(text, Syntax{Dialect: d}, oneTable{})
			if s == nil {
				continue
			}
			s.Mask(false)
			_, literals := Instants(text, Syntax{Dialect: d})
			bounds, around := s.Bounds()
			var whole string
			for i, piece := range around {
				if whole += spell(piece, literals); i < len(bounds) {
					whole += spell(bounds[i].Value, literals)
				}
			}
			if around != nil && s.Arguments() == 0 && whole != text {
				t.Errorf("%q comes back as %q", text, whole)
			}
		}
	})
}
