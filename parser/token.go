package parser

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// A token's text is a name in folded form, the content of a string, or else
// the source.
type token struct {
	text string
	kind tokenKind
}

func (t token) isName() bool { return t.kind == tokenWord || t.kind == tokenQuoted }

type tokens []token

// at returns a tokenEnd outside the list.
func (ts tokens) at(i int) token {
	if i < 0 || i >= len(ts) {
		return token{}
	}
	return ts[i]
}

// word returns the unquoted word or the symbol at i, or "".
func (ts tokens) word(i int) string {
	if t := ts.at(i); t.kind == tokenWord || t.kind == tokenSymbol {
		return t.text
	}
	return ""
}

// are reports whether these words follow each other from i on.
func (ts tokens) are(i int, words ...string) bool {
	for n, word := range words {
		if ts.word(i+n) != word {
			return false
		}
	}
	return true
}

// find returns the index of the first of these words, or -1.
func (ts tokens) find(words wordSet) int {
	for i := range ts {
		if words[ts.word(i)] {
			return i
		}
	}
	return -1
}

// skip returns the first index from i on that holds none of these words.
func (ts tokens) skip(i int, words wordSet) int {
	for words[ts.word(i)] {
		i++
	}
	return i
}

type wordSet map[string]bool

func setOf(words string) wordSet {
	set := wordSet{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

func (s wordSet) with(word string) wordSet {
	if s == nil {
		s = wordSet{}
	}
	s[word] = true
	return s
}

// token returns the next token that is not a comment.
func (l *lexer) token() token {
	kind := l.next()
	for kind == tokenComment || kind == tokenDirective {
		kind = l.next()
	}
	text := l.source()
	switch {
	case kind == tokenWord && l.Dialect == Postgres:
		text = clip(Lower(text))
	case kind == tokenWord:
		text = Fold(l.Dialect, Lower(text))
	case kind == tokenQuoted:
		text = Fold(l.Dialect, l.content())
	case kind == tokenString:
		text = l.content()
	}
	return token{text, kind}
}

// Fold returns a stored name in the form that a Mention has. Only PostgreSQL
// is trusted to tell names apart by case.
func Fold(d Dialect, name string) string {
	if d == Postgres {
		return clip(name)
	}
	return strings.ToLower(name)
}

// clip cuts a name to PostgreSQL's 63 bytes, between characters.
func clip(name string) string {
	end := 63
	if len(name) <= end {
		return name
	}
	for end > 0 && !utf8.RuneStart(name[end]) {
		end--
	}
	return name[:end]
}

// Lower folds ASCII letters only, as PostgreSQL and SQLite do. Usual keywords cost no allocation.
func Lower(word string) string {
	i := 0
	for i < len(word) && (word[i] < 'A' || word[i] > 'Z') {
		i++
	}
	if i == len(word) {
		return word
	}
	folded := append(make([]byte, 0, 32), word...)
	for ; i < len(folded); i++ {
		if isLetter(folded[i]) {
			folded[i] |= 0x20
		}
	}
	if keyword, ok := usualWords[string(folded)]; ok {
		return keyword
	}
	return string(folded)
}

var usualWords = func() map[string]string {
	words := map[string]string{}
	for word := range strings.FieldsSeq(`select from where and or not in is null as on join left inner outer group order
		by having limit offset asc desc distinct case when then else end count sum min max avg insert into values
		update set delete returning with union all exists between like over partition begin commit rollback`) {
		words[word] = word
	}
	return words
}()

// content returns what the latest quoted token stands for.
func (l *lexer) content() string {
	source := l.source()
	switch source[0] {
	case '[':
		return strings.TrimSuffix(source[1:], "]")
	case '$':
		tag := source[:strings.IndexByte(source[1:], '$')+2]
		return strings.TrimSuffix(source[len(tag):], tag)
	case 'e', 'E':
		return unquote(source[1:], true)
	case 'u', 'U':
		return unescapeUnicode(unquote(source[2:], false), l.unicodeEscape())
	case '\'':
		return unquote(source, l.BackslashEscapes && l.Dialect != SQLite)
	}
	return unquote(source, source[0] == '"' && l.Dialect == MySQL && l.BackslashEscapes && !l.ANSIQuotes)
}

// unicodeEscape consumes the UESCAPE clause that may follow U&"...".
func (l *lexer) unicodeEscape() byte {
	ahead := *l
	if strings.EqualFold(ahead.code(), "uescape") {
		if quoted := ahead.code(); len(quoted) == len("'!'") {
			l.pos = ahead.pos
			return quoted[1]
		}
		l.doubt = true
	}
	return '\\'
}

func unquote(source string, backslash bool) string {
	mark := source[0]
	inner := strings.TrimSuffix(source[1:], source[:1])
	if strings.IndexByte(inner, mark) < 0 && (!backslash || strings.IndexByte(inner, '\\') < 0) {
		return inner
	}
	out := make([]byte, 0, len(inner))
	for i := 0; i < len(inner); i++ {
		switch c := inner[i]; {
		case c == '\\' && backslash && i+1 < len(inner):
			r, _, rest, err := strconv.UnquoteChar(inner[i:], mark)
			if err != nil {
				r, rest = rune(inner[i+1]), inner[i+2:]
			}
			out = utf8.AppendRune(out, r)
			i = len(inner) - len(rest) - 1
		case c != mark:
			out = append(out, c)
		case i+1 < len(inner) && inner[i+1] == mark:
			out = append(out, c)
			i++
		default:
			i += continuation(inner[i+1:]) + 1
		}
	}
	return string(out)
}

// unescapeUnicode resolves \0061 and \+000061.
func unescapeUnicode(text string, escape byte) string {
	out := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		if text[i] != escape || i+1 == len(text) {
			out = append(out, text[i])
			continue
		}
		from, to := i+1, i+5
		if text[from] == '+' {
			from, to = i+2, i+8
		}
		code, err := strconv.ParseUint(text[from:min(to, len(text))], 16, 31)
		if err != nil {
			i++
			out = append(out, text[i])
			continue
		}
		out = utf8.AppendRune(out, rune(code))
		i = to - 1
	}
	return string(out)
}
