package stats

import (
	"cmp"
	"hash/maphash"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode"

	"github.com/freshsql/freshsql/internal/reason"
	"github.com/freshsql/freshsql/parser"
)

// A Statement has the fields of freshsql.StatementStats.
type Statement struct {
	Text                   string
	Hits, Misses, Bypasses int64
	Reason                 string
	TimeSaved, TimeSpent   time.Duration
	NeverReused            bool
}

const (
	// MaxText is how many bytes of a statement are shown, and maxShape how many tell it apart.
	MaxText  = 1000
	maxShape = 16 << 10
	// shapeBytes is the most that a shape takes, with its text and its slot.
	shapeBytes = 1792
	maxShapes  = 512
	// shapeWays is how many slots a shape may be in.
	shapeWays = 8
)

// A shape counts the queries that have one redacted text.
type shape struct {
	id   uint64
	text string
	// credit is the weight of the shape that this one replaced. Without it a
	// newcomer would always be the next to go.
	credit   int64
	spent    atomic.Int64
	byReason [reason.Count]atomic.Int64 // none counts the verified hits
	stripes  [4]struct {
		hits, saved atomic.Int64
		_           [48]byte
	}
}

func (sh *shape) weight() int64 {
	weight := sh.credit + sh.spent.Load()
	for i := range sh.stripes {
		weight += sh.stripes[i].saved.Load()
	}
	return weight
}

// shapes keeps the shapes that take or save the most time. Finding one takes no
// lock, and only a query that went to the database adds one.
type shapes struct {
	adding sync.Mutex
	slots  []atomic.Pointer[shape] // a power of two
}

func (t *shapes) slot(id, way uint64) *atomic.Pointer[shape] {
	return &t.slots[(id+way)&uint64(len(t.slots)-1)]
}

func (t *shapes) find(id uint64) *shape {
	for way := range uint64(shapeWays) {
		if sh := t.slot(id, way).Load(); sh == nil || sh.id == id {
			return sh
		}
	}
	return nil
}

func (t *shapes) add(id uint64, text string) *shape {
	t.adding.Lock()
	defer t.adding.Unlock()
	if sh := t.find(id); sh != nil {
		return sh
	}
	sh := &shape{id: id, text: Presentable(text, MaxText)}
	var place *atomic.Pointer[shape]
	for way := range uint64(shapeWays) {
		slot := t.slot(id, way)
		old := slot.Load()
		if old == nil {
			place, sh.credit = slot, 0
			break
		}
		if weight := old.weight(); place == nil || weight < sh.credit {
			place, sh.credit = slot, weight
		}
	}
	place.Store(sh)
	return sh
}

// Statements lists those that took or saved the most time, in that order.
func (r *Recorder) Statements() []Statement {
	t := &r.shapes
	var list []Statement
	for i := range t.slots {
		if sh := t.slots[i].Load(); sh != nil {
			list = append(list, sh.stats())
		}
	}
	slices.SortFunc(list, func(a, b Statement) int {
		return cmp.Or(cmp.Compare(b.TimeSaved+b.TimeSpent, a.TimeSaved+a.TimeSpent), cmp.Compare(a.Text, b.Text))
	})
	return list
}

func (sh *shape) stats() Statement {
	s := Statement{Text: sh.text, Hits: sh.byReason[reason.None].Load(), TimeSpent: time.Duration(sh.spent.Load())}
	for i := range sh.stripes {
		s.Hits += sh.stripes[i].hits.Load()
		s.TimeSaved += time.Duration(sh.stripes[i].saved.Load())
	}
	var most int64
	for why := reason.None + 1; why < reason.Count; why++ {
		n := sh.byReason[why].Load()
		if why.IsMiss() {
			s.Misses += n
		} else {
			s.Bypasses += n
		}
		if n > most {
			most, s.Reason = n, why.String()
		}
	}
	s.NeverReused = s.Misses >= 10 && 100*s.Hits < s.Misses
	return s
}

var shapeSeed = maphash.MakeSeed()

// Redact returns a text without its literals, as far as statements are told apart.
func Redact(text string, syntax parser.Syntax) string { return parser.Redact(text, syntax, maxShape) }

// ShapeOf returns the number that stands for a redacted text.
func ShapeOf(redacted string) uint64 { return maphash.String(shapeSeed, redacted) }

// Presentable returns a copy of text as one line of UTF-8, of at most limit bytes.
func Presentable(text string, limit int) string {
	if len(text) > limit {
		text = text[:limit-len("...")] + "..."
	}
	words := strings.FieldsFunc(strings.ToValidUTF8(text, "?"), func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	return strings.Clone(strings.Join(words, " "))
}
