package watch

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/clock"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/footprint"
	"github.com/freshsql/freshsql/invalidate"
)

const (
	// maxKept bounds the tables that a question checks though no reader waits for them.
	maxKept = 64
	// A table is checked along with others until so many answers have brought news since it
	// was last read. Checking it alone later costs about twice as much.
	keptAnswers = 2
)

// A rowLog is what is known of a log that names rows. The watch's lock guards it.
//
// Each answer brings all new writes. DDL logs nothing, so a question also checks the
// stamps of tables, but only of those that readers want: its cost must not grow with
// the schema. All tables are listed only at first, and when a stamp has changed.
type rowLog struct {
	// server is the one that the cursor is of, or "" behind a pooler. It never changes.
	server string
	cursor dialect.LogCursor
	// news counts the answers that have moved the cursor.
	news   int64
	tables map[catalog.Name]*loggedTable
	// sources is indexed by ID.
	sources map[string]*logSource
	wanted  map[catalog.Name]*want
	// standing is the question to ask until the cursor moves, or the tables or wants change. It may be nil.
	standing *rowQuestion
	marked   marking
	// listed is when the list of tables was last known to be right, and pause how long that is good for.
	listed check
	pause  time.Duration
	// relist is the time after which they must be listed again.
	relist clock.Latest
}

// A check is a moment at which something was found unchanged.
type check struct {
	asked clock.Time
	// ended is the cursor's count then. Until that rises, nothing can have changed.
	ended int64
}

type loggedTable struct {
	dialect.LoggedTable
	// checked is when its stamps were last known to be right, without resting on a mark.
	checked check
	// unaltered is when it last had no DDL that had returned, by its stamps or by a mark.
	unaltered clock.Time
}

type logSource struct {
	*dialect.LogSource
	// targets are the covered tables that it is a source of.
	targets []catalog.Name
	// newest is no lower than any transaction of the cursor that wrote to it, once it is dated.
	newest int64
	dated  bool
}

// A want has every question check one table.
type want struct {
	since   clock.Time
	readers int
	// until keeps it for later readers if they may share an answer, and untilNews in any case.
	until     clock.Latest
	untilNews int64
}

// coverageAfter has the tables listed again after own DDL, and now and then while one that is not covered is read.
func (l *rowLog) coverageAfter(tables []catalog.Name, need invalidate.Need, altered clock.Time) clock.Time {
	after := altered
	if slices.ContainsFunc(tables, func(name catalog.Name) bool { return l.tables[name] == nil }) {
		after = max(after, min(need.NotBefore, need.Start-l.pause))
	}
	if l.listed.asked > after {
		return 0
	}
	l.relist.Raise(after)
	return need.Start
}

// want returns the time after which an answer will do for a hit on the tables. Until
// release is called, every question checks them.
func (w *triggerWatch) want(tables []catalog.Name, need invalidate.Need) (notBefore clock.Time, release func()) {
	var until clock.Time
	if shared := need.Start - need.NotBefore; shared > 0 {
		until = need.Start + max(10*time.Second, min(2*shared, time.Hour))
	}
	if w.Fresh(need.NotBefore) && w.checkedAfter(tables, need.NotBefore, until) {
		return need.NotBefore, func() {}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	l := w.rows
	if l == nil { // the next answer is about every table, even if it is the first that names rows
		return need.NotBefore, func() {}
	}
	notBefore = need.NotBefore
	wants := make([]*want, 0, len(tables))
	for _, name := range tables {
		if l.tables[name] == nil {
			continue
		}
		if l.wanted[name] == nil {
			l.wanted[name], l.standing = &want{since: clock.Now()}, nil
		}
		wanted := l.wanted[name]
		if wanted.readers++; len(l.wanted) <= maxKept {
			wanted.until.Raise(until)
			wanted.untilNews = l.news + keptAnswers
		}
		wants, notBefore = append(wants, wanted), max(notBefore, wanted.since)
	}
	return notBefore, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		for _, wanted := range wants {
			wanted.readers--
		}
	}
}

// checkedAfter reports whether the tables were found unchanged after a time at which the
// log had been read too. It keeps them wanted until the given time.
func (w *triggerWatch) checkedAfter(tables []catalog.Name, notBefore, until clock.Time) bool {
	w.mu.RLock()
	defer w.mu.RUnlock()
	l := w.rows
	return l == nil || !slices.ContainsFunc(tables, func(name catalog.Name) bool {
		table := l.tables[name]
		if wanted := l.wanted[name]; wanted != nil && wanted.until.Load() != 0 {
			wanted.until.Raise(until)
		}
		return table != nil && (table.unaltered <= notBefore && table.checked.ended != l.cursor.Ended() ||
			w.Counters.Peers != nil && slices.ContainsFunc(table.Sources, func(s *dialect.LogSource) bool { return !l.sources[s.ID].dated }))
	})
}

