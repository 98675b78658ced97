package shared

import "testing"

func TestPlace(t *testing.T) {
	for dsn, want := range map[string]string{
		"clickhouse://u:p@db:9000/shop": "server", "u:p@tcp(db)/shop": "server", "user=u host=db": "server", "Server=db;Database=shop": "server",
		"place.go": "place.go", "file:place.go?mode=ro": "place.go",
		"": "", "?threads=4": "", ":memory:": "", "file:place.go?mode=memory": "", "file://host/missing": "", "mem://shop": "", "shop": "", ".": "",
	} {
		got, ok := place(dsn)
		if ok && got == "" {
			got = "server"
		}
		if got != want {
			t.Errorf("%q gave %q, want %q", dsn, got, want)
		}
	}
}
