package differential

import (
	"math"
	"slices"
	"time"

	"github.com/freshsql/freshsql/internal/testdb"
)

// A family is types that can be compared with each other, and a few values for them
// in many spellings. The database may refuse some.
type family struct {
	types  []string
	values []any
}

// plainValues is how many of a family's first values are spelled as usual.
const plainValues = 3

var (
	east, west = time.FixedZone("", 9*3600), time.FixedZone("", -5*3600)
	midnight   = time.Date(2024, 1, 2, 0, 0, 0, 0, time.UTC)

	integers = []any{7, 8, 6, 0, 1, -7, 127, 300, "7", " 007", "+7", "7 ", "7.0", "7.6", "7e0", "7x", "", 7.4, 7.5, 6.5, -7.5,
		float64(7), []byte("7"), true, nil, raw("007"), raw("010"), raw("7.0"), raw("70e-1"), raw("0x7"), raw("3 + 4"), raw("- -7"), raw("-(7)"),
		raw("cast(7.6 as decimal(2))"), raw("cast('7' as integer)"), raw("cast(7.6 as integer)"),
		1 << 53, 1<<53 + 1, float64(1 << 53), "9007199254740993", raw("9007199254740993e0")}
	fractions = []any{7, 7.1, 8, 10, 0, 7.04, 7.05, 7.5, 6.96, 0.1, float32(7.1), "7.10", "7.1", " 7", "NaN", math.Copysign(0, -1), nil,
		raw("7.00"), raw("71e-1"), raw("7.1000000000000000001"), raw("cast(7.14 as decimal(3,1))"), raw("cast(7.1 as float)"), 1 << 24, 1<<24 + 1}
	texts = []any{"a", "b", "ab", "A", "a ", "a  ", " a", "ab ", "abc", "AB", "á", "a\u0301", "B", "ss", "ß", "", " ", "a'", `a\b`, `\x61`,
		"7", "07", "7.0", "true", "1", 7, 0, 7.0, true, []byte("a"), nil, raw("'a' || 'b'"), raw("lower('A')"), raw("cast('ab' as char(1))"), raw("'a'\n'b'")}
	times = []any{"2024-01-01", "2024-01-02", "2024-01-03", "2024-1-2", "20240102", "2024-01-02 00:00:00", "2024-01-02T00:00:00Z",
		"2024-01-01 23:59:59.6", "2024-01-01 23:59:59.9999996", "2024-01-02 00:00:00.4", "2024-01-02 00:00:00.000001", "2024-01-01 12:00:00",
		"2024-01-02 00:00:00+09:00", "2024-01-01 19:00:00-05:00", "2024-01-02 05:00:00", "2024-01-01 15:00:00", nil,
		midnight, midnight.In(east), midnight.In(west), midnight.Add(-400), midnight.Add(600), midnight.Add(-400 * time.Millisecond),
		midnight.Add(-9 * time.Hour).In(east), midnight.Add(5 * time.Hour).In(west), midnight.Add(12 * time.Hour), time.Time{},
		raw("date '2024-01-02'"), raw("timestamp '2024-01-01 12:00:00'"), raw("cast('2024-01-02 12:00:00' as date)")}
	uuids = []any{"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "b0eebc99-9c0b-1ef8-bb6d-6bb9bd380a10", "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11",
		"a0eebc999c0b4ef8bb6d6bb9bd380a11", "{a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11}", "a0ee-bc99-9c0b-4ef8-bb6d-6bb9-bd38-0a11", nil,
		[]byte("\xa0\xee\xbc\x99\x9c\x0b\x4e\xf8\xbb\x6d\x6b\xb9\xbd\x38\x0a\x11"), []byte("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"),
		raw("cast('A0EEBC999C0B4EF8BB6D6BB9BD380A11' as uuid)")}
	booleans = []any{true, false, "t", "f", "true", "TRUE", "yes", "off", "1", "0", 1, 0, 2, nil, raw("not true"), raw("(1 = 1)")}
	// The labels are not declared in the order of their bytes.
	labels = []any{"low", "mid", "high", "LOW", "low ", "1", "2", "", "none", 1, 2, 3, []byte("mid"), nil}
	spans  = []any{"12:00:00", "12:00", "12:00:00.4", "11:59:59.6", "24:00:00", "1 day", "120000", "1 12:00:00", "36:00:00", 12, nil}
)

func with(values []any, more ...any) []any { return slices.Concat(values, more) }

