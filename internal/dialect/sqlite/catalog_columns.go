package sqlite

import (
	"context"
	"regexp"
	"strconv"
	"strings"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/dialect/internal/introspect"
	"github.com/freshsql/freshsql/parser"
)

// A primary key that needs no index is an alias of the rowid.
const columnsQuery = `select 'column', c.name, m.name, c.type, c.cid, c.hidden,
	case when c.pk <> 1 then '' when not exists (select 1 from pragma_index_list(m.name, 'main') where origin = 'pk') then 'rowid'
		when not exists (select 1 from pragma_table_xinfo(m.name, 'main') where pk > 1) then 'sole' end
from main.sqlite_master m, pragma_table_xinfo(m.name, 'main') c where m.type = 'table' and m.rootpage > 0`

// addColumns takes the rows of schemaQuery.
func addColumns(rows [][]string, byName map[string]*catalog.Relation) {
	names, collated := introspect.NamePool{}, map[string]map[string]bool{}
	for _, row := range rows {
		if row[0] == "table" {
			collated[row[1]] = collatedColumns(row[3])
		}
	}
	for _, row := range rows {
		if row[0] != "column" {
			continue
		}
		if r := byName[parser.Lower(row[2])]; r != nil && r.Kind != catalog.System {
			class := classOf(row[3])
			isText := class == catalog.Text || class == catalog.Date || class == catalog.Timestamp
			names.Add(r, catalog.Column{
				Name: row[1], Type: class, Size: catalog.Unlimited,
				Traits: introspect.TraitIf(isText && !collated[row[2]][row[4]], catalog.Bytewise) |
					introspect.TraitIf(row[5] != "0", catalog.Generated) | introspect.TraitIf(row[6] == "rowid", catalog.AutoFilled) |
					introspect.TraitIf(row[6] != "", catalog.SoleKey),
			})
		}
	}
}

// readViewColumns asks for each view alone, since one that names a missing
// table or function is an error. Its columns stay unknown.
func readViewColumns(ctx context.Context, c dialect.Conn, relations []catalog.Relation) error {
	names := introspect.NamePool{}
	for i := range relations {
		r := &relations[i]
		if r.Kind != catalog.View {
			continue
		}
		rows, _ := c.Query(ctx, "select name, type from pragma_table_xinfo(?, 'main')", r.Name.Name)
		for _, row := range rows {
			names.Add(r, catalog.Column{Name: row[0], Type: classOf(row[1]), Size: catalog.Unlimited})
		}
	}
	return ctx.Err()
}

// classes starts with SQLite's rules of affinity, in their order. The rest
// have numeric affinity.
var classes = []struct {
	part  string
	class catalog.ColumnType
}{
	{"int", catalog.Integer}, {"char", catalog.Text}, {"clob", catalog.Text}, {"text", catalog.Text}, {"blob", catalog.Other},
	{"real", catalog.Float}, {"floa", catalog.Float}, {"doub", catalog.Float}, //nolint:misspell // SQLite looks for just these letters
	{"bool", catalog.Boolean}, {"decimal", catalog.Decimal}, {"numeric", catalog.Decimal}, {"json", catalog.JSON},
	{"datetime", catalog.Timestamp}, {"timestamp", catalog.Timestamp}, {"date", catalog.Date}, {"time", catalog.Time},
}

func classOf(declared string) catalog.ColumnType {
	declared = parser.Lower(declared)
	for _, rule := range classes {
		if strings.Contains(declared, rule.part) {
			return rule.class
		}
	}
	return catalog.Other
}

var columnToken = regexp.MustCompile(gapPattern + `|` + quotedPattern + `|[(),]|\bcollate\b(?:\s+binary\b)?`)

// collatedColumns returns the positions of the columns that may have a collation
// other than BINARY. Only a table's definition tells.
func collatedColumns(definition string) map[string]bool {
	if definition = parser.Lower(definition); !strings.Contains(definition, "collate") {
		return nil
	}
	collated, depth, position := map[string]bool{}, 0, 0
	for _, token := range columnToken.FindAllString(definition, -1) {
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
