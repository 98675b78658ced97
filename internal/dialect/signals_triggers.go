package dialect

import (
	"context"
	"errors"
	"fmt"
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
	// HasParents is set if one of those tables has or had partitions or heirs. It
	// can then gain one and lose it again with no change to its token.
	HasParents bool
}

// ReadTriggers reads the log.
func (s Signals) ReadTriggers(ctx context.Context, c Conn) (TriggerLog, error) {
	if s.admin == nil {
		return TriggerLog{}, errNeedsDialect
	}
	return s.admin.readTriggers(ctx, c)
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
	return s.plan(ctx, c, func() (Change, error) {
		stored, err := s.resolveAll(ctx, c, tables)
		if err != nil {
			return Change{}, err
		}
		return s.admin.planInstall(ctx, c, stored)
	})
}

// PlanDropTriggers removes the tables' triggers. Given no table, it removes
// every trigger and the log.
func (s Signals) PlanDropTriggers(ctx context.Context, c Conn, tables []catalog.Name) (Change, error) {
	return s.plan(ctx, c, func() (Change, error) {
		stored, err := s.resolveAll(ctx, c, tables)
		if err != nil {
			return Change{}, err
		}
		return s.admin.planUninstall(ctx, c, stored)
	})
}

func (s Signals) resolveAll(ctx context.Context, c Conn, tables []catalog.Name) (stored []catalog.Name, err error) {
	for _, table := range tables {
		if table, err = s.resolve(ctx, c, table); err != nil {
			return nil, err
		}
		if !slices.Contains(stored, table) {
			stored = append(stored, table)
		}
	}
	return stored, nil
}

// reachable returns the start and all that the edges lead to from there, each once.
func reachable[T comparable](edges map[T][]T, start ...T) []T {
	var all []T
	seen := map[T]bool{}
	for queue := slices.Clone(start); len(queue) > 0; queue = queue[1:] {
		if next := queue[0]; !seen[next] {
			seen[next] = true
			all = append(all, next)
			queue = append(queue, edges[next]...)
		}
	}
	return all
}

// jointToken combines the tokens of all the tables through which one table's
// rows can change. It fails if any of them has none.
func jointToken[T comparable](own map[T]string, sources []T) (token string, covered bool) {
	tokens := make([]string, len(sources))
	for i, source := range sources {
		if tokens[i] = own[source]; tokens[i] == "" {
			return "", false
		}
	}
	if len(tokens) == 1 {
		return tokens[0], true
	}
	return digestOf(tokens), true
}

// obstacleThrough says why a table cannot be covered, given the fault of one of its sources.
func obstacleThrough(table, source catalog.Name, fault string) string {
	if source == table {
		return "it " + fault
	}
	return fmt.Sprintf("its rows can change through %s, which %s", source, fault)
}

func checkLogFormat(format string) error { return checkFormat("the triggers' log", format) }
