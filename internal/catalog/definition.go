// Package catalog expands the names in a statement to the tables that it reads
// and writes. It is pure data: package dialect reads it from a database.
package catalog

import "github.com/freshsql/freshsql/parser"

// A Name identifies a relation or function, spelled as the database stores it.
// Schema is the database in MySQL, and "main" in SQLite.
type Name struct{ Schema, Name string }

func (n Name) String() string {
	if n.Schema == "" {
		return n.Name
	}
	return n.Schema + "." + n.Name
}

// A Definition is what a database says of its own schema.
type Definition struct {
	// Syntax is that of the SQL text in the definition.
	Syntax    parser.Syntax
	Relations []Relation
	// Functions holds the user's and, in PostgreSQL, the built-in ones.
	Functions []Function
	// Operators and Types hold only those that users or extensions made.
	Operators []Operator
	Types     []Type
	// Casts are the functions of users' casts between built-in types, which any
	// expression may set off.
	Casts []Name
	// References lists, for each table, those that have any foreign key to it,
	// which TRUNCATE CASCADE follows. It is nil if they are not known.
	References map[Name][]Name
	// Members lists the roles that have each one named in an Audience, itself included.
	// Exempt are those that no row security binds.
	Members map[string][]string
	Exempt  []string
	// Partial is set if a lock hid some definitions. The rest is safe to use, but
	// the fingerprint will not say when to read it again.
	Partial bool
}

// A Kind says where a relation's rows come from.
type Kind uint8

// The kinds of relation.
const (
	// Table is an ordinary or partitioned local table.
	Table Kind = iota
	View
	MaterializedView
	Sequence
	// Foreign is a foreign, virtual or federated table: its rows can change unseen.
	Foreign
	// System is one of the database's own tables or views.
	System
)

// A Relation is anything that a statement can select from.
type Relation struct {
	Name Name
	Kind Kind
	// Columns are in the order of their definition. They are nil if they are not
	// known, and MySQL leaves out those on which the role has no privilege.
	Columns []Column
	// Query defines a view or materialized view. It is empty if the role may not see it.
	Query string
	// Parents are the tables that this one is a partition of, or inherits from.
	Parents []Name
	// Policies are the expressions that both reads and writes evaluate: row
	// security, MySQL's virtual columns, casts that need no mention.
	Policies []string
	// Audiences limits those of row security, by their place in Policies.
	Audiences map[int]Audience
	// Expressions are evaluated by writes: defaults, checks, generated columns.
	Expressions []string
	// Keys are this table's foreign keys that have an action.
	Keys     []ForeignKey
	Triggers []Trigger
	// Hidden is set if the role cannot see all that a write here sets off.
	Hidden bool
	// ExternalStorage is set if its rows may change apart from the server's commits:
	// it is distributed, or its storage is neither PostgreSQL's heap nor InnoDB.
	ExternalStorage bool
	// Replaces is set if an insert or update may delete rows (ON CONFLICT REPLACE).
	Replaces bool
	// BytewiseKeys is set if no unique index takes different texts for equal.
	BytewiseKeys bool
}

// Events is a set of kinds of write.
type Events uint8

// The kinds of write.
const (
	Insert Events = 1 << iota
	Update
	Delete
	Truncate
)

// A ForeignKey carries a write from its parent to the table that has the key.
type ForeignKey struct {
	Parent Name
	// OnDelete and OnUpdate are what happens to the child: Delete, Update or nothing.
	OnDelete, OnUpdate Events
	// References lists the columns of the parent. It is nil if they are not known.
	References []string
}

// A Trigger is a trigger or a rule. It has a Function or a Body; with neither,
// the role may not see what it does.
type Trigger struct {
	On       Events
	Function Name
	// Body is SQL that runs: the whole definition will do.
	Body string
	// Rule is set for PostgreSQL's rules, which can report rows without writing.
	Rule bool
	// KeepsRow is set in PostgreSQL and MySQL if it cannot assign to the row that is being
	// written: it fires afterwards, say.
	KeepsRow bool
	// Sets names the only column that its Function assigns, if that is a built-in one.
	Sets string
}

// Volatility is what a function declares of itself.
type Volatility uint8

// PostgreSQL's three classes. MySQL enforces no declaration, so all of its
// routines are Volatile and are judged by their bodies.
const (
	Volatile Volatility = iota
	Stable
	Immutable
)

// A Function is one overload of a function, procedure or aggregate.
type Function struct {
	Name       Name
	Volatility Volatility
	BuiltIn    bool
	// Body is SQL or procedural SQL. It is empty for other languages, and if the
	// role may not see it. The defaults of the arguments are an overload of their own.
	Body string
	// Calls are the functions that an aggregate is made of.
	Calls []Name
	// Types are the users' types among its arguments and results.
	Types []Name
	// NoField is set if it cannot take one argument alone, so that x.name is no call of it.
	NoField bool
	// OwnZone is set if it runs with a time zone, or a style of dates, of its own.
	OwnZone bool
	// RiskyTime is set if it takes or returns a type whose conversions read the
	// clock: PostgreSQL's timetz, or MySQL's TIME.
	RiskyTime bool
	// Parameters holds the type of each that has a name, and Result that of the result,
	// in PostgreSQL. A domain has its base type, and an array that of its elements.
	Parameters map[string]string
	Result     string
}

// An Operator calls a function that the statement does not name.
type Operator struct {
	Symbol   string
	Function Name
}

// A Type runs code when a value is cast to it: a domain's checks, a cast's function.
type Type struct {
	Name        Name
	Expressions []string
	Calls       []Name
	// HasTimeTZ is set if timetz is among the types that it is made of.
	HasTimeTZ bool
}
