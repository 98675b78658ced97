package freshsql

import (
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"time"

	"github.com/freshsql/freshsql/internal/codec"
	"github.com/freshsql/freshsql/internal/pgxscan"
	"github.com/freshsql/freshsql/invalidate"
	"github.com/freshsql/freshsql/parser"
)

var (
	_ driver.RowsColumnTypeDatabaseTypeName = (*replay)(nil)
	_ driver.RowsColumnTypeLength           = (*replay)(nil)
	_ driver.RowsColumnTypeNullable         = (*replay)(nil)
	_ driver.RowsColumnTypePrecisionScale   = (*replay)(nil)
	_ driver.RowsColumnTypeScanType         = (*replay)(nil)
)

// A replay is the rows of a hit. Each session has one to reuse.
type replay struct {
	codec.Rows
	open bool
	// These are set if the driver would scan its rows for itself.
	pgx   *pgxscan.Scanner
	query pgxscan.Query
}

func (r *replay) start(result *codec.Result) *replay {
	if r.open {
		r = &replay{}
	}
	r.open = true
	r.Reset(result)
	return r
}

func (r *replay) Close() error {
	r.open, r.query = false, pgxscan.Query{}
	return r.Rows.Close()
}

// A stream follows the rows of a query that went to the database, and records
// them for a fill or a check. It is a context because that is what sqlmw hands from
// the hook of a query to the hooks of its rows.
type stream struct {
	context.Context
	session *session
	call    call
	fill    *fill
	check   *verification
	why     reason
	// counted is the plan that the read was looked up by, and plan the one it is sent by.
	counted *plan

	plan          *plan
	sent          invalidate.Time
	took          time.Duration
	opened, ended bool
	// firstRow is set if the caller is QueryRow, and the driver computes rows on demand.
	firstRow bool
	outcome  outcome

	// rows are the driver's own. If they scan for themselves, row holds their current
	// values, which pass through cell.
	rows driver.Rows
	row  []driver.Value
	cell struct{ value driver.Value }
}

func (st *stream) open(send func(context.Context) (driver.Rows, error)) (_ context.Context, rows driver.Rows, err error) {
	s := st.session
	var schemas uint64
	if st.plan = st.counted; st.fill != nil { // only a plain read has one, and was planned just now
		s.noteSending(st.Context, st.call, st.plan)
	} else {
		st.plan, schemas = s.planToSend(st.Context, st.call)
	}
	err = errPanicked
	defer func() {
		if !st.opened {
			s.after(st.Context, st.plan, outcome{err: err})
			if st.outcome.err = err; !skips(err) {
				st.count()
			}
		}
	}()
	s.before(st.Context, st.plan, schemas)
	st.sent = invalidate.Now()
	if rows, err = send(st.Context); err != nil {
		return nil, nil, err
	}
	if st.fill != nil {
		s.recorder.Start(rows, s.cache.results.limit, s.cache.results.work.preparing)
		st.fill.withCaller.Store(true)
	}
	if st.check != nil {
		st.check.recorder.Start(rows, s.cache.results.limit, s.cache.results.work.preparing)
	}
	// sqlmw has no hook for NextResultSet, where later statements report errors.
	st.rows, st.opened, st.outcome.unseen = rows, true, st.plan.several
	s.streams++
	return st, rows, nil
}

func (st *stream) count() {
	if timing := &st.counted.timing; st.Err() == nil {
		timing.took.Store(int64(st.cost()))
		timing.fruitless.Store(st.outcome.err != nil || st.why >= tooLarge)
	} else if st.cost() > timing.cost() {
		timing.took.Store(int64(st.cost()))
	}
	st.session.countSent(st.counted, st.call.text, st.why, st.cost())
}

// cost returns how long the query has taken when it is first asked.
func (st *stream) cost() time.Duration {
	if st.took == 0 {
		st.took = invalidate.Now() - st.sent
	}
	return st.took
}

func (st *stream) abandonUnlessOpen() {
	if !st.opened {
		st.stopRecording(false)
	}
}

func (st *stream) dropFill(verdict bool) {
	if st.fill != nil {
		st.session.cache.flights.leave(st.fill, verdict, nil)
		if st.fill.lease != nil {
			st.fill.lease.end(verdict)
		}
		st.session.recorder.Reset()
		st.fill = nil
	}
}

func (st *stream) stopRecording(verdict bool) {
	st.dropFill(verdict)
	if st.check != nil {
		st.check.recorder.Reset()
		st.check = nil
	}
}

