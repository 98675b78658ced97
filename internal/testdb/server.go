package testdb

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"
)

// waitLimit bounds the wait for a server to start or stop on a busy machine.
const waitLimit = time.Minute

// A Server is a throwaway server process on loopback. The caller of NewServer sets
// Args, Ready and StopSignal. Its methods are not safe for concurrent use.
type Server struct {
	Addr string // host:port
	Port string
	// Dir belongs to the server's user, and Close removes it.
	Dir string
	// Data is a path in Dir that does not exist yet, for the server's files.
	Data string

	// Args is the command that runs the server in the foreground.
	Args []string
	// Ready returns nil once the server answers.
	Ready func() error
	// StopSignal shuts the server down cleanly.
	StopSignal os.Signal

	owner   *owner
	process *os.Process
	exited  chan struct{}
}

// NewServer reserves a port and a folder. If this process is root and user is
// not empty, the server's commands run as that user.
func NewServer(user string) (*Server, error) {
	s := &Server{StopSignal: os.Interrupt}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s.Addr = listener.Addr().String()
	_, s.Port, _ = strings.Cut(s.Addr, ":")
	if err := listener.Close(); err != nil {
		return nil, err
	}
	if s.owner, err = lookupOwner(user); err != nil {
		return nil, err
	}
	if s.Dir, err = os.MkdirTemp(serverParent(), "freshsql-"); err != nil {
		return nil, err
	}
	s.Data = filepath.Join(s.Dir, "data")
	return s, s.owner.chown(s.Dir)
}

// Run runs a command to its end, as the server's user and in its folder.
func (s *Server) Run(args ...string) error {
	cmd, err := s.command(args)
	if err != nil {
		return err
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", args[0], err, out)
	}
	return nil
}

func (s *Server) command(args []string) (*exec.Cmd, error) {
	path, err := Program(args[0])
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(path, args[1:]...)
	cmd.Dir = s.Dir
	cmd.SysProcAttr = s.owner.attributes()
	return cmd, nil
}

// Start starts the server, or starts it again, and waits until it is ready.
func (s *Server) Start() error {
	if s.running() {
		return fmt.Errorf("%s is already running", s.Args[0])
	}
	cmd, err := s.command(s.Args)
	if err != nil {
		return err
	}
	log, err := os.OpenFile(s.logPath(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	cmd.Stdout, cmd.Stderr = log, log
	if err := errors.Join(s.launch(cmd), log.Close()); err != nil {
		return err
	}
	for deadline := time.Now().Add(waitLimit); ; time.Sleep(10 * time.Millisecond) {
		if err = s.Ready(); err == nil {
			return nil
		}
		if !s.running() || time.Now().After(deadline) {
			return fmt.Errorf("%s did not start: %w\n%s", s.Args[0], err, s.Log())
		}
	}
}

func (s *Server) launch(cmd *exec.Cmd) error {
	started, exited := make(chan error), make(chan struct{})
	go func() {
		// Linux signals a child when the thread that made it ends, so keep that thread.
		runtime.LockOSThread()
		defer close(exited)
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // tests end servers with any signal
		}
	}()
	err := <-started
	s.process, s.exited = cmd.Process, exited
	return err
}

func (s *Server) running() bool {
	select {
	case <-s.exited:
		return false
	default:
		return s.process != nil
	}
}

// Signal sends a signal to the server's main process.
func (s *Server) Signal(signal os.Signal) error {
	if !s.running() {
		return os.ErrProcessDone
	}
	return s.process.Signal(signal)
}

// Stop shuts the server down cleanly, and keeps its files and its address.
func (s *Server) Stop() error { return s.StopWith(s.StopSignal) }

// StopWith sends a signal and waits for the server to exit. SIGQUIT makes
// PostgreSQL go through crash recovery at the next Start.
func (s *Server) StopWith(signal os.Signal) error {
	if err := s.Signal(signal); errors.Is(err, os.ErrProcessDone) {
		return nil
	} else if err != nil {
		return err
	}
	select {
	case <-s.exited:
		return nil
	case <-time.After(waitLimit):
		return errors.Join(fmt.Errorf("%s ignored the signal %q", s.Args[0], signal), s.process.Kill())
	}
}

// Close stops the server and removes its files.
func (s *Server) Close() error { return errors.Join(s.Stop(), os.RemoveAll(s.Dir)) }

// Log returns all that the server has printed.
func (s *Server) Log() string {
	text, err := os.ReadFile(s.logPath())
	if err != nil {
		return err.Error()
	}
	return string(text)
}

func (s *Server) logPath() string { return filepath.Join(s.Dir, "server.log") }

// Program finds a server's program, also where Debian keeps it off the PATH.
func Program(name string) (string, error) {
	if path, err := exec.LookPath(name); err == nil {
		return path, nil
	}
	dirs, _ := filepath.Glob("/usr/lib/postgresql/*/bin") // the pattern is well formed
	dirs = append([]string{"/usr/sbin"}, dirs...)
	if out, err := exec.Command("pg_config", "--bindir").Output(); err == nil {
		dirs = append(dirs, strings.TrimSpace(string(out)))
	}
	for i := len(dirs) - 1; i >= 0; i-- {
		if path, err := exec.LookPath(filepath.Join(dirs[i], name)); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is not installed: `make test` installs the servers", name)
}
