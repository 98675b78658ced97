package parser

import "math"

// A clause says what a comma leads to.
type clause uint8

const (
	inExpression clause = iota
	inWith              // the next CTE
	inFrom              // the next table
	inCondition         // the next table, though a join's ON is being read
	inAssignment        // the next variable of a SET in a MySQL routine
)

// A frame is the state of the token pass at one level of brackets.
type frame struct {
	// call is the function whose arguments these are, if it has a name.
	call Mention
	// written is the latest target, to which a later clause may do more.
	written Mention
	// cte comes into scope when the frame closes.
	cte    string
	opened int // the index of the bracket
	scope  int // how many CTEs were in scope outside
	clause clause
	// table is set when the next name must be a table.
	table bool
	// target is what happens to the next table or, with several, to each in the clause.
	target  Writes
	several bool
	// aliases is set while the targets may be aliases, as in MySQL's DELETE a FROM t a.
	aliases   bool
	writes    bool // the statement at this level is DML
	using     bool // a USING would list tables
	recursive bool
}

// maxDepth bounds the nesting of brackets, far above what any database accepts.
const maxDepth = 100_000

func (p *parser) top() *frame { return &p.frames[len(p.frames)-1] }

// scan is the token pass. It gives every name a role by its place: a table can
// stand only after a few keywords, or after a comma or bracket in their clause.
func (p *parser) scan(ts tokens) {
	p.ts, p.ctes = ts, cteScope{}
	if p.frames == nil {
		p.frames = make([]frame, 0, 4)
	}
	p.frames = append(p.frames[:0], frame{})
	first := len(p.Mentions)
	for p.i = 0; p.i < len(ts) && len(p.frames) <= maxDepth; p.i++ {
		switch t := ts[p.i]; t.kind {
		case tokenWord:
			if !p.keyword(t.text) {
				p.name()
			}
		case tokenQuoted:
			p.ClockText = p.ClockText || p.Dialect == SQLite && NamesClock(SQLite, t.text)
			p.name()
		case tokenString:
			p.literal(t.text)
		case tokenSymbol:
			p.punctuation(t.text)
		default:
			p.value(t)
		}
	}
	p.ctes.excuse(p.Mentions[first:])
	p.doubt = p.doubt || len(p.frames) > 1
}

func (p *parser) value(t token) {
	switch t.kind {
	case tokenPlaceholder:
		p.placeholders.add(t.text, p.Dialect)
	case tokenVariable:
		if !p.isSessionVariable() {
			p.Unstable = t.text
		}
	}
	if f := p.top(); f.table { // the table is chosen elsewhere
		f.table = false
		p.Unstable = "FROM"
		p.WritesAll = p.WritesAll || f.target != 0
	}
}

func (p *parser) literal(text string) {
	f := p.top()
	switch {
	case p.Dialect == SQLite && (f.table || p.ts.word(p.i+1) == "."):
		p.name()
	case f.table:
		f.table = false
		p.mention(Mention{Role: File})
	case beforePattern[p.ts.word(p.i-1)] && p.ts.word(p.i+1) != "::":
	default:
		p.ClockText = p.ClockText || NamesClock(p.Dialect, text)
	}
}

// beforePattern lists the operators whose right side is never a date.
var beforePattern = setOf("like ilike ~~ !~~ ~~* !~~* ~ !~ ~* !~* ->>")

func (p *parser) punctuation(symbol string) {
	switch f := p.top(); symbol {
	case "(":
		p.open(Mention{})
	case ")":
		p.close()
	case "[":
		p.open(Mention{})
		p.top().table = p.top().table && p.Dialect == Generic // SQL Server's [name]
	case "]":
		p.close()
	case ",":
		p.comma(f)
	case ";":
		p.ctes.leave(f.scope)
		*f = frame{opened: f.opened, scope: f.scope}
	case ".":
		if !f.table && p.ts.at(p.i+1).isName() { // (row).field, which PostgreSQL may take for field(row)
			p.i++
			p.member(p.ts[p.i].text)
		}
	case "::":
		p.label()
	case "{": // ClickHouse's {name:Type}
		after := p.ts.at(p.i + 2)
		if p.Dialect == Generic && p.ts.at(p.i+1).isName() && after.text != "" && after.text[0] == ':' {
			p.placeholders.add(":"+p.ts[p.i+1].text, Generic)
			p.i += 2
		}
	case "-":
		if arrow := p.ts.word(p.i + 1); p.Dialect == SQLite && (arrow == ">" || arrow == ">>") {
			p.sqliteOperator("-" + arrow)
		}
		p.operators(symbol)
	case "!=":
		p.operators("<>")
	default:
		p.operators(symbol)
	}
}

