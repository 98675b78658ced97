package windows

import (
	"context"
	"testing"
	"time"

	"github.com/freshsql/freshsql/internal/rig"
	"github.com/freshsql/freshsql/internal/testdb"
)

// In each, the name looks like a column of visit, whose rows are far from the bound.
func TestBoundOnAColumnOfTheSameName(t *testing.T) {
	const near = "select 1772359210 as epoch"
	for engine, queries := range map[string][]string{
		"postgres": {
			"with d(epoch) as (" + near + ") select count(*) from d join t on epoch > {since} join visit on visit.n = 1",
			"select count(*) from other.visit where exists (select from public.visit where other.visit.epoch > {since})",
		},
		"mysql": {"select count(*) from (" + near + ") V where exists (select 1 from visit v where V.epoch > {since})"},
	} {
		testdb.Each(t, func(t *testing.T, target testdb.Target) {
			statements := visits(target)
			if engine == "postgres" {
				statements = append(statements, "create schema other", "create table other.visit as "+near)
			}
			r := rig.New(t, target, watchOf(target), statements...)
			for _, query := range queries {
				for seconds := range 14 {
					r.Fresh(after(query, seconds))
				}
			}
		}, map[string]string{"postgres": "pq", "mysql": "mysql"}[engine])
	}
}

// The cast makes SQLite compare the texts as numbers, but the index has them in the order of texts.
func TestCastThatChangesTheOrderOfAColumn(t *testing.T) {
	r := rig.New(t, testdb.SQLite(t), "", "create table visit (epoch text)", "create index by_epoch on visit (epoch)",
		"insert into visit values ('999999999'), ('1772359210'), ('17723592000')")
	for seconds := range 14 {
		r.Fresh(after("select count(*) from visit where epoch > cast({since} as integer)", seconds))
	}
}

func TestStrftimeWithoutATimeReadsTheClock(t *testing.T) {
	r := rig.New(t, testdb.SQLite(t), "", "create table visit (epoch int)", "create index by_epoch on visit (epoch)", "insert into visit values (1)")
	const query = "select count(*) from visit where epoch > strftime('%s') * 1000 - ?"
	for span := range 4 {
		r.Fresh(query, 604800000+span)
	}
	r.Miss(query, 604800003)
}

// readInTime requires an answer from the cached pool long before a question that is stuck would give one.
func readInTime(r *rig.Rig, query string) {
	r.T.Helper()
	ctx, cancel := context.WithTimeout(r.T.Context(), 10*time.Second)
	defer cancel()
	_, err := testdb.Render(r.App.QueryContext(ctx, query))
	r.Check(err)
}

func TestLockOnAPartitionOutsideTheWindow(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		statements := visits(target)
		statements[0] += " partition by range (at); create table old partition of visit for values from (minvalue) to ('2026-01-01');" +
			"create table recent partition of visit default"
		r := rig.New(t, target, "", statements...)
		startSliding(r, sumBetween)
		r.Hit(after(sumBetween, 4))
		locker := r.Pin(r.Out)
		r.Exec(locker, "begin", "lock table old")
		defer r.Exec(locker, "rollback")
		readInTime(r, after(sumBetween, 5))
		r.Fresh(after(sumBetween, 6))
	}, "postgres")
}

// The policy stands for the many rows of other tenants that lie between a bound and its neighbour.
func TestNeighbourThatRowSecurityMakesSlowToFind(t *testing.T) {
	target := testdb.Postgres(t)
	role := "viewer_" + target.Database
	rig.Seed(t, target, append(visits(target), "create role "+role+" login", "grant select on visit to "+role,
		"insert into visit values ('2020-01-01', 0, 100000)", "alter table visit enable row level security",
		"create policy few on visit using ((select count(*) from generate_series(1, n) a, generate_series(1, n) b) < 100)")...)
	r := rig.Open(t, target.As(role), "", nil)
	for seconds := range 3 {
		readInTime(r, after(sumBetween, seconds))
	}
}

// PostgreSQL's index on integers cannot look up a number of another type, and would be read from one end.
func TestNeighbourOfAFractionIsLookedUpInTheIndex(t *testing.T) {
	target := testdb.Postgres(t)
	if testdb.PostgresVersion(t) < 15 {
		t.Skip("needs pg_stat_force_next_flush")
	}
	rig.Seed(t, target, "create table visit (id int primary key, epoch bigint)", "create index by_epoch on visit (epoch)",
		"insert into visit select i, 1772359200 + (i - 2500) * 100 from generate_series(1, 5000) i", "analyze visit")
	r := rig.Open(t, target, "", nil)
	r.App.SetMaxOpenConns(1)
	const query = "select epoch from visit where id = 2501 and epoch > extract(epoch from timestamp '{from}.5')"
	startSliding(r, query)
	r.Hit(after(query, 99))
	r.Miss(after(query, 100))
	r.Exec(r.App, "select pg_stat_force_next_flush()", "select 1")
	var read int
	r.Check(r.Out.QueryRow("select idx_tup_read from pg_stat_user_indexes where indexrelname = 'by_epoch'").Scan(&read))
	if read == 0 || read > 1000 {
		t.Errorf("%d rows were read", read)
	}
}
