package dsn

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

var (
	// passwordForms take too much rather than too little, since the DSN may be malformed.
	passwordForms = []*regexp.Regexp{
		regexp.MustCompile(`(?s)^(?:\w+://)?[^:]*:(.*)@`),
		regexp.MustCompile(`(?is)pass\w*\s*=\s*('(?:\\.|[^'])*'|.*?(?:[&\s]\w+\s*=|$))`),
	}
	parameterName = regexp.MustCompile(`(?:^|[?&\s])\w+\s*=`)
	// quotedDSN matches how net/url and pgx begin an error, before they give the reason.
	quotedDSN = regexp.MustCompile(`(?s)^(?:pq: )?parse "(?:[^"\\]|\\.)*": |^cannot parse ` + "`.*`: ")
	nonSpace  = regexp.MustCompile(`\S+`)
)

// Redact hides a DSN's passwords in a message. It hides each of their words too,
// because a driver takes parts of a badly escaped one for the host or the database.
func Redact(message, dsn string) string {
	var passwords []string
	for _, form := range passwordForms {
		for _, match := range form.FindAllStringSubmatch(dsn, -1) {
			passwords = append(passwords, match[1])
		}
	}
	return mask(message, passwords...)
}

// RedactParseError is Redact for a message about a malformed DSN, of which any
// part may be the password. It hides every value, and ends before the first quotation.
func RedactParseError(message, dsn string) string {
	fields := strings.Fields(quotedDSN.ReplaceAllString(message, ""))
	quotes := func(field string) bool {
		return field != `"="` && (len(words(field)) == 0 || strings.ContainsAny(field, "\"'`@=\\%"))
	}
	if i := slices.IndexFunc(fields, quotes); i >= 0 {
		fields = append(fields[:i], "***")
	}
	start := afterPassword(dsn)
	return mask(strings.Join(fields, " "), dsn[:start], parameterName.ReplaceAllString(dsn[start:], " "))
}

// mask puts *** for each run of non-spaces that has a word of a secret, or holds
// a secret that has no words.
func mask(message string, secrets ...string) string {
	var secretWords, wordless []string
	for _, secret := range secrets {
		unescaped, _ := url.PathUnescape(secret)
		for _, text := range []string{secret, unescaped} {
			if secretWords = append(secretWords, words(text)...); len(words(text)) == 0 {
				wordless = append(wordless, strings.Fields(text)...)
			}
		}
	}
	return nonSpace.ReplaceAllStringFunc(message, func(field string) string {
		if slices.ContainsFunc(words(field), func(word string) bool { return slices.Contains(secretWords, word) }) ||
			slices.ContainsFunc(wordless, func(secret string) bool { return strings.Contains(field, secret) }) {
			return "***"
		}
		return field
	})
}

func words(text string) []string {
	return strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}
