package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/freshsql/freshsql/internal/dialect"
)

func newUninstall() *cobra.Command {
	etl := newDropTable("etl", "the timestamp's table", (*database).etlTable)
	addETLTable(etl)
	events := newDropTable("events", "the event table", func(db *database, cmd *cobra.Command) (string, error) {
		return db.eventTable(cmd), nil
	})
	addEventTable(events)
	return changeGroup(&cobra.Command{
		Use:   "uninstall",
		Short: "Remove what install created",
		Long:  "Remove what install created. This is safe to repeat. A cache that loses its watch\nsends its queries to the database.",
		Example: `  freshsql uninstall events
  freshsql uninstall triggers --print`,
	}, etl, events, newUninstallTriggers())
}

func newDropTable(name, what string, table func(*database, *cobra.Command) (string, error)) *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use:     name + " [DSN]",
		Short:   "Drop " + what + ", if freshsql installed it",
		Example: "  freshsql uninstall " + name,
		RunE: connected(noTables, applyPlan("dropped "+what,
			func(cmd *cobra.Command, db *database, _ []string) (dialect.Change, error) {
				typed, err := table(db, cmd)
				if err != nil {
					return dialect.Change{}, err
				}
				change, err := db.PlanDrop(cmd.Context(), db.conn, typed, force)
				if errors.Is(err, dialect.ErrNotOurs) {
					err = fmt.Errorf("%w; --force drops it anyway", err)
				}
				return change, err
			})),
	}
	cmd.Flags().BoolVar(&force, "force", false, "drop the table even if freshsql did not install it")
	return cmd
}

func newUninstallTriggers() *cobra.Command {
	return &cobra.Command{
		Use:   "triggers [DSN] [TABLE...]",
		Short: "Remove the tables' triggers; with no table, all of them and their log",
		Example: `  freshsql uninstall triggers sales
  freshsql uninstall triggers`,
		RunE: connected(func([]string) string { return "" }, applyPlan("removed the triggers",
			func(cmd *cobra.Command, db *database, tables []string) (dialect.Change, error) {
				names, err := db.resolve(cmd.Context(), tables)
				if err != nil {
					return dialect.Change{}, err
				}
				return db.PlanDropTriggers(cmd.Context(), db.conn, names)
			})),
	}
}
