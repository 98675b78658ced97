package parser

import "strings"

var joinKinds = setOf("natural inner cross left right full outer")

// joinEnd returns the index after the words of a join that begins here, or zero.
func (p *outliner) joinEnd() int {
	i := p.i
	for i < p.i+3 && joinKinds[p.ts.word(i)] {
		i++
	}
	if word := p.ts.word(i); word == "join" || word == "straight_join" && p.Dialect == MySQL {
		return i + 1
	}
	return 0
}

func (p *outliner) endsJoin() bool {
	word := p.word()
	return word == "," || word == "where" || word == "set" && p.Dialect != Postgres || p.joinEnd() > 0 || p.endsClause()
}

// from reads a list of tables and joins.
func (p *outliner) from(b *Block) {
	first := len(b.Tables)
	for p.entry(b); !p.failed; {
		switch end := p.joinEnd(); {
		case end > 0:
			p.join(b, first, end)
		case p.accept(","):
			if p.Dialect != SQLite { // where a comma binds as tightly as JOIN
				first = len(b.Tables)
			}
			p.entry(b)
		default:
			p.require(p.word() != "on" || p.ts.word(p.i+1) == "conflict" || p.ts.word(p.i+1) == "duplicate")
			return
		}
	}
}

func (p *outliner) join(b *Block, first, end int) {
	var keepsLeft, keepsRight, natural bool
	for ; p.i < end; p.i++ {
		word := p.word()
		keepsLeft = keepsLeft || word == "left" || word == "full"
		keepsRight = keepsRight || word == "right" || word == "full"
		natural = natural || word == "natural"
	}
	b.Star, b.Merges, b.KeepsRight = b.Star || natural, b.Merges || natural, b.KeepsRight || keepsRight
	middle := len(b.Tables)
	p.entry(b)
	both := Range{first, len(b.Tables)}
	restricts := both
	if keepsLeft {
		restricts.From = middle
	}
	if keepsRight {
		restricts.To = middle
	}
	switch {
	case p.word() != "on" && p.word() != "using", p.ts.are(p.i, "on", "conflict"), p.ts.are(p.i, "on", "duplicate"):
		p.require(natural || !keepsLeft && !keepsRight) // else its ON follows other joins
	case p.accept("on"):
		p.filter(b, both, restricts, p.endsJoin)
	case p.accept("using"):
		f := &Filter{Restricts: restricts}
		b.Merges, b.Filters = true, append(b.Filters, f)
		for _, name := range p.names() {
			p.note("", name)
			f.Comparisons = append(f.Comparisons, Comparison{
				Operator: "=",
				Left:     &Operand{Kind: ColumnOperand, Text: name, Among: Range{first, middle}},
				Right:    &Operand{Kind: ColumnOperand, Text: name, Among: Range{middle, both.To}},
			})
		}
	}
}

var afterArm = setOf(") union except intersect order limit offset fetch")

// isQuery reports whether the bracket at i holds a query.
func (p *outliner) isQuery(i int) bool {
	switch p.ts.word(i + 1) {
	case "select", "with", "table":
		return true
	case "values":
		return p.ts.word(i+2) == "(" || p.ts.word(i+2) == "row"
	case "(":
		return afterArm[p.ts.word(p.after(i+1))] && p.isQuery(i+1)
	}
	return false
}

// brackets scans from an opening bracket through the closing one.
func (p *outliner) brackets() {
	end := p.after(p.i)
	p.scan(func() bool { return p.i >= end })
}

// entry reads a table, a subquery, a function, or joins in brackets.
func (p *outliner) entry(b *Block) {
	if p.Dialect == Postgres || p.Dialect == MySQL && p.ts.word(p.i+1) == "(" {
		p.accept("lateral")
	}
	var ref TableRef
	switch {
	case p.word() != "(":
		if ref = p.tableName(); p.word() == "(" {
			ref.Schema, ref.Name = "", ""
			p.brackets()
			p.accept("with", "ordinality")
		}
	case p.isQuery(p.i):
		p.brackets()
	default:
		p.i++
		p.from(b)
		p.require(p.accept(")"))
		return
	}
	p.alias(&ref)
	if ref.Renamed = p.word() == "("; ref.Renamed {
		p.brackets()
	}
	for p.atIndexHint() && p.require(p.ts.word(p.i+2) == "(") {
		p.i = p.after(p.i + 2)
	}
	p.addTable(b, ref)
}

var indexHints = setOf("use force ignore")

func (p *outliner) atIndexHint() bool {
	return p.Dialect == MySQL && indexHints[p.word()] && (p.ts.word(p.i+1) == "index" || p.ts.word(p.i+1) == "key")
}

func (p *outliner) tableName() (ref TableRef) {
	if p.Dialect == Postgres {
		p.accept("only")
	}
	for ref.Name = p.name(); p.accept("."); {
		ref.Schema, ref.Name = ref.Name, p.name()
	}
	ref.Alias = ref.Name
	return ref
}

var notAliases = setOf("using set partition from")

// alias follows a table's name or its closing bracket.
func (p *outliner) alias(ref *TableRef) {
	if p.accept("as") || p.ts.at(p.i).isName() && !notAliases[p.word()] && !p.endsJoin() && !p.atIndexHint() {
		ref.Alias = p.name()
	}
	if p.failed || p.Dialect == Postgres || !p.ts.at(p.i-1).isName() {
		return
	}
	// Names are folded, but the server may tell two aliases apart by case.
	if p.spellings == nil {
		p.spellings = map[string]string{}
	}
	spelling := strings.Trim(p.source(p.i-1), "`\"[]")
	earlier, seen := p.spellings[ref.Alias]
	p.require(!seen || earlier == spelling || p.Dialect == SQLite && Lower(earlier) == Lower(spelling))
	p.spellings[ref.Alias] = spelling
}

func (p *outliner) addTable(b *Block, ref TableRef) {
	b.Tables = append(b.Tables, ref)
	p.tables++
	p.require(p.tables <= maxOutlineTables)
}

// vectorDistances are pgvector's operators.
var vectorDistances = setOf("<-> <=> <#> <+> <~> <%>")
