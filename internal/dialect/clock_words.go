package dialect

import (
	"fmt"
	"strings"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/parser"
)

const clockWordSelect = "select 1 as freshsql_clock_word from "

// IsClockWordQuery reports whether ClockWordQuery made a text.
func IsClockWordQuery(text string) bool { return strings.HasPrefix(text, clockWordSelect) }

// ClockWordQuery returns a query that has a row if the column holds a text that,
// used in this way, may be a word such as "now". JSON can hide a letter in a \u escape.
func ClockWordQuery(kind parser.Dialect, c catalog.TextColumn) string {
	letters := parser.ClockLetters(kind)
	if kind == parser.Postgres {
		pattern := `(^|[^a-z])(now|today|tomorrow|yesterday)($|[^a-z])`
		if c.Use == catalog.Letters {
			pattern = "[" + letters + "]"
		}
		return fmt.Sprintf(clockWordSelect+`%s.%s where %s::text collate "C" ~* E'%s|\\\\u00[4-7]' limit 1`,
			parser.Quote(c.Table.Schema), parser.Quote(c.Table.Name), parser.Quote(c.Name), pattern)
	}
	const now, subsec, escape = "[nN][oO][wW]", "[sS][uU][bB][sS][eE][cC]", `'*\u00[4-7]*'`
	var test string
	switch c.Use {
	case catalog.Whole: // dates sort before letters, so an index can skip them
		test = `%[1]s >= 'A' collate binary and (%[1]s || '' glob '` + now + `' or %[1]s || '' glob '` + subsec + `*')`
	case catalog.Words: // binary JSON has no quotes, and GLOB would stop at its first zero byte
		test = `%[1]s >= x'' and (hex(%[1]s) glob '*[46]E[46]F[57]7*' or hex(%[1]s) glob '*[57]3[57]5[46]2[57]3*'` +
			` or hex(%[1]s) glob '*5C753030*') or %[1]s glob '*["'']` + now + `["''\]*' or %[1]s glob '*["'']` + subsec + `*' or %[1]s glob ` + escape
	case catalog.Letters:
		test = `%[1]s >= x'' or %[1]s glob '*[` + letters + `]*' or %[1]s glob ` + escape
	}
	return fmt.Sprintf(clockWordSelect+"main.%[2]s where "+test+" limit 1", parser.Backquote(c.Name), parser.Backquote(c.Table.Name))
}
