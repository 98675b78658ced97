package dialect

import (
	"context"
	"fmt"
	"regexp"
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
	err := mysqlPlainly(ctx, c, func() error {
		return mysqlImpatient(ctx, c, func() error { return l.load(ctx, c) })
	})
	if err != nil {
		return catalog.Definition{}, fmt.Errorf("reading the catalog: %w", err)
	}
	return l.def, nil
}

type mysqlLoader struct {
	def       catalog.Definition
	relations map[catalog.Name]*catalog.Relation
}

// mysqlUsers is the condition that a column names a user's database. MariaDB
// tests it before it opens a table.
func mysqlUsers(column string) string {
	return " where " + column + " not in ('mysql', 'information_schema', 'performance_schema', 'sys')"
}

var (
	mysqlTables = `select table_schema, table_name, table_type, engine from information_schema.tables` +
		mysqlUsers("table_schema") + ` and table_type <> 'TEMPORARY'`
	mysqlViews = `select table_schema, table_name, view_definition, definer, security_type, check_option
		from information_schema.views` + mysqlUsers("table_schema")
	mysqlKeys = `select constraint_schema, table_name, unique_constraint_schema, referenced_table_name, delete_rule, update_rule
		from information_schema.referential_constraints` + mysqlUsers("constraint_schema")
	mysqlTriggers = `select event_object_schema, event_object_table, trigger_name, event_manipulation, action_statement, sql_mode,
		action_timing, definer from information_schema.triggers` + mysqlUsers("event_object_schema")
	mysqlRoutines = `select routine_schema, routine_name, routine_type, routine_definition, sql_mode,
		definer, security_type, dtd_identifier, created, last_altered from information_schema.routines` + mysqlUsers("routine_schema")
)

func (l *mysqlLoader) load(ctx context.Context, c Conn) error {
	tables, err := mysqlWhole(ctx, c, mysqlTables)
	if err != nil {
		return err
	}
	l.addRelations(tables)
	whole := func(ctx context.Context, query string, _ ...string) ([][]string, error) {
		return mysqlWhole(ctx, c, query)
	}
	if err := readAll(ctx, whole, reading{mysqlViews, l.addView}); err != nil {
		return err
	}
	columns, err := mysqlWhole(ctx, c, mysqlColumns)
	if err != nil {
		return err
	}
	l.addColumns(columns)
	for _, step := range []func(context.Context, Conn) error{l.loadKeys, l.loadTriggers, l.loadRoutines} {
		if err := step(ctx, c); err != nil {
			return err
		}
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

// readMySQLKeys prefers InnoDB's own list, since MariaDB opens every table for
// the standard one. That list wants the PROCESS privilege, and has the names of
// files, which are those of the tables unless they are escaped or folded.
func readMySQLKeys(ctx context.Context, c Conn) ([][]string, error) {
	rows, err := c.Query(ctx, mysqlInnoDBKeys)
	respelled := func(row []string) bool { return row[6] == "2" || strings.ContainsAny(strings.Join(row, ""), "@#") }
	if err == nil && !slices.ContainsFunc(rows, respelled) {
		return rows, nil
	}
	return mysqlWhole(ctx, c, mysqlKeys)
}

func (l *mysqlLoader) loadKeys(ctx context.Context, c Conn) error {
	rows, err := readMySQLKeys(ctx, c)
	for _, row := range rows {
		if child := l.relations[nameAt(row, 0)]; child != nil {
			addForeignKey(child, nameAt(row, 2), row[4], row[5])
		}
	}
	return err
}

func (l *mysqlLoader) loadTriggers(ctx context.Context, c Conn) error {
	rows, err := mysqlWhole(ctx, c, mysqlTriggers)
	if err != nil {
		return err
	}
	for _, row := range rows {
		r := l.relations[nameAt(row, 0)]
		if r == nil || strings.HasPrefix(row[2], ownTriggerPrefix) {
			continue
		}
		body, err := l.program(ctx, c, "TRIGGER", catalog.Name{Schema: row[0], Name: row[2]}, row[4], row[5])
		if err != nil {
			return err
		}
		r.Triggers = append(r.Triggers, catalog.Trigger{On: eventsNamed(row[3]), Body: body})
	}
	return nil
}

func (l *mysqlLoader) loadRoutines(ctx context.Context, c Conn) error {
	rows, err := mysqlWhole(ctx, c, mysqlRoutines)
	if err != nil {
		return err
	}
	for _, row := range rows {
		body, err := l.program(ctx, c, row[2], nameAt(row, 0), row[3], row[4])
		if err != nil {
			return err
		}
		l.def.Functions = append(l.def.Functions, catalog.Function{Name: nameAt(row, 0), Body: mysqlRoutineBody(body, row[3])})
	}
	return nil
}

// program returns a stored program's listed body or, if that has strings, its
// whole definition: information_schema drops their escapes, so that a string
// seems to swallow the statements after it.
func (l *mysqlLoader) program(ctx context.Context, c Conn, kind string, name catalog.Name, listed, mode string) (string, error) {
	if !strings.ContainsAny(listed, `'"`) {
		return listed, nil
	}
	rows, err := c.Query(ctx, "show create "+kind+" "+mysqlQualified(name))
	if err != nil || len(rows) != 1 {
		return "", err
	}
	text := rows[0][2]
	if strings.Contains(mode, "NO_BACKSLASH_ESCAPES") && strings.Contains(text, `\`) ||
		strings.Contains(mode, "ANSI_QUOTES") && strings.Contains(listed, `"`) {
		l.def.Syntax.Unsure = true
	}
	return text, nil
}

// mysqlBodyOpening is as much of a listed body as the server cannot have respelled.
var mysqlBodyOpening = regexp.MustCompile(`^[^'"_/#-]*`)

// mysqlRoutineBody cuts off the head of a definition. The body starts a line,
// and it is hidden if that line is not found.
func mysqlRoutineBody(definition, listed string) string {
	if definition == listed {
		return listed
	}
	start := strings.Index(definition, "\n"+mysqlBodyOpening.FindString(listed))
	if start < 0 {
		return ""
	}
	return definition[start+1:]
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
