package freshsql_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/freshsql/freshsql"
	"github.com/freshsql/freshsql/internal/rig"
)

// A toy is the least that a driver can be. Each query returns its arguments as
// text, and the dress functions add optional interfaces. It serves one goroutine.
type toy struct {
	dressConn func(toyConn) driver.Conn
	dressStmt func(toyStmt) driver.Stmt
	// option is echoed by the next query.
	option                    string
	queries, connects, closes int
}

type (
	toyConn struct{ *toy }
	toyStmt struct{ *toy }
	toyTx   struct{}
	toyRows struct{ left []driver.Value }
)

func (d *toy) Driver() driver.Driver            { return d }
func (d *toy) Open(string) (driver.Conn, error) { return d.Connect(context.Background()) }
func (d *toy) Close() error                     { d.closes++; return nil }

func (d *toy) Connect(context.Context) (driver.Conn, error) {
	if d.connects++; d.dressConn != nil {
		return d.dressConn(toyConn{d}), nil
	}
	return toyConn{d}, nil
}

func (c toyConn) Prepare(string) (driver.Stmt, error) {
	if c.dressStmt != nil {
		return c.dressStmt(toyStmt(c)), nil
	}
	return toyStmt(c), nil
}

func (toyConn) Close() error              { return nil }
func (toyConn) Begin() (driver.Tx, error) { return toyTx{}, nil }
func (toyTx) Commit() error               { return nil }
func (toyTx) Rollback() error             { return nil }

func (toyStmt) Close() error                               { return nil }
func (toyStmt) NumInput() int                              { return -1 }
func (toyStmt) Exec([]driver.Value) (driver.Result, error) { return driver.RowsAffected(7), nil }

func (s toyStmt) Query(args []driver.Value) (driver.Rows, error) {
	echo := fmt.Sprint(args) + s.option
	s.queries, s.option = s.queries+1, ""
	return &toyRows{[]driver.Value{echo}}, nil
}

func (*toyRows) Columns() []string { return toyColumns }
func (*toyRows) Close() error      { return nil }

var toyColumns = []string{"echo"}

func (r *toyRows) Next(dest []driver.Value) error {
	if len(r.left) == 0 {
		return io.EOF
	}
	dest[0], r.left = r.left[0], r.left[1:]
	return nil
}

// open returns a cached pool on d, with a bare one on a copy of it.
func (d *toy) open(t *testing.T) *rig.Rig {
	t.Helper()
	twin := *d
	r := &rig.Rig{T: t, Out: sql.OpenDB(&twin), Log: &rig.LogBook{}}
	connector, err := freshsql.NewConnector(d, freshsql.Config{Dialect: "generic", TrustDriver: true, Watch: []string{"self"}})
	r.Check(err)
	r.App = sql.OpenDB(connector)
	t.Cleanup(func() { r.Check(r.App.Close()); r.Check(r.Out.Close()) })
	r.Cache, err = freshsql.From(r.App)
	r.Check(err)
	return r
}

const toyQuery = "select v from t where id = ?"

type (
	toyExecer  struct{ toyConn }
	toyQueryer struct{ toyConn }
	toySkipper struct{ toyConn }
)

func (c toyExecer) Exec(_ string, args []driver.Value) (driver.Result, error) {
	return toyStmt(c.toyConn).Exec(args)
}

func (c toyQueryer) Query(_ string, args []driver.Value) (driver.Rows, error) {
	return toyStmt(c.toyConn).Query(args)
}

func (toySkipper) Exec(string, []driver.Value) (driver.Result, error) { return nil, driver.ErrSkip }
func (toySkipper) Query(string, []driver.Value) (driver.Rows, error)  { return nil, driver.ErrSkip }

