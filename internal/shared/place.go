package shared

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
)

var (
	inMemory = regexp.MustCompile(`(?i)memory|memdb|\bmem:`)
	// addressed matches a URL, a MySQL DSN or a key=value DSN that names a server.
	addressed = regexp.MustCompile(`(?i)^[a-z][a-z0-9+.-]*://[^/?]|(^|@)(tcp[46]?|unix)\(|(^|[\s;])(host|server)\s*=`)
)

// place returns the file that a DSN of an unknown driver names, or "" for a server.
// If it names neither, the database may be this process's own, and ok is false.
func place(dsn string) (file string, ok bool) {
	if inMemory.MatchString(dsn) {
		return "", false
	}
	file, _, _ = strings.Cut(strings.TrimPrefix(dsn, "file:"), "?")
	if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() {
		return file, true
	}
	return "", !strings.HasPrefix(dsn, "file:") && addressed.MatchString(dsn)
}

// surroundings returns what a driver may complete a DSN from, such as PGDATABASE,
// and the network in which it resolves the address.
func surroundings() []string {
	network, _ := os.Readlink("/proc/self/ns/net") // only Linux has it
	folder, _ := os.Getwd()                        // without one, no relative path works
	return append(slices.Sorted(slices.Values(os.Environ())), network, folder, fmt.Sprint(os.Getuid()))
}
