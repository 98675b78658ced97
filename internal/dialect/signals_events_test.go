package dialect_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/dialect/internal/dialecttest"
	"github.com/freshsql/freshsql/internal/dialect/known"
	"github.com/freshsql/freshsql/internal/testdb"
)

const (
	oracleEvents = `create table uet (UpdateType integer not null, UpdateTime date not null, DBName char(40),
		CatalogName varchar(40), SchemaName varchar(40), TableName char(40) not null, Other varchar(80))`
	snakeEvents = `create table uet (update_type integer not null, update_ts timestamp not null, database_name char(40) not null,
		catalog_name varchar(40) not null, schema_name varchar(40) not null, table_name varchar(40) not null, other_reserved varchar(80) not null)`
)

// events returns the fingerprints by schema.table.
func events(s *dialecttest.Client, table string) map[string]string {
	s.Helper()
	events, err := s.ReadEvents(s.Ctx, s.Conn, table)
	s.OK(err)
	byName := map[string]string{}
	for _, e := range events {
		byName[catalog.Name{Schema: e.Schema, Name: strings.TrimSpace(e.Table)}.String()] = e.Fingerprint
	}
	if len(byName) != len(events) {
		s.Fatalf("a name is listed twice: %v", events)
	}
	return byName
}

func event(s *dialecttest.Client, day, table string) {
	s.Helper()
	s.Exec("insert into uet values (1, '2030-01-" + day + "', '', '', '', '" + table + "', '')")
}

func TestEventFingerprintNeverReturns(t *testing.T) {
	for layout, newest := range map[string]string{oracleEvents: "UpdateTime", snakeEvents: "update_ts"} {
		dialecttest.EachClient(t, func(s *dialecttest.Client) {
			s.Exec(layout)
			event(s, "01", "café")
			other, seen := events(s, "uet")["café"], dialecttest.History{}
			for range 3 {
				for _, day := range []string{"05", "05", "02"} {
					event(s, day, "cafe")
					seen.Fresh(s, "a row of day "+day, events(s, "uet")["cafe"])
				}
				rows := s.Count("uet")
				deleted, err := s.Prune(s.Ctx, s.Conn, "uet")
				s.OK(err)
				if left := s.Count("uet"); left != 2 || int(deleted) != rows-2 {
					s.Fatalf("pruning %d rows deleted %d and left %d", rows, deleted, left)
				}
				if s.Count("uet where "+newest+" > '2030-01-04'") != 1 {
					s.Fatal("the newest row is gone")
				}
			}
			if got := events(s, "uet")["café"]; got != other {
				s.Errorf("another table went from %q to %q", other, got)
			}
		})
	}
}

func TestEventTableChangesLayout(t *testing.T) {
	dialecttest.EachClient(t, func(s *dialecttest.Client) {
		_, err := s.ReadEvents(s.Ctx, s.Conn, "uet")
		s.Fails(err, "freshsql install events")
		s.Exec(oracleEvents)
		events(s, "uet")
		s.Exec("drop table uet", snakeEvents)
		event(s, "01", "t")
		_, err = s.ReadEvents(s.Ctx, s.Conn, "uet")
		s.Fails(err, "column")
		if events(s, "uet")["t"] == "" {
			s.Error("the row was not read")
		}
		s.Exec("create table wrong (UpdateType int)")
		_, err = s.PlanEvents(s.Ctx, s.Conn, "wrong")
		s.Fails(err, "no column UpdateTime or update_ts")
	})
}

func TestWriteEvents(t *testing.T) {
	long := strings.Repeat("x", 41)
	for _, generic := range []bool{false, true} {
		for _, layout := range []string{oracleEvents, snakeEvents} {
			dialecttest.EachClient(t, func(s *dialecttest.Client) {
				want := []string{`"it's.\"`, "*", "s.T", "u"}
				if s.Target.Engine == "mysql" {
					s.OK(s.Conn.Exec(s.Ctx, "set sql_mode = ''"))
				}
				if generic {
					s.Signals, want = known.Generic.Signals(), want[1:]
				} else if s.Target.Engine == "sqlite" {
					want = append(want[:3], long, long+".u")
				}
				s.Exec(layout)
				s.OK(s.WriteEvents(s.Ctx, s.Conn, "uet", []catalog.Name{
					{Schema: "s", Name: "T"}, {Name: "*"}, {Name: long}, {Schema: long, Name: "u"}, {Name: `it's.\`}}))
				var got []string
				for name := range events(s, "uet") {
					got = append(got, name)
				}
				if slices.Sort(got); !slices.Equal(got, want) {
					s.Errorf("got rows %q, want %q", got, want)
				}
			})
		}
	}
}

func TestGenericMergesNullAndEmptyNames(t *testing.T) {
	s := dialecttest.NewClient(t, testdb.SQLite(t))
	s.Signals = known.Generic.Signals()
	s.Exec(oracleEvents)
	seen := dialecttest.History{}
	for _, schema := range []string{"''", "null", "''", "null"} {
		s.Exec("insert into uet values (1, '2030-01-01', '', '', " + schema + ", 't', '')")
		seen.Fresh(s, "schema "+schema, events(s, "uet")["t"])
	}
	_, err := s.ReadTriggers(s.Ctx, s.Conn)
	s.Fails(err, "generic")
}

func TestEventTableNameIsQuoted(t *testing.T) {
	dialecttest.EachClient(t, func(s *dialecttest.Client) {
		const odd = "\"A `b\"\"; drop table kept; --\""
		s.Exec("create table kept (n int)")
		for range 2 {
			s.MustApply(s.PlanEvents(s.Ctx, s.Conn, odd))
			s.OK(s.WriteEvents(s.Ctx, s.Conn, odd, dialecttest.BareNames("t")))
		}
		if deleted, err := s.Prune(s.Ctx, s.Conn, odd); deleted != 1 || events(s, odd)["t"] == "" {
			s.Errorf("pruned %d, %v", deleted, err)
		}
		s.MustApply(s.PlanDrop(s.Ctx, s.Conn, odd, false))
		_, err := s.Resolve(s.Ctx, s.Conn, odd)
		s.Fails(err, "does not exist")
		if _, err = s.PlanDrop(s.Ctx, s.Conn, "kept", false); !errors.Is(err, dialect.ErrNotOurs) {
			s.Errorf("dropping the user's table gave %v", err)
		}
	})
}

func TestNewerTableFormat(t *testing.T) {
	dialecttest.EachClient(t, func(s *dialecttest.Client) {
		ch, err := s.PlanEvents(s.Ctx, s.Conn, "uet")
		s.OK(err)
		s.Exec(strings.Replace(ch.Steps[0][0], "format_1", "format_2", 1))
		_, err = s.PlanEvents(s.Ctx, s.Conn, "uet")
		s.Fails(err, "has format 2")
	})
}

func TestEventRowTakesAnothersPlace(t *testing.T) {
	dialecttest.EachClient(t, func(s *dialecttest.Client) {
		s.Exec(oracleEvents)
		for _, day := range []string{"01", "02", "09"} {
			event(s, day, "t")
		}
		seen := dialecttest.History{}
		changes := []string{"Other = ''", "UpdateTime = '2030-01-03'", "Other = 'run 1'", "Other = 'run 2'"}
		if s.Pick("exact", "", "") != "" {
			changes = append(changes, "Other = Other")
		}
		for _, change := range changes {
			s.Exec("update uet set " + change + " where UpdateTime between '2030-01-02' and '2030-01-08'")
			seen.Fresh(s, change, events(s, "uet")["t"])
		}
	})
}
