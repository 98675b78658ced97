package dialect

import (
	"context"
	"database/sql/driver"
	"fmt"
	"strconv"
	"strings"
)

// A Snapshot is PostgreSQL's answer to "has anything been written?".
type Snapshot struct {
	// Server and Reloaded are as in Identity.
	Server   string
	Reloaded int64
	// Progress rises by at least one with each transaction that wrote. On a
	// standby it is the position of replay.
	Progress uint64
	Standby  bool
	// Lagging is set on a standby that has more to replay, or cannot say: there a
	// commit can show before Progress moves.
	Lagging bool
}

func snapshotQuestion(positions string) string {
	return `select pg_catalog.concat_ws(' ',
	case when pg_catalog.pg_is_in_recovery() then ` + positions + ` else pg_catalog.txid_current_snapshot()::text end,
	` + postgresReloaded + `, ` + postgresServer + `)`
}

// The position of replay is read first, so that no record can slip between the two.
const postgresPositions = `pg_catalog.concat(pg_catalog.pg_last_wal_replay_lsn() - '0/0', '=', pg_catalog.pg_last_wal_receive_lsn() - '0/0')`

var (
	withPositions    = snapshotQuestion(postgresPositions)
	withoutPositions = snapshotQuestion(`'0='`)
)

// refusesPositions reports whether a server will not tell its position of replay,
// as Aurora's readers do not.
func refusesPositions(err error) bool {
	const unsupported, undefined, forbidden, internal = "0A000", "42883", "42501", "XX000"
	state := sqlState(err)
	return state == unsupported || state == undefined || state == forbidden || state == internal
}

func (postgres) NewSnapshotReader() SnapshotReader { return &snapshotReader{} }

type snapshotReader struct {
	statement   driver.StmtQueryContext // nil until it is prepared
	noPositions bool
}

// Read asks the question. lib/pq would have it parsed each time, so there it is
// prepared, unless a pooler may lose the statement or pin the connection for it.
func (r *snapshotReader) Read(ctx context.Context, c Conn, id *Identity) (Snapshot, error) {
	answer, err := r.ask(ctx, c, id.Backend != nil && c.PQ && c.Known)
	if refusesPositions(err) && !r.noPositions {
		*r = snapshotReader{noPositions: true}
		answer, err = r.ask(ctx, c, false)
	}
	if err != nil {
		return Snapshot{}, err
	}
	return parseSnapshot(answer)
}

func (r *snapshotReader) ask(ctx context.Context, c Conn, prepare bool) (string, error) {
	const deallocated = "26000"
	question := withPositions
	if r.noPositions {
		question = withoutPositions
	}
	if preparer, ok := c.Real.(driver.ConnPrepareContext); ok && prepare && r.statement == nil {
		statement, err := preparer.PrepareContext(ctx, question)
		if err != nil {
			return "", err
		}
		r.statement, _ = statement.(driver.StmtQueryContext)
	}
	if r.statement != nil {
		rows, err := collect(r.statement.QueryContext(ctx, nil))
		if err == nil {
			return rows[0][0], nil
		} else if sqlState(err) != deallocated {
			return "", err
		}
		r.statement = nil
	}
	return c.Value(ctx, question)
}

func parseSnapshot(answer string) (s Snapshot, err error) {
	position, rest, _ := strings.Cut(answer, " ")
	reloaded, server, _ := strings.Cut(rest, " ")
	s.Server = server
	if s.Reloaded, err = strconv.ParseInt(reloaded, 10, 64); err != nil {
		return s, fmt.Errorf("unexpected snapshot: %w", err)
	}
	if replayed, received, standby := strings.Cut(position, "="); standby {
		s.Standby, s.Lagging = true, replayed != received
		s.Progress, err = strconv.ParseUint(replayed, 10, 64)
		return s, err
	}
	_, rest, _ = strings.Cut(position, ":")
	xmax, running, _ := strings.Cut(rest, ":")
	s.Progress, err = strconv.ParseUint(xmax, 10, 64)
	if running != "" {
		s.Progress -= uint64(strings.Count(running, ",")) + 1
	}
	return s, err
}
