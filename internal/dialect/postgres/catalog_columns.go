package postgres

import (
	"strconv"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/dialect/internal/introspect"
)

var selectColumns = introspect.Select("pg_attribute where attrelid >= 16384 and attnum > 0 and not attisdropped order by attrelid, attnum",
	"attrelid", "attname", "atttypid", "atttypmod",
	"attcollation <> all (array(select oid from pg_collation where not collisdeterministic))", "attgenerated", "attidentity")

func (l *loader) addColumn(row []string) {
	if t := l.types[row[2]]; t != nil && (!t.builtIn || t.HasTimeTZ) {
		l.fields[row[0]] = appendNew(l.fields[row[0]], row[2:3])
	}
	r := l.relations[row[0]]
	if r == nil || r.Kind == catalog.Sequence || r.Kind == catalog.System {
		return
	}
	class, modifier := l.classOf(row[2], row[3])
	isText := class == catalog.Text || class == catalog.TextArray || class == catalog.Enum
	l.names.Add(r, catalog.Column{
		Name: row[1], Type: class, Size: sizeOf(class, modifier),
		Traits: introspect.TraitIf(isText && row[4] == "true", catalog.Bytewise) |
			introspect.TraitIf(row[5] != "", catalog.Generated) | introspect.TraitIf(row[6] != "", catalog.AutoFilled),
	})
}

// classes is keyed by OID, which is fixed for built-in types.
var classes = map[string]catalog.ColumnType{
	"16": catalog.Boolean, "20": catalog.Integer, "21": catalog.Integer, "23": catalog.Integer,
	"1700": catalog.Decimal, "700": catalog.Float, "701": catalog.Float, "2950": catalog.UUID,
	"25": catalog.Text, "1043": catalog.Text, "1042": catalog.PaddedText, "114": catalog.JSON, "3802": catalog.JSON,
	"1082": catalog.Date, "1083": catalog.Time, "1266": catalog.TimeTZ, "1114": catalog.Timestamp, "1184": catalog.TimestampTZ,
	"1009": catalog.TextArray, "1015": catalog.TextArray,
}

// classOf follows domains to their base type, and returns its modifier too.
func (l *loader) classOf(oid, modifier string) (catalog.ColumnType, string) {
	switch t := l.types[oid]; {
	case t != nil && t.kind == "d":
		return l.classOf(t.parts[0], t.modifier)
	case t != nil && t.kind == "e":
		return catalog.Enum, modifier
	}
	return classes[oid], modifier
}

// sizeOf decodes a type modifier, which is -1 if there is none.
func sizeOf(class catalog.ColumnType, modifier string) int32 {
	const header, microseconds = 4, 6
	parsed, _ := strconv.ParseInt(modifier, 10, 32) // the server's int4
	n := int32(parsed)
	switch class {
	case catalog.Time, catalog.TimeTZ, catalog.Timestamp, catalog.TimestampTZ:
		if n < 0 {
			return microseconds
		}
		return n
	case catalog.Text, catalog.PaddedText, catalog.TextArray:
		if n >= header {
			return n - header
		}
	case catalog.Decimal:
		if n >= header {
			return (n - header) << 21 >> 21 // the scale is the low 11 bits, with a sign
		}
	default:
	}
	return catalog.Unlimited
}
