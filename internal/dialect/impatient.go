package dialect

import (
	"context"
	"errors"
	"time"
)

// lockPatience is how many milliseconds a watch's question waits for a lock. It
// runs within a caller's deadline, and giving up costs only a miss.
const lockPatience = "3"

// The functions here run f so that its statements give up on a lock quickly.
// They use the server's own timeout, since cancelling a context costs the
// connection. They need a connection that is in no transaction.

func postgresImpatient(ctx context.Context, c Conn, f func() error) error {
	// SET LOCAL, because a pooler would pass a session's setting on to others.
	return between(ctx, c, "begin isolation level repeatable read; set local lock_timeout = "+lockPatience, "rollback", f)
}

func mysqlImpatient(ctx context.Context, c Conn, f func() error) error {
	old, err := c.Value(ctx, "select @@session.lock_wait_timeout limit 1")
	if err != nil {
		return err
	}
	// MySQL raises 0 to its minimum of a second.
	return between(ctx, c, "set session lock_wait_timeout = 0", "set session lock_wait_timeout = "+old, f)
}

func sqliteImpatient(ctx context.Context, c Conn, f func() error) error {
	return sqliteWaiting(ctx, c, lockPatience, f)
}

// sqliteBriefly is for reading the schema or the identity, which is rare and worth a longer wait.
func sqliteBriefly(ctx context.Context, c Conn, f func() error) error {
	return sqliteWaiting(ctx, c, "100", f)
}

func sqliteWaiting(ctx context.Context, c Conn, milliseconds string, f func() error) error {
	old, err := c.Value(ctx, "pragma busy_timeout")
	if err != nil {
		return err
	}
	return between(ctx, c, "pragma busy_timeout = "+milliseconds, "pragma busy_timeout = "+old, f)
}

func between(ctx context.Context, c Conn, before, after string, f func() error) (err error) {
	defer func() { err = errors.Join(err, restore(ctx, c, after)) }()
	if err := c.Exec(ctx, before); err != nil {
		return err
	}
	return f()
}

// restore puts the session back as it came, even if the caller has given up. It
// tries again because statement_timeout can strike a ROLLBACK too, and the caller's
// writes would then go into the cache's transaction. A server that keeps silent
// for a second past the caller's deadline costs the connection instead.
func restore(ctx context.Context, c Conn, text string) (err error) {
	patient, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, giveUp) })()
	for range 8 {
		if err = c.Exec(patient, text); err == nil || Interrupted(err) {
			break
		}
	}
	return err
}
