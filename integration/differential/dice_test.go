package differential

import (
	"database/sql"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/freshsql/freshsql/internal/testdb"
)

// A statement is a text with its arguments.
type statement struct {
	text string
	args []any
}

func (s statement) String() string {
	if len(s.args) == 0 {
		return s.text
	}
	return fmt.Sprintf("%s <- %#v", s.text, s.args)
}

// raw is a value that only SQL can spell.
type raw string

// dice make the random choices of one case, and spell its values.
type dice struct {
	*rand.Rand
	target testdb.Target
	// args are those of the statement that is being made.
	args []any
}

func pick[T any](d *dice, from ...T) T { return from[d.IntN(len(from))] }

func (d *dice) oneIn(n int) bool { return d.IntN(n) == 0 }

// some returns up to n of the choices, in a random order.
func some[T any](d *dice, n int, from []T) []T {
	from = slices.Clone(from)
	d.Shuffle(len(from), func(i, j int) { from[i], from[j] = from[j], from[i] })
	return from[:min(n, len(from))]
}

// form picks a form that the engine has. A form is for all engines, unless it starts
// with the initials of some, as in "ps|".
func (d *dice) form(forms ...string) string {
	for {
		form := pick(d, forms...)
		if engines := enginesPrefix.FindString(form); engines == "" || strings.Contains(engines, d.target.Engine[:1]) {
			return form[len(engines):]
		}
	}
}

var (
	enginesPrefix = regexp.MustCompile(`^[pms]+\|`)
	hole          = regexp.MustCompile(`\{\w+\}`)
	marker        = regexp.MustCompile("\x00[0-9]+\x00")
)

// fill replaces each {name} in a form, from left to right.
func fill(form string, with func(name string) string) string {
	return hole.ReplaceAllStringFunc(form, func(h string) string { return with(h[1 : len(h)-1]) })
}

// spell gives a value as a literal or as an argument.
func (d *dice) spell(value any) string {
	if text, ok := value.(raw); ok {
		return string(text)
	}
	if d.oneIn(2) {
		switch v := value.(type) {
		case nil:
			return "null"
		case string:
			return "'" + strings.ReplaceAll(v, "'", "''") + "'"
		case int, bool:
			return fmt.Sprint(v)
		case float64:
			return strconv.FormatFloat(v, 'f', -1, 64)
		}
	}
	return d.bind(value)
}

// bind returns a marker, which finish turns into a placeholder.
func (d *dice) bind(value any) string {
	d.args = append(d.args, value)
	return fmt.Sprintf("\x00%d\x00", len(d.args)-1)
}

// finish numbers the placeholders of a text, out of order where the engine allows it.
func (d *dice) finish(text string) statement {
	style, markers := d.form("p|$", "ms|?", "s|?1", "s|$", "s|:p"), marker.FindAllString(text, -1)
	if style != "?" {
		slices.Sort(markers)
		if markers = slices.Compact(markers); d.oneIn(2) {
			slices.Reverse(markers)
		}
	}
	var s statement
	for i, m := range markers {
		index, _ := strconv.Atoi(strings.Trim(m, "\x00"))
		if s.args = append(s.args, d.args[index]); style == ":p" {
			s.args[i] = sql.Named(fmt.Sprint("p", i+1), s.args[i])
		}
	}
	s.text = marker.ReplaceAllStringFunc(text, func(m string) string {
		if style == "?" {
			return style
		}
		return fmt.Sprint(strings.TrimSuffix(style, "1"), slices.Index(markers, m)+1)
	})
	d.args = nil
	return s
}