func TestDriversWithFewInterfaces(t *testing.T) {
	for name, dress := range map[string]func(toyConn) driver.Conn{
		"statements only": nil,
		"no Queryer":      func(c toyConn) driver.Conn { return toyExecer{c} },
		"no Execer":       func(c toyConn) driver.Conn { return toyQueryer{c} },
		"ErrSkip":         func(c toyConn) driver.Conn { return toySkipper{c} },
	} {
		t.Run(name, func(t *testing.T) {
			d := &toy{dressConn: dress}
			r := d.open(t)
			r.Check(r.App.Ping())
			r.Miss(toyQuery, 1)
			r.Hit(toyQuery, 1)
			result, err := r.App.Exec("update t set v = ?", 1)
			r.Check(err)
			if n, err := result.RowsAffected(); n != 7 || err != nil {
				t.Errorf("affected %d rows, %v", n, err)
			}
			r.Miss(toyQuery, 1)
			if s := r.Cache.Stats(); s.Hits != 1 || s.Misses != 2 || s.Bypasses != 0 || d.queries != 2 {
				t.Errorf("%d queries, %+v", d.queries, s)
			}
			for _, arg := range []any{struct{}{}, sql.Named("id", 2)} {
				r.FailsAlike(func(db *sql.DB) error { return db.QueryRow(toyQuery, arg).Err() })
				r.FailsAlike(func(db *sql.DB) error { return rig.ErrorOf(db.Exec("update t set v = ?", arg)) })
			}
			for _, options := range []sql.TxOptions{{ReadOnly: true}, {Isolation: sql.LevelSerializable}} {
				r.FailsAlike(func(db *sql.DB) error { return rig.ErrorOf(db.BeginTx(t.Context(), &options)) })
			}
		})
	}
}

// toyCents converts euros to cents, and knows a type that database/sql does not.
type (
	toyCents struct{ toyStmt }
	toyPrice struct{ cents int64 }
)

func (toyCents) NumInput() int                               { return 1 }
func (s toyCents) ColumnConverter(int) driver.ValueConverter { return s }

func (toyCents) ConvertValue(v any) (driver.Value, error) {
	if price, ok := v.(toyPrice); ok {
		return price.cents, nil
	}
	return int64(v.(int)) * 100, nil
}

func TestColumnConverter(t *testing.T) {
	open := func(t *testing.T) *rig.Rig {
		return (&toy{dressStmt: func(s toyStmt) driver.Stmt { return toyCents{s} }}).open(t)
	}
	t.Run("own type", func(t *testing.T) {
		r := open(t)
		r.Warm(toyQuery, toyPrice{5})
		r.Check(rig.ErrorOf(r.App.Exec("update t set v = ?", toyPrice{5})))
		r.Miss(toyQuery, toyPrice{5})
	})
	t.Run("converted argument is another's plain one", func(t *testing.T) {
		r := open(t)
		r.Warm(toyQuery, 1)
		r.Miss(toyQuery, 100)
	})
}

type (
	toyOptions struct{ toyQueryer }
	toyOption  string
)

func (c toyOptions) CheckNamedValue(arg *driver.NamedValue) error {
	if option, ok := arg.Value.(toyOption); ok {
		c.option = string(option)
		return driver.ErrRemoveArgument
	}
	return driver.ErrSkip
}

func TestArgumentsThatAreOptions(t *testing.T) {
	r := (&toy{dressConn: func(c toyConn) driver.Conn { return toyOptions{toyQueryer{c}} }}).open(t)
	for _, db := range []rig.Querier{r.App, rig.Preparing{DB: r.App}} {
		r.Agree(db, r.Out, toyQuery, 1)
		r.Agree(db, r.Out, toyQuery, 1, toyOption("as of yesterday"))
		if !r.Agree(db, r.Out, toyQuery, 1) {
			t.Error("no hit without the option")
		}
	}
}

type toyChecked struct {
	toyConn
	valid *bool
	reset *error
}

func (c toyChecked) IsValid() bool                      { return *c.valid }
func (c toyChecked) ResetSession(context.Context) error { return *c.reset }

