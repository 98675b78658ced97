package catalog

import (
	"reflect"
	"slices"

	"github.com/freshsql/freshsql/parser"
)

// A tracer finds the type and the origin of each value in a query, through
// subqueries, views and functions. This file resolves the names.
type tracer struct {
	*analysis
	// traced holds the columns of each body that has been reached.
	traced map[string]*rowShape
	// active counts the unfinished calls of each function, and calls those of all.
	active       map[*Function]int
	calls, steps int
}

func newTracer(a *analysis) *tracer {
	return &tracer{analysis: a, traced: map[string]*rowShape{}, active: map[*Function]int{}}
}

// maxSteps bounds the work on functions that call each other many times, and maxNesting the stack.
const (
	maxSteps   = 500_000
	maxNesting = 32
)

// A rowShape is what is known of the columns of a table or a result.
type rowShape struct {
	names  []string
	values []value
	// others stands for columns that are not listed. It is nil if there are none.
	others *value
	// unordered is set if the positions of the columns are not known.
	unordered bool
}

func openShape(v value) *rowShape { return &rowShape{others: &v, unordered: true} }

func (r *rowShape) add(name string, v value) {
	r.names, r.values = append(r.names, name), append(r.values, v)
}

// at returns the column at a position.
func (r *rowShape) at(i int) value {
	if !r.unordered && i < len(r.values) {
		return r.values[i]
	}
	return r.any()
}

// any stands for every column.
func (r *rowShape) any() value {
	v := either(r.values...)
	if r.others != nil {
		v = either(v, *r.others)
	}
	return v
}

func (r *rowShape) named(name string) (v value, found bool) {
	for i := range r.names {
		if r.names[i] == name {
			v, found = either(v, r.values[i]), true
		}
	}
	return v, found
}

// A namespace holds the names that an expression can see.
type namespace struct {
	outer   *namespace
	path    []string
	routine *routineNames // nil outside a routine
	ctes    map[string]*rowShape
	aliases []string
	sources []*rowShape
	// items are the result's own columns, which its later clauses may name.
	items *rowShape
}

func (n *namespace) inner() *namespace {
	return &namespace{outer: n, path: n.path, routine: n.routine}
}

// name returns the value of a column, variable or parameter.
func (t *tracer) name(e *parser.Expr, in *namespace) value {
	t.steps += len(in.sources)
	v, found := in.column(e)
	if in.routine != nil {
		if variable, ok := t.variable(e, in.routine); ok {
			return either(v, variable)
		}
	}
	switch {
	case found:
		return v
	case in.routine != nil && e.Qualifier == "":
		return either(v, in.routine.parameter)
	case e.Quoted && t.dialect != parser.Postgres:
		return either(v, t.literal(e.Text))
	case v.types != 0: // a column of a function's result
		return v
	}
	return untracedValue
}

// column looks for a name from the inside out. If it finds none, it returns
// what the columns that are not listed may hold.
func (n *namespace) column(e *parser.Expr) (v value, found bool) {
	var others value
	for ; n != nil && !found; n = n.outer {
		for i, source := range n.sources {
			if e.Qualifier != "" && e.Qualifier != n.aliases[i] {
				continue
			}
			column, ok := source.named(e.Text)
			if v, found = either(v, column), found || ok; !ok && source.others != nil {
				others = either(others, *source.others)
			}
		}
		if n.items != nil && e.Qualifier == "" {
			item, ok := n.items.named(e.Text)
			v, found = either(v, item), found || ok
		}
		if !found {
			v = others
		}
	}
	return v, found
}

func (t *tracer) query(q *parser.Query, outer *namespace) *rowShape {
	in := outer.inner()
	if q.With != nil {
		in.ctes = map[string]*rowShape{}
	}
	for _, cte := range q.With {
		t.commonTable(cte, q.Recursive, in)
	}
	result := t.selected(q.Selects[0], in)
	for _, s := range q.Selects[1:] {
		result = t.union(result, t.selected(s, in))
	}
	t.into(q, result, in)
	return result
}

// commonTable traces a recursive query again until its columns stay the same.
func (t *tracer) commonTable(cte parser.Source, recursive bool, in *namespace) {
	q := cte.Expr.Query
	if !recursive || q == nil || len(q.Selects) == 1 {
		in.ctes[cte.Alias] = t.source(cte, in)
		return
	}
	start := cte
	start.Expr = &parser.Expr{Kind: parser.QueryExpr, Query: &parser.Query{With: q.With, Selects: q.Selects[:1]}}
	in.ctes[cte.Alias] = t.source(start, in)
	for range maxNesting {
		before := in.ctes[cte.Alias]
		if in.ctes[cte.Alias] = t.union(before, t.source(cte, in)); reflect.DeepEqual(before, in.ctes[cte.Alias]) {
			return
		}
	}
	t.giveUp()
}

func (t *tracer) union(a, b *rowShape) *rowShape {
	both := &rowShape{unordered: a.unordered}
	for i, name := range a.names {
		other := b.at(i)
		if a.unordered {
			other = b.any()
		}
		both.add(name, t.meet(a.values[i], other))
	}
	if a.others != nil {
		others := t.meet(*a.others, b.any())
		both.others = &others
	}
	return both
}

