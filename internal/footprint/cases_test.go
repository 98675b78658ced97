package footprint_test

import (
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/dialect/known"
	"github.com/freshsql/freshsql/internal/footprint"
	"github.com/freshsql/freshsql/internal/testdb"
	"github.com/freshsql/freshsql/parser"
)

func TestMain(m *testing.M) { testdb.Main(m) }

// A schema is a catalog, and a session on it.
type schema struct {
	*catalog.Catalog
	options catalog.Options
}

// A statement is one call of a text.
type statement struct {
	*footprint.Template
	effects *catalog.Effects
	args    []driver.NamedValue
}

func (s schema) statement(text string, values ...any) statement {
	st := statement{effects: s.Analyze(text, s.options)}
	st.Template = footprint.Of(s.Catalog, text, s.options, st.effects)
	for i, value := range values {
		arg := driver.NamedValue{Ordinal: i + 1, Value: value}
		if named, ok := value.(map[string]any); ok {
			for arg.Name, arg.Value = range named {
				break
			}
		}
		st.args = append(st.args, arg)
	}
	return st
}

func partsOf(prints []footprint.Footprint, table catalog.Name) (parts []footprint.Part) {
	for _, f := range prints {
		if f.Table == table {
			parts = append(parts, f.Part)
		}
	}
	if parts == nil {
		return []footprint.Part{footprint.Whole}
	}
	return parts
}

func drops(write, read statement, r footprint.Returned) bool {
	written, reads := write.Narrowed(write.Writes(write.args), r), read.Reads(read.args)
	return write.effects.WritesAll || slices.ContainsFunc(read.effects.Reads, func(table catalog.Read) bool {
		return slices.Contains(write.effects.Writes, table.Name) && slices.ContainsFunc(partsOf(written, table.Name), func(w footprint.Part) bool {
			return slices.ContainsFunc(partsOf(reads, table.Name), func(r footprint.Part) bool { return w.Overlaps(&r) })
		})
	})
}

func describe(st statement) string {
	var lines []string
	for _, d := range st.Describe(st.args) {
		columns := strings.Join(d.Columns, " ")
		if d.Columns == nil {
			columns = "*"
		}
		lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s(%s) [%s] %s", d.Table.Name, columns, strings.Join(d.Conditions, ", "), d.Fallback)))
	}
	return strings.Join(lines, "; ")
}

func load(t *testing.T, target testdb.Target) schema {
	t.Helper()
	conn := testdb.Must(target.Open(t).Conn(t.Context()))
	defer conn.Close()
	var def catalog.Definition
	testdb.Must(0, conn.Raw(func(raw any) (err error) {
		d, _ := known.Named(target.Engine)
		def, err = d.Definition(t.Context(), dialect.NewConn(raw.(driver.Conn)))
		return err
	}))
	paths := map[parser.Dialect][]string{parser.Postgres: {"public"}, parser.MySQL: {target.Database}}
	return schema{catalog.New(def), catalog.Options{Syntax: def.Syntax, Path: paths[def.Syntax.Dialect]}}
}

func valuesOf(list string) (values []any) {
	if list != "" {
		testdb.Must(0, json.Unmarshal([]byte(list), &values))
	}
	return values
}

var collations = strings.NewReplacer("$BYTEWISE", testdb.BytewiseCollation(), "$LOOSE_COLLATION", testdb.LooseCollation("loose", 2))

// TestCases plays the files in testdata, on the catalog that their "schema" lines make.
//
//	read    a query, and after "<-" its arguments
//	spares  a write that must leave the latest read, and after "=>" its returned row or insert id
//	drops   one that must not
//	shows   the description of the latest statement
//
// The server must accept each statement that has no arguments, so that no case passes by a slip.
func TestCases(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		if target.Name == "pq" {
			t.Skip("it has the catalog that pgx has")
		}
		files := []string{"all", target.Engine}
		if target.Engine == "mysql" && testdb.IsMariaDB() {
			files = append(files, "mariadb")
		}
		var lines []string
		for _, file := range files {
			lines = append(lines, strings.Split(string(testdb.Must(os.ReadFile("testdata/"+file+".txt"))), "\n")...)
		}
		db := target.Open(t)
		for _, line := range lines {
			if text, ok := strings.CutPrefix(line, "schema "); ok {
				testdb.Exec(t, db, collations.Replace(text))
			}
		}
		s := load(t, target)
		var read, latest statement
		var readLine string
		for _, line := range lines {
			verb, text, _ := strings.Cut(strings.TrimSpace(line), " ")
			if verb == "shows" && describe(latest) != text {
				t.Errorf("after %s\n got %s\nwant %s", readLine, describe(latest), text)
			}
			if verb != "read" && verb != "spares" && verb != "drops" {
				continue
			}
			text, returned, _ := strings.Cut(text, " => ")
			text, args, _ := strings.Cut(text, " <- ")
			if args == "" && (!strings.HasPrefix(text, "merge ") || testdb.PostgresVersion(t) >= 15) {
				if _, err := db.Exec("explain " + text); err != nil {
					t.Errorf("%s: %v", line, err)
				}
			}
			if latest = s.statement(text, valuesOf(args)...); verb == "read" {
				read, readLine = latest, line
			} else if drops(latest, read, returnedOf(returned)) != (verb == "drops") {
				t.Errorf("%s\n%s\nread:  %s\nwrite: %s", readLine, line, describe(read), describe(latest))
			}
		}
	}, "postgres", "mysql", "sqlite")
}

func returnedOf(text string) (r footprint.Returned) {
	if strings.HasPrefix(text, "[") {
		r.Rows = [][]driver.Value{nil}
		for _, value := range valuesOf(text) {
			r.Rows[0] = append(r.Rows[0], value)
		}
	} else if text != "" {
		r.HasInsertID = testdb.Must(fmt.Sscan(text, &r.InsertID)) == 1
	}
	return r
}
