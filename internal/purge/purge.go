// Package purge drops results at the user's request, here and on other servers.
package purge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/clock"
	"github.com/freshsql/freshsql/internal/session"
	"github.com/freshsql/freshsql/invalidate"
	"github.com/freshsql/freshsql/invalidate/watch"
)

var everyTable = []catalog.Name{watch.EveryTable}

// ErrUnknownTable matches the error for a name that is no table's.
var ErrUnknownTable = errors.New("freshsql: unknown table")

var errNoCatalog = errors.New("freshsql: the database's catalog could not be read")

type unknownTableError struct{ names error }

func (e unknownTableError) Error() string { return "freshsql: " + e.names.Error() }

func (unknownTableError) Is(target error) bool { return target == ErrUnknownTable }

// A Purger serves one cache. It is safe for concurrent use.
type Purger struct {
	Source *session.Source
	// EventTable is where other servers look for purges, or "".
	EventTable string
}

// All drops every result.
func (p *Purger) All(ctx context.Context) (err error) {
	defer p.tellPeers(ctx, &err)
	if p.drop(nil, everyTable); p.EventTable == "" {
		return nil
	}
	return p.Source.LendCommitting(ctx, func(s *session.Session) error { return p.announce(ctx, s, everyTable) })
}

// An Outcome is what a purge of tables has dropped here.
type Outcome struct {
	// All is set if that is every result, since some names could not be looked up.
	All bool
	// Unknown are the names that were not found.
	Unknown []string
}

// Tables drops the results of tables, which are named as the user typed them.
func (p *Purger) Tables(ctx context.Context, tables []string) (o Outcome, err error) {
	defer p.tellPeers(ctx, &err)
	if o.Unknown = p.dropKnown(tables); o.Unknown == nil && p.EventTable == "" {
		return o, nil
	}
	connected := false
	err = p.Source.LendCommitting(ctx, func(s *session.Session) (err error) {
		connected = true
		o.All, err = p.found(ctx, s, func(in *catalog.Catalog) (names []catalog.Name, err error) {
			names, o.Unknown, err = findAll(in, tables)
			return names, err
		})
		return err
	})
	switch {
	case connected && err == nil && o.All && o.Unknown != nil:
		err = errNoCatalog
	case connected:
	case o.Unknown == nil:
		err = notTold(err)
	default:
		o.All = true // a new table may be a partition of any other
		p.Source.Counters.ReportAll(invalidate.Purge)
	}
	return o, err
}

// dropKnown goes by the catalogs at hand, and returns the names that the best of them lacks.
func (p *Purger) dropKnown(tables []string) (unknown []string) {
	m := p.Source.Monitor()
	if unknown = tables; m == nil {
		return unknown
	}
	for _, server := range m.Servers() {
		if in := server.Catalog(); in != nil {
			names, lacking, _ := findAll(in.Catalog, tables)
			if p.drop(in.Catalog, names); len(lacking) < len(unknown) {
				unknown = lacking
			}
		}
	}
	return unknown
}

// drop drops results here. With no catalog it drops them all.
func (p *Purger) drop(in *catalog.Catalog, names []catalog.Name) {
	counters := p.Source.Counters
	counters.Suspect() // whoever changed the tables may have changed their definitions too
	if in == nil || slices.Contains(names, watch.EveryTable) {
		counters.ReportAll(invalidate.Purge)
	} else {
		counters.Report(invalidate.Purge, in, names)
	}
}

func findAll(in *catalog.Catalog, typed []string) (names []catalog.Name, unknown []string, err error) {
	for _, table := range typed {
		found, failure := in.Find(table)
		names, err = append(names, found...), errors.Join(err, failure)
		if failure != nil {
			unknown = append(unknown, table)
		}
	}
	return names, unknown, err
}

// found purges what a search of the catalog finds. If that is too little, it searches a new one.
// With no catalog it purges all.
func (p *Purger) found(ctx context.Context, s *session.Session, search func(*catalog.Catalog) ([]catalog.Name, error)) (all bool, _ error) {
	start := clock.Now()
	in, err := s.Catalog(ctx)
	if err != nil {
		return true, p.everything(ctx, s) // too much is better than too little
	}
	names, err := search(in)
	if err != nil && s.CanAsk() {
		checked, newer := s.Conn.CheckSchema(ctx, start), s.Conn.Catalog()
		if !checked || newer == nil {
			return true, p.everything(ctx, s)
		}
		in = newer.Catalog
		names, err = search(in)
	}
	if err != nil {
		err = unknownTableError{err}
	}
	p.drop(in, names)
	return false, cmp.Or(p.announce(ctx, s, names), err)
}

func (p *Purger) everything(ctx context.Context, s *session.Session) error {
	p.drop(nil, everyTable)
	return p.announce(ctx, s, everyTable)
}

// announce tells other servers of a purge: now, or at the end of the session's transaction.
func (p *Purger) announce(ctx context.Context, s *session.Session, names []catalog.Name) error {
	if s.CanAsk() {
		return p.writeEvents(ctx, s, names)
	}
	for _, name := range names {
		if s.Deferred == nil {
			s.Deferred = &deferred{Purger: p}
		}
		if d := s.Deferred.(*deferred); !slices.Contains(d.names, name) {
			d.names = append(d.names, name)
		}
	}
	return nil
}

func (p *Purger) writeEvents(ctx context.Context, s *session.Session, names []catalog.Name) error {
	if len(names) == 0 || p.EventTable == "" {
		return nil
	}
	// The next miss then hears of these rows before it fills, not after.
	defer p.Source.Counters.Suspect()
	if err := s.Monitor().Signals.WriteEvents(ctx, s.Conn.DB, p.EventTable, names); err != nil {
		return notTold(err)
	}
	return nil
}

func notTold(cause error) error {
	return fmt.Errorf("freshsql: purged here, but other servers were not told: %w", cause)
}

// deferred are the purges of a transaction. They are repeated at its end, since readers
// here and elsewhere may have stored the old rows again while the new ones did not show.
type deferred struct {
	*Purger
	names []catalog.Name
}

func (d *deferred) Run(ctx context.Context, s *session.Session) {
	const patience = 10 * time.Second
	var in *catalog.Catalog
	if current := s.Conn.Catalog(); current != nil {
		in = current.Catalog
	}
	d.drop(in, d.names)
	if peers := d.Source.Counters.Peers; peers != nil {
		_ = peers.Send(clock.Allowance{}) // it is kept, and Stats shows the failure
	}
	if d.EventTable == "" || s.Conn.Identity.Private {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	// This connection may be broken, or in its next transaction already. It still
	// goes first, since it alone is sure to find its own schema's event table.
	if s.CanAsk() && d.writeEvents(ctx, s, d.names) == nil {
		return
	}
	err := d.Source.LendCommitting(ctx, func(other *session.Session) error { return d.writeEvents(ctx, other, d.names) })
	if err != nil {
		d.Source.Log.Warn("freshsql: a purge made inside a transaction did not reach other servers", "error", err)
	}
}

// tellPeers sends the purges so far, or adds to failure why it could not.
func (p *Purger) tellPeers(ctx context.Context, failure *error) {
	peers := p.Source.Counters.Peers
	if peers == nil {
		return
	}
	var err error
	if !peers.Located() {
		err = p.Source.Lend(ctx, func(*session.Session) error { return nil })
	}
	if err == nil {
		err = peers.Send(clock.Allowance{})
	}
	if err != nil {
		*failure = errors.Join(*failure, fmt.Errorf("freshsql: purged here, but other servers have not been told yet: %w", err))
	}
}
