package dialect

import (
	"context"
	"database/sql/driver"
)

// KeepsPrepared reports whether QueryPrepared spares the driver any work. lib/pq has each
// query parsed anew, while pgx keeps statements by itself.
func (c Conn) KeepsPrepared() bool { return c.PQ && c.Known && !c.InTransaction }

// QueryPrepared is QueryValues for one of the few texts that precede every hit. It is not for
// a connection to a pooler, which may lose a statement, or pin the connection for it.
func (c Conn) QueryPrepared(ctx context.Context, text string, args []driver.NamedValue) ([][]string, error) {
	const deallocated, most = "26000", 8
	preparer, ok := c.Real.(driver.ConnPrepareContext)
	if !ok || !c.KeepsPrepared() {
		return c.QueryValues(ctx, text, args)
	}
	if c.statements[text] == nil {
		if len(c.statements) >= most {
			for _, old := range c.statements {
				_ = old.Close() // a broken connection fails the next step too
			}
			clear(c.statements)
		}
		statement, err := preparer.PrepareContext(ctx, text)
		if err != nil {
			return nil, err
		}
		c.statements[text] = statement.(preparedQuery) // as all of lib/pq's are
	}
	if rows, err := ReadRows(c.statements[text].QueryContext(ctx, args)); SQLState(err) != deallocated {
		return rows, err
	}
	delete(c.statements, text)
	return c.QueryValues(ctx, text, args)
}

type preparedQuery interface {
	driver.Stmt
	driver.StmtQueryContext
}
