package dialect_test

import (
	"slices"
	"testing"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/dialect/internal/dialecttest"
	"github.com/freshsql/freshsql/internal/testdb"
)

// TestLoadedDefinitionsCanBeFollowed checks that the SQL which a server prints
// is SQL that the catalog understands.
func TestLoadedDefinitionsCanBeFollowed(t *testing.T) {
	type step struct {
		statement string
		reaches   []string
	}
	engines := map[string]struct {
		setup []string
		steps []step
	}{
		"postgres": {[]string{dialecttest.PostgresSample}, []step{
			{"select * from v", []string{"heir", "t", "v"}},
			{"select standard()", []string{"heir", "t"}},
			{"insert into computed default values", []string{"child", "computed", "heir", "p", "p1", "t"}},
			{"delete from ruled", []string{"heir", "ruled", "t"}},
			{"update p1 set k = 1", []string{"child", "heir", "p", "p1", "t"}},
		}},
		"mysql": {dialecttest.MySQLSample, []step{
			{"select * from v", []string{"t", "v"}},
			{"select total()", []string{"t"}},
			{"update t set v = 1", []string{"größe", "t"}},
			{"update t set id = 1", []string{"child", "größe", "t"}},
			{"call wipe()", []string{"child", "grandchild", "t"}},
		}},
		"sqlite": {[]string{dialecttest.SQLiteSample}, []step{
			{`select * from "a as ""b"`, []string{"Parent", `a as "b`}},
			{"insert into parent (v) values (1)", []string{"Parent", "child"}},
		}},
	}
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		s := dialecttest.Inspect(t, target, engines[target.Engine].setup...).Load()
		c := catalog.New(s.Definition)
		for _, step := range engines[target.Engine].steps {
			e := c.Analyze(step.statement, catalog.Options{Syntax: s.Syntax, Path: []string{s.Name("").Schema}})
			if e.WritesAll || e.Unknown || e.Query && e.Refusal.Cause != catalog.None {
				t.Errorf("%s was not followed: %+v", step.statement, e)
			}
			dialecttest.WantSame(t, step.statement, reached(e), step.reaches)
		}
	}, "pq", "mysql", "sqlite")
}

// reached lists what a query reads, or what another statement writes.
func reached(e *catalog.Effects) (names []string) {
	for _, name := range e.Writes {
		names = append(names, name.Name)
	}
	for _, read := range e.Reads {
		if e.Query {
			names = append(names, read.Name.Name)
		}
	}
	slices.Sort(names)
	return names
}
