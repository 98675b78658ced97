package mysql

import (
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"regexp"
	"strings"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/dialect/internal/introspect"
	"github.com/freshsql/freshsql/internal/dialect/internal/triggerlog"
	"github.com/freshsql/freshsql/parser"
)

// A program is a trigger or a routine.
type program struct {
	kind string
	name catalog.Name
	// listed is its body as information_schema has it, and mode its sql_mode.
	listed, mode string
	// add gets the listed body or the whole definition.
	add func(text string)
}

// needsDefinition reports whether the body has strings. information_schema drops
// their escapes, so that a string seems to swallow the statements after it.
func (p program) needsDefinition() bool { return strings.ContainsAny(p.listed, `'"`) }

func (l *loader) addTrigger(row []string) {
	r := l.relations[introspect.NameAt(row, 0)]
	if r == nil || strings.HasPrefix(row[2], triggerlog.Prefix) {
		return
	}
	l.programs = append(l.programs, program{"TRIGGER", catalog.Name{Schema: row[0], Name: row[2]}, row[4], row[5], func(text string) {
		r.Triggers = append(r.Triggers, catalog.Trigger{On: introspect.EventsNamed(row[3]), Body: text, KeepsRow: row[6] == "AFTER"})
	}})
}

func (l *loader) addRoutine(row []string) {
	l.programs = append(l.programs, program{row[2], introspect.NameAt(row, 0), row[3], row[4], func(text string) {
		l.def.Functions = append(l.def.Functions, catalog.Function{Name: introspect.NameAt(row, 0), Body: routineBody(text, row[3])})
	}})
}

// markTimes finds the routines that take or return a TIME, or a type of MariaDB's that may stand for one.
func (l *loader) markTimes(ctx context.Context, c dialect.Conn) error {
	if l.def.Functions == nil {
		return nil
	}
	rows, err := c.Query(ctx, "select specific_schema, specific_name from information_schema.parameters"+
		inUserSchema("specific_schema")+" and lower(data_type) regexp '^(time$|row|type)'")
	timed := map[catalog.Name]bool{}
	for _, row := range rows {
		timed[introspect.NameAt(row, 0)] = true
	}
	for i := range l.def.Functions {
		l.def.Functions[i].RiskyTime = timed[l.def.Functions[i].Name]
	}
	return err
}

func (l *loader) loadPrograms(ctx context.Context, c dialect.Conn) error {
	var statements []string
	for _, p := range l.programs {
		if p.needsDefinition() {
			statements = append(statements, "show create "+p.kind+" "+parser.Backquote(p.name.Schema)+"."+parser.Backquote(p.name.Name))
		}
	}
	definitions, err := showDefinitions(ctx, c, statements)
	if err != nil {
		return err
	}
	for _, p := range l.programs {
		text := p.listed
		if p.needsDefinition() {
			text, definitions = definitions[0], definitions[1:]
		}
		if p.needsDefinition() && strings.Contains(p.mode, "NO_BACKSLASH_ESCAPES") && strings.Contains(text, `\`) ||
			strings.Contains(p.mode, "ANSI_QUOTES") && strings.Contains(p.listed, `"`) {
			l.def.Syntax.Unsure = true
		}
		p.add(text)
	}
	return nil
}

// showDefinitions returns the definition that each SHOW CREATE prints. MariaDB
// runs them all in one block. MySQL has no such block, and some drivers show only
// its first result.
func showDefinitions(ctx context.Context, c dialect.Conn, statements []string) ([]string, error) {
	if queryer, ok := c.Real.(driver.QueryerContext); ok && len(statements) > 1 {
		block := "begin not atomic " + strings.Join(statements, "; ") + "; end"
		definitions, err := collectDefinitions(queryer.QueryContext(ctx, block, nil))
		if dialect.Interrupted(err) || err == nil && len(definitions) == len(statements) {
			return definitions, err
		}
	}
	definitions := make([]string, len(statements))
	for i, statement := range statements {
		rows, err := c.Query(ctx, statement)
		if err != nil {
			return nil, err
		}
		if len(rows) == 1 {
			definitions[i] = rows[0][definitionColumn]
		}
	}
	return definitions, nil
}

const definitionColumn = 2

func collectDefinitions(rows driver.Rows, failure error) (definitions []string, err error) {
	if failure != nil {
		return nil, failure
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	sets, several := rows.(driver.RowsNextResultSet)
	for several && err == nil {
		values := make([]driver.Value, len(rows.Columns()))
		for err = rows.Next(values); err == nil; err = rows.Next(values) {
			definitions = append(definitions, dialect.AsText(values[definitionColumn]))
		}
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is a broken connection
			err = sets.NextResultSet()
		}
	}
	if err == io.EOF { //nolint:errorlint // likewise
		err = nil
	}
	return definitions, err
}

// bodyOpening is as much of a listed body as the server cannot have respelled.
var bodyOpening = regexp.MustCompile(`^[^'"_/#-]*`)

// routineBody cuts off the head of a definition. The body starts a line,
// and it is hidden if that line is not found.
func routineBody(definition, listed string) string {
	if definition == listed {
		return listed
	}
	start := strings.Index(definition, "\n"+bodyOpening.FindString(listed))
	if start < 0 {
		return ""
	}
	return definition[start+1:]
}
