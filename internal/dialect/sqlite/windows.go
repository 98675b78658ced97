package sqlite

import (
	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/parser"
)

var windowSQL = dialect.WindowSQL{
	// The sign hides the column's declared type, by which drivers convert a text.
	Quote: parser.Backquote, Untyped: true, Exact: "+%s",
	Indexed: `with wanted(s, t, c) as (select ?, ?, ?)
		select 1 from wanted, pragma_index_list(t, s) l, pragma_index_info(l.name, s) i where not l.partial and i.seqno = 0 and i.name = c
		union all select 1 from wanted, pragma_table_info(t, s) where pk = 1 and name = c`,
	Steady: func(catalog.ColumnType, bool) []string { return nil },
}
