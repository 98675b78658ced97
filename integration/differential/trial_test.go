package differential

import (
	"cmp"
	"context"
	"database/sql"
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/freshsql/freshsql"
	"github.com/freshsql/freshsql/internal/dsn"
	"github.com/freshsql/freshsql/internal/rig"
	"github.com/freshsql/freshsql/internal/testdb"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the seed of the first case")
	cases     = flag.Uint64("cases", 0, "how many cases each test runs on each driver, or 0 for a quick few")
	refusals  = flag.Bool("refusals", false, "log the statements that the database refuses")
)

func TestMain(m *testing.M) { rig.Main(m) }

// A tally shows that a test's cases were not in vain.
type tally struct {
	statements, refused, reads, hits int
	// A hit after an insert or a delete was spared by its rows. One after an update
	// may have been spared by its columns.
	sparedByInsertOrDelete, sparedByUpdate int
}

// eachCase runs body for each driver and seed. They run in turn, since the watch
// "database" hears the whole of a PostgreSQL cluster.
func eachCase(t *testing.T, quick uint64, body func(*trial)) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		if target.Engine == "postgres" {
			testdb.Exec(t, target.Open(t), postgresTypes...)
			target.DSN += "&search_path=public,types"
		}
		var sum tally
		count, ran := *cases, uint64(0)
		if count == 0 {
			count = quick
		}
		for seed := *firstSeed; seed < *firstSeed+count; seed++ {
			t.Run(fmt.Sprint(seed), func(t *testing.T) {
				ran++
				body(newTrial(t, target, seed, &sum))
			})
		}
		t.Logf("%+v", sum)
		if ran >= quick && (sum.sparedByInsertOrDelete*500 < sum.reads || sum.sparedByUpdate*500 < sum.reads || sum.refused*2 > sum.statements) {
			t.Error("want one read in 500 spared by each kind of write, and half of the statements accepted")
		}
	})
}

// A trial is one case: an empty database, with a cached pool and a bare one.
type trial struct {
	*dice
	*tally
	t     *testing.T
	seed  uint64
	watch string
	bare  *sql.DB
	app   *sql.DB
	cache *freshsql.Cache
	// writer is a connection of app, whose settings may differ from the readers'.
	writer *sql.Conn
	// setup and recent are for the report of a failure: the statements that made
	// the case, and those since the last comparison.
	setup, recent []string
	seen          map[string]bool
	lastWasHit    bool
}

func newTrial(t *testing.T, target testdb.Target, seed uint64, sum *tally) *trial {
	d := &dice{Rand: rand.New(rand.NewPCG(seed, uint64(len(target.Name)))), target: target}
	switch target.Engine {
	case "postgres":
		testdb.Exec(t, target.Open(t), "drop schema if exists public, freshsql_triggers cascade", "create schema public")
	case "mysql":
		target.RecreateMySQL(t)
	default:
		d.target = testdb.SQLite(t)
	}
	params := pick(d, map[string][]string{
		"pq":     {"", "&timezone=America/New_York", "&binary_parameters=yes"},
		"pgx":    {"", "&timezone=Asia/Tokyo", "&default_query_exec_mode=simple_protocol", "&default_query_exec_mode=exec"},
		"mysql":  {"", "&sql_mode=%27%27", "&interpolateParams=true&loc=Asia%2FTokyo", "&sql_mode=%27PIPES_AS_CONCAT,HIGH_NOT_PRECEDENCE%27"},
		"sqlite": {"", "&_time_format=sqlite", "&" + testdb.Pragma("recursive_triggers", "1")},
	}[target.Name]...)
	d.target.DSN += params
	return &trial{dice: d, tally: sum, t: t, seed: seed, bare: d.target.Open(t), seen: map[string]bool{}, setup: []string{"-- DSN " + params}}
}

func (tr *trial) check(err error) {
	tr.t.Helper()
	if err != nil {
		tr.t.Fatal(err)
	}
}

// create runs statements that must succeed, before the cache is opened.
func (tr *trial) create(statements ...string) {
	tr.t.Helper()
	testdb.Exec(tr.t, tr.bare, statements...)
	tr.setup = append(tr.setup, statements...)
}

// open opens the cached pool.
func (tr *trial) open(watch string) {
	wrapped, _, err := dsn.Open(tr.target.Driver, tr.target.DSN)
	tr.check(err)
	connector, err := freshsql.NewConnector(wrapped, freshsql.Config{Watch: []string{watch}, Logger: slog.New(slog.DiscardHandler)})
	tr.check(err)
	tr.watch, tr.app = watch, sql.OpenDB(connector)
	tr.t.Cleanup(func() { tr.check(tr.app.Close()) })
	tr.cache, err = freshsql.From(tr.app)
	tr.check(err)
	tr.cache.Observe(func(_ context.Context, o freshsql.Outcome) { tr.lastWasHit = o.Kind == "hit" })
	tr.writer, err = tr.app.Conn(tr.t.Context())
	tr.check(err)
	tr.t.Cleanup(func() { _ = tr.writer.Close() })
	setting := tr.form("select 1", "p|set time zone 'Pacific/Kiritimati'", "p|set datestyle = 'ISO, DMY'",
		"m|set time_zone = '-05:00'",
		"m|set sql_mode = "+testdb.MariaDBOr("'SIMULTANEOUS_ASSIGNMENT,TIME_ROUND_FRACTIONAL'", "'TIME_TRUNCATE_FRACTIONAL'"),
		"m|set sql_mode = "+testdb.MariaDBOr("'EMPTY_STRING_IS_NULL,NO_BACKSLASH_ESCAPES'", "'TRADITIONAL,NO_BACKSLASH_ESCAPES'"))
	testdb.Exec(tr.t, tr.writer, setting)
	tr.setup = append(tr.setup, "-- watch "+watch, "-- the writer has run: "+setting)
}

