package soak

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/freshsql/freshsql/integration/soak/history"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/testdb"
)

var (
	started = time.Now()

	errTorn   = errors.New("a torn result")
	errStaged = errors.New("a staged panic")
)

func now() time.Duration { return time.Since(started) }

// read records one read, which may be stale by slack.
func (reg *register) read(ctx context.Context, db *sql.DB, form int, slack time.Duration) error {
	call := now()
	rows, err := values(db.QueryContext(ctx, reg.queries[form]))
	switch {
	case err != nil:
		return err
	case reg.cell != nil:
		return reg.cell.record(form, rows, history.Span{Call: call - slack, Return: now()})
	case len(rows) != 2 || rows[0] != rows[1]:
		return fmt.Errorf("%w from %s: %v", errTorn, reg.table, rows)
	}
	reg.Read(rows[0], history.Span{Call: call - slack, Return: now()})
	return nil
}

// A style is a way to write a register.
type style int

const (
	alone style = iota
	inTransaction
	rolledBack
	styles
)

// A writer is a *sql.DB or a *sql.Conn.
type writer interface {
	testdb.Execer
	BeginTx(context.Context, *sql.TxOptions) (*sql.Tx, error)
}

// write records one write. The signals join its transaction.
func (r *rig) write(ctx context.Context, db writer, reg *register, how style, signals ...string) error {
	totals.operations.Add(1)
	id, call, outcome := ids.Add(1), now(), history.Unknown
	defer func() { reg.Write(id, history.Span{Call: call, Return: now()}, outcome) }()

	var err error
	update := fmt.Sprintf("update %s set version = version + 1, w = %d", reg.table, id)
	parts := []string{update + " where id = 1", update + " where id = 2"}
	if reg.cell != nil {
		update = reg.cell.update(r.target.Engine, id)
		parts = []string{update}
	}
	if how == alone && len(signals) == 0 {
		_, err = db.ExecContext(ctx, update)
	} else {
		err = transact(ctx, db, how != rolledBack, append(parts, signals...))
	}
	switch {
	case reg.cell == nil && dialect.SQLState(err) == "40P01":
		// A lone update takes the two rows in the order in which they are stored, and so can deadlock
		// with a transaction. A cell is one row, so there a deadlock would be the triggers' doing.
		outcome, err = history.RolledBack, nil
	case how == rolledBack:
		outcome = history.RolledBack
	case err == nil && !r.onStandby(): // a standby shows it only later
		outcome = history.Committed
	}
	return err
}

func transact(ctx context.Context, db writer, commit bool, statements []string) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	for _, statement := range statements {
		if _, err := tx.ExecContext(ctx, statement); err != nil {
			return errors.Join(err, tx.Rollback())
		}
	}
	if commit {
		return tx.Commit()
	}
	return tx.Rollback()
}

func (r *rig) writeInside(ctx context.Context, reg *register, how style) error {
	r.writing.RLock()
	defer r.writing.RUnlock()
	return r.writeOnce(ctx, r.app, reg, how)
}

func (r *rig) writeOutside(reg *register, how style) error {
	r.writing.RLock()
	defer r.writing.RUnlock()
	if !r.outsiders.TryRLock() {
		return nil
	}
	defer r.outsiders.RUnlock()
	return r.writeOnce(context.Background(), r.source.Load(), reg, how, r.signal(reg.table)...)
}

// writeOnce keeps database/sql from sending a write again, as it does when
// lib/pq, cached or not, reports a connection that was cut before the reply.
func (r *rig) writeOnce(ctx context.Context, db *sql.DB, reg *register, how style, signals ...string) error {
	if r.driver != "pq" {
		return r.write(ctx, db, reg, how, signals...)
	}
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	return r.write(ctx, conn, reg, how, signals...)
}
