package parser

import "strings"

// NamesClock reports whether a text, taken for a date or a time, would read the clock.
func NamesClock(d Dialect, value string) bool {
	switch d {
	case MySQL:
		return false
	case SQLite:
		return namesSQLiteClock(value)
	case Generic:
		return namesSQLiteClock(value) || namesPostgresClock(value)
	default:
		return namesPostgresClock(value)
	}
}

// ClockLetters returns letters of which each word that names the clock has one.
// No text that is pieced together from others without them can be such a word.
func ClockLetters(d Dialect) string {
	if d == SQLite {
		return "wbWB"
	}
	return "wyWY"
}

func namesSQLiteClock(value string) bool {
	value, _, _ = strings.Cut(value, "\x00")
	return isAnyOf(trimSpace(value), "now", "subsec", "subsecond")
}

func isAnyOf(word string, choices ...string) bool {
	for _, choice := range choices {
		if len(word) == len(choice) && strings.EqualFold(word, choice) {
			return true
		}
	}
	return false
}

// namesPostgresClock also looks into arrays, ranges, rows and JSON.
func namesPostgresClock(value string) bool {
	value = trimSpace(value)
	if value == "" || strings.IndexByte(`{[("`, value[0]) < 0 {
		return isRelativeDate(value)
	}
	for value != "" {
		end := strings.IndexAny(value, `{}[](),"`)
		if end < 0 {
			end = len(value) - 1
		}
		if isRelativeDate(value[:end+1]) {
			return true
		}
		value = value[end+1:]
	}
	return false
}

// isRelativeDate looks for a word such as "today", beside which only one word
// may stand that is no part of a date: the name of a time zone.
func isRelativeDate(value string) bool {
	if !strings.ContainsAny(value, ClockLetters(Postgres)) {
		return false
	}
	relative, others, zone := false, 0, true
	for l := (lexer{text: value}); l.pos < len(value) && others < 2; {
		l.skip(func(c byte) bool { return !isLetter(c) })
		l.start = l.pos
		l.skip(isLetter)
		if l.peek(0) == '/' && !isRelativeWord(l.source()) {
			l.skip(func(c byte) bool { return isLetter(c) || c == '/' || c == '_' || c == '-' })
		}
		switch word := l.source(); {
		case isRelativeWord(word):
			relative = true
		case word != "" && !isDateWord(word):
			others++
			zone = relative || mayBeZone(word) || strings.ContainsAny(value, "0123456789")
		}
	}
	return relative && others < 2 && zone
}

func isRelativeWord(word string) bool { return isAnyOf(word, "now", "today", "tomorrow", "yesterday") }

func isDateWord(word string) bool {
	return isAnyOf(word, "am", "pm", "at", "on", "t", "z", "ad", "bc", "dst", "allballs", "utc", "zulu",
		"mon", "tue", "tues", "wed", "weds", "thu", "thur", "thurs", "fri", "sat", "sun",
		"monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
}

// mayBeZone accepts Asia/Tokyo and abbreviations such as CET.
func mayBeZone(word string) bool {
	return strings.Contains(word, "/") || len(word) <= 5 && word[len(word)-1]|0x20 == 't'
}
