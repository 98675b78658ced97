package catalog

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/freshsql/freshsql/parser"
)

// A testCase is a line of testdata: the statement, " => ", and its summary.
// In the statement, ⏎ is a line break.
type testCase struct {
	line       int
	text, want string
}

func readCases(t testing.TB, name string) []testCase {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name + ".txt")
	if err != nil {
		t.Fatal(err)
	}
	var cases []testCase
	for i, line := range strings.Split(string(data), "\n") {
		if line == "" || strings.HasPrefix(line, "== ") {
			continue
		}
		text, want, ok := strings.Cut(line, " => ")
		if !ok {
			t.Fatalf("%s.txt:%d has no =>", name, i+1)
		}
		cases = append(cases, testCase{i + 1, strings.ReplaceAll(text, "⏎", "\n"), want})
	}
	return cases
}

func TestAnalyze(t *testing.T) {
	for name, f := range fixtures() {
		t.Run(name, func(t *testing.T) {
			for _, c := range readCases(t, name) {
				if got := summary(f.catalog.Analyze(c.text, f.options)); got != c.want {
					t.Errorf("%s.txt:%d: %s\n got %s\nwant %s", name, c.line, c.text, got, c.want)
				}
			}
		})
	}
}

var (
	causeNames   = []string{"cached", "other", "several", "clock", "unstable", "locks", "unwatchable", "unnamed", "unfollowable"}
	controlNames = []string{"", "begin", "commit", "rollback", "savepoint", "release", "back", "indefinite", "lock", "unlock"}
)

func listed(names []Name) string {
	var texts []string
	for _, n := range names {
		texts = append(texts, strings.TrimPrefix(n.String(), "main."))
	}
	slices.Sort(texts)
	return strings.Join(texts, ",")
}

// summary gives the refusal, what a cacheable result reads, and all that the text does.
func summary(e *Effects) string {
	words := []string{causeNames[e.Refusal.Cause]}
	add := func(when bool, word string) {
		if when {
			words = append(words, word)
		}
	}
	var reads []Name
	for _, r := range e.Reads {
		reads = append(reads, r.Name)
	}
	add(reads != nil && (e.Refusal.Cause == None || e.Refusal.Cause == Clock), listed(reads))
	add(e.Writes != nil && !e.WritesAll, "writes:"+listed(e.Writes))
	add(e.WritesAll && !e.DDL && !e.Opaque, "all")
	add(e.Steps != nil && e.Refusal.Cause == None, "steps")
	add(e.Plain, "plain")
	add(e.DDL, "ddl")
	add(e.Opaque, "opaque")
	add(e.Session, "session")
	add(e.Local, "local")
	add(e.Temporary, "temporary")
	add(e.Commits, "commits")
	add(e.Unknown, "unknown")
	add(e.ClockArguments && e.Refusal.Cause == None, "arguments")
	add(e.Placeholders > 0, fmt.Sprint("needs:", e.Placeholders))
	for _, c := range e.Control {
		words = append(words, strings.TrimSuffix(controlNames[c.Op]+":"+c.Name, ":"))
	}
	return strings.Join(words, " ")
}

func TestReadsSayHowTheyAreReached(t *testing.T) {
	f := fixtures()["postgres"]
	got := fmt.Sprint(f.catalog.Analyze("select * from tvv", f.options).Reads)
	if want := "[{main.tvv 1 [] false} {main.tv 1 [view main.tvv] false} {main.t 0 [view main.tvv view main.tv] false}]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestWritesHaveTheBitsOfEvents(t *testing.T) {
	for writes, want := range map[parser.Writes]Events{
		parser.Inserts: Insert, parser.Updates: Update, parser.Deletes: Delete, parser.Truncates: Truncate,
	} {
		if got := eventsOf(writes); got != want {
			t.Errorf("eventsOf(%d) = %d, want %d", writes, got, want)
		}
	}
}

func FuzzAnalyze(f *testing.F) {
	all := fixtures()
	for name := range all {
		for _, c := range readCases(f, name) {
			f.Add(c.text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		for name, x := range all {
			e := x.catalog.Analyze(text, x.options)
			acts := e.WritesAll || e.Writes != nil || e.Session || e.Control != nil
			switch {
			case e.Refusal.Cause == None && (!e.Query || e.Statements != 1 || acts):
				t.Errorf("%s caches %q: %+v", name, text, e)
			case (e.DDL || e.Opaque) && !e.WritesAll, e.Temporary && !e.Session, e.Plain && e.Statements != 1:
				t.Errorf("%s contradicts itself on %q: %+v", name, text, e)
			}
		}
	})
}
