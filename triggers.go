package freshsql

import (
	"context"
	"errors"
	"fmt"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/plan"
	"github.com/freshsql/freshsql/internal/session"
)

// InstallTriggers makes the database log each write to the named tables, for the
// triggers watch. The name "*" stands for every table. It may be called again, as it
// should be after a migration, and from several servers at once. A table that cannot
// be covered, such as one of MyISAM, is skipped with a line in the log.
func (c *Cache) InstallTriggers(ctx context.Context, tables ...string) error {
	if len(tables) == 0 {
		return errors.New(`freshsql: InstallTriggers needs a table, or "*" for all`)
	}
	return c.changeTriggers(ctx, tables, func(s *session.Session, names []catalog.Name) error {
		skipped, err := s.Monitor().Signals.InstallTriggers(ctx, s.Conn.DB, names)
		for _, why := range skipped {
			c.config.Logger.Warn("freshsql: no triggers were installed on a table", "why", why)
		}
		return err
	})
}

// UninstallTriggers undoes [Cache.InstallTriggers] for the named tables. With no
// name it removes all the triggers, and their log.
func (c *Cache) UninstallTriggers(ctx context.Context, tables ...string) error {
	return c.changeTriggers(ctx, tables, func(s *session.Session, names []catalog.Name) error {
		return s.Monitor().Signals.UninstallTriggers(ctx, s.Conn.DB, names)
	})
}

func (c *Cache) changeTriggers(ctx context.Context, tables []string, change func(*session.Session, []catalog.Name) error) error {
	return c.source.LendCommitting(ctx, func(s *session.Session) error {
		names := make([]catalog.Name, len(tables))
		for i, table := range tables {
			var err error
			if table == dialect.AllTables.Name {
				names[i] = dialect.AllTables
			} else if names[i], err = s.Monitor().Signals.Resolve(ctx, s.Conn.DB, table); err != nil {
				return fmt.Errorf("freshsql: %w", err)
			}
		}
		return s.Control(ctx, plan.DDL, func() error {
			if err := change(s, names); err != nil {
				return fmt.Errorf("freshsql: %w", err)
			}
			return nil
		})
	})
}