// A handle is a *sql.DB, *sql.Conn or *sql.Tx.
type handle interface {
	testdb.Execer
	rig.Querier
	PrepareContext(context.Context, string) (*sql.Stmt, error)
}

// write sends a statement by one of database/sql's paths. It reports whether it is
// known to have changed rows.
func (tr *trial) write(db handle, s statement) (changed bool) {
	var result sql.Result
	var err error
	switch ctx := tr.t.Context(); {
	case strings.Contains(s.text, "returning") && tr.oneIn(3):
		// Its caller sees only the first of its keys.
		var rows *sql.Rows
		if rows, err = db.QueryContext(ctx, s.text, s.args...); err == nil {
			changed = rows.Next()
			err = rows.Close()
		}
	case strings.Contains(s.text, "returning") || tr.oneIn(8):
		var rows string
		rows, err = testdb.Render(db.QueryContext(ctx, s.text, s.args...))
		changed = strings.Contains(rows, "\nrow")
	case tr.oneIn(8):
		var stmt *sql.Stmt
		if stmt, err = db.PrepareContext(ctx, s.text); err == nil {
			result, err = stmt.ExecContext(ctx, s.args...)
			tr.check(stmt.Close())
		}
	default:
		result, err = db.ExecContext(ctx, s.text, s.args...)
	}
	if result != nil && err == nil {
		n, _ := result.RowsAffected()
		changed = n > 0
	}
	who := cmp.Or(map[handle]string{tr.app: "pool", tr.writer: "writer", tr.bare: "outside"}[db], "tx")
	tr.recent = append(tr.recent, fmt.Sprintf("%s: %v (error: %v)", who, s, err))
	tr.count(s, err)
	return changed && err == nil
}

func (tr *trial) count(s statement, err error) {
	if tr.statements++; err != nil {
		if tr.refused++; *refusals {
			tr.t.Logf("refused: %v: %v", err, s)
		}
	}
}

// A read is a query that is repeated after each write.
type read struct {
	statement
	// tables has the initial of each table that it reads.
	tables string
	// ordered is set if SQL fixes the order of its rows.
	ordered bool
	// idle counts the writes to its tables since one spared it.
	idle int
}

func (r read) answer(ctx context.Context, db rig.Querier) (string, error) {
	result, err := testdb.Render(db.QueryContext(ctx, r.text, r.args...))
	if r.ordered {
		return result, err
	}
	lines := strings.Split(result, "\n")
	if first := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, "row") }); first >= 0 {
		slices.Sort(lines[first:])
	}
	return strings.Join(lines, "\n"), err
}

// accepts caches a read, unless the database refuses it or it is not new: a twin
// would hit without having been spared.
func (tr *trial) accepts(r read) bool {
	if tr.seen[r.String()] {
		return false
	}
	tr.seen[r.String()] = true
	_, err := r.answer(tr.t.Context(), tr.app)
	tr.count(r.statement, err)
	return err == nil
}

// compare runs a read, and checks it if it was a hit: anything else came from the
// database. In a transaction the oracle is a read that bypasses the cache.
func (tr *trial) compare(r read, cached, oracle rig.Querier) (hit bool) {
	tr.reads++
	tr.lastWasHit = false
	got, err := r.answer(tr.t.Context(), cached)
	if !tr.lastWasHit {
		return false
	}
	tr.check(err)
	tr.hits++
	if want, err := r.answer(freshsql.Bypass(tr.t.Context()), oracle); got != want || err != nil {
		tr.t.Fatalf("a wrong hit; repeat it with -seed %d -cases 1\n%s\n\nsince the last comparison:\n%s\n\nthe read: %v\n\ncached:\n%s\nbare (error: %v):\n%s",
			tr.seed, strings.Join(tr.setup, ";\n"), strings.Join(tr.recent, "\n"), r.statement, got, err, want)
	}
	return true
}

// A change is a write that changed rows of a table.
type change struct {
	table  string
	update bool
}

// compareAll compares each read on the pool, and counts those that the change spared.
func (tr *trial) compareAll(reads []read, last change) {
	for i := range reads {
		switch r, hit := &reads[i], tr.compare(reads[i], tr.app, tr.bare); {
		case last.table == "" || !strings.Contains(r.tables, last.table):
		case !hit:
			r.idle++
		case last.update:
			tr.sparedByUpdate++
		default:
			tr.sparedByInsertOrDelete++
			r.idle = 0
		}
	}
	tr.recent = nil
}

// renew replaces the reads that nothing spares, since only a hit can be wrong, and a few others.
func (tr *trial) renew(reads []read, generate func() read) {
	for i, r := range reads {
		if r.text != "" && r.idle < 4 && !tr.oneIn(24) {
			continue
		}
		for range 20 {
			if r := generate(); tr.accepts(r) {
				reads[i] = r
				break
			}
		}
	}
}
