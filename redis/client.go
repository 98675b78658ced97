package redis

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// A line is a client that is made on first use, and again after it has lost its
// server. An old one would go on for seconds with what it knew of the network: the
// last dial's error, a cluster's map, or a master that has been replaced.
type line struct {
	*settings

	mu     sync.Mutex
	client goredis.UniversalClient
	// cluster is set once a lone address has turned out to be a cluster's node.
	cluster bool
	closed  bool
}

// call runs use within the timeout, with more time for a transfer of size bytes.
func (l *line) call(size int, use func(context.Context, goredis.UniversalClient) error) error {
	err := l.attempt(size, use)
	if _, moved := goredis.IsMovedError(err); moved {
		err = l.attempt(size, use)
	}
	return l.discreet(err)
}

func (l *line) attempt(size int, use func(context.Context, goredis.UniversalClient) error) error {
	const bytesPerTimeout = 2 << 20
	client, fresh := l.get()
	timeout := l.timeout * time.Duration(1+size/bytesPerTimeout)
	if fresh {
		timeout += l.timeout // connecting takes several round trips
	}
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	err := use(ctx, client)
	l.put(client, err)
	return err
}

func (l *line) get() (_ goredis.UniversalClient, fresh bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if fresh = l.client == nil; fresh {
		o := l.settings.client
		o.IsClusterMode = l.cluster
		o.Protocol, o.DisableIdentity = 2, true
		o.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
		o.ContextTimeoutEnabled, o.DialTimeout, o.DialerRetries = true, 2*l.timeout, 1
		// One retry replaces a connection that was cut while it was idle.
		o.MaxRetries, o.MinRetryBackoff, o.MaxRetryBackoff = 1, -1, -1
		l.client = goredis.NewUniversalClient(&o)
	}
	return l.client, fresh
}

func (l *line) put(client goredis.UniversalClient, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, moved := goredis.IsMovedError(err)
	l.cluster = l.cluster || moved && l.settings.client.MasterName == ""
	if l.client == client && (l.closed || moved || lost(err)) {
		_ = l.dropLocked() // the call's own error says more
	}
}

// lost reports whether a new client might do better.
func lost(err error) bool {
	if _, replied := errors.AsType[goredis.Error](err); replied {
		return strings.Contains(err.Error(), "READONLY")
	}
	return err != nil
}

func (l *line) dropLocked() error {
	client := l.client
	if l.client = nil; client == nil {
		return nil
	}
	return client.Close()
}

func (l *line) close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	return l.discreet(l.dropLocked())
}

// discreet hides what a server quotes of a command that it does not know, which
// may be a password or rows.
func (l *line) discreet(err error) error {
	if err == nil {
		return nil
	}
	text, _, _ := strings.Cut(err.Error(), ", with args beginning with")
	for _, password := range []string{l.settings.client.Password, l.settings.client.SentinelPassword} {
		if password != "" {
			text = strings.ReplaceAll(text, password, "...")
		}
	}
	return fmt.Errorf("redis: %s", strings.TrimPrefix(text, "redis: "))
}
