package freshsql

import (
	"sync"

	"github.com/freshsql/freshsql/internal/codec"
	"github.com/freshsql/freshsql/parser"
)

// parseCost is about how many bytes it takes to parse a byte of a long list.
const parseCost = 32

// A workspace bounds the memory of calls in progress, however many there are. A call
// that finds it spent goes to the database.
type workspace struct {
	// preparing is for results that are being recorded, and texts that are being parsed.
	preparing *codec.Allowance
	longest   int
	// replaying is for decoded results of more than freeReplay bytes. It is larger than
	// the front tier, where one may wait for its first replay.
	replaying  *codec.Allowance
	freeReplay int
	// oversize is held to parse a text that is too long even when abridged.
	oversize sync.Mutex
}

func newWorkspace(budget, largestResult int) *workspace {
	return &workspace{
		preparing:  codec.NewAllowance(max(budget/8, largestResult)),
		longest:    budget / 8 / parseCost,
		replaying:  codec.NewAllowance(budget / 4),
		freeReplay: budget / 64,
	}
}

// A longParse is the right to parse a text, which may be an abridged one.
type longParse struct {
	work    *workspace
	text    string
	drawn   int
	locked  bool
	refusal reason
}

// admit abridges a text that there is no room to parse. What it writes can still be
// told from that, but it is not cached.
func (w *workspace) admit(text string, syntax parser.Syntax) longParse {
	p := longParse{work: w, refusal: tooLong}
	if len(text) <= w.longest {
		if w.preparing.Draw(parseCost * len(text)) {
			return longParse{work: w, text: text, drawn: parseCost * len(text)}
		}
		p.refusal = memoryBusy
	}
	if p.text = parser.Abridge(text, syntax); len(p.text) > max(w.longest, maxRemembered) {
		w.oversize.Lock()
		p.locked = true
	}
	return p
}

// end is called with the plan that was made of the text.
func (p *longParse) end(made *plan) {
	p.work.preparing.Return(p.drawn)
	if p.locked {
		p.work.oversize.Unlock()
	}
	if p.refusal != none && made.query && made.refusal != unstable {
		made.refusal, made.agedRefusal = p.refusal, p.refusal
	}
}
