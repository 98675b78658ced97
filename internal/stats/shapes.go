package stats

import (
	"hash/crc32"
	"sync"
	"sync/atomic"
)

const (
	// shapeBytes is what a shape takes beside its text and its drops.
	shapeBytes = 576
	maxShapes  = 1024
	// shapeWays is how many slots a shape may be in.
	shapeWays = 12
)

// A shape counts the queries that have one redacted text.
type shape struct {
	id    uint64
	text  string
	marks []uint16 // nil unless the text is cut
	// sum is of the whole text, and the same in every process.
	sum uint32
	// credit is the weight of the shape that this one replaced. Without it a
	// newcomer would always be the next to go.
	credit int64
	bytes  int // guarded by shapes.adding
	spent  atomic.Int64

	mu      sync.Mutex
	reasons []reasonCount // None counts the verified hits
	drops   []dropCount

	stripes [4]struct {
		hits, saved atomic.Int64
		_           [48]byte
	}
}

// vacant fills the slot of a shape that has gone, so that a search goes on past it.
var vacant = new(shape)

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
	slots []atomic.Pointer[shape] // a power of two

	adding sync.Mutex
	room   int // the bytes that are left
	hand   int // the slot at which the next search for room starts
}

func (t *shapes) slot(id, way uint64) *atomic.Pointer[shape] {
	return &t.slots[(id+way*(id>>32|1))&uint64(len(t.slots)-1)]
}

func (t *shapes) find(id uint64) *shape {
	for way := range uint64(shapeWays) {
		if sh := t.slot(id, way).Load(); sh == nil || sh.id == id {
			return sh
		}
	}
	return nil
}

func (t *shapes) all(yield func(*shape) bool) {
	for i := range t.slots {
		if sh := t.slots[i].Load(); sh != nil && sh != vacant && !yield(sh) {
			return
		}
	}
}

func (t *shapes) add(id uint64, text string) *shape {
	sh := t.newShape(id, text)
	t.adding.Lock()
	defer t.adding.Unlock()
	if sh := t.find(id); sh != nil {
		return sh
	}
	sh.credit = t.chargeLocked(sh, shapeBytes+len(sh.text)*9/8+2*cap(sh.marks))
	var place *atomic.Pointer[shape]
	for way := range uint64(shapeWays) {
		slot := t.slot(id, way)
		if old := slot.Load(); old == nil || old == vacant {
			slot.Store(sh)
			return sh
		}
		place = lighter(place, slot)
	}
	sh.credit = max(sh.credit, t.removeLocked(place))
	place.Store(sh)
	return sh
}

// grow charges a shape with more bytes, unless it has gone.
func (t *shapes) grow(sh *shape, bytes int) {
	t.adding.Lock()
	defer t.adding.Unlock()
	if t.find(sh.id) == sh {
		t.chargeLocked(sh, bytes)
	}
}

// chargeLocked makes room, and returns the weight of the heaviest shape that had to go.
func (t *shapes) chargeLocked(sh *shape, bytes int) (weight int64) {
	sh.bytes += bytes
	for t.room -= bytes; t.room < 0; {
		lightest := t.sampleLocked()
		if lightest == nil {
			break
		}
		weight = max(weight, t.removeLocked(lightest))
	}
	return weight
}

func (t *shapes) newShape(id uint64, text string) *shape {
	sh := &shape{id: id, sum: crc32.ChecksumIEEE([]byte(text))}
	common := 0
	if len(text) > MaxText {
		sh.marks = marksOf(text)
		for other := range t.all {
			common = max(common, commonMarks(sh.marks, other.marks))
		}
	}
	sh.text = excerpt(text, common)
	return sh
}

// sampleLocked returns the slot of the lightest of the next few shapes, or nil if there are none.
func (t *shapes) sampleLocked() (lightest *atomic.Pointer[shape]) {
	for seen, left := 0, len(t.slots); seen < shapeWays && left > 0; left-- {
		t.hand = (t.hand + 1) % len(t.slots)
		if sh := t.slots[t.hand].Load(); sh != nil && sh != vacant {
			lightest = lighter(lightest, &t.slots[t.hand])
			seen++
		}
	}
	return lightest
}

func lighter(a, b *atomic.Pointer[shape]) *atomic.Pointer[shape] {
	if a == nil || b.Load().weight() < a.Load().weight() {
		return b
	}
	return a
}

func (t *shapes) removeLocked(slot *atomic.Pointer[shape]) (weight int64) {
	old := slot.Swap(vacant)
	t.room += old.bytes
	return old.weight()
}
