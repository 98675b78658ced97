package session

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/freshsql/freshsql/internal/plan"
	"github.com/freshsql/freshsql/internal/reason"
	"github.com/freshsql/freshsql/parser"
)

// ExplainWindow takes a read that PlanAndKey has dealt with. It returns for how long the
// clock will leave its result as it is, or 0, and says in words whether its bounds can slide.
func (s *Session) ExplainWindow(ctx context.Context, r *Read, w *Window, why reason.Reason) (holds time.Duration, words string) {
	if w.Found != nil && w.Found.Until != 0 {
		planned := *r
		planned.Call = w.Found.Widened
		holds = s.timeLeft(ctx, &planned, w)
	}
	b := s.Basis(r.Scope != "")
	core, _ := parser.Trim(r.Text, b.Options.Syntax)
	if r.MaxAge > 0 || why != reason.None && why != reason.ReadsClock || why == reason.None && w.cut == nil && !plan.MayMove(r.Call) {
		return holds, ""
	}
	shape, literals := s.source.Planner.Shape(&b, core, true)
	if shape == nil || !s.checkIndexes(ctx, shape) {
		return holds, ""
	}
	if columns := shape.Unindexed(literals, r.Args); columns != nil {
		return holds, "cannot slide, since no index begins with " + strings.Join(columns, " or ")
	}
	const otherwise = "cannot slide, since a time is used otherwise than as a bound on a table's column"
	cut := shape.Cut(literals, r.Args)
	if cut == nil {
		return holds, otherwise
	}
	p, columns := s.Statement(cut.Text, r.Scope != "").Plan, strings.Join(cut.Columns(), " and ")
	_, others := parser.Instants(cut.Text, b.Options.Syntax)
	switch {
	case p.Refusal != reason.None, slices.ContainsFunc(others, cut.Has):
		return holds, otherwise
	case p.Pace.Stalled():
		return holds, "cannot slide, since the rows of " + columns + " are too dense: no two calls fell between the same ones"
	}
	return holds, "slides between the values of " + columns
}

// timeLeft finds the last second at which the answer is the same, up to two years or so.
func (s *Session) timeLeft(ctx context.Context, r *Read, w *Window) time.Duration {
	held := 0
	for span := 1 << 25; span > 0; {
		var horizons []int
		for more := 1; more <= span; more *= 2 {
			horizons = append(horizons, held+more)
		}
		a, _ := s.answer(ctx, r, w, horizons)
		if a == nil || a.Seconds == 0 {
			break
		}
		held, span = a.Seconds, (a.Seconds-held)/2
	}
	return time.Duration(max(held, 1)) * time.Second
}
