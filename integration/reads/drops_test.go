package reads

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/freshsql/freshsql"
	"github.com/freshsql/freshsql/internal/rig"
	"github.com/freshsql/freshsql/internal/testdb"
)

// statementOf returns the record of the one statement whose text has the part.
func statementOf(r *rig.Rig, part string) freshsql.StatementStats {
	r.T.Helper()
	list := slices.DeleteFunc(r.Cache.Stats().Statements, func(s freshsql.StatementStats) bool { return !strings.Contains(s.Text, part) })
	if len(list) != 1 {
		r.T.Fatalf("%d statements have %q", len(list), part)
	}
	return list[0]
}

// requireDrop requires one miss, for one change, which is "cause, by, table, write".
func requireDrop(r *rig.Rig, part, change, remedy string) {
	r.T.Helper()
	s := statementOf(r, part)
	if len(s.Drops) != 1 {
		r.T.Fatalf("want %s, got %+v", change, s)
	}
	d := s.Drops[0]
	got := strings.Join([]string{d.Cause, d.By, d.Table[strings.LastIndex(d.Table, ".")+1:], d.Write}, ", ")
	if got != change || d.Misses != 1 || !strings.Contains(d.Remedy, remedy) || s.Remedy != d.Remedy {
		r.T.Errorf("want %s and %q, got %+v", change, remedy, s)
	}
}

const tickets = "create table ticket (id int primary key, tenant int, title varchar(20), seen int)"

func TestDropsNameTheWrite(t *testing.T) {
	const (
		ofTenant = "select title from ticket where tenant = 7"
		byKey    = "select title from ticket where id = 1"
		retitle  = "update ticket set title = 'hunter2'"
		redacted = "update ticket set title = ?"
	)
	cases := []struct{ read, writes, change, remedy string }{
		{ofTenant, retitle + " where id = 2", "write, row, ticket, " + redacted + " where id = ?", "add tenant to the write's WHERE"},
		{byKey, retitle + " where tenant = 8", "write, row, ticket, " + redacted + " where tenant = ?", "add tenant to this statement's WHERE"},
		{byKey, retitle + " where id = 1", "write, row, ticket, " + redacted + " where id = ?", "both have the same id"},
		{ofTenant, retitle, "write, column, ticket, " + redacted, "add tenant to the write's WHERE"},
		{"select max(title) from ticket", retitle + " where id = 2", "write, row, ticket, " + redacted + " where id = ?", "depends on every row"},
		{ofTenant, "insert into ticket (id) values (99)", "write, row, ticket, insert into ticket (id) values (?)", "give tenant as a plain value"},
		{ofTenant, "insert into ticket (id) select w from u", "write, table, ticket, insert into ticket (id) select w from u", "Explain says why"},
		{ofTenant, "create table more (v int)", "schema, everything, *, create table more (v int)", "migration"},
		{ofTenant, "update ticket set seen = 1;" + retitle + " where id = 2;update ticket set seen = 2 where id = 1",
			"write, row, ticket, " + redacted + " where id = ?", "add tenant"},
		{ofTenant, "Call SAPurgeCacheByTable('', '', '', 'ticket')", "purge, table, ticket, ", "none"},
		{ofTenant, "Call SAPurgeAllCache()", "purge, everything, *, ", "purge only the tables"},
		{ofTenant, "Call SAPurgeCacheByQuery('select title as c11 from ticket where tenant = 7')", "purge, statement, *, ", "none"},
	}
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		r := rig.New(t, target, "cache_watch=self", tickets, "insert into ticket values (1, 7, 'a', 0), (2, 8, 'b', 0)")
		for i, c := range cases {
			alias := fmt.Sprintf(" as c%d from", i)
			read := strings.Replace(c.read, " from", alias, 1)
			r.Warm(read)
			if writes := strings.Split(c.writes, ";"); len(writes) == 1 {
				r.Exec(r.App, c.writes)
			} else {
				tx, err := r.App.Begin()
				r.Check(err)
				r.Exec(tx, writes...)
				r.Check(tx.Commit())
			}
			r.Miss(read)
			requireDrop(r, alias, c.change, c.remedy)
		}
		if text, err := json.Marshal(r.Cache.Stats()); err != nil || strings.Contains(string(text), "hunter2") {
			t.Errorf("%s, %v", text, err)
		}
	})
}

func TestDropsNameTheWatch(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		r := rig.New(t, target, "", tickets, "insert into ticket values (1, 7, 'a', 0)")
		r.Warm(sumT)
		r.Exec(r.Out, "update u set w = 1")
		r.Miss(sumT)
		requireDrop(r, sumT, "database, everything, *, ", ".t and add triggers to cache_watch")

		r.Check(r.Cache.InstallTriggers(t.Context(), "ticket"))
		r = rig.Open(t, target, "cache_watch=database,triggers", nil)
		const joined, byKey = "select v from t, ticket", "select title from ticket where id = 1"
		r.Warm(joined)
		r.Exec(r.Out, "update u set w = 2")
		r.Miss(joined)
		requireDrop(r, joined, "database, everything, *, ", ".t, or any write")

		r = rig.Open(t, target, "cache_watch=triggers", nil)
		r.Warm(byKey)
		r.Exec(r.Out, "update ticket set title = 'b'")
		if r.Miss(byKey); target.Engine == "postgres" {
			requireDrop(r, "select title", "triggers, row, ticket, ", "the same id")
		} else {
			requireDrop(r, "select title", "triggers, table, ticket, ", "only which table")
		}
	}, "sqlite", "pq")
}

