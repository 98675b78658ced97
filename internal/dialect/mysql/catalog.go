package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/dialect/internal/introspect"
	"github.com/freshsql/freshsql/parser"
)

// Definition reads all that the session's role can see of every database but
// the server's own.
func (database) Definition(ctx context.Context, c dialect.Conn) (catalog.Definition, error) {
	l := loader{relations: map[catalog.Name]*catalog.Relation{}}
	l.def.Syntax = parser.Syntax{Dialect: parser.MySQL, BackslashEscapes: true}
	session, err := readSettings(ctx, c)
	if err == nil {
		l.escapedExpressions = session.escapesExpressions
		err = session.withDefaults(ctx, c, func() error { return l.load(ctx, c) })
	}
	if err != nil {
		return catalog.Definition{}, fmt.Errorf("reading the catalog: %w", err)
	}
	return l.def, nil
}

type loader struct {
	def       catalog.Definition
	relations map[catalog.Name]*catalog.Relation
	programs  []program
	// escapedExpressions is set if those of generated columns need unescapeExpression.
	escapedExpressions bool
}

// inUserSchema is the condition that a column names a user's database. MariaDB
// tests it before it opens a table.
func inUserSchema(column string) string {
	return " where " + column + " not in ('mysql', 'information_schema', 'performance_schema', 'sys')"
}

var (
	selectTables = introspect.Select("information_schema.tables"+inUserSchema("table_schema")+" and table_type <> 'TEMPORARY'",
		"table_schema", "table_name", "table_type", "engine")
	selectViews = introspect.Select("information_schema.views"+inUserSchema("table_schema"),
		"table_schema", "table_name", "view_definition", "definer", "security_type", "check_option")
	selectKeys = introspect.Select("information_schema.referential_constraints"+inUserSchema("constraint_schema"),
		"constraint_schema", "table_name", "unique_constraint_schema", "referenced_table_name", "delete_rule", "update_rule",
		"concat(constraint_schema, '/', constraint_name)")
	selectTriggers = introspect.Select("information_schema.triggers"+inUserSchema("event_object_schema"),
		"event_object_schema", "event_object_table", "trigger_name", "event_manipulation", "action_statement", "sql_mode",
		"action_timing", "definer")
	selectRoutines = introspect.Select("information_schema.routines"+inUserSchema("routine_schema"),
		"routine_schema", "routine_name", "routine_type", "routine_definition", "sql_mode",
		"definer", "security_type", "dtd_identifier", "unix_timestamp(created)", "unix_timestamp(last_altered)")
)

// A listing is what information_schema says, as rows of the selections above.
type listing struct{ tables, views, columns, keys, triggers, routines [][]string }

func readListing(ctx context.Context, c dialect.Conn) (list listing, err error) {
	into := func(part *[][]string) func([][]string) { return func(rows [][]string) { *part = rows } }
	parts := []introspect.Part{
		selectTables.All(into(&list.tables)), selectViews.All(into(&list.views)), selectColumns.All(into(&list.columns)),
		selectTriggers.All(into(&list.triggers)), selectRoutines.All(into(&list.routines)),
	}
	var known bool
	var keyColumns [][]string
	if list.keys, known = readInnoDBKeys(ctx, c); !known {
		keyColumns, _ = c.Query(ctx, keyColumnsQuery) // without them, any column may be referenced
		parts = append(parts, selectKeys.All(into(&list.keys)))
	}
	rows, err := queryComplete(ctx, c, introspect.Union("convert(%s using utf8mb4)", parts))
	if err == nil {
		err = introspect.AddUnion(rows, parts)
	}
	list.keys = append(list.keys, keyColumns...)
	return list, err
}

func (l *loader) load(ctx context.Context, c dialect.Conn) error {
	list, err := readListing(ctx, c)
	if err != nil {
		return err
	}
	l.addRelations(list.tables)
	l.addColumns(list.columns)
	eachRow(list.views, l.addView)
	l.addKeys(list.keys)
	eachRow(list.triggers, l.addTrigger)
	eachRow(list.routines, l.addRoutine)
	if err := l.loadPrograms(ctx, c); err != nil {
		return err
	}
	if err := l.markTimes(ctx, c); err != nil {
		return err
	}
	grants, err := c.Query(ctx, "show grants")
	l.hideUnseen(parseGrants(grants))
	return err
}

