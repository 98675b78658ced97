package freshsql

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/plan"
	"github.com/freshsql/freshsql/internal/reason"
	"github.com/freshsql/freshsql/internal/results"
	"github.com/freshsql/freshsql/internal/session"
	"github.com/freshsql/freshsql/internal/stats"
	"github.com/freshsql/freshsql/invalidate"
)

// Stats is what a cache has done since it was opened, and what it holds now.
// Each query counts once, as a hit, a miss or a bypass. Exec does not count.
type Stats struct {
	Hits int64 `json:"hits"`
	// SharedHits are those of the hits that were fetched from Redis.
	SharedHits int64 `json:"shared_hits"`
	// Misses went to the database for a result that could have been cached, and
	// Bypasses for one that could not.
	Misses           int64            `json:"misses"`
	Bypasses         int64            `json:"bypasses"`
	MissesByReason   map[string]int64 `json:"misses_by_reason"`
	BypassesByReason map[string]int64 `json:"bypasses_by_reason"`
	// TimeSaved is how long the hits' queries took when they last ran.
	TimeSaved time.Duration `json:"time_saved_ns"`
	// Verified counts the hits that cache_verify compared with the database, and
	// Mismatches those of them that were wrong.
	Verified   int64 `json:"verified"`
	Mismatches int64 `json:"mismatches"`

	// Size is the budget. Bytes is what results and plans take of it: the sum of
	// HotBytes, ColdBytes, FrontBytes (decoded copies) and PlanBytes.
	Size       int64 `json:"size"`
	Bytes      int64 `json:"bytes"`
	HotBytes   int64 `json:"hot_bytes"`
	ColdBytes  int64 `json:"cold_bytes"`
	FrontBytes int64 `json:"front_bytes"`
	PlanBytes  int64 `json:"plan_bytes"`
	// Entries is the sum of HotEntries and ColdEntries. An invalidated entry
	// counts until its room is needed.
	Entries     int64 `json:"entries"`
	HotEntries  int64 `json:"hot_entries"`
	ColdEntries int64 `json:"cold_entries"`
	// Evictions counts valid entries that made room for others, and Refusals the
	// results that were given none.
	Evictions int64 `json:"evictions"`
	Refusals  int64 `json:"refusals"`

	// Invalidations is sorted by table and cause.
	Invalidations []Invalidation `json:"invalidations"`
	// Watches lists the configured watches, then the checks "schema" and
	// "session", and "redis" if that is set. It is empty before the first connection.
	Watches []WatchStatus `json:"watches"`
	// Statements lists the queries that took or saved the most time, in that
	// order. It has at most 512, and fewer in a cache below 56 MiB.
	Statements []StatementStats `json:"statements"`
}

// An Invalidation counts how often one cause dropped a table's results.
type Invalidation struct {
	// Table is "*" for drops that were not of one table.
	Table string `json:"table"`
	// Cause is "write", "purge", "schema", or the name of a watch.
	Cause string `json:"cause"`
	Count int64  `json:"count"`
}

// A WatchStatus is the record of one of the questions that the cache asks.
type WatchStatus struct {
	Name      string `json:"name"`
	Questions int64  `json:"questions"`
	// Answer is the last good answer in short, and AnsweredAt its time.
	Answer     string    `json:"answer"`
	AnsweredAt time.Time `json:"answered_at,omitzero"`
	// Error is the last failure, and FailedAt its time.
	Error    string    `json:"error"`
	FailedAt time.Time `json:"failed_at,omitzero"`
}

// StatementStats is the record of the queries that differ only in their literals,
// arguments and comments, since they entered [Stats.Statements].
type StatementStats struct {
	// Text has ? for each literal and placeholder, and is cut at 1,000 bytes.
	Text     string `json:"text"`
	Hits     int64  `json:"hits"`
	Misses   int64  `json:"misses"`
	Bypasses int64  `json:"bypasses"`
	// Reason is the commonest reason of the misses and bypasses.
	Reason string `json:"reason"`
	// TimeSpent is how long those took, from sending the query to closing its rows.
	TimeSaved time.Duration `json:"time_saved_ns"`
	TimeSpent time.Duration `json:"time_spent_ns"`
	// NeverReused is set from the tenth miss on, while there is less than one hit
	// to a hundred misses. A time range that moves with each call does that.
	NeverReused bool `json:"never_reused"`
}

