package catalog

import (
	"slices"
	"strings"

	"github.com/freshsql/freshsql/parser"
)

// routineNames is what a tracer knows inside one call. PL/pgSQL converts whatever
// it assigns or returns, so a text can become a date with no cast in sight.
type routineNames struct {
	*Function
	variables map[string]string
	// parameter stands for any whose type does not tell enough.
	parameter value
	// rows holds what each row variable was given.
	rows map[string]value
	// changing is set if a parameter or a row may come to hold something else.
	changing bool
}

// routine traces a body, and again with less trust if that changes what was relied on.
func (t *tracer) routine(f *Function, tree *parser.Tree, parameter value) value {
	r := &routineNames{Function: f, variables: tree.Variables, parameter: parameter, rows: map[string]value{}}
	if t.dialect == parser.Postgres && t.assignsUnseen(f.Body) {
		r.changing = true
		for _, names := range []map[string]string{r.variables, f.Parameters} {
			for _, typeName := range names {
				t.convert(untracedValue, typeName)
			}
		}
	}
	result := t.walk(tree, &namespace{routine: r}).any()
	if r.changing {
		r.parameter = untracedValue
		result = t.walk(tree, &namespace{routine: r}).any()
	}
	return result
}

var beforeStatement = wordsOf(`; begin loop then else`)

// assignsUnseen looks for the assignments that a tree does not show, such as FOR a, b IN.
func (t *tracer) assignsUnseen(body string) bool {
	var last [2]string
	return parser.HasWord(body, t.syntax, func(word string) bool {
		if last[1] == "cursor" && word == "(" { // the types of its parameters are not known
			t.parsesDate(untracedValue)
		}
		found := word == "foreach" || beforeStatement[last[1]] && (word == "fetch" || word == "call" || word == "get") ||
			last[0] == "for" && last[1] != ")" && (word == "," || word == ".")
		last = [2]string{last[1], word}
		return found
	})
}

// unnamedCalls traces the functions that only an operator, a cast or an aggregate reaches.
func (t *tracer) unnamedCalls() {
	for v := range t.seen {
		if _, invoked := t.active[v.function]; v.function != nil && !invoked {
			t.invoke(v.function, untracedValue)
		}
	}
}

// variable returns the value of a name if the routine declares it.
func (t *tracer) variable(e *parser.Expr, r *routineNames) (v value, found bool) {
	if e.Qualifier != "" {
		v, found = r.rows[e.Qualifier]
		v.types |= unknownType
		return v, found && !r.changing
	}
	if typeName, ok := r.variables[e.Text]; ok {
		v, found = t.ofType(typeName, untracedValue), true
	}
	if typeName, ok := r.Parameters[e.Text]; ok && typeClasses[typeName]&^zonelessText != 0 {
		v, found = either(v, value{types: typeClasses[typeName]}), true
	} else if ok {
		v, found = either(v, r.parameter), true
	}
	return v, found
}

// returned gives the result of a body the type that its function declares.
func returned(f *Function, result value) value {
	if f.Result == "void" {
		return value{}
	}
	if types := typeClasses[f.Result] &^ zonelessText; types != 0 {
		return value{types: types}
	}
	return either(result, value{types: unknownType})
}

// into assigns a query's result, whichever side of a UNION names the variables.
func (t *tracer) into(q *parser.Query, result *rowShape, in *namespace) {
	for _, s := range q.Selects {
		for i, variable := range s.Into {
			v := result.at(i)
			if len(s.Into) == 1 { // it may be a row
				v = result.any()
			}
			t.assign(&parser.Expr{Kind: parser.NameExpr, Text: variable}, v, in)
		}
	}
}

// assign converts a value to the type of a routine's variable or parameter.
func (t *tracer) assign(target *parser.Expr, v value, in *namespace) {
	r := in.routine
	if r == nil {
		return
	}
	typeName, declared := r.variables[target.Text]
	if t.dialect == parser.MySQL {
		if t.cast(v, typeName); typeClasses[typeName] == 0 {
			t.needsDate(value{types: v.types & timeOfDay})
		}
		return
	}
	if target.Kind != parser.NameExpr || target.Qualifier != "" || strings.Contains(target.Text, ".") { // $1, an element or a field
		t.convert(v, "")
		r.changing = true
		return
	}
	if declared {
		t.convert(v, typeName)
	}
	if typeName == "record" || typeName == "rowtype" {
		_, again := r.rows[target.Text]
		r.rows[target.Text], r.changing = v, r.changing || again
	}
	if parameterType, ok := r.Parameters[target.Text]; ok {
		t.convert(v, parameterType)
		r.changing = r.changing || typeClasses[parameterType]&^zonelessText == 0
	}
	r.changing = r.changing || typeName == "alias"
}

// convert is a cast to a type that may not be known, as that of %TYPE is not.
func (t *tracer) convert(v value, typeName string) {
	if typeName == "record" || strings.HasSuffix(typeName, "cursor") {
		return
	}
	if t.cast(v, typeName); typeClasses[typeName] == 0 && t.types[typeName] == nil {
		for _, types := range t.types {
			if slices.ContainsFunc(types, hasTimeTZ) {
				t.cast(v, "timetz")
			}
		}
	}
}

func hasTimeTZ(t *Type) bool { return t.HasTimeTZ }
