package freshsql

import (
	"context"
	"database/sql/driver"
	"regexp"
	"slices"
	"strconv"
	"strings"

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
		name, _ := args[use.Argument-1].Value.(string)
		return name
	}
	return use.Name
}

// note is called before a statement is sent.
func (n *namedState) note(p *plan, args []driver.NamedValue, d parser.Dialect) {
	if p.change.Opaque && d == parser.Postgres {
		n.unnamed, n.lockUnsure = true, true
	}
	for _, use := range p.state {
		switch name := nameOf(use, args); use.Op {
		case parser.SetsSetting:
			n.unnamed = !addSetting(&n.set, name) || n.unnamed
		case parser.TakesLock:
			if n.lockUnsure = true; len(n.locks) >= maxNames {
				name = ""
			}
			if !slices.Contains(n.locks, name) {
				n.locks = append(n.locks, name)
			}
		case parser.ReleasesLock:
			n.lockUnsure = true
		case parser.ReadsSetting:
		}
	}
}

// addSetting reports whether the list now has the name.
func addSetting(list *[]string, name string) bool {
	if name = parser.Lower(name); slices.Contains(*list, name) {
		return true
	}
	if len(*list) == maxNames || !settingName.MatchString(name) || name == "null" {
		return false
	}
	*list = append(*list, strings.Clone(name))
	return true
}

// settingsKey returns the server's values of the settings that a read asks for by name.
func (s *session) settingsKey(ctx context.Context, r *read) (key string, why reason) {
	for _, use := range r.plan.state {
		if use.Op != parser.ReadsSetting {
			continue
		}
		name := parser.Lower(nameOf(use, r.args))
		if !addSetting(&s.named.read, name) {
			if r.scope == "" {
				return "", unstable
			}
			continue
		}
		value, asked := s.Identity.Named[name]
		if !asked {
			if s.changed = true; !s.identify(ctx) {
				s.named.read = nil // the role may be forbidden to read it
				return "", noCatalog
			}
			return s.settingsKey(ctx, r)
		}
		if key += "\x00"; value != nil {
			key += strconv.Quote(*value)
		}
	}
	return key, none
}

// mayHoldLock reports whether a hit could be older than a lock that the session
// holds. Migration tools take one, and then read how far the last holder came.
func (s *session) mayHoldLock(ctx context.Context, r *read) bool {
	n, m := &s.named, s.monitor
	if !n.lockUnsure && n.locks == nil {
		return false
	}
	if m.Watches == invalidate.Set(0).With(invalidate.Database) && !m.Self && m.MaxStaleness == 0 && r.maxAge == 0 {
		return false
	}
	if n.lockUnsure {
		s.briefly(ctx, func(ctx context.Context) {
			held, err := m.Asker.HoldsLock(ctx, s.Conn, n.locks)
			if n.lockUnsure = err != nil; !held && err == nil {
				n.locks = nil
			} else if n.locks == nil {
				n.locks = []string{""}
			}
		})
	}
	return n.lockUnsure || n.locks != nil
}
