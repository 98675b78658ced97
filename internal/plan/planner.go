package plan

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/freshsql/freshsql/internal/age"
	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/clock"
	"github.com/freshsql/freshsql/internal/codec"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/footprint"
	"github.com/freshsql/freshsql/internal/memo"
	"github.com/freshsql/freshsql/internal/reason"
	"github.com/freshsql/freshsql/internal/units"
	"github.com/freshsql/freshsql/invalidate"
	"github.com/freshsql/freshsql/keying"
	"github.com/freshsql/freshsql/parser"
)

// maxRemembered is the longest text whose plan is kept.
const maxRemembered = 64 << 10

// A Planner makes one cache's plans, and remembers them. It is safe for concurrent use.
type Planner struct {
	Counters *invalidate.Counters
	Memo     *memo.Table[Statement]
	// Memory is drawn on to parse a long text. One past Longest is not cached.
	Memory  *codec.Allowance
	Longest int

	// These are as in the cache's configuration.
	Tables, SkipTables, Functions []string
	TTL                           time.Duration
	TableTTL                      map[string]time.Duration
	Ages                          *age.Policy

	// Moving is set once a statement's literals have been seen to move.
	Moving atomic.Bool
	// oversize is held to parse a text that is too long even when abridged.
	oversize sync.Mutex
}

// A Basis is all that a plan depends on besides its text.
type Basis struct {
	// Identity is the digest of the connection's.
	Identity keying.Key
	Traits   *dialect.Traits
	Options  catalog.Options
	// Catalog is nil if there is none to rely on.
	Catalog *invalidate.Catalog
	// Watches says which of them cover a table, and Coverage is its CoverageNumber.
	Watches  *invalidate.Conn
	Coverage uint64
	// Scratch is a buffer that the planner may use and grow.
	Scratch *[]byte
}

func (b *Basis) number() uint64 {
	if b.Catalog == nil {
		return 0
	}
	return b.Catalog.Number
}

func (b *Basis) key(text string) []byte {
	mode := byte(b.Options.Syntax.Dialect) << 1
	if b.Options.Syntax.Unsure {
		mode |= 1
	}
	*b.Scratch = append(append(append((*b.Scratch)[:0], b.Identity[:]...), mode), text...)
	return *b.Scratch
}

// Analyze returns what a text reads and does.
func (b *Basis) Analyze(text string) *catalog.Effects {
	switch {
	case b.Catalog != nil:
		return b.Catalog.Analyze(text, b.Options)
	case b.Traits.Mute:
		return catalog.Generic().Analyze(text, b.Options)
	}
	return catalog.Unloaded().Analyze(text, b.Options)
}

// Template returns the footprints of a text that has these effects, or nil.
func (b *Basis) Template(text string, e *catalog.Effects) *footprint.Template {
	if b.Catalog == nil || b.Traits.Mute {
		return nil
	}
	return footprint.Of(b.Catalog.Catalog, text, b.Options, e)
}

// Template returns the footprints of a read, or nil. Many reads never need them, so
// they are found only when a write first comes between a fill and a hit.
func (pl *Planner) Template(b *Basis, text string) *footprint.Template {
	if len(text) > maxRemembered {
		return nil
	}
	p := pl.Statement(b, text).Plan
	if known := p.History.template.Load(); known != nil {
		return *known
	}
	core, _ := parser.Trim(text, b.Options.Syntax)
	t := b.Template(core, b.Analyze(core))
	p.History.template.Store(&t)
	pl.Memo.Put(string(b.key(core)), &Statement{Plan: p}, p.size()+t.Size())
	return t
}

// Statement returns the remembered plan of a text, or makes one.
func (pl *Planner) Statement(b *Basis, text string) *Statement {
	remembered := len(text) <= maxRemembered
	if remembered {
		if st := pl.Memo.GetBytes(b.key(text)); st != nil && st.Catalog == b.number() && st.Coverage == b.Coverage {
			return st
		}
	}
	// Tracers make every text new, but only in its comments.
	core, hints := parser.Trim(text, b.Options.Syntax)
	st := &Statement{Bypass: hints.Bypass, BadHint: hints.Malformed}
	if hints.MaxAge != "" {
		var err error
		st.MaxAge, err = units.ParseDuration(hints.MaxAge)
		st.Bypass, st.BadHint = st.Bypass || st.MaxAge <= 0, st.BadHint || err != nil
	}
	if len(core) == len(text) {
		st.Plan = pl.plan(b, core)
	} else {
		st.Plan = pl.Statement(b, core).Plan
	}
	if remembered {
		pl.Memo.Put(string(b.key(text)), st, st.size())
	}
	return st
}

func (pl *Planner) plan(b *Basis, text string) *Plan {
	p := &Plan{Catalog: b.number(), Coverage: b.Coverage, Made: clock.Now()}
	p.refuse(reason.NotARead)
	if purge, ok, err := parser.ParsePurge(text); ok || err != nil {
		p.Purge = &PurgeCall{purge, err}
		return p
	}
	abridged := false
	if len(text) > maxRemembered {
		long := pl.admit(text, b.Options.Syntax)
		defer long.end(p)
		text, abridged = long.text, long.refusal != reason.None
	}
	p.Digest, p.Hash = DigestOf(text)
	e := b.Analyze(text)
	p.Query, p.Plain, p.Several, p.Diagnostic = e.Query, e.Plain, e.Statements > 1, e.Diagnostic
	p.Session, p.Temporary, p.Local, p.Commits, p.IDs = e.Session, e.Temporary, e.Local, e.Commits, e.IDs
	p.Control, p.AmbiguousNames, p.State, p.Extension = e.Control, e.Rivals, e.State, e.Extension
	p.Secured, p.Switches = e.Secured, e.Switches
	p.Change = invalidate.Change{Tables: pl.Counters.Tables(e.Writes), All: e.WritesAll, DDL: e.DDL, Opaque: e.Opaque}
	// If a lock kept us from reading a view's definition, the catalog must be read again.
	p.Unknown = e.Unknown || e.Refusal.Cause == catalog.Unfollowable && b.Catalog != nil && b.Catalog.Partial()
	if len(e.Writes) > 0 && !e.WritesAll && !abridged {
		p.Template = b.Template(text, e)
	}
	if !p.Query {
		return p
	}
	pl.planRead(p, b, e, text)
	// With or without a catalog, the cache must ask nothing before such a statement.
	if b.Traits.Diagnostics && (e.Diagnostic || e.Refusal.Cause == catalog.Unstable) {
		p.refuse(reason.Unstable)
	}
	return p
}
