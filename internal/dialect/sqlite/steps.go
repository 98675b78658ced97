package sqlite

import (
	"context"
	"database/sql/driver"
	"slices"
	"strconv"
	"strings"

	"github.com/freshsql/freshsql/internal/dialect"
)

// StepsCheaply reads the query's program, which runs none of it. No context applies,
// since an interrupt costs the connection.
func (database) StepsCheaply(c dialect.Conn, text string, args []driver.NamedValue) bool {
	// SQLite would compile a bound LIMIT into the program, which must hold for any.
	nulls := slices.Clone(args)
	for i := range nulls {
		nulls[i].Value = nil
	}
	rows, err := c.QueryValues(context.Background(), "explain "+text, nulls)
	return err == nil && newProgram(rows).stepsWithoutLoop()
}

// A program is SQLite's bytecode, as https://sqlite.org/opcode.html describes it.
type program []instruction

type instruction struct {
	opcode string
	p1, p2 int
}

// The opcodes that do a fixed amount of work, and go on to the next instruction or
// perhaps to that at p2. Any other may do anything.
var (
	straightOpcodes = strings.Fields(`Add AddImm Affinity And Blob Cast Close CollSeq Column Concat Copy
		DeferredSeek Divide Function IdxRowid Int64 Integer Move Multiply Noop Not Null NullRow Or Real
		RealAffinity Remainder Rowid SCopy SorterData String String8 Subtract Variable`)
	branchOpcodes = strings.Fields(`DecrJumpZero Eq Ge Gt IdxGE IdxGT IdxLE IdxLT If IfNot IfNullRow IfPos
		IsNull Le Lt Ne Next NotExists NotNull Prev SeekGE SeekGT SeekLE SeekLT SeekRowid SorterNext`)
)

func newProgram(explained [][]string) program {
	p := make(program, len(explained))
	for i, row := range explained {
		if len(row) > 3 {
			p1, err1 := strconv.Atoi(row[2])
			if p2, err2 := strconv.Atoi(row[3]); err1 == nil && err2 == nil {
				p[i] = instruction{row[1], p1, p2}
			}
		}
	}
	return p
}

// stepsWithoutLoop reports whether every path from a result row leads to another, or
// to the end, and passes no instruction twice.
func (p program) stepsWithoutLoop() bool {
	entered, ends := make([]bool, len(p)), make([]bool, len(p))
	var walk func(at int) bool
	walk = func(at int) bool {
		if at < 0 || at >= len(p) {
			return false
		}
		if entered[at] {
			return ends[at]
		}
		entered[at] = true
		switch in := p[at]; {
		case in.opcode == "ResultRow", in.opcode == "Halt":
			ends[at] = true
		case in.opcode == "Goto", p.isLimitOne(in):
			ends[at] = walk(in.p2)
		case slices.Contains(branchOpcodes, in.opcode):
			ends[at] = walk(in.p2) && walk(at+1)
		case slices.Contains(straightOpcodes, in.opcode):
			ends[at] = walk(at + 1)
		}
		return ends[at]
	}
	found := false
	for at, in := range p {
		if in.opcode == "ResultRow" {
			if found = true; !walk(at + 1) {
				return false
			}
		}
	}
	return found
}

// isLimitOne reports whether the instruction counts down a register that starts at one.
func (p program) isLimitOne(in instruction) bool {
	return in.opcode == "DecrJumpZero" && slices.Contains(p, instruction{"Integer", 1, in.p1})
}
