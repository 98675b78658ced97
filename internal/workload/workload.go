// Package workload reads a user's file of statements: a script, or a CSV export such as
// that of pg_stat_statements.
package workload

import (
	"errors"
	"path/filepath"
	"strings"

	"github.com/freshsql/freshsql/parser"
)

// A Statement is one of a file's. In an export, its Line is where its first row begins.
type Statement struct {
	parser.Piece
	// Calls is the sum of its rows' calls, or their number if an export has no such column.
	// It is one in a script.
	Calls int64
}

// A Workload is the statements of a file, in their order there.
type Workload struct {
	Statements []Statement
	// Export is set unless the file is a script.
	Export bool
}

// Parse takes a text for an export if the file's name or its first line says so.
func Parse(name, text string, s parser.Syntax) (w Workload, err error) {
	extension := strings.ToLower(filepath.Ext(name))
	named := extension == ".csv" || extension == ".tsv"
	switch h, found := findHeader(text, named); {
	case found:
		w.Export = true
		w.Statements, err = h.readRows(text, s)
	case named:
		err = errors.New(`no column is named "query": a header must name it, with commas, semicolons or tabs between the columns`)
	default:
		for _, piece := range parser.Script(text, s) {
			w.Statements = append(w.Statements, Statement{piece, 1})
		}
	}
	if err == nil && len(w.Statements) == 0 {
		err = errors.New("it holds no statement")
	}
	return w, err
}
