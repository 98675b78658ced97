package testdb

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
)

// generateMusicStore makes the same small store every time. Its tables and columns
// are some of Chinook's, so that one report runs on both.
func generateMusicStore(t testing.TB, target Target) {
	t.Helper()
	const artists, albums, genres, formats, tracks, playlists, employees, customers, invoices = 30, 40, 25, 4, 200, 5, 7, 24, 80
	random, db := rand.New(rand.NewPCG(1, 2)), target.Open(t)
	upTo := func(last int) int { return 1 + random.IntN(last) }
	oneOf := func(values ...string) string { return values[random.IntN(len(values))] }
	name := func() string {
		return fmt.Sprintf("'%c%s %d'", 'A'+random.IntN(5), oneOf("ria", "ño", "''lu", "øre"), upTo(9999))
	}
	day := func() string { return fmt.Sprintf("'202%d-%02d-%02d 00:00:00'", upTo(2), upTo(12), upTo(28)) }
	price := func() string { return oneOf("0.99", "1.49", "1.99") }
	country := func() string { return oneOf("'Canada'", "'Chile'", "'Kenya'") }

	// table numbers its rows in a first column, such as track_id.
	table := func(table string, rows int, columns string, row func(id int) []any) {
		create := fmt.Sprintf("create table %s (%[1]s_id int primary key, %s)", table, columns)
		insert := "insert into " + table + " values "
		if target.Engine != "postgres" {
			create, insert = camelCase(create), camelCase(insert)
		}
		for id := 1; id <= rows; id++ {
			insert += fmt.Sprint("(", id)
			for _, value := range row(id) {
				insert += fmt.Sprint(", ", value)
			}
			insert += "),"
		}
		Exec(t, db, create, strings.TrimSuffix(insert, ","))
	}
	named := func(int) []any { return []any{name()} }
	table("artist", artists, "name varchar(40)", named)
	table("genre", genres, "name varchar(40)", named)
	table("media_type", formats, "name varchar(40)", named)
	table("playlist", playlists, "name varchar(40)", named)
	table("album", albums, "title varchar(40), artist_id int references artist (artist_id)",
		func(int) []any { return []any{name(), upTo(artists - 3)} })
	table("track", tracks, `name varchar(40), album_id int references album (album_id), genre_id int references genre (genre_id),
		media_type_id int references media_type (media_type_id), composer varchar(40), milliseconds int, unit_price numeric(10, 2)`,
		func(int) []any {
			return []any{name(), upTo(albums), upTo(genres), upTo(formats), oneOf(name(), "null"), upTo(500_000), price()}
		})
	table("playlist_track", 150, "playlist_id int references playlist (playlist_id), track_id int references track (track_id)",
		func(int) []any { return []any{upTo(playlists - 1), upTo(tracks)} })
	table("employee", employees, "last_name varchar(40), hire_date timestamp, city varchar(40), country varchar(40), reports_to int references employee (employee_id)",
		func(id int) []any {
			return []any{name(), day(), name(), "'Canada'", fmt.Sprintf("nullif(%d, 0)", id/2)}
		})
	table("customer", customers, `first_name varchar(40), last_name varchar(40), company varchar(40), city varchar(40), country varchar(40),
		support_rep_id int references employee (employee_id)`,
		func(int) []any {
			return []any{name(), name(), oneOf(name(), "null"), name(), country(), 1 + upTo(employees-1)}
		})
	table("invoice", invoices, "customer_id int references customer (customer_id), invoice_date timestamp, billing_country varchar(40), total numeric(10, 2)",
		func(int) []any { return []any{upTo(customers), day(), country(), float64(upTo(2500)) / 100} })
	table("invoice_line", 240, "invoice_id int references invoice (invoice_id), track_id int references track (track_id), unit_price numeric(10, 2), quantity int",
		func(int) []any { return []any{upTo(invoices), upTo(tracks), price(), upTo(3)} })
}

var wordStart = regexp.MustCompile(`(?:\b|_)[a-z]`)

// camelCase turns invoice_line into InvoiceLine.
func camelCase(text string) string {
	return wordStart.ReplaceAllStringFunc(text, func(start string) string { return strings.ToUpper(start[len(start)-1:]) })
}
