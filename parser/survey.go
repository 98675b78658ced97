package parser

import (
	"slices"
	"strconv"
	"strings"
)

// A Snippet is SQL in pieces, so that it can be spelled with other values.
type Snippet []Fragment

// A Fragment is a run of SQL, an argument, an instant, or a reading of the clock.
type Fragment struct {
	// Text is as it was written. It is empty for an argument and an instant.
	Text string
	// Argument and Instant count from one, and are otherwise zero.
	Argument, Instant int
	// Later is a format for what the clock will read in so many seconds.
	Later string
}

// A Schema is what a Survey needs to know of a database. Names are folded.
type Schema interface {
	// Columns returns those of a table or view, or nil if they are not certain.
	Columns(schema, table string) []string
	// IsText reports whether a column takes what it is compared with for a plain text.
	IsText(ColumnName) bool
	// IsBuiltIn reports whether no user has made a function of this name.
	IsBuiltIn(function string) bool
}

// A ColumnName is a column of a table or view, which is named as in the text.
type ColumnName struct{ Schema, Table, Column string }

// A Survey finds where a text uses times, and words that could be times.
type Survey struct {
	dialect Dialect
	schema  Schema
	text    string
	ts      tokens
	places  []spot
	tree    *Tree
	// arguments is how many the text takes, or -1 if it does not plainly count them.
	arguments int
	// bracketedArm is set if a query in brackets may be an arm of a UNION.
	bracketedArm bool

	// clocks holds the readings of the clock that are understood, by their first token.
	clocks  map[int]reading
	motions map[*Expr]motion
	bounds  []Bound
	// plain holds the strings and placeholders that certainly become a text.
	plain map[int]bool
}

// A spot is what a Survey knows of a token.
type spot struct {
	start, end        int
	argument, instant int
	// clause is the keyword that began the clause that it stands in.
	clause string
}

var clauseStarts = setOf("select where on having group order window")

// NewSurvey reads a query, an expression or a routine's body. It returns nil if it cannot.
func NewSurvey(text string, syntax Syntax, schema Schema) *Survey {
	s := &Survey{dialect: syntax.Dialect, schema: schema, text: text, clocks: map[int]reading{}, motions: map[*Expr]motion{}, plain: map[int]bool{}}
	l, clauses, instants := lexer{Syntax: syntax, text: text}, []string{""}, 0
	for t := l.token(); t.kind != tokenEnd; t = l.token() {
		at := spot{start: l.start, end: l.pos}
		if t.kind == tokenQuoted && s.dialect == MySQL && text[l.start] == '"' {
			t.kind = tokenString // or a name, which is then not followed
		}
		s.ts = append(s.ts, t)
		switch word := s.ts.word(len(s.ts) - 1); {
		case t.kind == tokenPlaceholder:
			at.argument = s.countArgument(t.text)
		case isInstantToken(t.kind, l.source()):
			instants++
			at.instant = instants
		case word == "(":
			clauses = append(clauses, clauses[len(clauses)-1])
		case word == ")" && len(clauses) > 1:
			clauses = clauses[:len(clauses)-1]
		case clauseStarts[word]:
			clauses[len(clauses)-1] = word
		}
		at.clause = clauses[len(clauses)-1]
		s.places = append(s.places, at)
	}
	s.tree = ParseTree(text, syntax)
	if s.tree == nil || l.doubt || strings.Contains(text, "/*!") || strings.Contains(text, "/*M!") || strings.IndexByte(text, 0) >= 0 {
		return nil
	}
	s.bracketedArm = s.ts.find(setOperators) >= 0 && s.bracketsQuery()
	s.visit(&Expr{Args: s.tree.Exprs}, &sight{})
	return s
}

var beforeSubquery = setOf("from join as in exists , = < > lateral")

// bracketsQuery reports whether a query in brackets stands where an arm of a UNION can.
func (s *Survey) bracketsQuery() bool {
	for i := range s.ts {
		if s.ts.word(i) == "(" && queryVerbs[s.ts.word(i+1)] && s.ts.word(i+1) != "(" && !beforeSubquery[s.ts.word(i-1)] {
			return true
		}
	}
	return false
}

func (s *Survey) countArgument(placeholder string) int {
	n, err := strconv.ParseUint(placeholder[1:], 10, 16)
	switch {
	case s.arguments < 0:
	case s.dialect == Postgres && err == nil && n > 0:
		s.arguments = max(s.arguments, int(n))
		return int(n)
	case s.dialect != Postgres && placeholder == "?":
		s.arguments++
		return s.arguments
	}
	s.arguments = -1
	return 0
}

// Arguments returns how many the text takes, or -1 if it names them.
func (s *Survey) Arguments() int { return s.arguments }

// snippet returns some tokens, of which there is at least one.
func (s *Survey) snippet(from, to int) (pieces Snippet) {
	done := s.places[from].start
	cut := func(start, end int, p Fragment) {
		pieces = append(pieces, Fragment{Text: strings.Clone(s.text[done:start])}, p)
		done = end
	}
	for i := from; i < to; i++ {
		switch at, clock := s.places[i], s.clocks[i]; {
		case clock.later != "":
			i = clock.to - 1
			cut(at.start, s.places[i].end, Fragment{Text: strings.Clone(s.text[at.start:s.places[i].end]), Later: clock.later})
		case at.argument+at.instant > 0:
			cut(at.start, at.end, Fragment{Argument: at.argument, Instant: at.instant})
		}
	}
	return append(pieces, Fragment{Text: strings.Clone(s.text[done:s.places[to-1].end])})
}

