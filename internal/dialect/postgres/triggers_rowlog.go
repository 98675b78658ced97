package postgres

import (
	"context"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/dialect/internal/introspect"
)

var _ dialect.RowLog = signals{}

func (signals) LoggedTables(ctx context.Context, c dialect.Conn) (map[catalog.Name]dialect.LoggedTable, error) {
	rows, err := c.Query(ctx, "select * from "+tablesFunction)
	if err != nil {
		return nil, orNoTriggers(err)
	}
	family, sources := newInheritance(), map[string]*dialect.LogSource{}
	for _, row := range rows {
		id := row[0]
		sources[id] = &dialect.LogSource{ID: id, Name: introspect.NameAt(row, 1), Stamp: row[3]}
		family.parents[id], family.children[id] = strings.Fields(row[4]), strings.Fields(row[5])
		if partitioned := row[8] == "true"; partitioned || row[5] == "" { // an heir has columns that its parent's triggers do not see
			sources[id].Keys, sources[id].Compared = parseArguments(row[7])
		}
	}
	tables := make(map[catalog.Name]dialect.LoggedTable, len(rows))
	for _, row := range rows {
		source, table := sources[row[0]], dialect.LoggedTable{HasChildren: row[6] == "true"}
		for _, id := range family.sources(source.ID) {
			table.Sources = append(table.Sources, sources[id])
		}
		if !slices.Contains(table.Sources, nil) {
			tables[source.Name] = table
		}
	}
	return tables, nil
}

// parseArguments undoes rowLayout.arguments. It finds none if a table's triggers disagree.
func parseArguments(encoded string) (keys, compared []string) {
	decoded, err := hex.DecodeString(encoded)
	names := strings.Split(strings.TrimSuffix(string(decoded), "\x00"), "\x00")
	if at := slices.Index(names, ""); err == nil && at >= 0 {
		return names[:at], names[at+1:]
	}
	return nil, nil
}
