package parser

import "strings"

// Each of the three functions below deals with a command of its client that begins at
// the latest token, and reports whether there was one.

var (
	psqlSenders  = setOf("g gx gset gexec gdesc crosstabview watch parse sendpipeline q quit")
	psqlResets   = setOf("r reset")
	psqlTakeLine = setOf("! copy ef ev h help sf sf+ sv sv+")
)

func (c *script) psqlCommand(kind tokenKind) bool {
	if kind != tokenSymbol || c.source() != `\` {
		return false
	}
	if next := c.peek(0); next == ';' || next == ':' { // these stand for themselves
		c.erase(c.start)
		return true
	}
	c.skip(func(b byte) bool { return !isSpace(b) && b != '\\' })
	name := Lower(c.source()[1:])
	if c.skip(isBlank); psqlTakeLine[name] || c.peek(0) == '|' {
		c.skip(inLine)
	}
	c.skipPsqlArguments()
	c.erase(c.start)
	switch name = strings.TrimRight(name, ";"); {
	case psqlSenders[name]:
		c.send()
	case psqlResets[name]:
		c.discard()
	case name == "copy":
		c.skipCopyData(c.source()[1:])
	}
	return true
}

// skipPsqlArguments stops at the end of the line, at the next command, or after \\.
func (c *script) skipPsqlArguments() {
	for quote := byte(0); c.pos < len(c.text) && c.peek(0) != '\n'; c.pos++ {
		switch b := c.peek(0); {
		case b == '\\' && quote == 0:
			if c.peek(1) == '\\' {
				c.pos += 2
			}
			return
		case b == '\\' && quote == '\'' && c.peek(1) == '\'', b == '\\' && c.peek(1) == '\\':
			c.pos++
		case b == quote:
			quote = 0
		case quote == 0 && (b == '\'' || b == '"' || b == '`'):
			quote = b
		}
	}
}

// skipCopyData takes out the rows that follow COPY FROM STDIN, from the next line up to
// the line \. If there is no such line, the file is a list of statements without their data.
func (c *script) skipCopyData(statement string) {
	if c.noCopyData || !copiesFromStdin(statement) {
		return
	}
	ahead := c.lexer
	ahead.through("\n")
	data := ahead.pos
	for line := range strings.Lines(c.text[data:]) {
		if ahead.pos += len(line); trimSpace(line) == `\.` {
			c.pos = ahead.pos
			c.erase(data)
			return
		}
	}
	c.noCopyData = true
}

func copiesFromStdin(statement string) bool {
	l := lexer{Syntax: Syntax{Dialect: Postgres}, text: statement}
	if l.token().text != "copy" {
		return false
	}
	for before, t := (token{}), l.token(); t.kind != tokenEnd; before, t = t, l.token() {
		if before == (token{"from", tokenWord}) && t == (token{"stdin", tokenWord}) {
			return true
		}
	}
	return false
}

func (c *script) sqliteCommand(kind tokenKind) bool {
	switch source := c.source(); {
	case c.Dialect == Postgres:
		return false
	case c.begin < 0 && (source[0] == '.' || source[0] == '#'):
		c.eraseLine()
	case (source == "/" || kind == tokenWord && strings.EqualFold(source, "go")) && c.isAloneOnLine():
		c.erase(c.start)
		c.send()
	default:
		return false
	}
	return true
}

func (c *script) isAloneOnLine() bool {
	const blanks = " \t\r"
	before, after := strings.TrimRight(c.text[:c.start], blanks), strings.TrimLeft(c.text[c.pos:], blanks)
	return (before == "" || before[len(before)-1] == '\n') && (after == "" || after[0] == '\n' || strings.HasPrefix(after, "--"))
}

// mysqlCommands are the long forms, which count only where a statement would begin.
var mysqlCommands = setOf(`? charset clear connect edit ego exit go help nopager notee nowarning pager print prompt query_attributes
	quit rehash resetconnection sandbox source ssl_session_data_print status system tee warnings`)

// mysqlTakeArguments are the letters of the short forms that do.
const mysqlTakeArguments = "?!.CPRThru"

func (c *script) mysqlCommand(kind tokenKind) bool {
	if c.mysqlDelimiter(kind) {
		return true
	}
	if kind == tokenSymbol && c.source() == `\` {
		return c.mysqlShortCommand()
	}
	if kind == tokenDirective && strings.HasPrefix(c.text[c.pos:], `\-`) { // the first line of MariaDB's dumps
		c.through("*/")
		c.erase(c.start)
		c.executable = false
		return true
	}
	if next := c.peek(0); c.begin >= 0 || next != 0 && next != ';' && !isSpace(next) {
		return false
	}
	switch word := Lower(c.source()); {
	case word == "delimiter":
		c.setDelimiter()
	case word == "use": // a statement too, but it needs no delimiter
		ahead := c.lexer
		if c.skipMySQLArguments(); c.pos < len(c.text) && c.peek(0) != '\n' {
			c.lexer = ahead
			return false
		}
		c.send()
	case mysqlCommands[word]:
		c.skipMySQLArguments()
		c.erase(c.start)
	default:
		return false
	}
	return true
}

// mysqlDelimiter looks into the token too, since the lexer takes end$$ for one word.
func (c *script) mysqlDelimiter(kind tokenKind) bool {
	if c.delimiter == ";" {
		return false
	}
	last := c.pos - 1
	if kind == tokenString || kind == tokenQuoted || kind == tokenComment || kind == tokenDirective {
		last = c.start
	}
	for i := c.start; i <= last; i++ {
		if strings.HasPrefix(c.text[i:], c.delimiter) {
			c.pos = i + len(c.delimiter)
			c.erase(i)
			c.send()
			return true
		}
	}
	return false
}

func (c *script) mysqlShortCommand() bool {
	letter := c.peek(0)
	if letter == 'N' || letter == 0 { // \N is NULL
		return false
	}
	if c.pos++; letter == 'd' {
		c.setDelimiter()
		return true
	}
	if strings.IndexByte(mysqlTakeArguments, letter) >= 0 {
		c.skipMySQLArguments()
	}
	switch c.erase(c.start); letter {
	case 'g', 'G', 'q':
		c.send()
	case 'c':
		c.discard()
	}
	return true
}

func (c *script) skipMySQLArguments() {
	for c.pos < len(c.text) && c.peek(0) != '\n' && !strings.HasPrefix(c.text[c.pos:], c.delimiter) {
		c.pos++
	}
}

// setDelimiter is called with the lexer after the command's name.
func (c *script) setDelimiter() {
	c.skip(isBlank)
	from := c.pos
	c.skip(func(b byte) bool { return !isSpace(b) })
	chosen := strings.Trim(c.text[from:c.pos], "'\"`")
	if c.eraseLine(); c.begin < 0 {
		c.send()
	}
	if chosen != "" {
		c.delimiter = chosen
	}
}
