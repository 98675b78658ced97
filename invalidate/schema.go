package invalidate

import (
	"context"
	"time"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/clock"
	"github.com/freshsql/freshsql/internal/dialect"
)

// SchemaInterval is how old the last check of the schema may be at a hit.
const SchemaInterval = 5 * time.Second

// A Catalog is a server's schema as it was last read.
type Catalog struct {
	*catalog.Catalog
	// Number is different for each one that is read.
	Number      uint64
	fingerprint string
	asked       clock.Time
	affected    affectedMemo
}

// A comparison is one reading of the fingerprint, with the snapshot from before it.
type comparison struct {
	asked    clock.Time
	snapshot dialect.Snapshot
}

// Catalog returns the current catalog, or nil if it must be read first.
func (s *Server) Catalog() *Catalog {
	if c := s.catalog.Load(); c != nil && c.asked > s.outdatedAt() {
		return c
	}
	return nil
}

// LastCatalog returns the latest catalog, even if it is outdated, or nil.
func (s *Server) LastCatalog() *Catalog { return s.catalog.Load() }

// Fingerprint returns a text that is equal for equal schemas.
func (c *Catalog) Fingerprint() string { return c.fingerprint }

// outdatedAt returns when the schema was last known to have changed.
func (s *Server) outdatedAt() clock.Time { return max(s.monitor.Counters.Altered(), s.differed.Load()) }

func (s *Server) suspectedAt() clock.Time {
	return max(s.suspected.Load(), s.monitor.Counters.Suspected())
}

// SchemaChecked reports whether the catalog has been compared with the database after the given time.
func (s *Server) SchemaChecked(notBefore clock.Time) bool {
	return s.Catalog() != nil && s.checks.Fresh(notBefore)
}

// ConfirmSchema is CheckSchema for a hit of a read that began at start. It comes after
// Sync, since the watches may raise suspicion.
func (c *Conn) ConfirmSchema(ctx context.Context, start clock.Time) bool {
	return c.CheckSchema(ctx, max(start-SchemaInterval, c.Server.suspectedAt()))
}

// CheckSchema makes sure that the catalog was compared with the database after the
// given time, and reads it again if they differ.
func (c *Conn) CheckSchema(ctx context.Context, notBefore clock.Time) bool {
	s := c.Server
	if s.Catalog() != nil {
		if s.checks.Fresh(notBefore) || c.sawNoDDL(ctx, notBefore) {
			return true
		}
		if compared := s.checks.Confirm(ctx, c, notBefore, schemaCheck{s}); s.Catalog() != nil {
			return compared
		}
	}
	return s.loads.Confirm(ctx, c, max(notBefore, s.outdatedAt()), schemaLoad{s}) && s.Catalog() != nil
}

// sawNoDDL reports whether a CommitWatch can tell that every commit from the last
// comparison until the given time was an own, plain write. That spares the
// fingerprint, whose cost grows with the schema.
func (c *Conn) sawNoDDL(ctx context.Context, until clock.Time) bool {
	s := c.Server
	last := s.compared.Load()
	if s.commits == nil || s.LastCatalog().Partial() || s.suspectedAt() >= last.asked || !s.commits.Sync(ctx, c, Need{BeforeHit, until, until}) {
		return false
	}
	answered := s.commits.State().Answered.Load()
	if s.suspectedAt() >= last.asked {
		return false
	}
	s.checks.Answered.Raise(answered)
	return true
}

// A schemaCheck reads the fingerprint, and gives up the catalog if that has changed.
// It takes a snapshot too, since no watch may be looking out for a reloaded configuration.
type schemaCheck struct{ *Server }

func (s schemaCheck) Ask(ctx context.Context, c *Conn, asked clock.Time) error {
	snapshot, err := c.ObservedSnapshot(ctx)
	if err != nil {
		return err
	}
	last, known := s.compared.Load(), s.LastCatalog()
	fingerprint := known.fingerprint
	if snapshot != last.snapshot || snapshot == (dialect.Snapshot{}) || snapshot.Lagging {
		if fingerprint, err = s.monitor.Dialect.Fingerprint(ctx, c.DB); err != nil {
			return err
		}
	}
	if fingerprint != known.fingerprint || known.Partial() && asked-known.asked >= time.Second {
		s.differed.Raise(known.asked)
		return ErrInconclusive
	}
	s.compared.Store(&comparison{asked, snapshot})
	return nil
}

// A schemaLoad reads the catalog.
type schemaLoad struct{ *Server }

func (s schemaLoad) Ask(ctx context.Context, c *Conn, asked clock.Time) error {
	snapshot, err := c.ObservedSnapshot(ctx)
	if err != nil {
		return err
	}
	fingerprint, err := s.monitor.Dialect.Fingerprint(ctx, c.DB)
	if err != nil {
		return err
	}
	read, err := dialect.ReadCatalog(ctx, c.DB, s.monitor.Dialect)
	if err != nil {
		return err
	}
	s.monitor.Counters.install(func(number uint64) {
		if known := s.LastCatalog(); known != nil && known.asked > asked {
			return // this took so long that another has overtaken it
		}
		// A schema that comes or goes changes what a search path means.
		s.unsettled.Touch()
		s.compared.Store(&comparison{asked, snapshot})
		s.catalog.Store(&Catalog{Catalog: read, Number: number, fingerprint: fingerprint, asked: asked})
		s.checks.Answered.Raise(asked)
	})
	return nil
}
