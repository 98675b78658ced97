package dsn

import "testing"

func TestRedact(t *testing.T) {
	for _, c := range []struct{ dsn, message, want string }{
		{"postgres://app:hunter2@db/shop", "dial tcp db:5432: connection refused", "dial tcp db:5432: connection refused"},
		{"postgres://app:12/Hunter@db/shop", `no database "hunter@db/shop" on port 12`, "no database *** on port ***"},
		{"host=db password=my hunter2 user=app", "app: unknown setting hunter2", "app: unknown setting ***"},
		{"app:a-b@tcp(db)/shop", "denied: a-b", "denied: ***"},
		{"redis://:one@r?password=t%77o&db=1", "sent 'one' and 'two' to 1", "sent *** and *** to 1"},
		{"redis://:%21%3F!@r", "sent '!?!' once", "sent *** once"},
	} {
		if got := Redact(c.message, c.dsn); got != c.want {
			t.Errorf("%s: got %q, want %q", c.dsn, got, c.want)
		}
	}
}
