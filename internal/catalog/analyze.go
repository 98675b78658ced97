package catalog

import (
	"regexp"
	"slices"
	"strings"

	"github.com/freshsql/freshsql/parser"
)

// Analyze returns what a text reads and does.
func (c *Catalog) Analyze(text string, o Options) *Effects {
	if c.mode == generic {
		o.Syntax.Dialect = parser.Generic
	}
	e := c.effects(text, o, false)
	if e.Refusal.Cause == Clock && c.mode == loaded {
		if masked := c.effects(text, o, true); masked.Refusal.Cause == None {
			return masked
		}
	}
	if (e.Session || e.Local) && e.Statements > 1 {
		// The later statements may look elsewhere. MySQL also reads each one
		// in the mode that those before it have left.
		o.Path, o.Syntax.Unsure = nil, o.Syntax.Unsure || o.Syntax.Dialect == parser.MySQL
		e = c.effects(text, o, false)
	}
	if o.Syntax.Dialect == parser.MySQL && e.Refusal.Cause != None && !e.Plain && len(text) < 1024 {
		e.Diagnostic = e.Diagnostic || asksForWarnings.MatchString(text)
	}
	return e
}

var asksForWarnings = regexp.MustCompile(`(?is)^show\b.*\b(warnings|errors)\b|^get\b.*\bdiagnostics\b|@@[a-z.]*(warning|error)_count`)

// An analysis expands one text.
type analysis struct {
	*Catalog
	*Effects
	dialect  parser.Dialect
	declared []string
	// application lists what the program has added to SQLite.
	application ApplicationFunctions
	// reported is set when the write has been made elsewhere.
	reported bool
	// firing counts the triggers and defaults that are being followed.
	firing int
	// replacing is set below SQLite's OR REPLACE, which the statements of triggers inherit.
	replacing bool

	// role is as in Options, and folded is set while an IMMUTABLE function is followed alone.
	role       string
	folded     bool
	text       string
	textSyntax parser.Syntax
	// outline is that of the text, once it has been needed.
	outline *parser.Outline

	// followed lists the stored SQL that the text runs.
	followed []string

	// masking is nil unless the uses of the clock that are understood are left out.
	masking *masking

	clock string
	// SQLite reads the clock when a text such as 'now' reaches a date function.
	clockText, dateCall bool
	seen                map[visit]bool
}

// A visit is a piece of work that needs doing only once.
type visit struct {
	relation *relation
	function *Function
	body     *parser.Facts
	word     string
	as       aspect
	events   Events
	// replacing repeats a write or a body for the sake of analysis.replacing.
	replacing bool
}

type aspect uint8

const (
	asRead aspect = iota
	asWrite
	asChange
	asAncestor
	asBase
	asPlain
	asCall
	asOperator
	asIndirectRead
	asIndirectWrite
)

func (a *analysis) first(v visit) bool {
	v.replacing = a.replacing && (v.body != nil || v.events != 0)
	if a.seen[v] {
		return false
	}
	if a.seen == nil {
		a.seen = map[visit]bool{}
	}
	a.seen[v] = true
	return true
}

// A scope is where a mention stands.
type scope struct {
	path []string
	via  []string
	// inText is set for the statement itself, and not for the stored SQL that it runs.
	inText bool
}

// inside returns the scope of a definition, whose names ignore the search path.
func (s scope) inside(kind string, n Name) scope {
	const deepest = 16
	if len(s.via) == deepest {
		return scope{via: s.via}
	}
	return scope{via: append(slices.Clip(s.via), kind+" "+n.String())}
}

func (c *Catalog) effects(text string, o Options, masked bool) *Effects {
	a := analysis{Catalog: c, dialect: o.Syntax.Dialect, Effects: &Effects{}, application: o.Application, role: o.Role}
	if masked {
		text = a.startMasking(text, o)
	}
	f := parser.Parse(text, o.Syntax)
	a.Query, a.Statements = f.Query, f.Statements
	a.text, a.textSyntax = text, o.Syntax
	if !f.Procedure {
		a.declared = o.Functions
	}
	switch {
	case f.Statements > 1:
		a.refuse(SeveralStatements, "")
	case !f.Query:
		a.refuse(NotARead, strings.ToUpper(f.Verb))
	}
	a.Plain = f.DML && c.mode == loaded && a.plain(f, o.Path)
	a.follow(f, scope{path: o.Path, inText: true})
	if len(f.Mentions) > 0 {
		for _, cast := range c.casts {
			a.callNamed(cast, scope{})
		}
	}
	a.findHiddenClocks(text, o)
	a.checkMasking()
	a.finish(f)
	return a.Effects
}

