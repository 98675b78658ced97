package invalidate

import (
	"cmp"
	"context"
	"time"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/clock"
	"github.com/freshsql/freshsql/internal/dialect"
)

// A Conn is one connection, as it is lent to the watches for their questions. Like
// the connection, it serves one goroutine at a time.
type Conn struct {
	DB       dialect.Conn
	Identity dialect.Identity
	// Identified is when Identity was asked for.
	Identified clock.Time
	// Server is nil until the connection has been identified.
	Server *Server
	// Allowance is that of the call that the connection is serving.
	Allowance clock.Allowance
	// Since, unless it is 0, takes the place of the allowed staleness for that call: it
	// must see every write from before then.
	Since clock.Time
	// Spent adds up the time of the cache's questions, until a read takes it on its account.
	Spent time.Duration
	// Reading lists the tables of the read that it is serving.
	Reading []catalog.Name
	// Own is set while the connection serves the cache, and no caller.
	Own bool
	// Probe, unless it is nil, takes the place of the question for a snapshot. The
	// connection then asks by itself, and waits for no other's answer.
	Probe func(context.Context) (dialect.Snapshot, error)

	// Mark is the last that the triggers' log gave on this connection, and Marked when it first did.
	Mark   string
	Marked clock.Time

	// watches has one for each of the monitor's kinds, or nil.
	watches   []Watch
	snapshots dialect.SnapshotReader
}

// Outdated reports whether the connection's identity must be read again.
func (c *Conn) Outdated() bool {
	return c.Server == nil || c.Identified <= c.Server.unsettled.Load()
}

// Catalog returns the server's current catalog, or nil.
func (c *Conn) Catalog() *Catalog {
	if c.Server == nil {
		return nil
	}
	return c.Server.Catalog()
}

// Snapshot reads the server's snapshot. It is zero on a database that has none.
func (c *Conn) Snapshot(ctx context.Context) (dialect.Snapshot, error) {
	if c.Probe != nil {
		return c.Probe(ctx)
	}
	if c.snapshots == nil {
		snapshotter, ok := c.Server.monitor.Dialect.(dialect.Snapshotter)
		if !ok {
			return dialect.Snapshot{}, nil
		}
		c.snapshots = snapshotter.NewSnapshotReader()
	}
	return c.snapshots.Read(ctx, c.DB, &c.Identity)
}

// ObservedSnapshot is Snapshot, and also acts on what changes results without a
// write: a reloaded configuration, or another server behind the connection.
func (c *Conn) ObservedSnapshot(ctx context.Context) (dialect.Snapshot, error) {
	snapshot, err := c.Snapshot(ctx)
	if err == nil && snapshot != (dialect.Snapshot{}) && !c.Server.observe(snapshot) {
		err = ErrInconclusive
	}
	return snapshot, err
}

// Sync brings the given watches up to what a read that began at start needs at one stage.
func (c *Conn) Sync(ctx context.Context, watches Set, stage Stage, start clock.Time) bool {
	return c.sync(ctx, watches, Need{stage, start, c.NotBefore(start)})
}

// NotBefore returns the time after which a check must have been asked for, to serve a
// read that began at start.
func (c *Conn) NotBefore(start clock.Time) clock.Time {
	return cmp.Or(c.Since, start-c.Server.monitor.MaxStaleness)
}

// SyncAfter gets answers that were asked for after the given time, whatever staleness is allowed.
func (c *Conn) SyncAfter(ctx context.Context, watches Set, notBefore clock.Time) bool {
	return c.sync(ctx, watches, Need{BeforeHit, notBefore, notBefore})
}

// SyncCommits has the CommitWatch, if there is one, ask its question now.
func (c *Conn) SyncCommits(ctx context.Context) {
	if now := clock.Now(); c.Server.commits != nil {
		c.Server.commits.Sync(ctx, c, Need{BeforeHit, now, now})
	}
}

func (c *Conn) sync(ctx context.Context, watches Set, need Need) bool {
	for i := range watches.all() {
		if w := c.watches[i]; w != nil && !w.Sync(ctx, c, need) {
			return false
		}
	}
	return true
}

// SyncCoverage lets the watches whose tables can change find out which they cover now.
func (c *Conn) SyncCoverage(ctx context.Context, start clock.Time) {
	c.Sync(ctx, c.Server.monitor.variable, BeforePlan, start)
}

// Committing is called before a statement that may commit a write. It may return nil.
func (c *Conn) Committing(ctx context.Context, inTransaction bool) Commit {
	if c.Server == nil || c.Server.commits == nil {
		return nil
	}
	return c.Server.commits.Committing(ctx, c, inTransaction)
}

// WorthCounting reports whether a watch wants to know a commit's ids, at the cost of a question.
func (c *Conn) WorthCounting() bool {
	if c.Server == nil {
		return false
	}
	w, ok := c.Server.commits.(CountingWatch)
	return ok && w.WorthCounting()
}
