package mysql

import (
	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/parser"
)

var windowSQL = dialect.WindowSQL{
	Quote: parser.Backquote, Exact: "cast(%s as char)",
	Indexed: `select 1 from information_schema.statistics where table_schema = ? and table_name = ? and column_name = ?
		and seq_in_index = 1 and index_type = 'BTREE' limit 1`,
	// A TIMESTAMP is compared as a local time, but as an instant where an index is used.
	Steady: func(column catalog.ColumnType, _ bool) []string {
		if column != catalog.TimestampTZ {
			return nil
		}
		return []string{"unix_timestamp(", " + interval 3 hour) - unix_timestamp(", " - interval 3 hour) = 21600"}
	},
}
