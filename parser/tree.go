package parser

// A Tree shows where the values of a text come from. It is no full syntax tree:
// a word that is not understood stands alone, as a name.
type Tree struct {
	Exprs []*Expr
	// Variables holds the type of each that a routine declares.
	Variables map[string]string
}

// An Expr is one node of an expression.
type Expr struct {
	Kind ExprKind
	// Quoted is set for a name in quotes, which MySQL and SQLite may take for a string.
	Quoted bool
	// Sized is set for a cast to a type with a length, which may cut a text.
	Sized bool
	// Assigns is set for an = that stands where PL/pgSQL assigns with it, and for the IN of a loop.
	Assigns bool
	// Qualifier stands before the dot of a name or a call.
	Qualifier, Text string
	Args            []*Expr
	Query           *Query
	// from and to enclose its tokens, with any brackets. They are zero if it was not written so.
	from, to int
}

// An ExprKind says what an Expr is, and what its Text holds.
type ExprKind uint8

// The kinds of expression.
const (
	// UnknownExpr is made of its Args in a way that is not understood.
	UnknownExpr ExprKind = iota
	// NameExpr is a column or variable, or "*".
	NameExpr
	StringExpr
	// ConstantExpr is a number, a truth value or NULL.
	ConstantExpr
	ArgumentExpr
	// CallExpr also stands for AT TIME ZONE, as timezone, and for CASE, as coalesce of its results.
	CallExpr
	// OperatorExpr has one of = (any comparison), :=, + , -, ||, -> (any step into JSON),
	// [ (an element or field) and "" (any other, whose result is a number or a truth value).
	OperatorExpr
	// CastExpr has the type's name. It also stands for a typed literal.
	CastExpr
	// IntervalExpr has the unit, if that follows the value.
	IntervalExpr
	// RowExpr is a list in brackets, or an array.
	RowExpr
	// ClauseExpr has the value of its first argument. The others are only evaluated, as OVER's are.
	ClauseExpr
	QueryExpr
)

// A Query is one or more SELECTs, joined by UNION and its kin.
type Query struct {
	With      []Source
	Recursive bool
	Selects   []*Select
}

// A Select is a SELECT, or one row of VALUES.
type Select struct {
	Items []Item
	From  []Source
	// Clauses are all other expressions.
	Clauses []*Expr
	// Using lists the columns by which joins match. Natural stands for all.
	Using   []string
	Natural bool
	// Into lists the variables that take the items.
	Into []string
}

// An Item is one column of a result.
type Item struct {
	Name string
	Expr *Expr
	// aliased is set if the text gives the name.
	aliased bool
}

// A Source is a CTE or an entry of FROM. Its Expr is a name, a call or a query.
type Source struct {
	Alias string
	Expr  *Expr
	// Columns rename the first columns. Types has an entry for each, which may be "".
	Columns, Types []string
}

// maxTreeDepth keeps the stack small, here and in whoever walks the tree.
const maxTreeDepth = 2000

// ParseTree reads a query, an expression or a routine's body. It returns nil if
// that is nested too deeply.
func ParseTree(text string, s Syntax) *Tree {
	p := treeParser{dialect: s.Dialect}
	l := lexer{Syntax: s, text: text}
	for t := l.token(); t.kind != tokenEnd; t = l.token() {
		p.ts = append(p.ts, t)
	}
	for p.more() {
		p.Exprs = append(p.Exprs, p.sequence(nil)...)
		p.i++ // a stray closing bracket
	}
	if p.tooDeep {
		return nil
	}
	return &p.Tree
}

// HasWord reports whether a text has an unquoted word, quoted name or symbol that is wanted.
func HasWord(text string, s Syntax, wanted func(word string) bool) bool {
	l := lexer{Syntax: s, text: text}
	for t := l.token(); t.kind != tokenEnd; t = l.token() {
		if (t.isName() || t.kind == tokenSymbol) && wanted(t.text) {
			return true
		}
	}
	return false
}

type treeParser struct {
	Tree
	dialect Dialect
	ts      tokens
	i       int
	depth   int
	tooDeep bool
}

func (p *treeParser) more() bool   { return p.i < len(p.ts) && !p.tooDeep }
func (p *treeParser) word() string { return p.ts.word(p.i) }

// closed reports whether the brackets or the text end here.
func (p *treeParser) closed() bool { return !p.more() || p.word() == ")" || p.word() == "]" }

// accept consumes these words if they come next.
func (p *treeParser) accept(words ...string) bool {
	if !p.ts.are(p.i, words...) {
		return false
	}
	p.i += len(words)
	return true
}

// name consumes one token.
func (p *treeParser) name() string {
	p.i++
	t := p.ts.at(p.i - 1)
	if t.kind == tokenString {
		return Fold(p.dialect, t.text)
	}
	return t.text
}

// descend counts one level, until the caller restores p.depth.
func (p *treeParser) descend() bool {
	p.depth++
	p.tooDeep = p.tooDeep || p.depth > maxTreeDepth
	return !p.tooDeep
}

// sequence reads all expressions up to a closing bracket or a stop word.
func (p *treeParser) sequence(stop wordSet) (exprs []*Expr) {
	for !p.closed() && !stop[p.word()] {
		switch {
		case p.word() == "declare" && p.dialect != SQLite:
			exprs = append(exprs, p.declarations()...)
		case p.startsOperand():
			exprs = append(exprs, p.expr(0))
		default:
			p.i++
		}
	}
	return exprs
}

// bracketed reads from an opening bracket through the closing one.
func (p *treeParser) bracketed() []*Expr {
	p.i++
	exprs := p.sequence(nil)
	p.i++
	return exprs
}

var semicolon = setOf(";")

// declarations reads MySQL's DECLARE statement, or PostgreSQL's DECLARE section.
func (p *treeParser) declarations() (exprs []*Expr) {
	if p.Variables == nil {
		p.Variables = map[string]string{}
	}
	defer func(depth int) { p.depth = depth }(p.depth)
	for p.i++; p.descend() && p.ts.at(p.i).isName() && p.word() != "begin"; p.depth-- {
		p.accept("declare")
		names := []string{p.name()}
		for p.accept(",") {
			names = append(names, p.name())
		}
		p.accept("constant")
		typeName, _ := p.typeName()
		if p.accept("%") {
			typeName = p.name()
		}
		for _, name := range names {
			if old, ok := p.Variables[name]; ok && old != typeName {
				typeName = "type" // as unknown as %TYPE
			}
			p.Variables[name] = typeName
		}
		p.accept("not", "null")
		if p.accept("default") || p.accept(":", "=") || p.accept("=") {
			exprs = append(exprs, operator(":=", &Expr{Kind: NameExpr, Text: names[0]}, p.expr(0)))
		}
		if exprs = append(exprs, p.sequence(semicolon)...); p.dialect == MySQL || !p.accept(";") {
			break
		}
	}
	return exprs
}
