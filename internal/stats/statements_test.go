package stats

import (
	"strings"
	"testing"
	"time"
	"unsafe"
)

func TestTopStatementsStayBounded(t *testing.T) {
	const budget = 64 << 10
	r := New(budget)
	top := &r.shapes
	top.add(1, "heavy").spent.Add(int64(time.Second))
	for id := range uint64(5000) {
		top.add(id+2, strings.Repeat("é", 2000)).spent.Add(int64(time.Microsecond))
	}
	list, held := r.Statements(), 0
	for _, s := range list {
		held += len(s.Text) + int(unsafe.Sizeof(shape{}))
	}
	if held > budget || list[0].Text != "heavy" {
		t.Errorf("%d bytes are held, and the first is %.20q", held, list[0].Text)
	}
}
