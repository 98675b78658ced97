package parser

import "strings"

// How tightly the operators bind.
const (
	bindsAssignment = iota + 1
	bindsOr
	bindsAnd
	bindsComparison
	bindsOther
	bindsSum
	bindsProduct
	bindsConcatenation // outside PostgreSQL
	bindsZone
	bindsSign
)

var (
	comparisons   = setOf("= == <> != < <= > >= <=> in between overlaps")
	patterns      = setOf("like ilike glob regexp rlike match similar escape")
	jsonSteps     = setOf("-> ->> #> #>>")
	constantWords = setOf("null true false")
	// separators never begin an operand. SQLite takes the standard's others for names.
	separators         = setOf(", ; . : :: ) ] } from as on where having limit when then else and or using distinct order group")
	standardSeparators = setOf("by for both leading trailing")
	frameUnits         = setOf("rows range groups")
	// typesOfLiterals may stand before a string.
	typesOfLiterals  = setOf("date time timetz timestamp timestamptz")
	odbcTypes        = map[string]string{"d": "date", "t": "time", "ts": "timestamp"}
	intervalUnits    = setOf("microsecond second minute hour day week month quarter year")
	beforeAssignment = setOf("; begin then else loop for")
	whenOrSemicolon  = setOf("when ;")
	endsCase         = setOf("when then else end ;")
)

func operator(symbol string, args ...*Expr) *Expr {
	return &Expr{Kind: OperatorExpr, Text: symbol, Args: args}
}

func (p *treeParser) startsOperand() bool {
	return p.more() && !separators[p.word()] && (p.dialect == SQLite || !standardSeparators[p.word()])
}

// expr reads an expression whose operators bind tighter than above.
func (p *treeParser) expr(above int) *Expr {
	defer func(depth int) { p.depth = depth }(p.depth)
	first := p.i
	left := p.suffixes(first, p.operand())
	for p.more() {
		start := p.i
		symbol, binds := p.infix()
		if binds <= above {
			p.i = start
			break
		}
		between := p.ts.word(p.i-1) == "between"
		args := []*Expr{left}
		if symbol != "local" {
			p.accept("symmetric")
			args = append(args, p.expr(binds))
		}
		if between && p.accept("and") {
			args = append(args, p.expr(binds))
		}
		switch {
		case binds == bindsZone:
			left = &Expr{Kind: CallExpr, Text: "timezone", Args: append(args[1:], left)}
		case left.Kind == OperatorExpr && left.Text == symbol && (symbol == "" || symbol == "||"):
			left.Args, left.to = append(left.Args, args[1:]...), p.i // a long chain of ORs stays flat
			continue
		default:
			left = operator(symbol, args...)
			left.Assigns = p.dialect == Postgres && symbol == "=" && len(args) == 2 && beforeAssignment[p.ts.word(first-1)]
		}
		left.from, left.to = first, p.i
		p.descend()
	}
	return left
}

// infix consumes an operator. It returns zero if there is none.
func (p *treeParser) infix() (symbol string, binds int) {
	if next := p.ts.word(p.i + 1); p.word() == "not" && (comparisons[next] || patterns[next]) {
		p.i++
	}
	word, kind := p.word(), p.ts.at(p.i).kind
	switch {
	case p.accept(":", "="), p.accept("=>"):
		return ":=", bindsAssignment
	case p.accept("at", "time", "zone"):
		return "zone", bindsZone
	case p.accept("at", "local"):
		return "local", bindsZone
	case p.accept("is"):
		p.accept("not")
		p.accept("distinct", "from")
		return "=", bindsComparison
	case p.dialect == MySQL && (p.accept("|", "|") || p.accept("&", "&")):
		return "", bindsOr
	case p.accept("|", "|"):
		return "||", bindsConcatenation
	case p.dialect != Postgres && (p.accept("-", ">") || p.accept("-", ">>")):
		return "->", bindsConcatenation
	case p.accept("operator", "("): // OPERATOR(schema.+)
		for !p.closed() {
			p.i++
		}
		p.i++
		return "=", bindsOther
	}
	p.i++
	switch {
	case word == "or", word == "xor":
		return "", bindsOr
	case word == "and":
		return "", bindsAnd
	case comparisons[word]:
		return "=", bindsComparison
	case patterns[word]:
		p.accept("to")
		return "", bindsComparison
	case word == "+", word == "-":
		return word, bindsSum
	case word == "*", word == "/", word == "%", p.dialect == MySQL && (word == "div" || word == "mod"):
		return "", bindsProduct
	case word == "||":
		return word, bindsOther
	case jsonSteps[word]:
		return "->", bindsOther
	case kind == tokenSymbol && isOperator(word[0]):
		return "", bindsOther
	}
	return "", 0
}

