package dialect_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/freshsql/freshsql/internal/dialect/internal/dialecttest"
	"github.com/freshsql/freshsql/internal/testdb"
)

func eachBenchClient(b *testing.B, body func(b *testing.B, s *dialecttest.Client)) {
	for _, open := range []struct {
		name   string
		target func(testing.TB) testdb.Target
	}{{"pq", testdb.Postgres}, {"pgx", testdb.PGX}, {"mysql", testdb.MySQL}, {"sqlite", testdb.SQLite}} {
		b.Run(open.name, func(b *testing.B) { body(b, dialecttest.NewClient(b, open.target(b))) })
	}
}

// versus times f in turn with a baseline, so that both bear the same noise.
func versus(b *testing.B, name string, baseline, f func()) {
	b.Run(name, func(b *testing.B) {
		var base, own time.Duration
		for b.Loop() {
			start := time.Now()
			baseline()
			middle := time.Now()
			f()
			base, own = base+middle.Sub(start), own+time.Since(middle)
		}
		b.ReportMetric(float64(own)/float64(b.N), "ns/op")
		b.ReportMetric(float64(base)/float64(b.N), "baseline-ns/op")
		b.ReportMetric(float64(own)/float64(base), "x-baseline")
	})
}

// numbers makes a table of the numbers below 1000.
func numbers(s *dialecttest.Client) {
	values := make([]string, 1000)
	for i := range values {
		values[i] = fmt.Sprintf("(%d)", i)
	}
	s.Exec("create table numbers (n int)", "insert into numbers values "+strings.Join(values, ", "))
}

func ping(s *dialecttest.Client) {
	_, err := s.Conn.Query(s.Ctx, "select 1")
	s.OK(err)
}

// BenchmarkTriggerCost has for its baseline the same write to a table without triggers.
func BenchmarkTriggerCost(b *testing.B) {
	eachBenchClient(b, func(b *testing.B, s *dialecttest.Client) {
		numbers(s)
		for _, table := range []string{"bare", "t"} {
			s.Exec("create table "+table+" (id int primary key, v int)", "insert into "+table+" select n, 0 from numbers")
		}
		s.Install("t")
		update := func(table, where string) func() {
			return func() { s.OK(s.Conn.Exec(s.Ctx, "update "+table+" set v = v + 1"+where)) }
		}
		versus(b, "1-row", update("bare", " where id = 1"), update("t", " where id = 1"))
		versus(b, "1000-rows", update("bare", ""), update("t", ""))
	})
}

// The questions have "select 1" for their baseline.

func BenchmarkTriggerQuestion(b *testing.B) {
	eachBenchClient(b, func(b *testing.B, s *dialecttest.Client) {
		if s.Target.Engine == "postgres" {
			b.Skip("BenchmarkRowTriggerQuestion in integration/watches measures it")
		}
		numbers(s)
		s.Exec("create table t (n int)", "insert into t values (0)")
		s.Install("t")
		ask := func() { s.Token("t") }
		versus(b, "new", func() { ping(s) }, ask)
		for range 500 {
			s.Exec("insert into t select n from numbers", "delete from t where n >= 0")
		}
		versus(b, "after-1M-writes", func() { ping(s) }, ask)
		for i := range 99 {
			s.Exec(fmt.Sprintf("create table t%d (n int)", i))
			s.Install(fmt.Sprint("t", i))
		}
		versus(b, "100-tables", func() { ping(s) }, ask)
	})
}

// BenchmarkMySQLTriggerProfile times the parts that MySQL's triggers and their question cannot do without.
func BenchmarkMySQLTriggerProfile(b *testing.B) {
	s := dialecttest.NewClient(b, testdb.MySQL(b))
	numbers(s)
	s.Exec("create table counts (id int primary key, n bigint)", "create procedure nothing() begin end")
	update := func(table string) func() {
		s.Exec("create table "+table+" (id int primary key, v int)", "insert into "+table+" select n, 0 from numbers")
		return func() { s.OK(s.Conn.Exec(s.Ctx, "update "+table+" set v = v + 1")) }
	}
	bare := update("bare")
	for _, part := range [][2]string{{"calling", "call nothing()"}, {"counting", "insert into counts values (1, 1) on duplicate key update n = n + 1"}} {
		triggered := update(part[0])
		s.Exec(fmt.Sprintf("create trigger %s after update on %[1]s for each row %s", part[0], part[1]))
		versus(b, part[0], bare, triggered)
	}
	versus(b, "status", func() { ping(s) }, func() {
		_, err := s.Conn.Query(s.Ctx, "show global status where variable_name = 'Com_truncate'")
		s.OK(err)
	})
}

func BenchmarkEventQuestion(b *testing.B) {
	eachBenchClient(b, func(b *testing.B, s *dialecttest.Client) {
		numbers(s)
		s.MustApply(s.PlanEvents(s.Ctx, s.Conn, "uet"))
		s.Exec("insert into uet (TableName) select concat('t', n) from numbers where n < 10")
		ask := func() { events(s, "uet") }
		versus(b, "new", func() { ping(s) }, ask)
		s.Exec("insert into uet (TableName) select concat('t', a.n % 10) from numbers a, numbers b")
		_, err := s.Prune(s.Ctx, s.Conn, "uet")
		s.OK(err)
		if s.Target.Engine == "mysql" {
			// Wait for InnoDB to clear the deleted rows away.
			s.Exec("set global innodb_max_purge_lag_wait = 0")
		}
		versus(b, "after-1M-and-prune", func() { ping(s) }, ask)
	})
}

func BenchmarkETLQuestion(b *testing.B) {
	eachBenchClient(b, func(b *testing.B, s *dialecttest.Client) {
		s.MustApply(s.PlanETL(s.Ctx, s.Conn, "etl_timestamp"))
		s.OK(s.Stamp(s.Ctx, s.Conn, "etl_timestamp"))
		versus(b, "new", func() { ping(s) }, func() {
			_, err := s.ReadETL(s.Ctx, s.Conn, "select etl_timestamp from etl_timestamp")
			s.OK(err)
		})
	})
}
