package dialect

import (
	"context"
	"errors"
	"slices"

	"github.com/freshsql/freshsql/internal/catalog"
)

// ErrNoTriggers is what ReadTriggers returns where there is no log.
var ErrNoTriggers = errors.New("no triggers are installed: run freshsql install triggers TABLE, or call InstallTriggers")

// A TriggerLog is one reading of what the triggers have logged.
type TriggerLog struct {
	// Tokens has a token for each table whose every write fires a trigger at
	// present. A token changes with each committed write, and never comes back.
	Tokens map[catalog.Name]string
	// HasParents is set if one of those tables has or had child tables. It can then
	// gain a child and lose it again with no change to its token.
	HasParents bool
}

// ReadTriggers reads the log.
func (s Signals) ReadTriggers(ctx context.Context, c Conn) (TriggerLog, error) {
	if s.installer == nil {
		return TriggerLog{}, errNeedsDialect
	}
	return s.installer.ReadTriggers(ctx, c)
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
// parents in PostgreSQL, and the parents of cascading keys in MySQL.
func (s Signals) PlanTriggers(ctx context.Context, c Conn, tables []catalog.Name) (Change, error) {
	return s.planTriggers(ctx, c, tables, Installer.PlanInstall)
}

// PlanDropTriggers removes the tables' triggers. Given no table, it removes
// every trigger and the log.
func (s Signals) PlanDropTriggers(ctx context.Context, c Conn, tables []catalog.Name) (Change, error) {
	return s.planTriggers(ctx, c, tables, Installer.PlanUninstall)
}

func (s Signals) planTriggers(ctx context.Context, c Conn, tables []catalog.Name,
	plan func(Installer, context.Context, Conn, []catalog.Name) (Change, error)) (Change, error) {
	return s.plan(ctx, c, func() (ch Change, err error) {
		var stored []catalog.Name
		for _, table := range tables {
			if table, err = s.resolve(ctx, c, table); err != nil {
				return ch, err
			}
			if !slices.Contains(stored, table) {
				stored = append(stored, table)
			}
		}
		return plan(s.installer, ctx, c, stored)
	})
}

// CheckLogFormat refuses a log that another version of freshsql installed.
func CheckLogFormat(format string) error { return checkFormat("the triggers' log", format) }