// suffixes reads what binds tightest: casts, subscripts and the clauses of a call.
func (p *treeParser) suffixes(first int, e *Expr) *Expr {
	for e.to = 0; p.descend(); {
		if e.to == 0 {
			e.from, e.to = first, p.i
		}
		switch next := p.ts.word(p.i + 1); {
		case p.accept("::"):
			e = p.castOf(e)
		case p.word() == "[":
			e = operator("[", append([]*Expr{e}, p.bracketed()...)...)
		case p.accept("."):
			p.i++
			e = operator("[", e)
		case p.accept("asc"), p.accept("desc"):
		case p.accept("collate"):
			p.typeName()
		case p.accept("within", "group"):
			e = &Expr{Kind: CallExpr, Text: e.Text, Args: append([]*Expr{e}, p.bracketed()...)}
		case e.Kind != CallExpr && e.Kind != ClauseExpr:
			return e
		case next == "(" && (p.accept("filter") || p.accept("over")):
			e = &Expr{Kind: ClauseExpr, Args: append([]*Expr{e}, p.bracketed()...)}
		case p.word() == "over" && p.ts.at(p.i+1).isName() && next != "from", next == "nulls":
			p.i += 2
		default:
			return e
		}
	}
	return e
}

func (p *treeParser) castOf(e *Expr) *Expr {
	cast := &Expr{Kind: CastExpr, Args: []*Expr{e}}
	cast.Text, cast.Sized = p.typeName()
	return cast
}

// typeName reads a type, and returns its short name. An array has that of its elements.
func (p *treeParser) typeName() (name string, sized bool) {
	if !p.ts.at(p.i).isName() {
		return "", false
	}
	for name = p.name(); p.more(); {
		switch {
		case p.accept("."):
			name = p.name()
		case p.accept("with", "time", "zone"):
			name += "tz"
		case p.accept("varying"):
			name = "varchar"
		case p.accept("without", "time", "zone"), p.accept("precision"), p.accept("array"), p.accept("[", "]"):
		case p.word() == "(" && p.ts.at(p.i+1).kind == tokenNumber:
			for sized = true; !p.closed(); {
				p.i++
			}
			p.i++
		default:
			return name, sized
		}
	}
	return name, sized
}

func (p *treeParser) operand() *Expr {
	defer func(depth int) { p.depth = depth }(p.depth)
	if !p.descend() || !p.startsOperand() {
		return &Expr{}
	}
	switch t := p.ts[p.i]; {
	case p.startsQuery(p.i):
		return p.query()
	case t.isName():
		return p.named()
	case t.kind == tokenSymbol:
		return p.symbolic()
	case t.kind == tokenString:
		p.i++
		return &Expr{Kind: StringExpr, Text: t.text}
	case t.kind == tokenPlaceholder:
		p.i++
		return &Expr{Kind: ArgumentExpr}
	}
	p.i++
	return &Expr{Kind: ConstantExpr}
}

// symbolic reads an operand that begins with a symbol.
func (p *treeParser) symbolic() *Expr {
	switch {
	case p.word() == "(":
		return p.group()
	case p.word() == "[":
		return &Expr{Kind: RowExpr, Args: p.bracketed()}
	case p.accept("*"):
		return &Expr{Kind: NameExpr, Text: "*"}
	case p.accept("{"): // ODBC's {t '10:00'} and {fn f()}
		typeName := odbcTypes[p.name()]
		e := p.expr(0)
		if p.accept("}"); typeName != "" {
			return &Expr{Kind: CastExpr, Text: typeName, Args: []*Expr{e}}
		}
		return e
	case p.accept("+"):
		return p.expr(bindsSign)
	}
	p.i++
	return operator("", p.expr(bindsSign))
}

// group reads an expression, a row or a query in brackets.
func (p *treeParser) group() *Expr {
	p.i++
	exprs := p.sequence(setOperators)
	if len(exprs) > 0 && setOperators[p.word()] {
		exprs = []*Expr{p.unionWith(exprs)}
	}
	exprs = append(exprs, p.sequence(nil)...)
	p.i++
	e := &Expr{Kind: RowExpr, Args: exprs}
	if len(exprs) == 1 {
		e = exprs[0]
	}
	if p.depth <= 1 && e.Kind == QueryExpr && setOperators[p.word()] {
		return p.unionWith([]*Expr{e})
	}
	return e
}

