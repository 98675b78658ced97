package main

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	_ "github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib"
	_ "github.com/lib/pq"
	"github.com/spf13/cobra"
	_ "modernc.org/sqlite"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/dialect/known"
	"github.com/freshsql/freshsql/internal/dsn"
	"github.com/freshsql/freshsql/internal/spelling"
)

// A database is one connection, and the cache's parameters from its DSN.
type database struct {
	dialect.Signals
	conn    dialect.Conn
	dialect dialect.Dialect
	params  map[string]string
}

// An action is a command's work. It gets the arguments that follow the DSN.
type action func(cmd *cobra.Command, db *database, args []string) error

// connected makes a RunE that checks the arguments, and only then connects.
func connected(check func(args []string) (problem string), act action) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		source, args, err := takeDSN(cmd, args)
		if err != nil {
			return err
		}
		if problem := check(args); problem != "" {
			return usageError(cmd, problem)
		}
		db, err := connect(cmd.Context(), source)
		if err != nil {
			return err
		}
		defer db.conn.Real.Close()
		return act(cmd, db, args)
	}
}

// checkedParams have their spelling checked, since a command that ignored a mistyped
// one would signal through a table that no cache reads. cache_etl_tables is here only
// so that it is not taken for a mistyped cache_event_table.
var checkedParams = []string{"cache_driver", "cache_dialect", "cache_event_table", "cache_etl_query", "cache_etl_tables"}

func connect(ctx context.Context, source string) (*database, error) {
	rest, params, err := dsn.Split(source)
	if err != nil {
		return nil, err
	}
	db := &database{params: map[string]string{}}
	for _, param := range params {
		db.params[param.Name] = strings.TrimSpace(param.Value)
		if hint := spelling.Hint(param.Name, checkedParams); hint != "" && !slices.Contains(checkedParams, param.Name) {
			return nil, errors.New(param.Label() + ": unknown parameter" + hint)
		}
	}
	connector, driverName, err := dsn.Open(db.params["cache_driver"], rest)
	if err != nil {
		return nil, err
	}
	if driverName == "sqlite" {
		if err := checkSQLiteFile(rest); err != nil {
			return nil, err
		}
	}
	if db.conn.Real, err = connector.Connect(ctx); err != nil {
		return nil, errors.New("cannot connect: " + dsn.Redact(strings.TrimPrefix(err.Error(), "freshsql: "), rest))
	}
	db.dialect, err = db.findDialect(ctx, connector.Driver())
	if err == nil && driverName == "sqlite" {
		// A job should wait for the application's writes, whatever the DSN says.
		err = db.conn.Exec(ctx, "pragma busy_timeout = 30000")
	}
	if err != nil {
		return nil, errors.Join(err, db.conn.Real.Close())
	}
	db.Signals = db.dialect.Signals()
	return db, nil
}

func (db *database) findDialect(ctx context.Context, drv driver.Driver) (dialect.Dialect, error) {
	name := db.params["cache_dialect"]
	if name == "" {
		return known.Detect(ctx, db.conn, drv)
	}
	d, ok := known.Named(strings.ToLower(name))
	if !ok {
		names := known.Names()
		last := len(names) - 1
		return nil, errors.New("cache_dialect: want " + strings.Join(names[:last], ", ") + " or " + names[last])
	}
	return d, nil
}

// checkSQLiteFile keeps SQLite from making a new database of a mistyped path.
func checkSQLiteFile(source string) error {
	path, _, _ := strings.Cut(source, "?")
	if uri, ok := strings.CutPrefix(path, "file:"); ok {
		uri, _, _ = strings.Cut(strings.TrimPrefix(strings.TrimPrefix(uri, "//localhost"), "//"), "#")
		unescaped, _ := url.PathUnescape(uri)
		path = cmp.Or(unescaped, uri)
	}
	if _, err := os.Stat(path); err != nil {
		return errors.New("no SQLite database: " + dsn.Redact(err.Error(), source))
	}
	return nil
}

// resolve checks every name before anything is changed.
func (db *database) resolve(ctx context.Context, typed []string) (names []catalog.Name, err error) {
	for _, table := range typed {
		name, err := db.Resolve(ctx, db.conn, table)
		if err != nil {
			return nil, err
		}
		names = append(names, name)
	}
	return names, nil
}

// warnIfUnwatched warns if the DSN lists watches, but not the one that reads the command's signal.
func (db *database) warnIfUnwatched(cmd *cobra.Command, watch string) {
	if listed := db.params["cache_watch"]; listed != "" && !strings.Contains(strings.ToLower(listed), watch) {
		cmd.PrintErrf("freshsql: caches with this DSN will not notice: its cache_watch does not list %s\n", watch)
	}
}

func addEventTable(cmd *cobra.Command) {
	cmd.Flags().String("event-table", "", "the event table (default: cache_event_table in the DSN, or uet)")
}

func (db *database) eventTable(cmd *cobra.Command) string {
	return cmp.Or(cmd.Flag("event-table").Value.String(), db.params["cache_event_table"], "uet")
}

func addETLTable(cmd *cobra.Command) {
	cmd.Flags().String("etl-table", "", "the timestamp's table (default: the one in cache_etl_query, or etl_timestamp)")
}

var plainETLQuery = regexp.MustCompile(`(?i)^select\s+(?:etl_timestamp|max\(etl_timestamp\))\s+from\s+([^\s;,()]+)[\s;]*$`)

// etlTable refuses to guess: a stamp in a table that no cache reads would leave them stale.
func (db *database) etlTable(cmd *cobra.Command) (string, error) {
	table, query := cmd.Flag("etl-table").Value.String(), db.params["cache_etl_query"]
	if table != "" || query == "" {
		return cmp.Or(table, "etl_timestamp"), nil
	}
	if match := plainETLQuery.FindStringSubmatch(query); match != nil {
		return match[1], nil
	}
	return "", usageError(cmd, "the DSN has its own cache_etl_query: name the table that it reads with --etl-table")
}
