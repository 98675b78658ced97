package dialect

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/freshsql/freshsql/parser"
)

// sqliteAdditions adds the connection's own functions and collations to its identity.
func sqliteAdditions(ctx context.Context, c Conn, id *Identity) error {
	const columns = 6 // name, builtin, type, enc, narg, flags
	functions, err := c.Query(ctx, "pragma function_list")
	if err != nil {
		return err
	}
	// A build without the pragma returns no rows, and an old one two columns.
	if len(functions) == 0 || len(functions[0]) < columns {
		id.Application.Unlisted, functions = true, nil
	}
	var added []string
	id.Application.Arguments = map[string][]int{}
	for _, f := range functions {
		name := parser.Fold(parser.SQLite, f[0])
		if f[1] == "1" || isSQLitesOwn(name, f[5]) {
			continue
		}
		args, err := strconv.Atoi(f[4])
		if err != nil {
			return err
		}
		id.Application.Arguments[name] = append(id.Application.Arguments[name], args)
		added = append(added, name+"/"+f[4])
	}
	// SQLite requires a collation to depend on its two texts alone.
	collations, err := c.Query(ctx, "pragma collation_list")
	if err != nil {
		return err
	}
	for _, collation := range collations {
		added = append(added, collation[len(collation)-1])
	}
	slices.Sort(added)
	id.Settings += strings.Join(added, ",")
	return nil
}

// isSQLitesOwn knows the functions that SQLite registers as a program would:
// Geopoly's, and LIKE after pragma case_sensitive_like. It marks them innocuous.
func isSQLitesOwn(name, flags string) bool {
	const innocuous = 0x200000
	bits, _ := strconv.Atoi(flags)
	return name == "like" && bits == innocuous || strings.HasPrefix(name, "geopoly_") && bits&innocuous != 0
}
