package plan

import (
	"github.com/freshsql/freshsql/internal/reason"
	"github.com/freshsql/freshsql/parser"
)

// ParseCost is about how many bytes it takes to parse a byte of a long list.
const ParseCost = 32

// A longParse is the right to parse a long text, which may be an abridged one.
type longParse struct {
	planner *Planner
	text    string
	drawn   int
	locked  bool
	refusal reason.Reason
}

// admit abridges a text that there is no room to parse. What it writes can still be
// told from that, but it is not cached.
func (pl *Planner) admit(text string, syntax parser.Syntax) longParse {
	long := longParse{planner: pl, refusal: reason.TooLong}
	if len(text) <= pl.Longest {
		if pl.Memory.Draw(ParseCost * len(text)) {
			return longParse{planner: pl, text: text, drawn: ParseCost * len(text)}
		}
		long.refusal = reason.MemoryBusy
	}
	if long.text = parser.Abridge(text, syntax); len(long.text) > max(pl.Longest, maxRemembered) {
		pl.oversize.Lock()
		long.locked = true
	}
	return long
}

// end is called with the plan that was made of the text.
func (l *longParse) end(made *Plan) {
	l.planner.Memory.Return(l.drawn)
	if l.locked {
		l.planner.oversize.Unlock()
	}
	if l.refusal != reason.None && made.Query && made.Refusal != reason.Unstable {
		made.refuse(l.refusal)
	}
}
