package main

import (
	"strings"
	"testing"

	"github.com/freshsql/freshsql/internal/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

func TestEachTenantSeesItsOwnWritesOnTheOtherServer(t *testing.T) {
	var out strings.Builder
	if err := run(t.Context(), &out, testdb.PGX(t).DSN); err != nil {
		t.Fatal(err)
	}
	lines := strings.Split(out.String(), "\n")
	for round, notes := range [][2]string{{"anvils", ""}, {"anvils", "lasers"}, {"anvils, rockets", "lasers"}} {
		for i, line := range lines[4*round:][:4] {
			if !strings.HasSuffix(line, `"Notes":"`+notes[i%2]+`"}`) || i >= 2 && !strings.Contains(line, "3 of 3 hit") {
				t.Fatalf("%s\nin:\n%s", line, &out)
			}
		}
	}
}
