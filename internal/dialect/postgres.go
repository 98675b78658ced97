package dialect

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/freshsql/freshsql/parser"
)

type postgres struct{}

var postgresTraits = Traits{
	Name: "PostgreSQL", Syntax: parser.Postgres, BuiltinSize: 640 << 10,
	ListsTemporary: true, TemporaryCode: true, HiddenSettings: true, ReusesParse: true, SendsAllRows: true,
}

func (postgres) Traits() *Traits { return &postgresTraits }

func (postgres) Signals() Signals { return SignalsFor(parser.Postgres) }

// Instance has nothing to add: the identity has the server's start to the microsecond.
func (postgres) Instance(context.Context, Conn) (string, error) { return "", nil }

func (postgres) DataSet(id *Identity) string { return "postgres:" + id.Databases[0] }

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
		array[current_user::text, session_user::text]::text || listed.changed,
		pg_catalog.pg_backend_pid(), ` + postgresStarted + `, ` + postgresNow + `, ` + postgresAddress + `,
		pg_catalog.pg_is_in_recovery(), listed.by_session or current_user <> session_user,
		listed.dotted, (select pg_catalog.json_object_agg(name, pg_catalog.current_setting(name, true))::text
			from pg_catalog.unnest('{%s}'::text[]) name), listed.timeout
	from (select
			(pg_catalog.array_agg(name || '=' || setting) filter (where setting is distinct from boot_val
				and name <> 'application_name' and context <> 'postmaster'))::text changed,
			pg_catalog.bool_or(source = 'session' and name <> all ('{` + poolerSettings + `}')) by_session,
			pg_catalog.string_agg(pg_catalog.lower(name), ' ') filter (where pg_catalog.strpos(name, '.') > 0) dotted,
			pg_catalog.max(setting) filter (where name = 'statement_timeout') timeout
		from pg_catalog.pg_settings) listed`

	// poolerSettings are those that PgBouncer keeps apart for each client.
	poolerSettings = `application_name,client_encoding,DateStyle,IntervalStyle,standard_conforming_strings,TimeZone`
)

// extensionSettings shape results, and pg_settings lists them only once their
// library is loaded. They are always asked for, since a role's defaults, a hook or a
// DO block can set them unseen.
var extensionSettings = strings.Fields(`plpgsql.variable_conflict plpgsql.extra_errors plpgsql.check_asserts
	pg_trgm.similarity_threshold pg_trgm.word_similarity_threshold pg_trgm.strict_word_similarity_threshold
	pg_bigm.similarity_limit pg_bigm.gin_key_limit pg_bigm.enable_recheck isn.weak
	hnsw.ef_search hnsw.iterative_scan hnsw.max_scan_tuples hnsw.scan_mem_multiplier
	ivfflat.probes ivfflat.iterative_scan ivfflat.max_probes diskann.query_search_list_size diskann.query_rescore
	vchordrq.probes vchordrq.epsilon postgis.gdal_enabled_drivers postgis.enable_outdb_rasters`)

func (postgres) Identify(ctx context.Context, c Conn, settings ...string) (Identity, error) {
	row, err := c.Row(ctx, 17, fmt.Sprintf(postgresIdentity, strings.Join(slices.Concat(extensionSettings, settings), ",")))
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
		Pooled:    c.PID != row[8],
		Standby:   row[12] == "true",
		Borrowed:  row[13] == "true",
	}
	if c.PID == row[8] {
		id.Backend = &backend{pid: row[8], started: row[9], seen: row[10], address: row[11]}
	}
	if id.Reloaded, err = strconv.ParseInt(row[1], 10, 64); err != nil {
		return Identity{}, err
	}
	if err := errors.Join(json.Unmarshal([]byte(row[3]), &id.Path), json.Unmarshal([]byte(row[15]), &id.Named)); err != nil {
		return Identity{}, err
	}
	id.Path = append(id.Path, "pg_catalog")
	listed := strings.Fields(row[14])
	for _, name := range slices.Sorted(maps.Keys(id.Named)) {
		// SET LOCAL leaves '' behind, which matters only to statements that read the setting.
		if value := id.Named[name]; value != nil && *value != "" && strings.Contains(name, ".") && !slices.Contains(listed, name) {
			id.Settings, id.Borrowed = id.Settings+fmt.Sprintf(" %s=%q", name, *value), true
		}
	}
	id.Borrowed = id.Borrowed && id.Pooled
	id.Timeout, _ = time.ParseDuration(row[16] + "ms")
	if id.Standby {
		_, err := c.Value(ctx, "select "+postgresPositions)
		if id.Follows = err == nil; err != nil && !refusesPositions(err) {
			return Identity{}, err
		}
	}
	return id, nil
}

// HoldsLock needs no names, since the server lists a session's locks.
func (postgres) HoldsLock(ctx context.Context, c Conn, _ []string) (bool, error) {
	held, err := c.Value(ctx, `select exists (select from pg_catalog.pg_locks
		where locktype = 'advisory' and pid = pg_catalog.pg_backend_pid())`)
	return held != "false", err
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
