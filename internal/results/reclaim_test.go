package results

import (
	"testing"

	"github.com/freshsql/freshsql/invalidate"
	"github.com/freshsql/freshsql/tiered"
)

func TestStoreReclaimsOnlyWhatCannotBeSpared(t *testing.T) {
	c, r, e := sparedEntry(&reader{})
	c.store.Set(e.key, []byte("rows"), e.Meta)
	// The store sweeps before it takes more memory. Replacing one entry evicts no other.
	outlivesSweep := func() bool {
		for range 1000 {
			c.store.Set(tiered.Key{1}, make([]byte, 1<<10), c.newFill(r).Meta)
		}
		_, kept := c.store.Peek(e.key)
		return kept
	}
	if !outlivesSweep() {
		t.Fatal("an entry was reclaimed after a write to another column")
	}
	// It is in use while so much is written that the first changes leave the list.
	for range 20_000 {
		c.counters.ReportParts(invalidate.Write, column("other"))
		c.Judge(r, e)
		c.advance(e)
	}
	if r.Plan.Group.MayBeSpared(e.Tick) {
		t.Fatal("the list was not trimmed")
	}
	if !outlivesSweep() {
		t.Fatal("an entry was reclaimed although it had been checked")
	}
	if c.counters.ReportAll(invalidate.Write); outlivesSweep() {
		t.Error("a dead entry was kept")
	}
}
