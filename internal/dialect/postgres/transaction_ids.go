package postgres

import (
	"context"
	"fmt"
	"strconv"

	"github.com/freshsql/freshsql/internal/dialect"
)

// Statuses passes the ids as an argument only to pgx, which would keep each new text
// prepared. lib/pq takes a second round trip for an argument.
func (database) Statuses(ctx context.Context, c dialect.Conn, ids []uint64) ([]dialect.Status, error) {
	const query = `select pg_catalog.string_agg(coalesce(pg_catalog.left(pg_catalog.txid_status(id), 1), '?'), '' order by place)
	from pg_catalog.unnest(%s::pg_catalog.text::pg_catalog.int8[]) with ordinality as ids(id, place)`
	var list []byte
	for _, id := range ids {
		list = strconv.AppendUint(append(list, ','), id, 10)
	}
	array := "{" + string(list[min(1, len(list)):]) + "}"
	operand, args := "'"+array+"'", []string(nil)
	if c.PGX && !c.InTransaction {
		operand, args = "$1", []string{array}
	}
	letters, err := c.Value(ctx, fmt.Sprintf(query, operand), args...)
	if err != nil {
		return nil, err
	} else if len(letters) != len(ids) {
		return nil, fmt.Errorf("got %d statuses for %d transactions", len(letters), len(ids))
	}
	statuses := make([]dialect.Status, len(ids))
	for i := range statuses {
		statuses[i] = statusByLetter[letters[i]]
	}
	return statuses, nil
}

var statusByLetter = map[byte]dialect.Status{'c': dialect.Committed, 'a': dialect.Aborted, 'i': dialect.InProgress}

// HeldIDs asks under a savepoint, so that a failure does not abort the transaction. Its
// answer is a count of rows, since only Exec takes several statements in every driver.
func (database) HeldIDs(ctx context.Context, c dialect.Conn, q dialect.IDQuestion) (int, error) {
	const savepoint, aborted = "savepoint freshsql_ids", "25P02"
	query := "select 1 where pg_catalog.txid_current_if_assigned() is not null"
	if q.Savepoints {
		// Each level of a transaction holds the lock on its own id until it ends.
		query = `select 1 from pg_catalog.pg_locks where pg_catalog.txid_current_if_assigned() is not null
		and locktype = 'transactionid' and mode = 'ExclusiveLock' and granted and pid = pg_catalog.pg_backend_pid()`
	}
	if q.Take {
		query = "select pg_catalog.txid_current(); " + query
	}
	n, err := c.RowsAffected(ctx, savepoint+"; "+query)
	if err != nil && (dialect.SQLState(err) == aborted || c.Restore(ctx, "rollback to "+savepoint) != nil) {
		return 0, fmt.Errorf("%w: %w", dialect.ErrAborted, err)
	}
	return int(n), err
}
