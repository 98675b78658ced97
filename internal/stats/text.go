package stats

import (
	"hash/maphash"
	"strings"
	"unicode"

	"github.com/freshsql/freshsql/parser"
)

const (
	// MaxText is how many bytes of a statement are shown, and maxShape how many tell it apart.
	MaxText  = 1000
	maxShape = 64 << 10
	// A long text has a mark for each of its first chunks.
	chunkBytes, maxChunks = 128, 128

	gap = " ... "
)

var shapeSeed = maphash.MakeSeed()

// Redact returns a text without its literals, as far as statements are told apart.
func Redact(text string, syntax parser.Syntax) string { return parser.Redact(text, syntax, maxShape) }

// ShapeOf returns the number that stands for a redacted text.
func ShapeOf(redacted string) uint64 { return maphash.String(shapeSeed, redacted) }

// Presentable returns a copy of text as one line of UTF-8, of at most limit bytes. A
// longer one loses its middle, since a statement's conditions come last.
func Presentable(text string, limit int) string {
	if len(text) > limit {
		tail := limit / 3
		text = text[:limit-tail-len(gap)] + gap + text[len(text)-tail:]
	}
	words := strings.FieldsFunc(strings.ToValidUTF8(text, ""), func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	return strings.Clone(strings.Join(words, " "))
}

// marksOf returns what it takes to find where two long texts part, without keeping them.
func marksOf(text string) (marks []uint16) {
	for ; len(text) > 0 && len(marks) < maxChunks; text = text[min(len(text), chunkBytes):] {
		marks = append(marks, uint16(ShapeOf(text[:min(len(text), chunkBytes)])))
	}
	return marks
}

func commonMarks(a, b []uint16) (n int) {
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

// excerpt is Presentable for a long text whose first chunks are another's. It keeps the chunk after those.
func excerpt(text string, common int) string {
	const head, before, middle, tail = 400, 32, 240, 300
	from := common*chunkBytes - before
	if from <= head || from+middle >= len(text)-tail {
		return Presentable(text, MaxText)
	}
	return Presentable(text[:head]+gap+text[from:from+middle]+gap+text[len(text)-tail:], MaxText)
}
