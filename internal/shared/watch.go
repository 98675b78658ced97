package shared

import (
	"context"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/invalidate"
)

// A boardWatch brings other processes' writes and purges to one server's results.
type boardWatch struct {
	*invalidate.Base
	board *board
}

// Watch returns the watch that the cache must have beside its configured ones.
func (t *Tier) Watch() invalidate.Kind {
	return invalidate.Kind{Cause: redisCause, Reports: invalidate.Relayed, New: func(c *invalidate.Conn, base *invalidate.Base) invalidate.Watch {
		if b := t.boardOf(c); b != nil {
			return &boardWatch{base, b}
		}
		return nil
	}}
}

// Covers none, since it hears only what other caches report.
func (*boardWatch) Covers(*catalog.Catalog, catalog.Read) invalidate.Coverage {
	return invalidate.NotCovered
}

// Sync fails only under self, where the board has news that no other watch would bring.
func (w *boardWatch) Sync(ctx context.Context, c *invalidate.Conn, need invalidate.Need) bool {
	if need.Stage == invalidate.BeforeFill {
		need.NotBefore = 0
	}
	return w.board.heard(ctx, c, need.NotBefore, need.Start) || !w.Server.Monitor().Self
}

// Position is empty: the board's version is a field of its own in the evidence.
func (*boardWatch) Position(*invalidate.Conn, invalidate.Subject) (invalidate.Position, bool) {
	return invalidate.Position{}, true
}
