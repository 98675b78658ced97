package dialect

import (
	"context"
	"errors"
	"slices"

	"github.com/freshsql/freshsql/internal/catalog"
)

// ErrNoTriggers is what ReadTriggers returns where there is no log.
var ErrNoTriggers = errors.New("no triggers are installed: run freshsql install triggers TABLE, or call InstallTriggers")

// AllTables stands for every table where triggers are installed.
var AllTables = catalog.Name{Name: "*"}

// A TriggerLog is one reading of what the triggers have logged.
type TriggerLog struct {
	// Tokens has a token for each table whose every write fires a trigger at
	// present. A token changes with each committed write, and never comes back.
	Tokens map[catalog.Name]string
	// HasParents is set if one of those tables has or had child tables. It can then
	// gain a child and lose it again with no change to its token.
	HasParents bool
	// NamesRows is set, and nothing else, if the log must be read as a RowLog.
	NamesRows bool
	// Next, unless it is nil, is a cheaper ReadTriggers that builds on this reading.
	Next func(context.Context, Conn) (TriggerLog, error)
}

// ReadTriggers reads the log.
func (s Signals) ReadTriggers(ctx context.Context, c Conn) (TriggerLog, error) {
	if s.installer == nil {
		return TriggerLog{}, errNeedsDialect
	}
	return s.installer.ReadTriggers(ctx, c)
}

// ReadTriggersAfter is ReadTriggers for a caller who has an earlier reading, or a zero one.
func (s Signals) ReadTriggersAfter(ctx context.Context, c Conn, last TriggerLog) (TriggerLog, error) {
	if last.Next != nil {
		return last.Next(ctx, c)
	}
	return s.ReadTriggers(ctx, c)
}

// InstallTriggers applies PlanTriggers, and returns its Skipped.
func (s Signals) InstallTriggers(ctx context.Context, c Conn, tables []catalog.Name) (skipped []string, err error) {
	ch, err := s.PlanTriggers(ctx, c, tables)
	if err != nil {
		return nil, err
	}
	return ch.Skipped, s.Apply(ctx, c, ch)
}

// UninstallTriggers applies PlanDropTriggers.
func (s Signals) UninstallTriggers(ctx context.Context, c Conn, tables []catalog.Name) error {
	ch, err := s.PlanDropTriggers(ctx, c, tables)
	if err != nil {
		return err
	}
	return s.Apply(ctx, c, ch)
}

// PlanTriggers adds what the tables lack to be covered. That includes triggers
// on the tables through which their rows can change: partitions and their
// parents in PostgreSQL, and the parents of cascading keys in MySQL. A log of an
// older format is upgraded.
func (s Signals) PlanTriggers(ctx context.Context, c Conn, tables []catalog.Name) (Change, error) {
	return s.plan(ctx, c, func() (Change, error) {
		stored, err := s.resolveAll(ctx, c, tables)
		if err != nil {
			return Change{}, err
		}
		ch, err := s.installer.PlanInstall(ctx, c, stored)
		if ch.Covered = len(stored) - len(ch.Skipped); ch.Covered == 0 && len(tables) > 0 {
			ch.Steps = nil // not even the log
		}
		return ch, err
	})
}

// PlanDropTriggers removes the tables' triggers. Given no table, it removes
// every trigger and the log.
func (s Signals) PlanDropTriggers(ctx context.Context, c Conn, tables []catalog.Name) (Change, error) {
	return s.plan(ctx, c, func() (Change, error) {
		if slices.Contains(tables, AllTables) {
			tables = nil
		}
		stored, err := s.resolveAll(ctx, c, tables)
		if err != nil {
			return Change{}, err
		}
		return s.installer.PlanUninstall(ctx, c, stored)
	})
}

// resolveAll returns the stored names, each once.
func (s Signals) resolveAll(ctx context.Context, c Conn, tables []catalog.Name) (stored []catalog.Name, err error) {
	seen := map[catalog.Name]bool{}
	add := func(table catalog.Name) {
		if !seen[table] {
			seen[table], stored = true, append(stored, table)
		}
	}
	for _, table := range tables {
		if table != AllTables {
			if table, err = s.resolve(ctx, c, table); err != nil {
				return nil, err
			}
			add(table)
			continue
		}
		all, err := s.installer.Tables(ctx, c)
		if err != nil {
			return nil, err
		}
		for _, row := range all {
			add(catalog.Name{Schema: row[0], Name: row[1]})
		}
	}
	return stored, nil
}

// CheckLogFormat refuses a log that another version of freshsql installed.
func CheckLogFormat(format string) error { return checkFormat("the triggers' log", format) }
