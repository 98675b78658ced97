package results

import (
	"testing"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/footprint"
	"github.com/freshsql/freshsql/internal/plan"
	"github.com/freshsql/freshsql/internal/reason"
	"github.com/freshsql/freshsql/invalidate"
)

var table = catalog.Name{Name: "t"}

func column(name string) []footprint.Footprint {
	return []footprint.Footprint{{Table: table, Part: footprint.Part{Columns: []footprint.Column{footprint.ColumnOf(name)}}}}
}

// A reader reads the column v, and calls meanwhile when it is asked for its footprints.
type reader struct {
	asked     int
	meanwhile func()
}

func (r *reader) Footprints(plan.Call, *plan.Plan, bool) []footprint.Footprint {
	if r.asked++; r.meanwhile != nil {
		r.meanwhile()
	}
	return column("v")
}

// sparedEntry returns an entry that another column's write has come after.
func sparedEntry(session *reader) (*Cache, *Request, *Entry) {
	counters := invalidate.NewCounters(1 << 20)
	c := New(Options{Counters: counters, Size: 1 << 20, StoreShare: 50, FrontShare: 8, MaxResult: 1 << 10})
	r := &Request{Session: session, Plan: &plan.Plan{Hash: 7, Group: counters.Group(counters.Tables([]catalog.Name{table}))}}
	e := &Entry{Meta: c.newFill(r).Meta}
	counters.ReportParts(invalidate.Write, column("other"))
	return c, r, e
}

func TestSparedEntryIsCheckedOnce(t *testing.T) {
	session := &reader{}
	c, r, e := sparedEntry(session)
	if first, second := c.Judge(r, e), c.Judge(r, e); first != reason.None || second != reason.None || session.asked != 1 {
		t.Errorf("its footprints were asked for %d times", session.asked)
	}
	if c.counters.ReportParts(invalidate.Write, column("v")); c.Judge(r, e) != reason.Invalidated {
		t.Error("it outlived a write to its own column")
	}
}

func TestPurgeDuringTheCheckOfFootprints(t *testing.T) {
	session := &reader{}
	c, r, e := sparedEntry(session)
	session.meanwhile = func() { c.counters.PurgeStatement(r.Plan.Hash) }
	c.Judge(r, e) // the purge overlaps this read, which may go either way
	if session.meanwhile = nil; c.Judge(r, e) != reason.Invalidated {
		t.Error("the entry was advanced past the purge")
	}
}
