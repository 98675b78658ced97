package dialect

import (
	"context"
	"errors"
	"time"
)

// LockWaitMillis is how long a watch's query waits for a lock. It runs within a
// caller's deadline, and giving up costs only a miss.
const LockWaitMillis = "3"

// A LockTimeout runs f with a limit on how long its statements wait for a lock. It
// uses the server's own timeout, since cancelling a context costs the connection.
// The connection must be in no transaction.
type LockTimeout func(ctx context.Context, c Conn, f func() error) error

// QueryWithin runs one query under a lock timeout.
func (c Conn) QueryWithin(ctx context.Context, within LockTimeout, text string, args ...string) (rows [][]string, err error) {
	err = within(ctx, c, func() (err error) {
		rows, err = c.Query(ctx, text, args...)
		return err
	})
	return rows, err
}

// InReadTransaction runs f in a transaction that is rolled back.
func (c Conn) InReadTransaction(ctx context.Context, f func() error) error {
	return c.Between(ctx, "begin", "rollback", f)
}

// Between runs f after the statement before, and then undoes that with after.
func (c Conn) Between(ctx context.Context, before, after string, f func() error) (err error) {
	defer func() { err = errors.Join(err, c.Restore(ctx, after)) }()
	if err := c.Exec(ctx, before); err != nil {
		return err
	}
	return f()
}

// Restore runs a statement that puts the session back as it was, for up to a second
// after ctx ends. It retries because statement_timeout can cancel a ROLLBACK too, and
// the caller's writes would then go into the cache's transaction.
func (c Conn) Restore(ctx context.Context, text string) (err error) {
	detached, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, giveUp) })()
	for range 8 {
		if err = c.Exec(detached, text); err == nil || Interrupted(err) {
			break
		}
	}
	return err
}
