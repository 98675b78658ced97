// Package proxy relays TCP connections on loopback to a test's own server, and
// breaks them on request. It knows no protocol.
package proxy

import (
	"bytes"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// A Proxy is safe for concurrent use.
type Proxy struct {
	listener net.Listener
	server   string
	running  sync.WaitGroup
	trap     atomic.Pointer[trap]
	jitter   atomic.Int64
	delay    atomic.Int64
	lag      atomic.Int64

	mu     sync.Mutex
	links  map[*link]struct{}
	closed bool
}

// Start listens on a free port of loopback, and relays to the server's address.
func Start(server string) (*Proxy, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &Proxy{listener: listener, server: server, links: map[*link]struct{}{}}
	p.running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.running.Go(func() { p.serve(client) })
		}
	})
	return p, nil
}

// Addr returns the address for clients.
func (p *Proxy) Addr() string { return p.listener.Addr().String() }

// Close cuts every connection, and waits for the proxy's goroutines.
func (p *Proxy) Close() error {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	err := p.listener.Close()
	p.CutAll()
	p.running.Wait()
	return err
}

// CutAll ends every open connection.
func (p *Proxy) CutAll() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.links {
		l.cut()
	}
}

// Jitter holds one in four messages, either way, for a random time below limit.
// Zero turns that off.
func (p *Proxy) Jitter(limit time.Duration) { p.jitter.Store(int64(limit)) }

// Delay holds every message, either way, for so long. Zero turns that off.
func (p *Proxy) Delay(d time.Duration) { p.delay.Store(int64(d)) }

// Lag holds every request for so long, and no answer. Zero turns that off.
func (p *Proxy) Lag(d time.Duration) { p.lag.Store(int64(d)) }

func (p *Proxy) dawdle() {
	time.Sleep(time.Duration(p.delay.Load()))
	if limit := p.jitter.Load(); limit > 0 && rand.N(4) == 0 {
		time.Sleep(rand.N(time.Duration(limit)))
	}
}

// Trap gives the next request that contains text, in any letter case, to act, and
// then cuts its connection. The channel is closed after that.
func (p *Proxy) Trap(text string, act func(*Request)) <-chan struct{} {
	t := &trap{text: bytes.ToLower([]byte(text)), act: act, done: make(chan struct{})}
	p.trap.Store(t)
	return t.done
}

type trap struct {
	text []byte
	act  func(*Request)
	done chan struct{}
}

// A Request is on its way to the server. Its client hears no more.
type Request struct {
	link *link
	data []byte
}

// Hangup cuts the client off, and keeps the server's side open.
func (r *Request) Hangup() { _ = r.link.client.Close() }

// Deliver sends the request, and waits until the server answers or goes away.
func (r *Request) Deliver() {
	if _, err := r.link.server.Write(r.data); err == nil {
		<-r.link.silenced
	}
}

type link struct {
	client, server net.Conn
	muted          atomic.Bool
	// silenced is closed when the server's messages are no longer relayed.
	silenced chan struct{}
}

func (l *link) cut() {
	_ = l.client.Close() // either may be closed already
	_ = l.server.Close()
}

func (p *Proxy) serve(client net.Conn) {
	server, err := net.Dial("tcp", p.server)
	if err != nil {
		_ = client.Close()
		return
	}
	l := &link{client: client, server: server, silenced: make(chan struct{})}
	defer l.cut()
	if !p.add(l) {
		return
	}
	defer p.remove(l)
	p.running.Go(func() {
		defer close(l.silenced)
		p.relay(client, server, func([]byte) bool { return l.muted.Load() })
		l.cut()
	})
	p.relay(server, client, func(data []byte) bool { return p.spring(l, data) })
}

func (p *Proxy) add(l *link) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.closed {
		p.links[l] = struct{}{}
	}
	return !p.closed
}

func (p *Proxy) remove(l *link) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.links, l)
}

// relay copies until either side fails, or taken claims a message.
func (p *Proxy) relay(to, from net.Conn, taken func([]byte) bool) {
	buf := make([]byte, 32<<10)
	for {
		n, err := from.Read(buf)
		if err != nil || taken(buf[:n]) {
			return
		}
		p.dawdle()
		if _, err := to.Write(buf[:n]); err != nil {
			return
		}
	}
}

func (p *Proxy) spring(l *link, data []byte) bool {
	time.Sleep(time.Duration(p.lag.Load()))
	t := p.trap.Load()
	if t == nil || !bytes.Contains(bytes.ToLower(data), t.text) || !p.trap.CompareAndSwap(t, nil) {
		return false
	}
	defer close(t.done)
	defer l.cut()
	l.muted.Store(true)
	t.act(&Request{link: l, data: data})
	return true
}
