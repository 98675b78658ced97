package sqlite

import (
	"fmt"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/parser"
)

// clockWordQuery also looks for \u escapes, in which JSON can hide a letter.
func clockWordQuery(c catalog.TextColumn) string {
	letters := parser.ClockLetters(parser.SQLite)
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
	return fmt.Sprintf(dialect.ClockWordSelect+"main.%[2]s where "+test+" limit 1", parser.Backquote(c.Name), parser.Backquote(c.Table.Name))
}
