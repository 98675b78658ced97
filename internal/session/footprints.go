package session

import (
	"github.com/freshsql/freshsql/internal/footprint"
	"github.com/freshsql/freshsql/internal/plan"
)

// Footprints returns those of a read that has this plan, or nil for its whole tables.
func (s *Session) Footprints(c plan.Call, p *plan.Plan, loose bool) []footprint.Footprint {
	if !s.PlanIsCurrent(p) {
		return nil
	}
	return s.ReadTemplate(c.Text, loose).Reads(c.Args)
}

// ReadTemplate returns the template of a read, or nil.
func (s *Session) ReadTemplate(text string, loose bool) *footprint.Template {
	b := s.Basis(loose)
	return s.source.Planner.Template(&b, text)
}

// Narrow is called before After, if a write has succeeded and told the keys of its rows.
func (s *Session) Narrow(p *plan.Plan, returned footprint.Returned) {
	// While its rows were open, a later write may have become the latest.
	if s.openResults == 0 && !s.wroteBesideRows {
		s.tx.writes.Narrow(func(written []footprint.Footprint) []footprint.Footprint {
			return p.Template.Narrowed(written, returned)
		})
	}
}
