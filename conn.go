package freshsql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"slices"

	"github.com/ngrok/sqlmw"

	"github.com/freshsql/freshsql/internal/codec"
	"github.com/freshsql/freshsql/internal/pgxscan"
	"github.com/freshsql/freshsql/internal/plan"
	"github.com/freshsql/freshsql/internal/session"
)

var (
	_ driver.ConnBeginTx        = (*conn)(nil)
	_ driver.ConnPrepareContext = (*conn)(nil)
	_ driver.ExecerContext      = (*conn)(nil)
	_ driver.QueryerContext     = (*conn)(nil)
	_ driver.NamedValueChecker  = (*conn)(nil)
	_ driver.Pinger             = (*conn)(nil)
	_ driver.SessionResetter    = (*conn)(nil)
	_ driver.Validator          = (*conn)(nil)
)

// A conn answers hits itself, and sends all else through sqlmw to its
// interceptor. It also mends the optional interfaces that sqlmw loses.
type conn struct {
	cache   *Cache
	session *session.Session
	hooks   *interceptor
	through middleware
	checker driver.NamedValueChecker // nil if the driver has none
	pgx     *pgxscan.Scanner         // nil for any other driver
	canExec bool
	// prepares is set if the driver lacks Execer or Queryer, and so may convert
	// arguments only once it has prepared their statement.
	prepares bool
	// optioned is set if the driver took an argument of the next call as an option.
	optioned bool
	// skipped is a statement that the driver has just asked to have prepared.
	skipped string
	onClose func() error

	// These are reused from one read to the next.
	material []byte
	recorder codec.Recorder
	replay   replay
}

// middleware is what sqlmw makes of a connection.
type middleware interface {
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
	driver.Pinger
}

// opened hands sqlmw a connection that is open already. Its hooks do not say
// which connection they serve, so each connection gets a driver of its own.
type opened struct{ conn driver.Conn }

func (o opened) Open(string) (driver.Conn, error) { return o.conn, nil }

func connect(ctx context.Context, cache *Cache) (*conn, error) {
	s, err := cache.source.Open(ctx)
	if err != nil {
		return nil, err
	}
	c := &conn{cache: cache, session: s, pgx: pgxscan.New(s.Conn.DB.Real)}
	c.hooks = &interceptor{conn: c, session: s}
	through, err := sqlmw.Driver(opened{s.Conn.DB.Real}, c.hooks).Open("")
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	c.through = through.(middleware)
	c.checker, _ = s.Conn.DB.Real.(driver.NamedValueChecker)
	switch s.Conn.DB.Real.(type) {
	case driver.ExecerContext, driver.Execer: //nolint:staticcheck // sqlmw panics without either
		c.canExec = true
	}
	switch s.Conn.DB.Real.(type) {
	case driver.QueryerContext, driver.Queryer: //nolint:staticcheck // old drivers have only this
		c.prepares = !c.canExec
	default:
		c.prepares = true
	}
	return c, nil
}

func (c *conn) QueryContext(ctx context.Context, text string, args []driver.NamedValue) (driver.Rows, error) {
	if ctx = c.heedOptions(ctx); c.prepares && slices.ContainsFunc(args, isUnconverted) {
		c.skipped = text
		return nil, driver.ErrSkip
	}
	rows, err := c.query(ctx, plan.Call{Text: text, Args: args}, func(ctx context.Context) (driver.Rows, error) {
		rows, err := c.through.QueryContext(ctx, text, args)
		return c.scannable(rows, ctx.(*stream)), err
	})
	c.noteSkip(text, err)
	return c.scannableHit(ctx, rows, plan.Call{Args: args}), err
}

func (c *conn) ExecContext(ctx context.Context, text string, args []driver.NamedValue) (result driver.Result, err error) {
	c.optioned, err = false, driver.ErrSkip
	if c.canExec && !slices.ContainsFunc(args, isUnconverted) {
		result, err = c.through.ExecContext(ctx, text, args)
	}
	c.noteSkip(text, err)
	return result, err
}

func (c *conn) noteSkip(text string, err error) {
	c.skipped = ""
	if session.Skips(err) {
		c.skipped = text
	}
}

func (c *conn) Prepare(text string) (driver.Stmt, error) {
	return c.PrepareContext(context.Background(), text)
}

func (c *conn) PrepareContext(ctx context.Context, text string) (driver.Stmt, error) {
	// After a skip the caller has prepared nothing, so its result is stored where
	// the next plain call will look for it.
	kept := text != c.skipped
	c.skipped = ""
	through, err := c.through.PrepareContext(ctx, text)
	if err != nil {
		return nil, err
	}
	if kept {
		c.session.Prepared(text)
	}
	return newStmt(c, through, c.hooks.takeStmt(), text, kept), nil
}

func (c *conn) Begin() (driver.Tx, error) {
	return c.BeginTx(context.Background(), driver.TxOptions{})
}

func (c *conn) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	// sqlmw would drop the options silently, where database/sql refuses them.
	if _, ok := c.session.Conn.DB.Real.(driver.ConnBeginTx); !ok {
		if options.Isolation != driver.IsolationLevel(sql.LevelDefault) {
			return nil, errors.New("sql: driver does not support non-default isolation level")
		}
		if options.ReadOnly {
			return nil, errors.New("sql: driver does not support read-only transactions")
		}
	}
	return c.through.BeginTx(ctx, options)
}

func (c *conn) Ping(ctx context.Context) error {
	c.session.EndRaw()
	return c.through.Ping(ctx)
}

func (c *conn) ResetSession(ctx context.Context) error {
	if resetter, ok := c.session.Conn.DB.Real.(driver.SessionResetter); ok {
		c.session.Reused()
		return resetter.ResetSession(ctx)
	}
	return nil
}

// IsValid is called when the connection goes back to its pool.
func (c *conn) IsValid() bool {
	c.session.EndRaw()
	return !c.hooks.abandoned && c.session.Valid()
}

// Unwrap returns the wrapped driver's connection, for use inside [sql.Conn.Raw].
// That counts as a write to every table, from now until the connection's next
// statement or its return to the pool.
func (c *conn) Unwrap() driver.Conn {
	c.session.BeginRaw()
	return c.session.Conn.DB.Real
}

func (c *conn) Close() error {
	err := c.session.Close()
	if onClose := c.onClose; onClose != nil {
		c.onClose = nil
		err = errors.Join(err, onClose())
	}
	return err
}
