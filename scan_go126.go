//go:build !go1.27

package freshsql

import (
	"context"
	"database/sql/driver"

	"github.com/freshsql/freshsql/internal/plan"
)

// Before Go 1.27, drivers take no part in scanning.

func (*conn) scannableHit(_ context.Context, rows driver.Rows, _ plan.Call) driver.Rows { return rows }
func (*conn) scannable(rows driver.Rows, _ *stream) driver.Rows                         { return rows }

func (*stream) startReading(r *readAhead) driver.Rows {
	r.fill(r.nextLive)
	return r
}
