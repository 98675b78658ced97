package session

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/freshsql/freshsql/internal/clock"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/invalidate"
	"github.com/freshsql/freshsql/keying"
	"github.com/freshsql/freshsql/parser"
)

// Web applications switch role, search path or tenant with each request. Statements say
// only which settings to ask for. Their values always come from the server, by a probe
// that is also the read's check, so savepoints and errors need no following.

// A switching is what a session's statements have done to its settings since it was last idle.
type switching struct {
	active bool
	// lasting is set if a change may outlast the transaction, unknown if one has no name,
	// and parsing if one may shape a prepared statement.
	lasting, unknown, parsing bool
	// local lists the changed settings that a probe would not otherwise ask for.
	local []string
	// These are from before the first change.
	outer    dialect.Identity
	digests  digests
	switched bool
}

// noteSetting is called before a statement that sets one.
func (s *Session) noteSetting(name string, locally bool) {
	n, w, prober := &s.named, &s.switching, s.Conn.Identity.Prober
	name = parser.Lower(name)
	known := settingName.MatchString(name) && (!strings.Contains(name, ".") || addSetting(&n.set, name))
	if n.unnamed = n.unnamed || !known && !locally; prober == nil {
		return
	}
	s.beginSwitch(!locally)
	kind := dialect.Moving
	if known {
		kind = prober.Kind(name)
	}
	w.parsing = w.parsing || kind == dialect.Parsed || !known
	switch s.parsed.changing(); {
	case kind == dialect.Probed, kind == dialect.Parsed, kind == dialect.Custom:
	case !locally:
		s.identity.changed = true
	case kind == dialect.Moving || !addSetting(&w.local, name):
		w.unknown = true
	}
}

func (s *Session) beginSwitch(lasting bool) {
	w := &s.switching
	if !w.active {
		*w = switching{active: true, outer: s.Conn.Identity, digests: s.identity.digests, switched: s.identity.switched}
	}
	s.identity.switched, w.lasting = true, w.lasting || lasting
}

// settle takes the identity back to what it was, once the transaction is over.
func (s *Session) settle() {
	w := &s.switching
	if !w.active || s.InTransaction() || s.openResults > 0 {
		return
	}
	if s.identity.switched = w.switched || w.lasting; s.identity.digests != w.digests {
		s.parsed.identified(s.Conn.Identity.Parsing, w.outer.Parsing)
	}
	s.Conn.Identity, s.identity.digests = w.outer, w.digests
	if s.monitor.Scoped() {
		s.monitor.Join(&s.Conn, true)
	}
	// A custom setting that was NULL may now be ''.
	maps.DeleteFunc(s.Conn.Identity.Named, func(_ string, value *string) bool { return value == nil })
	*w = switching{}
}

// digests stand for an identity: in the keys of results, and in those of plans, which
// all tenants of one role and path share.
type digests struct{ results, plans keying.Key }

// withCustom adds the custom settings that the session has set to id.Settings. SET LOCAL
// leaves ” behind, which matters only to statements that read the setting.
func (s *Session) withCustom(id *dialect.Identity) {
	for _, name := range s.named.set {
		if value := id.Named[name]; value != nil && *value != "" {
			id.Settings += "\x00" + name + "=" + *value
		}
	}
}

// adopt makes id the session's.
func (s *Session) adopt(id dialect.Identity, sameServer bool) {
	c, d, shared := &s.Conn, &s.identity.digests, id.Settings
	s.parsed.identified(c.Identity.Parsing, id.Parsing)
	s.withCustom(&id)
	if c.Identity = id; !sameServer || s.monitor.Scoped() {
		s.monitor.Join(c, sameServer)
	}
	d.results = keying.Digest(c.Server.Key, id.Settings)
	if d.plans = d.results; shared != id.Settings && !s.monitor.Scoped() {
		d.plans = keying.Digest(c.Server.Key, shared)
	}
	s.identity.switched, s.identity.namedUnseen = false, false
}

// customNames lists the settings that a probe must ask for by name.
func (s *Session) customNames() []string {
	prober := s.Conn.Identity.Prober
	return slices.DeleteFunc(slices.Concat(s.named.set, s.named.read), func(name string) bool { return prober.Kind(name) != dialect.Custom })
}

// probe brings the identity up to date after a switch, and reports whether it could.
func (s *Session) probe(ctx context.Context) bool {
	c := &s.Conn
	q := dialect.ProbeQuestion{Named: s.customNames(), Local: s.switching.local}
	id, usual := c.Identity, c.Probe
	var asked, answered bool
	c.Probe = func(ctx context.Context) (dialect.Snapshot, error) {
		snapshot, err := id.Prober.Probe(ctx, c.DB, &id, q)
		asked, answered = true, err == nil
		return snapshot, s.probeError(err)
	}
	defer func() { c.Probe = usual }()
	if c.SyncCommits(ctx); !asked {
		s.Briefly(ctx, func(ctx context.Context) { _, _ = c.ObservedSnapshot(ctx) }) // answered has the outcome
	}
	if !answered {
		return false
	}
	// No statement accounts for a difference, so nothing says whether it ends with the transaction.
	if with := id; c.DB.InTransaction && !s.switching.active {
		if s.withCustom(&with); !with.Equal(&c.Identity, q.Named...) {
			s.beginSwitch(true)
		}
	}
	s.adopt(id, true)
	return true
}

// probeError keeps one session's failure from counting against the watch.
func (s *Session) probeError(err error) error {
	if err == nil {
		return nil
	}
	s.named.failed(err, s.Conn.Identity.Named)
	if s.reading.closed = true; s.Conn.DB.InTransaction && dialect.Forbidden(err) {
		s.reading.retryAt = clock.Now() + forbiddenPause
	}
	return invalidate.ErrInconclusive
}
