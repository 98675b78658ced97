package plan

import (
	"slices"
	"strings"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/reason"
)

// planRead decides whether a read is cached, and on what it depends.
func (pl *Planner) planRead(p *Plan, b *Basis, e *catalog.Effects, text string) {
	p.refuse(reason.Of(e.Refusal.Cause))
	switch {
	case b.Catalog == nil:
		p.refuse(reason.NoCatalog)
		return
	case p.Refusal == reason.ReadsClock:
		p.AgedRefusal = reason.None
	case p.Refusal != reason.None:
		return
	}
	if p.Change.Any() || p.Session || len(p.Control) > 0 {
		p.refuse(reason.NotARead)
		return
	}
	in := b.Catalog.Catalog
	p.ReadsTables = len(e.Reads) > 0
	if !slices.ContainsFunc(e.Reads, func(r catalog.Read) bool { return !r.Doubtful }) && !strings.ContainsAny(text, "($?") && e.Steps == nil {
		p.refuse(reason.HealthCheck)
		return
	}

	names, cover := make([]catalog.Name, len(e.Reads)), b.Watches.Cover(in, b.Options)
	p.TTL, p.Watches = pl.TTL, b.Watches.Server.Monitor().Purging()
	for i, read := range e.Reads {
		if pl.Excludes(in, read) {
			p.refuse(reason.Excluded)
			return
		}
		if names[i] = read.Name; read.Stores() {
			p.Tables = append(p.Tables, read.Name)
		}
		watches, covered := cover.Of(read)
		if p.Watches |= watches; !covered && p.Refusal == reason.None {
			p.Refusal = reason.Unwatched
		}
		for table, ttl := range pl.TableTTL {
			if in.Listed([]string{table}, read) {
				p.TTL = Shortest(p.TTL, ttl)
			}
		}
	}
	if !slices.ContainsFunc(e.Reads, catalog.Read.Stores) {
		p.Watches |= cover.OfNoTable()
	}
	p.Ages, p.Steps = pl.Ages.Rules(in, e.Reads), e.Steps
	p.ClockArguments, p.CutArguments, p.Placeholders = e.ClockArguments, e.CutArguments, e.Placeholders
	pl.planClockScans(p, b, e, text)
	p.Group = b.Watches.Group(names, p.Watches)
}

// Excludes reports whether the settings keep a relation's results out of the cache.
func (pl *Planner) Excludes(in *catalog.Catalog, read catalog.Read) bool {
	return in.Listed(pl.SkipTables, read) || len(pl.Tables) > 0 && read.Stores() && !in.Listed(pl.Tables, read)
}
