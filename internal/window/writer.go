package window

import (
	"database/sql/driver"
	"strconv"
	"strings"

	"github.com/freshsql/freshsql/parser"
)

// A writer spells snippets with the values of one call.
type writer struct {
	strings.Builder
	args []driver.NamedValue

	numbered bool
	literals []string
	given    []driver.NamedValue
	// kept is set by keepNumbers.
	kept bool
}

// keepNumbers makes the call's arguments keep their numbers. One that is not written has no value.
func (w *writer) keepNumbers() {
	for w.kept = true; len(w.args) < len(w.given); {
		w.args = append(w.args, driver.NamedValue{Ordinal: len(w.args) + 1})
	}
}

func (w *writer) text(parts ...string) {
	for _, part := range parts {
		w.WriteString(part)
	}
}

func (w *writer) argument(value driver.Value) {
	w.args = append(w.args, driver.NamedValue{Ordinal: len(w.args) + 1, Value: value})
	if w.numbered {
		w.text("$", strconv.Itoa(len(w.args)))
	} else {
		w.text("?")
	}
}

// snippet spells one as it will be so many seconds later.
func (w *writer) snippet(s parser.Snippet, later int) {
	for _, f := range s {
		switch {
		case f.Instant > 0:
			w.text(w.literals[f.Instant-1])
		case f.Argument > 0 && w.kept:
			w.args[f.Argument-1].Value = w.given[f.Argument-1].Value
			w.text("$", strconv.Itoa(f.Argument))
		case f.Argument > 0:
			w.argument(w.given[f.Argument-1].Value)
		case f.Later != "" && later > 0:
			w.text(" ", strings.Replace(f.Later, "%d", strconv.Itoa(later), 1), " ")
		default:
			w.text(f.Text)
		}
	}
}
