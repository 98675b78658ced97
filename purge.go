package freshsql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/invalidate"
)

var everyTable = []catalog.Name{invalidate.EveryTable}

// announcePatience bounds the wait that a purge adds to the end of its transaction.
const announcePatience = 10 * time.Second

// ErrUnknownTable matches, by [errors.Is], the error of a purge that was given a
// name which is no table's.
var ErrUnknownTable = errors.New("freshsql: unknown table")

type unknownTableError struct{ names error }

func (e unknownTableError) Error() string { return "freshsql: " + e.names.Error() }

func (unknownTableError) Is(target error) bool { return target == ErrUnknownTable }

// PurgeAll drops every result. It reaches every other server through Redis, and
// under the events watch through a row in the event table; if that fails, this
// cache is purged all the same.
func (c *Cache) PurgeAll(ctx context.Context) (err error) {
	defer c.sharePurges(ctx, &err)
	c.purge(nil, everyTable)
	if !c.config.watches(watchEvents) {
		return nil
	}
	return c.withCommitting(ctx, func(s *session) error { return s.announce(ctx, everyTable) })
}

// PurgeTables drops the results that depend on the named tables or views, and on
// what a write to them can change. A name may be in any letter case, quoted or
// qualified. One that does not exist is an [ErrUnknownTable], and the others are still purged.
// Other servers hear of it as they do of [Cache.PurgeAll].
func (c *Cache) PurgeTables(ctx context.Context, tables ...string) (err error) {
	defer c.sharePurges(ctx, &err)
	if len(tables) == 0 {
		return errors.New("freshsql: PurgeTables needs a table; PurgeAll drops every result")
	}
	if c.purgeKnown(tables) && !c.config.watches(watchEvents) {
		return nil
	}
	connected := false
	err = c.withCommitting(ctx, func(s *session) error {
		connected = true
		return s.purgeFound(ctx, func(in *catalog.Catalog) ([]catalog.Name, error) { return findAll(in, tables) })
	})
	if !connected {
		c.counters.PurgeAll() // the names could not be looked up
	}
	return err
}

// withCommitting lends a connection whose statements commit, even where the DSN
// turns MySQL's autocommit off. Such a connection is never the pool's.
func (c *Cache) withCommitting(ctx context.Context, use func(*session) error) error {
	return c.withSession(ctx, func(s *session) error {
		if err := s.commitEach(ctx); err != nil {
			return fmt.Errorf("freshsql: %w", err)
		}
		return use(s)
	})
}

func (s *session) commitEach(ctx context.Context) error {
	if !s.Identity.ManualCommit {
		return nil
	}
	if err := s.Exec(ctx, "set autocommit = 1, completion_type = 0"); err != nil {
		return err
	}
	return s.readIdentity(ctx)
}

// purgeKnown goes by the catalogs at hand, and reports whether they knew every name.
func (c *Cache) purgeKnown(tables []string) (known bool) {
	m := c.monitor.Load()
	if m == nil {
		return false
	}
	for _, server := range m.Servers() {
		if in := server.Catalog(); in != nil {
			names, err := findAll(in.Catalog, tables)
			c.purge(in.Catalog, names)
			known = known || err == nil
		}
	}
	return known
}

// purge drops results here. With no catalog it drops them all.
func (c *Cache) purge(in *catalog.Catalog, names []catalog.Name) {
	// Whoever changed the tables may have changed their definitions too.
	c.counters.Suspect()
	if in == nil || slices.Contains(names, invalidate.EveryTable) {
		c.counters.PurgeAll()
	} else {
		c.counters.Report(invalidate.Purge, in, names)
	}
}

func findAll(in *catalog.Catalog, typed []string) (names []catalog.Name, err error) {
	for _, table := range typed {
		found, failure := in.Find(table)
		names, err = append(names, found...), errors.Join(err, failure)
	}
	return names, err
}

// find runs a search of the catalog, and again on a new one if it finds too little.
func (s *session) find(ctx context.Context, search func(*catalog.Catalog) ([]catalog.Name, error)) (*catalog.Catalog, []catalog.Name, error) {
	start := invalidate.Now()
	in, err := s.catalog(ctx)
	if err != nil {
		return nil, nil, err
	}
	names, err := search(in)
	if err != nil && s.free() && s.Check(ctx, start) {
		if newer := s.Server.Catalog(); newer != nil {
			in = newer.Catalog
			names, err = search(in)
		}
	}
	if err != nil {
		err = unknownTableError{err}
	}
	return in, names, err
}

// purgeFound purges what search finds, here and on other servers.
func (s *session) purgeFound(ctx context.Context, search func(*catalog.Catalog) ([]catalog.Name, error)) error {
	in, names, err := s.find(ctx, search)
	if in == nil {
		return s.purgeAll(ctx) // too much is better than too little
	}
	s.cache.purge(in, names)
	return cmp.Or(s.announce(ctx, names), err)
}

func (s *session) purgeAll(ctx context.Context) error {
	s.cache.purge(nil, everyTable)
	return s.announce(ctx, everyTable)
}

// announce tells other servers of a purge. Inside a transaction that is left to
// announceLate.
func (s *session) announce(ctx context.Context, names []catalog.Name) error {
	if s.free() {
		return s.writeEvents(ctx, names)
	}
	for _, name := range names {
		if !slices.Contains(s.unannounced, name) {
			s.unannounced = append(s.unannounced, name)
		}
	}
	return nil
}

func (s *session) writeEvents(ctx context.Context, names []catalog.Name) error {
	if len(names) == 0 || !s.monitor.Watches.Has(invalidate.Events) {
		return nil
	}
	// The next miss then hears of these rows before it fills, not after.
	defer s.cache.counters.Suspect()
	if err := s.monitor.Signals.WriteEvents(ctx, s.Conn, s.cache.config.EventTable, names); err != nil {
		return fmt.Errorf("freshsql: purged here, but other servers were not told: %w", err)
	}
	return nil
}

// announceLate repeats a transaction's purges at its end, since readers here and
// elsewhere may have stored the old rows again while the new ones did not show.
func (s *session) announceLate(ctx context.Context) {
	names := s.unannounced
	s.unannounced = nil
	var in *catalog.Catalog
	if s.Server != nil {
		if c := s.Server.Catalog(); c != nil {
			in = c.Catalog
		}
	}
	s.cache.purge(in, names)
	s.cache.shared.sendQuietly()
	if !s.monitor.Watches.Has(invalidate.Events) || s.Identity.Private {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), announcePatience)
	defer cancel()
	// This connection may be broken, or in its next transaction already. It still
	// goes first, since it alone is sure to find its own schema's event table.
	if s.free() && s.writeEvents(ctx, names) == nil {
		return
	}
	err := s.cache.withCommitting(ctx, func(other *session) error { return other.writeEvents(ctx, names) })
	if err != nil {
		s.cache.config.Logger.Warn("freshsql: a purge made inside a transaction did not reach other servers", "error", err)
	}
}