// DescribeReason returns what a reason in [Stats] or an [Outcome] means, and what
// to do about it. Both are empty for a name that is not a reason.
func DescribeReason(name string) (why, remedy string) { return reason.Describe(name) }

// Stats returns the cache's figures. It asks the database nothing.
func (c *Cache) Stats() Stats {
	store, frontBytes := c.results.Stats()
	totals := c.stats.Totals()
	s := Stats{
		MissesByReason: map[string]int64{}, BypassesByReason: map[string]int64{},
		TimeSaved: totals.Saved, Verified: totals.Verified, Mismatches: totals.Mismatches,
		Size:     c.config.Size,
		HotBytes: store.HotBytes, ColdBytes: store.ColdBytes,
		FrontBytes: int64(frontBytes), PlanBytes: int64(c.planner.Memo.Bytes()),
		HotEntries: store.HotEntries, ColdEntries: store.ColdEntries,
		Evictions: store.Evictions, Refusals: store.Refusals,
		Watches: c.watchStatuses(),
	}
	s.Bytes = s.HotBytes + s.ColdBytes + s.FrontBytes + s.PlanBytes
	s.Entries = s.HotEntries + s.ColdEntries
	for why := range reason.Count {
		switch n := totals.ByReason[why]; {
		case n == 0:
		case why == reason.None:
			s.Hits = n
		case why.IsMiss():
			s.Misses, s.MissesByReason[why.String()] = s.Misses+n, n
		default:
			s.Bypasses, s.BypassesByReason[why.String()] = s.Bypasses+n, n
		}
	}
	c.counters.Moves(func(table catalog.Name, cause *invalidate.Cause, count int64) {
		s.Invalidations = append(s.Invalidations, Invalidation{cmp.Or(table.String(), "*"), cause.Name, count})
	})
	slices.SortFunc(s.Invalidations, func(a, b Invalidation) int {
		return cmp.Or(cmp.Compare(a.Table, b.Table), cmp.Compare(a.Cause, b.Cause))
	})
	if c.shared != nil {
		s.SharedHits = c.shared.Hits.Load()
	}
	for _, statement := range c.stats.Statements() {
		s.Statements = append(s.Statements, StatementStats(statement))
	}
	return s
}

func (c *Cache) watchStatuses() (list []WatchStatus) {
	m := c.source.Monitor()
	if m == nil {
		return nil
	}
	statuses := m.Statuses()
	if c.shared != nil {
		statuses = append(statuses, c.shared.Health.Status())
	}
	for _, w := range statuses {
		status := WatchStatus{Name: w.Name, Questions: w.Questions, Answer: stats.Presentable(w.Answer, 80), AnsweredAt: w.AnsweredAt, FailedAt: w.FailedAt}
		if w.Err != nil {
			status.Error = stats.Presentable(w.Err.Error(), stats.MaxText)
		}
		list = append(list, status)
	}
	return list
}

func (c *Cache) countHit(ctx context.Context, r *read, hit *results.Entry) {
	shape := shapeOf(r.session, r.Plan, r.Text)
	c.stats.Hit(r.session.Serial, shape, hit.Cost)
	c.enter(r.session, r.Plan, reason.None, time.Duration(hit.Cost))
	c.observers.tell(ctx, reason.None, hit.Cost)
}

func (c *Cache) countSent(s *session.Session, p *plan.Plan, text string, why reason.Reason, spent time.Duration) {
	shape := shapeOf(s, p, text)
	c.stats.Sent(s.Serial, shape, func() string { return redact(s, text) }, why, spent)
	c.enter(s, p, why, spent)
	if p.ReadsTables && !s.Traits().Mute {
		c.audit(s.Conn.Catalog())
	}
}

// shapeOf redacts each plan's text once.
func shapeOf(s *session.Session, p *plan.Plan, text string) uint64 {
	if p.History.Shape.Load() == 0 {
		p.History.Shape.Store(stats.ShapeOf(redact(s, text)))
	}
	return p.History.Shape.Load()
}

func redact(s *session.Session, text string) string {
	return stats.Redact(text, s.Basis(false).Options.Syntax)
}
