package postgres

import (
	"fmt"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/parser"
)

// clockWordQuery also looks for \u escapes, in which JSON can hide a letter.
func clockWordQuery(c catalog.TextColumn) string {
	pattern := `(^|[^a-z])(now|today|tomorrow|yesterday)($|[^a-z])`
	if c.Use == catalog.Letters {
		pattern = "[" + parser.ClockLetters(parser.Postgres) + "]"
	}
	return fmt.Sprintf(dialect.ClockWordSelect+`%s.%s where %s::text collate "C" ~* E'%s|\\\\u00[4-7]' limit 1`,
		parser.Quote(c.Table.Schema), parser.Quote(c.Table.Name), parser.Quote(c.Name), pattern)
}
