package dialect

import (
	"context"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/parser"
)

// Fingerprint returns a text that changes with the schema of the main
// database. The version alone will not do: a file that is built again and
// renamed into place often has the same one.
func (sqlite) Fingerprint(ctx context.Context, c Conn) (fingerprint string, err error) {
	err = sqliteBriefly(ctx, c, func() error {
		version, err := c.Value(ctx, "pragma main.schema_version")
		if err != nil {
			return err
		}
		schema, err := c.Value(ctx, "select group_concat(sql, ';') from main.sqlite_master")
		fingerprint = fmt.Sprintf("%s %x", version, sha256.Sum256([]byte(schema)))
		return err
	})
	return fingerprint, err
}

// One statement, so that it sees one state of the schema.
const sqliteSchema = `select type, name, tbl_name, sql, '', '', '' from main.sqlite_master where type <> 'index'
union all
select 'key', m.name, k."table", k.on_delete, k.on_update, '', ''
from main.sqlite_master m, pragma_foreign_key_list(m.name, 'main') k
where m.type = 'table' and m.rootpage > 0 and instr(lower(m.sql), 'references') and k.seq = 0
union all
` + sqliteColumns

// Definition reads the schema of the main database.
func (sqlite) Definition(ctx context.Context, c Conn) (catalog.Definition, error) {
	var rows [][]string
	var relations []catalog.Relation
	err := sqliteBriefly(ctx, c, func() (err error) {
		if rows, err = c.Query(ctx, sqliteSchema); err != nil {
			return err
		}
		relations = sqliteRelations(rows)
		return readSQLiteViewColumns(ctx, c, relations)
	})
	if err != nil {
		return catalog.Definition{}, fmt.Errorf("reading the catalog: %w", err)
	}
	// Keys and triggers spell a table's name as their author did.
	byName := make(map[string]*catalog.Relation, len(relations))
	for i := range relations {
		byName[parser.Lower(relations[i].Name.Name)] = &relations[i]
	}
	for _, row := range rows {
		kind, name, table := row[0], row[1], byName[parser.Lower(row[2])]
		switch {
		case table == nil:
		case kind == "key":
			addForeignKey(byName[parser.Lower(name)], table.Name, row[3], row[4])
		case kind == "trigger" && !strings.HasPrefix(name, ownTriggerPrefix):
			table.Triggers = append(table.Triggers, sqliteTrigger(row[3]))
		}
	}
	addSQLiteColumns(rows, byName)
	markSQLiteShadows(rows, byName)
	return catalog.Definition{Syntax: parser.Syntax{Dialect: parser.SQLite}, Relations: relations}, nil
}

// SQLite stores a definition as typed from its name on, behind words of its own.
const (
	sqliteGap    = `(?:\s|--[^\n]*\n|/\*(?:[^*]|\*+[^*/])*\*+/)`
	sqliteQuoted = `(?:"[^"]*")+|(?:'[^']*')+|(?:\x60[^\x60]*\x60)+|\[[^\]]*\]`
	sqliteName   = `(?:` + sqliteQuoted + `|[\w$\x{80}-\x{10ffff}]+)` + sqliteGap + `*`
)

var (
	sqliteViewHead = regexp.MustCompile(`(?i)^CREATE VIEW ` + sqliteName +
		`(?:\((?:` + sqliteGap + `|,|` + sqliteName + `)*\)` + sqliteGap + `*)?\bAS\b`)
	sqliteTriggerHead = regexp.MustCompile(`(?i)^CREATE TRIGGER ` + sqliteName +
		`(?:\b(?:BEFORE|AFTER|INSTEAD|OF)\b` + sqliteGap + `*)*\b(INSERT|UPDATE|DELETE)\b`)
	sqliteVirtualHead = regexp.MustCompile(`(?i)^CREATE VIRTUAL TABLE (?:` + sqliteName +
		`\bUSING\b` + sqliteGap + `*(fts[345]|rtree|geopoly)\b)?`)
	sqliteReplace = regexp.MustCompile(`conflict` + sqliteGap + `+replace`)
)

func sqliteRelations(rows [][]string) []catalog.Relation {
	var relations []catalog.Relation
	for _, name := range []string{"sqlite_master", "sqlite_schema", "sqlite_temp_master", "sqlite_temp_schema"} {
		relations = append(relations, catalog.Relation{Name: catalog.Name{Schema: "main", Name: name}, Kind: catalog.System})
	}
	for _, row := range rows {
		r, text := catalog.Relation{Name: catalog.Name{Schema: "main", Name: row[1]}}, row[3]
		switch {
		case row[0] == "view":
			r.Kind, r.Query = catalog.View, strings.TrimSpace(text[len(sqliteViewHead.FindString(text)):])
		case row[0] != "table":
			continue
		case strings.HasPrefix(r.Name.Name, "sqlite_"):
			r.Kind = catalog.System
		case sqliteVirtualHead.MatchString(text):
			r.Kind = catalog.Foreign
		default:
			r.Replaces = sqliteReplace.MatchString(parser.Lower(text))
		}
		relations = append(relations, r)
	}
	return relations
}

func sqliteTrigger(text string) catalog.Trigger {
	event := ""
	if head := sqliteTriggerHead.FindStringSubmatch(text); head != nil {
		event = head[1]
	}
	return catalog.Trigger{On: eventsNamed(event), Body: text}
}

// sqliteShadowSuffixes are those of the modules that come with SQLite.
var sqliteShadowSuffixes = regexp.MustCompile(`^(config|content|data|docsize|idx|segdir|segments|stat|node|parent|rowid)$`)

// markSQLiteShadows marks the tables in which virtual tables keep their data.
// It goes by name, since SQLite knows them only if their module is loaded.
func markSQLiteShadows(rows [][]string, byName map[string]*catalog.Relation) {
	knownModule := map[string]bool{}
	for _, row := range rows {
		if head := sqliteVirtualHead.FindStringSubmatch(row[3]); row[0] == "table" && head != nil {
			knownModule[parser.Lower(row[1])] = head[1] != ""
		}
	}
	for name, r := range byName {
		for i, c := range name {
			if c != '_' || r.Kind != catalog.Table {
				continue
			}
			if known, virtual := knownModule[name[:i]]; virtual && (!known || sqliteShadowSuffixes.MatchString(name[i+1:])) {
				r.Kind = catalog.Foreign
			}
		}
	}
	// Another party's module may write anywhere.
	for name, known := range knownModule {
		byName[name].Hidden = !known
	}
}
