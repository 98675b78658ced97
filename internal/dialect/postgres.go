package dialect

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/freshsql/freshsql/parser"
)

type postgres struct{}

// These give PostgreSQL's version string, but their snapshot does not follow their data.
var lookalikes = regexp.MustCompile(`(?i)redshift|-YB-|greenplum|cloudberry|materialize|risingwave|questdb|cratedb|dsql|spanner`)

func isPostgres(version string) bool {
	return strings.HasPrefix(version, "PostgreSQL ") && !lookalikes.MatchString(version)
}

// Times go as integers, because their text depends on the session's settings.
const (
	// A crash keeps the start time but resets the statistics.
	postgresServer = `pg_catalog.concat_ws('/', ` + postgresStarted + `,
		(pg_catalog.date_part('epoch', pg_catalog.pg_stat_get_bgwriter_stat_reset_time()) * 1e6)::int8,
		pg_catalog.current_database())`
	postgresReloaded = `(pg_catalog.date_part('epoch', pg_catalog.pg_conf_load_time()) * 1e6)::int8`
	postgresStarted  = `(pg_catalog.date_part('epoch', pg_catalog.pg_postmaster_start_time()) * 1e6)::int8`
	postgresNow      = `(pg_catalog.date_part('epoch', pg_catalog.now()) * 1e6)::int8`
	postgresAddress  = `pg_catalog.concat(pg_catalog.inet_server_addr(), ' ', pg_catalog.current_setting('port'))`

	// pg_settings lists these only once the extension's library is loaded.
	postgresThresholds = `coalesce(pg_catalog.current_setting('pg_trgm.similarity_threshold', true), '0.3'),
		coalesce(pg_catalog.current_setting('pg_trgm.word_similarity_threshold', true), '0.6'),
		coalesce(pg_catalog.current_setting('pg_trgm.strict_word_similarity_threshold', true), '0.5')`

	postgresIdentity = `select ` + postgresServer + `, ` + postgresReloaded + `,
		pg_catalog.current_database()::text,
		pg_catalog.array_to_json(pg_catalog.current_schemas(false))::text,
		pg_catalog.current_setting('standard_conforming_strings'),
		pg_catalog.pg_my_temp_schema() <> 0 and exists (select from pg_catalog.pg_depend
			where refclassid = 'pg_catalog.pg_namespace'::regclass and refobjid = pg_catalog.pg_my_temp_schema()),
		array[pg_catalog.current_setting('TimeZone'), pg_catalog.current_setting('DateStyle'),
			pg_catalog.current_setting('IntervalStyle'), pg_catalog.current_setting('standard_conforming_strings'),
			pg_catalog.current_setting('timezone_abbreviations'), pg_catalog.current_setting('lc_monetary'),
			pg_catalog.current_setting('transform_null_equals'), pg_catalog.current_setting('array_nulls')]::text,
		(array[current_user::text, session_user::text, ` + postgresThresholds + `] || array(
			select name || '=' || setting from pg_catalog.pg_settings
			where setting is distinct from boot_val and name <> 'application_name' and context <> 'postmaster'
				and name not like 'pg_trgm.%'))::text,
		pg_catalog.pg_backend_pid(), ` + postgresStarted + `, ` + postgresNow + `, ` + postgresAddress
)

func (postgres) Identify(ctx context.Context, c Conn) (Identity, error) {
	row, err := c.Row(ctx, 12, postgresIdentity)
	if err != nil {
		return Identity{}, err
	}
	id := Identity{
		Server:    row[0],
		Databases: []string{row[2]},
		Syntax:    parser.Syntax{Dialect: parser.Postgres, BackslashEscapes: row[4] == "off"},
		Hidden:    row[5] == "true",
		Parsing:   row[6],
		Settings:  row[3] + row[7],
	}
	if row[8] == AnnouncedPID(c.Real) {
		id.Backend = &Backend{pid: row[8], started: row[9], seen: row[10], address: row[11]}
	}
	if id.Reloaded, err = strconv.ParseInt(row[1], 10, 64); err != nil {
		return Identity{}, err
	}
	err = json.Unmarshal([]byte(row[3]), &id.Path)
	id.Path = append(id.Path, "pg_catalog")
	return id, err
}

// InTransaction asks twice for the time at which the transaction began. Other
// ways either log an error on the server or depend on the driver's protocol.
func (postgres) InTransaction(ctx context.Context, c Conn) (bool, error) {
	const began, aborted = "select " + postgresNow, "25P02"
	first, err := c.Value(ctx, began)
	if sqlState(err) == aborted {
		return true, nil
	} else if err != nil {
		return false, err
	}
	second, err := c.Value(ctx, began)
	return first == second, err
}

// A Snapshot is PostgreSQL's answer to "has anything been written?".
type Snapshot struct {
	// Server and Reloaded are as in Identity.
	Server   string
	Reloaded int64
	// Progress rises by at least one with each transaction that wrote. On a
	// standby it is the position of replay.
	Progress uint64
	Standby  bool
	// Lagging is set on a standby that has more to replay: there a commit can
	// show before Progress moves.
	Lagging bool
}

// The position of replay is read first, so that no record can slip between the two.
const postgresQuestion = `select pg_catalog.concat_ws(' ',
	case when pg_catalog.pg_is_in_recovery()
		then pg_catalog.concat(pg_catalog.pg_last_wal_replay_lsn() - '0/0', '=', pg_catalog.pg_last_wal_receive_lsn() - '0/0')
		else pg_catalog.txid_current_snapshot()::text end,
	` + postgresReloaded + `, ` + postgresServer + `)`

// A SnapshotReader asks for snapshots on one connection.
type SnapshotReader struct {
	// Prepare is for drivers that do not prepare repeated statements themselves.
	// It is cleared behind a pooler that loses prepared statements.
	Prepare  bool
	prepared bool
}

// Reset is called when the session may have dropped its prepared statements.
func (r *SnapshotReader) Reset() { r.prepared = false }

// Read asks the question.
func (r *SnapshotReader) Read(ctx context.Context, c Conn) (Snapshot, error) {
	answer, err := r.ask(ctx, c)
	if err != nil {
		return Snapshot{}, err
	}
	return parseSnapshot(answer)
}

// ask prepares by name in SQL. The driver would number the statement, and behind
// a pooler that number can be another client's write.
func (r *SnapshotReader) ask(ctx context.Context, c Conn) (string, error) {
	const duplicate = "42P05"
	if r.Prepare && !r.prepared {
		err := c.Exec(ctx, "prepare freshsql_snapshot_1 as "+postgresQuestion)
		r.prepared = err == nil || sqlState(err) == duplicate
	}
	if r.prepared {
		if answer, err := c.Value(ctx, "execute freshsql_snapshot_1"); sqlState(err) == "" {
			return answer, err
		}
	}
	*r = SnapshotReader{}
	return c.Value(ctx, postgresQuestion)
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
