package window

import (
	"database/sql/driver"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/clock"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/keying"
	"github.com/freshsql/freshsql/parser"
)

// Horizons are the seconds for which a question tests whether its answer will hold. The
// last is less than any jump back of a running time, so no such jump can hide within it.
var Horizons = []int{1, 8, 60, 900}

// A Question asks for the values that stand for a call's times in its key.
type Question struct {
	SQL *dialect.WindowSQL
	// Steps take their arguments from Args.
	Steps []parser.Snippet
	Args  []driver.NamedValue
	// Cut is nil if no bound slides.
	Cut *Cut
}

func (q *Question) bounds() []*bound {
	if q.Cut == nil {
		return nil
	}
	return q.Cut.bounds
}

// Spell returns its text and arguments. The row has each step's value, each bound's two
// neighbours, and then numbers: for how many seconds those hold, or -1 if not even now.
func (q *Question) Spell(comment string, horizons []int) (string, []driver.NamedValue) {
	w := &questionWriter{writer: writer{numbered: q.SQL.Numbered, given: q.Args}, sql: q.SQL, horizons: horizons}
	w.text("select /* freshsql ", comment, " */ 0")
	for _, step := range q.Steps {
		w.exact(true, func() { w.value(step, 0) })
	}
	bounds := q.bounds()
	w.use(q.Cut)
	for _, b := range bounds {
		for _, above := range []bool{false, true} {
			w.exact(b.column.Type != catalog.Integer, func() { w.neighbour(b, above, func(column string) { w.text(column) }) })
		}
	}
	for _, b := range bounds {
		w.boundHolds(b)
	}
	w.given = q.Args
	for _, step := range q.Steps {
		w.text(", ")
		w.horizon(func(later int) { w.compare(step, " = ", later) })
	}
	w.text(" limit 1") // it overrides MySQL's sql_select_limit
	return w.String(), w.args
}

type questionWriter struct {
	writer
	sql      *dialect.WindowSQL
	horizons []int
}

func (w *questionWriter) use(c *Cut) {
	if c != nil {
		w.literals, w.given = c.literals, c.given
	}
}

func (w *questionWriter) value(s parser.Snippet, later int) {
	w.text("(")
	w.snippet(s, later)
	w.text(")")
}

func (w *questionWriter) compare(s parser.Snippet, operator string, later int) {
	w.value(s, 0)
	w.text(operator)
	w.value(s, later)
}

// exact adds a column to the result.
func (w *questionWriter) exact(mayBeTime bool, value func()) {
	before, after, _ := strings.Cut(w.sql.Exact, "%s")
	if !mayBeTime {
		before, after = "", ""
	}
	w.text(", ", before)
	value()
	w.text(after)
}

// side is the operator for the rows above or below a bound. A row on it goes where the statement puts it.
func (b *bound) side(above bool) string {
	if b.AtOrAbove {
		return map[bool]string{true: " >= ", false: " < "}[above]
	}
	return map[bool]string{true: " > ", false: " <= "}[above]
}

// neighbour spells a subquery on the row that is nearest to a bound on one side.
func (w *questionWriter) neighbour(b *bound, above bool, item func(column string)) {
	column := "t." + w.sql.Quote(b.column.Name)
	w.text("(select ")
	item(column)
	w.text(" from ", w.sql.Quote(b.table.Schema), ".", w.sql.Quote(b.table.Name), " t where ", column, b.side(above))
	w.value(b.Value, 0)
	if w.sql.Near != nil && b.column.Type == catalog.Integer && !b.Bare {
		w.text(" and ", column)
		w.twice(b, w.sql.Near(above))
	}
	if w.text(" order by ", column); !above {
		w.text(" desc")
	}
	w.text(" limit 1)")
}

// twice spells a bound between three pieces of SQL.
func (w *questionWriter) twice(b *bound, around []string) {
	w.text(around[0])
	w.value(b.Value, 0)
	w.text(around[1])
	w.value(b.Value, 0)
	w.text(around[2])
}