// applyRows reports false, and does nothing, if it needs the question's listing first.
func (w *triggerWatch) applyRows(q *rowRound) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	l, now := w.rows, check{q.asked, q.answer.Cursor.Ended()}
	switch anew := l == nil || l != q.of || q.answer.Lost; {
	case anew && q.asked < w.lastAsked && l != q.of:
		return true // it was overtaken by one that listed the tables
	case q.listing == nil && (anew || l.needsListing(q)):
		return false
	case anew:
		w.restartLocked(q)
	default:
		written, kinds := l.advance(q, w.Server.LastCatalog(), w.Server.Monitor().Dialect.Traits().Syntax)
		w.dropLocked(written, kinds)
		// An earlier question can have the later snapshot, and advance has counted its tables as checked.
		if q.listing != nil && (q.asked > l.listed.asked || now.ended > l.listed.ended) {
			w.relistLocked(q)
		} else if l.listed.ended == now.ended {
			l.listed.asked = max(l.listed.asked, q.asked)
		}
	}
	w.lastAsked = max(w.lastAsked, q.asked)
	w.own.applied(w.Counters, w.Server.LastCatalog(), func() []catalog.Name { return slices.Collect(maps.Keys(w.rows.tables)) })
	return true
}

func (l *rowLog) needsListing(q *rowRound) bool {
	for id, stamp := range q.answer.Stamps {
		if source := l.sources[id]; source == nil || source.Stamp != stamp {
			return true
		}
	}
	return l.listed.asked <= l.relist.Load() && l.listed.ended != q.answer.Cursor.Ended()
}

// restartLocked forgets all that was known. The wants stay, since readers rely on them.
func (w *triggerWatch) restartLocked(q *rowRound) {
	l := &rowLog{server: q.Server, cursor: q.answer.Cursor, wanted: map[catalog.Name]*want{}}
	if w.rows != nil {
		l.wanted, l.news, l.marked = w.rows.wanted, w.rows.news, w.rows.marked
	}
	l.list(q)
	w.rows, w.log, w.before = l, dialect.TriggerLog{}, dialect.Snapshot{}
	w.resetLocked(len(l.tables))
}

// relistLocked takes in a new listing, and drops the tables that DDL has changed.
func (w *triggerWatch) relistLocked(q *rowRound) {
	l := w.rows
	var altered []footprint.Footprint
	same := len(q.listing) == len(l.tables)
	for name, table := range q.listing {
		old := l.tables[name]
		if same = same && old != nil; same && !slices.EqualFunc(old.Sources, table.Sources, func(a, b *dialect.LogSource) bool {
			return a.ID == b.ID && a.Stamp == b.Stamp
		}) {
			altered = append(altered, whole(name))
		}
	}
	if l.list(q); !same {
		w.resetLocked(len(l.tables))
	} else if altered != nil {
		w.Server.Suspect()
		w.DropParts(altered)
	}
}

func (l *rowLog) list(q *rowRound) {
	old := l.sources
	l.standing = nil
	l.listed, l.pause = check{q.asked, q.answer.Cursor.Ended()}, max(time.Second, min(50*q.listingTook, time.Minute))
	l.tables, l.sources = make(map[catalog.Name]*loggedTable, len(q.listing)), make(map[string]*logSource, len(q.listing))
	for name, table := range q.listing {
		l.tables[name] = &loggedTable{table, l.listed, q.asked}
		for _, s := range table.Sources {
			source := l.sources[s.ID]
			if source == nil {
				source = cmp.Or(old[s.ID], &logSource{})
				source.LogSource, source.targets, l.sources[s.ID] = s, nil, source
			}
			source.targets = append(source.targets, name)
		}
	}
}

// token is equal in two processes only if they have seen the same writes to a table: all
// up to the newest, but for those of transactions that are still open. It is "" if unknown.
func (l *rowLog) token(table catalog.Name) string {
	parts := []string{l.cursor.Log}
	for _, s := range l.tables[table].Sources {
		source := l.sources[s.ID]
		if !source.dated {
			return ""
		}
		below, _ := slices.BinarySearch(l.cursor.Open, source.newest+1)
		parts = append(parts, fmt.Sprint(s.ID, " ", s.Stamp, " ", source.newest, l.cursor.Open[:below]))
	}
	return dialect.Digest(parts)
}
