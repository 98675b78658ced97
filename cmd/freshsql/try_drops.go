package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/freshsql/freshsql/internal/forecast"
	"github.com/freshsql/freshsql/internal/units"
)

// A drop is the reads that one write would drop at one grain.
type drop struct {
	By string `json:"by"`
	readGroup
}

// findDrops takes trials from the most called.
func findDrops(trials []*trial, top int) {
	reads := make([]*forecast.Read, len(trials))
	for i, t := range trials {
		reads[i] = t.read
	}
	index := forecast.NewIndex(reads)
	for _, t := range trials {
		if t.write == nil {
			continue
		}
		grains, widened := index.Drops(t.write)
		var drops [forecast.Everything + 1]drop
		for i, grain := range grains {
			if grain != forecast.Spared {
				drops[grain].add(trials[i], top)
			}
		}
		for grain := forecast.Everything; grain > forecast.Spared; grain-- {
			if d := drops[grain]; d.Reads > 0 {
				d.By = grain.String()
				t.Drops, t.Widened = append(t.Drops, d), widened
			}
		}
	}
}

// harm weighs a write by its calls, and by those of the reads that it drops whatever their values.
func (t *trial) harm() (harm float64) {
	for _, d := range t.Drops {
		if d.By != forecast.Row.String() {
			harm += float64(t.Calls) * float64(d.Calls)
		}
	}
	return harm
}

func (r report) printDrops(w io.Writer) {
	cacheable := r.tally(func(t *trial) bool { return t.Cacheable })
	writes := r.tally(func(t *trial) bool { return t.write != nil })
	if cacheable.statements == 0 || writes.statements == 0 {
		return
	}
	dropping := slices.DeleteFunc(slices.Clone(r.trials), func(t *trial) bool { return t.Drops == nil })
	fmt.Fprintf(w, "\n%s of %s writes would drop results, when sent through the same *sql.DB.\n", units.Grouped(len(dropping)), units.Grouped(writes.statements))
	if len(dropping) == 0 {
		return
	}
	slices.SortStableFunc(dropping, func(a, b *trial) int { return cmp.Compare(b.harm(), a.harm()) })
	fmt.Fprintf(w, "\nLINE\t%sWRITE\tDROPS BY\tREADS\tSHARE\tTHEIR LINES\n", r.ifCounted("CALLS\t"))
	for _, t := range dropping[:min(r.top, len(dropping))] {
		write := fmt.Sprintf("%d\t%s%s", t.Line, r.ifCounted(units.Grouped(t.Calls)+"\t"), oneLine(t.Statement, 50))
		for i, d := range t.Drops {
			lines := d.firstLines()
			if i == 0 && t.Widened != "" && d.By != forecast.Row.String() {
				lines += " (" + oneLine(t.Widened, 200) + ")"
			}
			fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\n", write, d.By, units.Grouped(d.Reads), percent(d.Calls, cacheable.calls), lines)
			write = "\t" + r.ifCounted("\t")
		}
	}
	r.printLeftOut(w, len(dropping), "writes")
	fmt.Fprintf(w, "\nBy row, a write drops only the results whose values meet its own. Otherwise it drops all of a\n"+
		"read's. SHARE is of the cacheable reads%s.\n", r.ifCounted("' calls"))
}
