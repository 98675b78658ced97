// Package sqlite is the dialect of SQLite.
package sqlite

import (
	"context"
	"strings"

	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/parser"
)

// Dialect is SQLite.
var Dialect dialect.Dialect = database{}

type database struct{}

var (
	_ dialect.Versioner = database{}
	_ dialect.Stepper   = database{}
)

var traits = dialect.Traits{
	Name: "SQLite", Words: []string{"sqlite", "sqlite3"}, Drivers: "sqlite", Syntax: parser.SQLite, Embedded: true,
	ListsTemporary: true, TemporaryCode: true, ErrorsRollBack: true, SavepointBegins: true,
	ClockWordQuery: clockWordQuery, Windows: &windowSQL,
}

func (database) Traits() *dialect.Traits { return &traits }

func (database) Signals() dialect.Signals { return dialect.NewSignals(signals{}) }

func (database) Recognize(ctx context.Context, c dialect.Conn, _ string, versionErr error) bool {
	return versionErr != nil && c.AnswersNumber(ctx, "select sqlite_version()")
}

func (database) HoldsLock(context.Context, dialect.Conn, []string) (bool, error) { return false, nil }

// InTransaction begins a deferred transaction, which takes no lock.
func (database) InTransaction(ctx context.Context, c dialect.Conn) (bool, error) {
	err := c.Exec(context.WithoutCancel(ctx), "begin")
	switch {
	case err == nil:
		return false, c.Restore(ctx, "rollback")
	case strings.Contains(err.Error(), "within a transaction"):
		return true, nil
	}
	return false, err
}

func (database) DataVersion(ctx context.Context, c dialect.Conn) (string, error) {
	// Interrupting a statement can roll back the transaction around it.
	version, err := c.Value(context.WithoutCancel(ctx), "pragma data_version")
	if err != nil && strings.Contains(err.Error(), "locked") {
		return "", dialect.ErrBusy
	}
	return version, err
}

func (database) NeverWait(ctx context.Context, c dialect.Conn) error {
	return c.Exec(ctx, "pragma busy_timeout = 0")
}

// WithLockTimeout is a dialect.LockTimeout for watches.
func WithLockTimeout(ctx context.Context, c dialect.Conn, f func() error) error {
	return withBusyTimeout(ctx, c, dialect.LockWaitMillis, f)
}

// withSchemaTimeout is for reading the schema or the identity, which is rare and worth a longer wait.
func withSchemaTimeout(ctx context.Context, c dialect.Conn, f func() error) error {
	return withBusyTimeout(ctx, c, "100", f)
}

func withBusyTimeout(ctx context.Context, c dialect.Conn, milliseconds string, f func() error) error {
	old, err := c.Value(ctx, "pragma busy_timeout")
	if err != nil {
		return err
	}
	return c.Between(ctx, "pragma busy_timeout = "+milliseconds, "pragma busy_timeout = "+old, f)
}
