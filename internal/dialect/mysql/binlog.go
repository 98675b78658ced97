package mysql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/freshsql/freshsql/internal/dialect"
)

var _ dialect.CommitLogger = database{}

// A binlog is the binary log of one run of a server, under settings that put every commit in it.
type binlog struct {
	flavor
	// run is the value of runSQL, and resets the count of RESET statements.
	run, resets string
	// showStatus is the statement that shows the log's position and filters.
	showStatus string
	// unloggedReplica is set if the log would lack what the server took from a source.
	unloggedReplica bool
	// blind is set once the user has been refused the list of transactions.
	blind atomic.Bool

	mu   sync.Mutex
	last position
}

// A flavor is one kind of server, in one mode.
type flavor struct {
	step uint64
	// runSQL changes with a restart, since uuid_short begins with the time of the start.
	runSQL string
	read   func(*binlog, context.Context, dialect.Conn) (position, error)
}

// runSQL tells one run of a server from others. The upper bits of uuid_short are the
// server's id and the time of its start.
const runSQL = "uuid_short() >> 24"

const runParts = "concat_ws(' ', @@server_id, " + runSQL

var (
	withGTIDs    = flavor{2, runParts + ", @@global.gtid_mode)", (*binlog).readGTIDs}
	withoutGTIDs = flavor{0, withGTIDs.runSQL, (*binlog).readOffset}
	mariaDB      = flavor{4, runParts + ")", (*binlog).readMariaDB}
)

func (l *binlog) Name() string { return l.run + " " + l.resets }

func (l *binlog) Step() uint64 { return l.step }

const selectSettings = `show global variables where variable_name in ('version', 'log_bin', 'gtid_mode', 'log_slave_updates',
	'log_replica_updates', 'binlog_error_action', 'binlog_optimize_thread_scheduling', 'binlog_storage_engine',
	'wsrep_provider', 'innodb_read_only', 'aurora_version')`

func (database) CommitLog(ctx context.Context, c dialect.Conn) (dialect.CommitLog, error) {
	if cut, err := c.Value(ctx, "select @@sql_select_limit < 100 limit 1"); err != nil || cut != "0" {
		return nil, cmp.Or(err, errors.New("sql_select_limit is too low to list the server's settings"))
	}
	settings, err := readNamed(ctx, c, selectSettings)
	if err != nil {
		return nil, err
	}
	l, err := chooseFlavor(settings)
	if err != nil {
		return nil, err
	}
	if l.run, err = c.Value(ctx, "select "+l.runSQL+" limit 1"); err != nil {
		return nil, err
	} else if !plainRun.MatchString(l.run) {
		return nil, dialect.Unproven("this server does not say when it started")
	}
	if l.resets, err = readResets(ctx, c); err != nil {
		return nil, err
	}
	if err := l.checkFilters(ctx, c); err != nil {
		return nil, err
	}
	// This also shows that the settings were those of the same run.
	if l.last, err = l.read(l, ctx, c); err != nil {
		return nil, err
	}
	return l, nil
}

var (
	plainRun = regexp.MustCompile(`^\d+ \d+( \w+)?$`)
	// The suffixes are those of builds by the makers, by distributions and by hosts. An
	// imitation or a proxy that answers for several servers puts its own name there.
	mysqlVersion   = regexp.MustCompile(`^([89])\.(\d+)\.(\d+)(-(\d[\w.+~]*|log|debug|commercial|cloud|google|azure|u\d+))*$`)
	mariaDBVersion = regexp.MustCompile(`^(1[012])\.(\d+)\.(\d+)(-\d+)?-MariaDB`)
)

// versionOf returns nil if the pattern does not match.
func versionOf(pattern *regexp.Regexp, text string) (version []int) {
	if match := pattern.FindStringSubmatch(text); match != nil {
		for _, part := range match[1:4] {
			n, _ := strconv.Atoi(part) // the pattern allows only digits
			version = append(version, n)
		}
	}
	return version
}

// chooseFlavor takes the global variables by their names in lower case.
func chooseFlavor(settings map[string]string) (*binlog, error) {
	l := &binlog{showStatus: "show master status"}
	needs := [][2]string{{"log_bin", "ON"}, {"innodb_read_only", "OFF"}}
	// Before 8.0.30, MySQL could log an XA COMMIT as complete before it showed.
	switch version := settings["version"]; {
	case settings["aurora_version"] != "":
		return nil, dialect.Unproven("Aurora's binary log is not known to show each commit at once")
	case slices.Compare(versionOf(mariaDBVersion, version), []int{10, 6}) >= 0:
		l.flavor, l.unloggedReplica = mariaDB, settings["log_slave_updates"] != "ON"
		needs = append(needs, [2]string{"binlog_optimize_thread_scheduling", "ON"})
	case slices.Compare(versionOf(mysqlVersion, version), []int{8, 0, 30}) >= 0:
		if l.flavor = withoutGTIDs; settings["gtid_mode"] != "OFF" {
			l.flavor, needs = withGTIDs, append(needs, [2]string{"gtid_mode", "ON"})
		}
		if slices.Compare(versionOf(mysqlVersion, version), []int{8, 2}) >= 0 {
			l.showStatus = "show binary log status"
		}
		needs = append(needs, [2]string{"log_replica_updates", "ON"}, [2]string{"binlog_error_action", "ABORT_SERVER"})
	default:
		return nil, dialect.Unproven(fmt.Sprintf("it needs MySQL 8.0.30 to 9 or MariaDB 10.6 to 12, and the version is %.60q", version))
	}
	if provider := settings["wsrep_provider"]; provider != "" && provider != "none" {
		return nil, dialect.Unproven("wsrep_provider is set, and a Galera cluster's writes can escape the binary log")
	}
	if settings["binlog_storage_engine"] != "" {
		return nil, dialect.Unproven("binlog_storage_engine is set, and only a binary log in files of its own is known to work")
	}
	for _, need := range needs {
		if got := settings[need[0]]; got != need[1] {
			return nil, dialect.Unproven(fmt.Sprintf("the server's %s must be %s, and is %.30q", need[0], need[1], got))
		}
	}
	return l, nil
}

func (l *binlog) checkFilters(ctx context.Context, c dialect.Conn) error {
	status, err := c.Query(ctx, l.showStatus)
	switch {
	case isError(err, rightDenied):
		return dialect.Unproven("the user needs GRANT REPLICATION CLIENT ON *.*, to see that the binary log leaves out no database")
	case err != nil:
		return err
	case len(status) != 1 || len(status[0]) < 4:
		return dialect.Unproven("the server does not show the status of its binary log")
	case status[0][2] != "" || status[0][3] != "":
		return dialect.Unproven("the server's binlog-do-db or binlog-ignore-db keeps writes out of the binary log")
	}
	return nil
}

// readNamed returns the values that a SHOW statement lists, by their names in lower case.
func readNamed(ctx context.Context, c dialect.Conn, show string) (map[string]string, error) {
	rows, err := c.Query(ctx, show)
	values := make(map[string]string, len(rows))
	for _, row := range rows {
		values[strings.ToLower(row[0])] = row[len(row)-1]
	}
	return values, err
}

func readResets(ctx context.Context, c dialect.Conn) (string, error) {
	status, err := readNamed(ctx, c, "show global status like 'Com_reset'")
	return status["com_reset"], err
}
