//go:build !go1.27

package freshsql

import (
	"context"
	"database/sql/driver"
)

// Before Go 1.27, drivers take no part in scanning.

func (*conn) scannableHit(_ context.Context, rows driver.Rows, _ call) driver.Rows { return rows }
func (*conn) scannable(rows driver.Rows, _ *stream) driver.Rows                    { return rows }
