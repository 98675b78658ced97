package main

import (
	"regexp"
	"strings"

	"github.com/freshsql/freshsql/parser"
)

var (
	delimiterLine = regexp.MustCompile(`^(?i)delimiter[ \t]+['"]?([^\s'"]+)[^\n]*`)
	// spaceOrComment matches what the mysql client passes over before a statement.
	spaceOrComment = regexp.MustCompile(`^(?s)(?:\s+|(?:#|--\s)[^\n]*|/\*(?:[^!].*?)??\*/)`)
	// These match a quoted text, with and without backslash escapes.
	escapedQuote = regexp.MustCompile("^(?s)(?:'(?:\\\\.|[^'\\\\])*'|\"(?:\\\\.|[^\"\\\\])*\"|`[^`]*`)")
	plainQuote   = regexp.MustCompile("^(?:'[^']*'|\"[^\"]*\"|`[^`]*`)")
)

// statements is parser.Script with the mysql client's other ways to end a
// statement: \G, \g, and whatever a DELIMITER line has chosen.
func statements(text string, s parser.Syntax) []parser.Piece {
	if s.Dialect != parser.MySQL {
		return parser.Script(text, s)
	}
	script := mysqlScript{syntax: s, text: text, line: 1, delimiter: ";"}
	for begun := false; script.pos < len(script.text); {
		begun = script.step(begun)
	}
	script.cut(0)
	return script.pieces
}

type mysqlScript struct {
	syntax    parser.Syntax
	delimiter string
	// text is what is not yet in pieces, and line is where that starts.
	text      string
	pos, line int
	pieces    []parser.Piece
}

// step passes one token, and reports whether a statement is under way after it.
func (m *mysqlScript) step(begun bool) bool {
	rest := m.text[m.pos:]
	if match := delimiterLine.FindStringSubmatch(rest); !begun && match != nil {
		m.cut(len(match[0]))
		m.delimiter = match[1]
		return false
	}
	switch {
	case rest[0] == ';' && m.delimiter == ";":
		m.pos++ // parser.Script knows whether this is inside a routine
	case strings.HasPrefix(rest, m.delimiter):
		m.cut(len(m.delimiter))
	case strings.HasPrefix(rest, `\G`), strings.HasPrefix(rest, `\g`):
		m.cut(len(`\G`))
	case rest[0] == '\\' && !begun:
		command, _, _ := strings.Cut(rest, "\n")
		m.cut(len(command))
	case spaceOrComment.MatchString(rest):
		m.pos += len(spaceOrComment.FindString(rest))
		return begun
	default:
		quote := plainQuote
		if m.syntax.BackslashEscapes {
			quote = escapedQuote
		}
		m.pos += max(1, len(quote.FindString(rest)))
		return true
	}
	return false
}

// cut makes pieces of the text so far, and drops the next bytes.
func (m *mysqlScript) cut(drop int) {
	source := m.text[:m.pos]
	pieces := parser.Script(source, m.syntax)
	if m.delimiter != ";" && len(pieces) > 1 {
		// The client sends it whole, and a part of a routine must not be run.
		pieces = pieces[:1]
		pieces[0].Source = source
		pieces[0].Text, _ = parser.Trim(source, m.syntax)
	}
	for _, piece := range pieces {
		piece.Line += m.line - 1
		m.pieces = append(m.pieces, piece)
	}
	m.line += strings.Count(source, "\n")
	m.text, m.pos = m.text[m.pos+drop:], 0
}