func TestNeverReusedWithoutArguments(t *testing.T) {
	r := rig.New(t, testdb.SQLite(t), "")
	for range 12 {
		r.Miss(sumT)
		r.Exec(r.App, "update t set v = v + 1")
		_ = r.App.QueryRow("select abs(-9223372036854775807 - id) from t").Scan(new(int)) // it overflows
	}
	if s := statementOf(r, sumT); !s.NeverReused || strings.Contains(s.Remedy, "argument") || s.Drops[0].Misses != 11 {
		t.Errorf("%+v", s)
	}
	if s := statementOf(r, "abs("); s.Reason != "failed" || s.Misses != 12 {
		t.Errorf("%+v", s)
	}
}

func TestReasonsAndMemoryAfterAPurge(t *testing.T) {
	const results = 3000
	r := rig.New(t, testdb.SQLite(t), "cache_watch=self")
	readAll := func() {
		for i := range results {
			rig.ReadAll(t.Context(), t, r.App, "select v + ? from t", i)
		}
	}
	readAll()
	readAll()
	if s := r.Cache.Stats(); s.Entries != results || s.FrontBytes == 0 {
		t.Fatalf("%+v", s)
	}
	r.Check(r.Cache.PurgeAll(t.Context()))
	if s := r.Cache.Stats(); s.Entries != 0 || s.Bytes != s.PlanBytes {
		t.Errorf("after the purge, %d entries and %d bytes are held", s.Entries, s.Bytes-s.PlanBytes)
	}
	readAll()
	s := statementOf(r, "v + ?")
	if by := r.Cache.Stats().MissesByReason; by["not_stored"] != results || by["invalidated"] != results || s.Drops[0].Cause != "purge" || s.Drops[0].Misses != results {
		t.Errorf("%v, %+v", by, s)
	}
}

func TestExpiredResultsAreNotHeld(t *testing.T) {
	r := rig.New(t, testdb.SQLite(t), "")
	for ctx := freshsql.MaxAge(t.Context(), 200*time.Millisecond); r.Cache.Stats().Hits == 0; {
		rig.ReadAll(ctx, t, r.App, sumT)
	}
	r.Until("it is freed", func() bool {
		s := r.Cache.Stats()
		return s.Bytes == s.PlanBytes
	})
}

func TestOnlyEvictionAsksForALargerCache(t *testing.T) {
	r := rig.New(t, testdb.SQLite(t), "cache_watch=self&cache_size=1MiB")
	for i := range 200 {
		rig.ReadAll(t.Context(), t, r.App, "select zeroblob(20000), ? from u", i%100)
	}
	s := r.Cache.Stats()
	if by := s.MissesByReason; by["not_stored"] != 100 || by["evicted"] != s.Misses-100 || !strings.Contains(s.Statements[0].Remedy, "raise cache_size") {
		t.Errorf("%v, %+v", by, s.Statements)
	}
}

func TestLongStatementsCanBeToldApart(t *testing.T) {
	r := rig.New(t, testdb.SQLite(t), "")
	columns := strings.Repeat("v as some_long_name, ", 150)
	for _, text := range []string{"id as first, " + columns + "v from t", "id as second, " + columns + "v from t", "v from t order by id", "v from t order by v"} {
		r.Fresh("select " + columns + text)
	}
	ids, texts := map[string]bool{}, map[string]bool{}
	for _, s := range r.Cache.Stats().Statements {
		if ids[s.ID], texts[s.Text] = true, true; len(s.Text) > 1000 {
			t.Errorf("a text has %d bytes", len(s.Text))
		}
	}
	if len(ids) != 4 || len(texts) != 4 {
		t.Errorf("%d ids and %d texts", len(ids), len(texts))
	}
	statementOf(r, "id as second")
	statementOf(r, "order by id")
}

// Each of these misses has a change to blame, also while that is in flight or Stats frees results.
func TestDropsAddUpUnderConcurrentWrites(t *testing.T) {
	r := rig.New(t, testdb.SQLite(t), "cache_watch=self")
	const byKey = "select v from t where id = ?"
	r.Warm(byKey, 1)
	var waits []func()
	for range 4 {
		waits = append(waits, r.Background(func() (err error) {
			for i := 0; i < 100 && err == nil; i++ {
				write := []string{"update t set v = v + 1 where id = 1", "insert or replace into t select id, w from u"}[i%2]
				err = errors.Join(rig.ErrorOf(r.App.Exec(write)), r.App.QueryRow(byKey, 1).Scan(new(int)))
				r.Cache.Stats()
			}
			return err
		}))
	}
	for _, wait := range waits {
		wait()
	}
	var blamed int64
	for _, d := range statementOf(r, byKey).Drops {
		if blamed += d.Misses; d.Write == "" {
			t.Errorf("no write is named in %+v", d)
		}
	}
	if invalidated := r.Cache.Stats().MissesByReason["invalidated"]; blamed != invalidated || blamed == 0 {
		t.Errorf("%d of %d misses are accounted for", blamed, invalidated)
	}
}

func TestDropsOfTablesThatShareACounter(t *testing.T) {
	r := rig.New(t, testdb.SQLite(t), "cache_watch=self&cache_size=1MiB")
	for i := range 30 {
		r.Exec(r.Out, fmt.Sprintf("create table many%d (n int)", i))
	}
	for i := range 30 {
		r.Fresh(fmt.Sprint("select count(*) from many", i))
	}
	r.Warm("select v from t")
	r.Exec(r.App, "update t set v = 0")
	r.Miss("select v from t")
	requireDrop(r, "select v from t", "write, table, *, update t set v = ?", "more tables than")
}
