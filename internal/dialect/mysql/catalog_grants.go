package mysql

import (
	"regexp"
	"slices"
	"strings"
)

// triggerGrants says on which databases a session has the TRIGGER privilege.
// Without it information_schema may leave triggers and keys out, and gives no
// sign of that. A grant on one table does not make MariaDB list its keys.
// It is read from SHOW GRANTS, the one place that includes roles.
type triggerGrants struct {
	global    bool
	databases map[string]databaseGrant
	revoked   []string
}

type databaseGrant struct {
	pattern *regexp.Regexp
	trigger bool
}

const grantName = "(\\*|(?:`[^`]*`)+)"

var (
	grantLine        = regexp.MustCompile("^(GRANT|REVOKE) ((?:[^`]|`[^`]*`)+?) ON " + grantName + `\.` + grantName + " (?:TO|FROM) ")
	triggerPrivilege = regexp.MustCompile(`(^|, )(TRIGGER|ALL PRIVILEGES)($|,)`)
	quotedName       = regexp.MustCompile("`[^`]*`")
	wildcard         = regexp.MustCompile(`(?s)\\?.`)
)

func parseGrants(rows [][]string) triggerGrants {
	g := triggerGrants{databases: map[string]databaseGrant{}}
	for _, row := range rows {
		m := grantLine.FindStringSubmatch(row[0])
		if m == nil {
			continue
		}
		trigger := triggerPrivilege.MatchString(quotedName.ReplaceAllString(m[2], ""))
		database := unquote(m[3])
		switch {
		case m[1] == "REVOKE":
			g.revoked = append(g.revoked, database)
		case m[3] == "*":
			g.global = g.global || trigger
		case m[4] == "*":
			g.databases[database] = databaseGrant{compileLike(database), trigger || g.databases[database].trigger}
		}
	}
	return g
}

func (g triggerGrants) showsTriggers(database string) bool {
	if slices.Contains(g.revoked, database) {
		return false
	}
	if g.global {
		return true
	}
	// The server obeys only one of the patterns that match, so all must agree.
	matched := false
	for _, grant := range g.databases {
		if grant.pattern.MatchString(database) {
			if matched = true; !grant.trigger {
				return false
			}
		}
	}
	return matched
}

func unquote(name string) string {
	return strings.ReplaceAll(strings.TrimSuffix(strings.TrimPrefix(name, "`"), "`"), "``", "`")
}

// compileLike compiles a database's name in a grant, which is a LIKE pattern.
func compileLike(like string) *regexp.Regexp {
	pattern := wildcard.ReplaceAllStringFunc(strings.ToValidUTF8(like, "_"), func(c string) string {
		switch c {
		case "%":
			return ".*"
		case "_":
			return "."
		}
		return regexp.QuoteMeta(strings.TrimPrefix(c, `\`))
	})
	return regexp.MustCompile("^" + pattern + "$")
}
