package testdb

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
)

// mysqld is the path of a MySQL server to test in place of MariaDB, or "".
var mysqld = os.Getenv("FRESHSQL_MYSQLD")

// IsMariaDB reports which of the two servers the tests run on.
func IsMariaDB() bool { return mysqld == "" }

// MariaDBOr returns the first text on MariaDB, and the second on MySQL.
func MariaDBOr(mariaDB, mySQL string) string {
	if IsMariaDB() {
		return mariaDB
	}
	return mySQL
}

// BytewiseCollation returns the server's name for the collation that compares UTF-8 byte by byte.
func BytewiseCollation() string { return MariaDBOr("utf8mb4_nopad_bin", "utf8mb4_0900_bin") }

// MySQLClient returns the command-line client that comes with the server.
func MySQLClient() string {
	return MariaDBOr("mariadb", filepath.Join(filepath.Dir(mysqld), "mysql"))
}

// newMySQL starts a new server with the given --options, and its binary log on. The caller closes it.
func newMySQL(options ...string) (*Server, error) {
	s, err := NewServer("")
	if err != nil {
		return nil, err
	}
	// Servers that share a tmpdir delete each other's temporary tables when they start.
	common := []string{"--no-defaults", "--datadir=" + s.Data, "--tmpdir=" + s.Dir,
		"--innodb-flush-log-at-trx-commit=0", "--innodb-doublewrite=0", "--innodb-log-buffer-size=2M", "--key-buffer-size=1M"}
	if os.Geteuid() == 0 {
		common = append(common, "--user=root")
	}
	serving := []string{"--bind-address=127.0.0.1", "--port=" + s.Port, "--socket=" + filepath.Join(s.Dir, "socket"),
		"--character-set-server=utf8mb4", "--log-bin=binlog", "--sync-binlog=0", "--log-bin-trust-function-creators=1",
		"--server-id=" + s.Port}
	program, installer := mysqld, mysqld
	installing := []string{"--initialize-insecure"}
	if IsMariaDB() {
		program, installer = "mariadbd", "mariadb-install-db"
		common = append(common, "--debug-no-sync", "--innodb-log-file-size=16M", "--aria-pagecache-buffer-size=8M")
		installing = []string{"--auth-root-authentication-method=normal", "--skip-test-db"}
	} else {
		// The default for GTIDs differs between versions.
		common = append(common, "--innodb-redo-log-capacity=32M")
		serving = append(serving, "--mysqlx=0", "--gtid-mode=OFF", "--enforce-gtid-consistency=OFF")
	}
	s.Args = slices.Concat([]string{program}, common, serving, options)
	s.StopSignal = syscall.SIGTERM
	s.Ready = func() error { return s.Target("mysql", "").run("select 1") }
	return started(s, s.Run(slices.Concat([]string{installer}, common, installing)...))
}

// StartMySQL starts a server for one test, with the given --options.
func StartMySQL(t testing.TB, options ...string) *Server {
	t.Helper()
	needEngine(t, "mysql")
	return Own(t, func() (*Server, error) { return newMySQL(options...) })
}

// GTIDs returns the options under which the server's commits can be counted.
func GTIDs() []string {
	if IsMariaDB() {
		return nil
	}
	return []string{"--gtid-mode=ON", "--enforce-gtid-consistency=ON"}
}

// StartMySQLReplica starts a server with the given --options, which takes all that source has logged.
func StartMySQLReplica(t testing.TB, source *Server, options ...string) *Server {
	t.Helper()
	s := StartMySQL(t, append(options, "--relay-log=relay")...)
	follow := "change replication source to source_host = '127.0.0.1', source_user = 'root', source_port = "
	if IsMariaDB() {
		follow = "change master to master_host = '127.0.0.1', master_user = 'root', master_port = "
	}
	Check(t, errors.Join(s.Target("mysql", "").run(follow+source.Port), s.Target("mysql", "").run("start replica")))
	return s
}

// MySQL returns a new, empty database on MariaDB, or on the server that FRESHSQL_MYSQLD names.
func MySQL(t testing.TB) Target {
	t.Helper()
	return sharedMySQL.get(t).NewDatabase(t, "mysql")
}
