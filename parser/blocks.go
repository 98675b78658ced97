package parser

import (
	"errors"
	"strconv"
)

// An Outline is one query or DML statement, cut into blocks. Unlike a Tree it is strict:
// it lists every use of a table, or there is no outline.
type Outline struct {
	Blocks []*Block
	// Names holds every word that may be a column, by its qualifier or "". It includes "*".
	Names map[string]map[string]bool
	// CTEs holds the names that WITH defines, in any scope.
	CTEs map[string]bool
	// Parameters is how many arguments the statement takes.
	Parameters int
}

// A Block is one SELECT, INSERT, UPDATE or DELETE, without the queries inside it.
type Block struct {
	// Tables begins with the target of a write.
	Tables  []TableRef
	Filters []*Filter
	// Star is set if the block reads every column of its tables, by * or a natural join.
	Star bool
	// Merges is set if USING or NATURAL makes one column of two.
	Merges bool
	// KeepsRight is set if there is a right or full join.
	KeepsRight bool
	Write      *Write
}

// A TableRef is one entry of FROM. Its Name is empty for a subquery or a function.
type TableRef struct {
	Schema, Name, Alias string
	// Renamed is set if the alias gives the columns other names.
	Renamed bool
}

// A Range is some neighbouring tables of a block. It excludes To.
type Range struct{ From, To int }

// A Filter is a WHERE, ON or USING.
type Filter struct {
	// Restricts are the tables whose rows count only if they pass.
	Restricts Range
	// Comparisons must all be true for a row to pass.
	Comparisons []Comparison
	// Partial is set if the filter says more than its comparisons do.
	Partial bool
}

// These limits keep the stack small, and the work linear in the text.
const (
	maxOutlineDepth  = 100
	maxOutlineTables = 256
	// MaxList is the most values or rows of a list that an outline keeps.
	MaxList = 1000
)

var errOutline = errors.New("the statement has a form that is not analysed")

// ParseOutline reads one statement. Its error repeats nothing of the text.
func ParseOutline(text string, s Syntax) (*Outline, error) {
	p := outliner{Syntax: s, text: text, Outline: &Outline{Names: map[string]map[string]bool{}}}
	p.tokenize()
	if !p.failed {
		p.statement()
	}
	if p.failed || p.i != len(p.ts) {
		return nil, errOutline
	}
	p.findComparisons()
	return p.Outline, nil
}

type outliner struct {
	*Outline
	Syntax
	text   string
	ts     tokens
	places []place
	i      int
	failed bool
	tables int
	// uses counts the placeholders of each number.
	uses map[int32]int
	// spellings holds how each alias was written.
	spellings map[string]string
	mask
}

// A place is where a token stands in the text.
type place struct {
	start, end int32
	// link is the index of a bracket's partner, or the number of a placeholder.
	link int32
}

func (p *outliner) tokenize() {
	l := lexer{Syntax: p.Syntax, text: p.text}
	room := min(len(p.text)/3+4, 4096)
	p.ts, p.places = make(tokens, 0, room), make([]place, 0, room)
	open, named := make([]int32, 0, maxOutlineDepth+1), map[string]int32{}
	for t := l.token(); t.kind != tokenEnd && !p.failed; t = l.token() {
		at, i := place{start: int32(l.start), end: int32(l.pos)}, int32(len(p.ts))
		switch {
		case t.kind == tokenPlaceholder:
			at.link = p.number(t.text, named)
		case t.kind != tokenSymbol:
		case t.text == "(", t.text == "[":
			open = append(open, i)
			p.require(len(open) <= maxOutlineDepth)
		case (t.text == ")" || t.text == "]") && p.require(len(open) > 0):
			at.link, open = open[len(open)-1], open[:len(open)-1]
			p.places[at.link].link = i
		}
		p.ts, p.places = append(p.ts, t), append(p.places, at)
	}
	for p.ts.word(len(p.ts)-1) == ";" {
		p.ts = p.ts[:len(p.ts)-1]
	}
	p.require(len(open) == 0 && !l.doubt && !l.versioned && p.Dialect != Generic && len(p.text) < 1<<30)
}

// number returns the number that the database gives a placeholder.
func (p *outliner) number(source string, named map[string]int32) int32 {
	n := int32(p.Parameters + 1)
	switch {
	case source == "?":
	case source[0] == '?' || p.Dialect == Postgres:
		written, err := strconv.ParseUint(source[1:], 10, 24)
		p.require(err == nil && written > 0)
		n = int32(written)
	case named[source] != 0:
		n = named[source]
	default:
		named[source] = n
	}
	if p.Dialect == Postgres {
		if p.uses == nil {
			p.uses = map[int32]int{}
		}
		p.uses[n]++
	}
	p.Parameters = max(p.Parameters, int(n))
	return n
}

func (p *outliner) require(holds bool) bool {
	p.failed = p.failed || !holds
	return holds
}

func (p *outliner) word() string        { return p.ts.word(p.i) }
func (p *outliner) partner(i int) int   { return int(p.places[i].link) }
func (p *outliner) source(i int) string { return p.text[p.places[i].start:p.places[i].end] }

// after returns the index that follows a token, or the brackets that it opens.
func (p *outliner) after(i int) int {
	if word := p.ts.word(i); word == "(" || word == "[" {
		return p.partner(i) + 1
	}
	return i + 1
}

func (p *outliner) closed() bool {
	return p.failed || p.i >= len(p.ts) || p.word() == ")" || p.word() == "]"
}

