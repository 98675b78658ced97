package invalidate

import (
	"context"
	"iter"
	"math/bits"
	"sync/atomic"
	"time"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/clock"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/footprint"
)

// A Watch finds out about writes from elsewhere, and moves the counters of what they
// changed. Package watch has one file for each. Any number of goroutines may call its
// methods. A watch's first answer counts as a change, so a watch can be dropped and
// made anew at any time.
type Watch interface {
	// State returns the Base that the watch embeds.
	State() *Base
	// Covers says whether the watch reports changes to a relation. It asks nothing.
	Covers(in *catalog.Catalog, read catalog.Read) Coverage
	// OwnTables returns the tables that the watch itself reads. No watch reports writes
	// to those, so they are never cached.
	OwnTables(in *catalog.Catalog, o catalog.Options) []catalog.Name
	// Sync reports whether the counters are as current as the read needs. It may ask on
	// the connection, which is in no transaction unless the Kind allows that.
	// False costs the read a miss.
	Sync(ctx context.Context, c *Conn, need Need) bool
	// Position returns the last answer as far as it concerns a subject, in terms that
	// other processes share. It returns false if there are no such terms.
	Position(c *Conn, subject Subject) (Position, bool)
}

// A CommitWatch is a Watch that notices every commit, and so must tell the cache's own
// from the rest.
type CommitWatch interface {
	Watch
	// Committing is called before a statement that may commit a write. It may return nil.
	Committing(ctx context.Context, c *Conn, inTransaction bool) Commit
	// Release closes any connection of the watch's own, until its next question.
	Release()
}

// A CountingWatch is a CommitWatch that goes by the IDs of each Outcome.
type CountingWatch interface {
	// WorthCounting is called before a writer spends round trips on finding those out.
	WorthCounting() bool
}

// A Commit is an own commit on its way.
type Commit interface {
	// Done is called once, after the statement, whatever its outcome.
	Done(ctx context.Context, c *Conn, o Outcome)
}

// An Outcome is what is certain of a statement that may have committed.
type Outcome struct {
	// Ended is set if the connection is in no transaction afterwards.
	Ended bool
	// IDs is how many transaction ids it committed at least: one if it wrote, and one
	// for each savepoint that did. Exact is set if there were no more.
	IDs   uint64
	Exact bool
	// FirstSavepoint is from before any savepoint took its id.
	FirstSavepoint clock.Time
}

// A Kind is one watch that a cache is configured with.
type Kind struct {
	// Cause names it, and is given for the results that it drops.
	Cause *Cause
	// Reports says which outside writes it notices.
	Reports Reports
	// Variable is set if the tables that it covers can change under one catalog.
	Variable bool
	// InTransactions is set if its question sees the latest commits from inside a caller's
	// transaction, and is nothing but queries.
	InTransactions bool
	// StandbyOnly is set if it was not asked for, and serves only late servers.
	StandbyOnly bool
	// Scope returns what connections to one server must have in common to get the
	// same answers. It is nil if they all do.
	Scope func(*Conn) string
	// Vet, unless it is nil, returns a [dialect.Unproven] if the watch cannot work on a connection's server.
	Vet func(context.Context, dialect.Conn) error
	// New makes the watch for a connection's scope. It may return nil.
	New func(c *Conn, base *Base) Watch

	health *Health
}

// Reports is how much a watch notices.
type Reports uint8

// From the least to the most.
const (
	// Relayed is what other caches report of their own writes and purges.
	Relayed Reports = iota
	// Announced is a load, once its job says so.
	Announced
	// AllWrites is every committed write to a covered table.
	AllWrites
	// AllCommits is every commit, DDL included. Such a watch is a CommitWatch.
	AllCommits
)

// Coverage is how a watch covers a relation.
type Coverage uint8

// The kinds of coverage.
const (
	NotCovered Coverage = iota
	// Fallback holds unless another watch has the relation ByName.
	Fallback
	// Blanket is that of a watch which needs no list of tables.
	Blanket
	ByName
)

// A Need is how current a read needs the counters to be.
type Need struct {
	Stage Stage
	// Start is when the read began. A hit needs an answer asked for after NotBefore.
	Start, NotBefore clock.Time
}

// A Stage is a step of a read.
type Stage uint8

// The stages at which watches are synced.
const (
	// BeforePlan is only for Variable watches, which say then what they cover.
	BeforePlan Stage = iota
	// BeforeFill needs some answer, for later ones to be compared with.
	BeforeFill
	BeforeHit
)

// Base is what all watches have in common.
type Base struct {
	Poll
	Counters *Counters
	Server   *Server
	cause    *Cause
	counter  *Counter
	coverage atomic.Uint64
}

// concurrentQuestions is how many connections may ask one question at once.
const concurrentQuestions = 4

func newBase(s *Server, kind *Kind, scope string) *Base {
	counters := s.monitor.Counters
	b := &Base{Counters: counters, Server: s, cause: kind.Cause, counter: counters.watch(kind.Cause, s.Key+"\x00"+scope)}
	b.Health, b.Limit, b.Patience, b.InTransactions = kind.health, concurrentQuestions, time.Second, kind.InTransactions
	return b
}

// State returns b.
func (b *Base) State() *Base { return b }

// OwnTables returns none.
func (*Base) OwnTables(*catalog.Catalog, catalog.Options) []catalog.Name { return nil }

// DropAll drops every result that the watch covers. The write may have been DDL, so
// the schema is checked before the next hit.
func (b *Base) DropAll() {
	b.Server.othersWrote.Touch()
	b.DropAllInDoubt()
}

// DropAllInDoubt is DropAll for a write that may have been the cache's own.
func (b *Base) DropAllInDoubt() {
	b.Server.Suspect()
	b.Counters.move(b.cause, b.counter)
}

// Drop drops the results of the named tables, and of those that a write to them reaches.
func (b *Base) Drop(in *catalog.Catalog, tables []catalog.Name) {
	b.Counters.Report(b.cause, in, tables)
}

// DropParts drops the results that overlap the footprints. It follows no trigger or cascade.
func (b *Base) DropParts(written []footprint.Footprint) { b.Counters.ReportParts(b.cause, written) }

// coverages numbers every coverage of every watch, so that none is seen twice.
var coverages atomic.Uint64

// CoverageChanged is called when Covers has new answers under the same catalog.
func (b *Base) CoverageChanged() { b.coverage.Store(coverages.Add(1)) }

// A Set is some of a monitor's watches, by their place in Options.Watches.
type Set uint8

func (s Set) with(i int) Set { return s | 1<<i }

func (s Set) all() iter.Seq[int] {
	return func(yield func(int) bool) {
		for left := s; left != 0 && yield(bits.TrailingZeros8(uint8(left))); {
			left &= left - 1
		}
	}
}
