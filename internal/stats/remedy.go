package stats

import (
	"strings"

	"github.com/freshsql/freshsql/internal/reason"
	"github.com/freshsql/freshsql/invalidate"
	"github.com/freshsql/freshsql/invalidate/watch"
)

const acceptOlder = "accept an older result with MaxAge"

// remedy picks the one change that would spare the statement the most queries.
func (s *Statement) remedy(byReason [reason.Count]int64) string {
	// Every result has a first miss. Those matter only if they are most of the calls.
	if first := byReason[reason.NotStored]; first >= 10 && 2*first > s.Hits+s.Misses+s.Bypasses {
		return "its calls seldom have the same values, Scope, role and settings: round any value that moves with each call, and leave out what does not change its result"
	}
	byReason[reason.NotStored] = 0
	why := commonest(byReason)
	// A statement is often paused because its results die unused.
	if len(s.Drops) > 0 && (why == reason.Invalidated || why == reason.Unprofitable && byReason[reason.Invalidated] > s.Hits) {
		return s.Drops[0].Remedy
	}
	_, remedy := reason.Describe(why.String())
	return remedy
}

func (d *Drop) remedy(s Subject) string {
	switch name := d.Cause.Name; {
	case d.Cause == invalidate.Purge && d.Extent == invalidate.Everything:
		return "none is needed after one purge; if it is routine, purge only the tables that changed"
	case d.Cause == invalidate.Purge:
		return "none is needed: it was purged"
	case d.Extent == invalidate.Crowded:
		return "raise cache_size: there are more tables than the cache can tell apart"
	case d.Cause == invalidate.Schema && d.Writer == invalidate.Peer:
		return "none is needed after one loss of the counters in Redis; if it repeats, give Redis more memory"
	case d.Cause == invalidate.Schema:
		return "none is needed after a migration; keep DDL out of routine work, since it drops every result"
	case name == watch.Database && s.Triggers:
		return "install triggers on " + s.Names + ", or any write from elsewhere drops it"
	case name == watch.Database:
		return "install triggers on " + s.Names + " and add triggers to cache_watch, or any write from elsewhere drops it"
	case name == watch.ETL:
		return "none is needed after a load; if loads leave its tables alone, keep those out of cache_etl_tables"
	case name == watch.Events && d.Table == nil:
		return "name the changed table in each event row"
	case name == watch.Triggers && d.Table == nil:
		return "none is needed: the triggers were installed or changed"
	case d.Table == nil && d.Writer == invalidate.Peer:
		return "see the other servers' Stats for the write that drops every result, and let Explain say why it does"
	case d.Table == nil:
		return "the cache cannot follow this write: name its tables in plain SQL, or let this user read the code that it calls"
	case name == watch.Events:
		return "none is needed: an event row announced a change of " + d.Table.String()
	}
	return d.tableRemedy(s, d.Table.String(), d.Cause.Name == watch.Triggers)
}

// tableRemedy is for a write of one table, which is the cache's own unless it was logged by triggers.
func (d *Drop) tableRemedy(s Subject, table string, logged bool) string {
	switch {
	case d.Extent == invalidate.Forgotten:
		return "raise cache_size: more was written to " + table + " between two reads than the cache could list"
	case d.Writer == invalidate.Peer && s.RowTriggers && !s.Triggers:
		return "install triggers on " + table + " and use cache_watch=triggers, since Redis tells only which table another server wrote"
	case d.Writer == invalidate.Peer:
		return acceptOlder + ", since Redis tells only which table another server wrote"
	case d.Extent == invalidate.WholeTable && logged && s.RowTriggers:
		return "install triggers on " + table + " again, so that they log rows; if they do, write to it in smaller statements"
	case d.Extent == invalidate.WholeTable && logged:
		return acceptOlder + ", since triggers tell only which table was written on this database"
	case d.Extent == invalidate.WholeTable:
		return "name the rows of " + table + " in the write, by a plain WHERE or VALUES; Explain says why it counts for all of them"
	case d.Read == 0:
		return "it depends on every row of " + table + ": give it a plain WHERE on that table, or " + acceptOlder
	case d.Read == d.Written:
		return acceptOlder + ", since both have the same " + s.Names
	case logged:
		return "index " + table + " on " + s.Names + " and install its triggers again, so that they log that column"
	case strings.HasPrefix(strings.ToLower(d.Write), "insert"):
		return "give " + s.Names + " as a plain value in the insert, or name it in RETURNING if it is an integer or UUID"
	case s.ForRead != "":
		return "add " + s.ForRead + " to this statement's WHERE, as the write has it"
	}
	return "add " + s.Names + " to the write's WHERE"
}