// horizon spells the last horizon up to which a test holds at each, or 0.
func (w *questionWriter) horizon(test func(later int)) {
	for _, seconds := range w.horizons {
		w.text("case when ")
		test(seconds)
		w.text(" then ")
	}
	w.text(w.longest())
	for i := len(w.horizons) - 2; i >= 0; i-- {
		w.text(" else ", strconv.Itoa(w.horizons[i]), " end")
	}
	w.text(" else 0 end")
}

func (w *questionWriter) longest() string { return strconv.Itoa(w.horizons[len(w.horizons)-1]) }

func (w *questionWriter) boundHolds(b *bound) {
	if steady := w.sql.Steady(b.column.Type, b.Bare); steady != nil {
		w.text(", case when ")
		w.twice(b, steady)
		w.text(" then ", w.longest(), " else -1 end")
	}
	if !b.Clock {
		return
	}
	// It has not jumped back, and has not passed the next row.
	w.text(", ")
	w.horizon(func(later int) { w.compare(b.Value, " <= ", later) })
	w.text(", coalesce(")
	w.neighbour(b, true, func(column string) {
		w.horizon(func(later int) {
			w.text(column, b.side(true))
			w.value(b.Value, later)
		})
	})
	w.text(", ", w.longest(), ")")
}

// An Answer says where a call's times lie. It never changes.
type Answer struct {
	// Key is what the call's key gains.
	Key []byte
	// Seconds is the horizon that it holds for, if it depends on the clock.
	Seconds int
	// Until is when it may no longer hold, or zero if it does not depend on the clock.
	Until clock.Time
	// Empty is set if a bound has no neighbour. A bound that is NULL looks the same, so
	// the answer says nothing of a later state of the table.
	Empty bool
	// outer has each bound's neighbour outside the window.
	outer []driver.Value
}

var errUnsteady = errors.New("a bound is near a change of the time zone's offset")

// Read takes the row for a question that was sent at the given time.
func (q *Question) Read(row []driver.Value, sent clock.Time) (*Answer, error) {
	bounds := q.bounds()
	end := 1 + len(q.Steps) + 2*len(bounds)
	if len(row) < end {
		return nil, errors.New("got too few columns")
	}
	values := make([]driver.NamedValue, end)
	for i := range values {
		values[i].Value = row[i]
	}
	key, exact := keying.Append(nil, keying.Key{}, keying.Key{}, "", 0, values)
	if !exact {
		return nil, errors.New("got a value of an odd type")
	}
	a := &Answer{Key: key[2*len(keying.Key{}):], Seconds: 1 << 30}
	for i, b := range bounds {
		pair := row[1+len(q.Steps)+2*i:]
		outer := pair[0]
		if b.Upper {
			outer = pair[1]
		}
		if a.Empty = a.Empty || pair[0] == nil && pair[1] == nil; outer == nil {
			outer = unlimited{}
		}
		a.outer = append(a.outer, outer)
	}
	for _, value := range row[end:] {
		seconds, err := strconv.Atoi(dialect.AsText(value))
		if err != nil || seconds < 0 {
			return nil, errors.Join(errUnsteady, err)
		}
		a.Seconds = min(a.Seconds, seconds)
	}
	if q.Steps != nil || q.Cut.Clock {
		// The server read its clock after the question was sent, and that clock may run faster.
		a.Until = sent + time.Duration(a.Seconds)*time.Second/8*7
	}
	return a, nil
}

// unlimited is an argument that no footprint takes for a limit.
type unlimited struct{}

// Widen gives the cut the window that reaches to the neighbours, so that its
// footprints are those of every call with this answer.
func (c *Cut) Widen(a *Answer) {
	for i, slot := range c.slots {
		c.Args[slot].Value = a.outer[i]
	}
}

// Narrow undoes Widen.
func (c *Cut) Narrow() {
	for _, slot := range c.slots {
		c.Args[slot].Value = nil
	}
}
