package parser

import "strings"

// A Piece is one statement of a script.
type Piece struct {
	// Text lacks the semicolon and the comments around it. Line is where it begins, from one.
	Text string
	Line int
	// Source has the comments around it too, since they may hold hints.
	Source string
}

// Script splits a file that a person keeps for psql, mysql or sqlite3. The body of a
// trigger or a routine stays whole. The client's own commands are left out, and end a
// statement where the client would send it.
func Script(text string, s Syntax) []Piece {
	c := script{lexer: lexer{Syntax: s, text: text}, sql: []byte(text), line: 1, begin: -1, delimiter: ";"}
	for kind := c.next(); kind != tokenEnd; kind = c.next() {
		if s.Dialect == MySQL && c.mysqlCommand(kind) || s.Dialect != MySQL && (c.psqlCommand(kind) || c.sqliteCommand(kind)) {
			continue
		}
		switch {
		case kind == tokenComment:
		case c.source() == ";" && c.delimiter == ";": // the reader knows whether this is inside a routine
			c.endStatement()
		case c.begin < 0:
			c.begin = c.start
		}
	}
	c.send()
	return c.pieces
}

// A script passes over a text as a client does.
type script struct {
	lexer
	// sql is the text, with spaces in place of the commands so far.
	sql []byte
	// sent is how much of it is in pieces, and line is the line there.
	sent, line int
	// begin is where the statement under way has its first token, or -1.
	begin     int
	delimiter string
	// noCopyData is set once the rest of the text is known to hold none.
	noCopyData bool
	pieces     []Piece
}

// erase takes out the text from an offset up to the lexer's position, but keeps its lines.
func (c *script) erase(from int) {
	for i := from; i < c.pos; i++ {
		if c.sql[i] != '\n' {
			c.sql[i] = ' '
		}
	}
}

// eraseLine takes out the latest token and the rest of its line.
func (c *script) eraseLine() {
	c.pos = c.start
	c.skip(inLine)
	c.erase(c.start)
}

func inLine(c byte) bool  { return c != '\n' }
func isBlank(c byte) bool { return isSpace(c) && c != '\n' }

// discard forgets the statement under way.
func (c *script) discard() {
	if c.begin >= 0 {
		c.erase(c.begin)
	}
	c.begin = -1
}

func (c *script) endStatement() {
	if c.begin >= 0 && c.Dialect == Postgres {
		c.skipCopyData(string(c.sql[c.begin:c.pos]))
	}
	c.begin = -1
}

// send makes pieces of all the text so far.
func (c *script) send() {
	c.endStatement()
	text := string(c.sql[c.sent:c.pos])
	pieces := statementsOf(text, c.Syntax, c.line)
	if c.delimiter != ";" && len(pieces) > 1 {
		// The client sends it whole, and a part of a routine must not be run.
		core, _ := Trim(text, c.Syntax)
		pieces = []Piece{{Text: core, Line: pieces[0].Line, Source: text}}
	}
	c.pieces = append(c.pieces, pieces...)
	c.sent, c.line = c.pos, c.line+strings.Count(text, "\n")
}

// statementsOf splits plain SQL that begins on the given line.
func statementsOf(text string, s Syntax, line int) (pieces []Piece) {
	r := reader{lexer: lexer{Syntax: s, text: text}}
	for counted := 0; r.statement(); {
		source := text[r.from:r.start]
		first := lexer{Syntax: s, text: source}
		first.token()
		line, counted = line+strings.Count(text[counted:r.from+first.start], "\n"), r.from+first.start
		core, _ := Trim(source, s)
		pieces = append(pieces, Piece{Text: core, Line: line, Source: source})
	}
	return pieces
}
