// Package testdb gives tests and benchmarks real databases. With
// FRESHSQL_SERVERS=1 it starts throwaway servers on loopback, and a missing one
// is a failure. Without it, tests that need a server skip. FRESHSQL_ENGINE skips
// the tests of all engines but one.
package testdb

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/freshsql/freshsql/internal/tuning"
)

const howToRun = "run `make test`, or set FRESHSQL_SERVERS=1"

// Each test binary has servers of its own, since a PostgreSQL snapshot is cluster-wide.
var (
	sharedPostgres = shared{engine: "postgres", start: newPostgres}
	sharedMySQL    = shared{engine: "mysql", start: newMySQL}

	skipped atomic.Int64
)

// A shared server starts on first use, and serves the rest of the test binary.
type shared struct {
	engine string
	start  func(...string) (*Server, error)
	once   sync.Once
	server *Server
	err    error
}

func (s *shared) get(t testing.TB) *Server {
	t.Helper()
	needEngine(t, s.engine)
	NeedServers(t)
	s.once.Do(func() { s.server, s.err = s.start() })
	Check(t, s.err)
	return s.server
}

// Main is a package's TestMain: it runs the tests, stops their servers and exits.
// Outside benchmarks no statement steps aside, unless a test calls KeepAccounts.
func Main(m *testing.M) {
	flag.Parse()
	tuning.NoAccounts.Store(flag.Lookup("test.bench").Value.String() == "")
	code := m.Run()
	for _, server := range []*Server{sharedPostgres.server, sharedMySQL.server} {
		if server == nil {
			continue
		}
		if err := server.Close(); err != nil {
			fmt.Println("stopping a test server:", err)
			code = 1
		}
	}
	if n := skipped.Load(); n > 0 {
		announce(fmt.Sprintf("%s: skipped %d tests that need a database server: %s\n", filepath.Base(os.Args[0]), n, howToRun))
	}
	os.Exit(code)
}

// KeepAccounts lets statements step aside until the test ends. It must not be parallel.
func KeepAccounts(t testing.TB) {
	before := tuning.NoAccounts.Swap(false)
	t.Cleanup(func() { tuning.NoAccounts.Store(before) })
}

// announce prefers the terminal, since `go test ./...` hides what a passing package prints.
func announce(message string) {
	out := os.Stdout
	if terminal, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0); err == nil {
		defer terminal.Close()
		out = terminal
	}
	_, _ = out.WriteString(message) // there is nowhere else to say it
}

// NeedServers skips the test unless it may start servers.
func NeedServers(t testing.TB) {
	t.Helper()
	if os.Getenv("FRESHSQL_SERVERS") != "1" {
		skipped.Add(1)
		t.Skip("needs a database server: " + howToRun)
	}
}

// needEngine skips the test if FRESHSQL_ENGINE names another engine.
func needEngine(t testing.TB, engine string) {
	t.Helper()
	switch only := os.Getenv("FRESHSQL_ENGINE"); only {
	case "", engine:
	case "postgres", "mysql", "sqlite":
		t.Skipf("needs %s, and FRESHSQL_ENGINE is %s", engine, only)
	default:
		t.Fatalf("FRESHSQL_ENGINE is %q: want postgres, mysql or sqlite", only)
	}
}

// Own starts a server that ends with the test, or skips the test.
func Own(t testing.TB, start func() (*Server, error)) *Server {
	t.Helper()
	NeedServers(t)
	s, err := start()
	Check(t, err)
	t.Cleanup(func() { Check(t, s.Close()) })
	return s
}

var targets = []struct {
	name, engine string
	create       func(testing.TB) Target
}{
	{"pq", "postgres", Postgres},
	{"pgx", "postgres", PGX},
	{"mysql", "mysql", MySQL},
	{"sqlite", "sqlite", SQLite},
}

// Each runs body as a subtest on a new database of each target that has one of
// the given names or engines, or of all four. "mariadb" is mysql, unless that is MySQL itself.
func Each(t *testing.T, body func(t *testing.T, target Target), namesOrEngines ...string) {
	t.Helper()
	unknown := slices.Clone(namesOrEngines)
	for _, target := range targets {
		matches := func(s string) bool {
			return s == target.name || s == target.engine || s == "mariadb" && target.engine == "mysql"
		}
		unknown = slices.DeleteFunc(unknown, matches)
		if len(namesOrEngines) == 0 || slices.ContainsFunc(namesOrEngines, matches) {
			t.Run(target.name, func(t *testing.T) {
				if target.engine == "mysql" && slices.Contains(namesOrEngines, "mariadb") && !IsMariaDB() {
					t.Skip("needs MariaDB")
				}
				body(t, target.create(t))
			})
		}
	}
	if len(unknown) > 0 {
		t.Fatalf("unknown targets %q: want pq, pgx, postgres, mysql, mariadb or sqlite", unknown)
	}
}
