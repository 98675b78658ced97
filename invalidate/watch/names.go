package watch

import (
	"errors"
	"slices"
	"strings"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/invalidate"
	"github.com/freshsql/freshsql/parser"
)

// EveryTable is how the event table names all tables.
var EveryTable = catalog.Name{Name: "*"}

// errOtherDatabase is for a name in a database that the connection cannot read.
var errOtherDatabase = errors.New("the name is of another database than this connection's")

// Find returns the tables that an event row or a purge call names, or EveryTable.
func Find(c *invalidate.Conn, in *catalog.Catalog, e dialect.Event) ([]catalog.Name, error) {
	schema, table := strings.TrimSpace(e.Schema), strings.TrimSpace(e.Table)
	database := strings.Trim(e.Database, " \t\"'`[]")
	if databasesAreSchemas(c) && database != "" {
		// A database is a schema there, and a connection can read any of them.
		tables := in.InSchema(database)
		switch {
		case len(tables) == 0 && !InDatabase(c, database):
			return nil, errOtherDatabase
		case table == EveryTable.Name:
			return tables, nil
		case schema == "":
			schema = parser.Quote(database)
		}
	} else if !c.Identity.Is(database) {
		return nil, errOtherDatabase
	}
	if table == EveryTable.Name {
		return []catalog.Name{EveryTable}, nil
	}
	return findTable(c, in, schema, table)
}

// InDatabase reports whether a name, as someone typed it, may be the current database's.
func InDatabase(c *invalidate.Conn, typed string) bool {
	id := c.Identity
	if databasesAreSchemas(c) {
		id.Databases = id.Path
	}
	return id.Is(typed)
}

func databasesAreSchemas(c *invalidate.Conn) bool {
	return c.Server != nil && c.Server.Monitor().Dialect.Traits().DatabasesAreSchemas
}

func findTable(c *invalidate.Conn, in *catalog.Catalog, schema, table string) ([]catalog.Name, error) {
	// A job may write the stored name as it is, spaces, dots and all.
	forms := []string{table, parser.Quote(table)}
	if schema != "" {
		bare := forms
		forms = []string{schema + "." + table, schema + "." + parser.Quote(table), parser.Quote(schema) + "." + parser.Quote(table)}
		if c.Server.Monitor().Dialect.Traits().Embedded || strings.Contains(table, ".") {
			forms = append(forms, bare...)
		}
	}
	var first error
	for _, form := range forms {
		names, err := in.Find(form)
		if err == nil {
			return names, nil
		}
		if first == nil {
			first = err
		}
	}
	return nil, first
}

// defaultSchemas are what jobs that were written for another database put before a table.
var defaultSchemas = []string{"public", "dbo", "main"}

// findEvent is more lenient than a purge call, since no error can reach the job:
// it drops a qualifier that finds nothing but can only mean this database.
func findEvent(c *invalidate.Conn, in *catalog.Catalog, e dialect.Event) ([]catalog.Name, error) {
	names, err := Find(c, in, e)
	if err == nil || errors.Is(err, errOtherDatabase) {
		return names, err
	}
	typed := e.Table
	if strings.TrimSpace(e.Schema) != "" {
		typed = e.Schema + "." + typed
	}
	parts, _ := parser.SplitName(typed)
	if len(parts) < 2 {
		return nil, err
	}
	schema := parts[len(parts)-2].Text
	foreign := slices.Contains(defaultSchemas, strings.ToLower(schema)) && len(in.InSchema(schema)) == 0
	if !foreign && (databasesAreSchemas(c) || !InDatabase(c, schema)) {
		return nil, err
	}
	e.Schema, e.Table = "", parser.Quote(parts[len(parts)-1].Text)
	return Find(c, in, e)
}
