package testdb

import (
	"errors"
	"fmt"
	"os/exec"
	"sync"
	"testing"
)

// newPostgres starts a new cluster. Each setting is name=value, and ALTER SYSTEM
// cannot override it. The caller closes the server.
func newPostgres(settings ...string) (*Server, error) {
	s, err := NewServer("postgres")
	if err != nil {
		return nil, err
	}
	configurePostgres(s, settings...)
	err = s.Run("initdb", "-D", s.Data, "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
	return started(s, err)
}

// configurePostgres makes s run PostgreSQL on whatever cluster s.Data will hold.
func configurePostgres(s *Server, settings ...string) {
	s.Args = []string{"postgres", "-D", s.Data, "-h", "127.0.0.1", "-p", s.Port, "-k", s.Dir}
	// Autovacuum's ANALYZE counts as a write, and would turn an expected hit into a miss.
	defaults := []string{"autovacuum=off", "max_prepared_transactions=8", "max_connections=200",
		"fsync=off", "full_page_writes=off", "wal_init_zero=off"}
	for _, setting := range append(defaults, settings...) {
		s.Args = append(s.Args, "-c", setting)
	}
	s.Ready = func() error { return s.Target("pq", "postgres").run("select 1") }
}

// StartPostgres starts a cluster that ends with the test.
func StartPostgres(t testing.TB, settings ...string) *Server {
	t.Helper()
	needEngine(t, "postgres")
	return Own(t, func() (*Server, error) { return newPostgres(settings...) })
}

// Postgres returns a new, empty database that is reached through lib/pq.
func Postgres(t testing.TB) Target {
	t.Helper()
	return sharedPostgres.get(t).NewDatabase(t, "pq")
}

// PGX returns a new, empty database that is reached through pgx.
func PGX(t testing.TB) Target {
	t.Helper()
	return sharedPostgres.get(t).NewDatabase(t, "pgx")
}

// PostgresVersion returns the major version of the PostgreSQL that the tests start.
func PostgresVersion(t testing.TB) int {
	t.Helper()
	version, err := postgresVersion()
	Check(t, err)
	return version
}

var postgresVersion = sync.OnceValues(func() (version int, err error) {
	path, err := Program("postgres")
	if err != nil {
		return 0, err
	}
	out, err := exec.Command(path, "--version").Output()
	if err == nil {
		_, err = fmt.Sscanf(string(out), "postgres (PostgreSQL) %d", &version)
	}
	return version, err
})

// LooseCollation returns the statement that makes a nondeterministic collation, which ignores
// case, and at level 1 accents too. On a build without ICU it is only marked as one.
func LooseCollation(name string, level int) string {
	return fmt.Sprintf(`do $$ begin
		create collation %[1]s (provider = icu, locale = 'und-u-ks-level%[2]d', deterministic = false);
	exception when feature_not_supported then
		create collation %[1]s (locale = 'C');
		update pg_collation set collisdeterministic = false where oid = '%[1]s'::regcollation;
	end $$`, name, level)
}

// started starts s unless preparing it failed, and leaves nothing behind on an error.
func started(s *Server, err error) (*Server, error) {
	if err == nil {
		err = s.Start()
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}
