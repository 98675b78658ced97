package mysql

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/parser"
)

// These move by themselves, and only statements that are never cached read them.
// Any other variable joins the identity: one too many costs only a miss.
var transientVariables = regexp.MustCompile(
	`^(timestamp|identity|insert_id|last_insert_id|(error|warning)_count|in_transaction|pseudo_thread_id|` +
		`rand_seed.|statement_id|original_commit_timestamp)$|gtid|^innodb_|^wsrep_`)

func (database) Identify(ctx context.Context, c dialect.Conn, _ ...string) (dialect.Identity, error) {
	// The limit overrides sql_select_limit. The comments are read by MySQL 8 and MariaDB.
	who, err := c.Row(ctx, 7, `select concat_ws('/', @@hostname, @@port, @@server_id, @@datadir), current_user(),
		concat_ws('', '' /*!80000 , current_role() */ /*M!100005 , current_role() */), database(),
		@@autocommit and @@completion_type = 'NO_CHAIN', @@sql_mode, @@read_only not in ('0', 'OFF') limit 1`)
	if err != nil {
		return dialect.Identity{}, err
	}
	variables, err := c.Query(ctx, "show session variables")
	if err != nil {
		return dialect.Identity{}, err
	}
	modes := strings.Split(who[5], ",")
	id := dialect.Identity{
		// Each role has its own view of the catalog.
		Server:       strings.Join(who[:3], "\x00"),
		Path:         []string{who[3]},
		ManualCommit: who[4] != "1",
		Uncounted:    who[4] != "1" || !c.CountsChanged,
		Standby:      who[6] == "1",
		Syntax: parser.Syntax{
			Dialect:          parser.MySQL,
			BackslashEscapes: !slices.Contains(modes, "NO_BACKSLASH_ESCAPES"),
			ANSIQuotes:       slices.Contains(modes, "ANSI_QUOTES"),
		},
		Parsing: who[3] + "\x00" + who[5],
		// sql_select_limit can cut the list short of this, its last name.
		Hidden: !slices.ContainsFunc(variables, func(v []string) bool { return v[0] == "wait_timeout" }),
	}
	settings := []string{who[3]}
	for _, v := range variables {
		if !transientVariables.MatchString(v[0]) {
			settings = append(settings, v...)
		}
		switch v[0] {
		case "tx_isolation", "transaction_isolation":
			id.Hidden = id.Hidden || v[1] == "READ-UNCOMMITTED"
		case "sql_auto_is_null": // IS NULL then finds the row that this connection inserted last
			id.Hidden = id.Hidden || v[1] == "ON"
		case "sql_log_bin":
			id.Uncounted = id.Uncounted || v[1] != "ON"
		case "max_execution_time":
			id.Timeout, _ = time.ParseDuration(v[1] + "ms")
		case "max_statement_time":
			id.Timeout, _ = time.ParseDuration(v[1] + "s")
		case "collation_connection", "character_set_client":
			id.Parsing += "\x00" + v[1]
		}
	}
	id.Settings = strings.Join(settings, "\x00")
	return id, nil
}

// Instance returns the end of a UUID, which is the server's network card and a number
// that it drew when it started. Containers can agree in host name, port and id.
func (database) Instance(ctx context.Context, c dialect.Conn) (string, error) {
	return c.Value(ctx, "select right(uuid(), 17) limit 1")
}

// DataSet is the same for all, since a connection can reach any database.
func (database) DataSet(*dialect.Identity) string { return "mysql" }
