package mysql

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/parser"
)

// Fingerprint returns a text that changes with the schema and with rights.
// It depends on the session's role, since what the server shows does.
func (database) Fingerprint(ctx context.Context, c dialect.Conn) (string, error) {
	session, err := readSettings(ctx, c)
	if err != nil {
		return "", err
	}
	var activity ddlActivity
	read := func() (err error) {
		activity, err = readActivity(ctx, c, session)
		return err
	}
	if session.hasDefaults() {
		err = read()
	} else {
		err = session.withDefaults(ctx, c, read)
	}
	if err != nil {
		return "", err
	}
	schema, known := schemaHashes.recall(activity)
	if !known {
		err = session.withDefaults(ctx, c, func() (err error) {
			schema, err = schemaHashes.hash(ctx, c, activity)
			return err
		})
	}
	return schema + " " + activity.rights, err
}

// A table's id moves with TRUNCATE, which fires no trigger. Both lists want the PROCESS
// privilege. The second is MySQL's, whose list of tables would wait behind DDL on any of them.
var tableIDQueries = []string{
	`select name, table_id from information_schema.innodb_sys_tables where name not like '%#sql%'`,
	`select name, space from information_schema.innodb_tablespaces_brief where name not like '%#sql%'`,
}

func hashSchema(ctx context.Context, c dialect.Conn) (string, error) {
	list, err := readListing(ctx, c)
	if err != nil {
		return "", err
	}
	all := slices.Concat(list.tables, list.views, list.columns, list.keys, list.triggers, list.routines)
	for _, query := range tableIDQueries {
		if rows, err := c.Query(ctx, query); err == nil {
			all = append(all, rows...)
			break
		}
	}
	exact, err := showLossyViews(ctx, c, list.views)
	return dialect.DigestRows(append(all, exact...)), err
}

// showLossyViews returns the true definitions of the views that may have an emoji
// or the like, for which information_schema has a question mark.
func showLossyViews(ctx context.Context, c dialect.Conn, views [][]string) (all [][]string, err error) {
	for _, view := range views {
		if !strings.Contains(view[2], "?") {
			continue
		}
		rows, err := c.Query(ctx, "show create view "+parser.Backquote(view[0])+"."+parser.Backquote(view[1]))
		if err != nil && !isError(err, deniedView...) {
			return nil, err
		}
		all = append(all, rows...)
	}
	return all, nil
}

// ddlActivity is what a server says, to anyone, of the statements that it has begun.
type ddlActivity struct {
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

const countsQuery = `show global status where variable_name rlike
	'^(Uptime$|Com_(alter|create|drop|flush|grant|import|install|optimize|rename|repair|revoke|truncate|uninstall))'`

func readActivity(ctx context.Context, c dialect.Conn, session sessionSettings) (a ddlActivity, err error) {
	rights, err := c.Query(ctx, "show grants")
	if err != nil {
		return a, err
	}
	a.viewer = dialect.DigestRows(append([][]string{session.viewer}, rights...))
	counts, err := c.Query(ctx, countsQuery)
	var uptime time.Duration
	var begun [][]string
	for _, row := range counts {
		switch name := row[0]; {
		case name == "Uptime":
			uptime, _ = time.ParseDuration(row[1] + "s") // zero is never trusted
			a.started = time.Now().Add(-uptime)
		case rightsCount.MatchString(name):
			rights, begun = append(rights, row), append(begun, row)
		case !strings.Contains(name, "temporary"):
			begun = append(begun, row)
		}
	}
	a.rights, a.begun = dialect.DigestRows(rights), dialect.DigestRows(begun)
	// The restart of a younger server would not show, and an imitation of MySQL may have no counts.
	a.reliable = uptime > 2*startError && len(begun) > 0
	return a, err
}

var rightsCount = regexp.MustCompile(`^Com_(grant|revoke|drop_user|drop_role|rename_user)`)

// A schemaMemo avoids reading the whole schema again, which on MariaDB opens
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
type schemaMemo struct {
	mu       sync.Mutex
	byViewer map[string]memoEntry
}

type memoEntry struct {
	activity ddlActivity
	schema   string
}

var schemaHashes = schemaMemo{byViewer: map[string]memoEntry{}}

const memoSize = 256

// hash reads the schema, and remembers it if it may.
func (m *schemaMemo) hash(ctx context.Context, c dialect.Conn, now ddlActivity) (string, error) {
	alone, err := runsAlone(ctx, c)
	if err != nil {
		return "", err
	}
	schema, err := hashSchema(ctx, c)
	if err == nil && now.reliable && alone {
		m.remember(now, schema)
	}
	return schema, err
}

func (m *schemaMemo) recall(now ddlActivity) (string, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	then, found := m.byViewer[now.viewer]
	// A restart resets the counts. Uptime is in whole seconds.
	sameRun := now.started.Sub(then.activity.started).Abs() < startError
	return then.schema, found && now.reliable && sameRun && then.activity.begun == now.begun
}

// startError is how far two estimates of one start may differ.
const startError = 2 * time.Second

func (m *schemaMemo) remember(now ddlActivity, schema string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.byViewer) >= memoSize {
		clear(m.byViewer)
	}
	m.byViewer[now.viewer] = memoEntry{now, schema}
}