func (p *outliner) accept(words ...string) bool {
	if p.failed || !p.ts.are(p.i, words...) {
		return false
	}
	p.i += len(words)
	return true
}

func (p *outliner) name() string {
	if !p.require(p.ts.at(p.i).isName()) {
		return ""
	}
	p.i++
	return p.ts[p.i-1].text
}

// names reads a list in brackets.
func (p *outliner) names() (names []string) {
	for more := p.require(p.accept("(")); more; more = p.accept(",") {
		names = append(names, p.name())
	}
	p.require(p.accept(")"))
	return names
}

func (p *outliner) note(qualifier, name string) {
	if p.Names[qualifier] == nil {
		p.Names[qualifier] = map[string]bool{}
	}
	p.Names[qualifier][name] = true
}

func (p *outliner) block() *Block {
	b := &Block{}
	p.Blocks = append(p.Blocks, b)
	return b
}

// statement reads a query or a write, up to a closing bracket.
func (p *outliner) statement() {
	if p.accept("with") {
		p.accept("recursive")
		for more := true; more; more = p.accept(",") {
			p.commonTable()
		}
	}
	if !p.write() {
		p.require(queryVerbs[p.word()])
		p.scan(nil)
	}
}

func (p *outliner) commonTable() {
	p.CTEs = wordSet(p.CTEs).with(p.name())
	if p.word() == "(" {
		p.names()
	}
	p.require(p.accept("as"))
	p.i = p.ts.skip(p.i, materialized)
	if p.require(p.accept("(")) {
		p.statement()
		p.require(p.accept(")"))
	}
}

// scan notes the names and reads the queries, up to a closing bracket or until ends reports true.
func (p *outliner) scan(ends func() bool) {
	for !p.closed() && (ends == nil || !ends()) {
		switch t, word := p.ts[p.i], p.word(); {
		case word == "(", word == "[":
			if p.i++; p.word() == "with" {
				p.statement()
			}
			p.scan(nil)
			p.i++
		case word == "select":
			p.query()
		case word == "as" && p.ts.at(p.i+1).isName():
			p.require(p.ts.word(p.i+1) != "materialized")
			p.i += 2
		case word == "table", word == "join", word == "{", word == ";", word == "as" && p.ts.word(p.i+1) == "(" && p.isQuery(p.i+1),
			p.Dialect == SQLite && word == "in" && p.ts.word(p.i+1) != "(",
			t.kind == tokenString && (p.ts.word(p.i-1) == "." || p.ts.word(p.i+1) == "."):
			p.failed = true // these may name a table or a column in a way that is not followed
		case word == "against" && p.Dialect == MySQL && p.ts.word(p.i+1) == "(":
			p.failed = true // a row's relevance depends on all the others
		case p.Dialect == Postgres && vectorDistances[word]:
			p.failed = true // an approximate index finds the nearest of all rows, and only then applies the conditions
		case t.isName():
			p.reference()
		default:
			p.i++
		}
	}
}

// reference notes a dotted name.
func (p *outliner) reference() {
	qualifier, name := "", p.name()
	for p.word() == "." && (p.ts.at(p.i+1).isName() || p.ts.word(p.i+1) == "*") {
		qualifier, name = name, p.ts[p.i+1].text
		p.i += 2
	}
	p.note(qualifier, name)
}

var afterStar = setOf(", from into")

// query reads one SELECT through its WHERE. What follows restricts nothing, and is left to scan.
func (p *outliner) query() {
	b := p.block()
	p.i++
	p.scan(func() bool {
		b.Star = b.Star || p.word() == "*" && afterStar[p.ts.word(p.i+1)]
		return p.atFrom() || p.word() == "where" || p.word() != "group" && p.endsClause()
	})
	if p.accept("from") {
		p.from(b)
	}
	p.where(b)
	p.require(p.word() != "into")
}

func (p *outliner) atFrom() bool {
	return p.word() == "from" && !p.ts.are(p.i-2, "is", "distinct") && !p.ts.are(p.i-3, "is", "not", "distinct")
}

var (
	lockStrengths = setOf("update share no key")
	beforeArm     = setOf("select all distinct values (")
)

// endsClause reports whether a clause that follows WHERE begins here. A word that may
// be a column does not count: a condition that is cut short could lose an OR.
func (p *outliner) endsClause() bool {
	switch next := p.ts.word(p.i + 1); p.word() {
	case "group", "having", "order", "limit", "union", "select", "into":
		return true
	case "on":
		return p.ts.word(p.i-1) != "distinct"
	case "except", "intersect":
		return beforeArm[next]
	case "window":
		return p.ts.are(p.i+2, "as", "(")
	case "for":
		return lockStrengths[next]
	case "offset", "fetch":
		return p.Dialect == Postgres
	case "returning":
		// MySQL, unlike MariaDB, lets it name a column.
		before := p.ts.at(p.i - 1)
		return p.Dialect != MySQL || before.kind != tokenWord && before.kind != tokenSymbol || before.text == ")"
	}
	return false
}

func (p *outliner) where(b *Block) {
	if all := (Range{0, len(b.Tables)}); p.accept("where") {
		p.filter(b, all, all, p.endsClause)
	}
	p.require(p.closed() || p.endsClause())
}

func (p *outliner) filter(b *Block, sees, restricts Range, ends func() bool) {
	from := p.i
	if p.scan(ends); !p.failed {
		f := &Filter{Restricts: restricts}
		b.Filters = append(b.Filters, f)
		p.maskFilter(f, sees, from, p.i)
	}
}
