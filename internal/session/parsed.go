package session

import "github.com/freshsql/freshsql/internal/plan"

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

func (p *parseHistory) note(of *plan.Plan) {
	p.meet(of.Catalog)
	word, bit := p.seen.slot(of.Hash)
	*word |= bit
}

func (p *parseHistory) meet(catalog uint64) {
	if catalog != p.catalog {
		p.older, p.catalog = p.seen, catalog
	}
}

func (p *parseHistory) changing() { p.before, p.changed = p.seen, true }

// identified is told the settings that matter, as they were last known and as they are.
func (p *parseHistory) identified(old, now string) {
	different := old != now && (old != "" || p.changed)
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

func (p *parseHistory) isOutdated(of *plan.Plan) bool {
	p.meet(of.Catalog)
	return p.outdated.has(of.Hash) || of.AmbiguousNames && p.older.has(of.Hash)
}

// reusesParse reports whether the server may run the call from an earlier parse.
func (s *Session) reusesParse(c plan.Call) bool {
	return c.Prepared || s.Conn.DB.PGX || s.traits.ReusesParse && !s.Conn.DB.PQ
}

// parsedEarlier reports whether that parse may have been under other settings or names.
func (s *Session) parsedEarlier(c plan.Call, p *plan.Plan) bool {
	return s.reusesParse(c) && s.parsed.isOutdated(p)
}

// Prepared is called when the caller has prepared a statement.
func (s *Session) Prepared(text string) { s.noteParse(s.Statement(text, false).Plan) }

// noteParse also allows for a change that may be undone before any probe sees it.
func (s *Session) noteParse(p *plan.Plan) {
	if s.parsed.note(p); s.switching.parsing && s.identity.switched {
		word, bit := s.parsed.outdated.slot(p.Hash)
		*word |= bit
	}
}

// A pastSession is kept because pgx's own pool lends the same connection again, with
// the statements that it has prepared.
type pastSession struct {
	parsed  parseHistory
	parsing string
}

func (src *Source) keepHistory(s *Session) {
	if db := s.Conn.DB; db.PGX && db.PID != "" && !src.closed.Load() {
		src.histories.Put(db.PID, &pastSession{s.parsed, s.Conn.Identity.Parsing}, 1024)
	}
}

func (src *Source) restoreHistory(s *Session) {
	if past := src.histories.Get(s.Conn.DB.PID); past != nil {
		s.parsed, s.Conn.Identity.Parsing = past.parsed, past.parsing
	}
}
