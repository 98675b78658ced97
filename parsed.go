package freshsql

import (
	"github.com/freshsql/freshsql/internal/memo"
)

// A parseHistory knows which statements the server may have parsed under other
// settings than today's. A prepared statement keeps the time zone of its literals,
// and in MySQL its database, so such a statement's results are its connection's own.
type parseHistory struct {
	seen, outdated hashSet
	// before is seen as it stood at the session's latest change, if that has not
	// been looked into yet.
	before  hashSet
	changed bool
	// older were seen before the catalog of this number. A new table or function
	// does not take the place of the one that such a statement was bound to.
	older   hashSet
	catalog uint64
}

// A hashSet may hold more than was put in it, which costs only misses.
type hashSet [32]uint64

func (h *hashSet) slot(hash uint32) (word *uint64, bit uint64) {
	return &h[hash/64%uint32(len(h))], 1 << (hash % 64)
}

func (h *hashSet) has(hash uint32) bool {
	word, bit := h.slot(hash)
	return *word&bit != 0
}

func (p *parseHistory) note(of *plan) {
	p.meet(of.catalog)
	word, bit := p.seen.slot(of.hash)
	*word |= bit
}

func (p *parseHistory) meet(catalog uint64) {
	if catalog != p.catalog {
		p.older, p.catalog = p.seen, catalog
	}
}

func (p *parseHistory) changing() { p.before, p.changed = p.seen, true }

// identified is told whether the settings that matter have turned out different.
func (p *parseHistory) identified(different bool) {
	if !p.changed {
		p.before = p.seen // the server's configuration did it, at a time unknown
	}
	p.changed = false
	if different {
		for i := range p.outdated {
			p.outdated[i] |= p.before[i]
		}
	}
}

func (p *parseHistory) isOutdated(of *plan) bool {
	p.meet(of.catalog)
	return p.outdated.has(of.hash) || of.rivals && p.older.has(of.hash)
}

// histories outlast their sessions, because pgx's own pool lends the same
// connection again, with the statements that it has prepared.
type histories struct{ byPID *memo.Table[pastSession] }

type pastSession struct {
	parsed  parseHistory
	parsing string
}

func (h histories) keep(s *session) {
	if pid := s.PID; pid != "" && !s.PQ && !s.cache.closed.Load() {
		h.byPID.Put(pid, &pastSession{s.parsed, s.Identity.Parsing}, 1024)
	}
}

func (h histories) restore(s *session) {
	if past := h.byPID.Get(s.PID); past != nil {
		s.parsed, s.Identity.Parsing = past.parsed, past.parsing
	}
}
