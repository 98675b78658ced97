package soak

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/freshsql/freshsql"
	"github.com/freshsql/freshsql/integration/soak/history"
	"github.com/freshsql/freshsql/integration/soak/proxy"
	"github.com/freshsql/freshsql/internal/testdb"
)

// A register is a table of two equal rows, so that a torn read shows. A trigger
// lists each committed write in the ledger.
type register struct {
	*history.Register
	table   string
	queries [2]string
	// cell is set if the register is instead some columns of one row.
	cell *cell
	// shared is set if others write to it too, and not only the cached pool.
	shared bool
}

// A rig is a cached pool on a database of registers, with a proxy in between.
type rig struct {
	setup
	target testdb.Target
	proxy  *proxy.Proxy // nil for SQLite
	app    *sql.DB
	cache  *freshsql.Cache
	// bare reads the same server as app, and source takes the outside writes.
	// They differ while that server is a standby.
	bare   *sql.DB
	source atomic.Pointer[sql.DB]
	// writing is locked by a fault to keep the writers out.
	writing sync.RWMutex
	// reading is locked by a fault to keep the cached pool's readers out.
	reading sync.RWMutex

	registers []*register
	// cells share one table with idleCell, which is never written.
	cells    []*register
	idleCell *register
	// idle is never written, so no write of unknown outcome keeps it from hitting.
	idle *register
	// lingersUntil is when the last such write will have been waited out.
	lingersUntil time.Time
	wired        atomic.Bool
	// outsiders is locked by a fault to keep out the writers of other pools.
	outsiders sync.RWMutex
	// impatient gives the writes of the cached pool a short deadline.
	impatient atomic.Bool
	// providerPanics is how many more times the age provider is to panic.
	providerPanics atomic.Int64
	counted        int64 // hits that are in totals
}

const poolSize = readers + 4

// newRig makes the registers on primary, and opens the cached pool on the target
// that reach returns. If reach is nil, that is primary too.
func newRig(t *testing.T, s setup, primary testdb.Target, reach func() testdb.Target) *rig {
	t.Helper()
	r := &rig{setup: s, target: primary, bare: primary.Open(t)}
	r.source.Store(r.bare)
	testdb.Exec(t, r.bare, append(s.createSignal(), "create table ledger (name varchar(9), version bigint, w bigint)")...)
	for i := range 3 {
		r.registers = append(r.registers, r.newRegister(t, fmt.Sprint("r", i), i > 0 && s.watch != "self"))
	}
	r.idle = r.newRegister(t, "idle", false)
	r.makeCells(t)
	if reach != nil {
		// A standby can only be given its triggers by the primary.
		var err error
		r.app, r.cache, err = s.open(primary, freshsql.Config{}, &r.wired)
		must(t, err)
		must(t, errors.Join(r.installTriggers(), r.app.Close()))
		r.target = reach()
		r.bare = r.target.Open(t)
	}
	r.bare.SetMaxIdleConns(poolSize)
	r.connect(t)
	t.Cleanup(r.dropDeadConnections) // closing one is an error
	must(t, r.installTriggers())
	return r
}

func (r *rig) newRegister(t *testing.T, table string, shared bool) *register {
	t.Helper()
	testdb.Exec(t, r.bare,
		"create table "+table+" (id int primary key, version bigint, w bigint)",
		"insert into "+table+" values (1, 0, 0), (2, 0, 0)")
	testdb.Exec(t, r.bare, createTrigger(r.target.Engine, "note_"+table, "update on "+table,
		"insert into ledger select '"+table+"', new.version, new.w where new.id = 1")...)
	// With two entries for one table, one can be filled while the other is stale.
	query := "select version, w from " + table + " order by id"
	return &register{Register: history.NewRegister(), table: table, queries: [2]string{query, query + " desc"}, shared: shared}
}

