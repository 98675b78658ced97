// Package postgres is the dialect of PostgreSQL.
package postgres

import (
	"context"
	"regexp"
	"strings"

	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/parser"
)

// Dialect is PostgreSQL.
var Dialect dialect.Dialect = database{}

type database struct{}

var _ dialect.Snapshotter = database{}

var traits = dialect.Traits{
	Name: "PostgreSQL", Words: []string{"postgres", "postgresql"}, Syntax: parser.Postgres, BuiltinSize: 640 << 10,
	ListsTemporary: true, TemporaryCode: true, HiddenSettings: true, ReusesParse: true, SendsAllRows: true,
	RefusedCommitEnds: true, ClockWordQuery: clockWordQuery, Windows: &windowSQL,
}

func (database) Traits() *dialect.Traits { return &traits }

func (database) Signals() dialect.Signals { return dialect.NewSignals(signals{}) }

// These give PostgreSQL's version string, but their snapshot does not follow their data.
var lookalikes = regexp.MustCompile(`(?i)redshift|-YB-|greenplum|cloudberry|materialize|risingwave|questdb|cratedb|dsql|spanner`)

func (database) Recognize(_ context.Context, _ dialect.Conn, version string, _ error) bool {
	return strings.HasPrefix(version, "PostgreSQL ") && !lookalikes.MatchString(version)
}

// HoldsLock needs no names, since the server lists a session's locks.
func (database) HoldsLock(ctx context.Context, c dialect.Conn, _ []string) (bool, error) {
	held, err := c.Value(ctx, `select exists (select from pg_catalog.pg_locks
		where locktype = 'advisory' and pid = pg_catalog.pg_backend_pid())`)
	return held != "false", err
}

// InTransaction asks twice for the time at which the transaction began. Other
// ways either log an error on the server or depend on the driver's protocol.
func (database) InTransaction(ctx context.Context, c dialect.Conn) (bool, error) {
	const began, aborted = "select " + nowSQL, "25P02"
	first, err := c.Value(ctx, began)
	if dialect.SQLState(err) == aborted {
		return true, nil
	} else if err != nil {
		return false, err
	}
	second, err := c.Value(ctx, began)
	return first == second, err
}

// WithLockTimeout is a dialect.LockTimeout for watches.
func WithLockTimeout(ctx context.Context, c dialect.Conn, f func() error) error {
	// SET LOCAL, because a pooler would pass a session's setting on to others.
	return c.Between(ctx, "begin isolation level repeatable read; "+timeouts(c), "rollback", f)
}

func timeouts(c dialect.Conn) string {
	settings := "set local lock_timeout = " + dialect.LockWaitMillis
	if c.Limit > 0 {
		settings += "; set local statement_timeout = " + c.LimitMillis()
	}
	return settings
}
