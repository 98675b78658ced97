package invalidate

import (
	"testing"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/clock"
)

func TestBlameOfAWholeWrite(t *testing.T) {
	const writer = 77
	c := NewCounters(1 << 20)
	g, tick, w := groupOf(c, busy), c.Tick(), c.NewWrites()
	check := func(when string) {
		t.Helper()
		if d := g.Blame(tick, false); d.Cause != Write || d.Writer != writer || d.Extent != WholeTable || *d.Table != busy {
			t.Errorf("%s: %+v", when, d)
		}
	}
	w.Add(&Change{Tables: c.Tables([]catalog.Name{busy})}, nil, writer, 0)
	w.Hold()
	check("in flight")
	w.Release(clock.Allowance{})
	check("afterwards")
	c.move(&Cause{Name: "triggers"}, c.Tables([]catalog.Name{busy})...)
	c.ReportAll(Purge)
	check("after its echo and a purge")
	if d := g.Blame(tick, true); d.Cause != Purge || d.Extent != Everything {
		t.Errorf("under MaxAge: %+v", d)
	}
}

func TestBlameOfChangesThatLeftTheList(t *testing.T) {
	c := NewCounters(1 << 16)
	g, tick := groupOf(c, busy), c.Tick()
	for id := range int64(1000) {
		c.ReportParts(Write, row(busy, id))
	}
	if d := g.Blame(tick, false); d.Extent != Forgotten {
		t.Errorf("%+v", d)
	}
}
