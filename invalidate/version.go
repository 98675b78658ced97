package invalidate

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/freshsql/freshsql/internal/dialect"
)

// versionWatch is the database watch of SQLite. Versions compare only within one
// connection, so a private one asks, unless the database is one connection's own.
type versionWatch struct {
	question
	server       *Server
	file, fileID string
	commits      atomic.Int32 // own ones on their way
	// blockedUntil ends the pause after the private connection has held up a commit.
	blockedUntil atomic.Int64

	mu      sync.Mutex
	private dialect.Conn
	base    string
}

func newVersionWatch(s *Server, file string) *versionWatch {
	w := &versionWatch{server: s, file: file, fileID: s.Key[:max(len(s.Key)-len(file), 0)]}
	w.init(s.m, Database, s.Key, 1)
	w.cost = time.Microsecond // known to be small, so that it needs no spare connection
	return w
}

func (w *versionWatch) ask(ctx context.Context, l *Link, _ Time) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	version, err := w.readLocked(ctx, l)
	switch {
	case errors.Is(err, dialect.ErrBusy):
		return errInconclusive
	case err != nil:
		return err
	case version != w.base && w.commits.Load() > 0:
		return errInconclusive // the writer will soon know whose change it is
	}
	w.judgeLocked(version)
	return nil
}

func (w *versionWatch) judgeLocked(version string) {
	if version != w.base {
		w.base = version
		w.outsideWrite(w.server)
		w.health.describe(version)
	}
}

func (w *versionWatch) read(ctx context.Context, l *Link) (string, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.readLocked(ctx, l)
}

func (w *versionWatch) readLocked(ctx context.Context, l *Link) (string, error) {
	if w.server.Private {
		return dialect.DataVersion(ctx, l.Conn)
	}
	// A connection keeps reading its file after another is renamed over it, and
	// new connections belong to another server.
	if dialect.FileID(w.file) != w.fileID {
		return "", errInconclusive
	}
	// After a failure or a panic the connection may have a statement open, and
	// then its version stands still whoever writes.
	sound := false
	defer func() {
		if !sound {
			w.disconnectLocked()
		}
	}()
	if w.private.Real == nil {
		if err := w.connectLocked(ctx); err != nil {
			return "", err
		}
	}
	version, err := dialect.DataVersion(ctx, w.private)
	sound = err == nil || errors.Is(err, dialect.ErrBusy)
	return version, err
}

func (w *versionWatch) connectLocked(ctx context.Context) (err error) {
	if w.private.Real, err = w.server.m.Connect(ctx); err != nil {
		w.private.Real = nil
		return err
	}
	return dialect.NeverWait(ctx, w.private)
}

func (w *versionWatch) disconnectLocked() {
	if w.private.Real != nil {
		_ = w.private.Real.Close() // it has written nothing
	}
	w.private.Real, w.base = nil, ""
}

// committing and committed take an answer on each side of the commit. If the
// writer's own version is unmoved, nobody else wrote between the two.
func (w *versionWatch) committing(ctx context.Context, l *Link, inTransaction bool) Commit {
	if w.server.Private || !w.fresh(0) {
		return Commit{}
	}
	writer, err := dialect.DataVersion(ctx, l.Conn)
	if err != nil {
		return Commit{}
	}
	catchUp := w.catchUp
	if inTransaction {
		catchUp = w.catchUpAside
	}
	before := catchUp(ctx, l)
	if before == "" {
		return Commit{}
	}
	w.commits.Add(1)
	return Commit{by: w, writer: writer, before: before}
}

// catchUp judges a new answer and returns it, or "" if there is none.
func (w *versionWatch) catchUp(ctx context.Context, l *Link) string {
	w.mu.Lock()
	defer w.mu.Unlock()
	version, err := w.readLocked(ctx, l)
	if err == nil {
		w.judgeLocked(version)
		return version
	}
	if !errors.Is(err, dialect.ErrBusy) {
		w.asked.Store(0)
	}
	return ""
}

// catchUpAside is for a writer that holds locks. Under SQLite's shared cache the
// private connection can wait for those, past any timeout or cancellation.
func (w *versionWatch) catchUpAside(ctx context.Context, l *Link) string {
	const patience, pause = 250 * time.Millisecond, time.Minute
	if Now() < Time(w.blockedUntil.Load()) {
		return ""
	}
	answer := make(chan string, 1)
	go func() {
		defer close(answer)
		defer func() { _ = recover() }() // no caller could catch a driver's panic here
		answer <- w.catchUp(ctx, l)
	}()
	select {
	case version := <-answer:
		return version
	case <-time.After(patience):
		w.blockedUntil.Store(int64(Now() + pause))
		return ""
	}
}

func (w *versionWatch) committed(ctx context.Context, l *Link, c Commit) {
	defer w.commits.Add(-1)
	// Inside a transaction the writer's version stands still whoever writes.
	if !c.Ended {
		return
	}
	after, err := w.read(ctx, l)
	if err != nil {
		return
	}
	if writer, err := dialect.DataVersion(ctx, l.Conn); err != nil || writer != c.writer {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.base == c.before {
		w.base = after
	}
}

func (w *versionWatch) release() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.asked.Store(0)
	w.disconnectLocked()
}
