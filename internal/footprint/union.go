package footprint

import (
	"cmp"
	"slices"
)

// MaxSpans is the most that a condition has. One that would need more is left out.
const MaxSpans = 1024

// Union returns a part that overlaps whatever p or q does. It may share their memory.
func Union(p, q Part) Part {
	u := Part{AllColumns: p.AllColumns || q.AllColumns}
	if !u.AllColumns {
		u.Columns = slices.Compact(slices.Sorted(slices.Values(slices.Concat(p.Columns, q.Columns))))
	}
	for _, a := range p.Rows {
		i := slices.IndexFunc(q.Rows, func(b Condition) bool { return b.Column == a.Column })
		if i < 0 {
			continue
		}
		if spans := Merge(slices.Concat(a.Spans, q.Rows[i].Spans)); len(spans) <= MaxSpans {
			u.Rows = append(u.Rows, Condition{a.Column, spans})
		}
	}
	return u
}

// Merge sorts spans in place, and joins those that overlap or touch.
func Merge(spans []Span) []Span {
	slices.SortFunc(spans, func(a, b Span) int { return cmp.Compare(a.Low, b.Low) })
	merged := spans[:0]
	for _, span := range spans {
		if last := len(merged) - 1; last >= 0 && (span.Low <= merged[last].High || span.Low-1 == merged[last].High) {
			merged[last].High = max(merged[last].High, span.High)
		} else {
			merged = append(merged, span)
		}
	}
	return merged
}
