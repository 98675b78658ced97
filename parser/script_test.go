package parser

import (
	"fmt"
	"strings"
	"testing"
)

var clientScripts = map[Dialect]map[string]string{
	Postgres: {
		"select 1 \\gx\nselect 2 as n \\gset it's_\nselect 3\\g (format=csv) out.csv\nselect 4": "1 select 1|2 select 2 as n|3 select 3|4 select 4",

		"select 1 \\gexec\r\nselect 2 \\gdesc\r\nselect 3 \\watch 5\r\nselect 4 \\crosstabview a b\r\n": "1 select 1|2 select 2|3 select 3|4 select 4",

		"\\timing on\n\\echo 'a;\\' \\b' \\x \\\\ select 1;\nselect $1 \\bind 'x' \\g\nselect 3": "2 select 1|3 select $1|4 select 3",
		"select 1\n\\echo it's\n+ 2; select 3 \\; select 4":                                      "1 select 1 + 2|3 select 3|3 select 4",
		"select 1; select (oops \\r\nselect 2 \\g |grep '\\' \\\\ x\nselect (3 \\gx\nselect 4":   "1 select 1|2 select 2|3 select (3|4 select 4",
		"\\! echo \\\\ it's\n\\copy (select ';') to 'a\\b'\n\\if :x\nselect 1;\n\\endif\n":       "4 select 1",
		"select '\\gx', $$\\g$$, \"\\g\" -- \\g\n/* \\g */ from t\n/\n2; select 2":               "1 select '\\gx', $$\\g$$, \"\\g\" -- \\g /* \\g */ from t / 2|4 select 2",
		"COPY t (a) FROM stdin;\nO'Brien\t\\N\nselect 0;\n\\.\n\nselect 1":                       "1 COPY t (a) FROM stdin|6 select 1",
		"\\copy t from stdin csv\r\nit's\r\n\\.\r\ncopy t from stdin;\nselect 1":                 "4 copy t from stdin|5 select 1",
	},
	SQLite: {
		".mode column\n.headers on\nselect 1;\n-- note\n.print it's\n  .timer on\nselect t\n.a\n, .5 from t": "3 select 1|7 select t .a , .5 from t",

		"# it's\nselect 1\ngo\nselect 2\n / \nselect 4\n/ 2 as go;\n.quit":     "2 select 1|4 select 2|6 select 4 / 2 as go",
		"create trigger x after insert on t begin\nselect 1;\nend;\n.dump\n.x": "1 create trigger x after insert on t begin select 1; end",
	},
	MySQL: {
		"select 1;\n-- it's\nDELIMITER $$\r\ncreate procedure p() begin select 2; end$$\nselect '$$' /* $$ */$$\ndelimiter ;\nselect 3; select 4": "1 select 1|4 create procedure p() begin select 2; end|5 select '$$'|7 select 3|7 select 4",

		"DELIMITER ;;\n/*!50003 create trigger x begin do 1; select 2; end */;;\nselect 3": "2 /*!50003 create trigger x begin do 1; select 2; end */|3 select 3",
		"select a,\ndelimiter b from t; select 'x\\';\ndelimiter //'":                      "1 select a, delimiter b from t|2 select 'x\\'; delimiter //'",
		"\\u shop\n/**/delimiter //\nselect 1\\G\nselect 2//":                              "3 select 1|4 select 2",
		"\\d '|'\nselect 1; select 2|\n\\d ;\nselect \\N\\G;\nselect oops\\c select 3":     "2 select 1; select 2|4 select \\N|5 select 3",
		"use shop\nselect 1;\nUSE shop; select 2":                                          "1 use shop|2 select 1|3 USE shop|3 select 2",
		"source it's.sql\nwarnings\ntee out.txt;select 1;\n\\W select\nstatus from t\\p;":  "3 select 1|4 select status from t",
		"/*M!999999\\- enable the sandbox mode */\n\\. a.sql\n\\! ls\nselect 1;\nexit":     "4 select 1",
	},
}

func TestClientScripts(t *testing.T) {
	for dialect, scripts := range clientScripts {
		for text, want := range scripts {
			var got []string
			for _, piece := range Script(text, Syntax{Dialect: dialect, BackslashEscapes: dialect == MySQL}) {
				got = append(got, fmt.Sprint(piece.Line, " ", strings.Join(strings.Fields(piece.Text), " ")))
			}
			if got := strings.Join(got, "|"); got != want {
				t.Errorf("%q\n got %q\nwant %q", text, got, want)
			}
		}
	}
}

func FuzzScript(f *testing.F) {
	for dialect, scripts := range clientScripts {
		for text := range scripts {
			f.Add(text, uint8(dialect))
		}
	}
	f.Fuzz(func(t *testing.T, text string, dialect uint8) {
		s := Syntax{Dialect: Dialect(dialect % 4), BackslashEscapes: dialect&4 != 0}
		pieces, line := Script(text, s), 1
		for _, piece := range pieces {
			if piece.Line < line || piece.Line > 1+strings.Count(text, "\n") {
				t.Errorf("%q has a piece on line %d, after one on line %d", text, piece.Line, line)
			}
			line = piece.Line
		}
		if s.Dialect == Postgres && !strings.Contains(text, `\`) && len(pieces) != len(split(text, s)) {
			t.Errorf("%q has %d pieces, and other statements", text, len(pieces))
		}
	})
}
