package sqlite

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/dialect/internal/introspect"
	"github.com/freshsql/freshsql/internal/dialect/internal/triggerlog"
	"github.com/freshsql/freshsql/parser"
)

// One statement, so that it sees one state of the schema.
const schemaQuery = `select type, name, tbl_name, sql, '', '', '' from main.sqlite_master
where type <> 'index' or instr(lower(sql), 'collate')
union all
select 'key', m.name, k."table", k.on_delete, k.on_update, k."to", ''
from main.sqlite_master m, pragma_foreign_key_list(m.name, 'main') k
where m.type = 'table' and m.rootpage > 0 and instr(lower(m.sql), 'references')
union all
` + columnsQuery

// Definition reads the schema of the main database.
func (database) Definition(ctx context.Context, c dialect.Conn) (catalog.Definition, error) {
	var rows [][]string
	var relations []catalog.Relation
	err := withSchemaTimeout(ctx, c, func() (err error) {
		if rows, err = c.Query(ctx, schemaQuery); err != nil {
			return err
		}
		relations = relationsOf(rows)
		return readViewColumns(ctx, c, relations)
	})
	if err != nil {
		return catalog.Definition{}, fmt.Errorf("reading the catalog: %w", err)
	}
	// Keys and triggers spell a table's name as their author did.
	byName := make(map[string]*catalog.Relation, len(relations))
	for i := range relations {
		byName[parser.Lower(relations[i].Name.Name)] = &relations[i]
	}
	addColumns(rows, byName)
	for _, row := range rows {
		kind, name, table := row[0], row[1], byName[parser.Lower(row[2])]
		switch {
		case table == nil:
		case kind == "key":
			introspect.AddForeignKey(byName[parser.Lower(name)], table.Name, row[3], row[4], referenced(table, row[5]))
		case kind == "index":
			table.BytewiseKeys = false
		case kind == "trigger" && !strings.HasPrefix(name, triggerlog.Prefix):
			table.Triggers = append(table.Triggers, triggerOf(row[3]))
		}
	}
	markShadows(rows, byName)
	return catalog.Definition{Syntax: parser.Syntax{Dialect: parser.SQLite}, Relations: relations}, nil
}

// referenced returns the column that one column of a key references. By default that is the primary key.
func referenced(parent *catalog.Relation, named string) []string {
	if named != "" {
		return []string{named}
	}
	for _, c := range parent.Columns {
		if c.Has(catalog.SoleKey) {
			return []string{c.Name}
		}
	}
	return nil
}

// SQLite stores a definition as it was typed, but normalises the words before the name.
const (
	gapPattern    = `(?:\s|--[^\n]*\n|/\*(?:[^*]|\*+[^*/])*\*+/)`
	quotedPattern = `(?:"[^"]*")+|(?:'[^']*')+|(?:\x60[^\x60]*\x60)+|\[[^\]]*\]`
	namePattern   = `(?:` + quotedPattern + `|[\w$\x{80}-\x{10ffff}]+)` + gapPattern + `*`
)

var (
	viewHead = regexp.MustCompile(`(?i)^CREATE VIEW ` + namePattern +
		`(?:\((?:` + gapPattern + `|,|` + namePattern + `)*\)` + gapPattern + `*)?\bAS\b`)
	triggerHead = regexp.MustCompile(`(?i)^CREATE TRIGGER ` + namePattern +
		`(?:\b(?:BEFORE|AFTER|INSTEAD|OF)\b` + gapPattern + `*)*\b(INSERT|UPDATE|DELETE)\b`)
	virtualHead = regexp.MustCompile(`(?i)^CREATE VIRTUAL TABLE (?:` + namePattern +
		`\bUSING\b` + gapPattern + `*(fts[345]|rtree|geopoly)\b)?`)
	replacesOnConflict = regexp.MustCompile(`conflict` + gapPattern + `+replace`)
)

func relationsOf(rows [][]string) []catalog.Relation {
	var relations []catalog.Relation
	for _, name := range []string{"sqlite_master", "sqlite_schema", "sqlite_temp_master", "sqlite_temp_schema"} {
		relations = append(relations, catalog.Relation{Name: catalog.Name{Schema: "main", Name: name}, Kind: catalog.System})
	}
	for _, row := range rows {
		r, text := catalog.Relation{Name: catalog.Name{Schema: "main", Name: row[1]}}, row[3]
		switch {
		case row[0] == "view":
			r.Kind, r.Query = catalog.View, strings.TrimSpace(text[len(viewHead.FindString(text)):])
		case row[0] != "table":
			continue
		case strings.HasPrefix(r.Name.Name, "sqlite_"):
			r.Kind = catalog.System
		case virtualHead.MatchString(text):
			r.Kind = catalog.Foreign
		default:
			r.BytewiseKeys = !strings.Contains(parser.Lower(text), "collate")
			r.Replaces = replacesOnConflict.MatchString(parser.Lower(text))
		}
		relations = append(relations, r)
	}
	return relations
}

func triggerOf(text string) catalog.Trigger {
	event := ""
	if head := triggerHead.FindStringSubmatch(text); head != nil {
		event = head[1]
	}
	return catalog.Trigger{On: introspect.EventsNamed(event), Body: text}
}

// shadowSuffixes are those of the modules that come with SQLite.
var shadowSuffixes = regexp.MustCompile(`^(config|content|data|docsize|idx|segdir|segments|stat|node|parent|rowid)$`)

// markShadows marks the tables in which virtual tables keep their data.
// It goes by name, since SQLite knows them only if their module is loaded.
func markShadows(rows [][]string, byName map[string]*catalog.Relation) {
	knownModule := map[string]bool{}
	for _, row := range rows {
		if head := virtualHead.FindStringSubmatch(row[3]); row[0] == "table" && head != nil {
			knownModule[parser.Lower(row[1])] = head[1] != ""
		}
	}
	for name, r := range byName {
		for i, c := range name {
			if c != '_' || r.Kind != catalog.Table {
				continue
			}
			if known, virtual := knownModule[name[:i]]; virtual && (!known || shadowSuffixes.MatchString(name[i+1:])) {
				r.Kind = catalog.Foreign
			}
		}
	}
	// Another party's module may write anywhere.
	for name, known := range knownModule {
		byName[name].Hidden = !known
	}
}
