package mysql

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/dialect/internal/introspect"
	"github.com/freshsql/freshsql/internal/dialect/internal/triggerlog"
)

// The facts cost more with each table, and only DDL changes them. So they are read
// again only when the server's counts of DDL statements have moved.
//
// A statement is counted when it begins, which allows:
//
//  1. a TRUNCATE begins, is counted, and waits for a lock
//  2. the reader takes the counts, and the facts
//  3. the TRUNCATE ends, and the counts stay as they are
//
// So facts are kept only from the third reading with the same counts, and only if the
// second saw no DDL running. TestMySQLTriggersSeeDDLThatBeganEarlier forces that order.
const readingsToSettle = 3

var (
	ddlCounts = []string{"Com_rename_table", "Com_alter_table", "Com_truncate", "Com_optimize", "Com_create_table", "Com_drop_table", "Com_drop_db",
		"Com_create_trigger", "Com_drop_trigger", "Com_create_view", "Com_drop_view", "Com_create_procedure", "Com_drop_procedure"}
	ddlCountsQuery = "show global status where variable_name in " + sqlList(ddlCounts)
)

// mayBeDDL is a condition on the process list, which may cut a long text short.
// The brackets keep the query from finding itself.
const mayBeDDL = "length(info) > 60000 or lower(info) rlike '(renam[e]|alte[r]|truncat[e]|optimiz[e]|creat[e]|dro[p])[^a-z_]'"

// runFact tells one run of one server from others, since a restart resets the counts.
var runFact = selectFact("run", "database()", "concat(@@hostname, ':', @@port)", runSQL)

var quickQuery = unionAll(runFact, totalFacts)

// A reading is what one question found out. It never changes.
type reading struct {
	signals *signals
	run     []string
	counts  [][]string
	// alike counts the readings in a row that have these counts, and no DDL running after the first.
	alike int
	// slow is set if the reader may not read the log's table.
	slow    bool
	covered map[catalog.Name]coveredTable
	totals  [][]string
	tokens  map[catalog.Name]string
}

type coveredTable struct {
	// id is the table's in the log, and stamp stands for all the other facts about it.
	id, stamp string
	sources   []catalog.Name
}

func (m *signals) ReadTriggers(ctx context.Context, c dialect.Conn) (dialect.TriggerLog, error) {
	return reading{signals: m}.next(ctx, c)
}

func (r reading) next(ctx context.Context, c dialect.Conn) (dialect.TriggerLog, error) {
	// A reading of format 1 never settles, since its view does not say what is running.
	// It must not: during an upgrade, quickQuery would pair its triggers with the new log.
	if r.alike < readingsToSettle || r.slow {
		return r.readAll(ctx, c)
	}
	facts, err := r.signals.Query(ctx, c, quickQuery)
	if r.slow = isError(err, tableDenied); r.slow || isError(err, missingTable) {
		return r.readAll(ctx, c)
	}
	if err != nil {
		return dialect.TriggerLog{}, err
	}
	counts, err := r.signals.readCounts(ctx, c)
	if err != nil {
		return dialect.TriggerLog{}, err
	}
	if !r.sameCounts(findFact(facts, "run"), counts) {
		return r.readAll(ctx, c)
	}
	if !slices.EqualFunc(facts, r.totals, slices.Equal) {
		r.setTotals(facts)
	}
	return dialect.TriggerLog{Tokens: r.tokens, Next: r.next}, nil
}

func (r reading) sameCounts(run []string, counts [][]string) bool {
	return len(counts) == len(ddlCounts) && slices.Equal(run, r.run) && slices.EqualFunc(counts, r.counts, slices.Equal)
}

// readAll takes the counts last, so that they include every rename that the facts show.
func (r reading) readAll(ctx context.Context, c dialect.Conn) (none dialect.TriggerLog, err error) {
	facts, err := readFacts(func(text string) ([][]string, error) { return r.signals.Query(ctx, c, text) })
	if err != nil {
		return none, err
	}
	s, err := newInstallation(facts)
	if err != nil {
		return none, err
	}
	if s.procedure == "" {
		return none, dialect.ErrNoTriggers
	}
	counts, err := r.signals.readCounts(ctx, c)
	if err != nil {
		return none, err
	}
	run, err := c.Row(ctx, 4, runFact+" limit 1")
	if err != nil {
		return none, err
	}
	if r.alike++; !s.idle || !r.sameCounts(run, counts) {
		r.alike = 1
	}
	r.run, r.counts = run, counts
	r.covered = r.cover(s)
	r.setTotals(s.totals)
	return dialect.TriggerLog{Tokens: r.tokens, Next: r.next}, nil
}

// readCounts lifts sql_select_limit only where it must, since that costs MySQL three round trips.
func (m *signals) readCounts(ctx context.Context, c dialect.Conn) ([][]string, error) {
	counts, err := c.Query(ctx, ddlCountsQuery)
	if err == nil && len(counts) < len(ddlCounts) {
		return m.Query(ctx, c, ddlCountsQuery)
	}
	return counts, err
}

// cover returns the tables that have all their triggers.
//
// A table that is renamed or altered and then put back shows no trace of it, though results
// may have been read meanwhile. So the server's counts of those statements are in every stamp.
func (r reading) cover(s *installation) map[catalog.Name]coveredTable {
	shared := slices.Concat(r.run, []string{s.format, s.procedure, r.count("Com_rename_table"), r.count("Com_alter_table")})
	// Any TRUNCATE may be that of a table without an id, and may still be under way.
	truncations := r.count("Com_truncate")
	if r.alike == 1 {
		truncations = rand.Text()
	}
	sets := s.sets
	if s.format == oldFormat {
		sets = s.oldSets
	}
	covered := make(map[catalog.Name]coveredTable, len(sets))
	for table, set := range sets {
		if name := s.name(table); set.Complete() && s.problem(name) == "" {
			ids := s.ids[s.files[table]]
			if len(ids) == 0 {
				ids = []string{truncations}
			}
			stamp := slices.Concat(shared, s.created[table], ids)
			covered[name] = coveredTable{set.ID, dialect.Digest(stamp), introspect.Reachable(s.parents, name)}
		}
	}
	return covered
}

func (r reading) count(name string) string {
	return strings.Join(findFact(r.counts, name), " ")
}

// setTotals works out the tokens. Format 1 gives a table's total in parts, in the order of its key.
func (r *reading) setTotals(facts [][]string) {
	byID := make(map[string]string, len(facts))
	for _, fact := range facts {
		if fact[0] == "log" {
			byID[fact[1]] += " " + fact[2] + " " + fact[3]
		}
	}
	own := make(map[catalog.Name]string, len(r.covered))
	for name, table := range r.covered {
		own[name] = table.stamp + byID[table.id]
	}
	r.totals, r.tokens = facts, make(map[catalog.Name]string, len(own))
	for name, table := range r.covered {
		if token, covered := triggerlog.JointToken(own, table.sources); covered {
			r.tokens[name] = token
		}
	}
}
