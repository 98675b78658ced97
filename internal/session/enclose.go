package session

import (
	"cmp"
	"context"
	"strings"

	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/plan"
)

// Enclose begins a transaction for a statement that would commit by itself, if only that
// can show whether it takes an id. It comes after Before. If it returns true, Conclude
// must follow once the statement has succeeded. After rolls back one that did not.
func (s *Session) Enclose(ctx context.Context, p *plan.Plan) bool {
	const questions = 3
	t := &s.tx
	// A catalog is read in a transaction, so having one shows that a pooler allows them.
	if t.commit == nil || p.IDs.Reported || !p.IDs.Enclosable || p.Catalog == 0 || t.uncounted || !s.trusted || !s.CanAsk() ||
		s.Conn.Allowance.Left() < questions*s.questionCost() || !s.worthCounting(questions) {
		return false
	}
	s.countBriefly(ctx, func(ctx context.Context) {
		if t.enclosed = true; s.Conn.DB.Exec(ctx, "begin") != nil {
			s.abandonEnclosure(ctx)
		}
	})
	return t.enclosed
}

// Conclude commits the transaction that Enclose began. Its error is the statement's.
func (s *Session) Conclude(ctx context.Context) error {
	const cancelled = "57"
	s.Conn.Allowance = s.Conn.Allowance.Renewed()
	if err := cmp.Or(s.askIDs(ctx), ctx.Err()); err != nil {
		// Now, or a statement that is sent before the rows are closed would be rolled back too.
		s.abandonEnclosure(ctx)
		return err
	}
	err := s.Conn.DB.Exec(ctx, "commit")
	state := dialect.SQLState(err)
	s.tx.enclosed = err != nil && (state == "" || strings.HasPrefix(state, cancelled))
	return err
}

// IsLocalError reports whether the driver raised err by itself, as for a value that it
// cannot decode. Alone, the statement would commit all the same.
func (s *Session) IsLocalError(err error) bool {
	return (s.Conn.DB.PQ || s.Conn.DB.PGX) && dialect.SQLState(err) == "" && !dialect.Interrupted(err)
}

func (s *Session) abandonEnclosure(ctx context.Context) {
	t := &s.tx
	t.enclosed, t.ids.failed = false, true
	if s.Conn.DB.Restore(ctx, "rollback") != nil {
		t.state = unsure
	}
}
