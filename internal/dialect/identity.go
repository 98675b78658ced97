package dialect

import (
	"os"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/parser"
)

// Identity is what a server reports of one connection.
type Identity struct {
	// Server is equal for connections that see the same data and catalog.
	Server string
	// Private is set if no other connection is known to see the same data.
	Private bool
	// File is the path of an SQLite database.
	File string
	// Databases are the names that the current database goes by.
	Databases []string
	// Settings spells out the role and every setting that can shape a result, less those in Named.
	Settings string
	// Parsing is the part of Settings that a prepared statement keeps.
	Parsing string
	// Reloaded is when the connection last read the server's configuration.
	Reloaded int64
	Syntax   parser.Syntax
	Path     []string
	// Role is the current one, where policies depend on that.
	Role string
	// Isolated is set if a transaction is not read committed unless it says so.
	Isolated bool
	// Prober is nil unless the database has one.
	Prober Prober
	// Application lists the program's own functions in SQLite.
	Application catalog.ApplicationFunctions
	// Hidden is set if the session has state that Settings cannot spell out,
	// such as a temporary table.
	Hidden bool
	// ManualCommit is set if statements do not commit by themselves.
	ManualCommit bool
	// Uncounted is set if a write that reports rows may be no commit of the server's log.
	Uncounted bool
	// Named holds the settings that were asked for by name. One that is unset is nil.
	Named map[string]*string
	// Standby is set if the server shows another's writes late, and Follows if its
	// snapshot then says how far it has come.
	Standby, Follows bool
	// Pooled is set if a pooler may serve the connection, and Borrowed if some of its
	// settings may be those that another client left behind.
	Pooled, Borrowed bool
	// Timeout is how long the server lets a query run, or 0.
	Timeout time.Duration
	// Backend is nil unless one known process serves the connection.
	Backend Backend
}

// Equal reports whether two connections get the same results from a statement that reads
// these settings by name.
func (id *Identity) Equal(other *Identity, named ...string) bool {
	return id.Server == other.Server && id.Settings == other.Settings && id.Hidden == other.Hidden &&
		!slices.ContainsFunc(named, func(name string) bool { return !reflect.DeepEqual(id.Named[name], other.Named[name]) })
}

// Is reports whether a name, as someone typed it, may be the current database's.
func (id *Identity) Is(database string) bool {
	database = strings.Trim(database, " \t\"'`[]")
	for _, name := range id.Databases {
		if strings.EqualFold(name, database) {
			return true
		}
	}
	return database == "" || len(id.Databases) == 0
}

// HostID tells this host from others, even from a container with the same name,
// paths and inodes.
func HostID() (string, error) {
	host, err := os.Hostname()
	// Only Linux has these two.
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	mounts, _ := os.Readlink("/proc/self/ns/mnt")
	return host + " " + string(boot) + mounts, err
}
