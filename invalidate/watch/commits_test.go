package watch

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/freshsql/freshsql/internal/clock"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/invalidate"
)

// A model hands out transaction ids as PostgreSQL does, and feeds a ledger.
type model struct {
	commitLedger
	now clock.Time
	// ids has the transaction of each id, and next is one past the latest that finished.
	ids  []*transaction
	next uint64
	// outside counts the commits of others, and dropped those that a drop has answered for.
	outside, dropped int
}

type transaction struct {
	ids    []uint64
	began  clock.Time
	status dialect.Status
	own    bool
	entry  entry
}

// A question is an answer on its way, with the outside commits from before it.
type question struct {
	answer
	outside int
}

func newModel() *model {
	m := &model{}
	m.read()
	return m
}

func (m *model) tick() clock.Time {
	m.now++
	return m.now
}

func (m *model) write(own bool, ids int) *transaction {
	tx := &transaction{own: own, began: m.tick(), status: dialect.InProgress}
	for range ids {
		tx.ids, m.ids = append(tx.ids, uint64(len(m.ids))), append(m.ids, tx)
	}
	return tx
}

func (m *model) land(tx *transaction, status dialect.Status) *transaction {
	if tx.own {
		tx.entry = m.begin(len(tx.ids) > 1)
	} else if status == dialect.Committed {
		m.outside++
	}
	tx.status, m.next = status, max(m.next, tx.ids[len(tx.ids)-1]+1)
	return tx
}

func (m *model) reply(tx *transaction) {
	o := invalidate.Outcome{Ended: true, Exact: true, FirstSavepoint: tx.began}
	if tx.status == dialect.Committed {
		o.IDs = uint64(len(tx.ids))
	}
	if tx.own {
		m.end(tx.entry, o, m.tick())
	}
}

func (m *model) commit(own bool, ids int) { m.reply(m.land(m.write(own, ids), dialect.Committed)) }

func (m *model) ask() *question {
	var running []string
	for id, tx := range m.ids[:m.next] {
		if tx.status == dialect.InProgress && tx.ids[0] == uint64(id) {
			running = append(running, strconv.Itoa(id))
		}
	}
	s := dialect.Snapshot{Next: m.next, Running: strings.Join(running, ","), Progress: m.next - uint64(len(running))}
	return &question{answer{Snapshot: s, asked: m.tick(), before: m.own}, m.outside}
}

func (m *model) decide(q *question, statusesKnown bool) verdict {
	v := m.judge(&q.answer, m.tick())
	if v == needsStatuses {
		q.statuses = map[uint64]dialect.Status{}
		for _, id := range m.unsettled(q.Snapshot) {
			if statusesKnown {
				q.statuses[id] = m.ids[id].status
			}
		}
		v = m.judge(&q.answer, m.tick())
	}
	if v == othersWrote || v == unexplained {
		m.dropped = m.outside
	}
	return v
}

func (m *model) read() verdict { return m.decide(m.ask(), true) }

func TestLedgerVerdicts(t *testing.T) {
	passedSavepoint := func(m *model, statusesKnown bool) {
		tx := m.write(true, 2)
		m.commit(true, 1)
		m.decide(m.ask(), statusesKnown)
		m.reply(m.land(tx, dialect.Committed))
	}
	for name, c := range map[string]struct {
		history            func(*model)
		alone, withOutside verdict
	}{
		"nothing":          {func(*model) {}, explained, othersWrote},
		"own commits":      {func(m *model) { m.commit(true, 1); m.commit(true, 3) }, explained, othersWrote},
		"another's abort":  {func(m *model) { m.land(m.write(false, 2), dialect.Aborted) }, explained, othersWrote},
		"reply on its way": {func(m *model) { m.land(m.write(true, 1), dialect.Committed) }, overlapped, unexplained},
		"uncounted commit": {func(m *model) {
			m.end(m.land(m.write(true, 1), dialect.Committed).entry, invalidate.Outcome{}, m.tick())
		}, unexplained, unexplained},
		"commit in the base": {func(m *model) {
			tx := m.land(m.write(true, 1), dialect.Committed)
			q := m.ask()
			q.final = true
			m.decide(q, true)
			m.reply(tx)
		}, explained, unexplained},
		"savepoint passed":        {func(m *model) { passedSavepoint(m, true) }, explained, othersWrote},
		"savepoint passed unseen": {func(m *model) { passedSavepoint(m, false) }, explained, unexplained},
	} {
		for outside, want := range []verdict{c.alone, c.withOutside} {
			m := newModel()
			if c.history(m); outside > 0 {
				m.commit(false, 1)
			}
			if got := m.read(); got != want {
				t.Errorf("%s, then %d outside commits: got verdict %d, want %d", name, outside, got, want)
			}
		}
	}
}

func TestLedgerUnderRandomSchedules(t *testing.T) {
	seen := map[verdict]int{}
	for seed := range uint64(3000) {
		m, random := newModel(), rand.New(rand.NewPCG(seed, 0))
		var (
			txs       [3]*transaction
			questions [2]*question
		)
		for range 80 {
			if i := random.IntN(len(txs) + len(questions)); i < len(txs) {
				txs[i] = m.step(txs[i], random, seed%2 == 0)
			} else if q := &questions[i-len(txs)]; *q == nil {
				*q = m.ask()
			} else {
				(*q).final = random.IntN(4) == 0
				v := m.decide(*q, random.IntN(8) > 0)
				if seen[v]++; v != overlapped && m.dropped < (*q).outside {
					t.Fatalf("seed %d: verdict %d hides an outside commit", seed, v)
				} else if v == othersWrote && m.outside == 0 {
					t.Fatalf("seed %d: others are blamed, and have not written", seed)
				}
				*q = nil
			}
		}
	}
	for _, v := range []verdict{explained, superseded, overlapped, othersWrote, unexplained} {
		if seen[v] == 0 {
			t.Errorf("verdict %d was never given", v)
		}
	}
}

// step takes a writer one step on, and returns its transaction if that is not over.
func (m *model) step(tx *transaction, random *rand.Rand, othersWrite bool) *transaction {
	switch {
	case tx == nil:
		return m.write(!othersWrite || random.IntN(3) > 0, 1+random.IntN(3))
	case tx.status != dialect.InProgress:
		m.reply(tx)
		return nil
	case random.IntN(4) == 0:
		return m.land(tx, dialect.Aborted)
	}
	return m.land(tx, dialect.Committed)
}
