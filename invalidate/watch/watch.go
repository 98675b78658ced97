// Package watch holds the ways in which a cache learns of writes from elsewhere, one
// to a file. A new one implements [invalidate.Watch], and gets a line in makers. The
// package serves freshsql, and its API may change in any release.
package watch

import (
	"fmt"
	"slices"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/invalidate"
	"github.com/freshsql/freshsql/keying"
)

// The names that cache_watch accepts. Self is no watch: it vouches that none is needed.
const (
	Database = "database"
	ETL      = "etl"
	Events   = "events"
	Triggers = "triggers"
	Self     = "self"
)

// Settings are the watches' part of a cache's configuration.
type Settings struct {
	// Names lists the watches to use.
	Names      []string
	ETLQuery   string
	ETLTables  []string
	EventTable string
}

// makers are in the order in which the watches are asked. Each returns false if it
// does not work on the database.
var makers = []struct {
	name, use string
	make      func(Settings, dialect.Dialect) (invalidate.Kind, bool)
}{
	{Database, "the database is asked whether anything was written", databaseKind},
	{ETL, "load jobs end by writing a timestamp", etlKind},
	{Events, "load jobs list the tables that they changed", eventsKind},
	{Triggers, "triggers that freshsql installs log each write", triggersKind},
}

// Names returns all that cache_watch accepts.
func Names() (names []string) {
	for _, m := range makers {
		names = append(names, m.name)
	}
	return append(names, Self)
}

// Kinds returns the configured watches, or an error that lists those which the database has.
func Kinds(s Settings, d dialect.Dialect) (kinds []invalidate.Kind, _ error) {
	const line = "\n  cache_watch=%-9s %s"
	var lacking string
	choices := fmt.Sprintf(line, Self, "every write goes through this *sql.DB, or is followed by a purge")
	for _, m := range makers {
		kind, works := m.make(s, d)
		wanted := slices.Contains(s.Names, m.name)
		if !works {
			if wanted {
				lacking = m.name
			}
			continue
		}
		choices += fmt.Sprintf(line, m.name, m.use)
		if kind.StandbyOnly = !wanted; wanted || kind.Reports == invalidate.AllCommits && slices.Contains(s.Names, Self) {
			kinds = append(kinds, kind)
		}
	}
	if lacking != "" {
		return nil, fmt.Errorf("%s has no %s watch; add one of these to the DSN:%s", d.Traits().Name, lacking, choices)
	}
	return kinds, nil
}

var databaseCause = &invalidate.Cause{Name: Database}

func databaseKind(_ Settings, d dialect.Dialect) (invalidate.Kind, bool) {
	kind := invalidate.Kind{Cause: databaseCause, Reports: invalidate.AllCommits}
	switch d.(type) {
	case dialect.Snapshotter:
		kind.New, kind.InTransactions = newSnapshotWatch, true
	case dialect.Versioner:
		kind.New = newVersionWatch
	}
	return kind, kind.New != nil
}

// byIdentity is the scope of watches whose tables each role and search path may have its own of.
func byIdentity(c *invalidate.Conn) string {
	digest := keying.Digest(c.Identity.Settings)
	return string(digest[:])
}

// namesOf returns what the words of a connection's statements mean.
func namesOf(c *invalidate.Conn) catalog.Options {
	return catalog.Options{Syntax: c.Identity.Syntax, Path: c.Identity.Path}
}

func tablesRead(in *catalog.Catalog, query string, o catalog.Options) (names []catalog.Name) {
	for _, read := range in.Analyze(query, o).Reads {
		if !read.Doubtful {
			names = append(names, read.Name)
		}
	}
	return names
}

// localRows is the coverage of the database watch, which sees only what this server stores.
func localRows(in *catalog.Catalog, read catalog.Read) invalidate.Coverage {
	if relation, _ := in.Relation(read.Name); relation.ExternalStorage {
		return invalidate.NotCovered
	}
	return invalidate.Fallback
}
