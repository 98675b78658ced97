package postgres

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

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

	// identityQuery takes probedSQL, and the settings that are left out of the rest.
	identityQuery = `select ` + serverSQL + `, ` + reloadedSQL + `, pg_catalog.current_database()::text, %s, listed.changed,
		pg_catalog.pg_my_temp_schema() <> 0 and exists (select from pg_catalog.pg_depend
			where refclassid = 'pg_catalog.pg_namespace'::regclass and refobjid = pg_catalog.pg_my_temp_schema()),
		pg_catalog.current_setting('default_transaction_isolation'), ` + restrictedSQL + `,
		pg_catalog.pg_backend_pid(), ` + startedSQL + `, ` + nowSQL + `, ` + addressSQL + `,
		pg_catalog.pg_is_in_recovery(), listed.by_session or current_user <> session_user, listed.dotted
	from (select
			(pg_catalog.array_agg(name || '=' || setting) filter (where setting is distinct from boot_val
				and pg_catalog.lower(name collate "C") <> all ('{%s}') and context <> 'postmaster'))::text changed,
			pg_catalog.bool_or(source = 'session' and name <> all ('{` + poolerSettings + `}')) by_session,
			pg_catalog.string_agg(pg_catalog.lower(name collate "C"), ' ') filter (where pg_catalog.strpos(name, '.') > 0) dotted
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

// apart are the settings that the rest leaves out. A standby's in_hot_standby stays in.
var apart = strings.Join(slices.Concat(probedSettings, unlistedSettings, movingSettings[:3]), ",")

func (database) Identify(ctx context.Context, c dialect.Conn, settings ...string) (dialect.Identity, error) {
	q := dialect.ProbeQuestion{Named: slices.Concat(extensionSettings, settings)}
	row, err := c.Row(ctx, 15, fmt.Sprintf(identityQuery, probedSQL(pathSQL, q.Named), apart))
	if err != nil {
		return dialect.Identity{}, err
	}
	p := &prober{dotted: strings.Fields(row[14]), restricted: row[7] != "false", answered: map[string]bool{}}
	id := dialect.Identity{
		Server:    row[0],
		Databases: []string{row[2]},
		Syntax:    parser.Syntax{Dialect: parser.Postgres},
		Hidden:    row[5] == "true",
		Isolated:  row[6] != "read committed",
		Pooled:    c.PID != row[8],
		Standby:   row[12] == "true",
		Borrowed:  row[13] == "true",
		Prober:    p,
	}
	if c.PID == row[8] {
		id.Backend = &backend{pid: row[8], started: row[9], seen: row[10], address: row[11]}
	}
	if id.Reloaded, err = strconv.ParseInt(row[1], 10, 64); err != nil {
		return dialect.Identity{}, err
	}
	if err := p.apply(&id, row[3], q); err != nil {
		return dialect.Identity{}, err
	}
	p.rest = row[4]
	for i, name := range q.Named {
		value, kind := id.Named[name], p.Kind(name)
		if kind != dialect.Custom {
			delete(id.Named, name)
		}
		if value == nil || *value == "" || kind == dialect.Listed || !strings.Contains(name, ".") {
			continue
		}
		if id.Borrowed = true; i < len(extensionSettings) {
			p.rest += fmt.Sprintf(" %s=%q", name, *value)
		}
	}
	id.Settings, id.Borrowed = p.rest+id.Settings, id.Borrowed && id.Pooled
	if id.Standby {
		_, err := c.Value(ctx, "select "+positionsSQL)
		if id.Follows = err == nil; err != nil && !refusesPositions(err) {
			return dialect.Identity{}, err
		}
	}
	p.check = checkSQL(&id)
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
