package sessions

import (
	"context"
	"database/sql/driver"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ngrok/sqlmw"

	"github.com/freshsql/freshsql"
	"github.com/freshsql/freshsql/internal/rig"
	"github.com/freshsql/freshsql/internal/testdb"
)

// A versionPanicker panics in the midst of the rows of one of SQLite's version questions.
type versionPanicker struct {
	sqlmw.NullInterceptor
	driver.Connector
	countdown atomic.Int32
}

type doomedKey struct{}

func (p *versionPanicker) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := p.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return rig.Intercept(conn, p)
}

func (p *versionPanicker) ConnQueryContext(ctx context.Context, c driver.QueryerContext, text string, args []driver.NamedValue) (context.Context, driver.Rows, error) {
	rows, err := c.QueryContext(ctx, text, args)
	return context.WithValue(ctx, doomedKey{}, strings.Contains(text, "data_version") && p.countdown.Add(-1) == 0), rows, err
}

func (*versionPanicker) RowsNext(ctx context.Context, rows driver.Rows, dest []driver.Value) error {
	if ctx.Value(doomedKey{}).(bool) {
		panic("staged")
	}
	return rows.Next(dest)
}

// Rows left open would freeze what their connection sees, and a hold that was
// never released would stop hits.
func TestPanicInVersionQuestion(t *testing.T) {
	target := testdb.SQLite(t)
	rig.New(t, target, "")
	// An own write asks the writer, the private connection twice, and the writer again.
	for question := range int32(4) {
		p := &versionPanicker{}
		r := rig.Open(t, target, "", func(wrapped driver.Connector, _ *freshsql.Config) driver.Connector {
			p.Connector = wrapped
			return p
		})
		r.Warm(sumT)
		writer := r.Pin(r.App)
		p.countdown.Store(question + 1)
		func() {
			defer func() {
				if recover() == nil {
					t.Fatalf("question %d was not asked", question)
				}
			}()
			r.Exec(writer, "update u set w = w + 1")
		}()
		r.Warm(sumT)
		r.Exec(r.Out, "update t set v = v + 1")
		r.Miss(sumT)
		r.Warm(sumU)
		r.Agree(writer, r.Out, sumT+" where id > 0")
	}
}
