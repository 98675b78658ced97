package invalidate

import (
	"context"
	"log/slog"
	"testing"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/parser"
)

// A slowSchema calls meanwhile while its first catalog is on its way.
type slowSchema struct {
	dialect.Dialect
	fingerprint string
	meanwhile   func()
}

func (s *slowSchema) Fingerprint(context.Context, dialect.Conn) (string, error) {
	return s.fingerprint, nil
}

func (s *slowSchema) Definition(context.Context, dialect.Conn) (catalog.Definition, error) {
	if f := s.meanwhile; f != nil {
		s.meanwhile = nil
		f()
	}
	return catalog.Definition{}, nil
}

func TestSlowCatalogReplacesNoNewerOne(t *testing.T) {
	m := NewMonitor(NewCounters(1<<20), Options{Dialect: parser.SQLite, Log: slog.Default()})
	l := &Link{Own: true, Server: m.Join(&dialect.Identity{Server: "one"})}
	l.Server.checks.patience = -1
	schema := &slowSchema{fingerprint: "old"}
	schema.meanwhile = func() {
		schema.fingerprint = "new"
		l.Check(t.Context(), Now())
	}
	m.Asker = schema
	l.Check(t.Context(), 0)
	if got := l.Server.Catalog().fingerprint; got != "new" {
		t.Errorf("the %s catalog is current", got)
	}
}
