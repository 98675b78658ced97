package watch

import (
	"context"
	"slices"
	"time"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/clock"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/invalidate"
)

// Reading the stamps takes most of the time of an answer that has news. A connection's mark
// spares that: it changes with DDL on a marked table, before that DDL returns. So a stamp
// still holds if it was read after the connection first gave the mark that it gives now.
//
// A table's check stays at the cursor of its last stamp, and so every question goes by the
// mark, also when nothing is new. Otherwise:
//
//  1. outside: commits DDL, which shows in snapshots a moment before it changes any mark
//  2. reader: moves its cursor past the DDL, and finds its mark as it was
//  3. outside: changes the marks, and returns
//  4. reader: finds nothing new since its cursor, and hits
//
// TestRowTriggersNoticeDDLThatTheCursorHasPassed has the outcome of steps 1 to 3.
const (
	// markLife is how long a mark stands in for a stamp. No mark shows that a table was
	// subscribed, or has gained a parent that has no columns.
	markLife  = time.Second
	maxMarked = 256
	// Each set of marked tables is another prepared statement, so they change ever more rarely.
	minMarking, maxMarking = 100 * time.Millisecond, 10 * time.Minute
)

// A rowQuestion is never changed once it is made, and may be asked many times.
type rowQuestion struct {
	dialect.LogQuestion
	read dialect.LogReader
	// of is the state that it was made from, or nil.
	of      *rowLog
	checked []*loggedTable
	dating  []*logSource
	// allMarked is set if Marked has all of Check.
	allMarked bool
}

// A rowRound is one asking of it.
type rowRound struct {
	*rowQuestion
	dialect.LogCheck
	asked  clock.Time
	answer dialect.LogAnswer
	// listing is nil unless the tables were listed after the answer.
	listing     map[catalog.Name]dialect.LoggedTable
	listingTook time.Duration
}

// wentByMark reports whether the answer has no stamps because the mark had not changed.
func (q *rowRound) wentByMark() bool { return q.Mark != "" && q.Mark == q.answer.Mark }

func (w *triggerWatch) askRows(ctx context.Context, c *invalidate.Conn, asked clock.Time) (err error) {
	q := w.round(c, asked)
	if q.answer, err = q.read(ctx, c.DB, q.LogCheck); err != nil {
		return err
	}
	if mark := q.answer.Mark; mark != "" && mark != c.Mark {
		c.Mark, c.Marked = mark, clock.Now()
	}
	for !w.applyRows(q) {
		start := clock.Now()
		if q.listing, err = w.Server.Monitor().Signals.RowLog().LoggedTables(ctx, c.DB); err != nil {
			return err
		}
		q.listingTook = clock.Now() - start
	}
	return nil
}

func (w *triggerWatch) round(c *invalidate.Conn, asked clock.Time) *rowRound {
	w.mu.Lock()
	defer w.mu.Unlock()
	q := &rowRound{rowQuestion: w.questionLocked(c, asked), asked: asked}
	if q.allMarked && !c.Identity.Standby {
		q.Mark = c.Mark
	}
	for _, table := range q.checked {
		q.Recheck = q.Recheck || table.checked.ended != q.Since.Ended()
		if table.checked.asked <= max(c.Marked, asked-markLife) {
			q.Mark = ""
		}
	}
	return q
}

func (w *triggerWatch) questionLocked(c *invalidate.Conn, asked clock.Time) *rowQuestion {
	l, server := w.rows, c.Identity.Server
	if c.Identity.Pooled {
		server = ""
	}
	if l != nil && l.standing != nil && l.standing.Server == server {
		return l.standing
	}
	q := &rowQuestion{of: l, LogQuestion: dialect.LogQuestion{Server: server}}
	if l != nil {
		q.Since, q.SameServer = l.cursor, server != "" && server == l.server
		l.addWanted(q, asked, w.Counters.Peers != nil)
		if l.addMarked(q, asked); q.Date == nil {
			l.standing = q
		}
	}
	q.read = w.Server.Monitor().Signals.RowLog().Reader(q.LogQuestion)
	return q
}

// addWanted has the question check the tables that are still wanted, and forgets the others.
func (l *rowLog) addWanted(q *rowQuestion, asked clock.Time, dates bool) {
	for name, wanted := range l.wanted {
		table := l.tables[name]
		if wanted.readers == 0 && wanted.until.Load() < asked && wanted.untilNews <= l.news {
			delete(l.wanted, name)
			continue
		} else if table == nil {
			continue
		}
		q.checked = append(q.checked, table)
		for _, source := range table.Sources {
			if q.Check = append(q.Check, source.ID); dates && !l.sources[source.ID].dated {
				q.Date, q.dating = append(q.Date, source.ID), append(q.dating, l.sources[source.ID])
			}
		}
	}
	q.Check, q.Date = sortedSet(q.Check), sortedSet(q.Date)
}

// addMarked gives the question the marked sources, to which it adds its own if it is time.
func (l *rowLog) addMarked(q *rowQuestion, asked clock.Time) {
	m := &l.marked
	q.allMarked = !slices.ContainsFunc(q.Check, func(id string) bool {
		_, found := slices.BinarySearch(m.sources, id)
		return !found
	})
	if !q.allMarked && asked >= m.until && len(q.Check) <= maxMarked {
		all := slices.DeleteFunc(sortedSet(slices.Concat(m.sources, q.Check)), func(id string) bool { return l.sources[id] == nil })
		if m.sources = all; len(all) > maxMarked {
			m.sources = q.Check
		}
		m.pause = min(max(2*m.pause, minMarking), maxMarking)
		m.until, q.allMarked = asked+m.pause, true
	}
	q.Marked = m.sources
}

// A marking is the sources that marks follow, sorted. They stay as they are until a pause is over.
type marking struct {
	sources []string
	pause   time.Duration
	until   clock.Time
}

func sortedSet(items []string) []string {
	slices.Sort(items)
	return slices.Compact(items)
}
