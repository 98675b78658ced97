package session

import (
	"context"
	"encoding/hex"
	"time"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/clock"
	"github.com/freshsql/freshsql/internal/plan"
	"github.com/freshsql/freshsql/internal/reason"
	"github.com/freshsql/freshsql/internal/window"
	"github.com/freshsql/freshsql/invalidate"
	"github.com/freshsql/freshsql/keying"
	"github.com/freshsql/freshsql/parser"
)

const (
	// answerLife bounds how long a server's clock can be set without the cache noticing.
	answerLife = time.Second
	maxAnswers = 64
	// maxSearch is the longest that the server may look for neighbours that may be far off.
	maxSearch = 500 * time.Millisecond
)

// A Window is how far one read has come in keying its times. Its zero value is the start.
type Window struct {
	// Found is nil unless the read's key has an answer in it.
	Found *plan.Window

	cut *window.Cut
	// tried is set once the read has been looked at for bounds.
	tried bool
	// recalled is set if the answer is an earlier call's, and mustAsk if that will not do.
	recalled, mustAsk bool
}

// answers are a connection's latest. They are its own, since MySQL lets each set its clock.
type answers struct {
	identified clock.Time
	byCall     map[keying.Key]recalled
}

type recalled struct {
	*window.Answer
	asked clock.Time
}

// PlanAndKey is PlanRead and then AppendKey, for a read that may use the clock or have
// moving bounds. If those slide, r gets the plan of its text without them.
func (s *Session) PlanAndKey(ctx context.Context, dst []byte, r *Read, w *Window) ([]byte, reason.Reason) {
	if w.Found = nil; s.source.Planner.Moving.Load() && !w.tried && parser.MayHaveInstant(r.Text) {
		s.cutBounds(ctx, r, w, false)
	}
	if key, ok := s.slide(ctx, dst, r, w); ok {
		return key, reason.None
	}
	why := s.PlanRead(ctx, r)
	if why == reason.ReadsClock && s.cutBounds(ctx, r, w, true) {
		if key, ok := s.slide(ctx, dst, r, w); ok {
			return key, reason.None
		}
	}
	if why != reason.None {
		return dst, why
	}
	key, why := s.AppendKey(dst, r)
	if why != reason.None || r.MaxAge > 0 || !r.Plan.ReadsClock() {
		return key, why
	}
	return s.appendAnswer(ctx, key, r, w, r.Call)
}

// Missed is called when the read's key has no result. It reports whether the read must
// start again, or else why its result may not be stored.
func (s *Session) Missed(ctx context.Context, r *Read, w *Window) (again bool, why reason.Reason) {
	switch {
	case w.cut == nil && plan.MayMove(r.Call) && s.cutBounds(ctx, r, w, true):
		return true, reason.None
	case w.cut != nil && w.recalled: // a row may have come between its neighbours since
		w.mustAsk = true
		return true, reason.None
	case !w.Found.Holds():
		return false, reason.ReadsClock
	}
	return false, reason.None
}

// cutBounds reports whether the read has bounds that are to slide. Until it is planned,
// it looks only at a new text whose like has been seen to move.
func (s *Session) cutBounds(ctx context.Context, r *Read, w *Window, planned bool) bool {
	if w.tried || r.MaxAge > 0 || r.Bypass || !s.CanAsk() || s.InTransaction() {
		return false
	}
	planner, b := s.source.Planner, s.Basis(r.Scope != "")
	core, hints := parser.Trim(r.Text, b.Options.Syntax)
	if hints != (parser.Hints{}) || !planned && planner.Knows(&b, core) {
		return false
	}
	shape, literals := planner.Shape(&b, core, planned)
	if shape == nil || !planned && !shape.Moving.Load() {
		return false
	}
	w.tried = true
	cut := shape.Cut(literals, r.Args)
	if cut == nil && shape.Unindexed(literals, r.Args) == nil || cut != nil && !cut.Moves() || !s.checkIndexes(ctx, shape) {
		return false
	}
	if w.cut = shape.Cut(literals, r.Args); w.cut != nil && literals != nil {
		shape.Moving.Store(true)
		planner.Moving.Store(true)
	}
	return w.cut != nil
}

func (s *Session) checkIndexes(ctx context.Context, shape *window.Shape) bool {
	return shape.CheckIndexes(func(table catalog.Name, column string) (yes, answered bool) {
		answered = s.Briefly(ctx, func(ctx context.Context) {
			rows, err := s.Conn.DB.Query(ctx, s.traits.Windows.Indexed, table.Schema, table.Name, column)
			yes = err == nil && len(rows) > 0
		})
		return yes, answered
	})
}

// slide plans and keys the read without its bounds. If it cannot, it leaves r as it was.
func (s *Session) slide(ctx context.Context, dst []byte, r *Read, w *Window) (key []byte, ok bool) {
	if w.cut == nil {
		return nil, false
	}
	w.cut.Narrow()
	cut := *r
	cut.Text, cut.Args = w.cut.Text, w.cut.Args
	why := s.PlanRead(ctx, &cut)
	// Behind a pooler, the question may get another client's tenant.
	if why == reason.None && (!w.cut.Secured || !s.Conn.Identity.Pooled) {
		if key, why = s.AppendKey(dst, &cut); why == reason.None {
			key, why = s.appendAnswer(ctx, key, &cut, w, r.Call)
		}
		ok = why == reason.None
	}
	if !ok {
		w.cut = nil
		return nil, false
	}
	r.Plan, r.Private = cut.Plan, false
	return key, true
}

