package bench

import (
	"database/sql"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/freshsql/freshsql/integration/internal/chart"
	"github.com/freshsql/freshsql/internal/testdb"
	"github.com/freshsql/freshsql/internal/units"
)

// A report gathers the text of each section, the charts and the goals.
type report struct {
	section     string
	texts       map[string]string
	charts      map[string][]byte
	goals, gaps []string
}

func newReport() *report { return &report{texts: map[string]string{}, charts: map[string][]byte{}} }

func (r *report) paragraph(text string) { r.texts[r.section] += text + "\n\n" }

// table takes its rows with " | " between the cells.
func (r *report) table(header string, rows []string) {
	rule := "---" + strings.Repeat(" | ---:", strings.Count(header, "|"))
	r.paragraph("| " + strings.Join(append([]string{header, rule}, rows...), " |\n| ") + " |")
}

func (r *report) chart(title string, panels []chart.Panel) {
	name := "performance-" + r.section + ".svg"
	r.charts[name] = chart.SVG(title, panels...)
	r.paragraph(fmt.Sprintf("![%s](%s)", title, name))
}

func (r *report) goal(holds bool, format string, args ...any) {
	verdict := "FAILS  "
	if holds {
		verdict = "holds  "
	}
	r.goals = append(r.goals, verdict+fmt.Sprintf(format, args...))
}

func (r *report) atMost(ceiling, ratio float64, what string) {
	r.goal(ratio <= ceiling, "%s: %.2f×, at most %.2f×", what, ratio, ceiling)
}

func (r *report) verdicts() string {
	text := "## Goals\n\n" + strings.Join(r.goals, "\n") + "\n"
	for _, gap := range r.gaps {
		text += "not measured: " + gap + "\n"
	}
	return text
}

// write replaces only the sections that ran.
func (r *report) write(dir string) error {
	source, err := os.ReadFile(filepath.Join(docs, pageName))
	if err != nil {
		return err
	}
	page := string(source)
	for name, text := range r.texts {
		if page, err = splice(page, name, text); err != nil {
			return err
		}
	}
	for name, svg := range r.charts {
		if err := os.WriteFile(filepath.Join(dir, name), svg, 0o644); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(dir, pageName), []byte(page), 0o644)
}

func splice(page, name, text string) (string, error) {
	begin, end := "<!-- bench:"+name+" -->\n", "<!-- /bench:"+name+" -->"
	before, rest, _ := strings.Cut(page, begin)
	_, after, found := strings.Cut(rest, end)
	if !found {
		return "", fmt.Errorf("%s lacks the markers of the section %s", pageName, name)
	}
	return before + begin + "\n" + text + end + after, nil
}

func describeSetup(t testing.TB, db *sql.DB) string {
	var postgres string
	check(t, db.QueryRow("select split_part(version(), ' ', 2)").Scan(&postgres))
	// Where a file is missing, find says "unknown".
	cpu, _ := os.ReadFile("/proc/cpuinfo")
	modules, _ := os.ReadFile("../go.mod")
	return fmt.Sprintf("Measured on %d cores (%s, %s/%s) with %s, PostgreSQL %s, Pgpool-II %s, Redis %s, lib/pq %s, pgx %s and go-redis %s.\n\n",
		runtime.GOMAXPROCS(0), find(cpu, `model name\s*: (.*)`), runtime.GOOS, runtime.GOARCH, runtime.Version(), postgres,
		programVersion("pgpool"), programVersion("redis-server"),
		find(modules, `lib/pq v(\S+)`), find(modules, `pgx/v5 v(\S+)`), find(modules, `go-redis/v9 v(\S+)`))
}

func programVersion(name string) string {
	path, err := testdb.Program(name)
	if err != nil {
		return "absent"
	}
	out, _ := exec.Command(path, "--version").CombinedOutput() // find says "unknown"
	return find(out, `(\d+\.\d+\.\d+)`)
}

func find(text []byte, pattern string) string {
	if match := regexp.MustCompile(pattern).FindSubmatch(text); match != nil {
		return string(match[1])
	}
	return "unknown"
}

func duration(d time.Duration) string {
	value, unit := float64(d)/1e3, "µs"
	if value >= 999.5 {
		value, unit = value/1e3, "ms"
	}
	if value >= 99.95 {
		return count(value) + " " + unit
	}
	return fmt.Sprintf("%#.3g %s", value, unit)
}

func count[T int | int64 | float64](n T) string {
	return units.Grouped(int64(math.Round(float64(n))))
}

func TestSpliceReplacesOnlyItsSection(t *testing.T) {
	const page = "a\n<!-- bench:x -->\n%s<!-- /bench:x -->\n<!-- bench:y -->\nkept\n"
	if got, err := splice(fmt.Sprintf(page, "old\n"), "x", "new\n"); err != nil || got != fmt.Sprintf(page, "\nnew\n") {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := splice(page, "y", ""); err == nil {
		t.Error("a section without an end was accepted")
	}
}
