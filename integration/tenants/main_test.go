// Package tenants tests the reads of web applications: under row security, in
// transactions, and as part of a request.
package tenants

import (
	"context"
	"database/sql"
	"testing"

	"github.com/freshsql/freshsql/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const sumT, sumU = "select sum(v) from t", "select sum(w) from u"

// under sends each query with its own context.
type under struct {
	ctx context.Context
	db  rig.Querier
}

func (u under) QueryContext(_ context.Context, query string, args ...any) (*sql.Rows, error) {
	return u.db.QueryContext(u.ctx, query, args...)
}

// trips returns how many statements cross the stage during do.
func trips(stage *rig.Stage, do func()) int {
	before := stage.Count("")
	do()
	return stage.Count("") - before
}

func require(t *testing.T, ok bool, format string, args ...any) {
	t.Helper()
	if !ok {
		t.Fatalf(format, args...)
	}
}
