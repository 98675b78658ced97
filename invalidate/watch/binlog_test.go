package watch

import (
	"testing"

	"github.com/freshsql/freshsql/internal/dialect"
)

func TestAuditExplainsOnlyOwnRows(t *testing.T) {
	settled, pending := dialect.Activity{Writes: 10, Redo: "a"}, dialect.Activity{Writes: 10, Redo: "a", Pending: true}
	for name, c := range map[string]struct {
		last, now dialect.Activity
		own       uint64
		explained bool
	}{
		"cleaning up":                      {settled, dialect.Activity{Writes: 10, Redo: "b"}, 0, true},
		"a row for each own commit":        {settled, dialect.Activity{Writes: 12, Redo: "b"}, 2, true},
		"one row more":                     {settled, dialect.Activity{Writes: 13, Redo: "b"}, 2, false},
		"an idle transaction":              {pending, pending, 0, true},
		"one of several has committed":     {pending, dialect.Activity{Writes: 10, Redo: "b", Pending: true}, 0, false},
		"a commit just after reading Redo": {pending, settled, 0, false},
	} {
		if got := (audit{Activity: c.last, asked: 1, own: 5}).explains(c.now, 5+c.own); got != c.explained {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
