package parser

import (
	"strconv"
	"strings"
)

const (
	setOperatorWords = "union except intersect minus "
	queryEndWords    = setOperatorWords + "; loop "
	clauseWords      = queryEndWords + "from into where group having window order limit offset fetch for "
	joinWords        = "join straight_join natural inner left right full outer cross on using "
)

var (
	setOperators    = setOf(setOperatorWords)
	endsSelect      = setOf(queryEndWords + "from into")
	endsItem        = setOf(clauseWords + ",")
	endsFrom        = setOf(clauseWords)
	endsSource      = setOf(clauseWords + joinWords + ", use force ignore indexed not partition")
	selectModifiers = setOf("all distinct distinctrow straight_join high_priority")
	comma           = setOf(",")
)

// startsQuery reports whether a query begins at i.
func (p *treeParser) startsQuery(i int) bool {
	switch p.ts.word(i) {
	case "select":
		return true
	case "perform", "table":
		return p.dialect == Postgres && p.ts.word(i+1) != "," || p.ts.at(i+1).isName() && p.ts.word(i) == "table"
	case "values":
		return p.ts.word(i+1) == "(" || p.ts.word(i+1) == "row"
	case "with":
		return p.ts.word(i+1) == "recursive" || p.ts.word(i+2) == "as" || p.ts.word(i+2) == "("
	}
	return false
}

func (p *treeParser) query() *Expr {
	q := &Query{Recursive: p.dialect == SQLite}
	if p.accept("with") {
		q.Recursive = p.accept("recursive") || q.Recursive
		for more := true; more; more = p.accept(",") {
			cte := Source{Alias: p.name()}
			p.columnList(&cte)
			p.accept("as")
			p.i = p.ts.skip(p.i, materialized)
			cte.Expr = p.operand()
			q.With = append(q.With, cte)
		}
	}
	p.arm(q)
	return p.restOfQuery(q)
}

// restOfQuery reads what follows the first SELECT.
func (p *treeParser) restOfQuery(q *Query) *Expr {
	for p.more() && setOperators[p.word()] {
		p.i = p.ts.skip(p.i+1, selectModifiers)
		p.arm(q)
	}
	return &Expr{Kind: QueryExpr, Query: q}
}

func selectAll(from *Expr) *Select {
	return &Select{Items: []Item{{Expr: &Expr{Kind: NameExpr, Text: "*"}}}, From: []Source{{Expr: from}}}
}

// arm reads one side of a UNION.
func (p *treeParser) arm(q *Query) {
	s := &Select{}
	switch {
	case p.accept("select"), p.accept("perform"):
		p.items(s)
	case p.accept("values"):
		for p.accept("row"); p.word() == "("; p.accept("row") {
			s = &Select{}
			for i, e := range p.bracketed() {
				s.Items = append(s.Items, Item{Name: "column" + strconv.Itoa(i+1), Expr: e})
			}
			if !p.accept(",") {
				break
			}
			q.Selects = append(q.Selects, s)
		}
	default:
		p.accept("table")
		s = selectAll(p.operand())
	}
	for {
		s.Clauses = append(s.Clauses, p.sequence(endsSelect)...)
		switch {
		case p.accept("from"):
			p.from(s)
		case p.accept("into"):
			p.accept("strict")
			for more := true; more; more = p.accept(",") {
				name := p.name()
				for p.accept(".") {
					name += "." + p.name()
				}
				s.Into = append(s.Into, name)
			}
			if s.Items == nil { // PL/pgSQL's SELECT INTO x a FROM t
				p.items(s)
			}
		default:
			q.Selects = append(q.Selects, s)
			return
		}
	}
}

func (p *treeParser) items(s *Select) {
	for selectModifiers[p.word()] || p.dialect == MySQL && strings.HasPrefix(p.word(), "sql_") {
		p.i++
	}
	if p.accept("on") {
		s.Clauses = p.bracketed()
	}
	for more := !endsItem[p.word()]; more && !p.closed(); more = p.accept(",") {
		item := Item{Expr: p.expr(0)}
		if item.Name = p.alias(endsItem); item.Name == "" {
			item.Name = item.Expr.columnName()
		} else {
			item.aliased = item.Name != "isnull" && item.Name != "notnull"
		}
		if rest := p.sequence(endsItem); rest != nil {
			item.Expr, item.aliased = &Expr{Args: append(rest, item.Expr)}, false
		}
		s.Items = append(s.Items, item)
	}
}

