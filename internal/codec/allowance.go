package codec

import (
	"encoding/binary"
	"runtime"
	"sync/atomic"
)

// An Allowance is memory that many goroutines draw on for work in progress.
type Allowance struct {
	total int64
	drawn atomic.Int64
}

// NewAllowance returns one of so many bytes.
func NewAllowance(total int) *Allowance { return &Allowance{total: int64(total)} }

// Draw takes n bytes, or reports false if fewer are left.
func (a *Allowance) Draw(n int) bool { return a.drawIfLeft(n, n) }

func (a *Allowance) drawIfLeft(n, left int) bool {
	for {
		drawn := a.drawn.Load()
		if a.total-drawn < int64(left) {
			return false
		}
		if a.drawn.CompareAndSwap(drawn, drawn+int64(n)) {
			return true
		}
	}
}

// Return gives back bytes that were drawn.
func (a *Allowance) Return(n int) { a.drawn.Add(-int64(n)) }

// Left returns how many bytes are not drawn. DecodeWithin can make that negative.
func (a *Allowance) Left() int { return int(a.total - a.drawn.Load()) }

// A loan is what a decoded result has drawn.
type loan struct {
	from  *Allowance
	bytes atomic.Int64
}

func (l *loan) end() {
	if l != nil && l.bytes.Load() != 0 {
		l.from.Return(int(l.bytes.Swap(0)))
	}
}

// cellSize is about what a decoded value takes besides its bytes.
const cellSize = 32

// DecodeWithin is Decode for callers that may be many. A result of more than free bytes
// draws on the allowance until its first replay is closed, or it is collected. It may
// overdraw, so that any result can be replayed, but fails with ErrBusy if nothing is left.
func DecodeWithin(data []byte, a *Allowance, free int) (*Result, error) {
	if len(data) <= trailerSize {
		return nil, errCorrupt
	}
	columns, _ := binary.Uvarint(data[1:])
	rows := binary.LittleEndian.Uint32(data[len(data)-rowCountSize:])
	size := len(data) + cellSize*int(min(columns*uint64(rows), uint64(len(data))))
	if size <= free {
		return Decode(data)
	}
	if !a.drawIfLeft(size, 1) {
		return nil, ErrBusy
	}
	result, err := Decode(data)
	if err != nil {
		a.Return(size)
		return nil, err
	}
	result.loan = &loan{from: a}
	result.loan.bytes.Store(int64(size))
	runtime.AddCleanup(result, (*loan).end, result.loan)
	return result, nil
}
