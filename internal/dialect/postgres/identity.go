package postgres

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/parser"
)

// Times go as integers, because their text depends on the session's settings.
const (
	// A crash keeps the start time but resets the statistics.
	serverSQL = `pg_catalog.concat_ws('/', ` + startedSQL + `,
		(pg_catalog.date_part('epoch', pg_catalog.pg_stat_get_bgwriter_stat_reset_time()) * 1e6)::int8,
		pg_catalog.current_database())`
	reloadedSQL = `(pg_catalog.date_part('epoch', pg_catalog.pg_conf_load_time()) * 1e6)::int8`
	startedSQL  = `(pg_catalog.date_part('epoch', pg_catalog.pg_postmaster_start_time()) * 1e6)::int8`
	nowSQL      = `(pg_catalog.date_part('epoch', pg_catalog.now()) * 1e6)::int8`
	addressSQL  = `pg_catalog.concat(pg_catalog.inet_server_addr(), ' ', pg_catalog.current_setting('port'))`

	identityQuery = `select ` + serverSQL + `, ` + reloadedSQL + `,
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
		pg_catalog.pg_backend_pid(), ` + startedSQL + `, ` + nowSQL + `, ` + addressSQL + `,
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

func (database) Identify(ctx context.Context, c dialect.Conn, settings ...string) (dialect.Identity, error) {
	row, err := c.Row(ctx, 17, fmt.Sprintf(identityQuery, strings.Join(slices.Concat(extensionSettings, settings), ",")))
	if err != nil {
		return dialect.Identity{}, err
	}
	id := dialect.Identity{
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
		return dialect.Identity{}, err
	}
	if err := errors.Join(json.Unmarshal([]byte(row[3]), &id.Path), json.Unmarshal([]byte(row[15]), &id.Named)); err != nil {
		return dialect.Identity{}, err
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
		_, err := c.Value(ctx, "select "+positionsSQL)
		if id.Follows = err == nil; err != nil && !refusesPositions(err) {
			return dialect.Identity{}, err
		}
	}
	return id, nil
}

// Instance has nothing to add: the identity has the server's start to the microsecond.
func (database) Instance(context.Context, dialect.Conn) (string, error) { return "", nil }

func (database) DataSet(id *dialect.Identity) string { return "postgres:" + id.Databases[0] }

// A backend is the PostgreSQL process behind a connection that has no pooler.
type backend struct {
	pid string
	// started is when its server started, and seen a time at which it was alive.
	started, seen string
	address       string
}

// Gone reports, through another connection, whether the process has certainly
// ended: its server does not list it, or a server has since started in its place.
func (b *backend) Gone(ctx context.Context, c dialect.Conn) bool {
	row, err := c.Row(ctx, 4, `select `+startedSQL+`, `+addressSQL+`,
		exists (select from pg_catalog.pg_stat_get_activity(`+b.pid+`)),
		`+startedSQL+` > `+b.seen+` and not pg_catalog.pg_is_in_recovery()`)
	switch {
	case err != nil:
		return false
	case row[0] == b.started:
		return row[2] == "false"
	}
	return row[1] == b.address && row[3] == "true"
}