// columnName returns the name of an item that has no alias.
func (e *Expr) columnName() string {
	switch e.Kind {
	case NameExpr, CallExpr:
		return e.Text
	case CastExpr, ClauseExpr:
		return e.Args[0].columnName()
	default:
		return ""
	}
}

func (p *treeParser) alias(unless wordSet) string {
	if t := p.ts.at(p.i); p.accept("as") || (t.isName() || t.kind == tokenString) && !unless[p.word()] {
		return p.name()
	}
	return ""
}

// from reads a list of tables and joins.
func (p *treeParser) from(s *Select) {
	defer func(depth int) { p.depth = depth }(p.depth)
	p.descend()
	for p.source(s); !p.closed() && !endsFrom[p.word()]; {
		switch {
		case p.accept(","), p.accept("join"), p.accept("straight_join"):
			p.source(s)
		case p.accept("natural"):
			s.Natural = true
		case p.accept("on"):
			s.Clauses = append(s.Clauses, p.expr(0))
		case p.accept("using"):
			for _, column := range p.bracketed() {
				s.Using = append(s.Using, column.Text)
			}
		case p.word() == "(":
			s.Clauses = append(s.Clauses, p.bracketed()...)
		case p.accept("index", "for"), p.accept("key", "for"): // MySQL's hint for a JOIN, ORDER BY or GROUP BY
			p.i++
		case p.ts.at(p.i).isName() && (endsSource[p.word()] || p.ts.word(p.i+1) == "("), !p.startsOperand():
			p.i++
		default:
			s.Clauses = append(s.Clauses, p.expr(0))
		}
	}
}

func (p *treeParser) source(s *Select) {
	for skipped := true; skipped; {
		skipped = p.accept("lateral") || p.dialect == Postgres && (p.accept("only") || p.accept("rows", "from"))
	}
	if p.word() == "(" && !p.startsQuery(p.i+1) && !p.bracketsQuery() {
		p.i++
		p.from(s)
		p.i++
		if alias := p.alias(endsSource); alias != "" { // its columns are not followed
			s.From = append(s.From, Source{Alias: alias, Expr: &Expr{}})
		}
		return
	}
	source := Source{Expr: p.operand()}
	if source.Expr.Kind == StringExpr { // SQLite takes it for a name
		source.Expr = &Expr{Kind: NameExpr, Text: Fold(p.dialect, source.Expr.Text)}
	}
	p.accept("with", "ordinality")
	if p.accept("partition") {
		p.bracketed()
	}
	if !p.accept("as") || p.word() != "(" {
		source.Alias = p.alias(endsSource)
	}
	if source.Alias == "" {
		source.Alias = source.Expr.columnName()
	}
	p.columnList(&source)
	s.From = append(s.From, source)
}

// bracketsQuery tells ((SELECT ...) UNION ...) from ((SELECT ...) a JOIN ...).
func (p *treeParser) bracketsQuery() bool {
	first := p.i
	for p.ts.word(first) == "(" && first < p.i+maxTreeDepth {
		first++
	}
	if !p.startsQuery(first) {
		return false
	}
	for i, depth := p.i+2, 1; i < len(p.ts); i++ {
		switch p.ts.word(i) {
		case "(":
			depth++
		case ")":
			if depth--; depth == 0 {
				return p.ts.word(i+1) == ")" || endsFrom[p.ts.word(i+1)]
			}
		}
	}
	return false
}

func (p *treeParser) columnList(s *Source) {
	if !p.accept("(") {
		return
	}
	for more := true; more; more = p.accept(",") {
		s.Columns = append(s.Columns, p.name())
		typeName, _ := p.typeName()
		s.Types = append(s.Types, typeName)
		p.sequence(comma)
	}
	p.i++
}
