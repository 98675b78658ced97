package testdb

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

// A Pooler is PgBouncer in transaction mode. It takes its server connections in
// turn, so that a client seldom gets the same one twice.
type Pooler struct{ *Server }

// StartPooler starts a pooler that ends with the test. Its database "pooled"
// leads to the given one.
func StartPooler(t testing.TB, to Target) Pooler {
	t.Helper()
	return Pooler{Own(t, func() (*Server, error) {
		s, err := NewServer("postgres")
		if err != nil {
			return nil, err
		}
		p := Pooler{s}
		s.Args, s.StopSignal = []string{"pgbouncer", "pgbouncer.ini"}, syscall.SIGTERM
		s.Ready = func() error { return p.Target("pq").run("select 1") }
		return started(s, errors.Join(p.write("users.txt", `"postgres" ""`), p.configure(to)))
	})}
}

// Target reaches the pooled database through pq or pgx, set up as each must be
// behind a pooler that keeps no prepared statements.
func (p Pooler) Target(name string) Target {
	target := p.Server.Target(name, "pooled")
	if name == "pgx" {
		target.DSN += "&default_query_exec_mode=exec"
	} else {
		target.DSN += "&binary_parameters=yes"
	}
	return target
}

// Point sends the pooler's clients to another database, without disconnecting them.
func (p Pooler) Point(t testing.TB, to Target) {
	t.Helper()
	Check(t, p.configure(to))
	console := p.Server.Target("pq", "pgbouncer")
	Check(t, console.run("reload"))
	Check(t, console.run("wait_close pooled"))
}

func (p Pooler) configure(to Target) error {
	return p.write("pgbouncer.ini", fmt.Sprintf(`[databases]
pooled = host=127.0.0.1 port=%s dbname=%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %s
unix_socket_dir =
auth_type = trust
auth_file = users.txt
admin_users = postgres
pool_mode = transaction
server_round_robin = 1
ignore_startup_parameters = extra_float_digits`, to.Server.Port, to.Database, p.Port))
}

func (p Pooler) write(name, text string) error {
	path := filepath.Join(p.Dir, name)
	return errors.Join(os.WriteFile(path, []byte(text+"\n"), 0o600), p.owner.chown(path))
}
