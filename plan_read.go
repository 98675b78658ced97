package freshsql

import (
	"slices"
	"strings"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/invalidate"
)

// planRead decides whether a read is cached, and on what it depends.
func (s *session) planRead(p *plan, b *basis, e *catalog.Effects, text string) {
	p.refusal, p.agedRefusal = refusals[e.Refusal.Cause], refusals[e.Refusal.Cause]
	switch {
	case b.catalog == nil:
		p.refusal, p.agedRefusal = noCatalog, noCatalog
		return
	case p.refusal == readsClock:
		p.agedRefusal = none
	case p.refusal != none:
		return
	}
	if p.change.Any() || p.session || len(p.control) > 0 {
		p.refusal, p.agedRefusal = notARead, notARead
		return
	}
	if len(e.Reads) > 0 {
		s.cache.results.audit.check(s, b)
	}
	if why := s.cache.config.excludes(b.catalog.Catalog, e.Reads, text); why != none {
		p.refusal, p.agedRefusal = why, why
		return
	}

	names := make([]catalog.Name, len(e.Reads))
	signals := s.monitor.SignalTables(b.catalog.Catalog, b.options)
	p.ttl = s.cache.config.TTL
	for i, read := range e.Reads {
		names[i] = read.Name
		watches, covered := s.Cover(b.catalog.Catalog, read, signals)
		if p.watches |= watches; !covered && p.refusal == none {
			p.refusal = unwatched
		}
		for table, ttl := range s.cache.config.TableTTL {
			if b.catalog.Listed([]string{table}, read) {
				p.ttl = shortest(p.ttl, ttl)
			}
		}
	}
	if !slices.ContainsFunc(e.Reads, catalog.Read.Stores) {
		p.watches |= s.monitor.Blanket() // a function or a view can still be replaced
	}
	s.cache.results.payForCatalog(s.dialect())
	p.ages = s.cache.config.ageRules(b.catalog.Catalog, e.Reads)
	p.clockArguments, p.placeholders = e.ClockArguments, e.Placeholders
	s.planStoredClocks(p, e, text)
	p.group = s.cache.counters.Group(append(s.cache.counters.Tables(names), s.Counters(p.watches|s.purgeWatches())...))
}

// purgeWatches returns the watches that bring news of other servers' purges.
func (s *session) purgeWatches() invalidate.Set {
	return s.monitor.Watches & invalidate.Set(0).With(invalidate.Events)
}

// excludes returns the setting or habit that keeps a read out of the cache.
func (c *Config) excludes(in *catalog.Catalog, reads []catalog.Read, text string) reason {
	if !slices.ContainsFunc(reads, func(r catalog.Read) bool { return !r.Doubtful }) && !strings.ContainsAny(text, "($?") {
		return healthCheck
	}
	for _, read := range reads {
		if in.Listed(c.SkipTables, read) || len(c.Tables) > 0 && read.Stores() && !in.Listed(c.Tables, read) {
			return excluded
		}
	}
	return none
}
