package mysql

import (
	"context"
	"crypto/rand"

	"github.com/freshsql/freshsql/internal/dialect"
)

// MySQL's Handler counts include the temporary tables of queries, and MariaDB no longer has InnoDB's.
const selectActivity = `show global status where variable_name in ('Com_reset', 'Com_truncate', 'Com_rename_table', 'Com_alter_table',
	'Innodb_rows_inserted', 'Innodb_rows_updated', 'Innodb_rows_deleted', 'Innodb_redo_log_current_lsn',
	'Handler_write', 'Handler_update', 'Handler_delete', 'Innodb_lsn_current')`

func (l *binlog) Activity(ctx context.Context, c dialect.Conn) (a dialect.Activity, _ error) {
	status, err := readNamed(ctx, c, selectActivity)
	if err != nil {
		return a, err
	} else if status["com_reset"] != l.resets {
		return a, dialect.ErrOtherLog
	}
	counts := []string{status["innodb_rows_inserted"], status["innodb_rows_updated"], status["innodb_rows_deleted"]}
	if a.Redo = status["innodb_redo_log_current_lsn"]; a.Redo == "" {
		counts, a.Redo = []string{status["handler_write"], status["handler_update"], status["handler_delete"]}, status["innodb_lsn_current"]
	}
	numbers, err := parseNumbers(append(counts, status["com_truncate"], status["com_rename_table"], status["com_alter_table"])...)
	if err != nil || a.Redo == "" {
		return a, dialect.Unproven("the server does not show InnoDB's counters")
	}
	for _, n := range numbers {
		a.Writes += n
	}
	a.Pending, err = l.mayBePending(ctx, c)
	return a, err
}

// mayBePending believes InnoDB's list of transactions only if that has this very question:
// the list is made anew only when nobody has read it for 100 ms. A row may be counted
// before its transaction shows as having modified it, but after its table is locked.
func (l *binlog) mayBePending(ctx context.Context, c dialect.Conn) (bool, error) {
	if l.blind.Load() {
		return true, nil
	}
	var none string
	err := c.Between(ctx, "start transaction with consistent snapshot", "commit", func() (err error) {
		none, err = c.Value(ctx, "select max(instr(trx_query, '"+rand.Text()+`')) > 0 and max(trx_rows_modified + trx_tables_locked) = 0
			from information_schema.innodb_trx limit 1`)
		return err
	})
	if isError(err, rightDenied) {
		l.blind.Store(true)
		return true, nil
	}
	return none != "1", err
}
