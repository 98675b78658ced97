package admin

import (
	"fmt"
	"time"

	"github.com/freshsql/freshsql"

	"github.com/freshsql/freshsql/internal/units"
)

func share(part, whole int64) float64 { return 100 * float64(part) / float64(max(whole, 1)) }

// percent rounds down, so that 100% means every one.
func percent(part, whole int64) string {
	if whole == 0 {
		return "–"
	}
	return fmt.Sprintf("%g%%", float64(int64(1000*float64(part)/float64(whole)))/10)
}

func count(n int64) string { return units.Grouped(n) }

func size(bytes int64) string {
	n, names := float64(bytes), []string{"B", "KiB", "MiB", "GiB", "TiB"}
	for n >= 1024 && len(names) > 1 {
		n, names = n/1024, names[1:]
	}
	return withUnit(n, names[0])
}

func duration(d time.Duration) string {
	switch {
	case d == 0:
		return "0 s"
	case d < time.Millisecond:
		return withUnit(float64(d.Microseconds()), "µs")
	case d < time.Second:
		return withUnit(d.Seconds()*1000, "ms")
	case d < time.Minute:
		return withUnit(d.Seconds(), "s")
	case d < time.Hour:
		return withUnit(d.Minutes(), "min")
	case d < 48*time.Hour:
		return withUnit(d.Hours(), "h")
	}
	return withUnit(d.Hours()/24, "days")
}

func withUnit(n float64, unit string) string {
	if n >= 100 {
		return fmt.Sprintf("%.0f %s", n, unit)
	}
	return fmt.Sprintf("%g %s", float64(int(n*10+0.5))/10, unit)
}

// extent and culprit are the two halves of a sentence about a drop.
func extent(d freshsql.Drop) string {
	switch d.By {
	case "everything":
		return "Dropped with everything, by"
	case "statement":
		return "Dropped alone, by"
	case "table":
		return "Dropped with all of " + d.Table + ", by"
	}
	return "Dropped by " + d.By + " of " + d.Table + ", by"
}

func culprit(d freshsql.Drop) string {
	what := map[string]string{"write": "a write", "purge": "a purge", "schema": "a change of schema"}[d.Cause]
	switch {
	case what == "":
		return "a write that the " + d.Cause + " watch reported"
	case d.Remote && d.Cause == "schema":
		return "the loss of Redis's counters"
	case d.Remote:
		return what + " on another server"
	}
	return what
}

func ago(t time.Time) string {
	if d := time.Since(t).Truncate(time.Second); d > 0 {
		return duration(d) + " ago"
	}
	return "just now"
}
