package redis

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"syscall"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/freshsql/freshsql/internal/dsn"
)

// A client makes a go-redis client on first use, and another after losing the
// server. The old one would go on for seconds with an outdated map of the cluster,
// or with a master that has been replaced.
type client struct {
	*settings

	mu      sync.Mutex
	current goredis.UniversalClient
	// cluster is set once a lone address has turned out to be a cluster's node.
	cluster bool
	closed  bool
}

// call runs use within the timeout, with more time for a transfer of size bytes.
func (c *client) call(size int, use func(context.Context, goredis.UniversalClient) error) error {
	err := c.attempt(size, use)
	if _, moved := goredis.IsMovedError(err); moved {
		err = c.attempt(size, use)
	}
	return c.redact(err)
}

func (c *client) attempt(size int, use func(context.Context, goredis.UniversalClient) error) error {
	const bytesPerTimeout = 2 << 20
	current, fresh := c.get()
	timeout := c.timeout * time.Duration(1+size/bytesPerTimeout)
	if fresh {
		timeout += c.timeout // connecting takes several round trips
	}
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	err := use(ctx, current)
	c.put(current, err)
	return err
}

func (c *client) get() (_ goredis.UniversalClient, fresh bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if fresh = c.current == nil; fresh {
		o := c.options
		o.IsClusterMode = c.cluster
		o.Protocol, o.DisableIdentity = 2, true
		o.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
		o.ContextTimeoutEnabled, o.DialTimeout, o.DialerRetries, o.Dialer = true, 2*c.timeout, 1, c.dial
		// One retry replaces a connection that was cut while it was idle.
		o.MaxRetries, o.MinRetryBackoff, o.MaxRetryBackoff = 1, -1, -1
		c.current = goredis.NewUniversalClient(&o)
	}
	return c.current, fresh
}

func (c *client) put(used goredis.UniversalClient, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, moved := goredis.IsMovedError(err)
	c.cluster = c.cluster || moved && c.options.MasterName == ""
	if c.current == used && (c.closed || moved || c.needsNewClient(err)) {
		_ = c.dropLocked() // the call's own error says more
	}
}

// needsNewClient reports whether the server is unreachable, or no longer the master.
func (c *client) needsNewClient(err error) bool {
	// While only the master is down, each dial asks the sentinels again. A new client
	// would do no better, and would announce itself in the program's log.
	if c.options.MasterName != "" && errors.Is(err, syscall.ECONNREFUSED) && !strings.Contains(err.Error(), "sentinels") {
		return false
	}
	if _, replied := errors.AsType[goredis.Error](err); replied {
		return strings.Contains(err.Error(), "READONLY")
	}
	return err != nil
}

func (c *client) dropLocked() error {
	old := c.current
	if c.current = nil; old == nil {
		return nil
	}
	return old.Close()
}

func (c *client) close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	return c.redact(c.dropLocked())
}

// redact hides passwords, and what a server quotes of a command that it does not
// know, which may be rows.
func (c *client) redact(err error) error {
	if err == nil {
		return nil
	}
	text, _, _ := strings.Cut(err.Error(), ", with args beginning with")
	return errors.New("redis: " + dsn.Redact(strings.TrimPrefix(text, "redis: "), c.url))
}

// dial puts off a failure until the connection's first use. go-redis would log every
// failed dial through its one logger, which is the program's, and during an outage
// the cache tries again ten times a second.
func (c *client) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	conn, err := goredis.NewDialer(&goredis.Options{DialTimeout: 2 * c.timeout, TLSConfig: c.options.TLSConfig})(ctx, network, addr)
	if err != nil {
		return failedConn{fmt.Errorf("cannot connect: %w", err)}, nil // go-redis unwraps it once
	}
	return conn, nil
}

// A failedConn answers reads and writes with the error of its dial.
type failedConn struct{ err error }

func (c failedConn) Read([]byte) (int, error)       { return 0, c.err }
func (c failedConn) Write([]byte) (int, error)      { return 0, c.err }
func (failedConn) Close() error                     { return nil }
func (failedConn) LocalAddr() net.Addr              { return &net.TCPAddr{} }
func (failedConn) RemoteAddr() net.Addr             { return &net.TCPAddr{} }
func (failedConn) SetDeadline(time.Time) error      { return nil }
func (failedConn) SetReadDeadline(time.Time) error  { return nil }
func (failedConn) SetWriteDeadline(time.Time) error { return nil }
