package invalidate

import (
	"context"
	"log/slog"
	"testing"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/clock"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/dialect/sqlite"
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
	schema := &slowSchema{Dialect: sqlite.Dialect, fingerprint: "old"}
	c := &Conn{Own: true, Identity: dialect.Identity{Server: "one"}}
	NewMonitor(Options{Counters: NewCounters(1 << 20), Dialect: schema, Log: slog.Default()}).Join(c, false)
	schema.meanwhile = func() {
		schema.fingerprint = "new"
		c.CheckSchema(t.Context(), clock.Now())
	}
	c.CheckSchema(t.Context(), 0)
	if got := c.Server.Catalog().fingerprint; got != "new" {
		t.Errorf("the %s catalog is current", got)
	}
}
