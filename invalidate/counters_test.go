package invalidate

import (
	"strconv"
	"testing"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/clock"
)

func countersOf(c *Counters, table string) []*Counter { return c.Tables([]catalog.Name{{Name: table}}) }

func heldWrite(c *Counters, change Change) *Writes {
	w := c.NewWrites()
	w.Add(&change, nil, 0, c.Schemas())
	w.Hold()
	return w
}

func TestOverlappingWritesHoldUntilTheLast(t *testing.T) {
	c := NewCounters(1 << 20)
	a, b := c.Group(countersOf(c, "a")), c.Group(countersOf(c, "b"))
	first, second := heldWrite(c, Change{Tables: countersOf(c, "a")}), heldWrite(c, Change{Tables: countersOf(c, "a")})
	first.Release(clock.Allowance{})
	during := c.Tick()
	if a.Unchanged(during) {
		t.Error("unchanged while a write is in flight")
	}
	second.Release(clock.Allowance{})
	if a.Unchanged(during) || !a.Unchanged(c.Tick()) || !b.Unchanged(0) || !a.Unpurged(0) {
		t.Error("a write should drop just the older results of its table, and is no purge")
	}
}

func TestCancelledHoldKeepsOthersMoves(t *testing.T) {
	c := NewCounters(1 << 20)
	tables := countersOf(c, "a")
	if heldWrite(c, Change{Tables: tables}).Cancel(); !c.Group(tables).Unchanged(0) {
		t.Error("a write that was never sent moved its table")
	}
	w := heldWrite(c, Change{Tables: tables})
	c.move(Purge, tables...)
	if w.Cancel(); c.Group(tables).Unchanged(0) || c.Group(tables).Unpurged(0) {
		t.Error("a purge during the hold was lost")
	}
}

func TestWriteUnderAnOlderCatalogHoldsEverything(t *testing.T) {
	for _, heldFirst := range []bool{true, false} {
		c := NewCounters(1 << 20)
		other, w := c.Group(countersOf(c, "b")), c.NewWrites()
		if w.Add(&Change{Tables: countersOf(c, "a")}, nil, 0, c.Schemas()); heldFirst {
			w.Hold()
		}
		if c.install(func(uint64) {}); !heldFirst {
			w.Hold()
		}
		during := c.Tick()
		held := !other.Unchanged(during)
		if w.Release(clock.Allowance{}); !held || other.Unchanged(during) || !other.Unchanged(c.Tick()) {
			t.Errorf("held before the catalog changed: %t", heldFirst)
		}
	}
}

func TestCountersPastTheirBudgetMissNoWrite(t *testing.T) {
	c := NewCounters(4096)
	for i := range 500 {
		name := strconv.Itoa(i)
		g, tick := c.Group(countersOf(c, name)), c.Tick()
		if heldWrite(c, Change{Tables: countersOf(c, name)}).Release(clock.Allowance{}); g.Unchanged(tick) {
			t.Fatalf("table %s missed its write", name)
		}
	}
	if tables, groups := len(c.tables.own), len(c.groupIDs); tables > 16 || groups > 16 {
		t.Errorf("%d tables and %d groups are remembered", tables, groups)
	}
}

func TestStatementPurgesSurviveTheirLimit(t *testing.T) {
	c := NewCounters(1 << 20)
	if c.PurgeStatement(0); !c.StatementPurged(0, 0) || c.StatementPurged(1, 0) || c.StatementPurged(0, c.Tick()) {
		t.Error("a purge should drop just the older results of its statement")
	}
	for hash := range uint32(1000) {
		c.PurgeStatement(hash + 1)
	}
	if !c.StatementPurged(0, 0) && c.Group(nil).Unpurged(0) {
		t.Error("the first purge was forgotten")
	}
}
