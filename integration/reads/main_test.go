// Package reads tests reads through each path of database/sql: hits, misses, their
// memory, their tiers and what the cache says of them.
package reads

import (
	"testing"

	"github.com/freshsql/freshsql/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const sumT, sumU = "select sum(v) from t", "select sum(w) from u"
