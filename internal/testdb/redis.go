package testdb

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"
)

// A Redis is a throwaway redis-server that ends with its test.
type Redis struct {
	*Server
	// Client may do anything on this one server.
	Client *goredis.Client
}

// RedisOptions say how clients reach a server.
type RedisOptions struct {
	Password string
	// TLS, if not nil, is the only way in.
	TLS *Certificate
}

// StartRedis starts a server with the given lines of configuration.
func StartRedis(t testing.TB, o RedisOptions, lines ...string) *Redis {
	t.Helper()
	return startRedis(t, o, nil, lines)
}

func startRedis(t testing.TB, o RedisOptions, flags, lines []string) *Redis {
	t.Helper()
	r := &Redis{}
	r.Server = Own(t, func() (*Server, error) {
		s, err := NewServer("")
		if err != nil {
			return nil, err
		}
		path := filepath.Join(s.Dir, "redis.conf")
		s.Args, s.StopSignal = append([]string{"redis-server", path}, flags...), syscall.SIGKILL
		r.Client = o.client(s.Addr)
		s.Ready = func() error {
			// go-redis would log and remember a failed dial.
			conn, err := net.Dial("tcp", s.Addr)
			if err != nil {
				return err
			}
			probe := o.client(s.Addr)
			return errors.Join(conn.Close(), probe.Ping(context.Background()).Err(), probe.Close())
		}
		return started(s, os.WriteFile(path, []byte(strings.Join(append(o.lines(s.Port), lines...), "\n")), 0o600))
	})
	t.Cleanup(func() { Check(t, r.Client.Close()) })
	return r
}

func (o RedisOptions) lines(port string) []string {
	lines := []string{"bind 127.0.0.1", `save ""`, "repl-diskless-sync-delay 0", "port " + port}
	if o.Password != "" {
		lines = append(lines, "requirepass "+o.Password, "masterauth "+o.Password)
	}
	if c := o.TLS; c != nil {
		lines = append(lines, "port 0", "tls-port "+port, "tls-replication yes", "tls-cluster yes", "tls-auth-clients optional",
			"tls-cert-file "+c.File, "tls-key-file "+c.KeyFile, "tls-ca-cert-file "+c.File)
	}
	return lines
}

func (o RedisOptions) client(addr string) *goredis.Client {
	options := &goredis.Options{Addr: addr, Password: o.Password, Protocol: 2, DialerRetries: 1, MaxRetries: -1}
	if o.TLS != nil {
		options.TLSConfig = &tls.Config{RootCAs: o.TLS.pool, Certificates: []tls.Certificate{o.TLS.pair}}
	}
	return goredis.NewClient(options)
}

// URL returns the value for cache_redis, for a server without password or TLS.
func (r *Redis) URL() string { return "redis://" + r.Addr }

// Do runs a command that must succeed.
func (r *Redis) Do(t testing.TB, args ...any) {
	t.Helper()
	Check(t, r.Client.Do(context.Background(), args...).Err())
}

// Await waits until the text of a command's reply has the given part.
func (r *Redis) Await(t testing.TB, part string, args ...any) {
	t.Helper()
	for deadline := time.Now().Add(waitLimit); ; time.Sleep(20 * time.Millisecond) {
		reply := r.Client.Do(context.Background(), args...).String()
		if strings.Contains(reply, part) {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain for %q in %s\n%s", part, reply, r.Log())
		}
	}
}

// StartReplica starts a replica of r, and waits until it has caught up.
func (r *Redis) StartReplica(t testing.TB, o RedisOptions) *Redis {
	t.Helper()
	replica := StartRedis(t, o, "replicaof 127.0.0.1 "+r.Port)
	replica.Await(t, "master_link_status:up", "info", "replication")
	return replica
}

// StartSentinel starts a sentinel that knows r as "main".
func (r *Redis) StartSentinel(t testing.TB, o RedisOptions) *Redis {
	t.Helper()
	lines := []string{"sentinel monitor main 127.0.0.1 " + r.Port + " 1", "sentinel down-after-milliseconds main 1000"}
	if password := r.Client.Options().Password; password != "" {
		lines = append(lines, "sentinel auth-pass main "+password)
	}
	return startRedis(t, o, []string{"--sentinel"}, lines)
}

// StartRedisCluster starts three masters that share the slots.
func StartRedisCluster(t testing.TB, o RedisOptions) []*Redis {
	t.Helper()
	const masters, slots = 3, 16384
	var nodes []*Redis
	var firstBus string
	for i := range masters {
		// The bus would take the port 10000 higher, which may be in use or too high.
		bus, err := NewServer("")
		Check(t, err)
		Check(t, bus.Close())
		node := StartRedis(t, o, "cluster-enabled yes", "cluster-port "+bus.Port, "cluster-announce-ip 127.0.0.1")
		node.Do(t, "cluster", "addslotsrange", i*slots/masters, (i+1)*slots/masters-1)
		node.Do(t, "cluster", "set-config-epoch", i+1)
		if nodes = append(nodes, node); i == 0 {
			firstBus = bus.Port
		} else {
			node.Do(t, "cluster", "meet", "127.0.0.1", nodes[0].Port, firstBus)
		}
	}
	for _, node := range nodes {
		node.Await(t, "cluster_state:ok", "cluster", "info")
	}
	return nodes
}
