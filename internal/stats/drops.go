package stats

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/freshsql/freshsql/invalidate"
)

const (
	// maxDrops is how many kinds of drop a shape counts.
	maxDrops = 4
	// dropBytes is the most that one takes, with its names.
	dropBytes = 224
	// maxWrite is how many bytes of a write are shown, and maxNames of a Subject's names.
	maxWrite, maxNames = 400, 96
)

// A Drop counts the misses that one kind of change has cost a statement.
type Drop struct {
	invalidate.Drop
	// Write is the text of the Writer, unless that has been forgotten.
	Write, Remedy string
	Misses        int64
}

// A Subject is what a drop's remedy speaks of.
type Subject struct {
	// Names are those of a column, or of the tables that lack triggers.
	Names string
	// ForRead is a column that the read had better add, than the write the one in Names.
	ForRead string
	// Triggers is set if that watch is in use, and RowTriggers if it can tell rows apart on this database.
	Triggers, RowTriggers bool
}

type dropCount struct {
	invalidate.Drop
	subject Subject
	// credit is as in a shape.
	n, credit int64
}

func writerKey(w invalidate.Writer) (key [8]byte) {
	binary.LittleEndian.PutUint64(key[:], uint64(w))
	return key
}

// Wrote keeps the text of a write, for the misses that it may cause. It calls redacted for a new one.
func (r *Recorder) Wrote(w invalidate.Writer, redacted func() string) {
	if key := writerKey(w); r.writes.GetBytes(key[:]) == nil {
		text := Presentable(redacted(), maxWrite)
		r.writes.Put(string(key[:]), &text, 16+len(text))
	}
}

// Dropped comes after Sent, for a miss that a change has caused. It calls subject for a new kind.
func (r *Recorder) Dropped(shape uint64, d invalidate.Drop, subject func() Subject) {
	sh := r.shapes.find(shape)
	if sh == nil || d.Cause == nil {
		return
	}
	sh.mu.Lock()
	defer sh.mu.Unlock()
	rarest := 0
	for i := range sh.drops {
		c := &sh.drops[i]
		if c.Drop == d {
			c.n++
			return
		}
		if least := &sh.drops[rarest]; c.n+c.credit < least.n+least.credit {
			rarest = i
		}
	}
	c := dropCount{Drop: d, subject: subject(), n: 1}
	if c.subject.Names = Presentable(c.subject.Names, maxNames); len(sh.drops) < maxDrops {
		sh.drops = append(sh.drops, c)
		r.shapes.grow(sh, dropBytes)
		return
	}
	c.credit = sh.drops[rarest].n + sh.drops[rarest].credit
	sh.drops[rarest] = c
}

// describe lists the costliest first.
func (r *Recorder) describe(counts []dropCount) (drops []Drop) {
	for _, c := range counts {
		d := Drop{Drop: c.Drop, Misses: c.n}
		key := writerKey(c.Writer)
		if text := r.writes.GetBytes(key[:]); text != nil {
			d.Write = *text
		}
		d.Remedy = d.remedy(c.subject)
		drops = append(drops, d)
	}
	slices.SortStableFunc(drops, func(a, b Drop) int { return cmp.Compare(b.Misses, a.Misses) })
	return drops
}
