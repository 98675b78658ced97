package reads

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/freshsql/freshsql/internal/rig"
	"github.com/freshsql/freshsql/internal/testdb"
)

var (
	chinookName     = regexp.MustCompile(`\b[a-z]+(_[a-z]+)+\b`)
	chinookFunction = regexp.MustCompile(`^(row_number|dense_rank|first_value)$`)
)

// chinookSpelling turns invoice_line into SQLite's InvoiceLine, where case is ignored.
func chinookSpelling(target testdb.Target, text string) string {
	if target.Engine == "postgres" {
		return text
	}
	return chinookName.ReplaceAllStringFunc(text, func(name string) string {
		if chinookFunction.MatchString(name) {
			return name
		}
		return strings.ReplaceAll(name, "_", "")
	})
}

func TestMusicStoreReports(t *testing.T) {
	file, err := os.ReadFile("testdata/reports.sql")
	if err != nil {
		t.Fatal(err)
	}
	// Together these change every report.
	writes := []string{
		"update invoice_line set quantity = quantity + 1 where invoice_line_id % 3 = 0",
		"update invoice set total = total + 1 where invoice_id % 5 = 0",
		"update track set milliseconds = milliseconds * 2 where track_id % 7 = 0",
		"delete from playlist_track where track_id = (select min(track_id) from playlist_track)",
		"update employee set last_name = last_name || 'a'",
		"update artist set name = name || '!'",
	}
	testdb.EachMusicStore(t, func(t *testing.T, target testdb.Target) {
		r := rig.Open(t, target, "", nil)
		reports := strings.Split(strings.TrimSuffix(chinookSpelling(target, string(file)), ";\n"), ";\n")
		if len(reports) != 20 {
			t.Fatalf("%d reports", len(reports))
		}
		last := make([]string, len(reports))
		for _, writer := range []testdb.Execer{nil, r.App, r.Out} {
			if writer != nil {
				for _, write := range writes {
					r.Exec(writer, chinookSpelling(target, write))
				}
			}
			for i, report := range reports {
				want, _ := r.Read(r.Out, report)
				first, _ := r.Read(r.App, report)
				second, hit := r.Read(r.App, report)
				if !hit { // the first miss may predate the news of an outside write
					second, hit = r.Read(r.App, report)
				}
				if first != want || second != want || !hit || want == last[i] {
					t.Errorf("%s\nhit: %t, changed: %t\n got %.300s\nthen %.300s\nwant %.300s", report, hit, want != last[i], first, second, want)
				}
				last[i] = want
			}
		}
	}, "postgres", "sqlite")
}
