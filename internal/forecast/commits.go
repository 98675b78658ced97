package forecast

import (
	"context"

	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/plan"
	"github.com/freshsql/freshsql/internal/session"
	"github.com/freshsql/freshsql/invalidate/watch"
	"github.com/freshsql/freshsql/parser"
)

// countsCommits reports whether the database watch can tell any own commit from another's.
func countsCommits(ctx context.Context, s *session.Session) (bool, error) {
	logger, logs := s.Conn.Server.Monitor().Dialect.(dialect.CommitLogger)
	if !logs || !watches(s, watch.Database) {
		return true, nil
	}
	log, err := logger.CommitLog(ctx, s.Conn.DB)
	return err == nil && log.Step() > 0 && !s.Conn.Identity.Uncounted, err
}

// uncounted says why the database watch takes a write's commit for an outside one, or is "".
func (pl *Planner) uncounted(p *plan.Plan, text string, s parser.Syntax) string {
	const cannot = "the database watch cannot count "
	switch {
	case !pl.countsCommits:
		return cannot + "own commits without GTIDs and autocommit, or under clientFoundRows"
	case s.Dialect == parser.MySQL && (!p.Plain || p.IDs.Overstates):
		return cannot + "any write but a plain INSERT, UPDATE or DELETE"
	case s.Dialect != parser.Postgres:
	case p.IDs.Catches:
		return cannot + "the writes of an EXCEPTION block"
	case !p.IDs.Reported && !p.IDs.Enclosable && parser.Parse(text, s).Verb != "lock": // that needs a transaction
		return cannot + "its commit outside a transaction"
	}
	return ""
}