func TestValidatorAndSessionResetter(t *testing.T) {
	valid, reset := true, error(nil)
	d := &toy{dressConn: func(c toyConn) driver.Conn { return toyChecked{c, &valid, &reset} }}
	r := d.open(t)
	r.Warm(toyQuery, 1)
	reset = driver.ErrBadConn
	r.Hit(toyQuery, 1)
	if d.connects != 2 {
		t.Errorf("%d connections after a failed reset, want 2", d.connects)
	}
	valid, reset = false, nil
	r.Hit(toyQuery, 1)
	if idle := r.App.Stats().Idle; idle != 0 {
		t.Errorf("the pool kept %d invalid connections", idle)
	}
}

func TestCancelledTransactionDiscardsPlainConnection(t *testing.T) {
	d := &toy{}
	r := d.open(t)
	for _, db := range []*sql.DB{r.Out, r.App} {
		db.SetMaxOpenConns(1) // so that Ping waits for the rollback
		ctx, cancel := context.WithCancel(t.Context())
		r.Check(rig.ErrorOf(db.BeginTx(ctx, nil)))
		cancel()
		r.Check(db.Ping())
	}
	if bare := r.Out.Driver().(*toy); d.connects != bare.connects {
		t.Errorf("%d connections, want %d", d.connects, bare.connects)
	}
}

func TestClosingClosesTheConnectorOnce(t *testing.T) {
	d := &toy{}
	r := d.open(t)
	r.Warm(toyQuery, 1)
	r.Check(r.App.Close())
	closed := r.App.Driver().(interface {
		driver.Connector
		io.Closer
	})
	r.Check(closed.Close())
	if _, err := closed.Connect(t.Context()); d.closes != 1 || err == nil || !strings.Contains(err.Error(), "closed") {
		t.Errorf("closed %d times, then %v", d.closes, err)
	}
}

// toyReady hands over rows that it has ready, which is the least that a query can cost.
type toyReady struct {
	toyConn
	all  []driver.Value
	rows toyRows
}

func (c *toyReady) QueryContext(context.Context, string, []driver.NamedValue) (driver.Rows, error) {
	c.rows.left = c.all
	return &c.rows, nil
}

func (*toyReady) Exec(string, []driver.Value) (driver.Result, error) { return nil, driver.ErrSkip }

// The one allocation more is a copy of the column names, which callers may change.
func TestHitAllocatesOnceMoreThanReadyRows(t *testing.T) {
	for _, count := range []int{1, 1000} {
		all := slices.Repeat([]driver.Value{"some text"}, count)
		r := (&toy{dressConn: func(c toyConn) driver.Conn { return &toyReady{toyConn: c, all: all} }}).open(t)
		r.Warm(toyQuery, 1000)
		var text string
		measure := func(db *sql.DB) float64 {
			return testing.AllocsPerRun(50, func() {
				rows, err := db.Query(toyQuery, 1000)
				for err == nil && rows.Next() {
					err = rows.Scan(&text)
				}
				if err != nil {
					t.Fatal(err)
				}
			})
		}
		if hit, floor := measure(r.App), measure(r.Out); hit > floor+1 || r.Cache.Stats().Misses != 1 {
			t.Errorf("%d rows: a hit makes %v allocations, ready rows %v", count, hit, floor)
		}
	}
}

func TestHugeCallsAllocateLittle(t *testing.T) {
	r := (&toy{dressConn: func(c toyConn) driver.Conn { return &toyReady{toyConn: c} }}).open(t)
	list := strings.Repeat(",12", 700_000)
	text := "select v from t where id in (1" + list + ")"
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	rig.ReadAll(t.Context(), t, r.App, text)
	rig.ReadAll(t.Context(), t, r.App, toyQuery, list)
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 1<<20 {
		t.Errorf("calls of %d bytes allocated %d", len(list), allocated)
	}
}
