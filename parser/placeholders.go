package parser

import "strconv"

// placeholders counts the arguments that a text of an unknown database needs.
type placeholders struct {
	anonymous, highest int
	names              wordSet
}

func (ps *placeholders) add(source string, d Dialect) {
	if d != Generic || source == "?" {
		ps.anonymous++
	} else if n, err := strconv.ParseUint(source[1:], 10, 30); err == nil {
		ps.highest = max(ps.highest, int(n))
	} else {
		ps.names = ps.names.with(source[1:])
	}
}

func (ps *placeholders) count() int { return ps.anonymous + ps.highest + len(ps.names) }
