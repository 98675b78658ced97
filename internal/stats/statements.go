package stats

import (
	"cmp"
	"slices"
	"time"

	"github.com/freshsql/freshsql/internal/reason"
)

// A Statement is the record of one shape.
type Statement struct {
	Sum                    uint32
	Text                   string
	Hits, Misses, Bypasses int64
	Reason                 reason.Reason
	TimeSaved, TimeSpent   time.Duration
	NeverReused            bool
	Remedy                 string
	Drops                  []Drop
}

type reasonCount struct {
	why reason.Reason
	n   int64
}

func (sh *shape) countLocked(why reason.Reason) {
	i := slices.IndexFunc(sh.reasons, func(c reasonCount) bool { return c.why == why })
	if i < 0 {
		i, sh.reasons = len(sh.reasons), append(sh.reasons, reasonCount{why: why})
	}
	sh.reasons[i].n++
}

// Statements lists those that took or saved the most time, in that order.
func (r *Recorder) Statements() []Statement {
	var list []Statement
	for sh := range r.shapes.all {
		list = append(list, r.statement(sh))
	}
	slices.SortFunc(list, func(a, b Statement) int {
		return cmp.Or(cmp.Compare(b.TimeSaved+b.TimeSpent, a.TimeSaved+a.TimeSpent), cmp.Compare(a.Text, b.Text))
	})
	return list
}

func (r *Recorder) statement(sh *shape) Statement {
	s := Statement{Sum: sh.sum, Text: sh.text, TimeSpent: time.Duration(sh.spent.Load())}
	for i := range sh.stripes {
		s.Hits += sh.stripes[i].hits.Load()
		s.TimeSaved += time.Duration(sh.stripes[i].saved.Load())
	}
	var byReason [reason.Count]int64
	sh.mu.Lock()
	for _, c := range sh.reasons {
		byReason[c.why] = c.n
	}
	drops := slices.Clone(sh.drops)
	sh.mu.Unlock()
	verified, misses, bypasses := Totals{ByReason: byReason}.Counts()
	s.Hits, s.Misses, s.Bypasses = s.Hits+verified, misses, bypasses
	s.Reason, s.Drops = commonest(byReason), r.describe(drops)
	s.NeverReused = s.Misses >= 10 && 100*s.Hits < s.Misses
	s.Remedy = s.remedy(byReason)
	return s
}

// commonest returns None only if no query went to the database.
func commonest(byReason [reason.Count]int64) reason.Reason {
	byReason[reason.None] = 0
	return reason.Reason(slices.Index(byReason[:], slices.Max(byReason[:])))
}
