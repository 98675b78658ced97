package catalog

import (
	"strings"
	"sync"

	"github.com/freshsql/freshsql/parser"
)

// A class is what a built-in function depends on.
type class uint8

const (
	unlisted class = iota
	// pure depends on its arguments and on the session's identity.
	pure
	// dated is pure unless it is given a text such as 'now'.
	dated
	clock
	// unstable depends on other state or changes it, but writes no table.
	unstable
	// dynamic runs SQL that it is given as text.
	dynamic
)

type classes map[string]class

func (cs classes) add(c class, lists ...string) classes {
	for _, list := range lists {
		for name := range strings.FieldsSeq(list) {
			cs[name] = c
		}
	}
	return cs
}

func wordsOf(list string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(list) {
		set[word] = true
	}
	return set
}

var builtIns = sync.OnceValue(func() map[parser.Dialect]classes {
	return map[parser.Dialect]classes{
		parser.Postgres: classes{}.add(pure, grammar, standard, postgresPure).
			add(clock, postgresClocks).add(unstable, postgresUnstable).add(dynamic, postgresDynamic),
		parser.MySQL: classes{}.add(pure, grammar, standard, mysqlPure, mysqlSpatial, mysqlRollup).
			add(clock, mysqlClocks).add(unstable, mysqlUnstable),
		parser.SQLite: classes{}.add(pure, sqliteGrammar, sqlitePure).
			add(dated, sqliteDated).add(unstable, sqliteUnstable),
		parser.Generic: classes{}.add(pure, grammar, standard).
			add(clock, postgresClocks, mysqlClocks, otherClocks).
			add(unstable, postgresUnstable, mysqlUnstable, sqliteUnstable, otherUnstable).
			add(dynamic, postgresDynamic, extensionsDynamic),
	}
})

func classOf(d parser.Dialect, name string, args uint8) class {
	if readsClock(d, name, args) {
		return clock
	}
	return builtIns()[d][name]
}

// isHarmlessElsewhere reports whether a known dialect has a built-in of this
// name that writes nothing, so that calling it need not invalidate everything.
func isHarmlessElsewhere(n Name) bool {
	for _, cs := range builtIns() {
		if c := cs[n.Name]; n.Schema == "" && (c == pure || c == dated) {
			return true
		}
	}
	return false
}

// readsClock knows the functions whose missing argument means the present.
func readsClock(d parser.Dialect, name string, args uint8) bool {
	switch name {
	case "age":
		return args == 1 && (d == parser.Postgres || d == parser.Generic)
	case "unix_timestamp":
		return args == 0 && (d == parser.MySQL || d == parser.Generic)
	case "date", "time", "datetime", "julianday", "unixepoch":
		return args == 0 && (d == parser.SQLite || d == parser.Generic)
	case "strftime":
		return args == 1 && (d == parser.SQLite || d == parser.Generic)
	}
	return false
}

// grammar lists keywords and types that a bracket may follow.
const grammar = `against any array asc begin between binary bit both by char character check collate columns conflict
	cube dec decimal desc div do double elseif elsif end escape except exists filter first float for foreach grouping
	if ilike index int integer intersect interval key lateral leading like loop match mod nchar next numeric of offset
	only operator over overlaps partition passing perform placing precision query range real recursive return returning
	rollup row rows second set sets similar smallint some strict symmetric time timestamp to trailing until value values
	varchar varying while with xor zone groups assert cursor`

// standard lists the functions that mean the same wherever they exist.
const standard = `abs acos asin atan atan2 avg cast ceil ceiling char_length character_length coalesce concat
	concat_ws corr cos count covar_pop covar_samp cume_dist dense_rank exp extract first_value floor greatest lag
	last_value lead least left length ln log log10 lower lpad ltrim max min nth_value ntile nullif octet_length
	percent_rank percentile_cont percentile_disc position power rank replace right round row_number rpad rtrim sign
	sin sqrt stddev stddev_pop stddev_samp substr substring sum tan trim upper var_pop var_samp variance`

// Clocks and the like of databases that have no dialect here.
const (
	otherClocks = `current_datetime current_localtime current_localtimestamp get_current_time get_current_timestamp
		getdate getutcdate now64 nowinblock sysdatetime sysdatetimeoffset sysutcdatetime today yesterday utctimestamp
		localtime localtimestamp ago`
	otherUnstable = `newid newsequentialid scope_identity ident_current session_context context_info sys_context
		sys_guid generate_uuid generateuuidv4 generateuuidv7 uuid_string rand32 rand64 randcanonical randuniform
		randnormal randomstring randstr uniform getsetting getvariable dictget dictgetordefault uptime glob
		read_csv read_csv_auto read_parquet read_json read_json_auto read_ndjson read_text read_blob read_xlsx
		parquet_scan csv_scan delta_scan iceberg_scan sqlite_scan postgres_scan postgres_query mysql_query
		query query_table file url s3 remote openrowset openquery uuid_generate_v1 uuid_generate_v4`
)
