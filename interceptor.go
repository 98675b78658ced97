package freshsql

import (
	"context"
	"database/sql"
	"database/sql/driver"

	"github.com/ngrok/sqlmw"

	"github.com/freshsql/freshsql/internal/plan"
	"github.com/freshsql/freshsql/internal/session"
)

var _ sqlmw.Interceptor = (*interceptor)(nil)

// An interceptor tells one session of everything that reaches the database.
type interceptor struct {
	sqlmw.NullInterceptor
	conn    *conn
	session *session.Session
	// stmt is the statement just prepared, which sqlmw keeps to itself.
	stmt driver.Stmt
	// abandoned is set where database/sql would have discarded the connection.
	abandoned bool
}

func (i *interceptor) ConnQueryContext(ctx context.Context, c driver.QueryerContext, text string, args []driver.NamedValue) (context.Context, driver.Rows, error) {
	return ctx.(*stream).open(func(ctx context.Context) (driver.Rows, error) { return c.QueryContext(ctx, text, args) })
}

func (i *interceptor) StmtQueryContext(ctx context.Context, s driver.StmtQueryContext, _ string, args []driver.NamedValue) (context.Context, driver.Rows, error) {
	return ctx.(*stream).open(func(ctx context.Context) (driver.Rows, error) { return s.QueryContext(ctx, args) })
}

func (i *interceptor) RowsNext(ctx context.Context, rows driver.Rows, dest []driver.Value) error {
	return ctx.(*stream).next(rows, dest)
}

func (i *interceptor) RowsClose(ctx context.Context, rows driver.Rows) error {
	return ctx.(*stream).close(rows)
}

func (i *interceptor) ConnExecContext(ctx context.Context, c driver.ExecerContext, text string, args []driver.NamedValue) (driver.Result, error) {
	return i.conn.exec(ctx, plan.Call{Text: text, Args: args}, func() (driver.Result, error) { return c.ExecContext(ctx, text, args) })
}

func (i *interceptor) StmtExecContext(ctx context.Context, s driver.StmtExecContext, text string, args []driver.NamedValue) (driver.Result, error) {
	return i.conn.exec(ctx, plan.Call{Text: text, Args: args, Prepared: true}, func() (driver.Result, error) { return s.ExecContext(ctx, args) })
}

func (i *interceptor) ConnPrepareContext(ctx context.Context, c driver.ConnPrepareContext, text string) (_ context.Context, _ driver.Stmt, err error) {
	i.session.EndRaw()
	if i.session.Statement(text, false).Purge != nil {
		return ctx, purgeStmt{}, nil
	}
	if i.stmt, err = c.PrepareContext(ctx, text); err != nil {
		i.stmt = nil // it may hold a nil pointer
		i.session.Failed()
	}
	return ctx, i.stmt, err
}

func (i *interceptor) takeStmt() (s driver.Stmt) {
	s, i.stmt = i.stmt, nil
	return s
}

func (i *interceptor) StmtClose(_ context.Context, s driver.Stmt) error {
	err := s.Close() // which is what ends lib/pq's COPY
	if err != nil {
		i.session.Failed()
	}
	return err
}

func (i *interceptor) ConnBeginTx(ctx context.Context, c driver.ConnBeginTx, options driver.TxOptions) (_ context.Context, tx driver.Tx, err error) {
	err = i.session.Control(ctx, plan.Begin, func() (err error) {
		tx, err = c.BeginTx(ctx, options)
		return err
	})
	i.session.Isolate(sql.IsolationLevel(options.Isolation))
	return ctx, tx, err
}

func (i *interceptor) TxCommit(ctx context.Context, tx driver.Tx) error {
	return i.session.Control(ctx, plan.Commit, tx.Commit)
}

func (i *interceptor) TxRollback(ctx context.Context, tx driver.Tx) error {
	// database/sql keeps the connection of a cancelled transaction only if it has
	// both of these methods. A conn always has, so it must ask on the driver's behalf.
	_, resets := i.session.Conn.DB.Real.(driver.SessionResetter)
	_, validates := i.session.Conn.DB.Real.(driver.Validator)
	i.abandoned = i.abandoned || ctx.Err() != nil && (!resets || !validates)
	return i.session.Control(ctx, plan.Rollback, tx.Rollback)
}
