package parser

// Facts is what a text shows without a catalog. Its strings may share memory
// with the text.
type Facts struct {
	Statements int
	// Verb is the first word of the first statement, if that is a known keyword.
	Verb string
	// Query is set for one statement that has the form of a read, and DML for
	// one INSERT, UPDATE, DELETE, REPLACE or MERGE.
	Query, DML bool
	Mentions   []Mention
	Control    []Control
	// Placeholders is how many arguments the text needs. Outside the generic
	// dialect it only tells none from some.
	Placeholders int

	// Clock, Unstable and Lock hold a keyword that reads the time, that reads or
	// changes other state, and that takes a lock.
	Clock, Unstable, Lock string
	// Notifies is set if the text has a NOTIFY.
	Notifies bool
	// ClockText is set if a literal, taken for a date, reads the clock.
	ClockText bool
	// Unclear is set if the text is malformed, or servers differ on what it says.
	Unclear bool

	// WritesAll is set for a write whose tables the text does not name.
	WritesAll bool
	DDL       bool
	// Opaque is set for dynamic SQL, and for statements that are not understood.
	Opaque bool
	// Procedure is set if the text calls one, or runs a statement held elsewhere.
	Procedure bool
	// Session is set by a change of settings that outlasts the transaction, and
	// Local by one that does not.
	Session, Local bool
	// Switches is set if Session is, and only for settings that State lists.
	Switches bool
	// State lists the settings and locks that the text names.
	State []StateUse
	// Temporary is set if the text makes objects that only its connection sees.
	Temporary bool
	// Commits is set if MySQL commits the open transaction first.
	Commits bool
}

// A Mention is one use of a name, in the form that Fold gives.
type Mention struct {
	Schema, Name string
	Role         Role
	// Optional is set if the name need not exist: it may be an alias, say.
	Optional bool
	// Writes is what is done to a Relation. It is zero for a read.
	Writes Writes
	// Args is how many arguments a Call has, up to 255.
	Args uint8
	// Listed is set for a Call that reads a setting whose name is in Facts.State.
	Listed bool
}

// A Role is what a name may stand for, judging by its place.
type Role uint8

// The roles.
const (
	Relation Role = iota
	Call
	// Field follows a dot. In PostgreSQL it may call a function on the row.
	Field
	// Word is any other name in PostgreSQL. It may be a type.
	Word
	// Operator is one of PostgreSQL's, written or implied by a keyword, or one
	// of SQLite's that calls a function of the same name.
	Operator
	// File is a string in a table's place, which some databases open.
	File
)

// Writes is a set of kinds of write.
type Writes uint8

// The kinds of write.
const (
	Inserts Writes = 1 << iota
	Updates
	Deletes
	Truncates
	Refreshes
	// Cascades goes with Truncates.
	Cascades
)

// Parse reads a text that a client sends.
func Parse(text string, s Syntax) *Facts {
	p := newParser(text, s)
	for p.statement() {
		p.Statements++
		p.classify(p.tokens)
	}
	if p.Statements != 1 {
		p.Query, p.DML = false, false
	}
	return p.finish()
}

// ParseBody reads SQL that a database stores: a view's query, an expression, or
// a routine, trigger or rule in the database's procedural language.
func ParseBody(text string, s Syntax) *Facts {
	p := newParser(text, s)
	p.body = true
	for p.statement() {
		p.scan(withoutHeader(p.tokens))
	}
	return p.finish()
}

type parser struct {
	reader
	*Facts
	body bool

	// The state of the token pass.
	ts     tokens
	i      int
	frames []frame
	ctes   cteScope
	// targets counts the tables that are written.
	targets int

	mentioned    map[Mention]bool
	variables    wordSet
	placeholders placeholders
}

func newParser(text string, s Syntax) *parser {
	p := &parser{Facts: &Facts{Mentions: make([]Mention, 0, 8)}}
	p.lexer = lexer{Syntax: s, text: text}
	p.tokens = make(tokens, 0, min(len(text)/3+4, 1024))
	return p
}

func (p *parser) finish() *Facts {
	p.Placeholders = p.placeholders.count()
	p.Session, p.Switches = p.Session || p.Switches, p.Switches && !p.Session
	if p.versioned && (p.Query || p.targets > 0) || p.doubt {
		p.Unclear = true
	}
	return p.Facts
}

// mention drops repeats once the list is long enough for them to matter.
func (p *parser) mention(m Mention) {
	const short = 64
	if len(p.Mentions) >= short {
		if p.mentioned[m] {
			return
		}
		if p.mentioned == nil {
			p.mentioned = map[Mention]bool{}
		}
		p.mentioned[m] = true
	}
	p.Mentions = append(p.Mentions, m)
}

func (p *parser) control(op ControlOp, name string) {
	p.Control = append(p.Control, Control{Op: op, Name: name})
}
