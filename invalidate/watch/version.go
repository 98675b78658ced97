package watch

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/clock"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/invalidate"
)

// versionWatch is the database watch of SQLite. Versions compare only within one
// connection, so a private one asks, unless the database is one connection's own.
type versionWatch struct {
	*invalidate.Base
	db           dialect.Versioner
	file, fileID string
	commits      atomic.Int32 // own ones on their way
	// blockedUntil ends the pause after the private connection has held up a commit.
	blockedUntil clock.Latest

	mu      sync.Mutex
	private dialect.Conn
	base    string
}

func newVersionWatch(c *invalidate.Conn, b *invalidate.Base) invalidate.Watch {
	b.Limit, b.Cost = 1, time.Microsecond // known to be small, so that it needs no spare connection
	file := c.Identity.File
	return &versionWatch{Base: b, db: b.Server.Monitor().Dialect.(dialect.Versioner), file: file, fileID: strings.TrimSuffix(b.Server.Key, file)}
}

func (*versionWatch) Covers(in *catalog.Catalog, read catalog.Read) invalidate.Coverage {
	return localRows(in, read)
}

func (w *versionWatch) Sync(ctx context.Context, c *invalidate.Conn, need invalidate.Need) bool {
	if need.Stage == invalidate.BeforeFill {
		need.NotBefore = 0
	}
	return w.Confirm(ctx, c, need.NotBefore, w)
}

// Position has none to give, since versions compare only within one connection.
func (*versionWatch) Position(*invalidate.Conn, invalidate.Subject) (invalidate.Position, bool) {
	return invalidate.Position{}, false
}

func (w *versionWatch) Ask(ctx context.Context, c *invalidate.Conn, _ clock.Time) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	version, err := w.readLocked(ctx, c)
	switch {
	case errors.Is(err, dialect.ErrBusy):
		return invalidate.ErrInconclusive
	case err != nil:
		return err
	case version != w.base && w.commits.Load() > 0:
		return invalidate.ErrInconclusive // the writer will soon know whose change it is
	}
	w.judgeLocked(version)
	return nil
}

func (w *versionWatch) judgeLocked(version string) {
	if version != w.base {
		w.base = version
		w.DropAll()
		w.Health.Describe(version)
	}
}

func (w *versionWatch) read(ctx context.Context, c *invalidate.Conn) (string, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.readLocked(ctx, c)
}

func (w *versionWatch) readLocked(ctx context.Context, c *invalidate.Conn) (string, error) {
	if w.Server.Private {
		return w.db.DataVersion(ctx, c.DB)
	}
	// A connection keeps reading its file after another is renamed over it, and
	// new connections belong to another server.
	if dialect.FileID(w.file) != w.fileID {
		return "", invalidate.ErrInconclusive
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
	version, err := w.db.DataVersion(ctx, w.private)
	sound = err == nil || errors.Is(err, dialect.ErrBusy)
	return version, err
}

func (w *versionWatch) connectLocked(ctx context.Context) (err error) {
	if w.private.Real, err = w.Server.Monitor().Connect(ctx); err != nil {
		w.private.Real = nil
		return err
	}
	return w.db.NeverWait(ctx, w.private)
}

func (w *versionWatch) disconnectLocked() {
	if w.private.Real != nil {
		_ = w.private.Real.Close() // it has written nothing
	}
	w.private.Real, w.base = nil, ""
}

// A versionCommit has the versions of the writer and of the watch from before a commit.
type versionCommit struct {
	watch          *versionWatch
	writer, before string
}

// Committing and Done take an answer on each side of the commit. If the
// writer's own version is unmoved, nobody else wrote between the two.
func (w *versionWatch) Committing(ctx context.Context, c *invalidate.Conn, inTransaction bool) invalidate.Commit {
	if w.Server.Private || !w.Fresh(0) {
		return nil
	}
	writer, err := w.db.DataVersion(ctx, c.DB)
	if err != nil {
		return nil
	}
	catchUp := w.catchUp
	if inTransaction {
		catchUp = w.catchUpAside
	}
	before := catchUp(ctx, c)
	if before == "" {
		return nil
	}
	w.commits.Add(1)
	return &versionCommit{w, writer, before}
}

// catchUp judges a new answer and returns it, or "" if there is none.
func (w *versionWatch) catchUp(ctx context.Context, c *invalidate.Conn) string {
	w.mu.Lock()
	defer w.mu.Unlock()
	version, err := w.readLocked(ctx, c)
	if err == nil {
		w.judgeLocked(version)
		return version
	}
	if !errors.Is(err, dialect.ErrBusy) {
		w.Answered.Reset()
	}
	return ""
}

// catchUpAside is for a writer that holds locks. Under SQLite's shared cache the
// private connection can wait for those, past any timeout or cancellation.
func (w *versionWatch) catchUpAside(ctx context.Context, c *invalidate.Conn) string {
	const patience, pause = 250 * time.Millisecond, time.Minute
	if clock.Now() < w.blockedUntil.Load() {
		return ""
	}
	answer := make(chan string, 1)
	go func() {
		defer close(answer)
		defer func() { _ = recover() }() // no caller could catch a driver's panic here
		answer <- w.catchUp(ctx, c)
	}()
	select {
	case version := <-answer:
		return version
	case <-time.After(patience):
		w.blockedUntil.Raise(clock.Now() + pause)
		return ""
	}
}

func (v *versionCommit) Done(ctx context.Context, c *invalidate.Conn, o invalidate.Outcome) {
	w := v.watch
	defer w.commits.Add(-1)
	// Inside a transaction the writer's version stands still whoever writes.
	if !o.Ended {
		return
	}
	after, err := w.read(ctx, c)
	if err != nil {
		return
	}
	if writer, err := w.db.DataVersion(ctx, c.DB); err != nil || writer != v.writer {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.base == v.before {
		w.base = after
	}
}

func (w *versionWatch) Release() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.Answered.Reset()
	w.disconnectLocked()
}
