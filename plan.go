package freshsql

import (
	"context"
	"encoding/binary"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/units"
	"github.com/freshsql/freshsql/invalidate"
	"github.com/freshsql/freshsql/keying"
	"github.com/freshsql/freshsql/parser"
)

// maxRemembered is the longest text whose plan is kept.
const maxRemembered = 64 << 10

// A statement is one exact text: a plan, and the hints in its comments.
type statement struct {
	*plan
	bypass bool
	maxAge time.Duration
}

// A plan is what a statement reads, writes and does to the session, under one
// identity and catalog. Only its backoff and its atomic fields ever change.
type plan struct {
	// catalog and coverage are the numbers of what it was made from.
	catalog, coverage uint64
	made              invalidate.Time
	digest            keying.Key
	hash              uint32
	purge             *purgeCall
	// shape finds its statistics. It is zero until its first query.
	shape atomic.Uint64
	// verifyNext is set if the driver asked to have a verified hit sent again.
	verifyNext atomic.Bool

	query, plain, several, unknown bool
	session, temporary, rivals     bool
	// local is set if it may change a setting until the transaction ends, and
	// commits if MySQL ends the transaction for it.
	local, commits bool
	diagnostic     bool
	change         invalidate.Change
	control        []parser.Control
	state          []parser.StateUse
	extension      bool
	timing         timing

	// refusal is why the result is not cached, and agedRefusal the same under MaxAge.
	refusal, agedRefusal reason
	clockArguments       bool
	stored               storedClocks
	lookahead            lookahead
	placeholders         int
	group                *invalidate.Group
	watches              invalidate.Set
	ttl                  time.Duration
	ages                 ageRules
	backoff              backoff
}

// The plans of what has no text.
var (
	beginPlan      = controlPlan(parser.Begin)
	commitPlan     = controlPlan(parser.Commit)
	rollbackPlan   = controlPlan(parser.Rollback)
	ddlPlan        = &plan{change: invalidate.Change{All: true, DDL: true}}
	genericRawPlan = &plan{change: invalidate.Change{All: true}}
	opaquePlan     = &plan{
		change:  invalidate.Change{All: true, Opaque: true},
		control: []parser.Control{{Op: parser.Indefinite}},
		session: true,
	}
)

func controlPlan(op parser.ControlOp) *plan {
	return &plan{control: []parser.Control{{Op: op}}}
}

func (p *plan) has(ops ...parser.ControlOp) bool {
	return slices.ContainsFunc(p.control, func(c parser.Control) bool { return slices.Contains(ops, c.Op) })
}

// ends reports whether the statement may end a transaction.
func (p *plan) ends() bool { return p.has(parser.Commit, parser.Rollback, parser.Indefinite) }

// undoes reports whether the transaction's earlier writes may not be what its
// final commit writes.
func (p *plan) undoes() bool {
	return len(p.control) > 1 || len(p.control) == 1 && p.several || p.has(parser.Rollback, parser.RollbackTo, parser.Indefinite)
}

// keepsParsed reports whether the server may run the call from an earlier parse.
func (s *session) keepsParsed(c call) bool {
	return c.prepared || s.PGX || s.dialect() == parser.Postgres && !s.PQ
}

// planFor returns the plan of a call, as far as the session is known.
func (s *session) planFor(ctx context.Context, c call) *statement {
	// A scope says that the driver changes the session unseen.
	st := s.statement(c.text, optionsOf(ctx).scope != "")
	if s.keepsParsed(c) && s.parsed.isOutdated(st.plan) {
		return s.statement(c.text, true)
	}
	return st
}

// statement returns the remembered plan of a text, or makes one. A loose plan
// assumes nothing of the search path.
func (s *session) statement(text string, loose bool) *statement {
	basis := s.basis(loose)
	if st := s.recall(&basis, text); st != nil {
		return st
	}
	// Tracers make every text new, but only in its comments.
	core, hints := parser.Trim(text, basis.options.Syntax)
	st := &statement{bypass: hints.Bypass}
	if hints.MaxAge != "" {
		var err error
		st.maxAge, err = units.ParseDuration(hints.MaxAge)
		st.bypass, hints.Malformed = st.bypass || st.maxAge <= 0, hints.Malformed || err != nil
	}
	if hints.Malformed {
		s.cache.warnOnce("hint", "a statement is not cached because of a comment that is neither freshsql:bypass nor like freshsql:max_age=30s")
	}
	if len(core) == len(text) {
		st.plan = s.newPlan(&basis, core)
	} else {
		st.plan = s.statement(core, loose).plan
	}
	if len(text) <= maxRemembered {
		s.cache.plans.Put(string(s.planKey(&basis, text)), st, st.size())
	}
	return st
}

