package dialect

import (
	"context"
	"regexp"
	"strconv"
	"strings"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/parser"
)

// A primary key that needs no index is an alias of the rowid.
const sqliteColumns = `select 'column', c.name, m.name, c.type, c.cid, c.hidden,
	case when c.pk then not exists (select 1 from pragma_index_list(m.name, 'main') where origin = 'pk') end
from main.sqlite_master m, pragma_table_xinfo(m.name, 'main') c where m.type = 'table' and m.rootpage > 0`

// addSQLiteColumns takes the rows of sqliteSchema.
func addSQLiteColumns(rows [][]string, byName map[string]*catalog.Relation) {
	names, collated := namePool{}, map[string]map[string]bool{}
	for _, row := range rows {
		if row[0] == "table" {
			collated[row[1]] = sqliteCollated(row[3])
		}
	}
	for _, row := range rows {
		if row[0] != "column" {
			continue
		}
		if r := byName[parser.Lower(row[2])]; r != nil && r.Kind != catalog.System {
			class := sqliteClass(row[3])
			names.add(r, catalog.Column{
				Name: row[1], Type: class, Size: catalog.Unlimited,
				Traits: traitIf(class == catalog.Text && !collated[row[2]][row[4]], catalog.Bytewise) |
					traitIf(row[5] != "0", catalog.Generated) | traitIf(row[6] == "1", catalog.AutoFilled),
			})
		}
	}
}

// readSQLiteViewColumns asks for each view alone, since one that names a missing
// table or function is an error. Its columns stay unknown.
func readSQLiteViewColumns(ctx context.Context, c Conn, relations []catalog.Relation) error {
	names := namePool{}
	for i := range relations {
		r := &relations[i]
		if r.Kind != catalog.View {
			continue
		}
		rows, _ := c.Query(ctx, "select name, type from pragma_table_xinfo(?, 'main')", r.Name.Name)
		for _, row := range rows {
			names.add(r, catalog.Column{Name: row[0], Type: sqliteClass(row[1]), Size: catalog.Unlimited})
		}
	}
	return ctx.Err()
}

// sqliteClasses starts with SQLite's rules of affinity, in their order. The rest
// have numeric affinity.
var sqliteClasses = []struct {
	part  string
	class catalog.ColumnType
}{
	{"int", catalog.Integer}, {"char", catalog.Text}, {"clob", catalog.Text}, {"text", catalog.Text}, {"blob", catalog.Other},
	{"real", catalog.Float}, {"floa", catalog.Float}, {"doub", catalog.Float},
	{"bool", catalog.Boolean}, {"decimal", catalog.Decimal}, {"numeric", catalog.Decimal}, {"json", catalog.JSON},
	{"datetime", catalog.Timestamp}, {"timestamp", catalog.Timestamp}, {"date", catalog.Date}, {"time", catalog.Time},
}

func sqliteClass(declared string) catalog.ColumnType {
	declared = parser.Lower(declared)
	for _, rule := range sqliteClasses {
		if strings.Contains(declared, rule.part) {
			return rule.class
		}
	}
	return catalog.Other
}

var sqliteColumnToken = regexp.MustCompile(sqliteGap + `|` + sqliteQuoted + `|[(),]|\bcollate\b(?:\s+binary\b)?`)

// sqliteCollated returns the positions of the columns that may have a collation
// other than BINARY. Only a table's definition tells.
func sqliteCollated(definition string) map[string]bool {
	if definition = parser.Lower(definition); !strings.Contains(definition, "collate") {
		return nil
	}
	collated, depth, position := map[string]bool{}, 0, 0
	for _, token := range sqliteColumnToken.FindAllString(definition, -1) {
		switch {
		case token == "(":
			depth++
		case token == ")":
			depth--
		case token == "," && depth == 1:
			position++
		case token == "collate" && depth == 1:
			collated[strconv.Itoa(position)] = true
		}
	}
	return collated
}
