package parser

import "slices"

// A Bound is a value that is used only to be compared, by its order, with a column.
type Bound struct {
	Column ColumnName
	// Value names no column. With the clock it only rises, or jumps back by half an hour or more.
	Value Snippet
	// Upper is set if the comparison holds for rows below the value.
	Upper bool
	// AtOrAbove is set if a row on the value goes with those above it.
	AtOrAbove bool
	// Clock is set if it reads the clock more finely than a step.
	Clock bool
	// Bare is set for a lone string or placeholder, which takes the column's type.
	Bare bool
	// Cast is set if it ends in one, which in SQLite can convert the column too.
	Cast bool

	from, to int
}

// A row is the columns of a table or a result. A computed one has no origin.
type row struct {
	alias   string
	names   []string
	origins []ColumnName
	// open is set if it may have others.
	open bool
}

// A sight is what an expression can see.
type sight struct {
	outer *sight
	ctes  map[string]row
	from  *Select
	rows  []row
	// naming is set if the expression's text becomes the name of a column.
	naming bool
}

func (s *Survey) visit(e *Expr, in *sight) {
	switch {
	case e.Kind == QueryExpr:
		s.query(e.Query, in)
	case e.Kind == OperatorExpr && e.Text == "=" && len(e.Args) > 1:
		s.noteBounds(e, in)
		s.noteComparedTexts(e, in)
	case e.Kind == CastExpr && textTypes[e.Text]:
		s.notePlain(StringExpr, e.Args[0])
	case e.Kind == CallExpr && e.Text == "coalesce": // or CASE
		s.notePlain(StringExpr, e.Args...)
	}
	for _, arg := range e.Args {
		s.visit(arg, in)
	}
}

func (s *Survey) query(q *Query, outer *sight) row {
	in := &sight{outer: outer, ctes: map[string]row{}, naming: outer.naming}
	for _, cte := range q.With {
		if q.Recursive {
			in.ctes[cte.Alias] = row{open: true}
		}
	}
	for _, cte := range q.With {
		in.ctes[cte.Alias] = s.source(cte, in)
	}
	result := s.selected(q.Selects[0], in)
	for _, arm := range q.Selects[1:] {
		s.selected(arm, in)
		clear(result.origins)
	}
	s.noteLabels(q)
	return result
}

func (s *Survey) selected(from *Select, outer *sight) (result row) {
	in := &sight{outer: outer, from: from, naming: outer.naming}
	for _, source := range from.From {
		in.rows = append(in.rows, s.source(source, in))
	}
	for _, clause := range from.Clauses {
		s.visit(clause, in)
	}
	for _, item := range from.Items {
		e := item.Expr
		in.naming = outer.naming || s.dialect != Postgres && !item.aliased
		if s.visit(e, in); e.Kind != NameExpr || e.Text != "*" {
			result.names, result.origins = append(result.names, item.Name), append(result.origins, s.column(e, in))
			continue
		}
		for _, r := range in.rows {
			if e.Qualifier == "" || e.Qualifier == r.alias {
				result.names, result.origins = append(result.names, r.names...), append(result.origins, r.origins...)
				result.open = result.open || r.open
			}
		}
	}
	return result
}

func (s *Survey) source(source Source, in *sight) (r row) {
	switch e := source.Expr; e.Kind {
	case QueryExpr:
		r = s.query(e.Query, in)
	case NameExpr:
		r = s.table(e, in)
	default:
		s.visit(e, in)
		r.open = true
	}
	if r.open || source.Columns != nil || len(r.names) > maxColumns {
		r = row{open: true}
	}
	r.alias = source.Alias
	return r
}

// maxColumns bounds the work on subqueries that each select all of several others.
const maxColumns = 4096

func (s *Survey) table(e *Expr, in *sight) row {
	names := s.schema.Columns(e.Qualifier, e.Text)
	for ; in != nil && e.Qualifier == ""; in = in.outer {
		if cte, found := in.ctes[e.Text]; found {
			cte.open = cte.open || names != nil && s.dialect == MySQL // it may tell the two apart by case
			return cte
		}
	}
	r := row{names: names, open: names == nil}
	for _, name := range names {
		r.origins = append(r.origins, ColumnName{e.Qualifier, e.Text, name})
	}
	return r
}

// column returns the column whose values, or NULL, an expression certainly has. It
// looks only among the tables of the expression's own SELECT.
func (s *Survey) column(e *Expr, in *sight) (origin ColumnName) {
	if e.Kind != NameExpr || in.from == nil || !s.isDottedName(e) {
		return ColumnName{}
	}
	if e.Qualifier == "" && (in.from.Natural || slices.Contains(in.from.Using, e.Text)) {
		return ColumnName{}
	}
	// Later clauses may mean an item of that name, and ON does not see every table.
	clause := s.places[e.from].clause
	if clause != "where" && clause != "select" && (clause != "on" || in.outer.mayHave(e)) {
		return ColumnName{}
	}
	// An outer table of this name may differ by its schema, or in MySQL by case.
	if (s.ts.word(e.from+3) == "." || e.Qualifier != "" && s.dialect == MySQL) && in.outer.mayHave(e) {
		return ColumnName{}
	}
	found := 0
	for i, r := range in.rows {
		if in.from.From[i].Expr.Kind == UnknownExpr { // a join with an alias hides its tables' names
			return ColumnName{}
		}
		for j, name := range r.names {
			if name == e.Text && (e.Qualifier == "" || e.Qualifier == r.alias) {
				found, origin = found+1, r.origins[j]
			}
		}
		if r.open && (e.Qualifier == r.alias && r.alias != "" || e.Qualifier == "" && clause == "on") {
			return ColumnName{}
		}
	}
	if found != 1 {
		return ColumnName{}
	}
	return origin
}

