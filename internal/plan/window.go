package plan

import (
	"database/sql/driver"
	"slices"
	"strings"

	"github.com/freshsql/freshsql/internal/clock"
	"github.com/freshsql/freshsql/internal/window"
	"github.com/freshsql/freshsql/invalidate"
	"github.com/freshsql/freshsql/parser"
)

// A Window is what a read that is keyed by the answer to a window.Question must observe.
type Window struct {
	// Until is when its query must have ended for the result to be stored, or zero.
	Until clock.Time
	// Slides is set if the result also serves calls with other bounds. Tick is then from
	// before the neighbours were read, and Hash is that of the call's own text.
	Slides bool
	Tick   invalidate.Tick
	Hash   uint32
	// Call is the caller's, and Widened stands for all that have the same neighbours.
	Call, Widened Call
}

// Holds reports whether the clock is still where the key says. A nil Window always does.
func (w *Window) Holds() bool { return w == nil || w.Until == 0 || clock.Now() < w.Until }

// ReadsClock reports whether the plan's key needs the server's time, which stands still in a transaction.
func (p *Plan) ReadsClock() bool { return p.Steps != nil }

// MayMove is a quick test that every call passes that has an instant.
func MayMove(c Call) bool {
	return slices.ContainsFunc(c.Args, window.IsInstant) || parser.MayHaveInstant(c.Text)
}

// Knows reports whether a text without outer comments has a plan.
func (pl *Planner) Knows(b *Basis, core string) bool { return pl.Memo.GetBytes(b.key(core)) != nil }

// Shape returns that of a query without outer comments, and its instants. Unless it is
// to be made, it returns nil for one that is not remembered.
func (pl *Planner) Shape(b *Basis, core string, made bool) (*window.Shape, []string) {
	if b.Catalog == nil || b.Traits.Windows == nil || len(core) > maxRemembered || strings.Contains(core, "\x00") {
		return nil, nil
	}
	outline, literals := parser.Instants(core, b.Options.Syntax)
	key := b.key(outline)
	key[len(b.Identity)] |= shapeMode
	if st := pl.Memo.GetBytes(key); st != nil && st.Catalog == b.number() {
		return st.shape, literals
	}
	if !made {
		return nil, nil
	}
	shape := window.NewShape(b.Catalog.Catalog, core, b.Options, b.Traits.Windows)
	st := &Statement{Plan: &Plan{Catalog: b.number()}, shape: shape}
	pl.Memo.Put(string(key), st, st.size()+len(core)+shape.Size())
	return shape, literals
}

// shapeMode keeps the keys of shapes apart from those of plans.
const shapeMode = 0x80

// MayBeDates returns the arguments of a read, less those that are only compared with texts.
func (b *Basis) MayBeDates(c Call) []driver.NamedValue {
	if b.Catalog == nil || len(c.Text) > maxRemembered {
		return c.Args
	}
	survey := b.Catalog.Survey(c.Text, b.Options)
	if survey == nil || survey.Arguments() != len(c.Args) {
		return c.Args
	}
	return slices.DeleteFunc(slices.Clone(c.Args), func(a driver.NamedValue) bool { return a.Name == "" && survey.IsPlainArgument(a.Ordinal) })
}
