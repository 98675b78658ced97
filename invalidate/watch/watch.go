// Package watch holds the ways in which a cache learns of writes from elsewhere, one
// to a file. A new one implements [invalidate.Watch], and gets a line in makers. The
// package serves freshsql, and its API may change in any release.
package watch

import (
	"context"
	"errors"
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
	for _, m := range makers {
		kind, works := m.make(s, d)
		wanted := slices.Contains(s.Names, m.name)
		if wanted && !works {
			return nil, fmt.Errorf("%s has no %s watch; %s", d.Traits().Name, m.name, choices(s, d, m.name))
		}
		if vet := kind.Vet; vet != nil {
			kind.Vet = func(ctx context.Context, c dialect.Conn) error {
				err := vet(ctx, c)
				if _, unproven := errors.AsType[dialect.Unproven](err); unproven {
					return fmt.Errorf("freshsql: the %s watch cannot work on this %s server: %w; change that, or %s", m.name, d.Traits().Name, err, choices(s, d, m.name))
				}
				return err
			}
		}
		if kind.StandbyOnly = !wanted; wanted || works && kind.Reports == invalidate.AllCommits && slices.Contains(s.Names, Self) {
			kinds = append(kinds, kind)
		}
	}
	return kinds, nil
}

// choices lists the watches that a database has, but for one.
func choices(s Settings, d dialect.Dialect, except string) string {
	const line = "\n  cache_watch=%-9s %s"
	text := "add one of these to the DSN:" + fmt.Sprintf(line, Self, "every write goes through this *sql.DB, or is followed by a purge")
	for _, m := range makers {
		if _, works := m.make(s, d); works && m.name != except {
			text += fmt.Sprintf(line, m.name, m.use)
		}
	}
	return text
}

var databaseCause = &invalidate.Cause{Name: Database}

func databaseKind(_ Settings, d dialect.Dialect) (invalidate.Kind, bool) {
	kind := invalidate.Kind{Cause: databaseCause, Reports: invalidate.AllCommits}
	switch d := d.(type) {
	case dialect.Snapshotter:
		kind.New, kind.InTransactions = newSnapshotWatch, true
	case dialect.Versioner:
		kind.New = newVersionWatch
	case dialect.CommitLogger:
		kind.New, kind.Vet = newLogWatch, func(ctx context.Context, c dialect.Conn) error {
			_, err := d.CommitLog(ctx, c)
			return err
		}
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
