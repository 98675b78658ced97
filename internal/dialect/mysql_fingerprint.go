package dialect

import (
	"context"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

// Fingerprint returns a text that changes with the schema and with rights.
// It depends on the session's role, since what the server shows does.
func (mysql) Fingerprint(ctx context.Context, c Conn) (string, error) {
	session, err := readMySQLSession(ctx, c)
	if err != nil {
		return "", err
	}
	var activity mysqlActivity
	read := func() (err error) {
		activity, err = readMySQLActivity(ctx, c, session)
		return err
	}
	if session.showsPlainly() {
		err = read()
	} else {
		err = session.plainly(ctx, c, read)
	}
	if err != nil {
		return "", err
	}
	schema, known := mysqlSchemas.recall(activity)
	if !known {
		err = session.plainly(ctx, c, func() (err error) {
			schema, err = mysqlSchemas.hash(ctx, c, activity)
			return err
		})
	}
	return schema + " " + activity.rights, err
}

// A table's id moves with TRUNCATE, which fires no trigger. MariaDB and MySQL
// name the list differently, and both want the PROCESS privilege.
var mysqlTableIDs = []string{
	`select name, table_id from information_schema.innodb_sys_tables where name not like '%#sql%'`,
	`select name, table_id from information_schema.innodb_tables where name not like '%#sql%'`,
}

func hashMySQLSchema(ctx context.Context, c Conn) (string, error) {
	list, err := readMySQLListing(ctx, c)
	if err != nil {
		return "", err
	}
	all := slices.Concat(list.tables, list.views, list.columns, list.keys, list.triggers, list.routines)
	for _, query := range mysqlTableIDs {
		if rows, err := c.Query(ctx, query); err == nil {
			all = append(all, rows...)
			break
		}
	}
	return hashRows(all), nil
}

// hashRows ignores the order of the rows.
func hashRows(rows [][]string) string {
	lines := make([]string, len(rows))
	for i, row := range rows {
		lines[i] = strings.Join(row, "\x00")
	}
	slices.Sort(lines)
	hash := sha256.New()
	for _, line := range lines {
		fmt.Fprint(hash, len(line), ":", line)
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:16])
}

// mysqlActivity is what a server says, to anyone, of the statements that it has begun.
type mysqlActivity struct {
	// viewer stands for the server and the role.
	viewer string
	// rights stands for the role's grants, and for changes to those of others,
	// on which a definer's views and routines run.
	rights string
	// begun stands for the counts of all statements that may change the schema.
	begun   string
	started time.Time
	// reliable is set if the same counts and start mean that no such statement has begun.
	reliable bool
}

const (
	mysqlCounts = `show global status where variable_name rlike
		'^(Uptime$|Com_(alter|create|drop|flush|grant|import|install|optimize|rename|repair|revoke|truncate|uninstall))'`
	mysqlRunning = `show global status like 'Threads_running'`
)

func readMySQLActivity(ctx context.Context, c Conn, session mysqlSession) (a mysqlActivity, err error) {
	rights, err := c.Query(ctx, "show grants")
	if err != nil {
		return a, err
	}
	a.viewer = hashRows(append([][]string{session.viewer}, rights...))
	counts, err := c.Query(ctx, mysqlCounts)
	var uptime time.Duration
	var begun [][]string
	for _, row := range counts {
		switch name := row[0]; {
		case name == "Uptime":
			uptime, _ = time.ParseDuration(row[1] + "s") // zero is never trusted
			a.started = time.Now().Add(-uptime)
		case mysqlRightsCount.MatchString(name):
			rights, begun = append(rights, row), append(begun, row)
		case !strings.Contains(name, "temporary"):
			begun = append(begun, row)
		}
	}
	a.rights, a.begun = hashRows(rights), hashRows(begun)
	// A younger server could restart unnoticed, and a look-alike may not count.
	a.reliable = uptime > 2*mysqlStartError && len(begun) > 0
	return a, err
}

var mysqlRightsCount = regexp.MustCompile(`^Com_(grant|revoke|drop_user|drop_role)`)

// A mysqlMemo spares reading the whole schema again, which on MariaDB opens
// every table's file, while no statement that may change it has begun.
//
// A statement is counted when it begins, not when it commits, which allows:
//
//  1. an ALTER begins, and is counted
//  2. the counts are read, and the old schema is hashed
//  3. the ALTER commits, and the counts stay as they are
//
// So a hash is kept only if nothing else was running between the two halves of
// step 2. TestMySQLFingerprintSeesDDLThatBeganEarlier forces that order.
type mysqlMemo struct {
	mu       sync.Mutex
	byViewer map[string]mysqlRemembered
}

type mysqlRemembered struct {
	activity mysqlActivity
	schema   string
}

var mysqlSchemas = mysqlMemo{byViewer: map[string]mysqlRemembered{}}

const mysqlMemoSize = 256

// hash reads the schema, and remembers it if it may.
func (m *mysqlMemo) hash(ctx context.Context, c Conn, now mysqlActivity) (string, error) {
	running, err := c.Row(ctx, 2, mysqlRunning)
	if err != nil {
		return "", err
	}
	schema, err := hashMySQLSchema(ctx, c)
	if err == nil && now.reliable && running[1] == "1" {
		m.remember(now, schema)
	}
	return schema, err
}

func (m *mysqlMemo) recall(now mysqlActivity) (string, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	then, found := m.byViewer[now.viewer]
	// A restart resets the counts. Uptime is in whole seconds.
	sameRun := now.started.Sub(then.activity.started).Abs() < mysqlStartError
	return then.schema, found && now.reliable && sameRun && then.activity.begun == now.begun
}

// mysqlStartError is how far two estimates of one start may differ.
const mysqlStartError = 2 * time.Second

func (m *mysqlMemo) remember(now mysqlActivity, schema string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.byViewer) >= mysqlMemoSize {
		clear(m.byViewer)
	}
	m.byViewer[now.viewer] = mysqlRemembered{now, schema}
}
