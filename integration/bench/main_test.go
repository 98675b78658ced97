package bench

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9/logging"

	"github.com/freshsql/freshsql/internal/testdb"
)

var (
	measure = flag.Bool("measure", false, "run the benchmark, as make bench does")
	quick   = flag.Bool("quick", false, "take seconds, and leave docs/ alone")
	only    = flag.String("sections", "", "a comma list of sections to run (default all)")
	outDir  = flag.String("out", "", "the folder to write to (default docs/, or a new one with -quick)")

	ctx = context.Background()
)

const docs, pageName = "../../docs", "performance.md"

// A scale says how long and how large a run is.
type scale struct {
	// race is the time for one comparison of two; larger fields take a multiple.
	race time.Duration
	// The mixed application takes turns of a whole second, since staleness and
	// backing off go by the clock, which also runs during the others' turns.
	turn   time.Duration
	rounds int

	items, entries, keys int
}

var (
	fullScale  = scale{race: 2 * time.Second, turn: time.Second, rounds: 3, items: 200_000, entries: 1_000_000, keys: 200}
	quickScale = scale{race: 40 * time.Millisecond, turn: 30 * time.Millisecond, rounds: 1, items: 20_000, entries: 5000, keys: 5}
)

type section struct {
	name string
	run  func(*run)
}

var sections = []section{
	{"sizes", sizes}, {"mixed", mixed}, {"servers", servers}, {"losing", losing}, {"spared", spared},
	{"dashboard", dashboard}, {"callers", callers},
	{"cores", cores}, {"invalidation", invalidation}, {"overheads", overheads},
}

// A run is what one section works with.
type run struct {
	*testing.T
	scale
	*report
	// db is the database that holds the table item.
	db testdb.Target
}

func TestMain(m *testing.M) {
	// Backing off and waiting for Redis to start are logged, and both are expected.
	slog.SetLogLoggerLevel(slog.LevelError)
	logging.Disable()
	testdb.Main(m)
}

func TestBench(t *testing.T) {
	if !*measure {
		t.Skip("run `make bench`")
	}
	testdb.KeepAccounts(t)
	chosen, err := choose(*only)
	check(t, err)
	size, dir := fullScale, *outDir
	if *quick {
		size = quickScale
	}
	switch {
	case dir != "":
		check(t, os.MkdirAll(dir, 0o755))
	case *quick:
		dir, err = os.MkdirTemp("", "freshsql-bench-")
		check(t, err)
	default:
		dir = docs
	}
	r := runSections(t, size, chosen, dir)
	fmt.Print(r.verdicts())
	if !t.Failed() {
		fmt.Println("Wrote", filepath.Join(dir, pageName))
	}
}

// TestSmoke judges no time, but each section checks its rows and its hits.
func TestSmoke(t *testing.T) {
	dir := t.TempDir()
	size := quickScale
	size.items, size.keys, size.entries = 10_000, 2, 2000
	// The mixed application has a test of its own, which needs no sample data.
	chosen := slices.DeleteFunc(slices.Clone(sections), func(s section) bool { return s.name == "mixed" || s.name == "servers" })
	r := runSections(t, size, chosen, dir)
	page, err := os.ReadFile(filepath.Join(dir, pageName))
	check(t, err)
	for _, s := range chosen {
		if text := r.texts[s.name]; text == "" || !strings.Contains(string(page), text) {
			t.Errorf("the page lacks the section %s", s.name)
		}
	}
}

func runSections(t *testing.T, size scale, chosen []section, dir string) *report {
	db := testdb.StartPostgres(t, "max_connections=300").NewDatabase(t, "pgx")
	admin := db.Open(t)
	testdb.Exec(t, admin, fmt.Sprintf(itemTable, size.items), "alter table item add primary key (id)",
		"create table log (n int)", "vacuum analyze item")
	r := newReport()
	r.texts["setup"] = describeSetup(t, admin)
	for _, s := range chosen {
		t.Run(s.name, func(t *testing.T) {
			start := time.Now()
			r.section = s.name
			s.run(&run{t, size, r, db})
			if *measure {
				fmt.Printf("## %s (%.0f s)\n\n%s", s.name, time.Since(start).Seconds(), r.texts[s.name])
			}
		})
	}
	if !t.Failed() {
		check(t, r.write(dir))
	}
	return r
}

func choose(list string) (chosen []section, err error) {
	var names []string
	for _, s := range sections {
		names = append(names, s.name)
	}
	for _, name := range strings.Fields(strings.ToLower(strings.ReplaceAll(list, ",", " "))) {
		i := slices.Index(names, name)
		if i < 0 {
			return nil, fmt.Errorf("-sections: %q is none of %s", name, strings.Join(names, ", "))
		}
		chosen = append(chosen, sections[i])
	}
	if chosen == nil {
		return sections, nil
	}
	return chosen, nil
}

// skipPart leaves out a section or a contender, and says so even without -v.
func (r *run) skipPart(why string) {
	if !slices.Contains(r.gaps, why) {
		r.gaps = append(r.gaps, why)
	}
	r.Log(why)
}

var check = testdb.Check
