package parser

import (
	"strconv"
	"strings"
)

// An Operand is one side of a comparison, or a value that a write stores.
type Operand struct {
	Kind OperandKind
	// Shared is set for an argument that PostgreSQL may have given the type of another place.
	Shared bool
	// Ordinal is the number of an argument.
	Ordinal int32
	// Start and End are its offsets in the text.
	Start, End int32
	// Text is a literal's content, or the name of a column or an argument.
	Text string
	// Schema and Qualifier stand before a column, and Among are the tables that it can see in its block.
	Schema, Qualifier string
	Among             Range
	// Cast is the type that the text gives a value, or each element of an array.
	Cast  string
	Items []Operand
}

// An OperandKind says what an Operand is.
type OperandKind uint8

// The kinds of operand.
const (
	// ComputedOperand is any other expression. It may end in an operator that binds
	// more loosely than the comparison, such as ISNULL.
	ComputedOperand OperandKind = iota
	ColumnOperand
	NumberOperand
	StringOperand
	// TruthOperand has the Text "true" or "false".
	TruthOperand
	NullOperand
	DefaultOperand
	ArgumentOperand
	// ListOperand is any one of its Items.
	ListOperand
	// ArrayOperand is any element of its only item.
	ArrayOperand
)

// bareValues look like columns.
var bareValues = setOf(`user current_user session_user system_user current_role current_schema current_catalog
	current_date current_time current_timestamp localtime localtimestamp utc_date utc_time utc_timestamp sysdate`)

// operand classifies the tokens from one index up to another.
func (p *outliner) operand(from, to int) (o Operand) {
	if from >= to {
		return o
	}
	o = p.uncast(from, to)
	o.Start, o.End = p.places[from].start, p.places[to-1].end
	return o
}

// uncast takes off brackets and one cast.
func (p *outliner) uncast(from, to int) Operand {
	for p.ts.word(from) == "(" && p.after(from) == to {
		from, to = from+1, to-1
	}
	marker, end := "::", to
	switch {
	case p.Dialect != SQLite && to == from+2 && typesOfLiterals[p.ts.word(from)] &&
		(p.ts[from+1].kind == tokenString || p.ts[from+1].kind == tokenPlaceholder): // pg_stat_statements shows date $1
		o := p.plain(from+1, to)
		o.Cast = p.ts[from].text
		return o
	case p.Dialect != Postgres:
		return p.plain(from, to)
	case p.ts.are(from, "cast", "(") && p.after(from+1) == to:
		marker, from, end = "as", from+2, to-1
	}
	for i := from; i < end; i = p.after(i) {
		if p.ts.word(i) != marker {
			continue
		}
		o := p.operand(from, i)
		if o.Kind == ColumnOperand || o.Cast != "" || end-i > 7 {
			return Operand{}
		}
		var words []string
		for i++; i < end; i++ {
			if word := p.ts.word(i); word != "[" && word != "]" {
				words = append(words, p.source(i))
			}
		}
		o.Cast = Lower(strings.Join(words, " "))
		return o
	}
	if end != to {
		return Operand{}
	}
	return p.plain(from, to)
}

func (p *outliner) plain(from, to int) Operand {
	t, word := p.ts.at(from), p.ts.word(from)
	switch {
	case to == from+2 && word == "-" && p.ts[from+1].kind == tokenNumber:
		return Operand{Kind: NumberOperand, Text: "-" + p.ts[from+1].text}
	case p.Dialect == Postgres && p.ts.are(from, "array", "[") && p.after(from+1) == to:
		return p.listOperand(from + 1)
	case to != from+1:
	case t.kind == tokenNumber:
		return Operand{Kind: NumberOperand, Text: t.text}
	case t.kind == tokenString && p.source(from)[0] == '\'' && !strings.Contains(p.source(from), `\`):
		return Operand{Kind: StringOperand, Text: t.text}
	case t.kind == tokenPlaceholder:
		return p.argument(from)
	case word == "null":
		return Operand{Kind: NullOperand}
	case word == "default":
		return Operand{Kind: DefaultOperand}
	case word == "true", word == "false":
		return Operand{Kind: TruthOperand, Text: word}
	case bareValues[word], p.Dialect == MySQL && (isDigit(p.source(from)[0]) || p.source(from)[0] == '"' && (!p.ANSIQuotes || p.Unsure)):
		return Operand{}
	}
	o := Operand{Kind: ColumnOperand}
	for i := from; i < to && p.ts[i].isName(); i += 2 {
		if o.Schema, o.Qualifier, o.Text = o.Qualifier, o.Text, p.ts[i].text; i+1 == to {
			return o
		}
		if p.ts.word(i+1) != "." {
			break
		}
	}
	return Operand{}
}

func (p *outliner) argument(i int) Operand {
	source, n := p.ts[i].text, p.places[i].link
	o := Operand{Kind: ArgumentOperand, Ordinal: n, Shared: p.uses[n] > 1}
	if p.Dialect != SQLite || source[0] == '?' {
		return o
	}
	written, err := strconv.ParseUint(source[1:], 10, 24)
	switch {
	case err != nil:
		o.Text = source[1:]
	case int32(written) != n: // some drivers bind $2 by its number, and some by its place
		return Operand{Kind: ListOperand, Items: []Operand{o, {Kind: ArgumentOperand, Ordinal: int32(written)}}}
	}
	return o
}

// list returns the items in the brackets that open here, up to one more than MaxList.
func (p *outliner) list(open int) (items []Operand) {
	end := p.partner(open)
	for from, i := open+1, open+1; i <= end && end > open+1 && len(items) <= MaxList; i = p.after(i) {
		if i == end || p.ts.word(i) == "," {
			items, from = append(items, p.operand(from, i)), i+1
		}
	}
	return items
}

func (p *outliner) listOperand(open int) Operand {
	if items := p.list(open); len(items) <= MaxList && !p.isQuery(open) {
		return Operand{Kind: ListOperand, Items: items}
	}
	return Operand{}
}