func (s *Survey) isDottedName(e *Expr) bool {
	for i := e.from; i < e.to; i += 2 {
		if !s.ts.at(i).isName() || i+1 < e.to && s.ts.word(i+1) != "." {
			return false
		}
	}
	// These are not columns, even if a table has one of that name.
	return e.to > 0 && (e.Qualifier != "" || e.Quoted || !isClockKeyword(e.Text) && !sessionWords[e.Text])
}

var sessionWords = setOf("user current_user session_user current_role current_schema current_catalog system_user")

func (in *sight) mayHave(e *Expr) bool {
	return in != nil && (in.outer.mayHave(e) || slices.ContainsFunc(in.rows, func(r row) bool {
		return (e.Qualifier == "" || e.Qualifier == r.alias) && (r.open || slices.Contains(r.names, e.Text))
	}))
}

// Between these words a comparison is whole, whatever a database's precedence of operators.
var (
	beforeComparison = setOf("where on and or when then else select ( ,")
	afterComparison  = setOf(clauseWords + joinWords + "and or when then else end as ) ,")
)

func (s *Survey) noteBounds(e *Expr, in *sight) {
	left, right := e.Args[0], e.Args[len(e.Args)-1]
	if in.naming || !beforeComparison[s.ts.word(left.from-1)] || right.to < len(s.ts) && !afterComparison[s.ts.word(right.to)] {
		return
	}
	i := left.to
	if s.ts.are(i, "not", "between") {
		i++
	}
	switch op := s.ts.word(i); {
	case e.Args[1].from != i+1:
	case op == "between" && len(e.Args) == 3:
		s.noteBound(left, e.Args[1], in, Bound{AtOrAbove: true})
		s.noteBound(left, right, in, Bound{Upper: true})
	case len(e.Args) == 2 && (op == "<" || op == "<=" || op == ">" || op == ">="):
		s.noteBound(left, right, in, Bound{Upper: op[0] == '<', AtOrAbove: op == "<" || op == ">="})
		s.noteBound(right, left, in, Bound{Upper: op[0] == '>', AtOrAbove: op == ">" || op == "<="})
	}
}

func (s *Survey) noteBound(column, value *Expr, in *sight, b Bound) {
	b.Column, b.from, b.to = s.column(column, in), value.from, value.to
	m := s.motionOf(value)
	if b.Column.Column == "" || m == unknown || m == cyclic || !s.standsAlone(value) {
		return
	}
	b.Bare, b.Cast = value.Kind == StringExpr || value.Kind == ArgumentExpr, value.Kind == CastExpr
	hasStep := false
	s.findSteps(value, func(*Expr) { hasStep = true })
	if b.Clock = m != fixed; !hasStep {
		s.bounds = append(s.bounds, b)
	}
}

var (
	textTypes  = setOf("text varchar")
	equalities = setOf("= == <> != in not is when")
)

// noteComparedTexts looks for the likes of name = 'today'.
func (s *Survey) noteComparedTexts(e *Expr, in *sight) {
	column := s.column(e.Args[0], in)
	if column.Column == "" || !equalities[s.ts.word(e.Args[0].to)] || !s.schema.IsText(column) {
		return
	}
	for _, other := range e.Args[1:] {
		values := []*Expr{other}
		if other.Kind == RowExpr || other.Kind == CallExpr && other.Text == "any" {
			values = other.Args
		}
		s.notePlain(ArgumentExpr, values...)
	}
}

// noteLabels looks for the likes of select 'Today'. In a UNION the other arms decide its type.
func (s *Survey) noteLabels(q *Query) {
	if s.bracketedArm {
		return
	}
	for i := range q.Selects[0].Items {
		var labels []*Expr
		for _, arm := range q.Selects {
			if len(arm.Items) != len(q.Selects[0].Items) || len(q.Selects) > 1 && arm.Items[i].Expr.Text == "*" {
				return
			}
			labels = append(labels, arm.Items[i].Expr)
		}
		s.notePlain(StringExpr, labels...)
	}
}

// notePlain notes values that share a type, if each is a string or of the given kind.
func (s *Survey) notePlain(kind ExprKind, values ...*Expr) {
	for _, v := range values {
		if v.Kind != StringExpr && v.Kind != kind || v.to != v.from+1 {
			return
		}
	}
	for _, v := range values {
		s.plain[v.from] = true
	}
}
