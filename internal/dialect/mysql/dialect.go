// Package mysql is the dialect of MySQL and MariaDB.
package mysql

import (
	"context"
	"slices"
	"strings"

	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/parser"
)

// Dialect is MySQL and MariaDB.
var Dialect dialect.Dialect = database{}

type database struct{}

var _ dialect.Autocommitter = database{}

var traits = dialect.Traits{
	Name: "MySQL", Words: []string{"mysql", "mariadb"}, Drivers: "go-sql-driver/mysql", Syntax: parser.MySQL, DatabasesAreSchemas: true,
	Diagnostics: true, ConvertsAlike: true, SendsAllRows: true, ReturnsUnchanged: true,
	CommitsImplicitly: true, Autocommit: true, Windows: &windowSQL,
}

func (database) Traits() *dialect.Traits { return &traits }

func (database) Signals() dialect.Signals { return dialect.NewSignals(new(signals)) }

func (database) Recognize(ctx context.Context, c dialect.Conn, _ string, versionErr error) bool {
	return versionErr == nil && c.AnswersNumber(ctx, "select @@innodb_page_size")
}

func (database) CommitEach(ctx context.Context, c dialect.Conn) error {
	return c.Exec(ctx, "set autocommit = 1, completion_type = 0")
}

// HoldsLock asks for each name, since nothing lists a session's locks for every user.
func (database) HoldsLock(ctx context.Context, c dialect.Conn, names []string) (bool, error) {
	if len(names) == 0 || slices.Contains(names, "") {
		return len(names) > 0, nil
	}
	held, err := c.Value(ctx, "select 0"+strings.Repeat(" or is_used_lock(?) <=> connection_id()", len(names))+" limit 1", names...)
	return held != "0", err
}

// InTransaction relies on a savepoint lasting only as long as its transaction.
// MySQL has no variable that tells.
func (database) InTransaction(ctx context.Context, c dialect.Conn) (bool, error) {
	if err := c.Exec(ctx, "savepoint freshsql_probe"); err != nil {
		return false, err
	}
	err := c.Exec(ctx, "release savepoint freshsql_probe")
	if isError(err, doesNotExist) {
		return false, nil
	}
	return true, err
}

// WithLockTimeout is a dialect.LockTimeout for watches.
func WithLockTimeout(ctx context.Context, c dialect.Conn, f func() error) error {
	old, err := c.Value(ctx, "select @@session.lock_wait_timeout limit 1")
	if err != nil {
		return err
	}
	return c.Between(ctx, "set session lock_wait_timeout = "+leastLockWait, "set session lock_wait_timeout = "+old, f)
}
