package main

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/freshsql/freshsql"
	"github.com/freshsql/freshsql/internal/forecast"
	"github.com/freshsql/freshsql/internal/reason"
	"github.com/freshsql/freshsql/internal/session"
	"github.com/freshsql/freshsql/internal/workload"
	"github.com/freshsql/freshsql/parser"
)

// explainAll fails for a lost connection or an interrupt, never for a statement.
func (p *pools) explainAll(cmd *cobra.Command, w workload.Workload) (trials []*trial, _ error) {
	progress := startProgress(cmd.ErrOrStderr(), "explaining", len(w.Statements))
	defer progress.stop()
	err := session.Keep(cmd.Context(), p.cached, func(ctx context.Context, s *session.Session) error {
		planner, err := forecast.NewPlanner(ctx, s)
		if err != nil {
			return err
		}
		ctx = freshsql.Request(ctx) // to share the checks of the schema
		for _, statement := range w.Statements {
			progress.at.Add(1)
			t := &trial{Line: statement.Line, Statement: statement.Text, Calls: statement.Calls, source: statement.Source}
			if err := p.explain(ctx, planner, t, w.Export); err != nil {
				return err
			}
			trials = append(trials, t)
		}
		return nil
	})
	return trials, err
}

func (p *pools) explain(ctx context.Context, planner *forecast.Planner, t *trial, export bool) (err error) {
	if t.Explanation, err = p.cache.Explain(ctx, t.source); err != nil {
		return err
	}
	facts := parser.Parse(t.source, p.syntax)
	t.query, t.unbound = facts.Query && len(t.Invalidates) == 0, facts.Placeholders > 0
	switch {
	case t.Cacheable && export && t.unbound && t.Tables == nil && !strings.Contains(t.Statement, "("):
		// pg_stat_statements shows select 1 as select $1.
		t.Explanation = freshsql.Explanation{Reason: reason.HealthCheck.String(), ReadOnly: t.ReadOnly}
		t.Why, t.Remedy = reason.Describe(t.Reason)
	case t.Cacheable:
		t.read = planner.Read(t.source)
	case facts.Opaque && facts.Verb == "":
		// An export's total, say, or <insufficient privilege>. It would pass for a write to everything.
		t.Why, t.Remedy = "it is not a statement that the cache knows, and would drop every result", ""
	default:
		t.write = planner.Write(t.source)
	}
	switch {
	case t.unbound && (t.Reason == reason.ReadsClock.String() || t.Reason == reason.Unstable.String() && slices.ContainsFunc(facts.State, isUnnamedSetting)):
		t.Remedy = "try it with values in place of its placeholders, which decide whether a read of the clock or of a setting is cached"
	case !t.Cacheable && !t.ReadOnly && strings.Contains(t.Statement, "\u00a0"):
		t.Why += "; it holds a no-break space (U+00A0), which SQL takes for a letter"
	}
	switch {
	case t.ReadOnly && t.unbound:
		t.Note = "not run: its placeholders have no values"
	case t.ReadOnly:
		t.Note = "not run: it is not among the --top statements"
	}
	return nil
}

func isUnnamedSetting(use parser.StateUse) bool {
	return use.Op == parser.ReadsSetting && use.Name == ""
}
