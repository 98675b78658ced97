package invalidate

import (
	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/clock"
)

// Peers are the caches of other processes, which must hear of this one's changes.
type Peers interface {
	// Note is called before the local counters move. It does not wait.
	Note(Report)
	// Send returns once all that was noted has been delivered. After an error, or once
	// the allowance is spent, that is kept and delivered later.
	Send(clock.Allowance) error
	// Located reports whether a connection has shown where reports must go.
	Located() bool
	// Retire says that a watch on the connection's server no longer gives these answers.
	Retire(c *Conn, answers ...string)
}

// A Report is an own write or purge.
type Report struct {
	Tables []catalog.Name
	// All is set if it may have been any table.
	All bool
	// Purge is set if even results under MaxAge must go.
	Purge bool
	// Statement is the hash of the statement whose results are purged, if not nil.
	Statement *uint32
}

// reportOf names the tables, unless a counter is not one table's.
func reportOf(counters []*Counter, purge bool) Report {
	r := Report{Purge: purge}
	for _, counter := range counters {
		if counter.name == (catalog.Name{}) {
			return Report{All: true, Purge: purge}
		}
		r.Tables = append(r.Tables, counter.name)
	}
	return r
}

// Hear moves the counters of a peer's report. It reports whether that peer may have
// changed the schema too.
func (c *Counters) Hear(r Report) (suspect bool) {
	if r.Statement != nil {
		c.purgeStatementHere(*r.Statement)
		return false
	}
	if suspect = r.All || r.Purge; suspect {
		c.Suspect()
	}
	cause, counters := Write, c.Tables(r.Tables)
	if r.Purge {
		cause = Purge
	}
	if r.All {
		counters = append(counters, c.epoch)
	}
	c.moveHere(cause, Peer, counters...)
	return suspect
}

// Forget drops every result, since reports may have been lost.
func (c *Counters) Forget() {
	c.Suspect()
	c.moveHere(Schema, Peer, c.epoch)
}

// Retire passes a watch's old answers on to the peers, if there are any.
func (c *Counters) Retire(conn *Conn, answers ...string) {
	if c.Peers != nil && len(answers) > 0 {
		c.Peers.Retire(conn, answers...)
	}
}
