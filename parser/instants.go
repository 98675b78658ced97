package parser

import (
	"strings"
	"time"
)

// An instant is a value that looks like a point in time: a date in ISO's order, perhaps
// with a time and an offset, or a number as large as Unix time.

// minEpochDigits is the length of Unix time in seconds from 1973 on.
const minEpochDigits = 9

// IsInstant reports whether a text spells a date, or a date and a time.
func IsInstant(text string) bool {
	const date, minute = len("2006-01-02"), len("2006-01-02 15:04")
	if len(text) < date || text[4] != '-' || len(text) > 40 || strings.Trim(text, "0123456789-:. TZ+") != "" {
		return false
	}
	_, err := time.Parse(time.DateOnly, text[:date])
	if err == nil && len(text) >= minute {
		_, err = time.Parse("15:04", text[date+1:minute])
	}
	return err == nil
}

func isInstantToken(kind tokenKind, source string) bool {
	if kind == tokenString {
		return len(source) > 2 && source[0] == '\'' && IsInstant(source[1:len(source)-1])
	}
	whole, _, _ := strings.Cut(source, ".")
	return kind == tokenNumber && len(whole) >= minEpochDigits && strings.Trim(source, "0123456789.") == ""
}

// MayHaveInstant is a quick test that every text with an instant passes.
func MayHaveInstant(text string) bool {
	digits := 0
	for i := range len(text) {
		if isDigit(text[i]) {
			if digits++; digits == minEpochDigits {
				return true
			}
			continue
		}
		if digits == 4 && text[i] == '-' {
			return true
		}
		digits = 0
	}
	return false
}

// Instants returns the literals of a text that are instants, as they are written, and
// its outline: a key that is the same for texts which differ only in those.
func Instants(text string, s Syntax) (outline string, literals []string) {
	if !MayHaveInstant(text) {
		return text, nil
	}
	var out strings.Builder
	out.Grow(len(text))
	l, done := lexer{Syntax: s, text: text}, 0
	for kind := l.next(); kind != tokenEnd; kind = l.next() {
		if isInstantToken(kind, l.source()) {
			out.WriteString(text[done:l.start])
			out.Write([]byte{0, byte(kind)})
			literals, done = append(literals, l.source()), l.pos
		}
	}
	out.WriteString(text[done:])
	return out.String(), literals
}
