package mysql

import (
	"context"
	"fmt"
	"regexp"

	"github.com/freshsql/freshsql/internal/dialect"
)

// sessionSettings are those that would truncate or reformat the catalog, or make
// reading it wait.
type sessionSettings struct {
	mode, selectLimit, charset, quotes, lockWait, maxErrors string
	// escapesExpressions is set on MySQL 8 and later.
	escapesExpressions bool
	// viewer stands for the server and the user.
	viewer []string
}

// The casts and the limit keep this readable under any of the values that it reads.
const settingsQuery = `select cast(@@session.sql_mode as binary), @@session.sql_select_limit,
	cast(@@session.character_set_results as binary), @@session.sql_quote_show_create + 0,
	@@session.lock_wait_timeout, @@session.max_error_count, 0 /*!80000 + 1 */,
	cast(@@hostname as binary), @@port, cast(@@datadir as binary), @@server_id, cast(current_user() as binary) limit 1`

func readSettings(ctx context.Context, c dialect.Conn) (sessionSettings, error) {
	row, err := c.Row(ctx, 12, settingsQuery)
	if err != nil {
		return sessionSettings{}, err
	}
	return sessionSettings{row[0], row[1], row[2], row[3], row[4], row[5], row[6] == "1", row[7:]}, nil
}

// usualModes matches a list of the modes that servers have by default.
var usualModes = regexp.MustCompile(`^((STRICT_(TRANS|ALL)_TABLES|ERROR_FOR_DIVISION_BY_ZERO|ONLY_FULL_GROUP_BY|` +
	`NO_(AUTO_CREATE_USER|ENGINE_SUBSTITUTION|ZERO_DATE|ZERO_IN_DATE)),?)*$`)

// hasDefaults reports whether SHOW GRANTS and SHOW STATUS can do without withDefaults.
func (s sessionSettings) hasDefaults() bool {
	return s.selectLimit == noLimit && s.charset == "utf8mb4" && s.quotes == "1" && usualModes.MatchString(s.mode)
}

// leastLockWait is 0 seconds on MariaDB. MySQL's minimum is 1, and under STRICT_ALL_TABLES it refuses less.
const leastLockWait = "0 /*!50700 + 1 */"

// withDefaults runs f with each of these settings at a harmless value.
func (s sessionSettings) withDefaults(ctx context.Context, c dialect.Conn, f func() error) error {
	// MariaDB warns of each broken view, which must not crowd out what queryComplete looks for.
	const set = "set session sql_mode = %s, sql_select_limit = %s, character_set_results = %s, sql_quote_show_create = %s, " +
		"lock_wait_timeout = %s /*M! , max_error_count = %s */"
	charset := "null"
	if s.charset != "" {
		charset = "'" + s.charset + "'"
	}
	// The mode is 0 because '' is NULL under EMPTY_STRING_IS_NULL.
	return c.Between(ctx, fmt.Sprintf(set, "0", noLimit, "utf8mb4", "1", leastLockWait, "65535"),
		fmt.Sprintf(set, "'"+s.mode+"'", s.selectLimit, charset, s.quotes, s.lockWait, s.maxErrors), f)
}

// queryComplete queries information_schema, and fails if that skipped a table that it
// could not lock. The server only warns of it.
func queryComplete(ctx context.Context, c dialect.Conn, query string) ([][]string, error) {
	rows, err := c.Query(ctx, query)
	if err != nil {
		return nil, err
	}
	warnings, err := c.Query(ctx, "show warnings")
	for _, warning := range warnings {
		switch warning[1] {
		case "1205", "1213", "1684", "1931": // lock timeout, deadlock, concurrent DDL, too many rows examined
			return nil, fmt.Errorf("a table was skipped: %s", warning[2])
		}
	}
	return rows, err
}
