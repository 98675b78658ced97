package dialect

import (
	"context"
	"fmt"
	"regexp"
)

// A mysqlSession has the settings that would cut short or respell what the server
// says of itself, or make it wait.
type mysqlSession struct {
	mode, selectLimit, charset, quotes, lockWait, maxErrors string
	// viewer stands for the server and the user.
	viewer []string
}

// The casts and the limit keep this readable under any of the values that it reads.
const mysqlSettings = `select cast(@@session.sql_mode as binary), @@session.sql_select_limit,
	cast(@@session.character_set_results as binary), @@session.sql_quote_show_create + 0,
	@@session.lock_wait_timeout, @@session.max_error_count,
	cast(@@hostname as binary), @@port, cast(@@datadir as binary), @@server_id, cast(current_user() as binary) limit 1`

func readMySQLSession(ctx context.Context, c Conn) (mysqlSession, error) {
	row, err := c.Row(ctx, 11, mysqlSettings)
	if err != nil {
		return mysqlSession{}, err
	}
	return mysqlSession{row[0], row[1], row[2], row[3], row[4], row[5], row[6:]}, nil
}

// mysqlUsualModes matches a list of the modes that servers have by default.
var mysqlUsualModes = regexp.MustCompile(`^((STRICT_(TRANS|ALL)_TABLES|ERROR_FOR_DIVISION_BY_ZERO|ONLY_FULL_GROUP_BY|` +
	`NO_(AUTO_CREATE_USER|ENGINE_SUBSTITUTION|ZERO_DATE|ZERO_IN_DATE)),?)*$`)

// showsPlainly reports whether SHOW GRANTS and SHOW STATUS can do without plainly.
func (s mysqlSession) showsPlainly() bool {
	return s.selectLimit == mysqlNoLimit && s.charset == "utf8mb4" && s.quotes == "1" && mysqlUsualModes.MatchString(s.mode)
}

// plainly runs f without the session's settings.
func (s mysqlSession) plainly(ctx context.Context, c Conn, f func() error) error {
	// MariaDB warns of each broken view, which must not crowd out what mysqlWhole looks for.
	const set = "set session sql_mode = %s, sql_select_limit = %s, character_set_results = %s, sql_quote_show_create = %s, " +
		"lock_wait_timeout = %s /*M! , max_error_count = %s */"
	charset := "null"
	if s.charset != "" {
		charset = "'" + s.charset + "'"
	}
	// The mode is 0 because '' is NULL under EMPTY_STRING_IS_NULL. MySQL raises a
	// timeout of 0 to its minimum of a second.
	return between(ctx, c, fmt.Sprintf(set, "0", mysqlNoLimit, "utf8mb4", "1", "0", "65535"),
		fmt.Sprintf(set, "'"+s.mode+"'", s.selectLimit, charset, s.quotes, s.lockWait, s.maxErrors), f)
}

// mysqlWhole is a query of information_schema, which skips a table that it
// cannot lock and only warns of it.
func mysqlWhole(ctx context.Context, c Conn, query string) ([][]string, error) {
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
