package dialect

import (
	"strings"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/parser"
)

// Traits are how one kind of database behaves, as far as the cache must know.
type Traits struct {
	// Name is the database's, for messages.
	Name string
	// Words are what cache_dialect may call it. The first is the usual one.
	Words []string
	// Drivers is part of the import path of the drivers that serve only this database, or "".
	Drivers string
	// Syntax is how its SQL is read.
	Syntax parser.Dialect
	// Mute is set if nothing can be asked of it: no identity, catalog or transaction state.
	Mute bool
	// Embedded is set if it runs in this process, on a file that a connection keeps
	// open whatever happens to its path.
	Embedded bool
	// DatabasesAreSchemas is set if a connection can reach every database of its server.
	DatabasesAreSchemas bool
	// BuiltinSize is the heap that the catalog takes for built-in names.
	BuiltinSize int

	// ListsTemporary is set if the identity shows temporary objects, and
	// TemporaryCode if those include views and triggers.
	ListsTemporary, TemporaryCode bool
	// HiddenSettings is set if the server reports some settings only when asked by name.
	HiddenSettings bool
	// Diagnostics is set if a statement can ask about the one before it, so that a
	// question of the cache's would change its answer.
	Diagnostics bool
	// ReusesParse is set if drivers may prepare a repeated statement unasked, and the
	// server then keeps the meaning that it first gave to the names and literals.
	ReusesParse bool
	// ConvertsAlike is set if drivers convert an argument in one way, whether or not
	// its statement is prepared.
	ConvertsAlike bool
	// SendsAllRows is set if closing a result reads the rest of it. Other databases
	// compute each row when it is asked for.
	SendsAllRows bool

	// ReturnsUnchanged is set if a write's RETURNING can list rows that it left as they were.
	ReturnsUnchanged bool
	// CommitsImplicitly is set if a write can show with no COMMIT in sight.
	CommitsImplicitly bool
	// Autocommit is set if that is a setting, and if SET TRANSACTION applies to the
	// next transaction. An error or a change of settings may then end the open one.
	Autocommit bool
	// ErrorsRollBack is set if some errors end the transaction.
	ErrorsRollBack bool
	// RefusedCommitEnds is set if a COMMIT that the server refuses rolls the transaction back.
	RefusedCommitEnds bool
	// SavepointBegins is set if a savepoint outside a transaction begins one.
	SavepointBegins bool

	// ClockWordQuery returns a query that has a row if the column holds a text that, used
	// in this way, may be a word such as "now". It is nil if no text names the clock.
	ClockWordQuery func(catalog.TextColumn) string
	// Windows is nil if the database cannot be asked about a moving bound.
	Windows *WindowSQL
}

// ClockWordSelect starts each ClockWordQuery.
const ClockWordSelect = "select 1 as freshsql_clock_word from "

// IsClockWordQuery reports whether a ClockWordQuery made the text.
func IsClockWordQuery(text string) bool { return strings.HasPrefix(text, ClockWordSelect) }
