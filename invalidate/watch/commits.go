package watch

import (
	"slices"
	"strconv"
	"strings"

	"github.com/freshsql/freshsql/internal/clock"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/invalidate"
)

// maxStatuses is the most transaction ids that one question asks about.
const maxStatuses = 8192

// A commitLedger tells the pool's own commits from others'. Each commit that wrote
// finishes one transaction id, and one more for each savepoint that wrote. If no more
// ids were committed between two snapshots than the pool certainly committed, nobody
// else wrote. The ledger asks nothing and locks nothing.
type commitLedger struct {
	// step is what an id adds to Progress, if not one.
	step uint64
	own  ownCommits
	// base is the answer that the next is compared with, and settled is own as far as
	// that may include it.
	base                 dialect.Snapshot
	settled              ownCommits
	baseAsked, baseKnown clock.Time
	// open lists the ids of savepoints whose transactions were still running at the base.
	// A snapshot shows those as finished, so they are counted later, when they commit.
	open []uint64
	// unlisted is when a base was last taken without knowing which those are.
	unlisted clock.Time
	// era changes with each base that may or may not include the commits then on their way.
	era uint64
	// doubted is when an own commit last may have committed ids that are not counted.
	doubted clock.Time
}

// ownCommits are running totals. The first two are the most ids that commits are expected to take.
type ownCommits struct{ begun, ended, ids, savepointIDs uint64 }

// An entry is an own commit on its way.
type entry struct{ era, size uint64 }

func (l *commitLedger) begin(inTransaction bool) entry {
	const withSavepoints = 16
	e := entry{l.era, 1}
	if inTransaction {
		e.size = withSavepoints
	}
	l.own.begun += e.size
	return e
}

// end reports whether all of the commit's ids were counted. It counts none that the
// base may include, since that would allow:
//
//  1. own transaction: writes under a savepoint
//  2. reader: takes a base in which the savepoint's id shows as finished
//  3. own transaction: commits, and is counted with two ids
//  4. outside commit: lands, and is taken for the savepoint
//
// TestSavepointPassedByAnAnswer forces that order.
func (l *commitLedger) end(e entry, o invalidate.Outcome, now clock.Time) (exact bool) {
	l.own.ended += e.size
	ids := o.IDs
	if o.FirstSavepoint <= l.unlisted {
		ids = min(ids, 1)
	}
	if e.era != l.era {
		ids = 0
	}
	l.own.ids += ids
	l.own.savepointIDs += ids - min(ids, 1)
	if exact = o.Exact && ids == o.IDs; !exact {
		l.doubted = now
	}
	return exact
}

// An answer is a snapshot, with what is needed to judge it.
type answer struct {
	dialect.Snapshot
	asked clock.Time
	// before is the ledger's own from before the snapshot was asked for.
	before ownCommits
	// statuses is nil until it has been asked for. It lacks what could not be found out.
	statuses map[uint64]dialect.Status
	// final is set if no better answer can be waited for.
	final bool
}

type verdict uint8

const (
	// explained means that nobody else has committed, and superseded that the base is newer.
	explained verdict = iota
	superseded
	// needsStatuses and overlapped leave the ledger as it was.
	needsStatuses
	overlapped
	// othersWrote is certain. After unexplained the commits may have been the pool's.
	othersWrote
	unexplained
)

// judge makes the answer the base, if it can tell what the answer means. Only commits
// that ended before it was asked for can explain it. Counting one that overlaps it allows:
//
//  1. own commit: lands, and the reply is on its way
//  2. reader: takes an answer that includes it as the base
//  3. own commit: returns, and is counted
//  4. outside commit: lands, and is taken for the own one
//
// TestAnswerOverlappingOwnCommit forces that order.
func (l *commitLedger) judge(a *answer, now clock.Time) verdict {
	known := l.baseKnown != 0 && a.Standby == l.base.Standby
	switch {
	case known && (a.asked < l.baseAsked || a.asked < l.baseKnown && a.Progress < l.base.Progress):
		return superseded
	case !known || a.Progress < l.base.Progress:
		return l.restart(a, now, unexplained, nil, false)
	case a.Standby && a.Progress > l.base.Progress:
		return l.restart(a, now, othersWrote, nil, false)
	}
	step := max(l.step, 1)
	own := step * (a.before.ids - min(a.before.ids, l.settled.ids))
	// An open id that was counted would leave room among the finished ones for another's.
	// One that was not would later pass for another's itself.
	openMayHaveEnded := len(l.open) > 0 && (a.before.savepointIDs > l.settled.savepointIDs || l.doubted >= l.baseAsked)
	switch finished := a.Progress - l.base.Progress; {
	case finished == own && !openMayHaveEnded:
		return l.accept(a, now, l.open)
	case a.Standby || finished+uint64(len(l.open)) > maxStatuses:
		return l.restart(a, now, unexplained, nil, false)
	case a.statuses == nil && a.Next != 0:
		return needsStatuses
	}
	committed, open, listed := l.count(a)
	overlapping := step * (l.own.begun - a.before.ended)
	switch {
	case listed && committed == own:
		return l.accept(a, now, open)
	case committed > own && committed-own <= overlapping && !a.final:
		return overlapped
	case listed && committed > own && overlapping == 0 && l.doubted < l.baseAsked:
		return l.restart(a, now, othersWrote, open, listed)
	}
	return l.restart(a, now, unexplained, open, listed)
}

// unsettled returns the ids that may have been committed between the base and s.
func (l *commitLedger) unsettled(s dialect.Snapshot) []uint64 {
	ids := append(slices.Clone(l.open), parseIDs(l.base.Running)...)
	for id := l.base.Next; id < s.Next; id++ {
		ids = append(ids, id)
	}
	running := parseIDs(s.Running)
	return slices.DeleteFunc(ids, func(id uint64) bool {
		_, found := slices.BinarySearch(running, id)
		return found
	})
}

func parseIDs(list string) (ids []uint64) {
	for text := range strings.SplitSeq(list, ",") {
		if id, err := strconv.ParseUint(text, 10, 64); err == nil {
			ids = append(ids, id)
		}
	}
	return ids
}

// count takes an id of unknown status for committed, and reports whether there was none.
func (l *commitLedger) count(a *answer) (committed uint64, open []uint64, listed bool) {
	if a.Next == 0 { // a log has nothing but commits
		return a.Progress - l.base.Progress, nil, true
	}
	listed = true
	for _, id := range l.unsettled(a.Snapshot) {
		switch status := a.statuses[id]; status {
		case dialect.Aborted:
		case dialect.InProgress:
			open = append(open, id)
		default:
			committed++
			listed = listed && status == dialect.Committed
		}
	}
	return committed, open, listed
}

func (l *commitLedger) accept(a *answer, now clock.Time, open []uint64) verdict {
	if a.before.ids > l.settled.ids {
		l.settled = a.before
	}
	l.base, l.baseAsked, l.baseKnown, l.open = a.Snapshot, a.asked, now, open
	return explained
}

// restart takes a base that explains nothing, and gives up every commit that it may include.
func (l *commitLedger) restart(a *answer, now clock.Time, v verdict, open []uint64, listed bool) verdict {
	l.settled = l.own
	l.era++
	if l.own.ids != a.before.ids {
		l.doubted = now
	}
	if !listed {
		l.unlisted = now
	}
	l.accept(a, now, open)
	return v
}
