package freshsql

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/reason"
	"github.com/freshsql/freshsql/internal/results"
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
	// Entries is the sum of HotEntries and ColdEntries. No figure counts a result that has
	// expired, was purged, or was dropped with its table. One that a write has dropped
	// by row or column counts until it is next read, since only its arguments can show that.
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
	// order. It has at most 1,024, or as many as fit in a 64th of Size.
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
	// ID is a checksum of the whole text, so it is the same on every server.
	ID string `json:"id"`
	// Text has ? for each literal and placeholder. Past 1,000 bytes it keeps its start, its
	// end, and the place where it parts from the most similar statement before it.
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
	// to a hundred misses.
	NeverReused bool `json:"never_reused"`
	// Remedy is the one change that would spare it the most queries. It is empty, or
	// begins with "none", if there is nothing to do.
	Remedy string `json:"remedy"`
	// Drops lists up to four changes behind its "invalidated" misses, the costliest first.
	Drops []Drop `json:"drops,omitempty"`
}

// DescribeReason returns what a reason in [Stats] or an [Outcome] means, and what
// to do about it. Both are empty for a name that is not a reason.
func DescribeReason(name string) (why, remedy string) { return reason.Describe(name) }

// Stats returns the cache's figures. It asks the database nothing. After a write it
// looks at each result, and frees the dead ones.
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
	s.Hits, s.Misses, s.Bypasses = totals.Counts()
	for why := range reason.Count {
		switch n := totals.ByReason[why]; {
		case n == 0, why == reason.None:
		case why.IsMiss():
			s.MissesByReason[why.String()] = n
		default:
			s.BypassesByReason[why.String()] = n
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
	for _, st := range c.stats.Statements() {
		s.Statements = append(s.Statements, StatementStats{
			ID: fmt.Sprintf("%08x", st.Sum), Text: st.Text, Hits: st.Hits, Misses: st.Misses, Bypasses: st.Bypasses,
			Reason: st.Reason.String(), TimeSaved: st.TimeSaved, TimeSpent: st.TimeSpent,
			NeverReused: st.NeverReused, Remedy: st.Remedy, Drops: publicDrops(st.Drops),
		})
	}
	return s
}

// Counts returns those three figures of [Stats], at a cost that suits any rate of calls.
func (c *Cache) Counts() (hits, misses, bypasses int64) { return c.stats.Totals().Counts() }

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
	shape := r.session.Shape(r.Plan, r.Text)
	c.stats.Hit(r.session.Serial, shape, hit.Cost)
	c.enter(r.session, r.Plan, reason.None, time.Duration(hit.Cost))
	c.observers.tell(ctx, reason.None, hit.Cost)
}

func (c *Cache) countSent(st *stream, spent time.Duration) {
	s, p, text, why := st.conn.session, st.counted, st.call.Text, st.why
	if why.LacksResult() && (st.outcome.Err != nil || st.sent == 0) {
		why = reason.Failed
	}
	shape := s.Shape(p, text)
	c.stats.Sent(s.Serial, shape, func() string { return s.Redact(text) }, why, spent)
	if why == reason.Invalidated {
		c.stats.Dropped(shape, st.drop, func() stats.Subject { return c.subjectOf(s, p, st.drop) })
	}
	c.enter(s, p, st.why, spent)
	if p.ReadsTables && !s.Traits().Mute {
		c.audit(s.Conn.Catalog())
	}
}
