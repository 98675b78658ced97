package catalog

import "strings"

// A resultKind says what a built-in function makes of its arguments.
type resultKind uint8

const (
	// anyArgument and the next three return one of their arguments as it is.
	anyArgument resultKind = iota + 1
	laterArgument
	firstArgument
	firstOrThird
	// partOfJSON returns whole values from its first argument, or from an array.
	partOfJSON
	// rearranged returns no letter that its arguments lack.
	rearranged
	formatted
	// number also stands for a truth value or an interval.
	number
	dateResult
	timeResult
	// shifted adds an interval.
	shifted
)

var results = byWord(map[resultKind]string{
	anyArgument: `coalesce ifnull nvl nullif greatest least min max generate_series any all some row array mode median
		percentile_disc return`,
	laterArgument: `if iif nvl2`,
	firstArgument: `first_value last_value nth_value any_value array_agg addtime subtime likely unlikely likelihood ` +
		mysqlRollup,
	firstOrThird: `lag lead`,
	partOfJSON: `unnest json_extract jsonb_extract json_unquote json_each json_tree jsonb_each jsonb_tree json_each_text
		jsonb_each_text json_extract_path json_extract_path_text jsonb_extract_path jsonb_extract_path_text
		json_array_elements json_array_elements_text jsonb_array_elements jsonb_array_elements_text json_object_keys
		jsonb_object_keys jsonb_path_query jsonb_path_query_first json_value json_query json_table json_to_record
		json_to_recordset jsonb_to_record jsonb_to_recordset json jsonb to_json to_jsonb`,
	rearranged: `concat concat_ws substr substring left right mid trim btrim ltrim rtrim lpad rpad lower upper initcap replace
		translate overlay split_part reverse regexp_replace regexp_substr regexp_match regexp_matches string_agg
		group_concat string_to_array string_to_table regexp_split_to_array regexp_split_to_table array_to_string`,
	formatted: `format printf strftime to_char`,
	number: `count sum total avg abs round floor ceil ceiling trunc mod div power sign length char_length instr strpos position
		row_number rank dense_rank ntile exists extract date_part age make_interval justify_interval to_number julianday
		unixepoch year quarter month week day hour minute second microsecond weekday dayofweek dayofmonth dayofyear
		yearweek datediff timestampdiff to_days to_seconds time_to_sec unix_timestamp time_format date_format`,
	dateResult: `date datetime timestamp timestamptz date_trunc date_bin timezone to_date to_timestamp make_date
		make_timestamp make_timestamptz date_subtract str_to_date from_unixtime from_days makedate last_day convert_tz
		timestampadd add_months time_bucket time_bucket_gapfill`,
	timeResult: `time make_time maketime sec_to_time timediff`,
	shifted:    `date_add date_sub adddate subdate`,
})

// typeClasses lacks the types that users make, which may be domains over any other.
var typeClasses = byWord(map[typeSet]string{
	timeOfDay:    `time`,
	timeWithZone: `timetz`,
	withDate: `date datetime timestamp timestamptz daterange tsrange tstzrange datemultirange tsmultirange
		tstzmultirange`,
	zonelessText: `text varchar char character nchar bpchar name citext json jsonb xml bytea binary blob hstore jsonpath
		tinytext mediumtext longtext`,
	otherType: `int integer smallint bigint tinyint mediumint int2 int4 int8 signed unsigned numeric decimal dec real float
		float4 float8 double money bool boolean bit varbit uuid interval year oid inet cidr macaddr tsvector tsquery
		regconfig int4range int8range numrange point box polygon circle geometry geography vector halfvec sparsevec
		ltree lquery cube`,
})

func byWord[T comparable](lists map[T]string) map[string]T {
	index := map[string]T{}
	for class, list := range lists {
		for word := range strings.FieldsSeq(list) {
			index[word] = class
		}
	}
	return index
}
