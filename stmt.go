package freshsql

import (
	"context"
	"database/sql/driver"

	"github.com/freshsql/freshsql/internal/plan"
)

var (
	_ driver.StmtExecContext   = (*stmt)(nil)
	_ driver.StmtQueryContext  = (*stmt)(nil)
	_ driver.NamedValueChecker = (*stmt)(nil)
)

// A stmt is to a prepared statement what conn is to a connection.
type stmt struct {
	middlewareStmt
	conn    *conn
	checker driver.NamedValueChecker
	text    string
	kept    bool
}

// middlewareStmt is what sqlmw makes of a statement.
type middlewareStmt interface {
	driver.Stmt
	driver.StmtExecContext
	driver.StmtQueryContext
}

// A convertingStmt is a separate type because database/sql converts arguments
// differently if the method is there at all.
type convertingStmt struct {
	*stmt
	converter
}

type converter interface {
	ColumnConverter(int) driver.ValueConverter
}

func newStmt(c *conn, through, wrapped driver.Stmt, text string, kept bool) driver.Stmt {
	s := &stmt{middlewareStmt: through.(middlewareStmt), conn: c, checker: c.checker, text: text, kept: kept}
	checker, checks := wrapped.(driver.NamedValueChecker)
	if checks {
		s.checker = checker
	}
	columns, converts := wrapped.(converter)
	// Arguments that the statement converts in its own way must not share keys with
	// those of plain calls. Some drivers convert both alike.
	if (checks || converts) && (c.checker == nil || !c.session.Traits().ConvertsAlike) {
		s.kept = true
	}
	if converts {
		return convertingStmt{s, columns}
	}
	return s
}

func (s *stmt) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	s.conn.optioned = false
	return s.middlewareStmt.ExecContext(ctx, args)
}

func (s *stmt) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	c := plan.Call{Text: s.text, Args: args, Prepared: s.kept}
	rows, err := s.conn.query(s.conn.heedOptions(ctx), c, func(ctx context.Context) (driver.Rows, error) {
		rows, err := s.middlewareStmt.QueryContext(ctx, args)
		return s.conn.scannable(rows, ctx.(*stream)), err
	})
	return s.conn.scannableHit(ctx, rows, c), err
}

// Exec and Query are redirected because sqlmw does not intercept them.

func (s *stmt) Exec(args []driver.Value) (driver.Result, error) {
	return s.ExecContext(context.Background(), numbered(args))
}

func (s *stmt) Query(args []driver.Value) (driver.Rows, error) {
	return s.QueryContext(context.Background(), numbered(args))
}

func numbered(args []driver.Value) []driver.NamedValue {
	named := make([]driver.NamedValue, len(args))
	for i, arg := range args {
		named[i] = driver.NamedValue{Ordinal: i + 1, Value: arg}
	}
	return named
}
