package mysql

import (
	"context"
	"slices"
	"strconv"

	"github.com/freshsql/freshsql/internal/dialect"
)

// runsAlone reports whether every statement that had begun before the call has ended.
// It needs no privilege, but without PROCESS a connected replica makes it say no.
func runsAlone(ctx context.Context, c dialect.Conn) (bool, error) {
	others, err := countOthers(ctx, c)
	if err != nil || others <= 0 {
		return others == 0 && err == nil, err
	}
	// A thread is discounted only if it was there both before and after the count.
	// Otherwise an ALTER could pass for one that had just ended or was yet to start.
	before, err := c.Query(ctx, bystandersQuery)
	if err != nil || len(before) < others {
		return false, err
	}
	if others, err = countOthers(ctx, c); err != nil {
		return false, err
	}
	after, err := c.Query(ctx, bystandersQuery)
	return err == nil && others == len(before) && slices.EqualFunc(before, after, slices.Equal), err
}

// bystandersQuery has a row for each thread that counts as running for as long as it
// lives, and runs no statement: the event scheduler, and those that feed replicas.
//
// MySQL's scheduler is known by its setting, which anyone may read. It can stop with
// that ON under super_read_only, but no client runs DDL then, and from 8.0.26 it starts
// again afterwards.
const bystandersQuery = `select id from information_schema.processlist where command in ('Binlog Dump', 'Binlog Dump GTID')
	/*M! or command = 'Daemon' and user = 'event_scheduler' */
	/*!80026 union all select 0 from dual where @@event_scheduler = 'ON' */ order by 1`

const runningQuery = `show global status where variable_name in ('Threads_running', 'Ongoing_anonymous_transaction_count')`

// countOthers returns how many other threads are running, or a negative number if
// it cannot tell. MySQL does not count those that apply what is replicated, but each
// of their statements is in a transaction that is anonymous or owns a GTID.
func countOthers(ctx context.Context, c dialect.Conn) (int, error) {
	status, err := c.Query(ctx, runningQuery)
	running := 0
	for _, row := range status {
		if row[0] == "Threads_running" {
			running, _ = strconv.Atoi(row[1])
		} else if owned, err := c.Value(ctx, "select length(@@global.gtid_owned)"); err != nil || owned != "0" || row[1] != "0" {
			return -1, err
		}
	}
	return running - 1, err
}
