package invalidate

import (
	"math/rand/v2"
	"testing"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/clock"
	"github.com/freshsql/freshsql/internal/footprint"
)

var busy, quiet = catalog.Name{Name: "busy"}, catalog.Name{Name: "quiet"}

func row(table catalog.Name, id int64) []footprint.Footprint {
	key := footprint.Condition{Column: footprint.ColumnOf("id"), Spans: []footprint.Span{{Low: id, High: id}}}
	return []footprint.Footprint{{Table: table, Part: footprint.Part{AllColumns: true, Rows: []footprint.Condition{key}}}}
}

func groupOf(c *Counters, table catalog.Name) *Group { return c.Group(c.Tables([]catalog.Name{table})) }

func outlives(g *Group, tick Tick, reads []footprint.Footprint) bool {
	return g.Spared(tick, reads, new(Drop))
}

// holdRows begins a write of the rows, or of the whole table if there are none.
func holdRows(c *Counters, table catalog.Name, ids ...int64) *Writes {
	w, change := c.NewWrites(), &Change{Tables: c.Tables([]catalog.Name{table})}
	if ids == nil {
		w.Add(change, nil, 0, 0)
	}
	for _, id := range ids {
		w.Add(change, row(table, id), 0, 0)
	}
	w.Hold()
	return w
}

func TestWriteSparesOtherRowsInFlightAndAfter(t *testing.T) {
	c := NewCounters(1 << 20)
	g, tick := groupOf(c, busy), c.Tick()
	check := func(when string) {
		t.Helper()
		if g.Unchanged(tick) || outlives(g, tick, row(busy, 1)) || outlives(g, tick, nil) || !outlives(g, tick, row(busy, 2)) {
			t.Errorf("%s, only the other row should be spared", when)
		}
	}
	w := holdRows(c, busy, 1)
	check("in flight")
	w.Release(clock.Allowance{})
	check("after the write")
	if !outlives(g, c.Tick(), row(busy, 1)) {
		t.Error("a later result of the written row is not valid")
	}
	whole := holdRows(c, busy)
	if g.MayBeSpared(c.Tick()) || outlives(g, c.Tick(), row(busy, 2)) {
		t.Error("a row was spared while its whole table was in flight")
	}
	whole.Cancel()
	check("after a write that was never sent")
}

func TestLongTransactionKeepsItsRows(t *testing.T) {
	c := NewCounters(1 << 20)
	g, tick := groupOf(c, busy), c.Tick()
	var even []int64
	for id := range int64(200) {
		even = append(even, 2*id)
	}
	holdRows(c, busy, even...).Release(clock.Allowance{})
	for id := range int64(400) {
		if outlives(g, tick, row(busy, id)) != (id%2 == 1) {
			t.Fatalf("row %d", id)
		}
	}
}

// No result outlives a write to its row, however much of the list has been forgotten.
func TestListOfChangesStaysWithinItsBudget(t *testing.T) {
	const budget, rows = 64 << 10, 500
	c := NewCounters(budget)
	g, random := groupOf(c, busy), rand.New(rand.NewPCG(1, 2))
	holdRows(c, quiet, 1).Release(clock.Allowance{})
	var written [rows]Tick
	spared := 0
	for range 5000 {
		id := random.Int64N(rows)
		holdRows(c, busy, id).Release(clock.Allowance{})
		written[id] = c.Tick()
		id, tick := random.Int64N(rows), c.Tick()-random.Uint64N(min(c.Tick(), 1000))
		if outlives(g, tick, row(busy, id)) {
			if spared++; written[id] > tick {
				t.Fatalf("row %d was written at %d, and spared since %d", id, written[id], tick)
			}
		}
	}
	if held := g.counters[1].changes.bytes; spared == 0 || held > budget/2 || c.listRoom < 0 {
		t.Errorf("%d reads were spared, and %d bytes are held", spared, held)
	}
	if g.MayBeSpared(1) || !outlives(groupOf(c, quiet), 0, row(quiet, 2)) {
		t.Error("the busy table should have given way, and not the quiet one")
	}
}
