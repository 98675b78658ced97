package postgres

import (
	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/parser"
)

var windowSQL = dialect.WindowSQL{
	Quote: parser.Quote, Numbered: true, Exact: "%s",
	// 403 is btree. Options 0 and 3 put NULL where ORDER BY does.
	Indexed: `select 1 from pg_catalog.pg_index i
		join pg_catalog.pg_class c on c.oid = i.indexrelid
		join pg_catalog.pg_class t on t.oid = i.indrelid
		join pg_catalog.pg_namespace n on n.oid = t.relnamespace
		join pg_catalog.pg_attribute a on a.attrelid = t.oid and a.attnum = i.indkey[0]
		where n.nspname = $1 and t.relname = $2 and a.attname = $3
			and c.relam = 403 and i.indisvalid and i.indpred is null and i.indoption[0] in (0, 3)`,
	Within: WithLockTimeout,
	// The margin is more than a cast or a float can round by.
	Near: func(above bool) []string {
		if above {
			return []string{" >= cast(", " as bigint) - 1 - abs(cast(", " as bigint)) / 1000000000000000"}
		}
		return []string{" <= cast(", " as bigint) + 1 + abs(cast(", " as bigint)) / 1000000000000000"}
	},
	Steady: func(column catalog.ColumnType, bare bool) []string {
		if bare || column != catalog.Timestamp && column != catalog.TimestampTZ {
			return nil
		}
		return []string{"extract(timezone from cast(", " as timestamptz) - interval '3 hours') = extract(timezone from cast(",
			" as timestamptz) + interval '3 hours')"}
	},
}