// standsAlone reports whether an expression means the same outside its text, if it
// names no column. A placeholder takes its type from all of its uses, so those must be alike.
func (s *Survey) standsAlone(e *Expr) bool {
	if e.to == 0 || e.to > len(s.ts) {
		return false
	}
	own := s.ts[e.from:e.to]
	for i, t := range own {
		if t.kind == tokenVariable || strings.Contains(t.text, `\`) || t.kind == tokenPlaceholder && s.arguments < 0 {
			return false
		}
		for j := 0; t.kind == tokenPlaceholder && s.dialect == Postgres && j < len(s.ts); j++ {
			if s.places[j].argument == s.places[e.from+i].argument && (j < i || !slices.Equal(own, s.ts[j-i:min(j-i+len(own), len(s.ts))])) {
				return false
			}
		}
	}
	return true
}

// Mask returns the text with a date in place of each step, and those steps: the
// expressions that use the clock only to the minute or more. In place of a word such
// as 'Today' that starts out as a text, it puts a computed one, and then sets words.
// The steps of stored SQL take no arguments.
func (s *Survey) Mask(stored bool) (masked string, steps []Snippet, words bool) {
	stepEnds := map[int]int{}
	s.findSteps(&Expr{Args: s.tree.Exprs}, func(e *Expr) {
		if s.standsAlone(e) && (!stored || !slices.ContainsFunc(s.ts[e.from:e.to], func(t token) bool { return t.kind == tokenPlaceholder })) {
			stepEnds[e.from] = e.to
		}
	})
	var out strings.Builder
	done := 0
	for i := 0; i < len(s.ts); i++ {
		start, mask := s.places[i].start, " cast(null as date) "
		switch t := s.ts[i]; {
		case stepEnds[i] > 0:
			steps = append(steps, s.withInstants(s.snippet(i, stepEnds[i])))
			i = stepEnds[i] - 1
		case t.kind == tokenString && (s.plain[i] || s.dialect == SQLite && s.isOperand(i)) && NamesClock(s.dialect, t.text):
			mask, words = " ('w' || '') ", true
		default:
			continue
		}
		out.WriteString(s.text[done:start] + mask)
		done = s.places[i].end
	}
	return out.String() + s.text[done:], steps, words
}

var beforeString = setOf("( , = == <> != select when then else")

// isOperand tells a string from one that SQLite takes for a name.
func (s *Survey) isOperand(i int) bool {
	return beforeString[s.ts.word(i-1)] && s.ts.word(i+1) != "." && !s.schemaHasTable(s.ts[i].text)
}

func (s *Survey) schemaHasTable(name string) bool {
	return s.schema.Columns("", Fold(s.dialect, name)) != nil
}

// withInstants writes the text's own instants into a snippet.
func (s *Survey) withInstants(pieces Snippet) Snippet {
	for i, p := range pieces {
		if p.Instant > 0 {
			at := s.places[slices.IndexFunc(s.places, func(at spot) bool { return at.instant == p.Instant })]
			pieces[i] = Fragment{Text: strings.Clone(s.text[at.start:at.end])}
		}
	}
	return pieces
}

// IsPlainArgument reports whether an argument, counted from one, is only compared with texts.
func (s *Survey) IsPlainArgument(n int) bool {
	for i, at := range s.places {
		if at.argument == n && !s.plain[i] {
			return false
		}
	}
	return n <= s.arguments
}

// Bounds returns the text's bounds in order, and the text before, between and after their values.
func (s *Survey) Bounds() (bounds []Bound, around []Snippet) {
	// A collation changes the order, and a table's history has rows that the table lacks.
	if s.arguments < 0 || s.ts.find(unlikeTheTable) >= 0 || len(s.ts) == 0 {
		return nil, nil
	}
	slices.SortFunc(s.bounds, func(a, b Bound) int { return a.from - b.from })
	next := 0
	for _, b := range s.bounds {
		b.Value = s.snippet(b.from, b.to)
		bounds, around, next = append(bounds, b), append(around, s.gap(next, b.from)), b.to
	}
	return bounds, append(around, s.gap(next, len(s.ts)))
}

var unlikeTheTable = setOf("collate system_time")

// gap is snippet with the white space and comments on both sides.
func (s *Survey) gap(from, to int) Snippet {
	start, end := 0, len(s.text)
	if from > 0 {
		start = s.places[from-1].end
	}
	if to < len(s.ts) {
		end = s.places[to].start
	}
	if from == to {
		return Snippet{{Text: strings.Clone(s.text[start:end])}}
	}
	pieces := s.snippet(from, to)
	pieces[0].Text = s.text[start:s.places[from].start] + pieces[0].Text
	pieces[len(pieces)-1].Text += s.text[s.places[to-1].end:end]
	return pieces
}
