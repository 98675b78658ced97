package invalidate

import (
	"context"
	"time"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/parser"
)

// SchemaInterval is how old the last check of the schema may be at a hit.
const SchemaInterval = 5 * time.Second

// A Catalog is a server's schema as it was last read.
type Catalog struct {
	*catalog.Catalog
	// Number is different for each one that is read.
	Number      uint64
	fingerprint string
	asked       Time
}

// A comparison is one reading of the fingerprint, with the snapshot from before it.
type comparison struct {
	asked    Time
	snapshot dialect.Snapshot
}

// Catalog returns the current catalog, or nil if it must be read first.
func (s *Server) Catalog() *Catalog {
	if c := s.catalog.Load(); c != nil && c.asked > s.outdatedAt() {
		return c
	}
	return nil
}

// outdatedAt returns when the schema was last known to have changed.
func (s *Server) outdatedAt() Time { return Time(max(s.m.Counters.altered.Load(), s.differed.Load())) }

// Check makes sure that the catalog was compared with the database after since,
// and reads it again if they differ.
func (l *Link) Check(ctx context.Context, since Time) bool {
	s := l.Server
	if s.Catalog() != nil {
		if s.checks.fresh(since) || l.noDDLSince(ctx, since) {
			return true
		}
		if compared := s.checks.confirm(ctx, l, since, s.compare); s.Catalog() != nil {
			return compared
		}
	}
	return s.loads.confirm(ctx, l, max(since, s.outdatedAt()), s.load) && s.Catalog() != nil
}

// noDDLSince reports whether the database watch can tell that every commit from
// the last comparison until since was an own, plain write. That spares the
// fingerprint, whose cost grows with the schema.
func (l *Link) noDDLSince(ctx context.Context, since Time) bool {
	s := l.Server
	last, c := s.compared.Load(), s.Catalog()
	if s.database == nil || last == nil || c == nil || c.Partial() {
		return false
	}
	unsuspected := func() bool { return Time(max(s.suspected.Load(), s.m.Counters.suspected.Load())) < last.asked }
	if !unsuspected() || !l.ask(ctx, Set(0).With(Database), since) {
		return false
	}
	answered := Time(s.database.state().asked.Load())
	if !unsuspected() {
		return false
	}
	raise(&s.checks.asked, answered)
	return true
}

// compare reads the fingerprint, and gives up the catalog if that has changed.
func (s *Server) compare(ctx context.Context, l *Link, asked Time) error {
	now, err := s.begin(ctx, l, asked)
	last, c := s.compared.Load(), s.catalog.Load()
	if err != nil {
		return err
	}
	quiet := last != nil && now.snapshot == last.snapshot && now.snapshot != dialect.Snapshot{} && !now.snapshot.Lagging
	fingerprint := c.fingerprint
	if !quiet {
		if fingerprint, err = s.m.Asker.Fingerprint(ctx, l.Conn); err != nil {
			return err
		}
	}
	if fingerprint != c.fingerprint || c.Partial() && asked-c.asked >= time.Second {
		raise(&s.differed, c.asked)
		return errInconclusive
	}
	s.compared.Store(&now)
	return nil
}

func (s *Server) load(ctx context.Context, l *Link, asked Time) error {
	now, err := s.begin(ctx, l, asked)
	if err != nil {
		return err
	}
	fingerprint, err := s.m.Asker.Fingerprint(ctx, l.Conn)
	if err != nil {
		return err
	}
	read, err := dialect.ReadCatalog(ctx, l.Conn, s.m.Asker)
	if err != nil {
		return err
	}
	s.m.Counters.install(func(number uint64) {
		if c := s.catalog.Load(); c != nil && c.asked > asked {
			return // this took so long that another has overtaken it
		}
		// A schema that comes or goes changes what a search path means.
		raise(&s.unsettled, Now())
		s.catalog.Store(&Catalog{Catalog: read, Number: number, fingerprint: fingerprint, asked: asked})
		s.compared.Store(&now)
		raise(&s.checks.asked, asked)
	})
	return nil
}

// begin takes the snapshot that comes before a fingerprint. No other question may
// be looking out for a reloaded configuration.
func (s *Server) begin(ctx context.Context, l *Link, asked Time) (now comparison, err error) {
	if now.asked = asked; s.m.Dialect != parser.Postgres {
		return now, nil
	}
	if now.snapshot, err = l.snapshot(ctx); err == nil && !s.observe(now.snapshot) {
		err = errInconclusive
	}
	return now, err
}
