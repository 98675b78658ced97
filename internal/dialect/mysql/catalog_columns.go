package mysql

import (
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/charmap"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/dialect/internal/introspect"
)

var selectColumns = introspect.Select("information_schema.columns"+inUserSchema("table_schema"),
	"table_schema", "table_name", "column_name", "ordinal_position", "data_type",
	"coalesce(character_maximum_length, datetime_precision, numeric_scale)", "collation_name", "extra", "generation_expression",
	"column_type", "is_nullable", "column_default")

var classes = map[string]catalog.ColumnType{
	"tinyint": catalog.Integer, "smallint": catalog.Integer, "mediumint": catalog.Integer, "int": catalog.Integer, "bigint": catalog.Integer,
	"decimal": catalog.Decimal, "float": catalog.Float, "double": catalog.Float, "uuid": catalog.UUID, "enum": catalog.Enum,
	"varchar": catalog.Text, "tinytext": catalog.Text, "text": catalog.Text, "mediumtext": catalog.Text, "longtext": catalog.Text,
	"char": catalog.PaddedText, "json": catalog.JSON,
	"date": catalog.Date, "time": catalog.Time, "datetime": catalog.Timestamp, "timestamp": catalog.TimestampTZ,
}

// bytewiseCollations are the binary collations that count trailing spaces and can hold any text.
var bytewiseCollations = []string{"utf8mb4_nopad_bin", "utf8mb4_0900_bin"}

// addColumns sorts the rows itself, since the server would do that on disk.
func (l *loader) addColumns(rows [][]string) {
	position := func(row []string) int {
		n, _ := strconv.Atoi(row[3])
		return n
	}
	slices.SortFunc(rows, func(a, b []string) int { return position(a) - position(b) })
	names := introspect.NamePool{}
	for _, row := range rows {
		r := l.relations[introspect.NameAt(row, 0)]
		if r == nil || r.Kind == catalog.Sequence {
			continue
		}
		class, extra := classes[row[4]], strings.ToLower(row[7])
		names.Add(r, catalog.Column{
			Name: row[2], Type: class, Size: sizeOf(row[4], row[5], row[9]),
			Traits: introspect.TraitIf(class == catalog.Text && slices.Contains(bytewiseCollations, row[6]), catalog.Bytewise) |
				introspect.TraitIf(row[8] != "", catalog.Generated) |
				introspect.TraitIf(strings.Contains(extra, "on update"), catalog.SetOnUpdate) |
				introspect.TraitIf(strings.Contains(extra, "auto_increment"), catalog.AutoFilled) |
				introspect.TraitIf(strings.Contains(extra, "invisible"), catalog.Invisible),
		})
		// A virtual column may read the clock, and does so when it is read.
		if r.Kind == catalog.Table && row[8] != "" && strings.Contains(extra, "virtual") {
			expression := row[8]
			if l.escapedExpressions {
				expression = unescapeExpression(expression)
			}
			r.Policies = append(r.Policies, expression)
		}
	}
}

var stringEscapes = strings.NewReplacer(`\\`, `\`, `\'`, `'`, `\0`, "\x00", `\n`, "\n", `\r`, "\r", `\Z`, "\x1a")

// unescapeExpression returns the SQL of a generated column. MySQL lists it as if it
// stood inside a string, and with each byte as the Latin-1 character of that number.
func unescapeExpression(listed string) string {
	if bytes, err := charmap.ISO8859_1.NewEncoder().String(listed); err == nil {
		listed = bytes
	}
	return stringEscapes.Replace(listed)
}

var integerBits = map[string]int32{"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "bigint": 64}

func sizeOf(dataType, listed, columnType string) int32 {
	if bits := integerBits[dataType]; bits > 0 && strings.Contains(columnType, "unsigned") {
		return bits
	} else if bits > 0 {
		return bits - 1
	}
	size, err := strconv.ParseInt(listed, 10, 32)
	if err != nil {
		return catalog.Unlimited
	}
	switch dataType {
	case "varchar", "char", "decimal", "time", "datetime", "timestamp":
		return int32(size)
	case "tinytext", "text", "mediumtext": // their limit is in bytes
		return int32(size) / 4
	}
	return catalog.Unlimited
}
