// Package dsn knows the forms that data source names take. It separates the
// cache's parameters from the real driver's DSN, and opens that driver. Its
// errors never show a password.
package dsn

import (
	"regexp"
	"strings"
)

var (
	keywordStart = regexp.MustCompile(`^\s*[A-Za-z_][^\s=?&:@/]*\s*=`)
	urlStart     = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]*://`)

	// These match a MySQL DSN up to the slash before the database's name. A
	// password may hold any character, so the last match counts. The driver
	// takes the last slash of all, but that may be in cache_redis.
	mysqlWithAddress    = regexp.MustCompile(`(?s)^(?:.*@)?[\w-]+\([^()]*\)/`)
	mysqlWithoutAddress = regexp.MustCompile(`(?s)^(?:.*@(?:tcp[46]?|unix)?|tcp[46]?|unix)/`)
)

func isKeywordForm(dsn string) bool { return keywordStart.MatchString(dsn) }

// mysqlPath returns where the database's name starts in a MySQL DSN, or 0 for another form.
func mysqlPath(dsn string) int {
	hasScheme := urlStart.MatchString(dsn) || strings.HasPrefix(dsn, "file:")
	head := mysqlWithAddress.FindString(dsn)
	if hasScheme {
		// In MySQL's form "file" would be a user, and "//" the start of a password.
		// Believe that only if a MySQL address follows.
		if !strings.Contains(head, "@tcp(") && !strings.Contains(head, "@unix(") {
			return 0
		}
	} else if head == "" {
		head = mysqlWithoutAddress.FindString(dsn)
	}
	return len(head)
}

// afterPassword returns an offset that is past any password and before the query.
func afterPassword(dsn string) int {
	if start := mysqlPath(dsn); start > 0 {
		return start
	}
	scheme := len(urlStart.FindString(dsn))
	if scheme == 0 && (strings.HasPrefix(dsn, "file:") || strings.HasPrefix(dsn, ":")) {
		return 0
	}
	// As in libpq, a password may hold a question mark.
	authority, _, _ := strings.Cut(dsn[scheme:], "/")
	user, host, found := strings.Cut(authority, "@")
	host, _, _ = strings.Cut(host, "?")
	if name, _, hasPassword := strings.Cut(user, ":"); !found || !hasPassword ||
		strings.Contains(name, "?") || strings.ContainsAny(host, "&=") {
		return scheme
	}
	return scheme + len(user)
}

// cutQuery cuts a DSN that is not in key=value form around the question mark of its query.
func cutQuery(dsn string) (base, query string) {
	start := afterPassword(dsn)
	path, query, _ := strings.Cut(dsn[start:], "?")
	return dsn[:start+len(path)], query
}
