package stats

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/freshsql/freshsql/internal/reason"
	"github.com/freshsql/freshsql/invalidate"
)

func send(r *Recorder, text string, spent time.Duration) uint64 {
	id := ShapeOf(text)
	r.Sent(0, id, func() string { return text }, reason.Invalidated, spent)
	return id
}

func drop(r *Recorder, shape uint64, w invalidate.Writer) {
	r.Dropped(shape, invalidate.Drop{Cause: invalidate.Write, Writer: w}, func() Subject { return Subject{Names: strings.Repeat("n", 500)} })
}

func heapInUse() int {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return int(m.HeapAlloc)
}

func TestRecorderStaysBounded(t *testing.T) {
	const budget = 1 << 20
	before, r := heapInUse(), New(budget)
	send(r, "heavy", time.Hour)
	for i := range 5000 {
		text := fmt.Sprint(i, strings.Repeat("é", i%1000))
		id := send(r, text, time.Microsecond)
		r.Wrote(invalidate.Writer(id), func() string { return text })
		for w := range invalidate.Writer(6) {
			drop(r, id, w)
		}
	}
	if held, list := heapInUse()-before, r.Statements(); held > budget || list[0].Text != "heavy" {
		t.Errorf("%d bytes are held, and the first is %.20q", held, list[0].Text)
	}
}

func TestCommonestDropOutlastsRareOnes(t *testing.T) {
	r := New(1 << 20)
	id := send(r, "select", 0)
	r.Wrote(2, func() string { return "the commonest" })
	for rare := range invalidate.Writer(100) {
		drop(r, id, 2)
		drop(r, id, 10+rare)
	}
	if drops := r.Statements()[0].Drops; len(drops) != maxDrops || drops[0].Write != "the commonest" || drops[0].Misses != 100 {
		t.Errorf("%+v", drops)
	}
}
