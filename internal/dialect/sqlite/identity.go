package sqlite

import (
	"context"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/parser"
)

func (database) Identify(ctx context.Context, c dialect.Conn, _ ...string) (id dialect.Identity, err error) {
	err = withSchemaTimeout(ctx, c, func() error {
		id, err = identify(ctx, c)
		return err
	})
	return id, err
}

func identify(ctx context.Context, c dialect.Conn) (dialect.Identity, error) {
	id := dialect.Identity{Syntax: parser.Syntax{Dialect: parser.SQLite}, Databases: []string{"main"}}
	databases, err := c.Query(ctx, "pragma database_list")
	if err != nil {
		return id, err
	}
	for _, d := range databases {
		switch d[1] {
		case "main":
			id.File = d[2]
		case "temp":
			objects, err := c.Value(ctx, "select count(*) from sqlite_temp_master")
			id.Hidden = id.Hidden || err != nil || objects != "0"
		default:
			id.Hidden = true
		}
	}
	// case_sensitive_like can be set but not read.
	for _, query := range []string{
		"select 'a' like 'A'", "pragma reverse_unordered_selects", "pragma automatic_index", "pragma trusted_schema",
		"pragma full_column_names", "pragma short_column_names", "pragma locking_mode", "pragma read_uncommitted",
	} {
		rows, err := c.Query(ctx, query)
		if err != nil {
			return id, err
		}
		for _, row := range rows {
			id.Settings += row[0] + ","
		}
	}
	// Under read_uncommitted a rollback changes results and moves nothing.
	id.Hidden = id.Hidden || strings.HasSuffix(id.Settings, ",1,")
	file := dialect.FileID(id.File)
	id.Server = file + id.File
	// In exclusive mode a second connection would keep its lock for good.
	id.Private = file == "" || strings.Contains(id.Settings, "exclusive")
	if err := addFunctions(ctx, c, &id); err != nil {
		return id, err
	}
	if base := filepath.Base(id.File); id.File != "" {
		id.Databases = append(id.Databases, id.File, base, strings.TrimSuffix(base, filepath.Ext(base)))
	}
	return id, nil
}

// addFunctions adds the connection's own functions and collations to its identity.
func addFunctions(ctx context.Context, c dialect.Conn, id *dialect.Identity) error {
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
		if f[1] == "1" || isBuiltIn(ctx, c, name, f[4], f[5]) {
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

// isBuiltIn knows the functions that SQLite registers as a program would:
// Geopoly's, and LIKE after pragma case_sensitive_like. It marks them innocuous.
func isBuiltIn(ctx context.Context, c dialect.Conn, name, args, flags string) bool {
	const innocuous, deterministic = 0x200000, 0x800
	bits, _ := strconv.Atoi(flags)
	if like := likeForms[args]; name == "like" && bits == innocuous && like != "" {
		// The planner turns only its own LIKE into a range.
		plan, err := c.Query(ctx, "explain query plan select 1 from sqlite_master where rowid "+like)
		return err == nil && len(plan) == 1 && strings.HasPrefix(plan[0][len(plan[0])-1], "SEARCH")
	}
	return strings.HasPrefix(name, "geopoly_") && bits == innocuous|deterministic
}

// likeForms is keyed by the number of arguments.
var likeForms = map[string]string{"2": "like 'a%'", "3": "like 'a%' escape '!'"}

func (database) Instance(context.Context, dialect.Conn) (string, error) { return dialect.HostID() }

func (database) DataSet(id *dialect.Identity) string {
	if id.File == "" {
		return ""
	}
	return "sqlite:" + filepath.Base(id.File)
}
