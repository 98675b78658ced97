package freshsql

import (
	"bytes"
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/freshsql/freshsql/internal/clock"
	"github.com/freshsql/freshsql/internal/codec"
	"github.com/freshsql/freshsql/internal/footprint"
	"github.com/freshsql/freshsql/internal/plan"
	"github.com/freshsql/freshsql/internal/reason"
	"github.com/freshsql/freshsql/internal/results"
	"github.com/freshsql/freshsql/internal/session"
	"github.com/freshsql/freshsql/invalidate"
)

// A stream follows the rows of a query that went to the database, and records
// them for a fill or a check. It is a context because that is what sqlmw hands from
// the hook of a query to the hooks of its rows.
type stream struct {
	context.Context
	conn  *conn
	call  plan.Call
	fill  *results.Fill
	check *verification
	why   reason.Reason
	// drop is the change behind a miss that found its result invalidated.
	drop invalidate.Drop
	// counted is the plan that the read was looked up by, and plan the one it is sent by.
	counted, plan *plan.Plan

	sent          clock.Time
	took          time.Duration
	opened, ended bool
	// firstRow is set if the caller is QueryRow, and the driver computes rows on demand.
	firstRow bool
	// unproven is set if the rows may not be stored, though recording shows whether they could be.
	unproven bool
	outcome  session.Outcome
	// returned has the first rows of a write that awaits so many, for their keys.
	returned [][]driver.Value
	awaited  int

	// rows are the driver's own. If they scan for themselves, row holds their current
	// values, which pass through cell.
	rows driver.Rows
	row  []driver.Value
	cell struct{ value driver.Value } //nolint:unused // before Go 1.27
}

// run sends the query, and returns its rows.
func (st *stream) run(send sender) (driver.Rows, error) {
	defer func() {
		if !st.opened {
			st.stopRecording(false)
		}
	}()
	// The context may have ended during a question or a wait. Drivers that are handed
	// such a one report a bad connection, or make it one.
	if err := st.Err(); err != nil && st.why != reason.Cancelled && st.why != reason.NotARead && st.why != reason.Requested {
		st.conn.cache.countSent(st, 0)
		return nil, err
	}
	if st.fill != nil && st.conn.session.Conn.Identity.Pooled {
		if rows, err := st.fillBehindPooler(send); rows != nil || err != nil {
			return rows, err
		}
	}
	return send(st)
}

// fillBehindPooler stores a result only from a transaction that showed the session's
// identity. It reads all rows at once, since a slow caller would keep the server
// connection from others. It returns nil if the query is still to be sent as usual.
func (st *stream) fillBehindPooler(send sender) (rows driver.Rows, err error) {
	fill := st.fill
	// Reading ahead would be wasted on a result that proves too large.
	if history := &fill.Plan.History; history.Cost() > 0 && !history.Fruitless() && !history.Overflowed.Load() {
		st.conn.session.WithinIdentity(st.Context, func() {
			fill.Keep = true
			err = drain(send(st))
		})
	}
	if fill.Kept != nil && err == nil {
		return st.conn.replay.start(fill.Kept.Result), nil
	}
	if err == nil {
		fill.Drop(true)
		*st = stream{Context: st.Context, conn: st.conn, call: st.call, fill: st.fill, why: st.why, drop: st.drop, counted: st.counted, unproven: true}
	}
	return nil, err
}

func drain(rows driver.Rows, err error) error {
	if err != nil {
		return err
	}
	for row := make([]driver.Value, len(rows.Columns())); err == nil; {
		err = rows.Next(row)
	}
	if closeErr := rows.Close(); isEnd(err) {
		return closeErr
	}
	return err
}

func (st *stream) open(send sender) (_ context.Context, rows driver.Rows, err error) {
	s := st.conn.session
	sending := session.Sending{Call: st.call, Plan: st.counted}
	if st.fill == nil { // only a plain read has one, and was planned just now
		sending = s.PlanToSend(st.Context, st.call)
	}
	st.plan, err = sending.Plan, session.ErrPanicked
	defer func() {
		if !st.opened {
			st.outcome.Err = err
			if s.After(st.Context, st.plan, st.outcome); !session.Skips(err) {
				st.count()
			}
		}
	}()
	s.Before(st.Context, sending)
	// An option of the driver's, which asks for a bypass, may change how the rows scan.
	enclosed := st.plan.IDs.Enclosable && !st.isRecording() && !session.OptionsOf(st.Context).Bypass && s.Enclose(st.Context, st.plan)
	st.sent = clock.Now()
	if rows, err = send(st.Context); err != nil {
		return nil, nil, err
	}
	if enclosed {
		commit := func() error { return s.Conclude(st.Context) }
		rows = st.startReading(&readAhead{Description: codec.Describe(rows), live: rows, commit: commit, isLocal: s.IsLocalError})
	}
	if st.fill != nil {
		st.conn.cache.results.Record(&st.conn.recorder, rows)
		st.fill.WithCaller.Store(true)
	}
	if st.check != nil {
		st.conn.cache.results.Record(&st.check.recorder, rows)
	}
	// sqlmw has no hook for NextResultSet, where later statements report errors.
	st.rows, st.opened, st.outcome.Unseen = rows, true, st.plan.Several
	st.awaited, _ = st.plan.Template.Awaits()
	st.outcome.Queried, st.outcome.Columnless = true, st.plan.IDs.Reported && len(rows.Columns()) == 0
	s.ResultOpened()
	return st, rows, nil
}

