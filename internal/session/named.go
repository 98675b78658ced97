package session

import (
	"context"
	"database/sql/driver"
	"regexp"
	"slices"
	"strconv"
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

// note is called before a statement is sent.
func (n *namedState) note(p *plan.Plan, args []driver.NamedValue, db *dialect.Traits) {
	if p.Change.Opaque && (db.HiddenSettings || db.Mute) {
		n.unnamed, n.lockUnsure = true, true
	}
	for _, use := range p.State {
		switch name := nameOf(use, args); use.Op {
		case parser.SetsSetting:
			n.unnamed = (name == "" || strings.Contains(name, ".")) && !addSetting(&n.set, name) || n.unnamed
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
		case parser.ReadsSetting, parser.SetsLocally, parser.SetsIsolation:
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

// settingsRead returns the server's values of the settings that a read asks for by name.
func (s *Session) settingsRead(ctx context.Context, r *Read) (key string, why reason.Reason) {
	for _, use := range r.Plan.State {
		if use.Op != parser.ReadsSetting {
			continue
		}
		name := parser.Lower(nameOf(use, r.Args))
		if !addSetting(&s.named.read, name) {
			if r.Scope == "" {
				return "", reason.Unstable
			}
			continue
		}
		value, asked := s.Conn.Identity.Named[name]
		if !asked {
			if s.identity.changed = true; !s.identify(ctx) {
				s.named.read = nil // the role may be forbidden to read it
				return "", reason.NoCatalog
			}
			return s.settingsRead(ctx, r)
		}
		if key += "\x00"; value != nil {
			key += strconv.Quote(*value)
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
