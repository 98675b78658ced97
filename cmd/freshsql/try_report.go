package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/freshsql/freshsql/internal/units"
)

// A report is what try prints for a person.
type report struct {
	// trials are in order of calls, and top is how many rows a table may have.
	trials []*trial
	top    int
	// counted is set if the file gave their calls.
	counted bool
}

func (r report) print(w io.Writer) error {
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	r.printTrials(table)
	r.printTotals(table)
	r.printRemedies(table)
	r.printDrops(table)
	if err := table.Flush(); err != nil {
		return err
	}
	_, err := io.WriteString(w, out.String())
	return err
}

func (r report) ifCounted(text string) string {
	if !r.counted {
		return ""
	}
	return text
}

func (r report) printTrials(w io.Writer) {
	listed := r.trials[:r.top]
	timed := slices.ContainsFunc(listed, func(t *trial) bool { return t.Ran })
	row := func(line, calls, statement, tables, figures, result string) {
		if !timed {
			figures = ""
		}
		fmt.Fprintf(w, "%s\t%s%s\t%s\t%s%s\n", line, r.ifCounted(calls+"\t"), oneLine(statement, 40), oneLine(tables, 40), figures, oneLine(result, 200))
	}
	row("LINE", "CALLS", "STATEMENT", "TABLES", "ROWS\tBARE\tCACHED\tEQUAL\t", "RESULT")
	for _, t := range listed {
		figures := "-\t-\t-\t-\t"
		if t.Ran {
			figures = fmt.Sprintf("%d\t%s\t%s\t%s\t", t.Rows, milliseconds(t.Bare), milliseconds(t.Cached), t.Equal)
		}
		row(strconv.Itoa(t.Line), units.Grouped(t.Calls), t.Statement, t.tables(), figures, t.result())
	}
	r.printLeftOut(w, len(r.trials), "statements")
}

func (r report) printLeftOut(w io.Writer, total int, what string) {
	if total > r.top {
		fmt.Fprintf(w, "... and %s more %s: --top 0 lists all.\n", units.Grouped(total-r.top), what)
	}
}

type tally struct {
	statements int
	calls      int64
}

func (r report) tally(counts func(*trial) bool) (sum tally) {
	for _, t := range r.trials {
		if counts(t) {
			sum.statements, sum.calls = sum.statements+1, sum.calls+t.Calls
		}
	}
	return sum
}

func (r report) printTotals(w io.Writer) {
	reads, cacheable := r.tally(func(t *trial) bool { return t.query }), r.tally(func(t *trial) bool { return t.Cacheable })
	fmt.Fprintf(w, "\n%s of %s reads can be cached%s.\n", units.Grouped(cacheable.statements), units.Grouped(reads.statements),
		r.ifCounted(", with "+percent(cacheable.calls, reads.calls)+" of the reads' calls"))
	var ran, hits, failed int
	var bare, cached time.Duration
	for _, t := range r.trials {
		switch {
		case t.Error != "":
			ran, failed = ran+1, failed+1
		case t.Hit:
			ran, hits, bare, cached = ran+1, hits+1, bare+t.Bare, cached+t.Cached
		case t.Ran:
			ran++
		}
	}
	if ran == 0 {
		return
	}
	fmt.Fprintf(w, "Of the %s that ran, %s hit and %s failed.", units.Grouped(ran), units.Grouped(hits), units.Grouped(failed))
	if hits > 0 {
		fmt.Fprintf(w, " The hits took %s, against %s without the cache.", milliseconds(cached), milliseconds(bare))
	}
	fmt.Fprintln(w)
}

// A readGroup is the reads that have one remedy, or one fate.
type readGroup struct {
	Reads int   `json:"reads"`
	Calls int64 `json:"calls"`
	// Lines are those of the most called, up to --top.
	Lines []int `json:"lines"`
}

func (g *readGroup) add(t *trial, top int) {
	if g.Reads, g.Calls = g.Reads+1, g.Calls+t.Calls; g.Reads <= top {
		g.Lines = append(g.Lines, t.Line)
	}
}

func (g *readGroup) firstLines() string {
	const most = 8
	var lines []string
	for _, line := range g.Lines[:min(len(g.Lines), most)] {
		lines = append(lines, strconv.Itoa(line))
	}
	if len(lines) < g.Reads {
		lines = append(lines, "...")
	}
	return strings.Join(lines, ", ")
}

// printRemedies has a row for each remedy, however many reads need it.
func (r report) printRemedies(w io.Writer) {
	groups := map[string]*readGroup{}
	for _, t := range r.trials {
		if !t.query || t.Remedy == "" || t.Error != "" {
			continue
		}
		groups[t.Remedy] = cmp.Or(groups[t.Remedy], &readGroup{})
		groups[t.Remedy].add(t, r.top)
	}
	if len(groups) == 0 {
		return
	}
	remedies := slices.SortedFunc(maps.Keys(groups), func(a, b string) int {
		return cmp.Or(cmp.Compare(groups[b].Calls, groups[a].Calls), cmp.Compare(groups[a].Lines[0], groups[b].Lines[0]))
	})
	fmt.Fprintf(w, "\nREADS\t%sTHEIR LINES\tREMEDY\n", r.ifCounted("CALLS\t"))
	for _, remedy := range remedies {
		g := groups[remedy]
		fmt.Fprintf(w, "%s\t%s%s\t%s\n", units.Grouped(g.Reads), r.ifCounted(units.Grouped(g.Calls)+"\t"), g.firstLines(), remedy)
	}
}

// tables leaves out schemas, for the sake of width.
func (t *trial) tables() string {
	names := slices.Clone(t.Invalidates)
	for _, table := range t.Tables {
		if !table.View && len(t.Invalidates) == 0 {
			names = append(names, table.Name)
		}
	}
	for i, name := range names {
		if _, bare, ok := strings.Cut(name, "."); ok {
			names[i] = bare
		}
	}
	return cmp.Or(strings.Join(names, ", "), "-")
}

func (t *trial) result() string {
	switch {
	case t.Error != "":
		return "failed: " + t.Error
	case t.Hit:
		return "hit"
	case t.Cacheable && !t.Ran:
		return "cacheable; " + t.Note
	case t.Cacheable:
		return t.Note
	case t.write != nil:
		return "not run: it may write"
	case !t.Ran:
		return "not run or cached: " + t.Why
	}
	return "not cached: " + t.Why
}

func milliseconds(d time.Duration) string { return fmt.Sprintf("%.3f ms", d.Seconds()*1000) }

// percent rounds no part to none or to all.
func percent(part, whole int64) string {
	switch share := 100 * float64(part) / float64(max(whole, 1)); {
	case part > 0 && share < 1:
		return "<1%"
	case part < whole && share > 99:
		return ">99%"
	default:
		return fmt.Sprintf("%.0f%%", share)
	}
}

func oneLine(text string, width int) string {
	runes := []rune(strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " "))
	if len(runes) > width {
		return string(runes[:width-len("...")]) + "..."
	}
	return string(runes)
}