var families = map[string][]family{
	"postgres": {
		{[]string{"int", "smallint", "bigint", "whole"}, with(integers, raw("7.6::int"), raw("'7'::bigint"), raw("7.4::numeric"), raw("7.5::float8::int"), raw("int '7'"), raw("0_7"), "0x7", "0o10")},
		{[]string{"numeric", "numeric(9,1)", "numeric(9)", "numeric(9,-1)", "real", "float8"}, with(fractions, raw("7.1::real"), raw("7.1::int"), raw("7.14::numeric(3,1)"))},
		{[]string{"text", "varchar(2)", "varchar", "char(3)", "citext", "name", `"char"`, "text collate loose", "loose_text", "bytea"},
			with(texts, raw(`E'\x61'`), raw(`U&'\0061'`), raw("$$a$$"), raw("N'a '"), raw("'a '::char(3)"), raw("'a '::bpchar"), raw("'ab'::varchar(1)"), raw("'ab'::char"),
				raw("'a '::text"), raw("'A'::citext"), raw("'A' collate loose"), raw("'A'::loose_text"), raw(`'ab'::"char"`), raw("07::text"))},
		{[]string{"date", "timestamp", "timestamp(0)", "timestamptz", "timestamptz(0)"},
			with(times, "01/02/2024", "2024-01-01 24:00:00", "2024-01-01 23:59:60", "infinity", "2024-01-02 BC", raw("'2024-01-02 12:00'::date"),
				raw("'2024-01-02 00:00+09'::timestamptz"), raw("'2024-01-02 00:00+09'::timestamp"), raw("'2024-01-01 23:59:59.6'::timestamp(0)"),
				raw("timestamp '2024-01-02' at time zone 'Asia/Tokyo'"), raw("date '2024-01-01' + 1"))},
		{[]string{"uuid"}, uuids}, {[]string{"boolean"}, booleans}, {[]string{"level"}, with(labels, raw("'mid'::level"))},
		{[]string{"time(0)", "interval"}, spans},
	},
	"mysql": {
		{[]string{"int", "tinyint", "bigint", "int unsigned", "year", "bit(8)"}, with(integers, raw("b'111'"), raw("x'37'"), raw(`"7"`), raw("!0"), 2007, -1)},
		{[]string{"decimal(9,1)", "decimal(9)", "float", "double", "float(9,1)"}, fractions},
		{[]string{"varchar(2)", "char(3)", "text", "varchar(3) collate utf8mb4_bin", "varchar(2) collate " + testdb.BytewiseCollation(), "char(3) collate " + testdb.BytewiseCollation(),
			"varchar(3) collate utf8mb4_unicode_ci", "varchar(3) character set latin1", "varchar(3) character set ascii", "binary(2)", "varbinary(2)"},
			with(texts, "a\x00", "?", raw(`"a"`), raw("x'61'"), raw("0x61"), raw(`'\a'`), raw("_latin1'á'"), raw("binary 'a'"), raw("'A' collate utf8mb4_general_ci"))},
		{[]string{"date", "datetime", "datetime(6)", "timestamp null"}, with(times, 20240102, "24-01-02", "2024/01/02", "0000-00-00", "2024-02-30")},
		{[]string{testdb.MariaDBOr("uuid", "char(36)")}, uuids}, {[]string{"boolean"}, booleans},
		{[]string{"enum('low', 'mid', 'high')", "enum('2', '1', 'low') collate utf8mb4_bin", "set('low', 'mid', 'high')"}, with(labels, "mid,low", "low,mid")},
		{[]string{"time"}, spans},
	},
	"sqlite": {
		{[]string{"int", "integer", "numeric", "floating point", "", "blob", "varchar(9)", "string"}, integers},
		{[]string{"real", "decimal(9,1)"}, fractions},
		{[]string{"text", "char(2)", "text collate nocase", "text collate rtrim", "collate nocase", "charint"},
			with(texts, "a\x00b", raw("x'61'"), raw("'A' collate nocase"), raw("'a ' collate rtrim"), raw("cast(7 as text)"), raw(`"zz"`), "zz")},
		{[]string{"date", "datetime", "text"}, with(times, int(midnight.Unix()), "2024-01-02 00:00:00 +0000 UTC", raw("date('2024-01-02 12:00')"))},
		{[]string{"uuid"}, uuids}, {[]string{"boolean"}, booleans},
	},
}

// families returns those of the trial's server.
func (tr *trial) families() []family {
	all := slices.Clone(families[tr.target.Engine])
	if tr.target.Engine == "postgres" && testdb.PostgresVersion(tr.t) < 15 { // which has no negative scale
		for i := range all {
			all[i].types = slices.DeleteFunc(slices.Clone(all[i].types), func(name string) bool { return name == "numeric(9,-1)" })
		}
	}
	return all
}

// postgresTypes makes the types that PostgreSQL's families need.
var postgresTypes = []string{
	"create schema types",
	"create extension citext schema types",
	testdb.LooseCollation("types.loose", 1),
	"create domain types.whole as int",
	"create domain types.loose_text as text collate types.loose",
	"create type types.level as enum ('low', 'mid', 'high')",
	"grant usage on schema types to public",
}
