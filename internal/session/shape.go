package session

import (
	"github.com/freshsql/freshsql/internal/plan"
	"github.com/freshsql/freshsql/internal/stats"
	"github.com/freshsql/freshsql/invalidate"
)

// Redact returns a text without its values.
func (s *Session) Redact(text string) string {
	return stats.Redact(text, s.Basis(false).Options.Syntax)
}

// Shape returns the number of a plan's redacted text, which it works out once.
func (s *Session) Shape(p *plan.Plan, text string) uint64 {
	if p.History.Shape.Load() == 0 {
		p.History.Shape.Store(stats.ShapeOf(s.Redact(text)))
	}
	return p.History.Shape.Load()
}

// writer returns what the misses that a write causes will know it by.
func (s *Session) writer(sending Sending) invalidate.Writer {
	if sending.Plan.Made == 0 { // many texts share such a plan
		return 0
	}
	w := invalidate.Writer(s.Shape(sending.Plan, sending.Text))
	s.source.Stats.Wrote(w, func() string { return s.Redact(sending.Text) })
	return w
}