func eachRow(rows [][]string, add func(row []string)) {
	for _, row := range rows {
		add(row)
	}
}

// localEngines keep their rows where only this server's statements change them.
var localEngines = []string{"innodb", "myisam", "aria", "memory", "archive", "blackhole", "rocksdb", "tokudb"}

func (l *loader) addRelations(rows [][]string) {
	l.def.Relations = make([]catalog.Relation, len(rows))
	for i, row := range rows {
		r := &l.def.Relations[i]
		switch r.Name = introspect.NameAt(row, 0); {
		case row[2] == "VIEW":
			r.Kind = catalog.View
		case row[2] == "SEQUENCE":
			r.Kind = catalog.Sequence
		case !slices.Contains(localEngines, strings.ToLower(row[3])):
			r.Kind = catalog.Foreign
		default:
			r.ExternalStorage = !strings.EqualFold(row[3], "innodb")
		}
		l.relations[r.Name] = r
	}
}

func (l *loader) addView(row []string) {
	if r := l.relations[introspect.NameAt(row, 0)]; r != nil {
		r.Query = row[2]
	}
}

// innoDBKeysQuery has the columns of selectKeys. The bits of type are the actions.
// A row without a table gives one column that the key of its id references.
const innoDBKeysQuery = `select substring_index(for_name, '/', 1), substring_index(for_name, '/', -1),
	substring_index(ref_name, '/', 1), substring_index(ref_name, '/', -1),
	case when type & 1 then 'CASCADE' when type & 2 then 'SET NULL' end,
	case when type & 4 then 'CASCADE' when type & 8 then 'SET NULL' end, @@lower_case_table_names, id
	from information_schema.innodb_sys_foreign
	union all select '', '', '', ref_col_name, '', '', 0, id from information_schema.innodb_sys_foreign_cols`

// keyColumnsQuery is MySQL 8's second half of innoDBKeysQuery. The standard list would
// leave out the columns on which the role has no right.
const keyColumnsQuery = `select '', '', '', ref_col_name, '', '', id from information_schema.innodb_foreign_cols`

// readInnoDBKeys reads InnoDB's own list, since MariaDB opens every table for
// the standard one. This list wants the PROCESS privilege, and has the names of
// files, which are those of the tables unless they are escaped or folded.
func readInnoDBKeys(ctx context.Context, c dialect.Conn) (rows [][]string, known bool) {
	rows, err := c.Query(ctx, innoDBKeysQuery)
	respelled := func(row []string) bool { return row[6] == "2" || strings.ContainsAny(strings.Join(row, ""), "@#") }
	return rows, err == nil && !slices.ContainsFunc(rows, respelled)
}

func (l *loader) addKeys(rows [][]string) {
	references := map[string][]string{}
	for _, row := range rows {
		if id := row[len(row)-1]; row[1] == "" {
			references[id] = append(references[id], row[3])
		}
	}
	for _, row := range rows {
		if child := l.relations[introspect.NameAt(row, 0)]; child != nil {
			introspect.AddForeignKey(child, introspect.NameAt(row, 2), row[4], row[5], references[row[len(row)-1]])
		}
	}
}

// hideUnseen hides every table if the role cannot see all that carries a write from
// one table to another: a table's triggers and keys, or a table in the middle of a
// cascade. A cascade that ends in a table that it cannot read changes no result.
func (l *loader) hideUnseen(grants triggerGrants) {
	unseen := slices.ContainsFunc(l.def.Relations, func(r catalog.Relation) bool {
		return r.Kind == catalog.Table && !grants.showsTriggers(r.Name.Schema) ||
			slices.ContainsFunc(r.Keys, func(k catalog.ForeignKey) bool { return l.relations[k.Parent] == nil })
	})
	for _, r := range l.relations {
		r.Hidden = r.Hidden || unseen && r.Kind == catalog.Table
	}
}
