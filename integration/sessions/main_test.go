// Package sessions tests that a result follows its connection's settings, transactions
// and schema.
package sessions

import (
	"testing"

	"github.com/freshsql/freshsql/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const sumT, sumU = "select sum(v) from t", "select sum(w) from u"
