package parser

import (
	"hash/maphash"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/xwb1989/sqlparser"
)

// A Comparison is one conjunct of a filter. Left is a column.
type Comparison struct {
	// Operator is =, <, <=, > or >=. IN and ANY are = with a list or an array.
	Operator    string
	Left, Right *Operand
}

// A mask is a statement's filters in the SQL that sqlparser reads: the items of one
// SELECT. Each operand is a numbered name, and each predicate that sqlparser would
// refuse, or read otherwise than the database does, is the constant 0.
type mask struct {
	masked   []byte
	filters  []*Filter
	operands []*Operand
	sees     Range
	// lost is set if it is not certain where the current filter's predicates end.
	lost bool
}

// maxMask bounds sqlparser's work.
const maxMask = 16 << 10

func (m *mask) emit(text string) { m.masked = append(append(m.masked, text...), ' ') }

func (p *outliner) maskFilter(f *Filter, sees Range, from, to int) {
	length, operands := len(p.masked), len(p.operands)
	p.sees, p.lost = sees, false
	p.emit(",")
	if p.maskCondition(from, to); p.lost || len(p.operands) == operands {
		p.masked, p.operands, f.Partial = p.masked[:length], p.operands[:operands], true
		return
	}
	p.filters = append(p.filters, f)
}

// maskCondition cuts at the operators that bind no tighter than AND.
func (p *outliner) maskCondition(from, to int) {
	var cases, betweens int
	for i := from; i < to && !p.lost; i = p.after(i) {
		connective, word := "", p.ts.word(i)
		switch {
		case p.ts.word(i-1) == ".":
		case word == "case":
			cases++
		case word == "end" && cases > 0:
			cases--
		case cases > 0:
		case word == "end", word == "then", word == "returning":
			// A column named end has closed the CASE too early. RETURNING is a column in
			// MySQL, or the next clause in MariaDB.
			p.lost = true
		case word == "between":
			betweens++
		case word == "and" && betweens > 0:
			betweens--
		case word == "and", word == "or":
			connective = word
		case p.Dialect == MySQL && (word == "xor" || word == ":" || p.ts.are(i, "|", "|")):
			connective = "or"
		}
		if connective != "" {
			p.maskPredicate(from, i)
			p.emit(connective)
			from = i + 1
		}
	}
	p.maskPredicate(from, to)
	p.lost = p.lost || len(p.masked) > maxMask
}

var (
	maskedOperators = map[string]string{"=": "=", "==": "=", "<": "<", "<=": "<=", ">": ">", ">=": ">=", "in": "in", "between": "between"}
	unmaskable      = setOf("not is case")
)

func (p *outliner) maskPredicate(from, to int) {
	if p.lost = p.lost || len(p.masked) > maxMask; p.lost {
		return
	}
	if from < to && p.ts.word(from) == "not" {
		p.emit("not")
		from++
	}
	suffix := ""
	if last := p.ts.word(to - 1); to > from+2 && p.ts.word(to-2) == "is" && (last == "true" || last == "false") {
		suffix, to = "is "+last, to-2
	}
	if p.ts.word(from) == "(" && p.after(from) == to && !p.isQuery(from) {
		p.emit("(")
		p.maskCondition(from+1, to-1)
		p.emit(")")
	} else {
		p.maskComparison(from, to)
	}
	p.emit(suffix)
}

func (p *outliner) maskComparison(from, to int) {
	at, and := -1, -1
	for i := from; i < to; i = p.after(i) {
		switch word := p.ts.word(i); {
		case p.ts.word(i-1) == ".":
		case unmaskable[word], maskedOperators[word] != "" && at >= 0:
			p.emit("0")
			return
		case maskedOperators[word] != "":
			at = i
		case word == "and":
			and = i
		}
	}
	if at < 0 {
		p.emitOperand(p.operand(from, to), "")
		return
	}
	left, operator, next := p.operand(from, at), maskedOperators[p.ts.word(at)], p.ts.word(at+1)
	switch {
	case operator == "between" && and > at && next != "symmetric":
		p.emitOperand(left, operator)
		p.emitOperand(p.operand(at+1, and), "and")
		p.emitOperand(p.operand(and+1, to), "")
	case operator == "in" && next == "(" && p.after(at+1) == to:
		p.emitOperand(left, "in (")
		p.emitOperand(p.listOperand(at+1), ")")
	case operator == "between", operator == "in":
		p.emit("0")
	case operator == "=" && p.Dialect == Postgres && p.ts.are(at+1, "any", "(") && p.after(at+2) == to:
		array := p.operand(at+2, to)
		if array.Kind != ListOperand {
			array = Operand{Kind: ArrayOperand, Items: []Operand{array}}
		}
		p.emitOperand(left, "in (")
		p.emitOperand(array, ")")
	default:
		p.emitOperand(left, operator)
		p.emitOperand(p.operand(at+1, to), "")
	}
}