// unionWith reads the rest of a UNION whose first query was in brackets.
func (p *treeParser) unionWith(exprs []*Expr) *Expr {
	first := selectAll(exprs[0])
	first.Clauses = exprs[1:]
	return p.restOfQuery(&Query{Selects: []*Select{first}})
}

// named reads an operand that begins with a name or a keyword.
func (p *treeParser) named() *Expr {
	word, next := p.word(), p.ts.at(p.i+1)
	switch {
	case constantWords[word]:
		p.i++
		return &Expr{Kind: ConstantExpr}
	case frameUnits[word] && next.text == "between" && p.isFrameBound(p.i+2):
		p.i += 2
		return &Expr{Kind: ConstantExpr}
	case p.accept("not"):
		return operator("", p.expr(bindsAnd))
	case p.accept("case"):
		return p.choice()
	case word == "interval" && (p.dialect == MySQL || next.kind == tokenString):
		return p.interval()
	case p.dialect == Postgres && p.accept("return", "query"):
		return &Expr{Kind: ConstantExpr}
	case word == "return" && p.dialect != SQLite && p.ts.word(p.i+1) != ";":
		if p.i++; p.dialect == Postgres && p.accept("next") && p.word() == ";" {
			return &Expr{Kind: ConstantExpr}
		}
		return &Expr{Kind: CallExpr, Text: word, Args: []*Expr{p.expr(0)}}
	case word == "array" && next.text == "[", word == "binary" && p.dialect == MySQL,
		next.kind == tokenString && (word == "n" || strings.HasPrefix(word, "_")):
		p.i++
		return p.operand()
	case word == "x" && next.kind == tokenString:
		p.i += 2
		return &Expr{}
	case typesOfLiterals[word] && p.dialect != SQLite:
		start := p.i
		if typeName, _ := p.typeName(); p.ts.at(p.i).kind == tokenString || p.dialect == MySQL && p.ts.at(p.i).kind == tokenQuoted {
			return &Expr{Kind: CastExpr, Text: typeName, Args: []*Expr{{Kind: StringExpr, Text: p.name()}}}
		}
		p.i = start
	}
	e := &Expr{Kind: NameExpr, Quoted: word == "", Text: p.name()}
	for p.accept(".") {
		e.Qualifier, e.Text, e.Quoted = e.Text, p.name(), false
	}
	if p.word() == "(" {
		return p.call(e)
	}
	return e
}

func (p *treeParser) isFrameBound(i int) bool {
	return p.ts.are(i, "current", "row") || p.ts.word(i) == "interval" || p.ts.word(i+1) == "preceding" || p.ts.word(i+1) == "following"
}

var endsCastOperand = setOf("as ,")

func (p *treeParser) call(e *Expr) *Expr {
	if e.Text != "cast" && (e.Text != "convert" || p.dialect != MySQL) {
		e.Kind, e.Args = CallExpr, p.bracketed()
		return e
	}
	p.i++
	args := p.sequence(endsCastOperand)
	e = &Expr{Args: args}
	if len(args) == 1 {
		e = args[0]
	}
	if p.accept("as") || p.accept(",") {
		e = p.castOf(e)
	} else { // CONVERT(x USING utf8)
		e = &Expr{Kind: CastExpr, Text: "char", Args: []*Expr{e}}
	}
	p.sequence(nil)
	p.i++
	return e
}

func (p *treeParser) interval() *Expr {
	p.i++
	above := bindsSign
	if p.dialect == MySQL {
		above = 0
	}
	e := &Expr{Kind: IntervalExpr, Args: []*Expr{p.expr(above)}}
	if first, _, _ := strings.Cut(p.word(), "_"); intervalUnits[first] {
		e.Text = p.name()
	}
	return e
}

// choice reads what follows CASE.
func (p *treeParser) choice() *Expr {
	results := &Expr{Kind: CallExpr, Text: "coalesce"}
	subject := p.sequence(whenOrSemicolon)
	tests := operator("", subject...)
	if subject != nil {
		tests.Text = "="
	}
	for {
		switch {
		case p.accept("when"): // a column may be named end
			tests.Args = append(append(tests.Args, p.expr(0)), p.sequence(endsCase)...)
		case p.accept("then"), p.accept("else"):
			results.Args = append(append(results.Args, p.expr(0)), p.sequence(endsCase)...)
		case p.accept(";"):
			results.Args = append(results.Args, p.sequence(endsCase)...)
		default:
			p.accept("end")
			p.accept("case")
			return &Expr{Kind: ClauseExpr, Args: []*Expr{results, tests}}
		}
	}
}
