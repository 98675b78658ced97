// Package plan turns a statement's text into what it reads, writes and does to its
// session. Planning asks the database nothing, and moves no counter.
package plan

import (
	"database/sql/driver"
	"encoding/binary"
	"slices"
	"strings"
	"time"

	"github.com/freshsql/freshsql/internal/age"
	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/clock"
	"github.com/freshsql/freshsql/internal/footprint"
	"github.com/freshsql/freshsql/internal/reason"
	"github.com/freshsql/freshsql/internal/window"
	"github.com/freshsql/freshsql/invalidate"
	"github.com/freshsql/freshsql/keying"
	"github.com/freshsql/freshsql/parser"
)

// A Call is one use of a statement.
type Call struct {
	Text string
	Args []driver.NamedValue
	// Prepared is set if the caller prepared it. Drivers then use another
	// protocol, and may return other Go types.
	Prepared bool
}

// A Statement is one exact text: a plan, and the hints in its comments.
type Statement struct {
	*Plan
	Bypass bool
	MaxAge time.Duration
	// BadHint is set if a comment starts like a hint, but is none.
	BadHint bool
	// shape is set if this is no text's, but an outline's.
	shape *window.Shape
}

// A Plan is what a statement means under one identity and catalog. Only its History
// and its Pace ever change.
type Plan struct {
	// Catalog and Coverage are the numbers of what it was made from.
	Catalog, Coverage uint64
	Made              clock.Time
	// Digest stands for the text in keys, and Hash in purges of one statement.
	Digest keying.Key
	Hash   uint32
	// Purge is nil unless the statement is a purge call, which never reaches the database.
	Purge *PurgeCall

	// These are as in catalog.Effects.
	Query, Plain, Unknown, Session, Temporary, Local bool
	Commits, Diagnostic, Extension, AmbiguousNames   bool
	Secured, Switches                                bool
	Control                                          []parser.Control
	State                                            []parser.StateUse
	IDs                                              catalog.IDUse
	// Several is set for more than one statement.
	Several bool
	// Change is what it may write.
	Change invalidate.Change
	// Template narrows that to rows and columns. A read gets its own from Planner.Template.
	Template *footprint.Template

	// Refusal is why the result is not cached, and AgedRefusal the same under MaxAge.
	Refusal, AgedRefusal reason.Reason
	// The rest is set only for a read that may be cached.
	ReadsTables, ClockArguments, CutArguments bool
	ClockScans                                []ClockScan
	Placeholders                              int
	Tables                                    []catalog.Name // less views
	Group                                     *invalidate.Group
	Watches                                   invalidate.Set
	TTL                                       time.Duration
	Ages                                      age.Rules
	// Steps are as in catalog.Effects. Their values must join the key.
	Steps []parser.Snippet

	History History
	Pace    window.Pace
}

// A PurgeCall is a purge written as SQL, or why it is malformed.
type PurgeCall struct {
	parser.Purge
	Err error
}

// The plans of what has no text.
var (
	Begin    = &Plan{Control: []parser.Control{{Op: parser.Begin}}}
	Commit   = &Plan{Control: []parser.Control{{Op: parser.Commit}}}
	Rollback = &Plan{Control: []parser.Control{{Op: parser.Rollback}}}
	DDL      = &Plan{Change: invalidate.Change{All: true, DDL: true}}
	AnyWrite = &Plan{Change: invalidate.Change{All: true}}
	// Anything may also change the schema, the session and its transaction.
	Anything = &Plan{
		Change:  invalidate.Change{All: true, Opaque: true},
		Control: []parser.Control{{Op: parser.Indefinite}},
		Session: true,
	}
)

// Has reports whether the statement has any of this transaction control.
func (p *Plan) Has(ops ...parser.ControlOp) bool {
	return slices.ContainsFunc(p.Control, func(c parser.Control) bool { return slices.Contains(ops, c.Op) })
}

// Ends reports whether the statement may end a transaction.
func (p *Plan) Ends() bool { return p.Has(parser.Commit, parser.Rollback, parser.Indefinite) }

// HidesControl reports whether the outcome of the statement's transaction control, or
// what was written on each side of it, cannot be told.
func (p *Plan) HidesControl() bool {
	return len(p.Control) > 1 || len(p.Control) == 1 && p.Several || p.Has(parser.Indefinite)
}

// Lifetime returns how long a result may be kept for a reader with the given MaxAge. Zero is no limit.
func (p *Plan) Lifetime(maxAge time.Duration) time.Duration { return Shortest(p.TTL, maxAge) }

// Shortest returns the shorter of two limits, where zero is no limit.
func Shortest(a, b time.Duration) time.Duration {
	if a == 0 || b == 0 {
		return a + b
	}
	return min(a, b)
}

func (p *Plan) refuse(why reason.Reason) { p.Refusal, p.AgedRefusal = why, why }

func (p *Plan) size() int {
	size := 480 + 384*len(p.Steps) + 256*len(p.ClockScans) + 96*len(p.State) + 8*len(p.Change.Tables) + 24*len(p.Control) + p.Ages.Size() + p.Template.Size()
	if p.Group != nil {
		size += p.Group.Size()
	}
	return size
}

// DigestOf returns the Digest and Hash of a text that has no outer comments.
func DigestOf(core string) (keying.Key, uint32) {
	digest := keying.Digest(core)
	// A purge by query forgives a final semicolon.
	if bare := strings.TrimRight(core, "; \t\r\n"); len(bare) < len(core) {
		_, hash := DigestOf(bare)
		return digest, hash
	}
	return digest, binary.LittleEndian.Uint32(digest[:])
}