func (st *stream) next(rows driver.Rows, dest []driver.Value) error {
	// SQLite computes each row when it is asked for, so a transaction that began
	// meanwhile on this connection shows in it, and may yet be rolled back.
	if s := st.session; s.tx.state != idle && (st.fill != nil || st.check != nil) {
		if st.check == nil {
			st.why = inTransaction
		}
		st.stopRecording(false)
	}
	if st.fill != nil {
		st.fill.withCaller.Store(false)
	}
	err := rows.Next(dest)
	switch {
	case err == nil:
		st.outcome.rows = true
		if dest == nil {
			dest = st.row
		}
		st.record(dest)
	case isEnd(err):
		st.ended = true
		if sets, ok := st.rows.(driver.RowsNextResultSet); ok && st.fill != nil && sets.HasNextResultSet() {
			st.why = severalStatements
			st.dropFill(true)
		}
	default:
		st.outcome.err = err
		st.dropFill(false)
	}
	return err
}

func isEnd(err error) bool { return err == io.EOF } //nolint:errorlint // a wrapped EOF is a broken connection

func (st *stream) record(row []driver.Value) {
	if st.check != nil {
		st.check.recorder.Add(row)
	}
	if st.fill == nil {
		return
	}
	if st.session.recorder.Add(row) {
		st.fill.withCaller.Store(true)
		return
	}
	st.noteRecorderError()
	st.dropFill(true)
}

func (st *stream) noteRecorderError() {
	switch err := st.session.recorder.Err(); {
	case errors.Is(err, codec.ErrTooLarge):
		st.why = tooLarge
	case errors.Is(err, codec.ErrBusy):
		st.why = memoryBusy
	default:
		st.why = oddResult
	}
}

func (st *stream) close(rows driver.Rows) (err error) {
	if !st.opened {
		return rows.Close()
	}
	s := st.session
	closed := false
	defer func() {
		if !closed {
			st.outcome.err = errPanicked
		}
		st.opened = false
		st.dropFill(st.outcome.err == nil)
		s.streams--
		s.after(st.Context, st.plan, st.outcome)
		st.count()
		if st.check != nil && st.ended && st.outcome.err == nil {
			st.check.conclude(st.Context, s)
		}
		st.stopRecording(false)
	}()
	// QueryRow closes its rows without asking for the end.
	var peekErr error
	if (st.fill != nil || st.check != nil) && !st.ended && st.outcome.err == nil && st.Err() == nil && st.mayLookAhead() {
		if st.row == nil {
			st.row = make([]driver.Value, len(rows.Columns()))
		}
		_ = st.next(rows, st.row) // it leaves any error in the outcome
		peekErr = st.outcome.err
	}
	err, closed = rows.Close(), true
	if st.outcome.err == nil {
		st.outcome.err = err
	}
	st.store()
	switch {
	case peekErr != nil && s.dialect() == parser.SQLite:
		return nil // the bare driver would never have computed that row
	case err == nil:
		return peekErr // the bare driver would have met it while draining the rows
	}
	return err
}

// mayLookAhead reports whether asking for one more row costs next to nothing. The
// drivers of PostgreSQL and MySQL read all that is left when rows are closed. Others
// may compute each row on demand, which can take for ever and cannot be interrupted.
func (st *stream) mayLookAhead() bool {
	s, known := st.session, &st.counted.lookahead
	switch {
	case s.dialect() == parser.Postgres, s.dialect() == parser.MySQL:
		return true
	case !st.outcome.rows:
		return false
	case known.isCheap():
		return true
	}
	st.firstRow = withinQueryRow()
	// QueryRow can do without the end, so a text that is used once is spared the question.
	canWait := st.firstRow && st.fill != nil && st.fill.lease == nil
	return s.dialect() == parser.SQLite && known.learn(s.Conn, st.call, canWait)
}

// store comes after Close, since that is where some drivers report an error.
func (st *stream) store() {
	switch {
	case st.fill == nil || st.outcome.err != nil:
	case !st.ended && !st.firstRow:
		st.why = unfinished
	case st.session.recorder.Err() != nil:
		st.noteRecorderError()
	default:
		data, meta := st.session.recorder.Bytes(), st.fill.meta
		meta.Cost = int64(st.cost())
		if !st.ended {
			meta.Group |= firstRowGroup
		}
		if st.fill.put(data, &meta); st.fill.lease != nil && st.ended && !st.fill.discard {
			st.session.publish(st.Context, st.fill, data, &meta)
		}
	}
}