func (r *rig) connect(t *testing.T) {
	t.Helper()
	var err error
	if r.target.Server != nil {
		r.proxy, err = proxy.Start(r.target.Server.Addr)
		must(t, err)
		t.Cleanup(func() { must(t, r.proxy.Close()) })
	}
	r.wire(false)
	r.app, r.cache, err = r.open(r.proxied(), freshsql.Config{
		TableTiering: map[string]string{"r0": "provider:moody"},
		Providers: map[string]freshsql.AgeProvider{"moody": func(freshsql.Result) time.Time {
			if r.providerPanics.Add(-1) >= 0 {
				panic(errStaged)
			}
			return time.Time{}
		}},
	}, &r.wired)
	must(t, err)
	r.app.SetMaxIdleConns(poolSize)
	t.Cleanup(func() { _ = r.app.Close() }) // a fault may have cut its connections
}

// proxied returns the target as the cached pool reaches it.
func (r *rig) proxied() testdb.Target {
	target := r.target
	if r.proxy != nil {
		target.DSN = strings.Replace(target.DSN, target.Server.Addr, r.proxy.Addr(), 1)
	}
	return target
}

// wire turns tripwires on or off, and reports whether that is a change. SQLite's
// stay on, since its watch keeps a connection of its own.
func (r *rig) wire(on bool) (changed bool) {
	on = on || r.driver == "sqlite"
	return r.wired.Swap(on) != on
}

func (r *rig) closeIdleConnections(keep int) {
	r.app.SetMaxIdleConns(keep)
	r.app.SetMaxIdleConns(poolSize)
}

// lingers reports whether a write of unknown outcome stops hits for the full time.
// On PostgreSQL the cache can see that the write's process has ended.
func (r *rig) lingers() bool {
	return r.watch != "database" && r.watch != "triggers" && (r.driver == "mysql" || onServer(r.setup) && r.wired.Load())
}

func (r *rig) installTriggers() error {
	if r.watch != "triggers" || r.onStandby() {
		return nil
	}
	return r.cache.InstallTriggers(context.Background(), "r0", "r1", "r2", "idle", cellTable)
}

func (r *rig) onStandby() bool { return r.source.Load() != r.bare }

// dropDeadConnections keeps one round's fault from failing a call of the next.
func (r *rig) dropDeadConnections() {
	for _, db := range []*sql.DB{r.app, r.bare} {
		var held []*sql.Conn
		for range db.Stats().Idle {
			if conn, err := db.Conn(context.Background()); err == nil {
				_ = conn.PingContext(context.Background()) // a failure discards it
				held = append(held, conn)
			}
		}
		for _, conn := range held {
			_ = conn.Close()
		}
	}
}

func (r *rig) allRegisters() []*register {
	return slices.Concat(r.registers, r.cells, []*register{r.idle, r.idleCell})
}

// audit checks each register's history against the ledger.
func (r *rig) audit(report func(error)) {
	for _, reg := range r.allRegisters() {
		var applied []history.Value
		report(eventually("reading the ledger", func() (err error) {
			if reg.cell != nil {
				applied, err = reg.cell.ledger(r.source.Load(), reg.Version())
				return err
			}
			applied, err = values(r.source.Load().Query(fmt.Sprintf(
				"select version, w from ledger where name = '%s' and version > %d order by version", reg.table, reg.Version())))
			return err
		}))
		if err := reg.Check(applied); err != nil {
			report(fmt.Errorf("%s: %w", reg.queries[0], err))
		}
	}
	if r.watch == "events" {
		report(execAll(r.source.Load(), "delete from uet")) // or each question would take longer
	}
	hits := r.cache.Stats().Hits
	totals.hits.Add(hits - r.counted)
	r.counted = hits
}

func values(rows *sql.Rows, err error) (all []history.Value, _ error) {
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var v history.Value
		if err := rows.Scan(&v.Version, &v.Write); err != nil {
			return nil, err
		}
		all = append(all, v)
	}
	return all, rows.Err()
}

func execAll(db testdb.Execer, statements ...string) error {
	for _, statement := range statements {
		if _, err := db.ExecContext(context.Background(), statement); err != nil {
			return fmt.Errorf("%s: %w", statement, err)
		}
	}
	return nil
}

// patience is how long anything may take on a busy machine before it counts as a hang.
const patience = 20 * time.Second

func eventually(what string, try func() error) error {
	for deadline := time.Now().Add(patience); ; time.Sleep(2 * time.Millisecond) {
		err := try()
		if err == nil {
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("%s: still after %v: %w", what, patience, err)
		}
	}
}
