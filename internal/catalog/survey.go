package catalog

import (
	"slices"

	"github.com/freshsql/freshsql/parser"
)

// A read that seems to use the clock is analysed again, with a mask over each use that
// is understood: in its own text, and in those of its views, functions and policies. If it
// then uses no clock, those were all.

type masking struct {
	// texts maps stored SQL to its masked form, and that to itself.
	texts map[string]string
	// words is set if a word such as 'Today' was taken for a text, and stored if stored SQL has a step.
	words, stored bool
}

func (a *analysis) startMasking(text string, o Options) string {
	a.masking = &masking{texts: map[string]string{}}
	return a.mask(text, a.Survey(text, o), false)
}

// masked returns stored SQL as the analysis is to see it.
func (a *analysis) masked(text string) string {
	if a.masking == nil {
		return text
	}
	masked, known := a.masking.texts[text]
	if !known {
		masked = a.mask(text, a.Survey(text, Options{Syntax: a.syntax, Application: a.application}), true)
		a.masking.texts[text], a.masking.texts[masked] = masked, masked
	}
	return masked
}

func (a *analysis) mask(text string, s *parser.Survey, stored bool) string {
	if s == nil {
		return text
	}
	masked, steps, words := s.Mask(stored)
	a.addSteps(steps...)
	a.masking.words, a.masking.stored = a.masking.words || words, a.masking.stored || stored && steps != nil
	return masked
}

func (a *analysis) addSteps(steps ...parser.Snippet) {
	for _, step := range steps {
		if !slices.ContainsFunc(a.Steps, func(known parser.Snippet) bool { return slices.Equal(known, step) }) {
			a.Steps = append(a.Steps, step)
		}
	}
}

// maxSteppedForms bounds the question that asks for their values.
const maxSteppedForms = 64

// checkMasking looks for a function that may return a text as a date, or may have another
// day than its caller: the server can keep an IMMUTABLE one's result in a plan.
func (a *analysis) checkMasking() {
	if a.masking == nil {
		return
	}
	for v := range a.seen {
		f, m := v.function, a.masking
		if f != nil && f.Body != "" && (m.words || m.stored && (f.OwnZone || f.Volatility == Immutable)) {
			a.clock = f.Name.String()
		}
	}
	if len(a.Steps) > maxSteppedForms {
		a.clock = "too many uses"
	}
}

// Survey returns that of a text, or nil.
func (c *Catalog) Survey(text string, o Options) *parser.Survey {
	return parser.NewSurvey(text, o.Syntax, schema{c, o})
}

// A schema is a catalog as one session sees it.
type schema struct {
	*Catalog
	Options
}

func (s schema) only(schemaName, name string) *relation {
	if found := s.resolve(parser.Mention{Schema: schemaName, Name: name}, s.Path); len(found) == 1 {
		return found[0]
	}
	return nil
}

func (s schema) Columns(schemaName, table string) (names []string) {
	if r := s.only(schemaName, table); r != nil {
		for _, c := range r.Columns {
			names = append(names, s.fold(c.Name))
		}
	}
	return names
}

func (s schema) IsText(name parser.ColumnName) bool {
	_, c := s.ColumnOf(name, s.Options)
	return c.Type == Text || c.Type == PaddedText || c.Type == Enum
}

func (s schema) IsBuiltIn(function string) bool {
	return !s.Application.Unlisted && s.Application.Arguments[function] == nil &&
		!slices.ContainsFunc(s.functions[function], func(f *Function) bool { return !f.BuiltIn })
}

// HasChildren reports whether the table of a column that a Survey has found has partitions or heirs.
func (c *Catalog) HasChildren(name parser.ColumnName, o Options) bool {
	return len(schema{c, o}.only(name.Schema, name.Table).children) > 0
}

// ColumnOf returns a column that a Survey has found, and its table or view.
func (c *Catalog) ColumnOf(name parser.ColumnName, o Options) (*Relation, Column) {
	r := schema{c, o}.only(name.Schema, name.Table)
	return &r.Relation, r.Columns[slices.IndexFunc(r.Columns, func(column Column) bool { return c.fold(column.Name) == name.Column })]
}
