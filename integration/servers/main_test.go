// Package servers tests what is particular to each database, and its restarts, standbys
// and poolers.
package servers

import (
	"testing"

	"github.com/freshsql/freshsql/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const sumT, sumU = "select sum(v) from t", "select sum(w) from u"

const allOfT = "select * from t order by id"
