package postgres

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/freshsql/freshsql/internal/dialect"
)

func snapshotQuery(positions, server string) string {
	return `select pg_catalog.concat_ws(' ',
	case when pg_catalog.pg_is_in_recovery() then ` + positions + ` else pg_catalog.txid_current_snapshot()::text end,
	` + reloadedSQL + `, ` + server + `)`
}

// The position of replay is read first, so that no record can slip between the two.
const positionsSQL = `pg_catalog.concat(pg_catalog.pg_last_wal_replay_lsn() - '0/0', '=', pg_catalog.pg_last_wal_receive_lsn() - '0/0')`

var (
	withPositions    = snapshotQuery(positionsSQL, serverSQL)
	withoutPositions = snapshotQuery(`'0='`, serverSQL)
)

// refusesPositions reports whether a server will not tell its position of replay,
// as Aurora's readers do not.
func refusesPositions(err error) bool {
	const unsupported, undefined, forbidden, internal = "0A000", "42883", "42501", "XX000"
	state := dialect.SQLState(err)
	return state == unsupported || state == undefined || state == forbidden || state == internal
}

func (database) NewSnapshotReader() dialect.SnapshotReader { return &snapshotReader{} }

type snapshotReader struct{ noPositions bool }

func (r *snapshotReader) Read(ctx context.Context, c dialect.Conn, id *dialect.Identity) (dialect.Snapshot, error) {
	text, query := withPositions, c.QueryPrepared
	if r.noPositions {
		text = withoutPositions
	}
	if id.Backend == nil {
		query = c.QueryValues
	}
	answer, err := dialect.OnlyValue(query(ctx, text, nil))
	if refusesPositions(err) && !r.noPositions {
		r.noPositions = true
		return r.Read(ctx, c, id)
	} else if err != nil {
		return dialect.Snapshot{}, err
	}
	return parseSnapshot(answer)
}

func parseSnapshot(answer string) (s dialect.Snapshot, err error) {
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
	s.Next, err = strconv.ParseUint(xmax, 10, 64)
	if s.Progress, s.Running = s.Next, running; running != "" {
		s.Progress -= uint64(strings.Count(running, ",")) + 1
	}
	return s, err
}
