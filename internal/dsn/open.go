package dsn

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/freshsql/freshsql/internal/spelling"
)

const ownName = "freshsql"

// packages gives the import that registers each well-known driver.
var packages = map[string]string{
	"postgres": "github.com/lib/pq",
	"pgx":      "github.com/jackc/pgx/v5/stdlib",
	"mysql":    "github.com/go-sql-driver/mysql",
	"sqlite":   "modernc.org/sqlite",
	"sqlite3":  "github.com/mattn/go-sqlite3",
}

// The drivers that take each form of DSN, best first.
var (
	postgresDrivers = []string{"postgres", "pgx"}
	mysqlDrivers    = []string{"mysql"}
	sqliteDrivers   = []string{"sqlite", "sqlite3"}
)

// Open returns a connector of the registered driver with that name, for the
// DSN that Split left. With no name, the DSN's form picks the driver. Open does
// not connect. The connector is an io.Closer, which the caller must close.
func Open(name, rest string) (opened driver.Connector, driverName string, err error) {
	registered := slices.DeleteFunc(sql.Drivers(), func(name string) bool { return name == ownName })
	if driverName, err = choose(strings.TrimSpace(name), rest, registered); err != nil {
		return nil, "", err
	}
	if opened, err = connector(driverName, rest); err != nil {
		return nil, "", refusedDSN(err, rest)
	}
	return opened, driverName, nil
}

// refusedDSN does not wrap its cause, which may quote the DSN.
func refusedDSN(cause error, dsn string) error {
	return errors.New("freshsql: the driver refused the DSN: " + RedactParseError(cause.Error(), dsn))
}

const mysqlAdvice = "write user:password@tcp(host:3306)/database"

// mistakes are forms of DSN that other tools take, with what to write instead.
var mistakes = []struct {
	form   *regexp.Regexp
	always bool // refuse it even if it also looks like a driver's DSN
	advice string
}{
	{regexp.MustCompile(`^(?:mysql|mariadb)(?:\+\w+)?://`), true, "the mysql driver takes no URL: " + mysqlAdvice},
	{regexp.MustCompile(`^sqlite3?:[^@]*$`), true, "the SQLite drivers take no sqlite: before the path: write shop.db or file:shop.db"},
	{regexp.MustCompile(`^(?:jdbc:|postgres(?:ql)?\+\w+://)`), false, "Go's drivers take no JDBC or SQLAlchemy URL: write postgres://user:password@host/database, or for MySQL " + mysqlAdvice},
	{regexp.MustCompile(`^[\s'"]`), false, "the DSN starts with a space or a quote: remove that"},
	{regexp.MustCompile(`^[^/]*@(?:tcp\([^()]*\)(?:\?|$)|[\w.-]+(?::\d+)?/)`), false, "the DSN is not quite in MySQL's form: " + mysqlAdvice},
}

func choose(name, rest string, registered []string) (string, error) {
	if name != "" {
		return chooseByName(name, registered)
	}
	candidates := driversFor(rest)
	for _, mistake := range mistakes {
		if mistake.form.MatchString(rest) && (candidates == nil || mistake.always) {
			return "", errors.New("freshsql: " + mistake.advice + ", or add cache_driver=NAME for another driver")
		}
	}
	if candidates == nil {
		return "", fmt.Errorf("freshsql: the form of the DSN does not tell which driver to wrap: add cache_driver=NAME; %s", describeDrivers(registered))
	}
	for _, candidate := range candidates {
		if slices.Contains(registered, candidate) {
			return candidate, nil
		}
	}
	return "", fmt.Errorf("freshsql: no driver for this DSN is registered: add %s, or name another with cache_driver=NAME; %s", imports(candidates...), describeDrivers(registered))
}

