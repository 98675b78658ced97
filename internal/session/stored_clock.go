package session

import (
	"context"
	"database/sql/driver"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/freshsql/freshsql/internal/clock"
	"github.com/freshsql/freshsql/internal/plan"
	"github.com/freshsql/freshsql/keying"
	"github.com/freshsql/freshsql/parser"
)

// argumentNamesClock reports whether an argument is a word such as "now" that may become a date.
func (s *Session) argumentNamesClock(r *Read) bool {
	p, syntax := r.Plan, s.traits.Syntax
	among := func(args []driver.NamedValue) bool {
		for text := range keying.Texts(args) {
			if p.ClockArguments && parser.NamesClock(syntax, text) || p.CutArguments && strings.ContainsAny(text, parser.ClockLetters(syntax)) {
				return true
			}
		}
		return false
	}
	if !p.ClockArguments && !p.CutArguments || !among(r.Args) {
		return false
	}
	b := s.Basis(r.Private || r.Scope != "")
	return among(b.MayBeDates(r.Call))
}

// MayReadStoredClock reports whether a column may hold a word such as 'now' that the read
// takes for a date. Its fill must have taken its tick by now. Otherwise:
//
//  1. reader: learns that the column holds no such word
//  2. writer: stores 'now', and moves the table's counter
//  3. reader: takes its tick, and stores a result that depends on the clock
func (s *Session) MayReadStoredClock(ctx context.Context, r *Read) bool {
	return r.MaxAge == 0 && slices.ContainsFunc(r.Plan.ClockScans, func(scan plan.ClockScan) bool { return s.scanForClock(ctx, scan) })
}

// scanForClock may read a whole table, so a caller in a hurry leaves it to the
// spare connection.
func (s *Session) scanForClock(ctx context.Context, scan plan.ClockScan) bool {
	done := scan.Begin(s.source.Counters)
	if done == nil {
		return scan.Found()
	}
	run := func(ctx context.Context, on *Session) {
		var rows [][]string
		err := errors.New("no connection")
		defer func() { done(len(rows) > 0, err) }()
		if on != nil {
			rows, err = on.Conn.DB.Query(ctx, scan.Text)
		}
	}
	const quick = 250 * time.Millisecond
	left := s.Conn.Allowance.Left()
	if digest := s.identity.digests.plans; left < max(quick, 4*scan.Cost()) && !s.Conn.Server.Private {
		s.Conn.Allowance.Wait(ctx, s.source.spare.run(ctx, func(spare *Session) bool { return spare.identity.digests.plans == digest }, run), quick)
	} else {
		ctx, end := clock.Outlive(ctx)
		defer end()
		run(ctx, s)
	}
	return scan.Found()
}
