package dialecttest

import (
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/freshsql/freshsql/internal/testdb"
)

// A TripCounter relays one connection, and counts the times that the client
// speaks after the server has.
type TripCounter struct {
	trips    atomic.Int64
	answered atomic.Bool
}

type notingWriter struct {
	io.Writer
	note func()
}

func (w notingWriter) Write(p []byte) (int, error) {
	w.note()
	return w.Writer.Write(p)
}

// CountTrips returns a target that reaches the same database through a counter.
func CountTrips(t *testing.T, target testdb.Target) (testdb.Target, *TripCounter) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	counter := &TripCounter{}
	go func() {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		defer func() { _ = client.Close() }()
		server, err := net.Dial("tcp", target.Server.Addr)
		if err != nil {
			return
		}
		defer func() { _ = server.Close() }()
		go func() { _, _ = io.Copy(notingWriter{client, func() { counter.answered.Store(true) }}, server) }()
		_, _ = io.Copy(notingWriter{server, func() {
			if counter.answered.Swap(false) {
				counter.trips.Add(1)
			}
		}}, client)
	}()
	relayed := target
	relayed.DSN = strings.Replace(target.DSN, target.Server.Addr, listener.Addr().String(), 1)
	return relayed, counter
}

// AtMost checks how many round trips do takes.
func (c *TripCounter) AtMost(t *testing.T, most int64, what string, do func()) {
	t.Helper()
	before := c.trips.Load()
	do()
	if n := c.trips.Load() - before; n == 0 || n > most {
		t.Errorf("%s took %d round trips, want at most %d", what, n, most)
	}
}