func (t *tracer) selected(s *parser.Select, outer *namespace) *rowShape {
	if t.exhausted() {
		return openShape(untracedValue)
	}
	in := outer.inner()
	for _, source := range s.From {
		shape := t.source(source, in)
		t.join(s, in.sources, shape)
		in.aliases, in.sources = append(in.aliases, source.Alias), append(in.sources, shape)
	}
	result := &rowShape{}
	for _, item := range s.Items {
		if item.Expr.Kind != parser.NameExpr || item.Expr.Text != "*" {
			result.add(item.Name, t.value(item.Expr, in))
			continue
		}
		result.unordered = result.unordered || item.Expr.Qualifier == "" && (s.Natural || s.Using != nil)
		for i, source := range in.sources {
			if t.steps += len(source.names); !t.exhausted() && (item.Expr.Qualifier == "" || item.Expr.Qualifier == in.aliases[i]) {
				result.include(source)
			}
		}
	}
	in.items = result
	t.values(s.Clauses, in)
	return result
}

func (r *rowShape) include(source *rowShape) {
	r.names, r.values = append(r.names, source.names...), append(r.values, source.values...)
	if r.unordered = r.unordered || source.unordered; source.others != nil {
		others := *source.others
		if r.others != nil {
			others = either(others, *r.others)
		}
		r.others = &others
	}
}

// join compares the columns that USING or NATURAL matches.
func (t *tracer) join(s *parser.Select, earlier []*rowShape, next *rowShape) {
	for i, name := range next.names {
		if !s.Natural && !slices.Contains(s.Using, name) {
			continue
		}
		if t.steps += len(earlier); t.exhausted() {
			return
		}
		for _, source := range earlier {
			v, _ := source.named(name)
			t.meet(v, next.values[i])
		}
	}
}

func (t *tracer) source(s parser.Source, in *namespace) *rowShape {
	var shape *rowShape
	switch s.Expr.Kind {
	case parser.QueryExpr:
		shape = t.query(s.Expr.Query, in)
	case parser.NameExpr:
		shape = t.table(s.Expr, in)
	default:
		v := t.value(s.Expr, in)
		if v.types |= otherType; s.Expr.Text != "generate_series" {
			v.types |= unknownType
		}
		shape = openShape(v)
	}
	if s.Columns == nil {
		return shape
	}
	renamed := &rowShape{others: shape.others, unordered: shape.unordered}
	for i, name := range s.Columns {
		if s.Types[i] == "" {
			renamed.add(name, shape.at(i))
		} else {
			renamed.add(name, t.cast(shape.at(i), s.Types[i]))
		}
	}
	for i, name := range shape.names {
		if i >= len(s.Columns) || shape.unordered {
			renamed.add(name, shape.values[i])
		}
	}
	return renamed
}

func (t *tracer) table(e *parser.Expr, in *namespace) *rowShape {
	for n := in; n != nil && e.Qualifier == ""; n = n.outer {
		if cte := n.ctes[e.Text]; cte != nil {
			return cte
		}
	}
	found := t.resolve(parser.Mention{Schema: e.Qualifier, Name: e.Text}, in.path)
	switch len(found) {
	case 0:
		return openShape(untracedValue)
	case 1:
		return t.columnsOf(found[0])
	}
	namesakes := &rowShape{unordered: true}
	for _, r := range found {
		namesakes.include(t.columnsOf(r))
	}
	return namesakes
}

func (t *tracer) columnsOf(r *relation) *rowShape {
	inner := openShape(untracedValue)
	if r.Kind == View {
		inner = t.stored(r.Query)
	}
	if r.Columns == nil {
		return inner
	}
	shape, secured := &rowShape{}, slices.ContainsFunc(r.Policies, t.mayHideRows)
	for i, c := range r.Columns {
		origin := value{columns: []TextColumn{{Table: r.Name, Name: c.Name}}}
		switch {
		case r.Kind == View:
			origin = inner.at(i)
		case secured: // a view or a function may see rows that a question would not
			origin = untracedValue
		}
		shape.add(t.fold(c.Name), t.ofColumn(c, origin))
		shape.unordered = shape.unordered || c.Has(Invisible)
	}
	return shape
}

// mayHideRows tells row security from the lone call that stands for a column's cast.
func (t *tracer) mayHideRows(policy string) bool {
	tree := t.tree(policy)
	return tree == nil || len(tree.Exprs) != 1 || tree.Exprs[0].Kind == parser.OperatorExpr
}

// stored traces a body once, with nothing known of its parameters.
func (t *tracer) stored(text string) *rowShape {
	if text = t.masked(text); t.traced[text] == nil {
		t.traced[text] = openShape(untracedValue) // in case it reaches itself
		t.traced[text] = t.walk(t.tree(text), &namespace{})
	}
	return t.traced[text]
}

// walk traces a text, and returns its result if it is one query or expression.
func (t *tracer) walk(tree *parser.Tree, in *namespace) *rowShape {
	switch {
	case tree == nil:
		t.giveUp()
	case len(tree.Exprs) != 1:
		t.values(tree.Exprs, in)
	default:
		return t.source(parser.Source{Expr: tree.Exprs[0]}, in)
	}
	return openShape(untracedValue)
}

// invoke traces a user's function, and returns what it may return.
func (t *tracer) invoke(f *Function, parameter value) value {
	if f.Body == "" || t.active[f] == 2 {
		return untracedValue
	}
	tree := t.tree(f.Body)
	if tree == nil || t.calls == maxNesting {
		t.giveUp()
		return untracedValue
	}
	if t.active[f] == 1 { // one more pass stands for all that a recursion may hand down
		parameter = untracedValue
	}
	t.active[f]++
	t.calls++
	t.traced[t.masked(f.Body)] = openShape(untracedValue)
	result := t.routine(f, tree, parameter)
	t.active[f]--
	t.calls--
	return result
}

func (t *tracer) tree(text string) *parser.Tree { return t.Catalog.tree(t.masked(text)) }

// exhausted counts a step, and gives up on a query that takes too many.
func (t *tracer) exhausted() bool {
	if t.steps++; t.steps > maxSteps {
		t.giveUp()
	}
	return t.steps > maxSteps
}