// appendAnswer completes the key of a read that was planned for the given call, or for its cut.
func (s *Session) appendAnswer(ctx context.Context, key []byte, r *Read, w *Window, given plan.Call) ([]byte, reason.Reason) {
	if s.InTransaction() || !s.CanAsk() {
		return key, reason.InTransaction
	}
	own := &plan.Plan{Digest: r.Plan.Digest, Catalog: r.Plan.Catalog, AmbiguousNames: r.Plan.AmbiguousNames}
	if w.cut != nil {
		core, _ := parser.Trim(given.Text, s.Conn.Identity.Syntax)
		own.Digest, own.Hash = plan.DigestOf(core)
		// The server may keep the time zone in which it first read the text's literals.
		if r.Private = r.Private || s.parsedEarlier(given, own); s.reusesParse(given) {
			s.parsed.note(own)
		}
	}
	material, exact := keying.Append(key[len(key):], own.Digest, keying.Sum(key), "", 0, given.Args)
	if r.Private || !exact {
		return key, reason.ReadsClock
	}
	found := &plan.Window{Slides: w.cut != nil, Hash: own.Hash, Call: given, Widened: r.Call}
	call := keying.Sum(material)
	a := s.recall(call, r)
	if w.recalled = a != nil && !w.mustAsk; !w.recalled {
		if a = s.ask(ctx, r, w, found); a == nil {
			return key, reason.ReadsClock
		}
		if !a.Empty {
			s.answers.byCall[call] = recalled{a, r.Start}
		}
	}
	if w.cut != nil {
		w.cut.Widen(a)
	}
	w.Found, found.Until = found, a.Until
	return append(key, a.Key...), reason.None
}

// recall returns an earlier answer for the same call, or nil. That a fixed bound lies
// between two values stays true, whatever becomes of their rows.
func (s *Session) recall(call keying.Key, r *Read) *window.Answer {
	known := &s.answers
	if known.identified != s.Conn.Identified || len(known.byCall) >= maxAnswers || known.byCall == nil {
		*known = answers{s.Conn.Identified, map[keying.Key]recalled{}}
	}
	a, found := known.byCall[call]
	if !found || a.asked <= r.Plan.Made || a.Until != 0 && clock.Now() >= min(a.Until, a.asked+answerLife) {
		return nil
	}
	return a.Answer
}

// ask returns nil if it has no answer. The tick comes before the neighbours. Otherwise:
//
//  1. reader: finds no row between two neighbours
//  2. writer: inserts one there, and moves the table's counter
//  3. reader: takes its tick, and stores a result that holds on one side of that row only
//
// TestRowThatArrivesBetweenTheNeighbours forces that order.
func (s *Session) ask(ctx context.Context, r *Read, w *Window, found *plan.Window) *window.Answer {
	pace := &r.Plan.Pace
	if !s.Conn.Own && (pace.Skip() || pace.Cost() > s.Conn.Allowance.Left()) {
		return nil
	}
	// Or the writes that the watches have yet to report would count against the fill.
	if found.Slides && !s.Conn.Sync(ctx, r.Plan.Watches, invalidate.BeforeHit, r.Start) {
		return nil
	}
	found.Tick = s.source.Counters.Tick()
	sent := clock.Now()
	a, asked := s.answer(ctx, r, w, window.Horizons)
	if asked && !s.Conn.Own {
		pace.Asked(a, clock.Now()-sent)
	}
	return a
}

func (s *Session) answer(ctx context.Context, r *Read, w *Window, horizons []int) (a *window.Answer, asked bool) {
	q := window.Question{SQL: s.traits.Windows, Steps: r.Plan.Steps, Args: r.Args, Cut: w.cut}
	for _, step := range q.Steps {
		for _, f := range step {
			if f.Argument > len(r.Args) || f.Argument > 0 && r.Args[f.Argument-1].Name != "" {
				return nil, false
			}
		}
	}
	// The comment keeps a driver from reusing a parse that was made under other settings.
	text, args := q.Spell(hex.EncodeToString(s.identity.digests.plans[:8]), horizons)
	// If the function below held r, every read would be allocated on the heap.
	prepared, searches := r.Prepared && args != nil, w.cut != nil && w.cut.Reaches
	asked = s.Briefly(ctx, func(longer context.Context) {
		db, sent := s.Conn.DB, clock.Now()
		ask := func() error {
			row, err := db.Values(longer, text, args, prepared)
			if err == nil {
				a, err = q.Read(row, sent)
			}
			return err
		}
		// The statement itself will show any error.
		if searches && q.SQL.Within != nil {
			db.Limit = min(max(s.Conn.Allowance.Left(), time.Millisecond), maxSearch)
			_ = q.SQL.Within(longer, db, ask)
			return
		}
		if w.cut != nil {
			longer = ctx // it waits for the locks that the statement would, and no longer
		}
		_ = ask()
	})
	return a, asked
}
