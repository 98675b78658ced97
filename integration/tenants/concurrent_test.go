package tenants

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/freshsql/freshsql"
	"github.com/freshsql/freshsql/integration/soak/history"
	"github.com/freshsql/freshsql/internal/rig"
	"github.com/freshsql/freshsql/internal/testdb"
)

// A crowd reads and writes one register for each tenant, which is its row of t.
type crowd struct {
	start     time.Time
	registers [2]*history.Register
	writes    atomic.Int64
}

func TestTenantsAreLinearizable(t *testing.T) {
	for _, params := range watches {
		t.Run(params, func(t *testing.T) {
			target := seeded(t, testdb.PGX(t), params, append(secured, "alter table t add write bigint default 0", "update t set v = 0",
				"create table applied (id int, v int, write bigint)")...)
			servers := []*rig.Rig{rig.Open(t, target, params, nil), rig.Open(t, target, params, nil)}
			c := &crowd{start: time.Now(), registers: [2]*history.Register{history.NewRegister(), history.NewRegister()}}
			var running sync.WaitGroup
			for i := range 4 {
				r := servers[i%2]
				r.App.SetMaxIdleConns(4)
				running.Go(func() {
					for range 150 {
						act, db := c.read, r.App
						if n := rand.N(24); n < 2 {
							act, db = c.write, []*sql.DB{r.App, r.Out}[n]
						}
						if err := act(db, 1+rand.N(2)); err != nil {
							t.Error(err)
							return
						}
					}
				})
			}
			running.Wait()
			for i, register := range c.registers {
				servers[0].Check(register.Check(appliedTo(servers[0], i+1)))
			}
			require(t, servers[0].Cache.Stats().Hits > 20, "too few hits to show anything: %+v", servers[0].Cache.Stats())
		})
	}
}

func appliedTo(r *rig.Rig, tenant int) (values []history.Value) {
	rows, err := r.Out.Query("select v, write from applied where id = $1 order by v", tenant)
	r.Check(err)
	defer rows.Close()
	for rows.Next() {
		var v history.Value
		r.Check(rows.Scan(&v.Version, &v.Write))
		values = append(values, v)
	}
	r.Check(rows.Err())
	return values
}

// write commits, or now and then reads its own write and takes it back to a savepoint.
func (c *crowd) write(db *sql.DB, tenant int) error {
	id, call, outcome := c.writes.Add(1), time.Since(c.start), history.Committed
	tx, err := db.Begin()
	if err != nil {
		return err
	}
	_, err = tx.Exec(fmt.Sprintf(`savepoint s; with w as (update t set v = v + 1, write = %d where id = %d returning id, v, write)
		insert into applied select * from w`, id, tenant))
	if err == nil && rand.N(3) == 0 {
		outcome = history.RolledBack
		_, err = tx.Exec(become(tenant))
		err = errors.Join(err, rig.ErrorOf(testdb.Render(tx.Query(ownRow))), rig.ErrorOf(tx.Exec("rollback to s")))
	}
	err = errors.Join(err, tx.Commit())
	c.registers[tenant-1].Write(id, history.Span{Call: call, Return: time.Since(c.start)}, outcome)
	return err
}

const ownRow = "select id, v, write from t"

func become(tenant int) string {
	return fmt.Sprintf("set local role tenant; set local app.tenant = %d", tenant)
}

// read reads twice, as part of a request or in a transaction.
func (c *crowd) read(db *sql.DB, tenant int) (err error) {
	began, ctx := time.Since(c.start), freshsql.Request(context.Background())
	row := func() *sql.Row { return db.QueryRowContext(ctx, ownRow+" where id = $1", tenant) }
	level := []sql.IsolationLevel{sql.LevelDefault, sql.LevelDefault, sql.LevelRepeatableRead}[rand.N(3)]
	inside := rand.N(4) > 0
	if inside {
		tx, failure := db.BeginTx(ctx, &sql.TxOptions{Isolation: level})
		if failure != nil {
			return failure
		}
		defer func() { err = errors.Join(err, tx.Commit()) }()
		if _, err := tx.Exec(become(tenant)); err != nil {
			return err
		}
		row = func() *sql.Row { return tx.QueryRowContext(ctx, ownRow) }
	}
	for range 2 {
		if inside && level == sql.LevelDefault { // any other read may be as old as its request
			began = time.Since(c.start)
		}
		var id int
		var v history.Value
		if err := row().Scan(&id, &v.Version, &v.Write); err != nil || id != tenant {
			return errors.Join(err, fmt.Errorf("tenant %d got the row of tenant %d", tenant, id))
		}
		c.registers[tenant-1].Read(v, history.Span{Call: began, Return: time.Since(c.start)})
	}
	return nil
}
