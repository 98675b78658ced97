package dialect_test

import (
	"testing"

	"github.com/freshsql/freshsql/internal/dialect/internal/dialecttest"
	"github.com/freshsql/freshsql/internal/dialect/known"
	"github.com/freshsql/freshsql/internal/testdb"
)

func TestDetect(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		s := dialecttest.NewClient(t, target)
		want, _ := known.Named(target.Engine)
		// A tracer hides the driver, so the server must tell.
		if got, err := known.Detect(s.Ctx, s.Conn, nil); got != want || got == known.Generic || err != nil {
			t.Errorf("detected %s, %v", got.Traits().Name, err)
		}
		if got, evident := known.Evident(s.Pool.Driver()); evident != (target.Engine != "postgres") || evident && got != want {
			t.Errorf("by its driver: %s, %v", got.Traits().Name, evident)
		}
	})
}

func TestUsualName(t *testing.T) {
	for word, want := range map[string]string{
		"postgresql": "postgres", "mariadb": "mysql", "sqlite3": "sqlite", "generic": "generic", "oracle": "oracle",
	} {
		dialecttest.WantSame(t, word, known.UsualName(word), want)
	}
}
