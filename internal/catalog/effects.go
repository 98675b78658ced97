package catalog

import "github.com/freshsql/freshsql/parser"

// Options are the parts of a session and a configuration that decide what a
// statement's words mean.
type Options struct {
	Syntax parser.Syntax
	// Path lists the schemas in which an unqualified name is looked up. If it is
	// nil the name stands for its namesakes in every schema.
	Path []string
	// Role is the current one, or "" if that is not known.
	Role string
	// Functions are those that the user declares to depend on their arguments
	// alone, as typed. "*" stands for all but known clocks and the like.
	Functions []string
	// Application lists the functions that the program has given an SQLite connection.
	Application ApplicationFunctions
}

// Effects is what one text, of any number of statements, reads and does.
type Effects struct {
	// Query is set if the text is one statement that has the form of a read.
	// It may still write, through a function.
	Query bool
	// Reads lists the relations whose change can change the result, views
	// included, each once. Under the generic dialect it lists every word that
	// may be one.
	Reads []Read
	// Refusal is why the result must not be cached, or the zero value. Clock is
	// given only if nothing else stands in the way.
	Refusal Refusal
	// Steps are the expressions by which a read uses the clock only to the day or the like.
	// Its result holds while they keep their values.
	Steps []parser.Snippet
	// ClockArguments is set if a bound text such as "now" could read the clock.
	ClockArguments bool
	// CutArguments is set if a part of a bound text could, joined to others.
	CutArguments bool
	// TextColumns are taken for dates, so the read depends on the clock if one holds such a text.
	TextColumns []TextColumn
	// Placeholders is how many arguments the text needs. It is counted under
	// the generic dialect only.
	Placeholders int

	// Writes lists the tables that may change, each once.
	Writes []Name
	// IndirectReads and IndirectWrites list the tables that are also, or only, reached
	// by a view, function, policy, trigger, rule or cascade.
	IndirectReads, IndirectWrites []Name
	// WritesAll is set if any table may change.
	WritesAll bool
	// Plain is set for a single statement of plain DML on ordinary or
	// partitioned local tables without rules: if it reports a row, it wrote.
	Plain bool
	IDs   IDUse
	// DDL is set if the text changes the schema or rights. It implies WritesAll.
	DDL bool
	// Opaque is set if the text runs code that cannot be followed, which may
	// include DDL. It implies WritesAll.
	Opaque bool
	// Session is set if the role, settings or name resolution may change for
	// longer than the transaction.
	Session bool
	// Switches is set if Session is, and only for settings that State lists.
	Switches bool
	// Local is set if name resolution may change until the transaction ends, as
	// after SET LOCAL. Until then, later texts need a nil Options.Path. In MySQL
	// it stands for a setting of the next transaction.
	Local bool
	// Commits is set if MySQL commits the open transaction before the text runs,
	// as it does for DDL, TRUNCATE and LOCK TABLES. Control does not list that.
	Commits bool
	// Diagnostic is set if the text asks about the statement before it, so that
	// no other may be sent between the two.
	Diagnostic bool
	// State lists the settings and advisory locks that the text and its functions name.
	State []parser.StateUse
	// Secured is set if it follows a policy that another role may be spared.
	Secured bool
	// Extension is set if it calls a function in C, which may read any setting.
	Extension bool
	// Temporary is set if the text may create objects that only its connection
	// sees, or attach a database. It implies Session.
	Temporary bool
	// Rivals is set if a name in the text has several meanings within reach. A
	// statement that PostgreSQL parsed before one was added keeps the earlier one.
	Rivals bool
	// Control lists the transaction control in the text, in order.
	Control []parser.Control
	// Statements is how many statements the text has.
	Statements int
	// Unknown is set if a name that the catalog lacks stands where a table or
	// function must: the catalog may be out of date.
	Unknown bool
}

// A Read is a relation that a result depends on.
type Read struct {
	Name Name
	Kind Kind
	// Via is how the statement reaches it, outermost first, such as
	// "view public.sales". It is empty if the statement names it.
	Via []string
	// Doubtful is set under the generic dialect for a word that does not stand
	// where a table must.
	Doubtful bool
}

// A Refusal says why a result must not be cached.
type Refusal struct {
	Cause Cause
	// Subject is the name or keyword at fault. It is never a literal of the statement.
	Subject string
}

// A Cause is a kind of Refusal.
type Cause uint8

// The causes of a Refusal.
const (
	None Cause = iota
	// NotARead is a write, DDL, or any other statement but a query.
	NotARead
	SeveralStatements
	Clock
	// Unstable is a function or variable whose value its arguments do not fix.
	Unstable
	// Locks is FOR UPDATE and its kin.
	Locks
	// Unwatchable is a sequence, or a foreign, virtual or system table.
	Unwatchable
	UnknownName
	// Unfollowable is a definition that is hidden or dynamic, or text that is
	// malformed or past a limit.
	Unfollowable
)

// Stores reports whether the relation certainly holds rows of its own.
func (r Read) Stores() bool { return r.Kind != View && !r.Doubtful }