// A basis is all that a plan depends on besides its text.
type basis struct {
	catalog  *invalidate.Catalog // nil if there is none to rely on
	number   uint64
	coverage uint64
	options  catalog.Options
}

func (s *session) basis(loose bool) basis {
	b := basis{options: catalog.Options{Syntax: s.Identity.Syntax, Path: s.Identity.Path, Functions: s.cache.config.Functions}}
	b.options.Application = s.Identity.Application
	if s.Server != nil {
		b.catalog, b.coverage = s.Server.Catalog(), s.Coverage()
	}
	if b.catalog != nil {
		b.number = b.catalog.Number
	}
	if loose || s.changed || s.unseenChange || s.tx.strayed || s.Outdated() {
		b.options.Path, b.options.Syntax.Unsure = nil, true
	}
	return b
}

func (s *session) planKey(b *basis, text string) []byte {
	mode := byte(b.options.Syntax.Dialect) << 1
	if b.options.Syntax.Unsure {
		mode |= 1
	}
	s.buf = append(append(append(s.buf[:0], s.identity[:]...), mode), text...)
	return s.buf
}

func (s *session) recall(b *basis, text string) *statement {
	if len(text) > maxRemembered {
		return nil
	}
	st := s.cache.plans.GetBytes(s.planKey(b, text))
	if st == nil || st.catalog != b.number || st.coverage != b.coverage {
		return nil
	}
	return st
}

func (p *plan) size() int {
	size := 432 + 96*len(p.state) + 8*len(p.change.Tables) + 24*len(p.control) + p.ages.size() + p.stored.size()
	if p.group != nil {
		size += p.group.Size()
	}
	return size
}

func (b *basis) analyze(text string) *catalog.Effects {
	switch {
	case b.catalog != nil:
		return b.catalog.Analyze(text, b.options)
	case b.options.Syntax.Dialect == parser.Generic:
		return catalog.Generic().Analyze(text, b.options)
	}
	return catalog.Unloaded().Analyze(text, b.options)
}

func statementDigest(core string) (keying.Key, uint32) {
	digest := keying.Digest(core)
	// A purge by query forgives a final semicolon.
	if bare := strings.TrimRight(core, "; \t\r\n"); len(bare) < len(core) {
		_, hash := statementDigest(bare)
		return digest, hash
	}
	return digest, binary.LittleEndian.Uint32(digest[:])
}

func (s *session) newPlan(b *basis, text string) *plan {
	p := &plan{catalog: b.number, coverage: b.coverage, made: invalidate.Now(), refusal: notARead, agedRefusal: notARead}
	if p.purge = parsePurgeCall(text); p.purge != nil {
		return p
	}
	if len(text) > maxRemembered {
		parsing := s.cache.results.work.admit(text, b.options.Syntax)
		defer parsing.end(p)
		text = parsing.text
	}
	p.digest, p.hash = statementDigest(text)
	e := b.analyze(text)
	p.query, p.plain, p.several, p.unknown = e.Query, e.Plain, e.Statements > 1, e.Unknown
	p.session, p.temporary, p.local, p.commits = e.Session, e.Temporary, e.Local, e.Commits
	p.change = invalidate.Change{Tables: s.cache.counters.Tables(e.Writes), All: e.WritesAll, DDL: e.DDL, Opaque: e.Opaque}
	p.control, p.rivals, p.state, p.extension = e.Control, e.Rivals, e.State, e.Extension
	// A definition that a lock hid is as good as a missing name.
	p.unknown = p.unknown || e.Refusal.Cause == catalog.Unfollowable && b.catalog != nil && b.catalog.Partial()
	if p.query {
		s.planRead(p, b, e, text)
	}
	// With or without a catalog, the cache must ask nothing before such a statement.
	if p.diagnostic = e.Diagnostic; p.query && s.dialect() == parser.MySQL && (e.Diagnostic || e.Refusal.Cause == catalog.Unstable) {
		p.refusal, p.agedRefusal = unstable, unstable
	}
	return p
}

// lookAgain is for a plan with a name that the catalog lacks. It reports whether
// the catalog has been read anew.
func (s *session) lookAgain(ctx context.Context, p *plan, start invalidate.Time) bool {
	if p.catalog == 0 || p.diagnostic || !s.free() || s.hidden() {
		return false
	}
	s.Check(ctx, max(p.made, start-time.Second))
	c := s.Server.Catalog()
	return c != nil && c.Number != p.catalog
}