func chooseByName(name string, registered []string) (string, error) {
	if slices.Contains(registered, name) {
		return name, nil
	}
	if i := slices.IndexFunc(registered, func(r string) bool { return strings.EqualFold(r, name) }); i >= 0 {
		return registered[i], nil
	}
	switch name = strings.ToLower(name); {
	case name == ownName:
		return "", fmt.Errorf("freshsql: cache_driver names the real driver to wrap, not freshsql itself; %s", describeDrivers(registered))
	case packages[name] != "":
		return "", fmt.Errorf("freshsql: cache_driver: %s is not registered: add %s; %s", name, imports(name), describeDrivers(registered))
	case name == "pq":
		name = "postgres" // the name that lib/pq registers
	}
	return "", fmt.Errorf("freshsql: cache_driver: no such driver is registered%s: import its package; %s", spelling.Hint(name, registered), describeDrivers(registered))
}

func imports(names ...string) string {
	lines := make([]string, len(names))
	for i, name := range names {
		lines[i] = fmt.Sprintf("import _ %q", packages[name])
	}
	return strings.Join(lines, " or ")
}

func describeDrivers(registered []string) string {
	if len(registered) == 0 {
		return "no driver is registered"
	}
	return "the registered drivers are " + strings.Join(registered, ", ")
}

var postgresKeyword = regexp.MustCompile(`(?:^|\s)(?:host|hostaddr|port|dbname|user|service|sslmode)\s*=`)

// driversFor returns nil if the form of the DSN leaves a doubt.
func driversFor(dsn string) []string {
	base, _ := cutQuery(dsn)
	switch {
	case strings.HasPrefix(dsn, "postgres://"), strings.HasPrefix(dsn, "postgresql://"):
		return postgresDrivers
	case isKeywordForm(dsn):
		if postgresKeyword.MatchString(dsn) {
			return postgresDrivers
		}
	case mysqlPath(dsn) > 0:
		return mysqlDrivers
	case strings.HasPrefix(dsn, "file:"), base == ":memory:", isSQLitePath(base):
		return sqliteDrivers
	}
	return nil
}

// isSQLitePath is strict, because SQLite would create a file named after any mistyped DSN.
func isSQLitePath(name string) bool {
	if urlStart.MatchString(name) || afterPassword(name) > 0 {
		return false
	}
	switch strings.ToLower(path.Ext(name)) {
	case ".db", ".db3", ".s3db", ".sqlite", ".sqlite3":
		return true
	case "":
		// "/shop" is also a MySQL DSN.
		return strings.HasPrefix(name, "./") || strings.HasPrefix(name, "../") ||
			strings.HasPrefix(name, "/") && strings.Count(name, "/") > 1
	}
	return false
}

func connector(name, dsn string) (driver.Connector, error) {
	// database/sql gives out a registered driver only through a pool.
	pool, err := sql.Open(name, dsn)
	if err != nil {
		return nil, err
	}
	registered := pool.Driver()
	if err := pool.Close(); err != nil {
		return nil, err
	}
	opener, ok := registered.(driver.DriverContext)
	if !ok {
		return redactingConnector{plainConnector{registered, dsn}, dsn}, nil
	}
	own, err := opener.OpenConnector(dsn)
	if err != nil {
		return nil, err
	}
	return redactingConnector{own, dsn}, nil
}

// A redactingConnector redacts the parse errors of drivers that first read their
// DSN when they connect, as lib/pq and pgx do. Other errors pass unchanged.
type redactingConnector struct {
	driver.Connector
	dsn string
}

var parseError = regexp.MustCompile(`^(?:pq: )?(?:cannot parse |parse "|missing "=" after )`)

func (c redactingConnector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil && parseError.MatchString(err.Error()) {
		return nil, refusedDSN(err, c.dsn)
	}
	return conn, err
}

func (c redactingConnector) Close() error {
	if closer, ok := c.Connector.(io.Closer); ok {
		return closer.Close()
	}
	return nil
}

// A plainConnector serves a driver that has no connector of its own.
type plainConnector struct {
	driver driver.Driver
	dsn    string
}

func (c plainConnector) Connect(context.Context) (driver.Conn, error) { return c.driver.Open(c.dsn) }
func (c plainConnector) Driver() driver.Driver                        { return c.driver }
