package workload

import (
	"fmt"
	"strings"
	"testing"

	"github.com/freshsql/freshsql/parser"
)

// read returns each statement as "line calls text", or the error.
func read(name, data string) string {
	text, err := Text([]byte(data))
	if err != nil {
		return err.Error()
	}
	w, err := Parse(name, text, parser.Syntax{Dialect: parser.Postgres})
	if err != nil {
		return err.Error()
	}
	var all []string
	for _, st := range w.Statements {
		all = append(all, fmt.Sprint(st.Line, " ", st.Calls, " ", st.Text))
	}
	return strings.Join(all, "|")
}

const notUTF8 = " is not UTF-8 text: save it with the encoding UTF-8"

var files = []struct{ kind, name, data, want string }{
	{"script", "a.sql", "select 1;\nselect 1", "1 1 select 1|2 1 select 1"},
	{"script like a header", "-", "select id,query,calls\nfrom log", "1 1 select id,query,calls\nfrom log"},
	{"script with a later line like one", "-", "select\nquery,\ncalls from log", "1 1 select\nquery,\ncalls from log"},
	{"mark and CRLF", "a.sql", "\ufeffselect 'ü';\r\nselect 2\r\n", "1 1 select 'ü'|2 1 select 2"},
	{"Windows-1252", "a.sql", "select 1;\r\n\r\nselect 'Z\xfcrich'", "line 3" + notUTF8},
	{"Mac Roman", "a.csv", "query\rselect 'Z\x9frich'", "line 2" + notUTF8},
	{"UTF-16", "a.sql", "\xff\xfes\x00e\x00", "line 1" + notUTF8},
	{"UTF-16 without a mark", "a.sql", "s\x00e\x00", "line 1" + notUTF8},
	{"empty", "a.sql", "-- nothing", "it holds no statement"},

	{"export", "-", "userid,query,calls\n1,\"select a,\n\"\"b\"\"\",7\n1,select $1;,2\n2,select $1,3\n3,,4\n", "2 7 select a,\n\"b\"|4 5 select $1"},
	{"semicolons", "a.txt", "\ufeff\r\n\"CALLS\"; Query \r\n1.200;select 1, 2\r\n;\r\n\r\n3; \"select ';'\r\n\";;", "3 1200 select 1, 2|6 3 select ';'"},
	{"tabs", "a.TSV", "\tquery\tcalls\n\tselect 1, 2; \t1,200", "2 1200 select 1, 2"},
	{"CR between rows and LF in a cell", "a.csv", "query\r\"select\n1\"\rselect 2\r", "2 1 select\n1|4 1 select 2"},
	{"title", "a.csv", "sep=,\nTop \"queries\"\n\nquery,calls\nselect 1,0", "5 0 select 1"},
	{"lone column", "-", "query\nselect 1, 2\n\"select 1, 2\"\nselect ';'", "2 2 select 1, 2|4 1 select ';'"},
	{"header alone", "a.csv", "query,calls", "it holds no statement"},
	{"no query", "a.csv", "sql,calls\nselect 1,2", `no column is named "query": a header must name it, with commas, semicolons or tabs between the columns`},
	{"open quote", "a.csv", "query,calls\nselect 1,1\n\"select 2,1\nselect 3,1", "line 3 has a stray or missing quote: " + howToQuote},
	{"bare quote", "a.csv", "query,calls\nselect \"a\",1", "line 2 has a stray or missing quote: " + howToQuote},
	{"bare comma", "a.csv", "query,calls\nselect 1,1,200", "line 2: the row has 3 cells, and the header 2: " + howToQuote + ", and write calls in plain digits"},
	{"no calls", "a.csv", "query,calls\nselect 1", `line 2: calls is "": want a whole number, such as 1200`},
	{"too many calls", "a.csv", "query,calls\nselect 1,9e18\nselect 2,9e18", "line 3: the calls add up to more than can be counted"},
}

func TestFiles(t *testing.T) {
	for _, f := range files {
		if got := read(f.name, f.data); got != f.want {
			t.Errorf("%s:\n got %q\nwant %q", f.kind, got, f.want)
		}
	}
}

func TestCalls(t *testing.T) {
	for _, cell := range strings.Split("1234000|1,234,000|1.234.000|1 234 000|1\u00a0234\u202f000|1'234'000|12,34,000|1234000.0|1.234.000,00|1,234,000.00|1.234E+06|1,234E+06", "|") {
		if n, err := parseCalls(cell); n != 1234000 || err != nil {
			t.Errorf("%q is %d, %v", cell, n, err)
		}
	}
	for _, cell := range strings.Split("-1|1.5|1,23|0.123|1234.000|1,234.567|1.2k|NaN|1e30|99999999999999999999|#####", "|") {
		if n, err := parseCalls(cell); err == nil {
			t.Errorf("%q is %d", cell, n)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, file := range files {
		f.Add(file.name, file.data)
	}
	f.Fuzz(func(t *testing.T, name, text string) {
		w, _ := Parse(name, text, parser.Syntax{Dialect: parser.Postgres})
		for _, st := range w.Statements {
			if st.Calls < 0 || st.Line < 1 || st.Line > 1+strings.Count(text, "\n") {
				t.Errorf("%q has %+v", text, st)
			}
		}
	})
}
