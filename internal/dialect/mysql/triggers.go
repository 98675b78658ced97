package mysql

import (
	"slices"
	"strings"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/dialect/internal/triggerlog"
)

// An installation is the state of the connection's current database.
type installation struct {
	format, database string
	// procedure is when the one that counts was made, or "" if it is missing.
	procedure string
	// sets holds the triggers of logFormat, and oldSets those of oldFormat.
	sets, oldSets triggerlog.Sets
	// files holds InnoDB's name for each of its ordinary tables, and ids their ids by that name.
	files map[string]string
	ids   map[string][]string
	// created holds when each table and its triggers were made.
	created map[string][]string
	// parents holds the tables that cascade into each.
	parents map[catalog.Name][]catalog.Name
	// totals holds the facts of the log.
	totals [][]string
	// idle is set if no statement was running that may change any of this but the totals.
	idle bool
}

func newInstallation(facts [][]string) (*installation, error) {
	s := &installation{format: "unknown", sets: triggerlog.Sets{}, oldSets: triggerlog.Sets{}, files: map[string]string{},
		ids: map[string][]string{}, created: map[string][]string{}, parents: map[catalog.Name][]catalog.Name{}}
	if fact := findFact(facts, "format"); fact != nil {
		s.format, s.database = fact[1], fact[2]
	}
	if s.format != logFormat {
		if err := dialect.CheckLogFormat(s.format); err != nil {
			return nil, err
		}
	}
	for _, fact := range facts {
		s.note(fact)
	}
	return s, nil
}

func findFact(facts [][]string, kind string) []string {
	if at := slices.IndexFunc(facts, func(fact []string) bool { return fact[0] == kind }); at >= 0 {
		return facts[at]
	}
	return nil
}

func (s *installation) note(fact []string) {
	switch key, a, b := fact[1], fact[2], fact[3]; fact[0] {
	case "trigger":
		if name, current := strings.CutSuffix(a, triggerSuffix); current {
			s.sets.Note(key, name)
		} else {
			s.oldSets.Note(key, name)
		}
		s.created[key] = append(s.created[key], a+" "+b)
	case "procedure":
		s.procedure = key
	case "table":
		s.files[key] = a
		s.created[key] = append(s.created[key], b)
	case "key":
		s.parents[s.name(key)] = append(s.parents[s.name(key)], catalog.Name{Schema: a, Name: b})
	case "innodb":
		for _, partition := range []string{"#P#", "#p#"} {
			key, _, _ = strings.Cut(key, partition)
		}
		s.ids[key] = append(s.ids[key], a)
	case "log":
		s.totals = append(s.totals, fact)
	case "running":
		s.idle = key == "0" && a != "0"
	}
}

func (s *installation) name(table string) catalog.Name {
	return catalog.Name{Schema: s.database, Name: table}
}

// ownTables are those of both formats.
var ownTables = []string{"freshsql_writes", "freshsql_slots", "freshsql_log"}

// problem says why triggers on a table would not do.
func (s *installation) problem(table catalog.Name) string {
	switch {
	case table.Schema != s.database:
		return "is not in the connection's database"
	case s.files[table.Name] == "":
		return "is not an ordinary InnoDB table"
	case slices.Contains(ownTables, table.Name):
		return "is part of the triggers' log"
	}
	return ""
}

// readFacts reads the view, and the procedure if the view says so.
func readFacts(query func(text string) ([][]string, error)) ([][]string, error) {
	facts, err := query("select * from freshsql_state")
	if err == nil && findFact(facts, "call") != nil && slices.Contains(findFact(facts, "format"), logFormat) {
		var more [][]string
		more, err = query("call freshsql_facts()")
		facts = append(facts, more...)
	}
	if isError(err, missingTable, doesNotExist) {
		return nil, dialect.ErrNoTriggers
	}
	return facts, err
}