// follow adds what a text or a stored body does.
func (a *analysis) follow(f *parser.Facts, s scope) {
	a.absorb(f)
	for _, m := range f.Mentions {
		switch m.Role {
		case parser.Relation:
			a.mentionRelation(m, s)
		case parser.Call:
			a.call(m, s)
		case parser.Field:
			a.field(m, s)
		case parser.Word:
			a.word(m, s)
		case parser.Operator:
			a.operator(m.Name, s)
		case parser.File:
			a.refuse(Unwatchable, "a file")
		}
	}
}

func (a *analysis) followBody(text string, s scope) {
	text = a.masked(text)
	if f := a.body(text); a.first(visit{body: f}) {
		a.followed = append(a.followed, text)
		a.follow(f, s)
	}
}

// absorb adds the facts that need no catalog.
func (a *analysis) absorb(f *parser.Facts) {
	a.WritesAll = a.WritesAll || f.WritesAll
	a.DDL = a.DDL || f.DDL
	a.IDs.absorb(f)
	a.Session, a.Switches = a.Session || f.Session && !f.Switches, a.Switches || f.Switches
	a.Local = a.Local || f.Local
	a.Temporary = a.Temporary || f.Temporary
	a.State = append(a.State, f.State...)
	a.Commits = a.Commits || f.Commits
	a.clockText = a.clockText || f.ClockText
	for _, c := range f.Control {
		a.Control = append(a.Control, parser.Control{Op: c.Op, Name: strings.Clone(c.Name)})
	}
	if f.Lock != "" {
		a.refuse(Locks, f.Lock)
	}
	if f.Unstable != "" {
		a.refuse(Unstable, f.Unstable)
	}
	if f.Clock != "" {
		a.clock = f.Clock
	}
	if f.Unclear {
		a.opaque("unclear quotes, comments or brackets")
	}
	if f.Opaque {
		a.opaque("dynamic SQL")
	}
}

// refuse keeps the first cause, and a copy of the subject rather than the text that holds it.
func (a *analysis) refuse(cause Cause, subject string) {
	const longest = 200
	if a.Refusal.Cause == None {
		a.Refusal = Refusal{cause, strings.Clone(strings.ToValidUTF8(subject[:min(len(subject), longest)], ""))}
	}
}

func (a *analysis) opaque(subject string) {
	a.Opaque = true
	a.refuse(Unfollowable, subject)
}

// finish draws the consequences that Effects promises.
func (a *analysis) finish(f *parser.Facts) {
	if a.mode == unloaded {
		a.Opaque = a.Opaque || a.WritesAll
		a.refuse(Unfollowable, "the catalog")
	}
	a.WritesAll = a.WritesAll || a.DDL || a.Opaque
	a.Session = a.Session || a.Temporary || a.Opaque && a.mode != generic
	a.Session, a.Switches = a.Session || a.Switches, a.Switches && !a.Session
	a.Plain = a.Plain && !a.Opaque
	a.finishIDs(f)
	if a.dialect == parser.MySQL && a.Opaque && f.Procedure {
		a.Control = append(a.Control, parser.Control{Op: parser.Indefinite})
	}
	if a.mode == generic {
		a.Placeholders = f.Placeholders
	}
	if a.WritesAll || a.Writes != nil || a.Session || a.Local || a.Control != nil {
		a.refuse(NotARead, "a function with side effects")
	}
	takesDates := a.dialect != parser.MySQL && (a.dialect != parser.SQLite || a.dateCall)
	a.ClockArguments = takesDates && f.Placeholders > 0
	if a.clock != "" {
		a.refuse(Clock, a.clock)
	} else if takesDates && a.clockText {
		a.refuse(Clock, "a relative date")
	}
}
