package workload

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// Text returns the text of a file in UTF-8, without a byte order mark. Any other
// encoding is an error: the database would compare its bytes as they are, and find no rows.
func Text(data []byte) (string, error) {
	text := strings.TrimPrefix(string(data), "\ufeff")
	if first, _, _ := strings.Cut(text, "\n"); strings.Contains(strings.TrimRight(first, "\r"), "\r") { // lines end in CR alone
		text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	}
	number := 0
	for line := range strings.Lines(text) {
		// Plain letters in UTF-16 are valid UTF-8, but for the zero bytes between them.
		if number++; !utf8.ValidString(line) || strings.Contains(line, "\x00") {
			return "", fmt.Errorf("line %d is not UTF-8 text: save it with the encoding UTF-8", number)
		}
	}
	return text, nil
}