func (st *stream) count() {
	if history := &st.counted.History; st.Err() == nil {
		history.Ran(st.cost(), st.outcome.Err != nil || st.why.IsOfResult())
	} else {
		history.Cancelled(st.cost())
	}
	st.conn.cache.countSent(st, st.cost())
}

// cost returns how long the query has taken when it is first asked.
func (st *stream) cost() time.Duration {
	if st.took == 0 {
		st.took = clock.Now() - st.sent
	}
	return st.took
}

func (st *stream) isRecording() bool { return st.fill != nil || st.check != nil }

func (st *stream) dropFill(verdict bool) {
	if st.fill != nil {
		st.fill.Drop(verdict)
		st.conn.recorder.Reset()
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
	// Where rows are computed on demand, a transaction that began meanwhile on this
	// connection shows in them, and may yet be rolled back.
	if st.isRecording() && st.conn.session.InTransaction() && !st.conn.session.Conn.DB.InTransaction {
		if st.check == nil {
			st.why = reason.InTransaction
		}
		st.stopRecording(false)
	}
	if st.fill != nil {
		st.fill.WithCaller.Store(false)
	}
	err := rows.Next(dest)
	switch {
	case err == nil:
		if st.outcome.Rows = true; dest == nil {
			dest = st.row
		}
		st.record(dest)
	case isEnd(err):
		st.ended = true
		if sets, ok := st.rows.(driver.RowsNextResultSet); ok && st.fill != nil && sets.HasNextResultSet() {
			st.why = reason.SeveralStatements
			st.dropFill(true)
		}
	default:
		st.outcome.Err = err
		st.dropFill(false)
	}
	return err
}

func isEnd(err error) bool { return err == io.EOF } //nolint:errorlint // a wrapped EOF is a broken connection

func (st *stream) record(row []driver.Value) {
	if len(st.returned) < st.awaited {
		st.returned = append(st.returned, cloneRow(row))
	}
	if st.check != nil {
		st.check.recorder.Add(row)
	}
	switch {
	case st.fill == nil:
	case st.conn.recorder.Add(row):
		st.fill.WithCaller.Store(true)
	default:
		st.noteRecorderError()
		st.dropFill(true)
	}
}

func cloneRow(row []driver.Value) []driver.Value {
	row = slices.Clone(row)
	for i, value := range row {
		if lent, ok := value.([]byte); ok {
			row[i] = bytes.Clone(lent)
		}
	}
	return row
}

func (st *stream) noteRecorderError() {
	switch err := st.conn.recorder.Err(); {
	case errors.Is(err, codec.ErrTooLarge):
		st.why = reason.TooLarge
		st.counted.History.Overflowed.Store(true)
	case errors.Is(err, codec.ErrBusy):
		st.why = reason.MemoryBusy
	default:
		st.why = reason.OddResult
	}
}

func (st *stream) close(rows driver.Rows) (err error) {
	if !st.opened {
		return rows.Close()
	}
	s, closed := st.conn.session, false
	defer func() {
		if st.opened = false; !closed {
			st.outcome.Err = session.ErrPanicked
		}
		st.dropFill(st.outcome.Err == nil)
		if s.ResultClosed(); st.outcome.Err == nil && st.returned != nil {
			s.Narrow(st.plan, footprint.Returned{Rows: st.returned})
		}
		s.After(st.Context, st.plan, st.outcome)
		st.count()
		if st.check != nil && st.ended && st.outcome.Err == nil {
			st.check.conclude(st.Context)
		}
		st.stopRecording(false)
	}()
	peekErr := st.lookForEnd(rows)
	err, closed = rows.Close(), true
	if st.outcome.Err == nil {
		st.outcome.Err = err
	}
	st.store()
	switch {
	case peekErr != nil && !s.Traits().SendsAllRows:
		return nil // the bare driver would never have computed that row
	case err == nil:
		return peekErr // the bare driver would have met it while draining the rows
	}
	return err
}

// lookForEnd asks for one more row, if that costs next to nothing, since QueryRow
// closes its rows without. Computing a row on demand can take for ever.
func (st *stream) lookForEnd(rows driver.Rows) error {
	if !st.isRecording() || st.ended || st.outcome.Err != nil || st.Err() != nil {
		return nil
	}
	if s := st.conn.session; !s.Traits().SendsAllRows && (!st.outcome.Rows || !st.counted.History.StepsCheaply()) {
		st.firstRow = st.outcome.Rows && results.WithinQueryRow()
		// QueryRow can do without the end, so a text that is used once is spared the question.
		canWait := st.firstRow && st.fill != nil && st.fill.Lease == nil
		if !st.outcome.Rows || !s.LearnStepping(st.counted, st.call, canWait) {
			return nil
		}
	}
	if st.row == nil {
		st.row = make([]driver.Value, len(rows.Columns()))
	}
	_ = st.next(rows, st.row) // it leaves any error in the outcome
	return st.outcome.Err
}

// store comes after Close, since that is where some drivers report an error.
func (st *stream) store() {
	switch {
	case st.fill == nil || st.outcome.Err != nil:
	case !st.ended && !st.firstRow:
		st.why = reason.Unfinished
	case st.conn.recorder.Err() != nil:
		st.noteRecorderError()
	case !st.unproven:
		st.fill.Store(st.Context, st.conn.recorder.Bytes(), st.cost(), st.ended)
	}
}
