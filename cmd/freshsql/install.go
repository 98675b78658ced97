package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/freshsql/freshsql/internal/dialect"
)

func newInstall() *cobra.Command {
	return changeGroup(&cobra.Command{
		Use:   "install",
		Short: "Create what a watch reads",
		Long:  "Create what a watch reads. What is already there is left as it is, so this is safe to repeat.",
		Example: `  freshsql install events
  freshsql install triggers sales customer --print > migration.sql`,
	}, newInstallETL(), newInstallEvents(), newInstallTriggers())
}

func newInstallETL() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "etl [DSN]",
		Short:   "Create the timestamp's table, for cache_watch=etl",
		Long:    "Create the timestamp's table, for cache_watch=etl. It starts empty, and nothing is\ncached until the first stamp.",
		Example: "  freshsql install etl && freshsql stamp",
		RunE: connected(noTables, applyPlan("installed the timestamp's table: caching starts at the first freshsql stamp",
			func(cmd *cobra.Command, db *database, _ []string) (dialect.Change, error) {
				table, err := db.etlTable(cmd)
				if err != nil {
					return dialect.Change{}, err
				}
				return db.PlanETL(cmd.Context(), db.conn, table)
			})),
	}
	addETLTable(cmd)
	return cmd
}

func newInstallEvents() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "events [DSN]",
		Short:   "Create the event table, for cache_watch=events",
		Example: "  freshsql install events --event-table etl.changes",
		RunE: connected(noTables, applyPlan("installed the event table",
			func(cmd *cobra.Command, db *database, _ []string) (dialect.Change, error) {
				return db.PlanEvents(cmd.Context(), db.conn, db.eventTable(cmd))
			})),
	}
	addEventTable(cmd)
	return cmd
}

func newInstallTriggers() *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:   "triggers [DSN] {TABLE... | --all}",
		Short: "Log the writes to tables, for cache_watch=triggers",
		Long: `Log the writes to tables, for cache_watch=triggers.

Partitions (PostgreSQL) and the parents of cascading keys (MySQL) get triggers
too. A table that triggers cannot cover is skipped with a message, and it is an
error if all are. Run this again after a migration, and after a job replaces a
table or adds a partition. It also upgrades what an older release installed.`,
		Example: `  freshsql install triggers --all
  freshsql install triggers sales public.customer '"Order Lines"'`,
		RunE: connected(tablesOr(&all), applyPlan("installed the triggers",
			func(cmd *cobra.Command, db *database, tables []string) (dialect.Change, error) {
				names, err := db.resolve(cmd.Context(), tables)
				if err != nil {
					return dialect.Change{}, err
				}
				if all {
					names = append(names, dialect.AllTables)
				}
				change, err := db.PlanTriggers(cmd.Context(), db.conn, names)
				if err == nil && change.Covered == 0 {
					err = errors.New("no table can have triggers, so nothing was installed")
				}
				return change, err
			})),
	}
	cmd.Flags().BoolVar(&all, "all", false, "cover every table that can be, and list the rest")
	return cmd
}
