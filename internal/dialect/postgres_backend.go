package dialect

import (
	"context"
)

// A backend is the PostgreSQL process behind a connection that has no pooler.
type backend struct {
	pid string
	// started is when its server started, and seen a time at which it was alive.
	started, seen string
	address       string
}

// Gone reports, through another connection, whether the process has certainly
// ended: its server does not list it, or a server has since started in its place.
func (b *backend) Gone(ctx context.Context, c Conn) bool {
	row, err := c.Row(ctx, 4, `select `+postgresStarted+`, `+postgresAddress+`,
		exists (select from pg_catalog.pg_stat_get_activity(`+b.pid+`)),
		`+postgresStarted+` > `+b.seen+` and not pg_catalog.pg_is_in_recovery()`)
	switch {
	case err != nil:
		return false
	case row[0] == b.started:
		return row[2] == "false"
	}
	return row[1] == b.address && row[3] == "true"
}
