package freshsql

import (
	"context"
	"database/sql/driver"
	"slices"
	"time"

	"github.com/freshsql/freshsql/invalidate"
)

// fillPooled runs a miss behind a pooler. There each statement may get another
// server connection, with settings that another client left behind, so a result is
// stored only if its own transaction showed the session's identity. All its rows are
// read at once, since a slow caller would keep the server connection from others.
//
// It returns nil if the query is still to be sent as the caller would.
func (s *session) fillPooled(ctx context.Context, st *stream, send func(context.Context) (driver.Rows, error)) (*entry, error) {
	f := st.fill
	defer func() {
		if f.discard = true; st.fill != nil {
			s.cache.flights.leave(f, true, nil)
		}
	}()
	// Reading ahead would be wasted on a result that proves too large.
	if t := &f.plan.timing; t.cost() == 0 || t.fruitless.Load() || s.Allowance.Left() < 3*time.Duration(s.cache.questionCost.Load()) {
		return nil, nil
	}
	own, done := invalidate.Outlive(ctx)
	defer done()
	var failure error
	_ = s.InReadTransaction(own, func() error { // without it the query is sent as usual
		id, err := s.monitor.Identify(own, s.Conn, slices.Concat(s.named.set, s.named.read)...)
		if s.changed = err != nil || !id.Equal(&s.Identity); !s.changed {
			f.keep = true
			failure = drain(send(st))
		}
		return nil
	})
	if skips(failure) {
		failure = nil
	}
	return f.kept, failure
}

func drain(rows driver.Rows, err error) error {
	if err != nil {
		return err
	}
	row := make([]driver.Value, len(rows.Columns()))
	for err == nil {
		err = rows.Next(row)
	}
	if closeErr := rows.Close(); isEnd(err) {
		return closeErr
	}
	return err
}
