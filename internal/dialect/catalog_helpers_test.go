package dialect_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/testdb"
)

// An inspector is one session that reads its database's schema.
type inspector struct {
	t      testing.TB
	target testdb.Target
	conn   *sql.Conn
}

func inspect(t testing.TB, target testdb.Target, setup ...string) inspector {
	t.Helper()
	conn, err := target.Open(t).Conn(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	testdb.Exec(t, conn, setup...)
	return inspector{t, target, conn}
}

func (in inspector) dialect() dialect.Dialect {
	kind, _ := dialect.Named(in.target.Engine)
	return dialect.For(kind)
}

func (in inspector) exec(statements ...string) {
	in.t.Helper()
	testdb.Exec(in.t, in.conn, statements...)
}

func (in inspector) render(query string) string {
	in.t.Helper()
	text, err := testdb.Render(in.conn.QueryContext(in.t.Context(), query))
	if err != nil {
		in.t.Fatal(err)
	}
	return text
}

func readSchema[T any](in inspector, read func(context.Context, dialect.Conn) (T, error)) (result T, err error) {
	err = in.conn.Raw(func(conn any) error {
		result, err = read(in.t.Context(), dialect.NewConn(conn.(driver.Conn)))
		return err
	})
	return result, err
}

func (in inspector) fingerprint() string {
	in.t.Helper()
	fingerprint, err := readSchema(in, in.dialect().Fingerprint)
	if err != nil {
		in.t.Fatal(err)
	}
	return fingerprint
}

// moves checks that each statement in turn changes the fingerprint.
func (in inspector) moves(by inspector, statements ...string) {
	in.t.Helper()
	before := in.fingerprint()
	for _, statement := range statements {
		by.exec(statement)
		after := in.fingerprint()
		if after == before {
			in.t.Errorf("the fingerprint missed: %s", statement)
		}
		before = after
	}
}

// stays checks that no statement changes the fingerprint.
func (in inspector) stays(by inspector, statements ...string) {
	in.t.Helper()
	before := in.fingerprint()
	for _, statement := range statements {
		by.exec(statement)
		if after := in.fingerprint(); after != before {
			in.t.Errorf("the fingerprint moved with: %s", statement)
			before = after
		}
	}
}

// A loadedSchema looks names up in the target's own schema.
type loadedSchema struct {
	catalog.Definition
	t      testing.TB
	schema string
}

func (in inspector) load() loadedSchema {
	in.t.Helper()
	def, err := readSchema(in, in.dialect().Definition)
	if err != nil {
		in.t.Fatal(err)
	}
	schemas := map[string]string{"postgres": "public", "mysql": in.target.Database, "sqlite": "main"}
	return loadedSchema{def, in.t, schemas[in.target.Engine]}
}

func (s loadedSchema) name(name string) catalog.Name {
	if schema, name, qualified := strings.Cut(name, "."); qualified {
		return catalog.Name{Schema: schema, Name: name}
	}
	return catalog.Name{Schema: s.schema, Name: name}
}

func (s loadedSchema) relation(name string) catalog.Relation {
	s.t.Helper()
	i := slices.IndexFunc(s.Relations, func(r catalog.Relation) bool { return r.Name == s.name(name) })
	if i < 0 {
		s.t.Fatalf("no relation %s", name)
	}
	return s.Relations[i]
}

func (s loadedSchema) overloads(name string) []catalog.Function {
	s.t.Helper()
	found := slices.DeleteFunc(slices.Clone(s.Functions), func(f catalog.Function) bool { return f.Name != s.name(name) })
	if len(found) == 0 {
		s.t.Fatalf("no function %s", name)
	}
	return found
}

func (s loadedSchema) wantKinds(kinds map[string]catalog.Kind) {
	s.t.Helper()
	for name, kind := range kinds {
		wantSame(s.t, "the kind of "+name, s.relation(name).Kind, kind)
	}
}

func wantSame[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func wantMention(t testing.TB, part string, texts ...string) {
	t.Helper()
	if !strings.Contains(strings.Join(texts, "\n"), part) {
		t.Errorf("%q does not mention %s", texts, part)
	}
}
