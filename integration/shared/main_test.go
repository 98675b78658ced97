// Package shared tests several caches that share one Redis.
package shared

import (
	"testing"

	"github.com/freshsql/freshsql/internal/rig"
	_ "github.com/freshsql/freshsql/redis"
)

func TestMain(m *testing.M) { rig.Main(m) }

const sumT, sumU = "select sum(v) from t", "select sum(w) from u"
