package parser

import (
	"bytes"
	"math"
	"strings"
)

// Redact returns a text without its comments, and with ? for each literal and
// placeholder. A bracketed list of those becomes (?, ...). The result
// ends in "..." at about limit bytes. If it is unclear where quotes end, as in
// 'O'Brien', it is cut before the first quote.
func Redact(text string, s Syntax, limit int) string {
	l := lexer{Syntax: s, text: text}
	out := make([]byte, 0, min(len(text), limit)+len(" ..."))
	var before [2]string // the last two tokens, latest first
	for end, unquoted := 0, math.MaxInt; ; {
		kind := l.next()
		if kind == tokenString || kind == tokenQuoted {
			unquoted = min(unquoted, len(out))
		}
		switch {
		case l.unclearAt(kind):
			return cutShort(out[:min(unquoted, len(out))])
		case kind == tokenEnd && len(out) > limit:
			return cutShort(out)
		case kind == tokenEnd:
			return string(bytes.TrimRight(out, "; "))
		case kind == tokenComment, kind == tokenDirective, len(out) > limit:
			continue
		}
		if l.start > end && len(out) > 0 {
			out = append(out, ' ')
		}
		if kind == tokenNumber {
			l.skip(inWord) // 0xC0FFEE and 1_000
		}
		if l.isValue(kind, before) {
			out = appendValue(out)
		} else {
			out = append(out, l.source()[:min(l.pos-l.start, limit)]...)
		}
		before, end = [2]string{l.source(), before[0]}, l.pos
	}
}

func cutShort(out []byte) string { return strings.TrimLeft(string(out)+" ...", " ") }

// unclearAt reports whether the latest token may be part of a literal or a comment.
func (l *lexer) unclearAt(kind tokenKind) bool {
	if l.doubt || kind == tokenString && inWord(l.peek(0)) {
		return true
	}
	return l.Dialect == Generic && (l.source() == "#" || l.source() == "/" && l.peek(0) == '/')
}

func (l *lexer) isValue(kind tokenKind, before [2]string) bool {
	source := l.source()
	switch kind {
	case tokenString, tokenNumber, tokenPlaceholder:
		return true
	case tokenWord:
		return isDigit(source[0]) || strings.EqualFold(source, "true") || strings.EqualFold(source, "false")
	case tokenQuoted:
		return source[0] == '"' && l.mayBeString(before)
	}
	return false
}

// beforeName holds the tokens after which double quotes hold a name.
var beforeName = setOf(". from join as into update")

// mayBeString reports whether a token in double quotes may be a string. SQLite takes
// it for one if no column has that name.
func (l *lexer) mayBeString(before [2]string) bool {
	switch {
	case l.Dialect == Postgres:
		return false
	case l.Dialect == MySQL:
		return !l.ANSIQuotes || l.Unsure
	case l.peek(0) == '.':
		return false
	case l.Dialect == Generic:
		return before[0] != "."
	}
	return !beforeName[Lower(before[0])] || strings.EqualFold(before[1], "distinct")
}

func appendValue(out []byte) []byte {
	list, more := bytes.CutSuffix(bytes.TrimRight(out, " "), []byte(","))
	if more && bytes.HasSuffix(list, []byte("?, ...")) {
		return list
	}
	if head, ok := bytes.CutSuffix(list, []byte("?")); more && ok {
		if head = bytes.TrimRight(head, " "); bytes.HasSuffix(head, []byte("(")) || bytes.HasSuffix(head, []byte("[")) {
			return append(list, ", ..."...)
		}
	}
	return append(out, '?')
}