func (p *parser) member(name string) {
	if p.ts.word(p.i+1) == "(" {
		p.i++
		p.open(Mention{Name: name, Role: Call})
	} else if p.Dialect == Postgres {
		p.mention(Mention{Name: name, Role: Call, Optional: true, Args: 1})
	}
}

func (p *parser) operators(symbols ...string) {
	if p.Dialect == Postgres {
		for _, symbol := range symbols {
			p.mention(Mention{Name: symbol, Role: Operator})
		}
	}
}

func (p *parser) open(call Mention) {
	outer := p.top()
	inner := frame{call: call, opened: p.i, scope: len(p.ctes.names)}
	if outer.table { // a join in brackets, or a subquery
		inner.clause, inner.table = inFrom, true
		inner.target, inner.several = outer.target, outer.several
		outer.table = false
	}
	p.frames = append(p.frames, inner)
}

// noArguments may stand alone in a call: SQLite takes date(*) for date().
var noArguments = setOf("* all distinct")

func (p *parser) close() {
	if len(p.frames) == 1 {
		p.doubt = true
		return
	}
	f := *p.top()
	p.frames = p.frames[:len(p.frames)-1]
	p.ctes.leave(f.scope)
	if f.cte != "" {
		p.ctes.enter(f.cte)
	}
	if f.call.Role != Call {
		return
	}
	if p.ts.skip(f.opened+1, noArguments) < p.i && f.call.Args < math.MaxUint8 {
		f.call.Args++
	}
	f.call.Listed = p.sessionCall(f.call.Name, f.opened)
	p.mention(f.call)
}

func (p *parser) comma(f *frame) {
	if f.call.Args < math.MaxUint8 {
		f.call.Args++
	}
	switch f.clause {
	case inFrom, inCondition:
		f.expectTable()
	case inWith:
		p.commonTable(p.i + 1)
	case inAssignment:
		p.assign()
	case inExpression:
	}
}

func (f *frame) expectTable() { f.clause, f.table = inFrom, true }

func (f *frame) endTables() {
	f.clause, f.table, f.target, f.several, f.aliases, f.using = inExpression, false, 0, false, false, false
}

// qualified reads a dotted name, and stops at its last part.
func (p *parser) qualified() (m Mention) {
	m.Name = p.part(p.i)
	for p.ts.word(p.i+1) == "." && p.isPart(p.i+2) {
		p.i += 2
		m.Schema, m.Name = m.Name, p.part(p.i)
	}
	return m
}

func (p *parser) isPart(i int) bool {
	return p.ts.at(i).isName() || p.Dialect == SQLite && p.ts.at(i).kind == tokenString
}

func (p *parser) part(i int) string {
	if p.ts[i].kind == tokenString {
		return Fold(p.Dialect, p.ts[i].text)
	}
	return p.ts[i].text
}

// label reads a name that is an alias or a type, whatever it spells.
func (p *parser) label() {
	if p.ts.at(p.i + 1).isName() {
		p.i++
		p.word(p.qualified().Name)
	}
}

func (p *parser) word(name string) {
	if p.Dialect == Postgres || p.Dialect == Generic {
		p.mention(Mention{Name: name, Role: Word})
	}
}

func (p *parser) name() {
	f, first := p.top(), p.i
	m := p.qualified()
	next := p.ts.word(p.i + 1)
	switch {
	case next == "(" && (!f.table || f.target == 0):
		if f.table && p.Dialect == SQLite { // a virtual table takes arguments
			p.mention(Mention{Schema: m.Schema, Name: m.Name, Optional: true})
		}
		m.Role, m.Optional = Call, f.clause == inFrom && !f.table // an alias that names its columns
		f.table = false
		p.i++
		p.open(m)
	case f.table:
		p.table(f, m)
	case p.i > first:
		m.Role = Field
		p.mention(m)
	case next != ".":
		p.word(m.Name)
		if p.Dialect == Generic { // whose grammar is unknown, so that any word may be a table
			p.mention(Mention{Name: m.Name, Optional: true})
		}
	}
}

func (p *parser) table(f *frame, m Mention) {
	f.table = false
	m.Writes, m.Optional = f.target, f.aliases
	if m.Writes != 0 {
		p.targets++
		f.written = m
	}
	if !f.several {
		f.target = 0
	}
	if m.Schema == "" && p.ctes.visible[m.Name] > 0 && (m.Writes == 0 || p.Dialect == MySQL) {
		if m.Writes == 0 && p.Dialect != Generic && !p.capitalized[m.Name] {
			return
		}
		m.Optional = true // the server may take it for the table
	}
	p.mention(m)
}
