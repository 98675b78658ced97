// Package watches tests how the cache learns of loads, events, triggers and purges.
package watches

import (
	"testing"

	"github.com/freshsql/freshsql/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const sumT, sumU = "select sum(v) from t", "select sum(w) from u"