func (m *mask) emitOperand(o Operand, following string) {
	o.Among = m.sees
	m.masked = append(strconv.AppendInt(append(m.masked, 'o'), int64(len(m.operands)), 10), ' ')
	m.operands = append(m.operands, &o)
	m.emit(following)
}

// findComparisons has sqlparser read the mask.
func (p *outliner) findComparisons() {
	if p.filters == nil {
		return
	}
	items := recallItems(p.masked[1:])
	for i, f := range p.filters {
		if f.Partial = len(items) != len(p.filters); !f.Partial {
			p.conjunct(f, items[i])
		}
	}
}

// recentMasks spares most texts the parse, which takes 20 KB: those that differ only in
// names and values have one mask. The trees never change.
var (
	recentMasks [128]atomic.Pointer[parsedMask]
	maskSeed    = maphash.MakeSeed()
)

type parsedMask struct {
	text  string
	items []sqlparser.Expr
}

func recallItems(list []byte) []sqlparser.Expr {
	const longest = 200
	slot := &recentMasks[maphash.Bytes(maskSeed, list)%uint64(len(recentMasks))]
	if known := slot.Load(); known != nil && known.text == string(list) {
		return known.items
	}
	parsed := &parsedMask{text: string(list)}
	if parsed.items = parseItems(parsed.text); len(list) <= longest {
		slot.Store(parsed)
	}
	return parsed.items
}

func parseItems(list string) (items []sqlparser.Expr) {
	defer func() {
		if recover() != nil {
			items = nil
		}
	}()
	statement, _ := sqlparser.ParseStrictDDL("select" + list)
	if query, ok := statement.(*sqlparser.Select); ok {
		for _, item := range query.SelectExprs {
			if item, ok := item.(*sqlparser.AliasedExpr); ok {
				items = append(items, item.Expr)
			}
		}
	}
	return items
}

// conjunct adds what must be true for e to be.
func (p *outliner) conjunct(f *Filter, e sqlparser.Expr) {
	switch e := e.(type) {
	case *sqlparser.AndExpr:
		p.conjunct(f, e.Left)
		p.conjunct(f, e.Right)
	case *sqlparser.ParenExpr:
		p.conjunct(f, e.Expr)
	case *sqlparser.ComparisonExpr:
		if list, ok := e.Right.(sqlparser.ValTuple); ok {
			f.compare(p.unmask(e.Left), "=", p.unmask(list[0]))
		} else {
			f.compare(p.unmask(e.Left), e.Operator, p.unmask(e.Right))
		}
	case *sqlparser.RangeCond:
		f.compare(p.unmask(e.Left), ">=", p.unmask(e.From))
		f.compare(p.unmask(e.Left), "<=", p.unmask(e.To))
	case *sqlparser.NotExpr:
		p.truth(f, e.Expr, "false")
	case *sqlparser.IsExpr:
		p.truth(f, e.Expr, strings.TrimPrefix(e.Operator, "is "))
	default:
		p.truth(f, e, "true")
	}
}

// truth handles a column that stands alone. Only PostgreSQL has just one true value.
func (p *outliner) truth(f *Filter, e sqlparser.Expr, value string) {
	if p.Dialect != Postgres {
		f.Partial = true
		return
	}
	f.compare(p.unmask(e), "=", &Operand{Kind: TruthOperand, Text: value})
}

func (m *mask) unmask(e sqlparser.Expr) *Operand {
	if name, ok := e.(*sqlparser.ColName); ok {
		if n, err := strconv.Atoi(name.Name.String()[1:]); err == nil {
			return m.operands[n]
		}
	}
	return &Operand{}
}

var mirrored = map[string]string{"=": "=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}

func (f *Filter) compare(left *Operand, operator string, right *Operand) {
	switch {
	case left.Kind == ColumnOperand:
		f.Comparisons = append(f.Comparisons, Comparison{operator, left, right})
	case right.Kind == ColumnOperand:
		f.Comparisons = append(f.Comparisons, Comparison{mirrored[operator], right, left})
	default:
		f.Partial = true
	}
}
