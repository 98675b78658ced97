package catalog

import "slices"

// ApplicationFunctions are those that a program has registered on an SQLite
// connection. Each takes the place of a built-in with its name and argument count.
type ApplicationFunctions struct {
	// Arguments holds the argument counts of each name. A negative one stands for any.
	Arguments map[string][]int
	// Unlisted is set if SQLite cannot list them, so that any function may be one.
	Unlisted bool
}

func (f ApplicationFunctions) has(name string, args int) bool {
	if f.Unlisted {
		return !sqliteSyntax[name]
	}
	return slices.ContainsFunc(f.Arguments[name], func(n int) bool { return n < 0 || n == args })
}

// sqliteGrammar lists the keywords and types that a bracket may follow.
const sqliteGrammar = `begin between by cast check conflict escape except exists filter groups intersect match
	materialized offset over raise range returning rows set values
	bigint char character decimal double float int integer nchar numeric nvarchar precision real smallint text
	timestamp varchar varying`

var sqliteSyntax = wordsOf(sqliteGrammar)

const sqlitePure = `abs acos asin atan atan2 avg ceil ceiling coalesce concat concat_ws cos count cume_dist dense_rank
	exp first_value floor if lag last_value lead length like ln log log10 lower ltrim max min mod nth_value ntile nullif
	octet_length percent_rank percentile_cont percentile_disc power rank replace round row_number rtrim sign sin sqrt
	substr substring sum tan trim upper
	glob acosh asinh atanh cosh degrees format group_concat hex ifnull iif
	instr likelihood likely log2 median percentile pi pow printf quote radians sinh soundex string_agg tanh total trunc
	typeof unhex unicode unistr unistr_quote unlikely zeroblob
	json json_array json_array_length json_each json_error_position json_extract json_group_array json_group_object
	json_insert json_object json_patch json_pretty json_quote json_remove json_replace json_set json_tree json_type
	json_array_insert jsonb_array_insert json_valid jsonb jsonb_array jsonb_each jsonb_extract jsonb_group_array
	jsonb_group_object jsonb_insert jsonb_object jsonb_patch jsonb_remove jsonb_replace jsonb_set jsonb_tree
	geopoly_area geopoly_bbox geopoly_blob geopoly_ccw geopoly_contains_point geopoly_group_bbox geopoly_json
	geopoly_overlap geopoly_regular geopoly_svg geopoly_within geopoly_xform`

const sqliteDated = `date time datetime julianday unixepoch strftime timediff`

const sqliteUnstable = `random randomblob changes total_changes last_insert_rowid load_extension`
