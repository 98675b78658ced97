// Package dialecttest holds what the tests of the dialects share.
package dialecttest

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/dialect/known"
	"github.com/freshsql/freshsql/internal/testdb"
)

// An Inspector is one session that reads its database's schema.
type Inspector struct {
	T      testing.TB
	Target testdb.Target
	Conn   *sql.Conn
}

// Inspect connects to the target, and runs the statements.
func Inspect(t testing.TB, target testdb.Target, setup ...string) Inspector {
	t.Helper()
	conn, err := target.Open(t).Conn(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	testdb.Exec(t, conn, setup...)
	return Inspector{t, target, conn}
}

// Dialect returns the target's dialect.
func (in Inspector) Dialect() dialect.Dialect {
	d, _ := known.Named(in.Target.Engine)
	return d
}

// Exec runs statements that must succeed.
func (in Inspector) Exec(statements ...string) {
	in.T.Helper()
	testdb.Exec(in.T, in.Conn, statements...)
}

// Render spells a query's result.
func (in Inspector) Render(query string) string {
	in.T.Helper()
	text, err := testdb.Render(in.Conn.QueryContext(in.T.Context(), query))
	if err != nil {
		in.T.Fatal(err)
	}
	return text
}

// ReadSchema calls a dialect's method on the inspector's connection.
func ReadSchema[T any](in Inspector, read func(context.Context, dialect.Conn) (T, error)) (result T, err error) {
	err = in.Conn.Raw(func(conn any) error {
		result, err = read(in.T.Context(), dialect.NewConn(conn.(driver.Conn)))
		return err
	})
	return result, err
}

// Fingerprint reads the fingerprint.
func (in Inspector) Fingerprint() string {
	in.T.Helper()
	fingerprint, err := ReadSchema(in, in.Dialect().Fingerprint)
	if err != nil {
		in.T.Fatal(err)
	}
	return fingerprint
}

// Moves checks that each statement in turn changes the fingerprint.
func (in Inspector) Moves(by Inspector, statements ...string) {
	in.T.Helper()
	before := in.Fingerprint()
	for _, statement := range statements {
		by.Exec(statement)
		after := in.Fingerprint()
		if after == before {
			in.T.Errorf("the fingerprint missed: %s", statement)
		}
		before = after
	}
}

// Stays checks that no statement changes the fingerprint.
func (in Inspector) Stays(by Inspector, statements ...string) {
	in.T.Helper()
	before := in.Fingerprint()
	for _, statement := range statements {
		by.Exec(statement)
		if after := in.Fingerprint(); after != before {
			in.T.Errorf("the fingerprint moved with: %s", statement)
			before = after
		}
	}
}

// A Schema looks names up in the target's own schema.
type Schema struct {
	catalog.Definition
	T      testing.TB
	schema string
}

// Load reads the definition.
func (in Inspector) Load() Schema {
	in.T.Helper()
	def, err := ReadSchema(in, in.Dialect().Definition)
	if err != nil {
		in.T.Fatal(err)
	}
	schemas := map[string]string{"postgres": "public", "mysql": in.Target.Database, "sqlite": "main"}
	return Schema{def, in.T, schemas[in.Target.Engine]}
}

// Name qualifies a name with the target's schema, unless it has one.
func (s Schema) Name(name string) catalog.Name {
	if schema, name, qualified := strings.Cut(name, "."); qualified {
		return catalog.Name{Schema: schema, Name: name}
	}
	return catalog.Name{Schema: s.schema, Name: name}
}

// Relation returns a relation that must exist.
func (s Schema) Relation(name string) catalog.Relation {
	s.T.Helper()
	i := slices.IndexFunc(s.Relations, func(r catalog.Relation) bool { return r.Name == s.Name(name) })
	if i < 0 {
		s.T.Fatalf("no relation %s", name)
	}
	return s.Relations[i]
}

// Overloads returns the functions of a name that must exist.
func (s Schema) Overloads(name string) []catalog.Function {
	s.T.Helper()
	found := slices.DeleteFunc(slices.Clone(s.Functions), func(f catalog.Function) bool { return f.Name != s.Name(name) })
	if len(found) == 0 {
		s.T.Fatalf("no function %s", name)
	}
	return found
}

// WantKinds checks the kind of each relation.
func (s Schema) WantKinds(kinds map[string]catalog.Kind) {
	s.T.Helper()
	for name, kind := range kinds {
		WantSame(s.T, "the kind of "+name, s.Relation(name).Kind, kind)
	}
}

// WantSame checks that two values are deeply equal.
func WantSame[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

// WantMention checks that one of the texts contains part.
func WantMention(t testing.TB, part string, texts ...string) {
	t.Helper()
	if !strings.Contains(strings.Join(texts, "\n"), part) {
		t.Errorf("%q does not mention %s", texts, part)
	}
}

// MySQLUser connects as a new user. DB in a grant stands for the target's database.
func MySQLUser(admin Inspector, name string, grants ...string) Inspector {
	admin.T.Helper()
	user := admin.Target.Database + name
	admin.Exec("create user " + user + "@'127.0.0.1'")
	for _, grant := range grants {
		admin.Exec("grant " + strings.ReplaceAll(grant, "DB", admin.Target.Database) + " to " + user + "@'127.0.0.1'")
	}
	return Inspect(admin.T, admin.Target.As(user))
}

// Await polls until a query on the server's own state finds a row.
func (in Inspector) Await(query string) {
	in.T.Helper()
	for deadline := time.Now().Add(time.Minute); !strings.Contains(in.Render(query), "\nrow "); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			in.T.Fatalf("still no row: %s", query)
		}
	}
}

// OldEnough finds a row once MySQL has run long enough for fingerprints to be remembered.
const OldEnough = "show global status where variable_name = 'Uptime' and value > 4"
