package parser

import (
	"bytes"
	"strings"
)

const (
	// keptItems is how many items of a list stay as they are: more than a call can have.
	keptItems = 256
	// longestRepeat is the most items that a repeated part of a list may span.
	longestRepeat = 64
)

var (
	// itemLeads begin the next item of a list.
	itemLeads = setOf(", or and when union + ||")
	// beforeValue are words after which a string is never a name.
	beforeValue = setOf("select and or when then else like ilike between date time timestamp interval x b n _binary")
	constants   = setOf("null true false default")
)

// Abridge returns a text that names the same tables and functions, and does the same
// kinds of thing to them, but is fit for nothing else. In queries and DML it blanks
// the values, and then drops what repeats in a long list, such as the rows of an INSERT.
// It takes memory in proportion to what it returns.
func Abridge(text string, s Syntax) string {
	a := abridger{lexer: lexer{Syntax: s, text: text}, lists: make([]list, 1)}
	for end := 0; ; end = a.pos {
		kind := a.next()
		if kind == tokenEnd {
			break
		}
		if kind != tokenComment {
			a.add(kind, a.start > end)
		} else {
			a.out = append(a.out, ' ')
		}
	}
	if a.doubt {
		a.out = append(a.out, " '"...) // blanking may have removed the cause
	}
	return string(a.out)
}

type abridger struct {
	lexer
	out []byte
	// lists has one for the statement, and one for each open bracket.
	lists []list
	// verb is the statement's first token, and last its latest.
	verb, last string
	lastKind   tokenKind
	// exact is set for the rest of a statement whose values may matter.
	exact bool
}

// A list holds where in the output its items begin, from keptItems on.
type list struct {
	starts []int
	items  int
}

func (a *abridger) add(kind tokenKind, spaced bool) {
	source, word := a.source(), ""
	if (kind == tokenSymbol || kind == tokenWord || kind == tokenQuoted) && len(source) < 16 {
		word = Lower(source)
	}
	if a.verb == "" && kind != tokenDirective {
		a.verb, a.exact = source, !queryVerbs[word] && !dmlVerbs[word]
	}
	if a.exact = a.exact || strings.Contains(word, "set_config"); !a.exact {
		a.follow(word)
	}
	if !a.exact && a.isValue(kind, word) {
		if a.last == "-" && (bytes.HasSuffix(a.out, []byte(",-")) || bytes.HasSuffix(a.out, []byte("(-"))) {
			a.out, a.last = a.out[:len(a.out)-1], ","
		}
		// A placeholder can stand for any value, and joins no token before it.
		source, spaced = "$1 ", true
		if a.Dialect == MySQL {
			source = "? "
		}
	}
	if spaced && a.last != "," && a.last != "(" {
		a.out = append(a.out, ' ')
	}
	a.out = append(a.out, source...)
	if a.last, a.lastKind = word, kind; word == ";" && len(a.lists) == 1 {
		a.verb, a.lists[0] = "", list{}
	}
}

func (a *abridger) isValue(kind tokenKind, word string) bool {
	switch kind {
	case tokenNumber, tokenPlaceholder:
		return true
	case tokenString: // which SQLite also takes for a name
		return a.last != "." && a.peek(0) != '.' && (a.lastKind == tokenSymbol || beforeValue[a.last])
	case tokenWord:
		return constants[word] && (a.last == "," || a.last == "(") || strings.HasPrefix(a.source(), "0x") && a.last != "."
	default:
		return false
	}
}

// follow is called before a token is written.
func (a *abridger) follow(word string) {
	switch {
	case word == "(":
		if n := len(a.lists); n < cap(a.lists) {
			a.lists = a.lists[:n+1]
			a.lists[n] = list{starts: a.lists[n].starts[:0]}
		} else {
			a.lists = append(a.lists, list{})
		}
	case word == ")" && len(a.lists) > 1:
		a.lists = a.lists[:len(a.lists)-1]
	case itemLeads[word]:
		l := &a.lists[len(a.lists)-1]
		if l.items++; l.items > keptItems {
			a.dropRepeat(l)
			l.starts = append(l.starts, len(a.out))
		}
	}
}

// dropRepeat drops the latest items if they spell the same as those just before them.
func (a *abridger) dropRepeat(l *list) {
	n := len(l.starts)
	for span := 1; span <= min(n/2, longestRepeat); span++ {
		first, second := l.starts[n-2*span], l.starts[n-span]
		if bytes.Equal(a.out[first:second], a.out[second:]) {
			a.out, l.starts = a.out[:second], l.starts[:n-span]
			return
		}
	}
}
