package dialect

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/parser"
)

// Definition reads all that the session's role can see of every database but
// the server's own.
func (mysql) Definition(ctx context.Context, c Conn) (catalog.Definition, error) {
	l := mysqlLoader{relations: map[catalog.Name]*catalog.Relation{}}
	l.def.Syntax = parser.Syntax{Dialect: parser.MySQL, BackslashEscapes: true}
	session, err := readMySQLSession(ctx, c)
	if err == nil {
		err = session.plainly(ctx, c, func() error { return l.load(ctx, c) })
	}
	if err != nil {
		return catalog.Definition{}, fmt.Errorf("reading the catalog: %w", err)
	}
	return l.def, nil
}

type mysqlLoader struct {
	def       catalog.Definition
	relations map[catalog.Name]*catalog.Relation
	programs  []mysqlProgram
}

// mysqlUsers is the condition that a column names a user's database. MariaDB
// tests it before it opens a table.
func mysqlUsers(column string) string {
	return " where " + column + " not in ('mysql', 'information_schema', 'performance_schema', 'sys')"
}

var (
	mysqlTables = selecting("information_schema.tables"+mysqlUsers("table_schema")+" and table_type <> 'TEMPORARY'",
		"table_schema", "table_name", "table_type", "engine")
	mysqlViews = selecting("information_schema.views"+mysqlUsers("table_schema"),
		"table_schema", "table_name", "view_definition", "definer", "security_type", "check_option")
	mysqlKeys = selecting("information_schema.referential_constraints"+mysqlUsers("constraint_schema"),
		"constraint_schema", "table_name", "unique_constraint_schema", "referenced_table_name", "delete_rule", "update_rule")
	mysqlTriggers = selecting("information_schema.triggers"+mysqlUsers("event_object_schema"),
		"event_object_schema", "event_object_table", "trigger_name", "event_manipulation", "action_statement", "sql_mode",
		"action_timing", "definer")
	mysqlRoutines = selecting("information_schema.routines"+mysqlUsers("routine_schema"),
		"routine_schema", "routine_name", "routine_type", "routine_definition", "sql_mode",
		"definer", "security_type", "dtd_identifier", "created", "last_altered")
)

// A mysqlListing is what information_schema says, as rows of the selections above.
type mysqlListing struct{ tables, views, columns, keys, triggers, routines [][]string }

func readMySQLListing(ctx context.Context, c Conn) (list mysqlListing, err error) {
	into := func(part *[][]string) func([][]string) { return func(rows [][]string) { *part = rows } }
	readings := []reading{
		{mysqlTables, into(&list.tables)}, {mysqlViews, into(&list.views)}, {mysqlColumns, into(&list.columns)},
		{mysqlTriggers, into(&list.triggers)}, {mysqlRoutines, into(&list.routines)},
	}
	var known bool
	if list.keys, known = readInnoDBKeys(ctx, c); !known {
		readings = append(readings, reading{mysqlKeys, into(&list.keys)})
	}
	rows, err := mysqlWhole(ctx, c, unionOf("convert(%s using utf8mb4)", readings))
	if err == nil {
		err = addUnion(rows, readings)
	}
	return list, err
}

func (l *mysqlLoader) load(ctx context.Context, c Conn) error {
	list, err := readMySQLListing(ctx, c)
	if err != nil {
		return err
	}
	l.addRelations(list.tables)
	l.addColumns(list.columns)
	eachRow(l.addView)(list.views)
	eachRow(l.addKey)(list.keys)
	eachRow(l.addTrigger)(list.triggers)
	eachRow(l.addRoutine)(list.routines)
	if err := l.loadPrograms(ctx, c); err != nil {
		return err
	}
	grants, err := c.Query(ctx, "show grants")
	l.hideUnseen(parseMySQLGrants(grants))
	return err
}

// mysqlLocalEngines keep their rows where only this server's statements change them.
var mysqlLocalEngines = []string{"innodb", "myisam", "aria", "memory", "archive", "blackhole", "rocksdb", "tokudb"}

func (l *mysqlLoader) addRelations(rows [][]string) {
	l.def.Relations = make([]catalog.Relation, len(rows))
	for i, row := range rows {
		r := &l.def.Relations[i]
		switch r.Name = nameAt(row, 0); {
		case row[2] == "VIEW":
			r.Kind = catalog.View
		case row[2] == "SEQUENCE":
			r.Kind = catalog.Sequence
		case !slices.Contains(mysqlLocalEngines, strings.ToLower(row[3])):
			r.Kind = catalog.Foreign
		}
		l.relations[r.Name] = r
	}
}

func (l *mysqlLoader) addView(row []string) {
	if r := l.relations[nameAt(row, 0)]; r != nil {
		r.Query = row[2]
	}
}

// mysqlInnoDBKeys has the columns of mysqlKeys. The bits of type are the actions.
const mysqlInnoDBKeys = `select substring_index(for_name, '/', 1), substring_index(for_name, '/', -1),
	substring_index(ref_name, '/', 1), substring_index(ref_name, '/', -1),
	case when type & 1 then 'CASCADE' when type & 2 then 'SET NULL' end,
	case when type & 4 then 'CASCADE' when type & 8 then 'SET NULL' end, @@lower_case_table_names
	from information_schema.innodb_sys_foreign`

// readInnoDBKeys reads InnoDB's own list, since MariaDB opens every table for
// the standard one. This list wants the PROCESS privilege, and has the names of
// files, which are those of the tables unless they are escaped or folded.
func readInnoDBKeys(ctx context.Context, c Conn) (rows [][]string, known bool) {
	rows, err := c.Query(ctx, mysqlInnoDBKeys)
	respelled := func(row []string) bool { return row[6] == "2" || strings.ContainsAny(strings.Join(row, ""), "@#") }
	return rows, err == nil && !slices.ContainsFunc(rows, respelled)
}

func (l *mysqlLoader) addKey(row []string) {
	if child := l.relations[nameAt(row, 0)]; child != nil {
		addForeignKey(child, nameAt(row, 2), row[4], row[5])
	}
}

// hideUnseen hides every table if the role may be missing a way from one table
// that it can read to another: a table's triggers and keys, or a table in the
// middle of a cascade. A cascade that ends out of its sight changes no result.
func (l *mysqlLoader) hideUnseen(grants mysqlGrants) {
	unseen := slices.ContainsFunc(l.def.Relations, func(r catalog.Relation) bool {
		return r.Kind == catalog.Table && !grants.showsTriggers(r.Name.Schema) ||
			slices.ContainsFunc(r.Keys, func(k catalog.ForeignKey) bool { return l.relations[k.Parent] == nil })
	})
	for _, r := range l.relations {
		r.Hidden = r.Hidden || unseen && r.Kind == catalog.Table
	}
}
