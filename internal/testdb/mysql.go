package testdb

import (
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
)

// newMySQL starts a new MariaDB server with the given --options. The caller closes it.
func newMySQL(options ...string) (*Server, error) {
	s, err := NewServer("")
	if err != nil {
		return nil, err
	}
	// Servers that share a tmpdir delete each other's temporary tables when they start.
	common := []string{"--no-defaults", "--datadir=" + s.Data, "--tmpdir=" + s.Dir,
		"--innodb-flush-log-at-trx-commit=0", "--innodb-doublewrite=0", "--debug-no-sync",
		"--innodb-log-file-size=16M", "--innodb-log-buffer-size=2M", "--aria-pagecache-buffer-size=8M", "--key-buffer-size=1M"}
	if os.Geteuid() == 0 {
		common = append(common, "--user=root")
	}
	s.Args = slices.Concat([]string{"mariadbd"}, common, []string{
		"--bind-address=127.0.0.1", "--port=" + s.Port, "--socket=" + filepath.Join(s.Dir, "socket"),
		"--character-set-server=utf8mb4"}, options)
	s.StopSignal = syscall.SIGTERM
	s.Ready = func() error { return s.Target("mysql", "").run("select 1") }
	err = s.Run(slices.Concat([]string{"mariadb-install-db"}, common,
		[]string{"--auth-root-authentication-method=normal", "--skip-test-db"})...)
	return started(s, err)
}

// MySQL returns a new, empty MariaDB database.
func MySQL(t testing.TB) Target {
	t.Helper()
	return sharedMySQL.get(t).NewDatabase(t, "mysql")
}
