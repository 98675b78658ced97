package session

import (
	"context"
	"database/sql/driver"
	"regexp"
	"slices"
	"strings"

	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/plan"
	"github.com/freshsql/freshsql/internal/reason"
	"github.com/freshsql/freshsql/invalidate"
	"github.com/freshsql/freshsql/parser"
)

// maxNames bounds the settings, and the locks, that one session is followed by.
const maxNames = 64

var settingName = regexp.MustCompile(`^[\pL\pN_$.]{1,200}$`)

// namedState is the part of a session that its server reports only by name.
type namedState struct {
	// set and read are the settings that the session has set, and that its reads ask for.
	set, read []string
	// keyed are those in the latest key, and forbidden those that the server would not report.
	keyed, forbidden []string
	// unnamed is set once it may have set one whose name is not known.
	unnamed bool
	// locks names the advisory locks that it may hold, and lockUnsure is set if a
	// statement has touched one since the server was asked.
	locks      []string
	lockUnsure bool
}

// nameOf returns the name that a use gives in one call, or "".
func nameOf(use parser.StateUse, args []driver.NamedValue) string {
	if use.Argument > 0 && use.Argument <= len(args) {
		switch name := args[use.Argument-1].Value.(type) {
		case string:
			return name
		case []byte:
			return string(name)
		}
	}
	return use.Name
}

// noteState is called before a statement is sent.
func (s *Session) noteState(ctx context.Context, p *plan.Plan, args []driver.NamedValue) {
	n, db := &s.named, s.traits
	s.noteReading(ctx, p)
	if p.Change.Opaque && (db.HiddenSettings || db.Mute) {
		n.unnamed, n.lockUnsure = true, true
	}
	if p.Extension && p.Refusal != reason.None && len(s.Conn.Identity.Named) > 0 {
		s.beginSwitch(true) // code that cannot be read may have set one
	}
	for _, use := range p.State {
		switch name := nameOf(use, args); use.Op {
		case parser.SetsSetting, parser.SetsLocally:
			s.noteSetting(name, use.Op == parser.SetsLocally)
		case parser.SetsIsolation:
			s.reading.isolated = name != "committed"
		case parser.TakesLock:
			if n.lockUnsure = true; len(n.locks) >= maxNames {
				name = ""
			}
			if !slices.Contains(n.locks, name) {
				n.locks = append(n.locks, name)
			}
		case parser.ReleasesLock:
			n.lockUnsure = true
		case parser.ReleasesAllLocks:
			n.lockUnsure, n.locks = true, slices.DeleteFunc(n.locks, func(name string) bool { return name == "" })
		case parser.ReadsSetting:
		}
	}
}

// addSetting reports whether the list now has the name. It keeps the list sorted, so
// that sessions agree in it.
func addSetting(list *[]string, name string) bool {
	i, found := slices.BinarySearch(*list, name)
	if !found && len(*list) < maxNames && settingName.MatchString(name) {
		*list, found = slices.Insert(*list, i, strings.Clone(name)), true
	}
	return found
}

// failed reports whether a question failed for a setting that it will now leave out.
func (n *namedState) failed(err error, reported map[string]*string) bool {
	if !dialect.Forbidden(err) || len(n.read) == 0 {
		return false
	}
	for _, name := range n.read {
		if _, ok := reported[name]; !ok && !slices.Contains(n.set, name) {
			addSetting(&n.forbidden, name)
		}
	}
	n.read = nil // under a new role it may be any of them
	return true
}

// customRead returns the name of a setting that a read needs the value of, or "" if the
// identity has that. It reports whether the value can be known.
func (s *Session) customRead(use parser.StateUse, r *Read) (name string, knowable bool) {
	prober := s.Conn.Identity.Prober
	if use.Op != parser.ReadsSetting || prober == nil {
		return "", use.Op != parser.ReadsSetting || !s.traits.Mute
	}
	name = parser.Lower(nameOf(use, r.Args))
	if kind := prober.Kind(name); kind != dialect.Custom {
		return "", name != "" && kind != dialect.Moving && kind != dialect.Unloaded
	}
	if slices.Contains(s.named.forbidden, name) || !addSetting(&s.named.read, name) {
		return "", false
	}
	return name, true
}

// lacksSettings reports whether the server has yet to be asked for a setting that a read needs.
func (s *Session) lacksSettings(r *Read) (lacks bool) {
	if r.Plan.AgedRefusal != reason.None {
		return false
	}
	for _, use := range r.Plan.State {
		name, _ := s.customRead(use, r)
		_, asked := s.Conn.Identity.Named[name]
		lacks = lacks || name != "" && (!asked || s.identity.namedUnseen)
	}
	s.identity.switched = s.identity.switched || lacks
	return lacks
}

// settingsRead returns the server's values of the settings that a read asks for by name.
func (s *Session) settingsRead(r *Read) (key string, why reason.Reason) {
	for _, use := range r.Plan.State {
		name, knowable := s.customRead(use, r)
		switch value, asked := s.Conn.Identity.Named[name]; {
		case !knowable && (r.Scope == "" || use.Name != "" || use.Argument > 0): // a scope stands in for a computed name
			return "", reason.Unstable
		case name == "":
		case !asked, s.identity.namedUnseen:
			s.identity.switched = true
			return "", reason.NoCatalog
		default:
			if key += "\x00" + name; value != nil {
				key += "=" + *value
			}
			s.named.keyed = append(s.named.keyed, name)
		}
	}
	return key, reason.None
}

// mayHoldLock reports whether a hit could be older than a lock that the session
// holds. Migration tools take one, and then read how far the last holder came.
func (s *Session) mayHoldLock(ctx context.Context, r *Read) bool {
	n, m := &s.named, s.monitor
	if !n.lockUnsure && len(n.locks) == 0 {
		return false
	}
	if s.Conn.DB.InTransaction { // it makes a check of its own, but cannot ask about locks
		return !m.Notices(invalidate.AllCommits)
	}
	if m.Notices(invalidate.AllCommits) && m.MaxStaleness == 0 && r.MaxAge == 0 {
		s.Conn.Since = 0 // its request's check may be older than the lock
		return false
	}
	if n.lockUnsure {
		s.Briefly(ctx, func(ctx context.Context) {
			held, err := m.Dialect.HoldsLock(ctx, s.Conn.DB, n.locks)
			if n.lockUnsure = err != nil; !held && err == nil {
				n.locks = nil
			} else if len(n.locks) == 0 {
				n.locks = []string{""}
			}
		})
	}
	return n.lockUnsure || len(n.locks) > 0
}
